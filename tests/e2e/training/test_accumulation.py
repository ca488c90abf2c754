"""Accumulating a batch in parts gives the gradient of the whole batch."""

import math

import numpy as np
import pytest
from harness import assert_same_weights, train
from regression import Regression


@pytest.mark.parametrize(("ranks", "grain"), [(1, 0), (2, 0), (2, 29)])
def test_unequal_micro_batches_are_weighted_by_their_samples(ranks, grain):
    job = Regression(32)
    run = train(
        job.config,
        ranks=ranks,
        train_batch_size=29,
        train_batch_accumulation=2,
        train_exact_grain=grain,
    )
    weights, losses, _ = job.descend(32)
    assert_same_weights(run.weights, weights)
    assert run.series("loss") == pytest.approx(losses, rel=1e-6)


def test_a_short_last_step_averages_over_its_own_samples():
    job = Regression(10)
    run = train(job.config, train_batch_size=2, train_batch_accumulation=4, train_epochs=2)
    weights, losses, _ = job.descend(8, epochs=2)
    assert run.series("step") == [1, 2, 3, 4]
    assert run.series("loss") == pytest.approx(losses, rel=1e-6)
    assert_same_weights(run.weights, weights)


@pytest.mark.parametrize("ranks", [1, 2])
def test_clipping_happens_once_after_the_all_reduce(ranks):
    job = Regression(16)
    run = train(
        job.config,
        ranks=ranks,
        train_batch_size=2,
        train_batch_accumulation=2,
        optimizer_clip_norm=0.3,
    )
    weights, _, norms = job.descend(4, clip=0.3)
    assert max(norms) > 0.4
    assert run.series("grad_norm") == pytest.approx(norms, rel=1e-6)
    assert_same_weights(run.weights, weights)


def test_batch_norm_says_how_many_samples_share_statistics(noisy):
    whole = train(noisy, train_batch_size=8)
    parts = train(noisy, train_batch_size=2, train_batch_accumulation=4)
    assert "BatchNorm" not in whole.output
    assert "2 samples share statistics, not 8" in parts.output
    assert whole.series("loss")[0] != pytest.approx(parts.series("loss")[0], rel=1e-4)


def test_frozen_statistics_make_every_split_equal(noisy):
    settings = {"model_freeze_batch_norm": "true", "optimizer_type": "sgd"}
    whole = train(noisy, train_batch_size=8, **settings)
    parts = train(noisy, train_batch_size=2, train_batch_accumulation=4, **settings)
    assert "BatchNorm" not in parts.output
    assert_same_weights(parts.weights, whole.weights)
    assert (whole.weights["norm.running_var"] == 1).all()


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("accumulation", [1, 4])
def test_the_schedule_counts_optimizer_steps(ranks, accumulation):
    run = train(
        Regression(40).config,
        ranks=ranks,
        train_batch_size=4,
        train_batch_accumulation=accumulation,
        train_steps=20,
        optimizer_schedule="cosine",
    )
    rates = [0.25 * (1 + math.cos(math.pi * i / 20)) for i in range(20)]
    assert run.series("lr") == pytest.approx(rates, rel=1e-8)


@pytest.mark.parametrize(
    ("settings", "factor"),
    [
        ("constant warmup_steps=4", lambda i: min(1, (i + 1) / 4)),
        ("step gamma=0.5 step_size=33%", lambda i: 0.5 ** (i // 4)),
        ("multistep gamma=0.5 milestones=2,7", lambda i: 0.5 ** ((i >= 2) + (i >= 7))),
        ("exp gamma=0.9", lambda i: 0.9**i),
        ("inv gamma=0.1 power=0.75", lambda i: (1 + 0.1 * i) ** -0.75),
        ("poly power=2", lambda i: (1 - i / 10) ** 2),
        ("sigmoid gamma=-1 step_size=5", lambda i: 1 / (1 + math.exp(i - 5))),
    ],
)
def test_caffes_policies(settings, factor):
    keys = [f"optimizer.{setting}" for setting in f"schedule={settings}".split()]
    run = train(Regression(4).config, *keys, train_steps=10)
    assert run.series("lr") == pytest.approx([0.5 * factor(i) for i in range(10)], rel=1e-8)


@pytest.mark.parametrize(("ranks", "batch", "grain"), [(1, 4, 0), (2, 8, 0), (3, 9, 4)])
def test_running_statistics_move_once_a_step_and_ignore_padding(ranks, batch, grain):
    """Nine samples make passes of 4, 4 and 1, and the last adds no variance."""
    job = Regression(9)
    text = job.config.read_text()
    layers = "[layer mean]\ntype = global_pool\n[layer norm]\ntype = batch_norm\n[layer out]"
    job.config.write_text(text.replace("[layer out]", layers))
    run = train(
        job.config,
        ranks=ranks,
        model_weights="",
        train_batch_size=batch,
        train_batch_accumulation=3,
        train_exact_grain=grain,
    )
    x = job.x.mean(axis=1)
    variance = (x[:4].var(ddof=1) + x[4:8].var(ddof=1)) / 2
    np.testing.assert_allclose(run.weights["norm.running_mean"], 0.1 * x.mean(), rtol=1e-6)
    np.testing.assert_allclose(run.weights["norm.running_var"], 0.9 + 0.1 * variance, rtol=2e-7)
