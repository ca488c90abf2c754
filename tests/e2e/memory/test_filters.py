"""run.keep_filters changes memory and speed, and no result."""

import json
import re

import pytest
from harness import train, trainer, write_config
from planning import plan

KEEP = "run.keep_filters=true"

# One convolution for each way of packing: Winograd's, strided, two merged 1x1, and oneDNN's.
LAYERS = {
    "first": "channels = 16\nkernel = 1",
    "tiled": "channels = 20\nkernel = 3\npad = 1",
    "strided": "channels = 32\nkernel = 3\nstride = 2",
    "left": "channels = 16\nkernel = 1",
    "right": "channels = 16\nkernel = 1\ninput = strided",
    "grouped": "channels = 8\nkernel = 3\ngroups = 2\ninput = both",
}


def network():
    text = "[data]\nformat = synthetic\nshape = 3x12x12\nlimit = 16\nval_fraction = 0.002\n"
    text += "[train]\nbatch_size = 4\nbatch_accumulation = 2\nsteps = 4\n[optimizer]\nlr = 0.1\n"
    text += "[run]\nthreads = 2\ncheckpoint_every = 2\n"
    for name, keys in LAYERS.items():
        text += "[layer both]\ntype = concat\ninput = left, right\n" if "both" in keys else ""
        text += f"[layer {name}]\ntype = conv\n{keys}\n"
    return write_config(text + "[layer out]\ntype = linear\n")


@pytest.mark.parametrize(
    "settings", [[], ["train.exact_grain=2", "run.recompute=most", "model.freeze=tiled"]]
)
def test_training_validating_and_continuing_give_the_same_bits(settings):
    config = network()
    wanted = train(config, *settings)
    kept = train(config, KEEP, *settings)
    assert kept.results == wanted.results
    planned = plan(config, KEEP, *settings)["device_bytes"]["total"]
    assert planned == kept.summary["device_bytes_peak"] > wanted.summary["device_bytes_peak"]

    again = [config, KEEP, *settings, f"run.output={wanted.folder}"]
    wanted.interrupt(after_step=2)
    trainer(*again)
    assert wanted.results == kept.results
    assert json.loads(trainer("eval", *again, "--json").stdout) == kept.summary["val"]


def test_the_copies_are_workspace_and_a_refusal_names_them():
    config, one = network(), ["train.batch_size=1", "run.recompute=off"]
    without, kept = (plan(config, *one, *keep)["device_bytes"] for keep in ([], [KEEP]))
    assert {part for part in kept if kept[part] != without[part]} == {"workspace", "total"}
    assert re.search(r"workspace .* KiB for run.keep_filters", trainer("plan", config, KEEP).stdout)
    done = trainer(config, *one, KEEP, f"run.memory_limit={without['total']}", status=2)
    assert "set run.keep_filters=false" in done.stderr


@pytest.mark.cuda
def test_a_gpu_has_no_filters_to_pack():
    config, gpu = network(), {"SIM_GPU": "A100"}
    assert plan(config, KEEP, gpu=gpu)["device_bytes"] == plan(config, gpu=gpu)["device_bytes"]
