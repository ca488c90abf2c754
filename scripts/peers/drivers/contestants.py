"""The set-ups in which trainer, PyTorch and Caffe can be timed on a job."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from common import PEERS, ROOT, BenchError, check_tcmalloc, peer_environment, plural, run
from jobs import Job
from launch import train

PYTORCH_MODES = ("eager", "channels-last", "compiled")


class PeerError(BenchError):
    """A peer ended early."""


@dataclass
class Contestant:
    job: Job
    program: str
    mode: str
    ranks: int
    threads: int
    version: str = ""
    parameter_count: int = 0
    trial: float | None = None  # its speed in the first round
    speeds: list[float] = field(default_factory=list)  # in the later ones
    failure: str | None = None

    @property
    def label(self) -> str:
        layout = f"{plural(self.ranks, 'rank')} x {plural(self.threads, 'thread')}"
        return ", ".join(filter(None, (self.program, self.mode, layout)))

    @property
    def median(self) -> float:
        return statistics.median(self.speeds)

    def measure(self, steps: int, passes: int) -> float:
        """Samples per second over that many steps, after a warm-up."""
        raise NotImplementedError

    def close(self) -> None:
        """Frees what measure() keeps between calls."""


class Trainer(Contestant):
    def __init__(self, job: Job, ranks: int, threads: int, options: argparse.Namespace) -> None:
        super().__init__(job, "trainer", "", ranks, threads)
        self.options = options

    def measure(self, steps: int, passes: int) -> float:
        self.version = self.version or run([self.options.trainer, "--version"]).strip()
        job = replace(self.job, steps=steps + 1, accumulation=passes)
        outcome = train(job, self.ranks, self.threads, self.options)
        self.parameter_count = outcome.summary["parameter_count"]
        return outcome.speed


class Peer(Contestant):
    """A process that sleeps between its turns, so that it starts and compiles only once.

    It prints a line of JSON after its warm-up, and another for each line "STEPS PASSES" that it
    reads, with the `seconds` that those steps took. It ends when its input does.
    """

    process: subprocess.Popen[str] | None = None
    errors: IO[str]

    def command(self) -> list[str]:
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        return peer_environment(self.threads, tcmalloc=True)

    def _start(self) -> None:
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        command, pipe = self.command(), subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=self.errors,
                env=self.environment(),
                text=True,
            )
        except OSError as error:
            raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
        facts = self._answer()
        check_tcmalloc(facts, True)
        self.version = f"{self.program} {facts['version']}"
        self.parameter_count = facts["parameter_count"]

    def _answer(self) -> Any:
        assert self.process and self.process.stdout
        for line in self.process.stdout:
            if line.startswith("{"):
                return json.loads(line)
        status = self.process.wait()
        self.errors.seek(0)
        command = shlex.join(self.command())
        raise PeerError(f"exit status {status} from {command}\n{self.errors.read()}".strip())

    def measure(self, steps: int, passes: int) -> float:
        if not self.process:
            self._start()
        assert self.process and self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{steps} {passes}\n".encode())
        return steps * passes * self.job.batch / float(self._answer()["seconds"])

    def close(self) -> None:
        if self.process:
            self.process.communicate()
            self.errors.close()
            self.process = None


class PyTorch(Peer):
    def command(self) -> list[str]:
        command = [sys.executable, "-B", str(PEERS / "time_pytorch.py"), self.job.name]
        command += [f"--mode={self.mode}", f"--ranks={self.ranks}", f"--threads={self.threads}"]
        return command + self.job.peer_arguments()

    def environment(self) -> dict[str, str]:
        cache = os.environ.get("TORCHINDUCTOR_CACHE_DIR") or str(ROOT / "build/inductor")
        environment = {**super().environment(), "TORCHINDUCTOR_CACHE_DIR": cache}
        # conda-forge keeps Sleef apart, and Inductor does not link it. Its trial of vector code
        # would then fail, and it would compile scalar loops without a word.
        sleef = Path(sys.prefix, "lib/libsleef.so")
        if sleef.exists():
            environment["LD_PRELOAD"] += f":{sleef}"
        return environment


class Caffe(Peer):
    def command(self) -> list[str]:
        script = str(PEERS / "time_caffe.py")
        return [os.environ["CAFFE_PYTHON"], "-B", script, *self.job.peer_arguments()]

    def environment(self) -> dict[str, str]:
        threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(self.threads))
        return {**super().environment(), **threads, "GLOG_minloglevel": "2"}

    def measure(self, steps: int, passes: int) -> float:
        """It makes no update, so more passes in a step would only take longer."""
        return super().measure(steps, 1)


def set_ups(job: Job, options: argparse.Namespace) -> list[list[Contestant]]:
    """A list for each program, trainer's first."""
    threads = options.threads
    layouts = ((2, threads), (1, 2 * threads))
    programs: list[list[Contestant]] = [
        [Trainer(job, *layout, options) for layout in layouts],
        [PyTorch(job, "PyTorch", mode, *layout) for mode in PYTORCH_MODES for layout in layouts],
    ]
    if job.name == "detectnet" and os.environ.get("CAFFE_PYTHON"):
        programs.append([Caffe(job, "Caffe", "", 1, count) for count in (2 * threads, threads)])
    return programs
