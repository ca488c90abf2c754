"""Writes the seeds that are binary. The others are edited as text."""

import gzip
import struct
from pathlib import Path

SEEDS = Path(__file__).parent / "seeds"


def write(name, choices, *parts):
    path = SEEDS / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(choices.encode() + b"\n" + b"\n%%\n".join(parts))


def idx(shape, values):
    return struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + bytes(values)


def write_idx():
    grey, colour = idx([3, 2, 2], range(12)), idx([3, 1, 2, 3], range(18))
    labels = idx([3], [0, 4, 1])
    write("idx/good-grey", "split colour", grey, labels)
    write("idx/good-colour", "pack outputs=5 limit=2", colour, labels, bytes(12))
    write("idx/good-gzip", "eval", *(gzip.compress(part, mtime=0) for part in (grey, labels)))
    write("idx/bad-checksum", "pack", grey, labels, b"\1" + bytes(7))
    write("idx/bad-cut", "pack cut=3", grey, labels)
    write("idx/bad-label", "outputs=2", grey, labels)
    write("idx/bad-terabytes", "", idx([255, 8192, 8192, 3], []), idx([255], bytes(255)))
    write("idx/good-cifar10", "cifar10", bytes([0, 2, 1]), bytes([1]), b"ant\nbee\ncow\n\n")
    write("idx/good-cifar100", "cifar100 split", bytes([19, 99, 0, 3]), bytes([1, 1]))
    write("idx/bad-cifar-cut", "cifar10 raw", b"\1short", b"")


if __name__ == "__main__":
    write_idx()
