"""Runs trainer in the background, with the mishaps of tests/watch/hitch.c at exact points."""

import os
import signal
import subprocess
import time
from pathlib import Path

from harness import ENVIRONMENT, SIM_TRAINER, TRAINER, Run, command, overrides
from pictures import photo, save

HITCH = TRAINER.parent / "tests/watch/libhitch.so"
EVERY_RANK = -1
STEP = "MPI_Allreduce.step"

# 3 epochs of 4 steps, each of 4 grains, and a validation of 96 passes after each.
FILES = """
[data]
format = folder
train = train-images
val = val-images
shape = 3x8x8
workers = 1
prefetch = 2
[augment]
flip = 0.5
[train]
batch_size = 4
exact_grain = 1
epochs = 3
[optimizer]
type = adam
[run]
threads = 1
[layer drop]
type = dropout
[layer out]
type = linear
"""


def write_files_job(folder):
    for name, count in (("train", 16), ("val", 96)):
        for i in range(count):
            save(photo(8, 8, seed=i), folder / f"{name}-images/{i % 2}/{i}.png")
    (folder / "job.ini").write_text(FILES)
    return folder / "job.ini"


def hitch(point, turn, action, amount=0, rank=EVERY_RANK):
    return f"{rank} {point} {turn} {action} {int(amount)};"


class Job:
    """Runs in `place`, a folder of its own."""

    def __init__(
        self, config, *hitches, place=".", ranks=1, gpu=False, mpirun=(), verb="train", **settings
    ):
        assert HITCH.exists()
        self.place = Path(place).resolve()
        self.place.mkdir(exist_ok=True)
        self.run = Run(self.place / "run", "")
        self.arguments = [verb, config, f"run.output={self.run.folder}", *overrides(settings)]
        self.mark = self.place / "hitched"
        sanitizer = f"ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks={int(ranks == 1)}"
        line = command(
            *(f"LD_PRELOAD={HITCH}", f"HITCHES={''.join(hitches)}", f"HITCH_MARK={self.mark}"),
            *(sanitizer, SIM_TRAINER if gpu else TRAINER, *self.arguments),
            ranks=ranks,
            program="env",
        )
        line[1:1] = mpirun
        environment = dict(ENVIRONMENT)
        if gpu:
            del environment["CUDA_VISIBLE_DEVICES"]
        with (self.place / "errors").open("w") as errors:
            self.process = subprocess.Popen(
                line,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                # A test suite that runs in the background has it ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def wait_until(self, condition):
        """Or until the job has ended. The deadline only keeps a failure from hanging."""
        deadline = time.monotonic() + 120
        while not condition() and self.process.poll() is None:
            if time.monotonic() > deadline:
                self.kill()
                raise TimeoutError((self.place / "errors").read_text())
            time.sleep(0.01)
        return self

    def wait_for_hitch(self):
        return self.wait_until(self.mark.exists)

    def rank_ids(self):
        children = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(word) for path in children for word in path.read_text().split()]

    def kill(self):
        if self.process.poll() is None:
            for pid in [*self.rank_ids(), self.process.pid]:
                os.kill(pid, signal.SIGKILL)
            self.process.wait()

    def messages(self, status):
        """Waits for the end, and gives trainer's own lines on standard error."""
        self.wait_until(lambda: False)
        errors = (self.place / "errors").read_text()
        assert status is None or self.process.returncode == status, errors
        assert "Sanitizer" not in errors and "runtime error" not in errors, errors
        return [line for line in errors.splitlines() if line.startswith("trainer: ")]

    def message(self, status):
        lines = self.messages(status)
        assert len(lines) == 1, lines
        return lines[0]
