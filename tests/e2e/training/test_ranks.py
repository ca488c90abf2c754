"""Any number of ranks, and any number of steps per round trip."""

import json

import numpy as np
import pytest
from harness import assert_same_weights, train, trainer, write_idx
from regression import Regression


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_each_validation_sample_counts_once(ranks):
    job = Regression(11)
    done = trainer(
        "eval", job.config, "data.val=train-images-idx3-ubyte", "train.batch_size=8", "--json",
        ranks=ranks,
    )  # fmt: skip
    p = job.probabilities(job.start)
    assert json.loads(done.stdout) == {
        "samples": 11,
        "loss": pytest.approx(-np.log(p[range(11), job.labels]).mean(), rel=1e-6),
        "accuracy": pytest.approx((p.argmax(axis=1) == job.labels).mean()),
        "per_class_accuracy": {
            str(c): pytest.approx((p.argmax(axis=1) == c)[job.labels == c].mean()) for c in range(3)
        },
        "per_class_samples": {str(c): (job.labels == c).sum() for c in range(3)},
    }


def test_ranks_with_nothing_to_add_still_take_the_last_step():
    job = Regression(66)
    run = train(job.config, ranks=4, train_batch_size=32)
    assert (run.summary["steps"], run.summary["allreduces"], run.summary["ranks"]) == (3, 3, 4)
    assert_same_weights(run.weights, train(job.config, train_batch_size=32).weights)
    assert_same_weights(run.weights, job.descend(32)[0])


@pytest.mark.parametrize(("ranks", "batch"), [(3, 7), (5, 2)])
def test_a_rank_count_need_not_divide_the_batch(ranks, batch):
    job = Regression(3 * batch + 1)
    write_idx("val", np.zeros((2, 3, 2)), np.zeros(2))
    run = train(
        job.config,
        ranks=ranks,
        train_batch_size=batch,
        train_batch_accumulation=2,
        data_val="val-images-idx3-ubyte",
    )
    assert_same_weights(run.weights, job.descend(2 * batch)[0])
    assert run.summary["val"]["samples"] == 2
    assert ("3 of them stay idle" in run.output) == (ranks == 5)


def test_crops_vary_by_sample_and_epoch_but_not_by_rank_or_thread():
    """With a rate of 0, a step's loss identifies the crop of its one sample."""
    job = Regression(1)
    image = np.random.RandomState(0).randint(0, 256, (1, 24, 24))
    write_idx("train", image.repeat(16, axis=0), np.zeros(16))
    settings = {"model_weights": "", "augment_shift": 20, "optimizer_lr": 0, "train_epochs": 2}
    singles = train(job.config, train_batch_size=1, data_workers=1, **settings).series("loss")
    assert len(set(singles)) >= 28
    pairs = train(job.config, ranks=2, train_batch_size=2, data_workers=4, **settings)
    assert pairs.series("loss") == pytest.approx(np.reshape(singles, (-1, 2)).mean(axis=1), 1e-6)
    reseeded = train(job.config, train_batch_size=1, train_seed=1, **settings)
    assert reseeded.series("loss") != singles


@pytest.mark.parametrize(("every", "trips"), [(0, [23, 6, 3]), (7, [23, 8, 5])])
def test_steps_per_execution_is_not_accumulation(noisy, every, trips):
    settings = {"train_steps": 23, "train_val_every": 0, "run_checkpoint_every": every}
    files = set()
    for k, count in zip([1, 5, 16], trips, strict=True):
        run = train(noisy, ranks=2, train_steps_per_execution=k, **settings)
        assert [line["step"] for line in run.metrics if "loss" in line] == list(range(1, 24))
        assert (run.summary["allreduces"], run.summary["host_round_trips"]) == (23, count)
        saved = sorted(path.stem for path in run.folder.glob("checkpoints/*"))
        assert saved == [f"step-{step:08}" for step in (7, 14, 21, 23) if every or step == 23]
        files.add((run.file.read_bytes(), run.summary["device_bytes_peak"]))
    assert len(files) == 1


def test_a_round_trip_ends_at_each_validation(noisy):
    run = train(noisy, train_steps_per_execution=1000)
    assert [line["step"] for line in run.metrics if "val" in line] == [5, 10, 12]
    assert run.summary["host_round_trips"] == 4
