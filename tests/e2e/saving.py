"""What the tests of checkpoints share."""

import json
import struct
import subprocess
from pathlib import Path

from harness import ENVIRONMENT, TRAINER, Run, command

FAULTY = TRAINER.parent / "tests/checkpoint/trainer_faulty"
RUN = Run(Path("runs/job"), "")
# For jobs whose cost is nearly all start-up.
LIGHT = ["run.threads=1", "data.workers=1", "train.steps_per_execution=2"]


def checkpoint(step, folder=RUN.folder):
    return folder / f"checkpoints/step-{step:08}.safetensors"


def saved(folder=RUN.folder):
    return sorted(int(path.stem[5:]) for path in folder.glob("checkpoints/*.safetensors"))


def notes(path):
    data = path.read_bytes()
    return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])["__metadata__"]


def flip(path, at=-5):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def launch(words, **variables):
    """Runs any command, and leaves its exit status to the caller."""
    environment = ENVIRONMENT | {key: str(value) for key, value in variables.items()}
    done = subprocess.run(
        list(map(str, words)),
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def unlike_ranks(*commands):
    """One job, with a command for each rank."""
    words = command(ranks=2)
    at = words.index("-np")
    each = [[":", "-np", "1", *words[at + 2 : -1], *own] for own in commands]
    return launch([*words[:at], *[word for part in each for word in part][1:]])
