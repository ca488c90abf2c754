"""Times four training jobs on the CPU in trainer and in PyTorch, each at its best.

Both train in fp32 on the same cores, on input held in memory, as 2 ranks and as 1 rank with twice
the threads. PyTorch is also tried eager, channels-last and compiled. A short first round picks each
program's best set-up, and a second if that is close; these then take turns. With $CAFFE_PYTHON, a
Python that has pycaffe, Caffe runs DetectNet's layers too.

PyTorch comes from $PEER_PYTHON, else from a python3 that has it, else from build/peer, where it is
installed when first needed. What it compiles is kept in $TORCHINDUCTOR_CACHE_DIR, or else in
build/inductor, so the first run takes much longer than the rest.

Each of these does something else instead, and has its own --help: `--scaling` measures exact mode,
a second rank, start-up and accumulation, `--link` the all-reduce on a slow link, `--input` times
the loader, `--memory` compares peak memory, `--footprint` checks `trainer plan` against it, and
`--recompute` times recomputation.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import sys
from typing import Any

from common import BenchError, cpu_model, keep_to_cores, run, run_main, spread
from contestants import Contestant, PeerError, set_ups
from jobs import Job, add_job_options, chosen_jobs
from table import format_report

CLOSE = 0.85  # of the best trial's speed, from which the runner-up is repeated too
TRIAL_PASSES = 2


def tell(stage: str, contestant: Contestant, news: str) -> None:
    print(f"[{contestant.job.name} {stage}] {contestant.label}: {news}", file=sys.stderr)


def cause_of(error: PeerError) -> str:
    """The last exception that the message names, or else its last line."""
    exceptions = re.findall(r"^[\w.]+(?:Error|Failed|Unsupported): .*", str(error), re.MULTILINE)
    return str((exceptions or str(error).splitlines())[-1])


def first_round(job: Job, rivals: list[Contestant]) -> list[Contestant]:
    """Returns the best one or two of a program's set-ups, and closes the others."""
    best: list[Contestant] = []
    for contestant in rivals:
        try:
            contestant.trial = contestant.measure(
                max(1, (job.steps - 1) // 2), min(job.accumulation, TRIAL_PASSES)
            )
            tell("trial", contestant, f"{contestant.trial:.3f} samples/s")
            best.append(contestant)
        except PeerError as error:
            contestant.failure = cause_of(error)
            tell("trial", contestant, f"failed with {error}")
            contestant.close()
        best.sort(key=lambda each: -(each.trial or 0))
        while len(best) > 2 or (best and (best[-1].trial or 0) < CLOSE * (best[0].trial or 0)):
            best.pop().close()
    if not best:
        raise BenchError(f"{rivals[0].program} failed in every set-up: {rivals[0].failure}")
    return best


def check_same_network(finalists: list[Contestant]) -> None:
    ours = finalists[0]
    for other in finalists:
        if other.parameter_count != ours.parameter_count:
            raise BenchError(
                f"{ours.job.title} has {ours.parameter_count:,} parameters in trainer, and "
                f"{other.parameter_count:,} in {other.program}"
            )


def describe(contestant: Contestant) -> dict[str, Any]:
    names = ("label", "program", "mode", "ranks", "threads", "trial", "speeds", "failure")
    return {
        **{name: getattr(contestant, name) for name in names},
        "median": contestant.median if contestant.speeds else None,
        "spread": spread(contestant.speeds) if contestant.speeds else None,
    }


def race(job: Job, options: argparse.Namespace) -> dict[str, Any]:
    programs = set_ups(job, options)
    everyone = [contestant for rivals in programs for contestant in rivals]
    with contextlib.ExitStack() as stack:
        for contestant in everyone:
            stack.callback(contestant.close)
        finalists = [each for rivals in programs for each in first_round(job, rivals)]
        if not options.overrides:
            check_same_network(finalists)
        for repeat in range(1, options.repeats + 1):
            for contestant in finalists:
                speed = contestant.measure(job.steps - 1, job.accumulation)
                contestant.speeds.append(speed)
                tell(f"{repeat}/{options.repeats}", contestant, f"{speed:.3f} samples/s")
    best = {each.program: each for each in sorted(finalists, key=lambda each: each.median)}
    ours = best["trainer"]
    return {
        "job": job.name,
        "label": job.label,
        "timed_steps": job.steps - 1,
        "standard": job.has_usual_size and not options.overrides and options.threads == 1,
        "required": job.required,
        "aim": job.aim,
        "ratios": {name: ours.median / best[name].median for name in best if name != "trainer"},
        "best": {name: describe(contestant) for name, contestant in best.items()},
        "set_ups": [describe(contestant) for contestant in everyone],
        "versions": list(dict.fromkeys(contestant.version for contestant in finalists)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_job_options(parser)
    parser.add_argument("--threads", type=int, default=1, help="for each of two ranks (1)")
    options = parser.parse_intermixed_args()
    jobs = chosen_jobs(parser, options)
    if options.threads < 1:
        parser.error("--threads must be 1 or more")
    report = {
        "cpu": cpu_model(),
        "cores": keep_to_cores(2 * options.threads),
        "mpi": run(["mpirun", "--version"]).splitlines()[0],
        "repeats": options.repeats,
        "overrides": options.overrides,
        "jobs": [race(job, options) for job in jobs],
    }
    print(json.dumps(report, indent=2) if options.json else format_report(report))
    return 0


if __name__ == "__main__":
    run_main(main)
