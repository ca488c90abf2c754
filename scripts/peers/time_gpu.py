"""Times training in PyTorch on one GPU, in each mode named, and prints a JSON line for each.

A mode that fails does not stop the others. Exit status 3 means that there is no PyTorch to time.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
import traceback
from collections.abc import Callable

UNAVAILABLE = 3

try:
    import classifiers
    import detectnet
    import fashion
    import recipes
    import torch
except ImportError as error:
    print(f"{sys.executable} has no PyTorch ({error}); PEER_PYTHON can name a Python that has")
    sys.exit(UNAVAILABLE)

MODES = ("eager", "cuda-graph", "compile", "reduce-overhead")
HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
WARM_UP_STEPS = 5  # past cudnn.benchmark's search, compiling, and the recording of graphs


class Training:
    """A network with its optimizer as trainer's config sets it, and one batch on the device."""

    def __init__(self, options: argparse.Namespace, mode: str) -> None:
        torch.manual_seed(0)
        self.device = options.device
        self.half_type = HALF_TYPES.get(options.precision)
        self.network = options.network
        self.detects = options.network == "detectnet"
        if self.detects:
            model = detectnet.DetectNet()
            pixels, targets = recipes.detection_pass(options.batch, options.height, options.width)
        elif options.network == "resnet50":
            model = classifiers.resnet50()
            pixels = torch.randn(options.batch, 3, options.height, options.width)
            targets = torch.randint(classifiers.CLASSES, (options.batch,))
        else:
            model = fashion.network(options.height, options.width)
            pixels = torch.randn(options.batch, 1, options.height, options.width)
            targets = torch.randint(fashion.CLASSES, (options.batch,))
        self.model = model.to(self.device, memory_format=torch.channels_last)
        self.pixels = pixels.to(self.device, self.half_type, memory_format=torch.channels_last)
        self.targets = targets.to(self.device)
        self.optimizer = self._make_optimizer(capturable=mode == "cuda-graph")
        self.scaler = torch.amp.GradScaler(self.device, enabled=options.precision == "fp16")
        self.loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = self._loss
        if mode in ("compile", "reduce-overhead"):
            torch.compiler.reset()
            self.loss = torch.compile(self._loss, mode=None if mode == "compile" else mode)

    def _make_optimizer(self, capturable: bool) -> torch.optim.Optimizer:
        weights = self.model.parameters()
        if self.detects:
            return torch.optim.Adam(
                weights, 1e-4, weight_decay=1e-6, fused=True, capturable=capturable
            )
        if self.network == "resnet50":
            return torch.optim.SGD(weights, 0.1, 0.9, weight_decay=1e-4, fused=True)
        return torch.optim.SGD(weights, 0.05, 0.9, weight_decay=5e-4, nesterov=True, fused=True)

    def _loss(self, pixels: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        # Each weight is cast once a step anyway, and a cached cast cannot be captured.
        with torch.autocast(self.device, self.half_type, bool(self.half_type), cache_enabled=False):
            outputs = self.model(pixels)
        if self.detects:
            return detectnet.total_loss(outputs[0].float(), outputs[1].float(), targets)
        return torch.nn.functional.cross_entropy(outputs.float(), targets)

    def step(self) -> None:
        """Never waits for the device."""
        self.optimizer.zero_grad()
        self.scaler.scale(self.loss(self.pixels, self.targets)).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()


def capture(step: Callable[[], None]) -> Callable[[], None]:
    """PyTorch wants the steps before a capture to run on a stream other than the default one."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(WARM_UP_STEPS):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def seconds_for(step: Callable[[], None], count: int, device: str) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def time_mode(options: argparse.Namespace, mode: str) -> dict[str, object]:
    training = Training(options, mode)
    step = capture(training.step) if mode == "cuda-graph" else training.step
    seconds_for(step, WARM_UP_STEPS, options.device)
    count = max(2, round(options.seconds / (seconds_for(step, 2, options.device) / 2)))
    seconds = seconds_for(step, count, options.device)
    return {
        "mode": mode,
        "samples_per_second": count * options.batch / seconds,
        "parameter_count": sum(weight.numel() for weight in training.model.parameters()),
        "version": torch.__version__,
        "device": torch.cuda.get_device_name() if options.device == "cuda" else "the CPU",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=("detectnet", "fashion", "resnet50"))
    parser.add_argument("modes", nargs="+", choices=MODES)
    parser.add_argument("--precision", choices=("fp32", "tf32", *HALF_TYPES), default="tf32")
    for name in ("--batch", "--height", "--width"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--seconds", type=float, default=1.5, help="to time each mode for")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} in {sys.executable} cannot use a GPU")
        return UNAVAILABLE

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = options.precision != "fp32"
    torch.backends.cuda.matmul.allow_tf32 = options.precision != "fp32"
    status = 0
    for mode in options.modes:
        try:
            print(json.dumps(time_mode(options, mode)), flush=True)
        except Exception:
            traceback.print_exc()
            status = 1
        torch.cuda.empty_cache()
    return status


if __name__ == "__main__":
    sys.exit(main())
