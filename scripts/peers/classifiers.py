"""ResNet-18, ResNet-50 and EfficientNet-B0 in plain PyTorch, for a Python that has no torchvision.

They compute what torchvision's do, with the tensors in the same order under other names.
"""

# mypy: allow-subclassing-any

from __future__ import annotations

import torch
from torch import Tensor, nn

CLASSES = 1000
DROPOUT = 0.2
STOCHASTIC_DEPTH = 0.2

# Expansion, kernel, first stride, output channels and blocks.
EFFICIENTNET_STAGES = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)


def _conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return [conv, nn.BatchNorm2d(outputs)]


class Residual(nn.Module):
    """Adds a branch to a shortcut. In training, a sample skips the branch with `skip_rate`."""

    def __init__(self, branch: list[nn.Module], shortcut: list[nn.Module], skip_rate: float = 0):
        super().__init__()
        self.branch = nn.Sequential(*branch)
        self.shortcut = nn.Sequential(*shortcut)
        self.keep_rate = 1 - skip_rate

    def forward(self, x: Tensor) -> Tensor:
        y = self.branch(x)
        if self.training and self.keep_rate < 1:
            kept = torch.rand(len(x), 1, 1, 1, dtype=x.dtype) < self.keep_rate
            y = y * (kept / self.keep_rate)
        return y.add_(self.shortcut(x))


class Gate(nn.Module):
    """Squeeze and excitation."""

    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        layers = [nn.AdaptiveAvgPool2d(1), nn.Conv2d(channels, squeezed, 1), nn.SiLU(inplace=True)]
        self.scale = nn.Sequential(*layers, nn.Conv2d(squeezed, channels, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return self.scale(x) * x


def resnet18() -> nn.Module:
    layers = [*_conv_norm(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for outputs in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = outputs // inputs
        branch = [*_conv_norm(inputs, outputs, 3, stride), nn.ReLU(inplace=True)]
        branch += _conv_norm(outputs, outputs, 3)
        shortcut = _conv_norm(inputs, outputs, 1, stride) if stride > 1 else []
        layers += [Residual(branch, shortcut), nn.ReLU(inplace=True)]
        inputs = outputs
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, CLASSES)]
    return nn.Sequential(*layers)


def resnet50() -> nn.Module:
    layers = [*_conv_norm(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            branch = [*_conv_norm(inputs, width, 1), nn.ReLU(inplace=True)]
            branch += [*_conv_norm(width, width, 3, stride), nn.ReLU(inplace=True)]
            branch += _conv_norm(width, 4 * width, 1)
            shortcut = _conv_norm(inputs, 4 * width, 1, stride) if block == 0 else []
            layers += [Residual(branch, shortcut), nn.ReLU(inplace=True)]
            inputs = 4 * width
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, CLASSES)]
    return nn.Sequential(*layers)


def _inverted_bottleneck(
    inputs: int, outputs: int, expansion: int, kernel: int, stride: int
) -> list[nn.Module]:
    wide = inputs * expansion
    layers = [*_conv_norm(inputs, wide, 1), nn.SiLU(inplace=True)] if expansion > 1 else []
    layers += [*_conv_norm(wide, wide, kernel, stride, groups=wide), nn.SiLU(inplace=True)]
    return [*layers, Gate(wide, inputs // 4), *_conv_norm(wide, outputs, 1)]


def efficientnet_b0() -> nn.Module:
    layers = [*_conv_norm(3, 32, 3, 2), nn.SiLU(inplace=True)]
    inputs, done, total = 32, 0, sum(stage[-1] for stage in EFFICIENTNET_STAGES)
    for expansion, kernel, stride, outputs, blocks in EFFICIENTNET_STAGES:
        layers += _inverted_bottleneck(inputs, outputs, expansion, kernel, stride)
        for index in range(done + 1, done + blocks):
            branch = _inverted_bottleneck(outputs, outputs, expansion, kernel, 1)
            layers.append(Residual(branch, [], STOCHASTIC_DEPTH * index / total))
        inputs, done = outputs, done + blocks
    layers += [*_conv_norm(inputs, 1280, 1), nn.SiLU(inplace=True), nn.AdaptiveAvgPool2d(1)]
    layers += [nn.Flatten(), nn.Dropout(DROPOUT, inplace=True), nn.Linear(1280, CLASSES)]
    return nn.Sequential(*layers)
