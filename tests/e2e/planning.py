"""What the tests of `trainer plan` and of fitting share."""

import json

from harness import overrides, trainer, write_config

# Not a linear layer, whose workspace on a GPU would outweigh all the rest.
HEAD = "[layer out]\ntype = conv\nkernel = 1\n"

# A child starts with its parent's peak, so a small process has to stand between.
REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def plan(config, *extra, status=0, ranks=1, gpu=None, **settings):
    arguments = [*overrides(settings), *extra, "--json"]
    done = trainer("plan", config, *arguments, status=status, ranks=ranks, gpu=gpu)
    return json.loads(done.stdout)


def planned_bytes(config, *extra, **settings):
    return plan(config, *extra, **settings)["device_bytes"]["total"]


def chain(depth=2, norm=False):
    """A model whose activations outweigh its parameters, with 200 samples and 12 to validate."""
    text = "[data]\nformat = synthetic\nshape = 3x16x16\nlimit = 200\nval_fraction = 0.003\n"
    text += "[train]\nbatch_size = 64\nsteps = 4\n[optimizer]\nmomentum = 0.9\n[run]\nthreads = 1\n"
    for i in range(depth):
        text += f"[layer conv{i}]\ntype = conv\nchannels = 8\nkernel = 1\n"
        text += f"[layer norm{i}]\ntype = batch_norm\n" if norm else ""
        text += f"[layer act{i}]\ntype = silu\n"
    text += "[layer drop]\ntype = dropout\nrate = 0.2\n"
    return write_config(text + "[layer pool]\ntype = global_pool\n" + HEAD)
