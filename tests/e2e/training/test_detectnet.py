"""Detection from end to end."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, train, trainer
from PIL import Image

REAL_FRAMES = ROOT.parent / "shared/data/kitti-sample"


def overlap(a, b):
    width = max(0, min(a[2], b[2]) - max(a[0], b[0]))
    height = max(0, min(a[3], b[3]) - max(a[1], b[1]))
    areas = [(r - x) * (d - y) for x, y, r, d in (a, b)]
    return width * height / (sum(areas) - width * height)


def write_rectangles(folder, count, seed):
    """Frames of two sizes, both larger than the input, with one bright rectangle each."""
    random, boxes = np.random.RandomState(seed), []
    for part in ("images", "labels"):
        Path(folder, part).mkdir(parents=True)
    for i in range(count):
        pixels = random.randint(0, 60, [(128, 192, 3), (120, 180, 3)][i % 2]).astype(np.uint8)
        left, top, width, height = random.randint([4, 4, 44, 44], [110, 50, 64, 64])
        pixels[top : top + height, left : left + width] += 180
        boxes.append((left, top, left + width, top + height))
        Image.fromarray(pixels).save(f"{folder}/images/{i:03}.png")
        edges = " ".join(map(str, boxes[-1]))
        Path(f"{folder}/labels/{i:03}.txt").write_text(f"car 0 0 0 {edges} 1 1 1 0 0 9 0\n")
    return boxes


@pytest.mark.slow
def test_the_small_config_learns_and_boxes_come_back_in_original_pixels():
    write_rectangles("set/train", 100, 0)
    boxes = write_rectangles("set/val", 45, 1)
    config = ROOT / "configs/kitti-small.ini"
    settings = ["data.train=set", "data.shape=3x64x96", "train.val_every=0", "run.threads=1"]
    run = train(config, *settings, train_steps=400)
    val = run.summary["val"]
    assert val["samples"] == 45 and val["truths"]["Car"]["moderate"] == 45
    assert val["ap"]["Car"]["moderate"] > 85

    frames = sorted(Path("set/val/images").iterdir())
    done = trainer("predict", config, *settings, "--weights", run.file, "--draw", "drawn", *frames)
    hits = 0
    for line, frame, truth in zip(done.stdout.splitlines(), frames, boxes, strict=True):
        drawn = np.asarray(Image.open(Path("drawn", frame.name)))
        changed = (drawn != np.asarray(Image.open(frame))).any(axis=2)
        for found in json.loads(line)["boxes"]:
            assert found["class"] == "Car" and 0.5 <= found["score"] <= 1
            left, top, right, bottom = (found[k] for k in ("left", "top", "right", "bottom"))
            hits += overlap((left, top, right, bottom), truth) > 0.7
            columns = np.flatnonzero(changed[round((top + bottom) / 2)])
            assert abs(columns - left).min() <= 2 and abs(columns - right).min() <= 2
    assert hits >= 38


def test_scores_for_each_class_agree_on_any_rank_count(detector):
    classes = "detect.classes=Car,Pedestrian"
    run = train(detector, classes, train_exact_grain=2)
    val = run.summary["val"]
    assert val["samples"] == 5 and 0 <= val["digits_map"] <= 100
    assert {name: list(ap) for name, ap in val["ap"].items()} == {
        name: ["easy", "moderate", "hard"] for name in ("Car", "Pedestrian")
    }
    arguments = ["eval", detector, classes, "train.exact_grain=2", "--weights", run.file, "--json"]
    assert json.loads(trainer(*arguments, ranks=4).stdout) == val


def test_drawing_never_overwrites_its_input(detector):
    run = train(detector)
    Image.new("RGB", (50, 40)).save("frame.png")
    arguments = ["predict", detector, "--weights", run.file, "frame.png", "--draw"]
    assert "would overwrite" in trainer(*arguments, ".", status=2).stderr
    trainer(*arguments, "new/boxes.png")
    assert Image.open("new/boxes.png").size == (50, 40)


def test_the_digits_recipe_runs_and_says_that_its_data_is_generated(scenes):
    settings = {"data_train": scenes, "data_shape": "3x32x96", "train_steps": 2}
    run = train(ROOT / "configs/kitti.ini", ranks=2, train_val_every=0, **settings)
    assert "10 generated (NOT REAL) samples" in run.output and "needs pretrained" in run.output
    assert (run.summary["parameter_count"], run.summary["global_batch"]) == (5_978_677, 10)
    assert run.weights["inception_5b/pool_proj.weight"].shape == (128, 832, 1, 1)


@pytest.mark.real_data
@pytest.mark.skipif(not REAL_FRAMES.exists(), reason="the real KITTI frames are not here")
def test_real_frames(detector):
    run = train(detector, ranks=2, data_train=REAL_FRAMES, data_val=REAL_FRAMES, train_steps=19)
    assert "NOT REAL" not in run.output and "215 Car" in run.output
    assert run.summary["val"]["samples"] == 76
    assert np.mean(run.series("loss_coverage")[-3:]) < run.series("loss_coverage")[0]
