"""A job that these tests can catch in the middle, whatever the machine's speed."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

STEPS = 600
CONFIG = f"""
[data]
format = synthetic
shape = 3x16x16
limit = 470
val_fraction = 0.003
workers = 1
[augment]
flip = 0.5
shift = 4
[train]
batch_size = 10
exact_grain = 3
steps = {STEPS}
steps_per_execution = 4
[optimizer]
type = adam
schedule = cosine
[run]
threads = 1
[layer conv]
type = conv
channels = 8
kernel = 3
stride = 2
[layer norm]
type = batch_norm
[layer relu]
type = relu
[layer drop]
type = dropout
rate = 0.3
[layer out]
type = linear
"""


def wait_for(condition, explain, seconds=90, period=0.05):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(period)
    return value


def text_of(path):
    with suppress(FileNotFoundError, ProcessLookupError):
        return path.read_text(errors="replace")
    return ""


def write_script(name, body):
    path = Path(name).resolve()
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


def steps_done(folder):
    return text_of(folder / "metrics.jsonl").count('"grad_norm"')


def send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def paused(hosts, folder, explain, step=20):
    """Holds the ranks that write to `folder` still, from soon after that step. Gives their ids."""
    wait_for(lambda: steps_done(folder) >= step, explain, period=0.005)
    ranks = [p.pid for p in hosts.ranks() if f"run.output={folder}" in p.arguments]
    send(ranks, signal.SIGSTOP)
    try:
        assert ranks and steps_done(folder) < STEPS, "the run ended before it could be paused"
        yield ranks
    finally:
        send(ranks, signal.SIGCONT)
