"""Runs that must end with the same bytes."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gpu import jobs
from gpu.context import Check, Context, Run
from gpu.outcomes import require
from gpu.processes import Shell


@dataclass
class Split:
    ranks: int
    k: int
    capture: bool = True

    @property
    def label(self) -> str:
        ranks = f"{self.ranks} rank" + "s" * (self.ranks > 1)
        return f"{ranks} at K = {self.k}" + ("" if self.capture else " without capture")

    @property
    def settings(self) -> list[str]:
        settings = [f"train.steps_per_execution={self.k}", f"run.capture={self.capture}"]
        return settings + ["run.bucket_size=4096"] * (self.ranks == 2)


def digest(run: Run) -> str:
    return hashlib.sha256(run.weights.read_bytes()).hexdigest()[:12]


def first_difference(one: Run, other: Run) -> str:
    for ours, theirs in zip(one.steps, other.steps):
        if ours != theirs:
            return f"the metrics first differ in {ours} against {theirs}"
    return "the metrics are the same"


def compare(context: Context, job: Sequence[str], splits: Sequence[Split], shell: Shell) -> str:
    splits = [split for split in splits if context.fits(split.ranks)]
    first = context.train(shell, [*job, *splits[0].settings], splits[0].ranks)
    updates = len(first.steps) - first.summary.get("skipped_steps", 0)
    moved = updates > 0 and any(step["grad_norm"] for step in first.steps)
    require(moved, "the weights never moved, so they would prove nothing", first.output)
    differences, output = [], ""
    for split in splits[1:]:
        run = context.train(shell, [*job, *split.settings, *first.same_engines], split.ranks)
        if digest(run) != digest(first):
            differences.append(f"{split.label} ({first_difference(first, run)})")
            output = run.output
    require(not differences, f"unlike {splits[0].label}: {'; '.join(differences)}", output)
    return f"weights {digest(first)} from {', '.join(split.label for split in splits)}"


def checks(context: Context) -> list[Check]:
    splits = [Split(1, 1), Split(1, 8, capture=False), Split(2, 8), Split(3, 1)]
    if not context.small:
        splits += [Split(1, 8), Split(max(context.gpus, 3), 8)]
    # The last grain is short, and neither 2 nor 3 ranks get equal shares of the 5 or 7 grains.
    batch, grain, steps = (9, 2, 10) if context.small else (100, 16, 20)
    plain = [
        *jobs.classifier(context).arguments,
        f"train.batch_size={batch}",
        f"train.steps={steps}",
    ]
    exact = [*plain, f"train.exact_grain={grain}"]
    cases = {
        "exact classifier": (exact, splits),
        "rerun without exact mode": (plain, [Split(1, 8), Split(1, 8)]),
    }
    if not context.small:
        detector = [*jobs.detector(context).arguments, "train.batch_size=5", "train.exact_grain=1"]
        cases["exact detector"] = ([*detector, "train.steps=10"], splits[:4])
        if context.device == "cuda":
            half = context.half_precision
            cases[f"exact classifier in {half}"] = ([*exact, f"train.precision={half}"], splits[:4])
    return [Check(name, 120, partial(compare, context, *case)) for name, case in cases.items()]
