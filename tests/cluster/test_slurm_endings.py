"""Every way in which SLURM ends a job. This takes minutes, so ctest leaves it out."""

import signal
from pathlib import Path

import pytest
from harness import SIM_TRAINER, TRAINER, Run
from jobs import send, wait_for, write_script
from slurm import Slurm, Training, is_pending

layouts = pytest.mark.parametrize(
    ("launcher", "nodes"), [("srun", 2), ("srun", 1), ("mpirun", 2), ("mpirun", 1)]
)


def survives_sigterm(launcher, nodes):
    """mpirun's daemons on other nodes die of it, and their ranks may follow before the save."""
    return launcher == "srun" or nodes == 1


@pytest.fixture
def slurm(hosts):
    """A site's settings that would cut short the tasks that exit second."""
    del hosts.variables["OMPI_MCA_odls_base_sigkill_timeout"]
    return Slurm(hosts, extra="KillOnBadExit=1\nWaitTime=1\n")


@layouts
def test_each_kind_of_scancel_signal(slurm, config, unbroken, launcher, nodes):
    jobs = []
    for flags in ([], ["--batch"], ["--full"]):
        jobs.append(Training(slurm, config, launcher, nodes))
        jobs[-1].signal(*flags)
    for job in jobs:
        job.assert_resumed(unbroken)


@layouts
def test_a_signal_during_start_up(slurm, config, unbroken, launcher, nodes):
    """The ranks wait in a shell, which has no handler."""
    dawdle = '[ -n "$SLURM_RESTART_COUNT" ] || { touch "began-$SLURM_JOB_ID"; exec sleep 60; }'
    slow = write_script("slow", f'{dawdle}\nexec "{TRAINER}" "$@"')
    jobs = []
    for flags in ([], ["--batch"], ["--full"]):
        jobs.append(job := Training(slurm, config, launcher, nodes, TRAINER=slow))
        wait_for(Path(f"began-{job.number}").exists, slurm.logs)
        job.await_step()
        slurm.run("scancel", "--signal=USR1", *flags, job.number)
    for job in jobs:
        assert job.outcome() == ("COMPLETED", 1), job.log
        assert Run(job.folder, "").results == unbroken


@layouts
def test_a_signal_while_mpi_starts(slurm, config, unbroken, launcher, nodes):
    job = Training(slurm, config, launcher, nodes)
    ranks = wait_for(slurm.hosts.ranks, slurm.logs, period=0.002)
    send([ranks[0].pid], signal.SIGSTOP)
    job.await_step()
    slurm.run("scancel", "--signal=USR1", job.number)
    wait_for(
        lambda: is_pending(ranks[0].pid, signal.SIGUSR1) or not slurm.hosts.ranks(), slurm.logs
    )
    send([ranks[0].pid], signal.SIGCONT)
    assert job.outcome() == ("COMPLETED", 1), job.log
    assert Run(job.folder, "").results == unbroken


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_the_warning_before_the_time_limit(slurm, config, unbroken, launcher):
    """It is due at once, and SLURM looks every 30 seconds."""
    job = Training(slurm, config, launcher, 2, "--time=3")
    with job.paused() as ranks:
        wait_for(lambda: any(is_pending(pid, signal.SIGUSR1) for pid in ranks), slurm.logs)
    job.assert_resumed(unbroken)


@layouts
@pytest.mark.parametrize("partition", ["main", "gracious"])
def test_preemption(slurm, config, unbroken, launcher, nodes, partition):
    job = Training(slurm, config, launcher, nodes, f"--partition={partition}")
    with job.paused() as ranks:
        job.await_step()
        slurm.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")
        stops = (signal.SIGUSR1, signal.SIGTERM)
        wait_for(
            lambda: (
                job.fields["JobState"] != "RUNNING"
                or job.fields["Restarts"] != "0"
                or any(is_pending(pid, number) for pid in ranks for number in stops)
            ),
            slurm.logs,
        )
    if survives_sigterm(launcher, nodes):
        job.assert_resumed(unbroken)
    else:
        assert job.outcome() == ("COMPLETED", 1), job.log
        assert Run(job.folder, "").results == unbroken


@layouts
def test_scancel_saves_and_does_not_requeue(slurm, config, launcher, nodes):
    job = Training(slurm, config, launcher, nodes)
    with job.paused():
        slurm.run("scancel", job.number)
    assert job.outcome() == ("CANCELLED", 0), job.log
    if survives_sigterm(launcher, nodes):
        assert list(job.folder.glob("checkpoints/*.safetensors")), job.log
    assert not slurm.hosts.ranks()


@layouts
def test_a_dead_rank_fails_the_job(slurm, config, launcher, nodes):
    job = Training(slurm, config, launcher, nodes)
    with job.paused() as ranks:
        send(ranks[-1:], signal.SIGKILL)
    assert job.outcome() == ("FAILED", 0), job.log
    assert "not requeued" in job.log and not slurm.hosts.ranks()


@pytest.mark.cuda
@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_the_script_as_shipped_gives_each_task_a_gpu(hosts, config, launcher):
    """The simulator has one set of cards for all hosts, so the second takes cards 4 to 7."""
    slurm = Slurm(hosts, gpus=True)
    shift = (
        '[ "$(hostname)" = ash ] || CUDA_VISIBLE_DEVICES=$(echo $CUDA_VISIBLE_DEVICES | tr 0-3 4-7)'
    )
    program = write_script("shifted", f'{shift}\nSIM_GPU_COUNT=8 exec "{SIM_TRAINER}" "$@"')
    variables = {"TRAINER": program, "TRAINER_LAUNCHER": launcher}
    job = slurm.submit("", config, "train.steps=2", "train.batch_size=24", **variables)
    assert job.outcome() == ("COMPLETED", 0), job.log
    assert "NCCL sums over 8 GPUs" in job.log and "own GPU" not in job.log


@pytest.mark.cuda
def test_gpus_per_task_is_warned_of(hosts, config):
    words = ["srun", "--mpi=pmix", "-N1", "-n2", "--gpus-per-task=1"]
    slurm, job = Slurm(hosts, gpus=True), [SIM_TRAINER, config, "train.steps=1", "--fresh"]
    assert "as with --gpus-per-task" in slurm.run(*words, *job)
    assert "as with --gpus-per-task" not in slurm.run(*words, "--gpu-bind=none", *job)
