"""Bad input ends every rank with one message that names the place and the cure."""

import fcntl
import os
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, trainer, write_weights


def refusal(*arguments, ranks=1, status=2):
    errors = trainer(*arguments, ranks=ranks, status=status).stderr
    assert errors.count("trainer: ") == 1, errors
    return errors


def test_a_misspelled_key(noisy):
    noisy.write_text("[optimizer]\nweight_decy = 0.1\n" + noisy.read_text())
    errors = refusal(noisy, ranks=3)
    assert "job.ini:2" in errors and "weight_decay" in errors
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("change", "layer", "words"),
    [
        ("layer.conv.kernel=99", "conv", "smaller kernel"),
        ("layer.side.groups=3", "side", "must divide"),
        ("layer.side.channels=8", "sum", "16x13x11 and 8x13x11"),
        ("layer.sum.input=relu,relu", "side", "no layer reads side"),
        ("layer.pool.kernel=17", "pool", "limit is 16"),
        ("layer.out.channels=3", "out", "has 3 outputs, but the data has 10 classes"),
    ],
)
def test_a_layer_that_does_not_fit_names_its_line(noisy, change, layer, words):
    line = noisy.read_text().splitlines().index(f"[layer {layer}]") + 1
    errors = refusal(noisy, change)
    assert f"job.ini:{line}:" in errors and words in errors


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "name a config file"),
        ("missing.ini", "missing.ini"),
        ("evaluate job.ini", "neither a config file nor a command"),
        ("job.ini --frsh", "--frsh is not an option"),
        ("job.ini train.steps 3", "section.key=value"),
        ("job.ini train.steps=", "set train.epochs or train.steps"),
        ("job.ini param.cnv*.lr_mult=1", "matches no parameter"),
        ("job.ini param.*.lr_mult=0", "nothing to learn"),
        ("job.ini run.memory_limit=10KiB", "raise run.memory_limit to"),
        ("job.ini run.output=job.ini/run", "choose another run.output"),
        ("job.ini data.shape=3x8000x8000 layer.out.channels=9999", "out.weight is too large"),
        ("job.ini data.shape=3x2000x2000 layer.out.channels=9999", "each rank needs"),
        ("eval job.ini", "train first"),
        ("eval job.ini --weights", "needs a path"),
        ("predict job.ini", "name the images"),
    ],
)
def test_bad_usage(noisy, arguments, words):
    assert words in refusal(*arguments.split())
    assert not Path("runs").exists()


def test_detectnet_needs_whole_cells(scenes):
    settings = [f"data.train={scenes}", "data.shape=3x375x1242"]
    assert "multiples of 16" in refusal(ROOT / "configs/kitti.ini", *settings)


@pytest.mark.parametrize(
    ("tensors", "words"),
    [
        ({"conv.weight": np.zeros((16, 3, 5, 5))}, "16x3x5x5, but the model's is 16x3x3x3"),
        ({"features.0.weight": np.zeros(3)}, "such as conv.weight"),
        ({"conv.bias": np.full(16, np.nan)}, "NaN"),
    ],
)
def test_weights_that_do_not_fit(noisy, tensors, words):
    write_weights("w.safetensors", tensors)
    errors = refusal(noisy, "model.weights=w.safetensors")
    assert "w.safetensors" in errors and words in errors


def test_eval_needs_every_tensor(noisy):
    write_weights("w.safetensors", {"conv.bias": np.zeros(16)})
    assert "lacks 9" in refusal("eval", noisy, "--weights=w.safetensors")


def test_two_jobs_cannot_share_a_folder(noisy):
    Path("runs/job").mkdir(parents=True)
    holder = os.open("runs/job", os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    assert "another job" in refusal(noisy, "run.timeout=4", ranks=2)
    os.close(holder)


@pytest.mark.parametrize("grain", [0, 2])
def test_divergence_stops_every_rank(noisy, grain):
    settings = ["optimizer.type=sgd", "optimizer.lr=1e30", f"train.exact_grain={grain}"]
    errors = refusal(noisy, *settings, "train.steps_per_execution=1000", ranks=2, status=1)
    assert "step 2:" in errors and "lower optimizer.lr" in errors
    assert len(Path("runs/job/metrics.jsonl").read_text().splitlines()) == 1
    assert not Path("runs/job/model.safetensors").exists()


def test_an_overflow_in_the_last_update_is_not_saved(noisy):
    settings = ["optimizer.type=sgd", "optimizer.lr=1e30", "optimizer.weight_decay=1e6"]
    settings += ["param.*.lr_mult=1e6", "train.steps=1"]
    assert "overflowed" in refusal(noisy, *settings, ranks=2, status=1)
    assert not Path("runs/job/model.safetensors").exists()
