"""How PyTorch trains each job of drivers/jobs.py, on input held in memory."""

from __future__ import annotations

import argparse
import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import classifiers
import detectnet
import fashion
import torch
from torch import Tensor, distributed, multiprocessing, nn
from torch._inductor import cpu_vec_isa

MODES = ("eager", "channels-last", "compiled")


def detection_pass(images: int, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Random pixels, and the target maps of one 64-pixel square in the top left corner."""
    pixels = torch.randint(0, 256, (images, 3, height, width)).float() - 127
    stride = detectnet.STRIDE
    targets = torch.zeros(images, height // stride, width // stride, detectnet.TARGET_COVERAGE + 1)
    for row in (1, 2):
        for column in (1, 2):
            x, y = column * stride, row * stride
            cell = [1, -x, -y, 64 - x, 64 - y, 1 / 64, 1 / 64, (stride / (0.4 * 64)) ** 2, 1]
            targets[:, row, column] = torch.tensor(cell)
    return pixels, targets


def _network_and_pass(
    job: str, images: int, height: int, width: int
) -> tuple[nn.Module, Tensor, Tensor]:
    if job == "detectnet":
        return detectnet.DetectNet(), *detection_pass(images, height, width)
    if job == "small":
        model, channels, classes = fashion.network(height, width, dropout=0), 1, fashion.CLASSES
    else:
        model, channels, classes = getattr(classifiers, job)(), 3, classifiers.CLASSES
    return model, torch.rand(images, channels, height, width), torch.randint(classes, (images,))


class Training:
    """One rank's model, optimizer and pass of `images` samples. Compiled is channels-last too."""

    def __init__(self, job: str, mode: str, images: int, height: int, width: int) -> None:
        layout = torch.contiguous_format if mode == "eager" else torch.channels_last
        model, pixels, self.targets = _network_and_pass(job, images, height, width)
        self.model = model.to(memory_format=layout)
        self.pixels = pixels.to(memory_format=layout)
        self.detects = job == "detectnet"
        weights = list(self.model.parameters())
        self.parameter_count = sum(weight.numel() for weight in weights)
        if self.detects:
            self.optimizer = torch.optim.Adam(weights, lr=1e-4, weight_decay=1e-6, fused=True)
        else:
            self.optimizer = torch.optim.SGD(weights, lr=1e-3, momentum=0.9, fused=True)
        if mode == "compiled":
            if not cpu_vec_isa.pick_vec_isa():
                raise RuntimeError("Inductor cannot compile vector code here")
            self.model.compile(fullgraph=True, dynamic=False)
        if distributed.is_initialized():
            self.model = nn.parallel.DistributedDataParallel(
                self.model, broadcast_buffers=False, gradient_as_bucket_view=True
            )

    def _loss(self) -> Tensor:
        outputs = self.model(self.pixels)
        if self.detects:
            return detectnet.total_loss(outputs[0], outputs[1], self.targets)
        return nn.functional.cross_entropy(outputs, self.targets)

    def step(self, passes: int) -> Tensor:
        """Returns the last pass's loss. Only that pass reduces gradients."""
        self.optimizer.zero_grad()
        for index in range(passes):
            holds_back = distributed.is_initialized() and index < passes - 1
            with self.model.no_sync() if holds_back else contextlib.nullcontext():
                loss = self._loss()
                (loss / passes).backward()
        self.optimizer.step()
        return loss.detach()


def facts() -> dict[str, Any]:
    return {
        "version": torch.__version__ + (", built for CUDA" if torch.version.cuda else ""),
        "tcmalloc": "libtcmalloc" in Path("/proc/self/maps").read_text(),
    }


Work = Callable[[int, argparse.Namespace], None]


def _run_rank(rank: int, work: Work, options: argparse.Namespace, rendezvous: str) -> None:
    # Saturated sigmoids give denormal gradients, which would slow PyTorch unfairly. Threads take
    # this setting from the one that starts them, so it comes first.
    torch.set_flush_denormal(True)
    torch.set_num_threads(options.threads)
    torch.manual_seed(rank)
    if options.ranks > 1:
        distributed.init_process_group("gloo", rendezvous, world_size=options.ranks, rank=rank)
    work(rank, options)
    if options.ranks > 1:
        distributed.barrier()
        distributed.destroy_process_group()


def run_ranks(work: Work, options: argparse.Namespace, start_method: str) -> None:
    """Calls work(rank, options) on `options.ranks` ranks of `options.threads` threads each."""
    if options.ranks == 1:
        _run_rank(0, work, options, "")
        return
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        arguments = (work, options, f"file://{folder}/rendezvous")
        multiprocessing.start_processes(
            _run_rank, arguments, options.ranks, start_method=start_method
        )
