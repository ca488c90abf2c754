"""Signals, run.time_limit, checkpoints by time, and a loss that is not finite."""

import os
import re
import signal
import time
from pathlib import Path
from signal import SIGINT, SIGTERM, SIGUSR1

import numpy as np
import pytest
from harness import Run, read_weights, train, trainer, write_config
from hitches import EVERY_RANK, STEP, Job, hitch, write_files_job

ENDLESS_TRIP = {"train_steps": 2000, "train_steps_per_execution": 2000, "train_val_every": 0}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files_job(tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="module")
def unbroken(files):
    trainer(files, f"run.output={files.parent / 'unbroken'}")
    return Run(files.parent / "unbroken", "").results


def saved_steps(run):
    paths = run.folder.glob("checkpoints/step-*.safetensors")
    return sorted(int(path.stem.removeprefix("step-")) for path in paths)


def stopped_step(job, cause):
    line = job.message(75)
    found = re.match(rf"trainer: stopped by {cause} after step (\d+) of .*run the same", line)
    assert found, line
    step = int(found[1])
    assert len(job.run.series("loss")) == step == max(saved_steps(job.run), default=0)
    assert line.split(": ")[1].split(". ")[0] in (job.run.folder / "report.html").read_text()
    assert not job.run.file.exists()
    return step


def continued(job, **options):
    trainer(*job.arguments, **options)
    return job.run.results


@pytest.mark.parametrize(("number", "rank"), [(SIGTERM, 2), (SIGUSR1, 0), (SIGINT, EVERY_RANK)])
def test_a_signal_to_one_rank_or_all_stops_them_at_one_step(files, unbroken, number, rank):
    job = Job(files, hitch(STEP, 6, "signal", number, rank), ranks=3, train_steps_per_execution=1)
    assert stopped_step(job, number.name) == 6
    assert continued(job) == unbroken


@pytest.mark.slow
def test_mpirun_passes_sigusr1_on(files):
    job = Job(files, hitch(STEP, 3, "crawl", 50), ranks=2, **ENDLESS_TRIP).wait_for_hitch()
    job.process.send_signal(SIGUSR1)
    assert stopped_step(job, "SIGUSR1") >= 2


def test_a_long_round_trip_ends_within_a_few_steps(files):
    too_late = hitch(STEP, 20, "signal", signal.SIGKILL)
    job = Job(files, hitch(STEP, 6, "signal", SIGUSR1, rank=1), too_late, ranks=2, **ENDLESS_TRIP)
    assert 6 <= stopped_step(job, "SIGUSR1") <= 10


def test_a_long_step_ends_between_its_passes(files):
    hitches = (
        hitch("train-images/", 16 + 6, "signal", SIGTERM),
        hitch("train-images/", 16 + 12, "signal", signal.SIGKILL),
    )
    assert stopped_step(Job(files, *hitches, train_batch_size=16), "SIGTERM") == 1


@pytest.mark.parametrize(("turn", "step"), [(10, 4), (2 * 96 + 10, 12)])
def test_a_validation_is_dropped_and_done_again(files, unbroken, turn, step):
    job = Job(files, hitch("val-images/", turn, "signal", SIGTERM))
    assert stopped_step(job, "SIGTERM") == step
    assert "val" not in job.run.metrics[-1]
    assert continued(job) == unbroken


@pytest.mark.slow
def test_a_validation_ends_on_the_ranks_that_had_no_signal(files):
    too_late = hitch("val-images/", 44, "signal", signal.SIGKILL, rank=0)
    job = Job(files, hitch("val-images/", 5, "signal", SIGTERM, rank=1), too_late, ranks=2)
    assert stopped_step(job, "SIGTERM") == 4


@pytest.mark.slow
def test_a_stop_with_the_last_step_finishes_the_run(files):
    job = Job(files, hitch(STEP, 12, "signal", SIGUSR1, rank=1), ranks=2, data_val="")
    assert job.messages(0) == [] and job.run.summary["steps"] == 12


def test_a_signal_before_mpi_starts_loses_nothing(files, unbroken):
    job = Job(files, hitch("MPI_Init", 1, "signal", SIGUSR1), ranks=2)
    assert re.search("stopped by SIGUSR1 (after step 0 |during start-up)", job.message(75))
    assert continued(job) == unbroken


def waiting_to_start(files, place):
    """The job reads a pipe, which stays open and empty for as long as the result is kept."""
    os.mkfifo(pipe := Path(f"{place}.txt").resolve())
    job = Job(files, place=place, data_class_names=pipe)
    return job, pipe.open("w")


@pytest.mark.slow
def test_a_stop_does_not_wait_for_a_file(files, unbroken):
    starting, pipe = waiting_to_start(files, "starting")
    starved = Job(files, hitch("train-images/", 16 + 7, "hang"), place="starved").wait_for_hitch()
    scoring = Job(files, hitch("val-images/", 9, "hang"), place="scoring").wait_for_hitch()
    with pipe:
        for job in (starting, starved, scoring):
            job.process.send_signal(SIGTERM)
        assert "stopped by SIGTERM during start-up" in starting.message(75)
    assert not starting.run.folder.exists()
    assert stopped_step(starved, "SIGTERM") in (4, 5) and stopped_step(scoring, "SIGTERM") == 4
    assert continued(starved) == continued(scoring) == unbroken


def test_a_second_sigint_ends_the_process_but_a_launchers_copy_does_not(files):
    job = Job(files, *2 * [hitch("val-images/", 3, "signal", SIGINT)], place="twice")
    assert stopped_step(job, "SIGINT") == 4
    job, pipe = waiting_to_start(files, "again")
    with pipe:
        while job.process.poll() is None:
            job.process.send_signal(SIGINT)
            time.sleep(0.05)
    assert job.messages(-SIGINT) == []


def test_other_commands_die_of_a_signal(files):
    job = Job(files, hitch("main.open", 1, "signal", SIGTERM), verb="check")
    assert job.messages(-SIGTERM) == []


def test_every_process_makes_a_step_however_short_its_time_limit(files, unbroken):
    for step in range(1, 13):
        job = Job(files, run_time_limit="1ms")
        assert stopped_step(job, "run.time_limit") == step
    assert continued(job) == unbroken


@pytest.mark.slow
def test_a_time_limit_ends_a_long_round_trip(files):
    job = Job(files, hitch(STEP, 1, "crawl", 5), ranks=2, run_time_limit="2s", **ENDLESS_TRIP)
    assert stopped_step(job, "run.time_limit") >= 1


def test_checkpoints_by_time_cut_round_trips_short(files, unbroken):
    settings = {"run_keep_checkpoints": "all", "train_steps_per_execution": 4}
    run = train(files, ranks=2, run_checkpoint_interval="1e-9", **settings)
    assert saved_steps(run) == list(range(1, 13)) and run.results == unbroken
    assert set(saved_steps(train(files, run_checkpoint_interval=0, **settings))) <= {4, 8, 12}


# The rate grows a millionfold at each step.
DIVERGING = """
[data]
format = synthetic
shape = 1x4x4
[train]
steps = 30
[optimizer]
schedule = exp
gamma = 1e6
[run]
checkpoint_interval = 1e-9
[layer hidden]
type = linear
channels = 8
[layer out]
type = linear
"""


def assert_finite_checkpoints(run):
    paths = list(run.folder.glob("checkpoints/*.safetensors"))
    assert paths and not run.file.exists()
    for path in paths:
        assert all(np.isfinite(values).all() for values in read_weights(path).values()), path


@pytest.mark.parametrize(("limit", "keep"), [(0, 1), ("1ms", 2)])
def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(limit, keep):
    for _ in range(30):
        job = Job(write_config(DIVERGING), run_time_limit=limit, run_keep_checkpoints=keep)
        if "stopped by" not in job.message(None):
            break
    assert "not finite" in job.message(1)
    losses = job.run.series("loss")
    assert len(losses) >= 3 and np.isfinite(losses).all()
    assert_finite_checkpoints(job.run)
    # The next step's loss was finite for the oldest that is left.
    assert saved_steps(job.run)[0] < len(losses)


def test_weights_that_overflow_under_a_finite_loss_are_not_saved():
    job = Job(write_config(DIVERGING), optimizer_gamma=1, optimizer_lr=1e30, data_std=1e-12)
    assert "not finite" in job.message(1) and len(job.run.series("loss")) == 1
    assert saved_steps(job.run) == [] and not job.run.file.exists()


@pytest.mark.cuda
def test_gpus_stop_inside_a_round_trip_and_continue_to_the_same_bits(files):
    settings = {"train_steps_per_execution": 12, "train_val_every": 0, "data_val": ""}
    stop = hitch("train-images/", 7, "signal", SIGUSR1, rank=1)
    job = Job(files, stop, ranks=2, gpu=True, **settings)
    assert 1 <= stopped_step(job, "SIGUSR1") <= 3
    assert continued(job, gpu={}) == train(files, gpu={}, **settings).results
