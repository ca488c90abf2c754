"""Trains a model in PyTorch for a few steps, in as little memory as ordinary eager code can."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, distributed, multiprocessing, nn

Loss = Callable[[nn.Module], Tensor]
Recipe = tuple[nn.Module, torch.optim.Optimizer, Loss]


def detector(images: int) -> Recipe:
    import detectnet
    from time_pytorch import make_pass

    model = detectnet.DetectNet().to(memory_format=torch.channels_last)
    pixels, targets = make_pass(images, 384, 1248)

    def loss(net: nn.Module) -> Tensor:
        coverage, boxes = net(pixels)
        return detectnet.total_loss(coverage, boxes, targets)

    return model, torch.optim.Adam(model.parameters(), lr=1e-4, weight_decay=1e-6, fused=True), loss


def classifier(name: str, images: int) -> Recipe:
    import torchvision  # here, so that DetectNet does not pay for it

    model = torchvision.models.get_model(name).to(memory_format=torch.channels_last)
    pixels = torch.rand(images, 224, 224, 3).permute(0, 3, 1, 2)
    labels = torch.randint(0, 1000, (images,))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, fused=True)
    return model, optimizer, lambda net: nn.functional.cross_entropy(net(pixels), labels)


def resident_bytes() -> int:
    found = re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def run_rank(rank: int, options: argparse.Namespace, rendezvous: str) -> None:
    imported_bytes = resident_bytes()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    images = options.batch // options.ranks
    is_detector = options.model == "detectnet"
    model, optimizer, loss = detector(images) if is_detector else classifier(options.model, images)
    if options.ranks > 1:
        distributed.init_process_group("gloo", rendezvous, world_size=options.ranks, rank=rank)
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    for _ in range(options.steps):
        optimizer.zero_grad()
        for index in range(options.accumulation):
            holds_back = options.ranks > 1 and index < options.accumulation - 1
            with model.no_sync() if holds_back else contextlib.nullcontext():
                (loss(model) / options.accumulation).backward()
        optimizer.step()
    if rank == 0:
        result = {
            "imported_bytes": imported_bytes,
            "version": torch.__version__ + (", built for CUDA" if torch.version.cuda else ""),
            "tcmalloc": "libtcmalloc" in Path("/proc/self/maps").read_text(),
        }
        print(json.dumps(result), flush=True)
    if options.ranks > 1:
        distributed.barrier()
        distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="detectnet, or a classifier of torchvision")
    for name in ("ranks", "batch", "accumulation", "steps"):
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    if options.ranks == 1:
        run_rank(0, options, "")
        return
    with tempfile.TemporaryDirectory() as folder:
        arguments = (options, f"file://{folder}/rendezvous")
        multiprocessing.spawn(run_rank, args=arguments, nprocs=options.ranks)


if __name__ == "__main__":
    main()
