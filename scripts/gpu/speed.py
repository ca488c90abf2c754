"""The timed checks: steps per round trip, and trainer beside PyTorch on the same card."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from gpu import jobs
from gpu.context import Check, Context, Run
from gpu.layout import ROOT
from gpu.outcomes import Failed, NotRun, Outcome, Overdue, Skipped, require
from gpu.processes import Shell
from gpu.report import table

GOAL, SMALL_GOAL = 1.3, 5
PEER = ROOT / "scripts/peers/time_gpu.py"
PEER_UNAVAILABLE = 3  # its exit status when there is no PyTorch, or none with CUDA
PLAIN_MODES = ("eager", "cuda-graph")
COMPILED_MODES = ("reduce-overhead", "compile")

# An allowance for one 1248x384 frame in PyTorch in fp32, which needs more than trainer does.
FRAME_BYTES = 1 << 30
MOST_FRAMES = 32
# Likewise for one of ResNet-50's images in 16 bits.
IMAGE_BYTES = 96 << 20
MOST_IMAGES = 256

NOTES = f"""\
Samples per second on one GPU, from one run each. The goal is {GOAL}x PyTorch's best, or
{SMALL_GOAL}x on the small network, and missing it fails nothing. `untuned` is trainer with
run.tune=false, on cuDNN's heuristic engines.
PyTorch has channels-last, cudnn.benchmark, a fused optimizer, and AMP for 16 bits.
`cuda-graph` replays its whole eager step; `compile` and `reduce-overhead` are torch.compile.
Its input stays on the card, while trainer loads and uploads every batch."""


def time_split(run: Run) -> str:
    shares = run.summary["time_fractions"]
    return ", ".join(f"{share:.0%} {name}" for name, share in shares.items() if share >= 0.005)


def sweep(context: Context, shell: Shell) -> str:
    steps, ks = (9, [1, 8]) if context.small else (2049, [1, 4, 16, 64, 256])
    job = [*jobs.small_network(context.small), f"train.steps={steps}"]
    rows = []
    speeds: list[float] = []
    for k, capture in [*((k, True) for k in ks), (ks[-1], False)]:
        run = context.train(
            shell, [*job, f"train.steps_per_execution={k}", f"run.capture={capture}"]
        )
        job += [] if speeds else run.same_engines
        speeds.append(run.summary["samples_per_second"])
        trips, wanted = run.summary["host_round_trips"], 1 + math.ceil((steps - 1) / k)
        speed = (f"{speeds[-1]:.1f}", f"{speeds[-1] / speeds[0]:.2f}x")
        rows.append((k, "on" if capture else "off", trips, *speed, time_split(run)))
        heads = ("K", "Capture", "Round trips", "Samples per second", "Against K = 1", "Time")
        about = f"{steps} steps of the small network in {context.precision}."
        context.report.section("Steps per round trip", f"{about}\n\n{table(heads, rows)}")
        require(trips == wanted, f"K = {k} made {trips} round trips, not {wanted}", run.output)
    return f"K = {ks[-1]} is {speeds[-2] / speeds[0]:.2f}x as fast as K = 1"


@dataclass
class Workload:
    network: str  # as the peer names it
    job: list[str]
    batch: int
    height: int
    width: int
    steps: int
    precision: str
    goal: float = GOAL
    ours: Run | None = None
    untuned: Run | None = None
    theirs: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.network} in {self.precision}"

    @property
    def arguments(self) -> list[str]:
        channels = 1 if self.network == "fashion" else 3
        settings = [f"data.shape={channels}x{self.height}x{self.width}"]
        settings += [f"train.batch_size={self.batch}", f"train.steps={self.steps}"]
        return [*self.job, *settings, f"train.precision={self.precision}"]

    def row(self) -> list[str]:
        modes = (*PLAIN_MODES, *COMPILED_MODES)
        cells = [f"{self.name}, {self.batch} x {self.width}x{self.height}"]
        if not self.ours:
            return cells + ["-"] * (len(modes) + 4)
        speed = self.ours.summary["samples_per_second"]
        cells.append(f"{speed:.1f}")
        cells.append(f"{self.untuned.summary['samples_per_second']:.1f}" if self.untuned else "-")
        cells += [f"{self.theirs[mode]:.1f}" if mode in self.theirs else "-" for mode in modes]
        if not self.theirs:
            return [*cells, "-", "-"]
        ratio = speed / max(self.theirs.values())
        whole = len(self.theirs) == len(modes)
        goal = "missed" if ratio < self.goal else "met" if whole else "open: a mode is untimed"
        return [*cells, f"{ratio:.2f}x", f"{self.goal}x {goal}"]


def batch_that_fits(context: Context, sample_bytes: int, most: int) -> int:
    """A power of two. It is cautious when the free memory is unknown."""
    count = min(most, max(1, context.free_bytes // sample_bytes))
    return 1 << (count.bit_length() - 1) if context.free_bytes else most // 8


def workloads(context: Context) -> list[Workload]:
    frames = batch_that_fits(context, FRAME_BYTES, MOST_FRAMES)
    images = batch_that_fits(context, IMAGE_BYTES, MOST_IMAGES)
    plain_input = [*jobs.SYNTHETIC, "augment.enabled=false"]
    detectnet, resnet50 = [*jobs.detectnet(), *plain_input], [*jobs.resnet50(), *plain_input]
    small_network = jobs.small_network(small=False)
    if context.small:
        return [Workload("fashion", small_network, 2, 8, 8, 3, context.precision, SMALL_GOAL)]
    found = [Workload("resnet50", resnet50, images, 224, 224, 61, context.half_precision)]
    for precision in (context.half_precision, context.precision):
        found.append(Workload("fashion", small_network, 128, 28, 28, 4097, precision, SMALL_GOAL))
        found.append(Workload("detectnet", detectnet, frames, 384, 1248, 61, precision))
    return found


class Benchmark:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.workloads = workloads(context)
        self.no_peer = ""  # why PyTorch cannot be timed here, once that is known

    def publish(self) -> None:
        heads = ("Workload", "trainer", "untuned", *PLAIN_MODES, *COMPILED_MODES, "Ratio", "Goal")
        rows = [each.row() for each in self.workloads]
        self.context.report.section("Speed beside PyTorch", f"{NOTES}\n\n{table(heads, rows)}")

    def time_trainer(self, work: Workload, shell: Shell) -> str:
        run = work.ours = self.context.train(shell, work.arguments)
        self.publish()
        memory = f"{run.summary['device_bytes_peak'] / (1 << 20):.0f} MiB"
        skips = f"{run.summary['skipped_steps']} steps skipped"
        speed = f"{run.summary['samples_per_second']:.1f} samples/s"
        return "; ".join([speed, time_split(run), memory, skips, run.engines_line])

    def time_untuned(self, work: Workload, shell: Shell) -> str:
        if not work.ours:
            raise Skipped("trainer has no time to compare with")
        work.untuned = self.context.train(shell, [*work.arguments, "run.tune=false"])
        self.publish()
        tuned, untuned = (run.summary["samples_per_second"] for run in (work.ours, work.untuned))
        return f"{untuned:.1f} samples/s, so timed engines give {tuned / untuned:.2f}x"

    def read_peer(self, work: Workload, ours: Run, output: str) -> None:
        for line in output.splitlines():
            if line.startswith('{"mode"'):
                result = json.loads(line)
                counts = (result["parameter_count"], ours.summary["parameter_count"])
                require(counts[0] == counts[1], f"the networks differ: {counts} parameters", output)
                self.context.report.fact("PyTorch", f"{result['version']} on {result['device']}")
                work.theirs[result["mode"]] = result["samples_per_second"]
        self.publish()

    def time_peer(self, work: Workload, modes: Sequence[str], shell: Shell) -> str:
        """What goes wrong in PyTorch is reported, and is not a failure of ours."""
        if self.no_peer or not work.ours:
            raise Skipped(self.no_peer or "trainer has no time to compare with")
        command = [self.context.peer_python, str(PEER), work.network, *modes]
        command += [f"--precision={work.precision}", f"--batch={work.batch}"]
        command += [f"--height={work.height}", f"--width={work.width}"]
        trouble: Outcome | None = None
        try:
            done = shell.run(command)
            output = done.output
            if done.status == PEER_UNAVAILABLE:
                self.no_peer = done.text.strip().rpartition("\n")[2]
                raise Skipped(self.no_peer)
            done.require_success()
        except (Failed, NotRun) as error:
            trouble, output = error, error.output
        self.read_peer(work, work.ours, output)
        if trouble:
            untimed = " and ".join(mode for mode in modes if mode not in work.theirs)
            shown = "" if isinstance(trouble, (Overdue, NotRun)) else output
            raise NotRun(f"{untimed or 'no mode'} untimed: {trouble.reason}", shown)
        return ", ".join(f"{mode} {work.theirs[mode]:.1f} samples/s" for mode in modes)


def sweep_checks(context: Context) -> list[Check]:
    return [Check("K sweep", 90, partial(sweep, context))]


def benchmark_checks(context: Context) -> list[Check]:
    """Compiling takes the longest, so it comes last."""
    benchmark = Benchmark(context)
    checks = [
        Check(f"speed of {work.name}", 90, partial(benchmark.time_trainer, work))
        for work in benchmark.workloads
    ]
    checks += [
        Check(f"untuned speed of {work.name}", 60, partial(benchmark.time_untuned, work))
        for work in benchmark.workloads
    ]
    for label, modes, limit in (("eager", PLAIN_MODES, 60), ("compiled", COMPILED_MODES, 150)):
        checks += [
            Check(f"PyTorch {label}, {w.name}", limit, partial(benchmark.time_peer, w, modes))
            for w in benchmark.workloads
        ]
    return checks
