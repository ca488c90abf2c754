"""Launch mistakes, with the variables that SLURM 22.05 and MPICH 4.0 set."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ENVIRONMENT, SIM_TRAINER, TRAINER

MPIRUN = os.environ.get("MPIEXEC", "mpirun")
ALLOCATION = {"SLURM_JOB_ID": 7, "SLURM_NTASKS": 4, "SLURM_PROCID": 0, "SLURM_CPUS_ON_NODE": 4}
STEP = {**ALLOCATION, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 4}
ONE_TASK = {**STEP, "SLURM_STEP_NUM_TASKS": 1}
HYDRA = {"PMI_RANK": 0, "PMI_SIZE": 4, "MPI_LOCALNRANKS": 2}
TERMINAL = {**STEP, "SLURM_PTY_PORT": 4000}
CORES = sorted(os.sched_getaffinity(0))


def start(config, variables, *settings, before=(), program=TRAINER):
    variables = {"OMPI_MCA_pml": "ob1", **variables}
    return subprocess.run(
        [*before, program, config, "train.steps=1", "run.output=out", *settings],
        env={**ENVIRONMENT, **{key: str(value) for key, value in variables.items()}},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


def banner(*arguments, **options):
    done = start(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments, **options):
    done = start(*arguments, **options)
    assert (done.returncode, done.stdout, list(Path().iterdir())) == (2, "", []), done.stderr
    assert done.stderr.count("\n") == 1
    return done.stderr


def has_pmi2():
    listing = subprocess.run(["ompi_info"], capture_output=True, text=True, check=True).stdout
    return "pmix: s2" in listing


@pytest.mark.parametrize("task", [0, 3])
def test_tasks_without_pmi_are_refused(config, task):
    message = refusal(config, {**STEP, "SLURM_PROCID": task})
    assert "srun started 4 tasks without PMI" in message and "--mpi=pmix" in message


def test_pmi2_is_refused_where_open_mpi_lacks_it(config):
    if has_pmi2():
        pytest.skip("this Open MPI has PMI-2")
    message = refusal(config, {**STEP, "PMI_RANK": 0, "PMI_SIZE": 4})
    assert "PMI-2" in message and "--mpi=pmix" in message


@pytest.mark.parametrize("around", [{}, ONE_TASK, {**ONE_TASK, "PMIX_RANK": 0}])
def test_another_mpis_launcher_is_refused(config, around):
    message = refusal(config, {**around, **HYDRA})
    assert "another MPI's mpirun" in message and "4 tasks" in message and "Open MPI" in message


def test_a_rank_that_mpi_leaves_alone_is_refused(config):
    """Nothing names this launcher, so only MPI's answer shows the mistake."""
    variables = {"PMI_RANK": 0, "PMI_SIZE": 3, "OMPI_MCA_ess_singleton_isolated": 1}
    assert "started 3 tasks that this MPI library cannot connect" in refusal(config, variables)


@pytest.mark.parametrize(
    "variables",
    [
        ALLOCATION,
        ONE_TASK,
        {**ONE_TASK, "PMI_RANK": 0, "PMI_SIZE": 1},
        {**HYDRA, "PMI_SIZE": 1, "MPI_LOCALNRANKS": 1},
        {**STEP, "OMPI_COMM_WORLD_SIZE": 1},
        {**STEP, "TRAINER_ALONE": 1},
        {**STEP, "SLURM_STEP_NUM_TASKS": ""},
        {**STEP, "TRAINER_ALONE": "true"},
        {**STEP, "TRAINER_ALONE": "Yes"},
    ],
)
def test_one_process_that_is_meant_to_be_alone_runs(config, variables):
    assert "1 rank, each" in banner(config, variables)


@pytest.mark.parametrize("more", [{}, {"TRAINER_ALONE": 0}, {"TRAINER_ALONE": "no"}])
def test_the_number_of_tasks_is_enough_to_refuse(config, more):
    assert "without PMI" in refusal(config, {"SLURM_STEP_NUM_TASKS": 2, **more})


@pytest.mark.parametrize(("flag", "text"), [("--help", "Usage"), ("--version", "trainer ")])
def test_help_and_version_need_no_launcher(flag, text):
    for variables in (STEP, HYDRA, {**STEP, "PMIX_RANK": 0}):
        assert text in banner(flag, variables)
    assert banner(flag, {**STEP, "PMIX_RANK": 1}) == ""


def on_terminal(script):
    """A session's first terminal becomes its controlling one."""
    take = "import os, sys; t = os.openpty(); os.open(os.ttyname(t[1]), os.O_RDWR)"
    run = "import subprocess; os._exit(subprocess.call(sys.argv[1:]))"
    return ["setsid", "--wait", sys.executable, "-c", f"{take}; {run}", "sh", "-c", script, "sh"]


def test_a_command_typed_in_a_tasks_shell_runs_alone(config):
    typed = on_terminal('SLURM_TASK_PID=$PPID exec timeout 100 "$@"')
    assert "1 rank, each" in banner(config, {**TERMINAL, "PMIX_RANK": 0}, before=typed)


def test_a_terminal_does_not_excuse_the_task_itself(config):
    assert "--mpi=pmix" in refusal(
        config, TERMINAL, before=on_terminal('SLURM_TASK_PID=$PPID "$@"')
    )


def test_a_wrapped_task_that_inherits_a_terminals_variables_is_still_a_task(config):
    wrapped = ["setsid", "--wait", "sh", "-c", 'SLURM_TASK_PID=$$ timeout 100 "$@"; exit', "sh"]
    assert "--mpi=pmix" in refusal(config, TERMINAL, before=wrapped)


def test_a_batch_script_that_inherits_a_steps_variables_runs_alone(config):
    def under(step):
        daemon = f"exec -a 'slurmstepd: [7.{step}]' bash -c '\"$@\"; exit' bash \"$@\""
        return ["bash", "-c", daemon, "bash", "sh", "-c", 'SLURM_TASK_PID=$$ exec "$@"', "sh"]

    assert "without PMI" in refusal(config, STEP, before=under("0"))
    assert "1 rank, each" in banner(config, STEP, before=under("batch"))


def on_cores(cores):
    return ["taskset", "--cpu-list", ",".join(map(str, cores))]


@pytest.mark.skipif(len(CORES) < 2, reason="binding needs two cores")
class TestBinding:
    def test_mpirun_binds_each_of_two_ranks_to_a_core(self, config):
        bind = [MPIRUN, "--oversubscribe", "--bind-to", "hwthread", "-np", "2"]
        output = banner(config, {}, "data.workers=8", before=bind)
        assert "Warning  Each rank has only 1 core" in output and "mpirun --bind-to none" in output

    def test_unbound_ranks_are_not_told_to_unbind(self, config):
        free = [MPIRUN, "--bind-to", "none", "-np", "1"]
        output = banner(config, {}, f"data.workers={len(CORES) + 1}", before=free)
        assert "Each rank has only" in output and "--bind-to" not in output

    def test_srun_binds_a_task_to_part_of_the_job(self, config):
        output = banner(config, ONE_TASK, "run.threads=auto", before=on_cores(CORES[:1]))
        assert "each with 1 compute thread " in output and "--bind-to" not in output
        assert "only 1 core" in output and "srun --cpus-per-task or --cpu-bind=none" in output

    @pytest.mark.parametrize(
        ("launcher", "who"), [({}, "sbatch and srun"), ({"OMPI_COMM_WORLD_SIZE": 1}, "sbatch")]
    )
    def test_a_job_of_one_core_is_told_to_ask_for_more(self, config, launcher, who):
        job, one = {**ONE_TASK, "SLURM_CPUS_ON_NODE": 1, **launcher}, on_cores(CORES[:1])
        assert "Warning" not in banner(config, job, before=one)
        output = banner(config, job, "--fresh", "data.workers=8", before=one)
        assert f"give {who} --cpus-per-task=8" in output and "--bind-to" not in output


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("cards", "said", "unsaid"),
    [
        ("$PMIX_RANK", "as with --gpus-per-task", "ranks share"),
        ("0", "--ntasks-per-node equal --gpus-per-node", "--gpus-per-task"),
    ],
)
def test_gpu_layouts_under_srun(config, cards, said, unsaid):
    """mpirun provides PMIx, and the ranks see srun's variables."""
    task = f'unset OMPI_COMM_WORLD_SIZE; CUDA_VISIBLE_DEVICES={cards} exec "$@"'
    before = [MPIRUN, "--oversubscribe", "--bind-to", "none", "-np", "2", "sh", "-c", task, "sh"]
    step = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_CPUS_ON_NODE": 2}
    output = banner(config, step, before=before, program=SIM_TRAINER)
    assert said in output and unsaid not in output
