"""`trainer selftest` on the CPU."""

import json
import re

import pytest
from harness import ROOT, trainer

STEP_ROWS = ["steps_vs_reference", "steps_captured", "all_reduce", "all_reduce_exact"]


def kernel_names():
    """As the header of kernel kinds lists them. Packing is checked within whole steps."""
    names = re.findall(r"^    KERNEL_(\w+),", (ROOT / "kernels/call.h").read_text(), re.MULTILINE)
    return {name.lower() for name in names} - {"count", "pack_filter"}


def checks(*arguments, **options):
    return json.loads(trainer("selftest", "--json", *arguments, **options).stdout)


def test_the_cpu_passes_all_that_it_has():
    report = checks("run.device=cpu")
    assert (report["device"], report["ranks"], report["quick"]) == ("cpu", 1, False)
    assert set(report["checks"]) == kernel_names() | set(STEP_ROWS)
    for name, row in report["checks"].items():
        assert [row[p]["result"] for p in ("tf32", "bf16", "fp16")] == ["skipped"] * 3
        cell = row["fp32"]
        if name in ("convert", "steps_captured", "all_reduce", "all_reduce_exact"):
            assert cell["result"] == "skipped" and cell["note"], name
        else:
            assert cell["result"] == "passed" and cell["cases"] > 0, name
            assert cell["error"] <= cell["tolerance"] <= 1e-4, name
    assert (report["passed"], report["failed"]) == (len(report["checks"]) - 4, 0)
    assert report["passed"] + report["skipped"] == 4 * len(report["checks"])


def test_a_quick_table_on_two_ranks():
    done = trainer("selftest", "--quick", ranks=2)
    assert done.stderr.count("checking the CPU, because") == 1
    lines = done.stdout.splitlines()
    assert lines[0].startswith("device  cpu: ") and lines[1] == "ranks   2"
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in lines[4:] if line}
    assert done.stdout.count("\nconv ") == 1
    assert rows["check"] == "fp32"
    for name in kernel_names() - {"convert"}:
        assert re.match(r"(exact|\S+/\S+) ok", rows[name]), name
    assert rows["all_reduce_exact"] == "exact ok (MPI, 2 ranks)"
    assert rows["steps_captured"].startswith("skipped (")
    assert rows["bf16"].startswith("skipped")
    assert re.fullmatch(r"\d+ passed, 0 failed, \d+ skipped", lines[-1])


def test_only_keeps_matching_rows():
    full, quick = checks("--only", "max_pool"), checks("--only=max_pool", "--quick")
    assert list(full["checks"]) == list(quick["checks"]) == ["max_pool", "max_pool_backward"]
    cases = [report["checks"]["max_pool"]["fp32"]["cases"] for report in (quick, full)]
    assert 0 < cases[0] < cases[1]


def test_the_all_reduce_on_three_ranks():
    report = checks("--only", "all_reduce", ranks=3)
    assert (report["ranks"], report["passed"], report["failed"]) == (3, 2, 0)
    exact = report["checks"]["all_reduce_exact"]["fp32"]
    assert (exact["cases"], exact["tolerance"], exact["note"]) == (3, 0, "MPI, 3 ranks")


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        (["--only", "attention"], "no check has that in its name"),
        (["--only"], "--only needs"),
        (["--fresh"], "--fresh is not an option of selftest"),
        (["--weights", "w"], "--weights is not an option of selftest"),
        (["job.ini"], "takes no config"),
        (["train.steps=3"], "no setting but run.device"),
        (["run.device=tpu"], "auto, cuda or cpu"),
        (["run.device=cuda"], "no GPU can be used"),
    ],
)
def test_bad_usage(arguments, part):
    done = trainer("selftest", *arguments, status=2)
    assert part in done.stderr and done.stdout == ""


def test_its_options_are_its_own(noisy):
    assert "--quick is not an option of train" in trainer(noisy, "--quick", status=2).stderr
    assert "trainer selftest" in trainer("--help").stdout
