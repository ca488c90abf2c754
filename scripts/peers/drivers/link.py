"""Measures how much of the all-reduce the backward pass hides, on a link of limited speed.

Two ranks, each with one core, run on two network namespaces that tc joins at --rate. The runs take
turns. Beside each is what `trainer plan` estimates for that link from the step without it. This
needs root, and iproute2. Without --only, the job is ResNet-18.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from common import ROOT, BenchError, cpu_model, plural, run, run_main, spread
from jobs import Job, add_job_options, chosen_jobs

UNSHARE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net"]
# A frame of 1,514 bytes carries this much of a TCP stream.
PAYLOAD_SHARE = 1448 / 1514


class Variant(NamedTuple):
    title: str
    hosts: int
    limited: bool
    overlap: str
    wire: str

    @property
    def settings(self) -> list[str]:
        return [f"run.overlap={self.overlap}", f"train.allreduce_precision={self.wire}"]


VARIANTS = (
    Variant("No link: one host", 1, False, "auto", "fp32"),
    Variant("The link with no limit", 2, False, "on", "fp32"),
    Variant("Limited, overlapped", 2, True, "on", "fp32"),
    Variant("Limited, not overlapped", 2, True, "off", "fp32"),
    Variant("Limited, overlapped, bf16", 2, True, "on", "bf16"),
    Variant("Limited, not overlapped, bf16", 2, True, "off", "bf16"),
)


def trainer_arguments(
    job: Job, folder: Path, variant: Variant, options: argparse.Namespace
) -> list[str]:
    return [*job.trainer_arguments(folder), *options.overrides, "run.threads=1", *variant.settings]


def on_hosts(variant: Variant, rate_mbit: int, rank_command: list[str]) -> list[str]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise BenchError("--link needs two cores")
    mpirun = ["mpirun", "--bind-to", "none", "--mca", "plm_rsh_agent", "/run/agent"]
    mpirun += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader,tcp"]
    hosts = ("ash", "elm") if variant.hosts == 2 else ("ash:2", "ash:2")
    for host, core in zip(hosts, cores, strict=True):
        mpirun += ["--host", host, "-np", "1", "taskset", "-c", str(core), *rank_command, ":"]
    # A burst is a millisecond's worth, or two of the kernel's largest packets.
    burst = max(rate_mbit * 125, 1 << 17)
    limit = f"tc qdisc add dev wire root tbf rate {rate_mbit}mbit burst {burst} latency 100ms"
    lines = [f"/run/agent {host} {limit}" for host in hosts if variant.limited]
    lines.append(shlex.join(["/run/agent", "ash", shlex.join(mpirun[:-1])]))
    return [*UNSHARE, str(ROOT / "scripts/lib/two-hosts.sh"), "sh", "-ec", "\n".join(lines)]


def measure(job: Job, variant: Variant, options: argparse.Namespace) -> float:
    """The seconds of a step."""
    with tempfile.TemporaryDirectory() as name:
        command = [options.trainer, *trainer_arguments(job, Path(name), variant, options)]
        environment = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
        run(on_hosts(variant, options.rate, command), environment)
        summary = json.loads((Path(name) / "run/summary.json").read_text())
    return float(summary["global_batch"] / summary["samples_per_second"])


def estimate(job: Job, variant: Variant, unlinked: float, options: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as name:
        command = [options.trainer, "plan", *trainer_arguments(job, Path(name), variant, options)]
        command += ["--json", "--ranks=2", "--node-ranks=1", f"--step-time={unlinked}s"]
        plan = json.loads(run([*command, f"--link={options.rate * PAYLOAD_SHARE}Mb/s"]))
    return unlinked + float(plan["scaling"]["rows"][0]["exposed_seconds"])


def rows_of(job: Job, options: argparse.Namespace) -> list[dict[str, Any]]:
    runs: dict[Variant, list[float]] = {variant: [] for variant in VARIANTS}
    for repeat in range(1, options.repeats + 1):
        for variant, seconds in runs.items():
            seconds.append(measure(job, variant, options))
            stage = f"{job.name} {repeat}/{options.repeats}"
            print(f"[{stage}] {variant.title}: {1000 * seconds[-1]:.1f} ms", file=sys.stderr)
    base = statistics.median(runs[VARIANTS[0]])
    return [
        {
            "job": job.name,
            **variant._asdict(),
            "step_seconds": seconds,
            "efficiency": base / statistics.median(seconds),
            "estimated_seconds": estimate(job, variant, base, options) if variant.limited else None,
        }
        for variant, seconds in runs.items()
    ]


def format_rows(job: Job, rows: list[dict[str, Any]]) -> str:
    lines = [f"{job.label:36}  ms a step  spread  efficiency  estimated ms"]
    for row in rows:
        seconds, estimated = row["step_seconds"], row["estimated_seconds"]
        line = f"  {row['title']:34}{1000 * statistics.median(seconds):11.1f}{spread(seconds):8.1%}"
        line += f"{row['efficiency']:12.1%}"
        lines.append(line + (f"{1000 * estimated:14.1f}" if estimated else ""))
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench --link", description=__doc__)
    parser.add_argument("--link", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--rate", type=int, default=1000, help="in Mb/s, each way (1000)")
    add_job_options(parser)
    options = parser.parse_intermixed_args()
    if not 1 <= options.rate <= 1_000_000:
        parser.error("--rate must be from 1 to 1000000")
    options.only = options.only or ["resnet18"]
    jobs = chosen_jobs(parser, options)
    if os.geteuid() != 0:
        raise BenchError("--link makes network namespaces, and so needs root")
    version = run([options.trainer, "--version"]).strip()
    tables = [(job, rows_of(job, options)) for job in jobs]
    if options.json:
        facts = {"cpu": cpu_model(), "version": version, "overrides": options.overrides}
        rows = [row for _, table in tables for row in table]
        print(json.dumps({**facts, "rate_mbit": options.rate, "rows": rows}, indent=2))
        return 0
    print(f"CPU: {cpu_model()}; the limit is {options.rate:,} Mb/s each way\n{version}")
    if options.overrides:
        print(f"trainer's overrides: {shlex.join(options.overrides)}")
    print(f"Medians of {plural(options.repeats, 'run')}. Spread is range over median.")
    for job, table in tables:
        print("\n" + format_rows(job, table))
    return 0


if __name__ == "__main__":
    run_main(main)
