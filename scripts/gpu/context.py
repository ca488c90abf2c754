"""What the checks share: the programs, their environment, and what is known of the host."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu.outcomes import Skipped, require
from gpu.processes import Done, Shell
from gpu.report import Report

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


def literal(path: Path) -> str:
    """A path as a value in which trainer expands nothing."""
    return str(path).replace("$", "$$")


@dataclass
class Check:
    """`action` returns what it found, or raises an Outcome."""

    name: str
    limit_seconds: float
    action: Callable[[Shell], str]


@dataclass
class Run:
    """A finished training run."""

    output: str
    summary: dict[str, Any]
    steps: list[dict[str, Any]]
    weights: Path

    @property
    def same_engines(self) -> list[str]:
        """The settings with which another run has this one's engines, and times none."""
        file = self.weights.with_name("engines.json")
        return [f"run.engines={literal(file)}"] if file.exists() else []

    @property
    def engines_line(self) -> str:
        found = re.search(r"^Engines +(.*)[.]", self.output, re.MULTILINE)
        return found[1] if found else "no engines in the banner"

    @property
    def device_line(self) -> str:
        """The device as the program's banner gives it."""
        found = re.search(r"^Device +(.*)", self.output, re.MULTILINE)
        return found[1] if found else "not in the banner"


@dataclass
class Context:
    trainer: Path
    scratch: Path
    report: Report
    small: bool
    peer_python: str
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    device: str = ""  # "cuda" or "cpu", once the program has shown which it can use
    device_name: str = ""
    precision: str = "fp32"  # the device's default
    gpus: int = 0
    free_bytes: int = 0  # on the fullest card; 0 if unknown
    exclusive: bool = False  # a card admits only one process

    @property
    def half_precision(self) -> str:
        """tf32 and bf16 arrived together, with Ampere."""
        return "bf16" if self.precision == "tf32" else "fp16"

    def fits(self, ranks: int) -> bool:
        return not self.exclusive or ranks <= self.gpus

    def launch(self, shell: Shell, arguments: Sequence[str | Path], ranks: int = 1) -> Done:
        launcher = [*MPIRUN, "-np", str(ranks)] if ranks > 1 else []
        return shell.run([*launcher, self.trainer, *arguments], self.environment)

    def train(self, shell: Shell, job: Sequence[str], ranks: int = 1, device: str = "") -> Run:
        """Trains, and checks that the run used the device, precision and reduction it should."""
        device = device or self.device
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.scratch))
        done = self.launch(shell, [*job, f"run.device={device}", f"run.output={folder}"], ranks)
        asked = dict(word.split("=", 1) for word in job[1:]).get("train.precision")
        if done.status == 2 and "does not have" in done.text and asked not in (None, "fp32"):
            raise Skipped(f"this card does not have {asked}")
        done.require_success()
        summary = json.loads((folder / "summary.json").read_text())
        wanted = {"device": None if device == "auto" else device, "ranks": ranks}
        if device == "cuda":
            reduction = "nccl" if ranks <= self.gpus else "mpi"
            wanted.update(precision=asked, reduction=reduction if ranks > 1 else None)
        for key, value in wanted.items():
            found = summary.get(key)
            require(value in (None, found), f"{key} was {found}, not {value}", done.output)
        lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        steps = [line for line in lines if "loss" in line]
        return Run(done.output, summary, steps, folder / "model.safetensors")
