"""What the sbatch script decides, with stand-ins for SLURM's commands."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from jobs import write_script
from slurm import SCRIPT

RECORD = 'printf \'%s\\0\' "$@" >$(basename "$0").arguments\n'


def submit(*arguments, launch="exit 0", state="echo RUNNING", **variables):
    """`launch` and `state` are the bodies of the launchers and of squeue."""
    bodies = {"srun": launch, "mpirun": launch, "squeue": state, "scontrol": "", "trainer": ""}
    Path("bin").mkdir()
    for name, body in bodies.items():
        write_script(f"bin/{name}", RECORD + body)
    write_script("bin/sleep", f"exec {shutil.which('sleep')} 0.02")
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "2", "SLURM_NTASKS": "8"}
    environment = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}", **job, **variables}
    options = {"env": environment, "capture_output": True, "text": True, "timeout": 60}
    return subprocess.run([SCRIPT, *arguments], **options)


def given(program):
    record = Path(f"{program}.arguments")
    return record.read_text().split("\0")[:-1] if record.exists() else None


WARN = "kill -USR1 $PPID; "
UNTIL_WARNED = "while :; do sleep 0.05; done"


@pytest.mark.parametrize(
    ("launch", "state", "status", "requeues"),
    [
        ("exit 0", "echo RUNNING", 0, False),
        ("exit 75", "echo RUNNING", 75, True),
        ("exit 75", "echo COMPLETING", 75, False),
        ("exit 75", "echo PENDING", 75, False),
        ("exit 75", "exit 1", 75, True),
        ("kill -TERM $PPID; exit 75", "exit 1", 75, False),
        ("exit 1", "echo RUNNING", 1, False),
        ("exit 137", "echo RUNNING", 137, False),
        ("exit 205", "[[ $* = *Preempt* ]] && echo 2030-01-01T00:00 || echo RUNNING", 75, True),
        ("exit 138", "echo RUNNING", 75, True),
        (f"trap 'exit 75' USR1; {WARN}{UNTIL_WARNED}", "echo RUNNING", 75, True),
        (f"trap 'exit 0' USR1; {WARN}{UNTIL_WARNED}", "echo RUNNING", 0, False),
        (f"trap 'exit 2' USR1; {WARN}{UNTIL_WARNED}", "echo RUNNING", 2, False),
        (f"trap 'exit 137' USR1; {WARN}{UNTIL_WARNED}", "echo RUNNING", 75, True),
        (WARN + UNTIL_WARNED, "echo RUNNING", 75, True),
    ],
)
def test_only_a_stop_requeues(launch, state, status, requeues):
    assert submit("job.ini", launch=launch, state=state).returncode == status
    assert given("scontrol") == (["requeue", "7"] if requeues else None)


@pytest.mark.parametrize(("restarts", "requeues"), [("2", True), ("3", False)])
def test_requeues_are_bounded(restarts, requeues):
    done = submit("j", launch="exit 75", SLURM_RESTART_COUNT=restarts, TRAINER_MAX_REQUEUES="3")
    assert (done.returncode, given("scontrol") is not None) == (75, requeues)
    assert ("submit it again" in done.stderr) != requeues


PREEMPTED = "[[ $* = *Preempt* ]] && echo 2030-01-01T00:00 || echo RUNNING"


@pytest.mark.parametrize(
    ("launcher", "signal", "status", "restarts", "requeues"),
    [
        ("srun", "USR1", 1, 0, False),
        ("mpirun", "USR1", 1, 0, False),
        ("srun", "TERM", 1, 0, False),
        ("srun", None, 1, 0, False),
        ("srun", "USR1", 139, 2, False),
        ("srun", "TERM", 143, 9, True),
        ("mpirun", "TERM", 1, 1, True),
        ("mpirun", None, 1, 1, True),
        ("mpirun", None, 1, 2, False),
    ],
)
def test_a_warning_does_not_excuse_a_failure(launcher, signal, status, restarts, requeues):
    """Without a signal, the job is pre-empted."""
    warned = f"trap 'exit {status}' USR1; kill -{signal} $PPID; {UNTIL_WARNED}"
    event = {"launch": warned} if signal else {"launch": f"exit {status}", "state": PREEMPTED}
    done = submit("j", **event, TRAINER_LAUNCHER=launcher, SLURM_RESTART_COUNT=str(restarts))
    assert (done.returncode, bool(given("scontrol"))) == (75 if requeues else status, requeues)
    assert f"with status {status}" in done.stderr
    assert ("--time" in done.stderr) == bool(signal and requeues)


@pytest.mark.parametrize(("first", "second"), [(137, 0), (137, 137), (0, 0), (0, 1)])
def test_a_restart_that_may_have_failed_to_launch_tries_once_more(first, second):
    launch = f"echo >>tries; (($(wc -l <tries) > 1)) && exit {second}; exit {first}"
    assert submit("j", launch=launch, SLURM_RESTART_COUNT="1").returncode == second
    assert Path("tries").read_text() == "\n\n" and not given("scontrol")


def test_a_task_of_an_array_requeues_only_itself():
    submit("j", launch="exit 75", SLURM_ARRAY_JOB_ID="7", SLURM_ARRAY_TASK_ID="4")
    assert given("scontrol") == ["requeue", "7_4"]


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_arguments_stay_text(launcher):
    words = ["my job.ini", "a.b='x' \"y\"", "c.d=$(touch ran) `touch ran`; *", "", "e.f=1\n2"]
    assert submit(*words, TRAINER_LAUNCHER=launcher).returncode == 0
    assert given(launcher)[-6:] == [str(Path("bin/trainer").resolve()), *words]
    assert not Path("ran").exists()


def test_a_restart_gets_fresh_too():
    """Only trainer knows whether an earlier start got as far as using it."""
    submit("job.ini", "--fresh", SLURM_RESTART_COUNT="1")
    assert given("srun")[-2:] == ["job.ini", "--fresh"]


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        ([], {}, "usage: sbatch"),
        (["j"], {"SLURM_JOB_ID": ""}, "usage: sbatch"),
        (["j"], {"TRAINER": "/no such/trainer"}, "cannot find /no such/trainer"),
        (["j"], {"TRAINER_LAUNCHER": "ssh"}, "use srun or mpirun"),
        (["j"], {"TRAINER_MAX_REQUEUES": "x[$(touch ran)]"}, "use a whole number"),
    ],
)
def test_bad_usage_starts_nothing(arguments, variables, words):
    done = submit(*arguments, **variables)
    assert done.returncode == 2 and words in done.stderr
    assert given("srun") is None and not Path("ran").exists()
