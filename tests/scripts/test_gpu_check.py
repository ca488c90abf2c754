"""scripts/gpu-check notices faults, goes on after them, and always leaves its report."""

import signal
import subprocess
import time
from pathlib import Path

import pytest
from gpu_harness import NO_GPU, SIM_TRAINER, TRAINER, Report, gpu_check, program, start_check


def faulty_trainer(folder, cases):
    """The real program, except for the command lines that the shell's `case` patterns match."""
    (folder / "make-scenes").symlink_to(TRAINER.parent / "make-scenes")
    script = f"""real='{TRAINER}'\ncase "$*" in\n{cases}\nesac\nexec "$real" "$@" """
    return program(folder / "trainer", script)


def test_each_fault_fails_its_own_check_and_the_rest_go_on(tmp_path):
    cases = """
    selftest*) seq 100; echo a kernel is wrong; exit 1;;
    *exact_grain=2*capture=False*) exec "$real" "$@" optimizer.lr=0.0400001;;
    *steps=48*) [ -n "$OMPI_COMM_WORLD_SIZE" ] || exec "$real" "$@" optimizer.lr=0;;
    *kitti-small*) exit 0;;
    """
    report = gpu_check(tmp_path, "--trainer", faulty_trainer(tmp_path, cases), **NO_GPU)
    assert report.status == 1 and "found no GPU" in report.verdict
    assert "\n    100\n    a kernel is wrong\n" in report.text
    assert "did not learn" in report.row("classifier on the CPU")
    assert "at K = 1: 1 rank at K = 8 without capture (" in report.row("exact classifier")
    assert "summary.json" in report.text.partition("### detector on the CPU: FAILED")[2]
    assert list(report.results.values()).count("FAILED") == 4
    assert report.results["classifier on 2 ranks on the CPU"] == "passed"
    assert report.results["rerun without exact mode"] == "passed"


def test_a_card_that_the_program_does_not_use_is_a_failure(tmp_path):
    program(tmp_path / "nvidia-smi", "echo '0, GPU-mock, Mock card, 100, 90, Default, 1.2'")
    trainer = faulty_trainer(tmp_path, "*) export CUDA_VISIBLE_DEVICES=;;")
    report = gpu_check(tmp_path, "--trainer", trainer, "--only=sweep", CUDA_VISIBLE_DEVICES="0")
    assert report.status == 1 and "the program took the CPU" in report.row("device")
    assert "Mock card, 90 of 100 MiB free, Default mode, driver 1.2" in report.row("GPU 0")


def test_a_card_that_cannot_train_still_gets_its_other_checks(tmp_path):
    program(tmp_path / "nvidia-smi", "echo '0, GPU-mock, Mock card, 100, 90, Default, 1.2'")
    cases = "selftest*cuda*) echo all is well; exit;;\n*device=auto*) kill -KILL $$;;"
    trainer = faulty_trainer(tmp_path, cases)
    report = gpu_check(tmp_path, "--trainer", trainer, "--only=selftest", CUDA_VISIBLE_DEVICES="0")
    assert report.status == 1 and "ended by signal 9" in report.row("device")
    assert report.results["selftest"] == "passed"


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


def test_a_signal_ends_what_it_started_and_nothing_else(tmp_path):
    # As mpirun does, `set -m` gives the child a process group of its own.
    hang = "exec bash -c 'set -m; sleep 600 & echo $! >draft; mv draft child; wait'"
    trainer = faulty_trainer(tmp_path, f"selftest*) {hang};;")
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            check = start_check(tmp_path, "--trainer", trainer, "--jobs=1", **NO_GPU)
            while not (tmp_path / "child").exists():
                assert check.poll() is None
                time.sleep(0.05)
            so_far = Report(0, (tmp_path / "gpu-report.md").read_text())
            check.send_signal(signal.SIGTERM)
            report = Report(check.wait(), (tmp_path / "gpu-report.md").read_text())
            assert bystander.poll() is None
        finally:
            bystander.kill()
    assert not is_running(int((tmp_path / "child").read_text()))
    assert so_far.verdict.startswith("UNFINISHED") and so_far.results["data"] == "passed"
    assert "had started" in so_far.row("selftest")
    assert (report.status, report.verdict) == (4, "UNFINISHED: SIGTERM stopped the checks.")
    assert report.results["selftest"] == report.results["exact classifier"] == "not run"


def test_the_deadline_cuts_a_hang_short_and_is_no_pass(tmp_path):
    trainer = faulty_trainer(tmp_path, "*) exec sleep 600;;")
    report = gpu_check(tmp_path, "--trainer", trainer, "--seconds=0.5", **NO_GPU)
    assert (report.status, report.results["programs"]) == (4, "not run")
    assert "the overall deadline came" in report.verdict


PEER = """
case $1 in -c) exit;; esac
line() {
    printf '{"mode": "%s", "samples_per_second": %s, "parameter_count": %s,' "$1" "$2" 53098
    echo ' "version": "0.mock", "device": "a mock"}'
}
case $3 in eager) line eager 1e6; line cuda-graph 2e6;; *) echo no compiler; exit 1;; esac
"""


@pytest.mark.cuda
@pytest.mark.skipif(not SIM_TRAINER.exists(), reason="the simulator is not built")
def test_the_gpu_path_on_the_simulator(tmp_path):
    """With two GPUs, 2 ranks reduce through NCCL and 3 through MPI."""
    clean = "echo '========= ERROR SUMMARY: 0 errors'"
    program(tmp_path / "compute-sanitizer", clean)
    program(tmp_path / "nvidia-smi", "exit 9")
    peer = program(tmp_path / "peer", PEER)
    machine = {"SIM_GPU": "H100", "SIM_GPU_COUNT": "2", "CUDA_VISIBLE_DEVICES": "0,1"}
    arguments = ["--trainer", SIM_TRAINER, "--gpus=2", "--jobs=2"]
    report = gpu_check(tmp_path, *arguments, PEER_PYTHON=str(peer), **machine)
    assert report.status == 0
    assert report.verdict.startswith("PASSED") and "simulated" in report.verdict.lower()
    assert {name: word for name, word in report.results.items() if word != "passed"} == {
        "cards": "skipped",
        "PyTorch compiled, fashion in tf32": "not run",
    }
    assert "3 ranks at K = 1" in report.row("exact classifier")
    assert "reduced through nccl" in report.row("classifier on 2 ranks in tf32")
    assert "final loss" in report.row("classifier in fp16")
    assert {"selftest on all GPUs", "compute-sanitizer synccheck", "K sweep"} <= set(report.results)
    assert "| 1000000.0 | 2000000.0 | - | - | 0.00x | 5x missed |" in report.text
    assert "convolutions timed" in report.row("speed of fashion in tf32")
    assert "timed engines give" in report.row("untuned speed of fashion in tf32")
    assert "    no compiler" in report.text
