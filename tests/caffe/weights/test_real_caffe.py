"""Caffe loads what we export, and gives our scores."""

import re
from pathlib import Path

import named
import numpy as np
import pytest
from caffemodels import (
    GOLDEN,
    NETWORKS,
    NVCAFFE_ORDERS,
    REAL,
    TOLERANCE,
    as_deploy,
    blob,
    caffe_outputs,
    classifier,
    exported_job,
    golden,
    golden_job,
    images,
    in_caffe,
    layer,
    make_weights,
    network_job,
    nvcaffe_job,
    own_deploy,
    predictions,
    read_layers,
    score_error,
    scores,
)
from harness import ROOT, train, trainer, write_weights
from named import start_from_golden

pytestmark = [pytest.mark.caffe, pytest.mark.usefixtures("scratch")]
needs_real_files = pytest.mark.skipif(not REAL.exists(), reason="../shared/data is absent")

EXPORTED = "m.deploy.prototxt", "m.caffemodel"


def check_scores(job, paths, pixels):
    """Returns ours."""
    trainer("export", *job, "m.caffemodel")
    ours, outputs = scores(paths, *job), caffe_outputs(*EXPORTED, pixels)
    assert list(outputs) == ["prob"]
    error = score_error(ours, outputs["prob"])
    print(f"\nlog scores differ by {error:.1e}")
    assert error < TOLERANCE
    return ours


@pytest.mark.parametrize("model", named.MODELS)
def test_built_in_classifiers(model):
    config = named.write_job(model)
    start_from_golden(model)
    paths, pixels = [f"{i}.png" for i in range(4)], named.images().transpose(0, 3, 1, 2)
    ours = check_scores([config], paths, pixels)
    assert np.array_equal(scores(paths, config, "--weights", "m.caffemodel"), ours)


def test_every_layer_of_a_config():
    check_scores(exported_job(), *images(3, 12, 10))


def test_a_mean_image_is_cropped_at_its_centre():
    mean = np.random.default_rng(1).uniform(0, 255, (1, 3, 9, 8))
    Path("mean.binaryproto").write_bytes(blob(mean))
    config = classifier("3x5x5", layer("fc", "linear"))
    make_weights(config)
    job = [config, "data.mean_image=mean.binaryproto", "data.crop=5", "data.std=99,80,60"]
    paths, pixels = images(3, 9, 8)
    check_scores([*job, "--weights", "w.safetensors"], paths, pixels[:, :, 2:7, 1:6])


def test_pools_of_every_size():
    """Each pool is a branch of one model."""
    random, layers = np.random.default_rng(1), [layer("c", "conv", channels=2, kernel=1)]
    for i in range(96):
        kernel = int(random.integers(1, 6))
        keys = {"kernel": kernel, "stride": random.integers(1, 5), "input": "c"}
        keys |= {"pad": random.integers(0, kernel // 2 + 1), "ceil_mode": ["true", "false"][i % 2]}
        layers += [layer(f"p{i}", ["max_pool", "avg_pool"][i // 2 % 2], **keys)]
        layers += [layer(f"f{i}", "linear", channels=10)]
        layers += [layer(f"s{i}", "add", input=f"f{i}, s{i - 1}" if i else "f0, f0")]
    config = classifier("1x7x6", *layers)
    make_weights(config)
    check_scores([config, "--weights", "w.safetensors"], *images(1, 7, 6))


def check_maps(job, paths, pixels, network=EXPORTED[0], shift=0):
    """A box that is smaller than its cell is reported alone, with its coverage squared."""
    maps = caffe_outputs(network, "m.caffemodel", pixels - shift)
    assert sorted(maps) == ["bboxes", "coverage"]
    stride = pixels.shape[3] // maps["coverage"].shape[3]
    for n, line in enumerate(predictions(paths, *job, "detect.threshold=1e-6", "detect.nms_iou=1")):
        found = [[b[k] for k in ("left", "top", "right", "bottom", "score")] for b in line["boxes"]]
        edges, coverage = np.array(found)[:, :4], np.array(found)[:, 4] ** 0.5
        x, y = ((edges[:, :2] + edges[:, 2:]) / 2 // stride).T.astype(int)
        assert len(found) == maps["coverage"][n].size and np.ptp(coverage) > 100 * TOLERANCE
        np.testing.assert_allclose(coverage, maps["coverage"][n, 0, y, x], atol=TOLERANCE)
        offsets = edges - stride * np.stack([x, y, x, y], axis=1)
        np.testing.assert_allclose(offsets, maps["bboxes"][n, :, y, x], atol=TOLERANCE)


def export_detector(job, weights, pixels, stride):
    """With heads that leave coverage unsaturated, and each box within its cell."""
    job = [*job, "--weights", "w.safetensors"]
    weights["bbox/regressor.bias"] = np.zeros(4)
    write_weights("w.safetensors", weights)
    trainer("export", *job, "m.caffemodel")
    spread = np.abs(caffe_outputs(*EXPORTED, pixels)["bboxes"]).max()
    weights["cvg/classifier.weight"] = weights["cvg/classifier.weight"] * 2 / spread
    weights["bbox/regressor.weight"] = weights["bbox/regressor.weight"] * stride / 10 / spread
    weights["bbox/regressor.bias"] = stride * np.array([0.2, 0.25, 0.8, 0.75])
    write_weights("w.safetensors", weights)
    trainer("export", *job, "m.caffemodel")
    return job


SMALL = ["data.shape=3x48x80", "data.format=synthetic", "data.limit=2", "data.val_fraction=0"]


@pytest.mark.parametrize(
    ("file", "backbone", "stride"),
    [
        ("kitti.ini", "googlenet", 16),
        ("kitti.ini", "resnet18", 16),
        ("kitti-small.ini", "layers", 8),
    ],
)
def test_detectors(file, backbone, stride):
    job = [ROOT / "configs" / file, f"model.backbone={backbone}", *SMALL]
    paths, pixels = images(3, 48, 80)
    check_maps(export_detector(job, make_weights(*job), pixels, stride), paths, pixels)


def save_googlenet():
    """BVLC's network with random weights, and an Input for its databases."""
    text = (REAL / "googlenet_train_val.prototxt").read_text()
    Path("train.prototxt").write_text(
        'layer { name: "data" type: "Input" top: "data" top: "label" input_param {\n'
        "shape { dim: 1 dim: 3 dim: 224 dim: 224 } shape { dim: 1 } } }\n"
        + text[text.rindex("layer {", 0, text.index('name: "conv1/7x7_s2"')) :]
    )
    in_caffe("save", "train.prototxt", "googlenet.caffemodel")


@needs_real_files
def test_googlenet_starts_detectnet_and_nvidias_network_loads_the_result():
    save_googlenet()
    job = [ROOT / "configs/kitti.ini", *SMALL]
    run = train(*job, "model.weights=googlenet.caffemodel", "optimizer.lr=1e-12", train_steps=1)
    assert re.search(
        r"114 tensors from .*; 4 not in the file .*; 14 in the file are not", run.output
    )
    paths, pixels = images(3, 48, 80)
    job = export_detector(job, dict(run.weights), pixels, 16)

    before, after = read_layers("googlenet.caffemodel"), read_layers("m.caffemodel")
    assert len(before.keys() & after.keys()) == 57
    for name in before.keys() & after.keys():
        for old, new in zip(before[name][1], after[name][1], strict=True):
            np.testing.assert_allclose(new, old, atol=1e-7)

    text = (REAL / "detectnet_network.prototxt").read_text().replace("transformed_data", "data")
    body = as_deploy(text, "conv1/7x7_s2", "bbox_mask", "", (3, 48, 80))
    Path("nvidia.prototxt").write_text(body[: body.rindex("layer {")])
    check_maps(job, paths, pixels, "nvidia.prototxt", shift=127)


@needs_real_files
def test_googlenets_own_network_with_all_its_heads():
    save_googlenet()
    config = network_job(REAL / "googlenet_train_val.prototxt", "3x224x224")
    job = [config, "data.std=500", "--weights", "googlenet.caffemodel"]
    check_scores(job, *images(3, 224, 224))
    before, after = read_layers("googlenet.caffemodel"), read_layers("m.caffemodel")
    for name, (_, arrays) in before.items():
        assert all(np.array_equal(x, after[name][1][i]) for i, x in enumerate(arrays)), name


@needs_real_files
def test_nvidias_detectnet_as_a_prototxt():
    built_in = [ROOT / "configs/kitti.ini", *SMALL]
    weights = make_weights(*built_in)
    job = [network_job(REAL / "detectnet_network.prototxt", "3x48x80")]
    paths, pixels = images(3, 48, 80)
    check_maps(export_detector(job, weights, pixels, 16), paths, pixels)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_trained_network_runs_in_our_deploy_file_and_in_its_own(name):
    config, *settings, _, start = golden_job(name)
    run = train(config, *settings, f"model.weights={start}", "optimizer.lr=0.003", train_steps=3)
    paths, pixels = images(*NETWORKS[name][1])
    ours = check_scores([config, *settings, "--weights", run.file], paths, pixels)
    own = caffe_outputs(own_deploy(name), "m.caffemodel", (pixels - 120) / 64)
    assert score_error(ours, own["prob"]) < TOLERANCE < score_error(ours, golden(name))


@pytest.mark.parametrize("order", NVCAFFE_ORDERS)
def test_nvcaffes_batch_norm(order):
    check_scores(nvcaffe_job(order)[0], *images(3, 1, 1))


def test_a_regression_whose_output_is_the_colours():
    text = (GOLDEN / "every.prototxt").read_text()
    Path("net.prototxt").write_text(
        text[: text.index('layer { name: "cut"')]
        + 'layer { name: "loss" type: "EuclideanLoss" bottom: "tint" bottom: "data" top: "loss" }'
    )
    job = [network_job("net.prototxt", "3x2x2"), "--weights", GOLDEN / "every.caffemodel"]
    trainer("export", *job, "m.caffemodel")
    paths, pixels = images(3, 2, 2)
    ours = [line["output"] for line in predictions(paths, *job)]
    theirs = caffe_outputs(*EXPORTED, pixels)["output"]
    np.testing.assert_allclose(np.reshape(ours, theirs.shape), theirs, atol=TOLERANCE)
