"""Times DetectNet training on the CPU in trainer and in PyTorch, taking turns.

Both train with batch 2, accumulation 5 and Adam, in fp32, on input held in memory, and get the same
number of compute threads. PyTorch comes from $PEER_PYTHON, else from a python3 that has it, else
from build/peer, where it is installed when first needed. Each of these does something else
instead, and has its own --help: `--input` times the loader, `--memory` compares peak memory,
`--footprint` checks `trainer plan` against it, and `--recompute` times recomputation.
"""

from __future__ import annotations

import argparse
import ctypes.util
import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PEERS = Path(__file__).resolve().parent
ROOT = PEERS.parents[1]


class BenchError(Exception):
    """A run failed, or would not be a fair one."""


def run_main(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")


@dataclass
class Contender:
    program: str
    ranks: int
    threads: int
    version: str = ""
    speeds: list[float] = field(default_factory=list)

    @property
    def label(self) -> str:
        ranks = f"{self.ranks} rank" + "s" * (self.ranks > 1)
        threads = f"{self.threads} thread" + "s" * (self.threads > 1)
        return f"{self.program}, {ranks} x {threads}"

    @property
    def median(self) -> float:
        return statistics.median(self.speeds)


def run(command: list[str], environment: dict[str, str] | None = None) -> str:
    """Returns what the command prints."""
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        output = done.stdout + done.stderr
        raise BenchError(f"exit status {done.returncode} from {shlex.join(command)}\n{output}")
    return done.stdout


def time_trainer(contender: Contender, options: argparse.Namespace) -> None:
    contender.version = run([options.trainer, "--version"]).strip()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "run")
        settings = {
            "data.format": "synthetic",
            "data.train": "",
            "data.val_fraction": 0,
            "data.shape": f"3x{options.height}x{options.width}",
            "augment.enabled": "false",
            "train.steps": options.steps,
            "run.device": "cpu",
            "run.threads": contender.threads,
            "run.output": output,
        }
        command = ["mpirun", "-np", str(contender.ranks), options.trainer]
        command += [str(ROOT / "configs/kitti.ini")]
        run(command + [f"{key}={value}" for key, value in settings.items()] + options.overrides)
        summary = json.loads((output / "summary.json").read_text())
    contender.speeds.append(summary["samples_per_second"])


def peer_environment(threads: int, tcmalloc: bool) -> dict[str, str]:
    library = ctypes.util.find_library("tcmalloc_minimal") or "libtcmalloc_minimal.so.4"
    return {
        **os.environ,
        "LD_PRELOAD": library if tcmalloc else "",
        "OMP_NUM_THREADS": str(threads),
    }


def check_tcmalloc(result: Any, wanted: bool) -> None:
    if wanted and not result["tcmalloc"]:
        raise BenchError("tcmalloc could not be preloaded; scripts/deps bench installs it")


def run_peer(script: str, arguments: list[str], threads: int) -> Any:
    """Returns the JSON that the script prints last."""
    # With glibc's allocator PyTorch loses much of its speed to page faults.
    output = run([sys.executable, str(PEERS / script), *arguments], peer_environment(threads, True))
    result = json.loads(output.splitlines()[-1])
    check_tcmalloc(result, True)
    return result


def time_pytorch(contender: Contender, options: argparse.Namespace) -> None:
    arguments = [f"--ranks={contender.ranks}", f"--threads={contender.threads}"]
    arguments += [f"--steps={options.steps}"]
    arguments += [f"--height={options.height}", f"--width={options.width}"]
    result = run_peer("time_pytorch.py", arguments, contender.threads)
    contender.version = f"PyTorch {result['version']}, Python {platform.python_version()}"
    contender.speeds.append(result["samples_per_second"])


def cpu_model() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def format_table(ours: Contender, peers: list[Contender]) -> str:
    """Spread is the range over the median, and ratios are to the fastest peer."""
    best = max(peers, key=lambda peer: peer.median)
    lines = [f"{'samples per second':30}  median      min      max   spread    ratio"]
    for row in (ours, *peers):
        low, high = min(row.speeds), max(row.speeds)
        lines.append(
            f"{row.label:30}{row.median:8.3f} {low:8.3f} {high:8.3f}"
            f" {(high - low) / row.median:8.1%} {row.median / best.median:7.2f}x"
        )
    lines += ["", f"trainer is {ours.median / best.median:.2f}x as fast as {best.label}"]
    return "\n".join(lines)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--steps", type=int, default=4, help="a run; the first is not timed (4)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each contender (3)")
    parser.add_argument("--threads", type=int, default=1, help="for each of two ranks (1)")
    parser.add_argument("--height", type=int, default=384, help="of the input (384)")
    parser.add_argument("--width", type=int, default=1248, help="of the input (1248)")
    parser.add_argument("--trainer", default=str(ROOT / "build/trainer"), help="(build/trainer)")
    parser.add_argument("overrides", nargs="*", metavar="section.key=value", help="for trainer")
    options = parser.parse_args()
    if options.steps < 2 or options.repeats < 1 or options.threads < 1:
        parser.error("--steps must be 2 or more, and --repeats and --threads 1 or more")
    return options


def main() -> int:
    options = parse_options()
    ours = Contender("trainer", 2, options.threads)
    peers = [Contender("PyTorch", 2, options.threads), Contender("PyTorch", 1, 2 * options.threads)]
    for repeat in range(1, options.repeats + 1):
        for contender in (ours, *peers):
            (time_trainer if contender is ours else time_pytorch)(contender, options)
            progress = f"{contender.label}: {contender.speeds[-1]:.3f} samples/s"
            print(f"[{repeat}/{options.repeats}] {progress}", file=sys.stderr)
    mpi_version = run(["mpirun", "--version"]).splitlines()[0]

    print(f"DetectNet, {options.width}x{options.height}, batch 2 x accumulation 5, Adam, fp32")
    print(f"Runs: {options.repeats} each, of {options.steps} steps, the first not timed")
    if options.overrides:
        print(f"trainer's overrides: {shlex.join(options.overrides)}")
    print(f"CPU: {cpu_model()}, {len(os.sched_getaffinity(0))} hardware threads")
    print(ours.version, mpi_version, peers[0].version, "", format_table(ours, peers), sep="\n")
    return 0


if __name__ == "__main__":
    run_main(main)
