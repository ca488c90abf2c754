"""Ranks that differ in their settings, data or weights are found out."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import TRAINER, trainer, write_idx, write_weights
from saving import FAULTY, LIGHT, RUN, checkpoint, saved, unlike_ranks


def refusal(first, second):
    done = unlike_ranks([TRAINER, *first], [TRAINER, *second])
    assert done.returncode == 2 and done.stderr.count("trainer: ") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("optimizer.lr=0.5", "rank 1 has optimizer.lr 0.5, where rank 0 has optimizer.lr 0.01"),
        ("param.out.*.lr_mult=2", "has param.out.*.lr_mult 2, where rank 0 has no such section"),
    ],
)
def test_other_settings(noisy, change, words):
    assert words in refusal([noisy], [noisy, change])
    assert not Path("runs").exists()


def two_copies(noisy, images, labels):
    """The first is of zeros."""
    write_idx("a", np.zeros((4, 13, 11)), np.arange(4) % 2)
    write_idx("b", images, np.array(labels))
    job = [noisy, *LIGHT, "data.format=idx", "data.val_fraction=0", "train.steps=1"]
    return [[*job, f"data.train={name}-images-idx3-ubyte"] for name in "ab"]


@pytest.mark.slow
def test_paths_and_resources_may_differ(noisy):
    first, second = two_copies(noisy, np.zeros((4, 13, 11)), [0, 1, 0, 1])
    done = unlike_ranks([TRAINER, *first], [TRAINER, *second, "data.workers=2", "run.output=b"])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("pixel", "labels", "words"),
    [
        (0, [0, 1, 0], "rank 1 has 3 training samples, and rank 0 has 4"),
        (0, [1, 0, 0, 1], "rank 1 has other labels in its training set"),
        (1, [0, 1, 0, 1], "rank 1 has other pixels in its training set"),
    ],
)
@pytest.mark.slow
def test_other_samples_in_memory(noisy, pixel, labels, words):
    assert words in refusal(*two_copies(noisy, np.full((len(labels), 13, 11), pixel), labels))


def test_a_detectors_other_boxes(detector, scenes):
    shutil.copytree(scenes, "set")
    with min(Path("set/val/labels").iterdir()).open("a") as labels:
        labels.write("Car 0 0 0 10 10 90 90 1 1 1 0 0 9 0\n")
    assert "other labels in its validation set" in refusal([detector], [detector, "data.train=set"])


@pytest.mark.slow
def test_other_starting_weights(noisy):
    for value in (0, 1):
        write_weights(f"w{value}", {"conv.bias": np.full(16, value)})
    errors = refusal([noisy, "model.weights=w0"], [noisy, "model.weights=w1"])
    assert "rank 1 starts from other weights than rank 0" in errors


def test_a_rank_that_cannot_see_the_checkpoint(noisy):
    trainer(noisy, *LIGHT, "train.steps=1")
    errors = refusal([noisy], [noisy, "run.output=elsewhere"])
    assert "rank 1 cannot read the checkpoint" in errors and checkpoint(1).name in errors
    assert RUN.file.exists()


def test_weights_that_drift_apart_are_not_saved(noisy):
    job = [FAULTY, noisy, *LIGHT, "run.checkpoint_every=4", "train.val_every=0"]
    done = unlike_ranks(["FAULT_SUM=6", *job], job, job)
    assert done.returncode == 1
    assert done.stderr.count("step 8: rank 0 has other weights than rank 1") == 1
    assert saved() == [4]


@pytest.mark.slow
def test_other_choices(noisy):
    job = ["bench", noisy, *LIGHT]
    assert "rank 1 divides the work otherwise" in refusal(job, [*job, "train.batch_size=4"])
