"""The training jobs that the checks run, and their generated data."""

from __future__ import annotations

import random
import struct
from dataclasses import dataclass
from pathlib import Path

from gpu.context import Context, literal
from gpu.layout import ROOT
from gpu.outcomes import Failed
from gpu.processes import Shell

SYNTHETIC = ["data.format=synthetic", "data.train=", "data.val=", "data.val_fraction=0"]
CLASSES = 10
PATTERN_SIDE = 4
WRONG_LABEL_SHARE = 0.1  # keeps the loss well away from 0, where a ratio of two would be noise


@dataclass
class Job:
    name: str
    arguments: list[str]
    steps: int
    least_score: float = 0  # that the job must learn, in per cent; 0 if it is too short to
    cpu_steps: int = 1  # in the run that it is compared with


def config(name: str) -> str:
    return str(ROOT / "configs" / name)


def image_side(small: bool) -> int:
    return 8 if small else 28


def fashion_network(small: bool) -> list[str]:
    narrow = ["layer.conv1.channels=8", "layer.conv2.channels=16", "layer.hidden.channels=32"]
    return [config("fashion.ini"), *([*narrow, "train.batch_size=16"] if small else [])]


def small_network(small: bool) -> list[str]:
    """The network of configs/fashion.ini, on input that costs nothing to load."""
    side = image_side(small)
    return [*fashion_network(small), *SYNTHETIC, f"data.shape=1x{side}x{side}"]


def detectnet() -> list[str]:
    """configs/kitti.ini from random weights, with one plain pass a step."""
    plain = ["train.exact_grain=0", "train.batch_accumulation=1", "model.weights="]
    return [config("kitti.ini"), *plain]


def resnet50() -> list[str]:
    return [config("imagenet-resnet50.ini"), "model.classes=1000"]


def classifier(context: Context) -> Job:
    arguments = fashion_network(context.small)
    for part in ("train", "val"):
        arguments.append(f"data.{part}={literal(context.scratch)}/{part}-images-idx3-ubyte")
    arguments += ["train.val_every=0", "optimizer.warmup_steps=10%", "optimizer.lr=0.02"]
    if context.small:
        arguments += ["optimizer.lr=0.04", "layer.drop.rate=0.05"]
    steps = 48 if context.small else 200
    return Job("classifier", arguments, steps, 70 if context.small else 85, cpu_steps=steps)


def scenes(context: Context) -> list[str]:
    return [f"data.train={literal(context.scratch)}/scenes", "train.val_every=0"]


def detector(context: Context) -> Job:
    """At full size, two seeds on the CPU reached a moderate AP of 44 and 56."""
    arguments = [config("kitti-small.ini"), *scenes(context), "train.exact_grain=0"]
    if context.small:
        return Job("detector", [*arguments, "data.shape=3x32x96", "train.batch_size=2"], 1)
    return Job("detector", arguments, 600, 25)


def googlenet(context: Context) -> Job:
    return Job("DetectNet", [*detectnet(), *scenes(context), "data.shape=3x192x624"], 1)


def write_patterns(stem: Path, count: int, side: int, seed: str) -> None:
    """Each class is a coarse pattern of its own, under noise. Some labels are drawn at random."""
    shared, own = random.Random(0), random.Random(seed)
    cells = [
        (y * PATTERN_SIDE // side, x * PATTERN_SIDE // side)
        for y in range(side)
        for x in range(side)
    ]
    patterns = []
    for _ in range(CLASSES):
        shades = {cell: shared.choice((0, 127)) for cell in sorted(set(cells))}
        patterns.append(int.from_bytes(bytes(shades[cell] for cell in cells), "big"))
    # Both terms of each pixel are below 128, so one long addition sums them all without a carry.
    low_bits = int.from_bytes(b"\x7f" * len(cells), "big")
    images = bytearray(struct.pack(">4I", 0x803, count, side, side))
    labels = bytearray(struct.pack(">2I", 0x801, count))
    for index in range(count):
        noise = own.getrandbits(8 * len(cells)) & low_bits
        images += (patterns[index % CLASSES] + noise).to_bytes(len(cells), "big")
        labels.append(
            own.randrange(CLASSES) if own.random() < WRONG_LABEL_SHARE else index % CLASSES
        )
    Path(f"{stem}-images-idx3-ubyte").write_bytes(images)
    Path(f"{stem}-labels-idx1-ubyte").write_bytes(labels)


def make_data(context: Context, shell: Shell) -> str:
    train, val = (768, 96) if context.small else (25600, 2000)
    for part, count in (("train", train), ("val", val)):
        write_patterns(context.scratch / part, count, image_side(context.small), part)
    frames = (4, 2) if context.small else (200, 40)
    programs = [folder / "make-scenes" for folder in context.trainer.parents]
    program = next((each for each in programs if each.is_file()), None)
    if not program:
        raise Failed(f"there is no make-scenes beside {context.trainer}, or in a folder above")
    command = [
        str(program),
        f"{context.scratch}/scenes",
        f"--train={frames[0]}",
        f"--val={frames[1]}",
    ]
    shell.run(command, context.environment).require_success()
    return f"{train + val} noisy patterns and {sum(frames)} road scenes"
