"""A short scripts/soak, and the faults that it must notice."""

import os
import re
import subprocess
import sys

import pytest
from harness import ENVIRONMENT, ROOT, SIM_TRAINER, TRAINER
from jobs import write_script


def soak(*options, program=TRAINER, status=0):
    mpirun = os.environ.get("MPIEXEC", "mpirun")
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/soak", "--under=.", f"--trainer={program}",
         f"--mpirun={mpirun}", *options],
        env={**ENVIRONMENT, "CUDA_VISIBLE_DEVICES": "0,1,2,3"},
        capture_output=True,
        text=True,
        timeout=600,
    )  # fmt: skip
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def faulty(before):
    """The program, after some shell commands."""
    return write_script("faulty", f'run=${{2#run.output=}}\n{before}\nexec "{TRAINER}" "$@"')


def test_kills_change_nothing_on_the_cpu():
    output = soak("--kills=5")
    assert set(re.findall(r"rank \d of (\d)", output)) == set("1234")
    assert "5 kills" in output and "byte-identical" in output


@pytest.mark.cuda
def test_kills_change_nothing_on_the_simulated_gpu():
    output = soak("--kills=2", "--ranks=2", "--steps=60", "--device=cuda", program=SIM_TRAINER)
    assert "2 kills" in output and "byte-identical" in output


def test_a_run_that_finishes_too_soon_fails():
    program = faulty('[[ $run = *killed ]] && cp -r "${run%/*}/unbroken" "$run" && exit')
    assert "finished before every kill" in soak("--kills=1", "--ranks=1", program=program, status=1)


def test_a_run_that_starts_again_fails():
    output = soak("--kills=5", "--ranks=1", program=faulty('rm -rf "$run"'), status=1)
    assert re.search(r"step \d+ was saved, but", output)


def test_other_weights_fail():
    program = faulty('case $run in *unbroken) set -- "$@" train.seed=1;; esac')
    output = soak("--kills=1", "--ranks=1", program=program, status=1)
    assert "model.safetensors differs" in output
