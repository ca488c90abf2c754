"""How the parts of gpu-check judge what only a real GPU host would give them."""

import math
import subprocess
import sys

import pytest
from gpu_harness import ROOT, program

sys.path.insert(0, str(ROOT / "scripts"))
from gpu import kernels, learning, libraries, speed
from gpu.context import Context, Run
from gpu.outcomes import Failed, NotRun, Overdue, Skipped
from gpu.processes import Deadline, Shell
from gpu.report import Report


@pytest.fixture
def context(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    return Context(tmp_path / "trainer", tmp_path, Report(tmp_path / "report.md"), False, "peer")


def shell(limit_seconds=600):
    return Shell(Deadline(math.inf), limit_seconds)


def test_a_check_that_outlasts_its_own_limit_fails():
    with pytest.raises(Failed, match="still running at its limit"):
        shell(0.1).run(["sleep", "600"])


@pytest.mark.parametrize(
    ("lines", "status", "outcome", "reason"),
    [
        (["ERROR SUMMARY: 2 errors"], 1, Failed, "2 errors"),
        (["RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)"], 0, Failed, "1 hazard"),
        (["ERROR SUMMARY: 0 errors"], 1, Failed, "exit status 1"),
        (["COMPUTE-SANITIZER"], 0, Failed, "no summary"),
        (["Error: Device not supported.", "ERROR SUMMARY: 2 errors"], 1, Skipped, "not supported"),
    ],
)
def test_what_the_sanitizer_says(context, lines, status, outcome, reason):
    script = "".join(f"echo '========= {line}'\n" for line in lines) + f"exit {status}"
    program(context.scratch / "compute-sanitizer", script)
    with pytest.raises(outcome, match=reason):
        kernels.sanitize(context, "racecheck", shell())


@pytest.mark.parametrize(
    ("output", "outcome"),
    [("========= COMPUTE-SANITIZER", NotRun), ("========= Invalid __global__ read", Failed)],
)
def test_a_sanitizer_that_runs_out_of_time_fails_only_with_a_finding(context, output, outcome):
    class Slow(Shell):
        def run(self, command, environment=None):
            if "--help" in command:
                return super().run(command)
            raise Overdue("late", output)

    program(context.scratch / "compute-sanitizer", "true")
    with pytest.raises(outcome):
        kernels.sanitize(context, "memcheck", Slow(Deadline(math.inf), 600))


@pytest.mark.parametrize(("precision", "outcome"), [("bf16", Skipped), ("fp32", Failed)])
def test_a_card_may_lack_any_precision_but_fp32(context, precision, outcome):
    program(context.trainer, "echo 'trainer: which the cuda device does not have'; exit 2")
    with pytest.raises(outcome, match="does not have"):
        context.train(shell(), ["job.ini", f"train.precision={precision}"], device="cuda")


def test_a_run_on_another_device_fails(context):
    summary = """echo '{"device": "cpu", "ranks": 1}' >"${3#*=}/summary.json" """
    program(context.trainer, summary)
    with pytest.raises(Failed, match="device was cpu, not cuda"):
        context.train(shell(), ["job.ini"], device="cuda")


def trained(loss=2.0, norm=4.0, later=1.0, val_loss=0.5, accuracy=0.9, skipped=False):
    steps = [{"loss": loss, "grad_norm": norm, "skipped": skipped}, {"loss": later}]
    return Run("", {"val": {"loss": val_loss, "accuracy": accuracy}}, steps, None)


@pytest.mark.parametrize(
    "change",
    [
        {"loss": 2.002},
        {"norm": 4.02},
        {"norm": 0},
        {"norm": None},
        {"later": 1.2},
        {"val_loss": 0.56},
        {"val_loss": None},
        {"accuracy": 0.84},
    ],
)
def test_each_disagreement_with_the_cpu_fails(change):
    with pytest.raises(Failed, match="off the CPU's"):
        learning.require_agreement(trained(**change), trained(), "fp32")


def test_rounding_and_an_early_overflow_are_no_disagreement():
    found = learning.require_agreement(
        trained(loss=2.002, norm=None, skipped=True), trained(), "fp16"
    )
    assert "first loss 1.0e-03" in found and "gradient" not in found


@pytest.mark.parametrize(("gibibytes", "frames"), [(79, 32), (14.5, 8), (3.7, 2), (0.5, 1), (0, 4)])
def test_the_benchmarks_batch_fits_the_card(context, gibibytes, frames):
    context.free_bytes = int(gibibytes * 2**30)
    assert {w.batch for w in speed.workloads(context) if w.network == "detectnet"} == {frames}


@pytest.mark.parametrize(
    ("theirs", "ending"),
    [
        ([50, 100, 80, 70], ["1.40x", "1.3x met"]),
        ([50, 100], ["1.40x", "1.3x open: a mode is untimed"]),
        ([50, 110], ["1.27x", "1.3x missed"]),
        ([], ["-", "-"]),
    ],
)
def test_the_goal_is_met_only_against_every_mode(context, theirs, ending):
    work = speed.workloads(context)[0]
    work.ours = Run("", {"samples_per_second": 140}, [], None)
    work.theirs = dict(zip(speed.PLAIN_MODES + speed.COMPILED_MODES, theirs, strict=False))
    assert work.row()[-2:] == ending


def test_libraries_are_found_inside_wheels(context):
    wheel = context.scratch / "site packages/nvidia/cudnn/lib"
    wheel.mkdir(parents=True)
    library, module = wheel / "libcudnn.so.1", context.scratch / "module.so"
    source = "int cudnnGetProperty(int part, int *out) { *out = 7 + part; return 0; }"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-Wl,--no-as-needed"]
    for rest in (["-o", library, f"-Wl,-soname,{library.name}"], ["-o", module, library]):
        subprocess.run(compiler + rest, input=source, text=True, check=True)

    def find():
        return libraries.find_nvidia_libraries(shell(), module, context.environment, "peer")

    assert find() == {library.name: None}
    program(
        context.scratch / "peer", f"""PYTHONPATH='{wheel.parents[2]}' '{sys.executable}' "$@" """
    )
    assert find() == {library.name: library}
    versions = libraries.versions_of(shell(), [library.name], context.environment)
    assert versions == {library.name: "7.8.9"}
