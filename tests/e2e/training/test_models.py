"""The built-in models, against torchvision's through golden/named.npz, and fine-tuning."""

import json
from fnmatch import fnmatch
from pathlib import Path

import named
import numpy as np
import parity
import pytest
from harness import ENVIRONMENT, GOLDEN, ROOT, assert_same_weights, train, trainer
from named import start_from_golden
from PIL import Image

TORCH = np.load(GOLDEN / "named.npz")


@pytest.fixture(autouse=True)
def no_large_files_left(scratch):
    yield
    for path in Path().glob("**/*.safetensors"):
        path.unlink()


def gradient_errors(model, got):
    wanted = TORCH[f"{model}/digests"]
    distances = np.abs(named.digests(got) - wanted).max(1)
    return named.relative(dict(zip(got, distances, strict=True)), wanted[:, 0])


def unchanged(start, run):
    return {k for k, v in run.weights.items() if np.array_equal(v, start[k])}


@pytest.mark.parametrize(
    "model",
    [
        m if m == "efficientnet_b0" else pytest.param(m, marks=pytest.mark.slow)
        for m in named.MODELS
    ],
)
def test_scores_and_one_step_match_torchvision(model):
    config, start = named.write_job(model), start_from_golden(model)
    # The file alone gives the class count.
    scores = named.scores(config, "model.classes=auto", "data.train=")
    np.testing.assert_allclose(scores, TORCH[f"{model}/scores"], rtol=0, atol=1e-5)
    run, got = named.step(config, start)
    assert run.series("loss") == pytest.approx([float(TORCH[f"{model}/loss"])], rel=1e-4)
    # On another processor, rounding may change which value wins in one of GoogLeNet's many pools.
    tolerance = 0.1 if model == "googlenet" else 3 * named.TOLERANCE
    assert max(gradient_errors(model, got).values()) < tolerance


@pytest.mark.slow
@pytest.mark.parametrize("change", ["model.stochastic_depth=0", "model.dropout=0.25"])
def test_the_comparison_sees_the_rates(change):
    model = "efficientnet_b0"
    _, got = named.step(named.write_job(model), start_from_golden(model), change)
    assert np.median(list(gradient_errors(model, got).values())) > 0.01


@pytest.mark.slow
def test_detectnet_on_resnet18_matches_timm_at_stride_16():
    start_from_golden("detectnet")
    parity.write_detectnet_set()
    settings = ["model.backbone=resnet18", "data.std=64", "--weights=start.safetensors", "--json"]
    done = trainer("eval", ROOT / "configs/kitti.ini", *parity.DETECTNET_SET, *settings)
    got = json.loads(done.stdout)
    assert "ResNet-18, stride 16" in done.stderr and "not used" not in done.stderr
    assert [got["loss_bbox"], got["loss_coverage"]] == pytest.approx(
        TORCH["detectnet/losses"], rel=1e-5
    )


def test_a_new_head_on_frozen_layers():
    model = "efficientnet_b0"
    extras = {"aux1.fc2.weight": np.zeros(3), "features.0.1.num_batches_tracked": np.zeros(())}
    config, start = named.write_job(model), start_from_golden(model, **extras)
    patterns = "features.[0-6] ,features.8*, !features.6.3.block.3.1.bias,"
    run = train(config, model_classes=7, model_freeze=patterns, optimizer_lr=0.1)
    assert "head is for 5 classes" in run.output and "frozen" in run.output
    assert "not used" not in run.output and "not in the file" not in run.output
    assert run.weights["classifier.1.weight"].shape == (7, 1280)
    # A BatchNorm with a parameter that learns keeps moving its statistics too.
    thawed = ("features.7.", "classifier.", "features.6.3.block.3.1.b", "features.6.3.block.3.1.r")
    assert unchanged(start, run) == {k for k in start if not k.startswith(thawed)}

    errors = trainer("predict", config, "model.classes=7", "0.png", status=2).stderr
    assert "classifier.1.weight is 5x1280, but the model's is 7x1280" in errors
    errors = trainer(config, "data.format=synthetic", "data.train=", "data.shape=1x32x32",
                     "data.mean=0", "data.std=1", status=2).stderr  # fmt: skip
    assert "for colour images" in errors


def test_a_new_head_for_a_detector(detector):
    one = train(detector, optimizer_lr=0)
    two = train(detector, detect_classes="Car, Van", model_weights=one.file, optimizer_lr=0,
                train_seed=1)  # fmt: skip
    assert {k for k in unchanged(one.weights, two) if k.endswith("weight")} == {
        "conv.weight", "norm.weight", "bbox/regressor.weight"
    }  # fmt: skip
    assert two.weights["cvg/classifier.bias"].shape == (2,)


def test_freezing_what_was_not_loaded_draws_a_warning(noisy):
    one = train(noisy, train_steps=1, model_freeze="conv")
    again = {"train_steps": 1, "model_weights": one.file, "model_classes": 3}
    runs = [one, *(train(noisy, model_freeze=name, **again) for name in ("out", "conv"))]
    assert ["random starting values" in run.output for run in runs] == [True, True, False]


def test_a_name_and_weights_are_enough_to_predict():
    named.write_job("resnet18")
    start_from_golden("resnet18")
    Path("bare.ini").write_text("[model]\nname = resnet18\nweights = start.safetensors\n")
    done = trainer("predict", "bare.ini", "data.shape=3x32x32", "0.png")
    assert len(json.loads(done.stdout)["scores"]) == 5
    assert "data.mean and data.std are not set" in done.stderr
    assert "data.format is not set" in trainer("bare.ini", "train.steps=1", status=2).stderr


def test_a_new_head_for_layers(noisy):
    one = train(noisy)
    two = train(noisy, model_classes=3, model_weights=one.file, optimizer_lr=0)
    assert "head is for 10 classes" in two.output and two.weights["out.bias"].shape == (3,)
    assert {"conv.weight", "side.bias"} <= unchanged(one.weights, two)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"run_device": "reference", "train_precision": "bf16", "train_steps": 3},
        pytest.param(
            {"ranks": 2, "gpu": {}, "train_precision": "bf16", "run_bucket_size": "1KiB"},
            marks=pytest.mark.cuda,
        ),
    ],
    ids=["cpu", "bf16", "gpu"],
)
def test_freezing_trains_as_a_rate_of_zero_does_in_less_memory(noisy, how):
    """The clipping norm is summed in another order, hence not bit for bit."""
    settings = {"optimizer_type": "sgd", "optimizer_momentum": 0.9, "train_steps": 4, **how}
    frozen = train(noisy, model_freeze="conv, norm, out.weight", **settings)
    rates = [f"param.{name}.lr_mult=0" for name in ("conv.*", "norm.*", "out.weight")]
    stilled = train(noisy, *rates, model_freeze_batch_norm="true", **settings)
    assert_same_weights(frozen.weights, stilled.weights)
    assert frozen.series("grad_norm") == pytest.approx(stilled.series("grad_norm"), rel=1e-5)
    assert frozen.summary["device_bytes_peak"] < stilled.summary["device_bytes_peak"] - 4 * 4800


def test_a_frozen_run_continues_from_its_checkpoint(noisy):
    settings = ["model.freeze=conv, norm", "run.checkpoint_every=5"]
    run = train(noisy, *settings)
    wanted = run.results
    run.interrupt(after_step=10)
    assert "after step 10" in trainer(noisy, *settings, f"run.output={run.folder}").stdout
    assert run.results == wanted


@pytest.mark.parametrize(
    ("patterns", "words"),
    [
        ("conv, con", "`con`, which names no layer or parameter"),
        ("conv norm", "commas separate patterns"),
        ("*", "nothing to learn"),
        ("!out", "freezes nothing"),
    ],
)
def test_patterns_that_cannot_be_meant(noisy, patterns, words):
    assert words in trainer(noisy, f"model.freeze={patterns}", status=2).stderr


@pytest.mark.slow
def test_stochastic_depth_and_freezing_keep_exact_mode():
    config = named.write_job("efficientnet_b0")
    settings = {"model_weights": "", "model_stochastic_depth": 0.9, "train_exact_grain": 2}
    settings |= {"optimizer_lr": 0.001, "model_freeze": "features.[48]"}
    assert train(config, ranks=2, **settings).results == train(config, **settings).results


@pytest.mark.cuda
@pytest.mark.parametrize("model", ["resnet18", "efficientnet_b0"])
def test_a_step_on_the_simulated_gpu_matches_torchvision(model):
    """Most of ResNet's weights are in a few filters, which are frozen to save time."""
    config, start = named.write_job(model), start_from_golden(model)
    frozen = "layer[34].*.conv?" if model == "resnet18" else ""
    _, got = named.step(config, start, "train.precision=fp32", f"model.freeze={frozen}", gpu={})
    for name, error in gradient_errors(model, got).items():
        if fnmatch(name, f"{frozen}.weight"):
            assert not got[name].any()
        else:
            assert error < 3 * named.TOLERANCE, name


@pytest.mark.parametrize(
    ("name", "variable"),
    [("cifar10", "CIFAR_DIR"), ("imagenet-resnet50", "IMAGENET_DIR"), ("finetune-csv", "DATA_DIR")],
)
def test_the_shipped_configs_find_their_data(monkeypatch, name, variable):
    for i, pixels in enumerate(named.images()):
        for folder in (f"train/{i % 2}", f"val/{i % 2}", "train"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            if (folder == "train") == (name == "finetune-csv"):
                Image.fromarray(pixels).save(f"{folder}/id{i}.jpg")
    Path("train.csv").write_text("id,label\n" + "".join(f"id{i % 4},{i % 2}\n" for i in range(20)))
    for part in ["test_batch", *(f"data_batch_{i}" for i in range(1, 6))]:
        Path(f"{part}.bin").write_bytes(bytes([9]) + bytes(range(256)) * 12)
    arguments = ["check", ROOT / f"configs/{name}.ini", "model.weights=", "train.batch_size=2"]
    monkeypatch.setitem(ENVIRONMENT, variable, str(Path.cwd() / "nowhere"))
    assert "nowhere" in trainer(*arguments, status=2).stdout
    monkeypatch.setitem(ENVIRONMENT, variable, str(Path.cwd()))
    trainer(*arguments)
