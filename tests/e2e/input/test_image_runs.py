"""Runs on damaged and rotated files."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import train, trainer, write_config
from pictures import exif, photo, save
from PIL import Image

CLASSIFIER = """
[data]
format = folder
train = set
val = set
shape = 3x8x8
resize = 10
[augment]
resized_crop = true
flip = true
brightness = 0.2
pad = 1
[train]
batch_size = 20
exact_grain = 5
epochs = 2
[layer out]
type = linear
"""


@pytest.fixture
def cut_set():
    """One JPEG of 100 has lost its second half."""
    for index in range(100):
        save(photo(48, 80, index), f"set/{'ab'[index % 2]}/{index}.jpg", quality=95)
    victim = Path("set/b/37.jpg")
    victim.write_bytes(victim.read_bytes()[: victim.stat().st_size // 2])
    return write_config(CLASSIFIER)


def test_a_cut_jpeg_stops_all_ranks(cut_set):
    done = trainer(cut_set, "run.output=out", ranks=2, status=2)
    assert "set/b/37.jpg: damaged" in done.stderr
    assert not Path("out/model.safetensors").exists()


@pytest.mark.parametrize("cure", ["replace", "skip"])
def test_either_cure_for_a_bad_file_lets_the_run_continue(cut_set, cure):
    victim = Path("set/b/37.jpg")
    cut = victim.read_bytes()
    save(photo(48, 80), victim)
    run = train(cut_set, run_checkpoint_every=5)
    run.interrupt(after_step=5)
    victim.write_bytes(cut)
    arguments = [cut_set, f"run.output={run.folder}", "run.checkpoint_every=5"]
    assert "; replace it, or set data.bad_samples = skip" in trainer(*arguments, status=2).stderr
    if cure == "replace":
        save(photo(48, 80, 1), victim)
    else:
        arguments.append("data.bad_samples=skip")
    trainer(*arguments)
    assert run.summary["steps"] == 10


def test_predict_shrinks_jpegs_only_for_formats_that_train_on_shrunk_ones():
    for index in range(2):
        save(photo(200, 160, index, grain=60), f"set/{index}/0.jpg")
    with Image.open("set/0/0.jpg") as file:
        file.save("full.png")
    config = write_config(CLASSIFIER)
    run = train(config)

    def scores(*settings):
        files = ["--weights", run.file, "set/0/0.jpg", "full.png"]
        lines = trainer("predict", config, *settings, *files).stdout.splitlines()
        return [json.loads(line)["scores"] for line in lines]

    jpeg, png = scores("data.format=idx")
    assert jpeg == png
    shrunk, same = scores()
    assert shrunk != png == same


def test_a_cut_jpeg_is_skipped_alike_on_any_split(cut_set):
    done = trainer(cut_set, "run.output=out", "data.bad_samples=skip", ranks=2)
    # Each rank names it at most once for each of the two sets.
    assert 2 <= done.stderr.count("set/b/37.jpg: damaged") <= 4
    # With no half to show, the weights can only be the same if the half was never used.
    Path("set/b/37.jpg").write_bytes(b"<html>")
    other = train(cut_set, data_bad_samples="skip", data_cache="memory", data_workers=3)
    assert other.file.read_bytes() == Path("out/model.safetensors").read_bytes()
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["steps"] == 10
    assert summary["val"]["samples"] == other.summary["val"]["samples"] == 99


def test_a_classifier_sees_rotated_files_upright_in_training_and_prediction():
    for index in range(4):
        upright, name = photo(20, 40, index), f"{'ab'[index % 2]}/{index}.png"
        save(upright, f"set/{name}")
        save(upright.transpose(Image.ROTATE_90), f"turned/{name}", exif=exif(6))
    config = write_config(CLASSIFIER)
    plain, turned = train(config), train(config, data_train="turned", data_val="turned")
    assert turned.results == plain.results

    paths = sorted(Path("turned").glob("*/*"))
    done = trainer("predict", config, "--weights", plain.file, *paths)
    scores = np.array([json.loads(line)["scores"] for line in done.stdout.splitlines()])
    loss = -np.log(scores[range(4), [0, 0, 1, 1]]).mean()
    assert loss == pytest.approx(plain.summary["val"]["loss"], rel=1e-4)


def test_a_detector_keeps_the_stored_pixels_under_their_box(detector):
    frame = photo(40, 20)
    frame.paste((255, 0, 0), (22, 4, 36, 16))
    runs, boxes = [], []
    for name, options in (("plain", {}), ("tagged", {"exif": exif(6)})):
        path = save(frame, f"{name}/images/0.jpg", **options)
        Path(f"{name}/labels").mkdir()
        Path(f"{name}/labels/0.txt").write_text("Car 0 0 0 22 4 36 16 1 1 1 0 0 9 0\n")
        runs.append(train(detector, data_train=name, data_shape="3x32x48", train_steps=2))
        settings = ["data.shape=3x32x48", "detect.threshold=0.001", "--weights", runs[0].file]
        boxes.append(json.loads(trainer("predict", detector, *settings, path).stdout)["boxes"])
    assert runs[0].results == runs[1].results
    assert boxes[0] == boxes[1] != []
