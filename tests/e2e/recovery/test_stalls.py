"""run.timeout: jobs that are stuck end with one message, and jobs that are slow go on."""

import os
import re
import socket
import time
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest
from hitches import STEP, Job, hitch, write_files_job

TIMEOUT = 3
LONGER_MS = 1500 * TIMEOUT
HOST = re.escape(socket.gethostname())
LARGE_IMAGES = {"data_shape": "3x128x128", "data_val": ""}  # a loader counts small ones in runs
RANKS = "gave up waiting for the other ranks .*: "

# For each: its hitches, how it is run, and its message.
STUCK = {
    "one of 4 ranks is stopped": (
        [hitch(STEP, 6, "signal", SIGSTOP, rank=2)],
        {"ranks": 4},
        f"step 6: {RANKS}no answer from rank 2 on {HOST};",
    ),
    "rank 0 is stopped in a validation": (
        [hitch("val-images/", 3, "signal", SIGSTOP, rank=0)],
        {"ranks": 3},
        f"the validation after step 4: {RANKS}no answer from rank 0 on {HOST};",
    ),
    "a rank is killed and the launcher goes on": (
        [hitch(STEP, 3, "signal", SIGKILL, rank=1)],
        {"ranks": 2, "mpirun": ["--enable-recovery", "--mca", "btl", "self,vader"]},
        f"step 3: {RANKS}no answer from rank 1 on {HOST};",
    ),
    "a loader is stuck": (
        [hitch("train-images/", 5, "hang", rank=1)],
        {"ranks": 2},
        f"step 3: {RANKS}no input from the loader of rank 1 on {HOST};",
    ),
    "the network is cut and MPI_Abort hangs": (
        [hitch(STEP, 2, "hang"), hitch("MPI_Abort", 1, "hang")],
        {"ranks": 2},
        f"step 2: {RANKS}every rank is waiting in MPI; check the network",
    ),
    "a rank is stopped before MPI starts": (
        [hitch("MPI_Init", 1, "signal", SIGSTOP, rank=1)],
        {"ranks": 2},
        f"start-up: {RANKS}no answer from rank 1;",
    ),
    "a rank is stopped at the exit": (
        [hitch("MPI_Finalize", 1, "signal", SIGSTOP, rank=1)],
        {"ranks": 2, "train_steps": 1},
        f"the exit after step 1: {RANKS}no answer from rank 1 on {HOST};",
    ),
    "the notes' file system hangs too": (
        [hitch(STEP, 2, "signal", SIGSTOP, rank=1), hitch(".stall/", 1, "hang")],
        {"ranks": 2},
        f"step 2: rank 0 on {HOST} gave up .*the file system of .*stall does not answer",
    ),
}

# In each, rank 0 waits for longer than the timeout.
SLOW = {
    "a slow loader": (
        [hitch("train-images/", 1, "crawl", LONGER_MS / 8, rank=1)],
        {"train_batch_size": 16, "train_exact_grain": 0, "train_steps": 1, **LARGE_IMAGES},
    ),
    "a long validation": ([hitch("val-images/", 33, "crawl", LONGER_MS / 16, rank=1)], {}),
    "a slow scan of the data": ([hitch("main.open", 1, "crawl", LONGER_MS / 112, rank=1)], {}),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files_job(tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="module")
def jobs(files):
    """They start one by one, so that none is slowed by another, and then all wait at once."""
    started = {}

    def start(name, hitches, options):
        place = files.parent / f"job{len(started)}"
        options = {"run_timeout": TIMEOUT, "train_steps_per_execution": 1, **options}
        started[name] = Job(files, *hitches, place=place, **options).wait_for_hitch()

    start("suspended", [hitch(STEP, 3, "signal", SIGSTOP)], {"ranks": 2, "train_steps": 4})
    ranks, suspended = started["suspended"].rank_ids(), time.monotonic()
    for name, (hitches, options) in SLOW.items():
        start(name, hitches, {"ranks": 2, "train_steps": 4, **options})
    for name, (hitches, options, _) in STUCK.items():
        start(name, hitches, options)
    time.sleep(max(suspended + LONGER_MS / 1000 - time.monotonic(), 0))
    for pid in ranks:
        os.kill(pid, SIGCONT)
    yield started
    for job in started.values():
        job.kill()


@pytest.mark.slow
@pytest.mark.parametrize("name", STUCK)
def test_a_stuck_job_ends_with_one_message(jobs, name):
    _, options, words = STUCK[name]
    # A launcher that outlives its ranks' failures does not pass their status on.
    line = jobs[name].message(None if "mpirun" in options else 1)
    assert re.match(f"trainer: {words}", line), line


@pytest.mark.slow
@pytest.mark.parametrize("name", [*SLOW, "suspended"])
def test_a_slow_job_goes_on(jobs, name):
    assert jobs[name].messages(0) == [] and jobs[name].mark.exists()
    assert not (jobs[name].run.folder / ".stall").exists()


def test_a_lone_rank_gives_up_on_a_pipe(files, tmp_path):
    os.mkfifo(tmp_path / "names")
    line = Job(files, data_class_names=tmp_path / "names", run_timeout=0.3).message(1)
    assert re.match(f"trainer: start-up: gave up .*no activity in rank 0 on {HOST};", line), line


@pytest.mark.cuda
def test_an_all_reduce_that_hangs_in_nccl(files):
    job = Job(files, hitch("MPI_Isend", 12, "hang", rank=1), ranks=2, gpu=True, run_timeout=TIMEOUT)
    words = r"trainer: step \d+: gave up waiting for the GPU .*its GPU or NCCL's all-reduce"
    assert re.match(words, line := job.message(1)), line
