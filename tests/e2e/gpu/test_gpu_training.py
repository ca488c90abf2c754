"""Whole runs on the simulated GPU: through graphs, the copy stream and NCCL."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import Run, assert_same_weights, train, trainer
from regression import Regression

pytestmark = pytest.mark.cuda

# Small buckets give these small models several. SGD, since Adam turns the rounding of a gradient
# that should be zero, such as that of a bias before BatchNorm, into whole steps.
SGD = {"optimizer_type": "sgd", "optimizer_momentum": 0.9, "optimizer_schedule": "cosine"}
SPLIT = {"ranks": 2, "train_batch_accumulation": 2, "run_bucket_size": "1KiB"}
EAGER = {"SIM_SCHEDULE": "eager-side", "SIM_WARP_ORDER": "reverse"}

# The distance from the CPU's fp32 weights, as a share of how far training moved them. fp32 differs
# by the order of its sums; tf32 and fp16 keep 11 bits of each value, and bf16 keeps 8. Rounding
# also flips a few ReLUs and pooling choices, which costs more than the bits alone.
TOLERANCE = {"fp32": 1e-4, "tf32": 0.03, "fp16": 0.03, "bf16": 0.1}


def flat(run):
    return np.concatenate([v.ravel() for k, v in run.weights.items() if "running" not in k])


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("model", ["noisy", "detector"])
def test_two_ranks_match_the_cpu(request, model, precision):
    config = request.getfixturevalue(model)
    settings = {**SGD, **SPLIT, "optimizer_lr": 0.01, "optimizer_clip_norm": 5, "train_steps": 6}
    start, cpu = train(config, **{**settings, "optimizer_lr": 0}), train(config, **settings)
    gpu = EAGER if precision in ("tf32", "fp16") else {}
    run = train(config, gpu=gpu, train_precision=precision, train_loss_scale=16, **settings)
    assert "Steps run as CUDA graphs; NCCL sums over 2 GPUs" in run.output
    assert [run.summary[key] for key in ("device", "precision", "reduction", "skipped_steps")] == [
        "cuda", precision, "nccl", 0
    ]  # fmt: skip
    assert run.series("lr") == pytest.approx(cpu.series("lr"), rel=1e-9)
    distance = np.linalg.norm(flat(run) - flat(cpu)) / np.linalg.norm(flat(cpu) - flat(start))
    print(f"distance {distance:.2g}")
    assert 0 < distance < TOLERANCE[precision]
    close = {"rel": TOLERANCE[precision] / 5}
    assert run.series("loss") == pytest.approx(cpu.series("loss"), **close)
    assert run.summary["val"]["loss"] == pytest.approx(cpu.summary["val"]["loss"], **close)
    assert run.weights["norm.running_var"] == pytest.approx(
        cpu.weights["norm.running_var"], **close
    )


@pytest.mark.parametrize("gpu", [{}, EAGER], ids=["lazy", "eager"])
def test_three_ranks_match_numpy(gpu):
    """The last step has one sample, so two ranks have no pass in it."""
    job = Regression(49)
    settings = {"train_batch_size": 3, "train_batch_accumulation": 2, "train_precision": "fp32"}
    settings["train_steps_per_execution"] = 8
    run = train(job.config, ranks=3, gpu={**gpu, "SIM_NCCL_TIMEOUT": 10}, **settings)
    weights, losses, norms = job.descend(6)
    assert_same_weights(run.weights, weights)
    assert run.series("loss") == pytest.approx(losses, rel=1e-5)
    assert run.series("grad_norm") == pytest.approx(norms, rel=1e-5)


def test_exact_mode_is_byte_identical(noisy):
    settings = {"train_exact_grain": 3, "run_bucket_size": "2KiB", "train_val_every": 0}
    wanted = train(noisy, gpu={}, train_steps_per_execution=1, **settings)
    assert wanted.summary["precision"] == "tf32"
    for ranks, k, gpu, extra in [
        (1, 8, EAGER, "data.prefetch=1"),
        (2, 1, EAGER, "run.bucket_size=1GiB"),
        (2, 8, {}, "run.capture=false"),
        (3, 1, {}, "data.prefetch=3"),
        (3, 8, EAGER, "data.workers=2"),
    ]:
        run = train(noisy, extra, ranks=ranks, gpu=gpu, train_steps_per_execution=k, **settings)
        assert run.results == wanted.results, run.output


def test_so_is_a_detector_in_fp16(detector):
    """It starts with a scale that overflows, so the skipped steps must agree too."""
    settings = {"train_exact_grain": 1, "train_precision": "fp16", "train_steps": 8}
    one = train(detector, gpu={}, train_loss_scale=2**14, **settings)
    assert 0 < one.summary["skipped_steps"] < 7
    assert (
        train(detector, ranks=3, gpu={}, train_loss_scale=2**14, **settings).results == one.results
    )


def test_ranks_that_share_a_gpu_reduce_through_mpi(noisy):
    settings = {"train_exact_grain": 2, "train_steps": 4}
    shared = train(noisy, ranks=3, gpu={"SIM_GPU_COUNT": 2}, **settings)
    assert "3 ranks share 2 GPUs" in shared.output and shared.summary["reduction"] == "mpi"
    assert shared.summary["host_round_trips"] == 4
    assert shared.results == train(noisy, gpu={}, **settings).results


def test_a_run_continues_in_the_precision_that_it_began_in(noisy):
    arguments = [noisy, "train.exact_grain=5", "run.checkpoint_every=3", "train.steps=6"]
    run = Run(Path("runs/job"), trainer(*arguments, "train.precision=fp32", gpu={}).stdout)
    wanted = run.results
    run.interrupt(3)
    output = trainer(*arguments, ranks=2, gpu={}).stdout
    assert " in fp32" in output and "bits will differ" not in output
    assert run.results == wanted


def test_a_run_that_continues_elsewhere_says_so(noisy):
    arguments = [noisy, "run.checkpoint_every=1", "train.steps=2"]
    run = Run(Path("runs/job"), trainer(*arguments, ranks=2, gpu={}).stdout)
    for extra, gpu, words in [
        ("run.threads=2", {}, None),
        ("run.threads=1", {"SIM_GPU_COUNT": 1}, "other ranks, threads or buckets"),
        ("run.threads=1", None, "The checkpoint is from cuda (Simulated H100"),
    ]:
        run.interrupt(1)
        output = trainer(*arguments, extra, ranks=2, gpu=gpu).stdout
        assert words in output if words else "bits will differ" not in output


def test_eval_and_predict_agree_with_the_cpu(noisy, scenes):
    trainer(noisy)
    image = next((scenes / "val/images").iterdir())
    for precision, tolerance in [("fp32", 1e-5), ("bf16", 0.03)]:
        for arguments, key in [
            (["eval", noisy, "--json"], "loss"),
            (["predict", noisy, image], "scores"),
        ]:
            done = trainer(*arguments, f"train.precision={precision}", gpu={})
            assert "cuda (" in done.stderr and f" in {precision}" in done.stderr
            wanted = json.loads(trainer(*arguments).stdout)[key]
            assert json.loads(done.stdout)[key] == pytest.approx(wanted, rel=tolerance)
