"""Measures what exact mode, a second rank, starting up and accumulation cost trainer on the CPU.

Every rank has one thread and one core, and the runs that are compared take turns. Exact mode and
the second rank are measured on DetectNet and ResNet-18, accumulation on DetectNet and the small
network, and start-up on all four jobs. With --only, everything is measured on the jobs named.

`--measure apart` adds two separate jobs of one rank, side by side. They share the memory and the
caches as two ranks do but never wait for each other, so they show what the machine allows.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from typing import NamedTuple

from common import BenchError, cpu_model, keep_to_cores, plural, run, run_main, spread
from jobs import Job, add_job_options, chosen_jobs
from launch import Outcome, train
from peaks import MIB

SPLIT_JOBS = ("detectnet", "resnet18")
ACCUMULATING_JOBS = ("detectnet", "small")
USUAL_MEASURES = ("exact", "ranks", "accumulation")
BANNER_END = r"^Output\b"
FIRST_STEP_END = r"\bstep 1/"

Runs = dict[str, list[Outcome]]


class Measure(NamedTuple):
    title: str
    columns: tuple[str, str, str]  # two medians, and the result that follows from them
    places: int  # of the medians
    result_format: str
    goal: str
    is_met: Callable[[float], bool]


MEASURES = {
    "exact": Measure(
        "Exact mode on 2 ranks, at the same pass size: samples per second",
        ("without", "exact", "more time"),
        3,
        "{:+.1%}",
        "at most 5%",
        lambda more: more <= 0.05,
    ),
    "ranks": Measure(
        "A second rank on a second core, at the same batch for each rank: samples per second",
        ("1 rank", "2 ranks", "of twice"),
        3,
        "{:.1%}",
        "at least 90%",
        lambda share: share >= 0.9,
    ),
    "apart": Measure(
        "Two separate jobs of 1 rank, side by side, against 2 ranks: samples per second",
        ("both jobs", "2 ranks", "of those"),
        3,
        "{:.1%}",
        "at least 90%",
        lambda share: share >= 0.9,
    ),
    "start": Measure(
        "Seconds from launching mpirun with 2 ranks until a line arrives. Step 1 starts after the\n"
        "banner. The start given is its end less a later step's time, so its warm-up counts too",
        ("banner", "step 1 end", "start"),
        2,
        "{:.2f}",
        "at most 2 s",
        lambda seconds: seconds <= 2,
    ),
    "accumulation_memory": Measure(
        "Accumulation on 2 ranks: peak resident MiB of a rank",
        ("1 pass", "10 passes", "more"),
        1,
        "{:+.1%}",
        "none, within 1%",
        lambda more: more <= 0.01,
    ),
    "accumulation_time": Measure(
        "Accumulation on 2 ranks: milliseconds a step",
        ("1 pass", "10 passes", "ratio"),
        1,
        "{:.2f}x",
        "at most 10x",
        lambda ratio: ratio <= 10,
    ),
}


@dataclass(frozen=True)
class Row:
    measure: str
    job: str
    label: str
    first: list[float]
    second: list[float]
    result: float

    @property
    def met(self) -> bool:
        return MEASURES[self.measure].is_met(self.result)


def train_apart(job: Job, options: argparse.Namespace, settings: list[str]) -> Outcome:
    """The outcome of one of the two jobs, with the speed of both."""

    def train_on(core: int) -> Outcome:
        os.sched_setaffinity(0, {core})  # of this thread, and so of what it starts
        return train(job, 1, 1, options, *settings)

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(train_on, os.sched_getaffinity(0))
    return replace(one, summary={**one.summary, "samples_per_second": one.speed + other.speed})


def variants_of(job: Job, options: argparse.Namespace) -> dict[str, tuple[int, int, int, int]]:
    """Ranks, batch, accumulation and grain."""
    share, wanted = job.batch // 2, options.measure
    variants = {"2 ranks": (2, job.batch, job.accumulation, 0)}
    splits = options.only or job.name in SPLIT_JOBS
    if splits and "exact" in wanted:
        variants["exact"] = (2, job.batch, job.accumulation, share)
    if splits and "ranks" in wanted:
        variants["1 rank"] = (1, share, job.accumulation, 0)
    if splits and "apart" in wanted:
        variants["apart"] = (1, share, job.accumulation, 0)
    if (options.only or job.name in ACCUMULATING_JOBS) and "accumulation" in wanted:
        variants["1 pass"] = (2, job.batch, 1, 0)
        variants["10 passes"] = (2, job.batch, 10, 0)
    return variants


def take_turns(job: Job, options: argparse.Namespace) -> Runs:
    share = job.batch // 2
    variants = variants_of(job, options)
    runs: Runs = {name: [] for name in variants}
    for repeat in range(1, options.repeats + 1):
        for name, (ranks, batch, passes, grain) in variants.items():
            settings = [f"train.batch_size={batch}", f"train.batch_accumulation={passes}"]
            settings += [f"train.exact_grain={grain}", "run.threads=1"]
            if name == "apart":
                outcome = train_apart(job, options, settings)
            else:
                outcome = train(job, ranks, 1, options, *settings)
            if (size := outcome.summary["pass_size"]) != share:
                raise BenchError(f"{job.title}, {name}: a pass has {size} samples, not {share}")
            runs[name].append(outcome)
            stage = f"{job.name} {repeat}/{options.repeats}"
            print(f"[{stage}] {name}: {outcome.speed:.3f} samples/s", file=sys.stderr)
    return runs


def rows_of(job: Job, runs: Runs) -> list[Row]:
    def compare(
        measure: str,
        names: tuple[str, str],
        figure: Callable[[Outcome], float],
        result: Callable[[float, float], float],
    ) -> Row:
        first, second = ([figure(outcome) for outcome in runs[name]] for name in names)
        value = result(statistics.median(first), statistics.median(second))
        label = replace(job, accumulation=1).label if "1 pass" in names else job.label
        return Row(measure, job.name, label, first, second, value)

    usual = runs["2 ranks"]
    banners = [outcome.seconds_until(BANNER_END) for outcome in usual]
    ends = [outcome.seconds_until(FIRST_STEP_END) for outcome in usual]
    starts = [
        max(banner, end - outcome.step_seconds)
        for banner, end, outcome in zip(banners, ends, usual, strict=True)
    ]
    rows = [Row("start", job.name, job.label, banners, ends, statistics.median(starts))]
    speed = attrgetter("speed")
    if "exact" in runs:
        rows.append(compare("exact", ("2 ranks", "exact"), speed, lambda a, b: a / b - 1))
    if "1 rank" in runs:
        rows.append(compare("ranks", ("1 rank", "2 ranks"), speed, lambda a, b: b / (2 * a)))
    if "apart" in runs:
        rows.append(compare("apart", ("apart", "2 ranks"), speed, lambda a, b: b / a))
    if "1 pass" in runs:
        pair = ("1 pass", "10 passes")
        rows += [
            compare(
                "accumulation_memory", pair, lambda o: o.peak_bytes / MIB, lambda a, b: b / a - 1
            ),
            compare("accumulation_time", pair, lambda o: 1000 * o.step_seconds, lambda a, b: b / a),
        ]
    return rows


def format_measure(measure: Measure, rows: list[Row]) -> str:
    first, second, result = measure.columns
    lines = [measure.title, f"{'':36}{first:>11}  spread{second:>11}  spread{result:>11}"]
    for row in rows:
        figures = "".join(
            f"{statistics.median(runs):11.{measure.places}f}{spread(runs):8.1%}"
            for runs in (row.first, row.second)
        )
        verdict = f"{'met' if row.met else 'MISSED'} ({measure.goal})"
        value = measure.result_format.format(row.result)
        lines.append(f"  {row.label:34}{figures}{value:>11}  {verdict}")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench --scaling", description=__doc__)
    parser.add_argument("--scaling", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--measure",
        action="append",
        choices=[*USUAL_MEASURES, "apart"],
        help="this, beside start-up; may be repeated (all but apart)",
    )
    add_job_options(parser)
    options = parser.parse_intermixed_args()
    options.measure = options.measure or USUAL_MEASURES
    jobs = chosen_jobs(parser, options)
    if not options.steps:  # one of DetectNet's steps is long enough to time
        jobs = [replace(job, steps=2) if job.name == "detectnet" else job for job in jobs]
    if keep_to_cores(2) < 2:
        raise BenchError("--scaling needs two cores")
    version = run([options.trainer, "--version"]).strip()
    rows = [row for job in jobs for row in rows_of(job, take_turns(job, options))]
    if options.json:
        facts = {"cpu": cpu_model(), "version": version, "overrides": options.overrides}
        described = [{**asdict(row), "met": row.met} for row in rows]
        print(json.dumps({**facts, "rows": described}, indent=2))
        return 0
    print(f"CPU: {cpu_model()}; fp32\n{version}")
    if options.overrides:
        print(f"trainer's overrides: {shlex.join(options.overrides)}")
    print(f"Medians of {plural(options.repeats, 'run')}. Spread is range over median.")
    for name, measure in MEASURES.items():
        if own := [row for row in rows if row.measure == name]:
            print("\n" + format_measure(measure, own))
    return 0


if __name__ == "__main__":
    run_main(main)
