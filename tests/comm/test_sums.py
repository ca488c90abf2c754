"""The all-reduce: the ring, buckets beside the backward pass, and gradients in bf16."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import SIM_TRAINER, TRAINER, train, trainer, write_config
from regression import RATE, Regression

DEVICES = [pytest.param(None, id="cpu"), pytest.param({}, id="gpu", marks=pytest.mark.cuda)]
BF16 = "train.allreduce_precision=bf16"
BF16_UNIT = 2.0**-8

# Five buckets. The second step has three samples, which leave lanes and ranks idle.
LAYERS = """
[data]
format = synthetic
shape = 3x6x6
limit = 15
[train]
batch_size = 12
steps = 4
[optimizer]
lr = 0.1
[run]
bucket_size = 1
[layer conv]
type = conv
channels = 5
kernel = 3
bias = false
[layer norm]
type = batch_norm
[layer out]
type = linear
"""

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.parametrize("gpu", DEVICES)
def test_the_ring_adds_and_buckets_end_before_the_backward_pass_does(gpu):
    if gpu is None:
        done = trainer("cpu", ranks=3, program=TRAINER.parent / "tests/comm/check_ranks")
    else:
        done = trainer("cuda", ranks=2, gpu=gpu, program=SIM_TRAINER.parent / "check_ranks")
    assert done.stdout.count("passed") == (3 if gpu is None else 2)


def test_lanes_merge_bucket_by_bucket_to_the_bits_of_one_thread():
    config = write_config(LAYERS)
    alone = train(config, train_exact_grain=1, run_threads=1)
    split = train(config, ranks=2, train_exact_grain=1, run_threads=4, run_overlap="on")
    assert "4 compute threads" in split.output and split.results == alone.results


@pytest.mark.parametrize("gpu", DEVICES)
def test_bf16_rounds_the_gradient_as_numpy_says_and_the_loss_not_at_all(gpu):
    problem = Regression(12)
    run = train(
        problem.config, BF16, "train.precision=fp32", "train.batch_size=12", ranks=2, gpu=gpu
    )
    errors = problem.probabilities(problem.start.astype(float)) - np.eye(3)[problem.labels]
    parts = [errors[half].T @ problem.x[half] for half in (slice(6), slice(6, 12))]
    total = (problem.start - run.weights["out.weight"].astype(float)) * 12 / RATE
    noise = 12 / RATE * 2.0**-22  # of fp32 weights below 2

    # No rank's part is rounded more than once, and then their sum is.
    bound = BF16_UNIT * (abs(parts[0]) + abs(parts[1]) + abs(sum(parts))) * (1 + BF16_UNIT)
    assert np.all(abs(total - sum(parts)) <= bound + noise)
    step = 2.0 ** np.floor(np.log2(abs(total))) * 2 * BF16_UNIT
    assert np.all(abs(total - np.round(total / step) * step) <= noise), "they are not bf16 values"
    assert np.median(step) > 100 * noise
    np.testing.assert_allclose(run.series("loss"), problem.descend(12)[1], rtol=1e-6)


@pytest.mark.parametrize("gpu", DEVICES)
def test_bf16_leaves_batch_norms_moments_alone(gpu):
    """A run that ends has also found its ranks' weights identical."""
    config = write_config(LAYERS)
    settings = {"ranks": 2, "gpu": gpu, "train_steps": 1, "run_overlap": "on"}
    plain, narrow = train(config, **settings), train(config, BF16, **settings)
    assert narrow.series("loss") == plain.series("loss")
    for name, values in plain.weights.items():
        assert np.array_equal(narrow.weights[name], values) == ("running" in name), name
        # No mean gradient is above 1 here, and each is rounded three times at most.
        np.testing.assert_allclose(narrow.weights[name], values, rtol=0, atol=0.1 * 3 * BF16_UNIT)

    plan = json.loads(trainer("plan", config, BF16, "--ranks=2", "--json", gpu=gpu).stdout)
    planned, before = plan["device_bytes"]["total"], plain.summary["device_bytes_peak"]
    assert planned == narrow.summary["device_bytes_peak"]
    largest = plain.weights["out.weight"].size
    assert planned - before == (0 if gpu is None else -(-2 * largest // 256) * 256)


def test_exact_mode_refuses_bf16():
    config = write_config(LAYERS.replace("[train]", "[train]\nallreduce_precision = BF16"))
    errors = trainer(config, "train.exact_grain=2", status=2).stderr
    assert "exact mode" in errors and "train.allreduce_precision=fp32" in errors
    assert not Path("runs").exists()
