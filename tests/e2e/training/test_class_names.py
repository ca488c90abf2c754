"""Class names stay with the weights, and predict and eval see an image alike."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import train, trainer, write_config
from PIL import Image

NAMES = ["007", 'a, "b" \\ c', "été"]
CONFIG = """
[data]
format = folder
train = train
val = val
shape = 3x8x8
[train]
batch_size = 6
steps = 8
[optimizer]
lr = 0.02
[layer out]
type = linear
"""


def write_images(folder, count, channel):
    """Noise, in which one channel is brighter."""
    Path(folder).mkdir(parents=True)
    random = np.random.RandomState(count + channel)
    for i in range(count):
        pixels = random.randint(0, 100, (8, 8, 3)) + 150 * np.eye(3)[channel]
        Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/{i}.png")


@pytest.fixture
def config(scratch):
    for channel, name in enumerate(NAMES):
        write_images(f"train/{name}", 2, channel)
        write_images(f"val/{name}", 3 + channel, channel)
    return write_config(CONFIG)


def read_metadata(path):
    data = Path(path).read_bytes()
    (size,) = struct.unpack_from("<Q", data)
    return json.loads(data[8 : 8 + size])["__metadata__"]


def score(config, run, *extra, ranks=1):
    done = trainer("eval", config, "--weights", run.file, "--json", *extra, ranks=ranks)
    return json.loads(done.stdout)


def test_predict_names_the_class_with_no_data(config):
    run = train(config, run_checkpoint_every=8)
    assert run.summary["val"]["per_class_samples"] == dict(zip(NAMES, [3, 4, 5], strict=True))
    for path in [run.file, run.folder / "checkpoints/step-00000008.safetensors"]:
        assert json.loads(read_metadata(path)["class_names"]) == NAMES
    images = [shutil.copy(f"val/{name}/0.png", f"{i}.png") for i, name in enumerate(NAMES)]
    shutil.rmtree("train")
    shutil.rmtree("val")
    gone = "data.class_names=train/names.txt"
    lines = trainer("predict", config, gone, "--weights", run.file, *images).stdout.splitlines()
    assert [json.loads(line)["class"] for line in lines] == NAMES

    damaged = Path("damaged.safetensors")
    damaged.write_bytes(run.file.read_bytes().replace(b'\\"007\\"', b"1234567"))
    errors = trainer("predict", config, "--weights", damaged, images[0], status=2).stderr
    assert "damaged.safetensors: its class_names are damaged" in errors


def test_a_set_without_names_adds_nothing_to_the_file_and_predicts_an_index(noisy):
    run = train(noisy, train_steps=1, train_class_weights="balanced")
    assert not {"class_names", "data.resize"} & set(read_metadata(run.file))
    Image.new("RGB", (4, 4)).save("a.png")
    arguments = ["predict", noisy, "--weights", run.file, "a.png"]
    line = json.loads(trainer(*arguments).stdout)
    assert line["class"] == str(np.argmax(line["scores"]))
    Path("names.txt").write_text("".join(f"kind {c}\n" for c in range(10)))
    named = json.loads(trainer(*arguments, "data.class_names=names.txt").stdout)
    assert named["class"] == f"kind {line['class']}"


def test_eval_matches_classes_by_name(config):
    order = Path("order.txt")
    order.write_text("\n".join(reversed(NAMES)))
    run = train(config, data_class_names=order)
    whole = run.summary["val"]
    assert whole["accuracy"] == 1 and list(whole["per_class_accuracy"]) == NAMES[::-1]
    assert score(config, run) == whole
    order.write_text("\n".join(NAMES))
    arguments = ["eval", config, "--weights", run.file]
    assert (
        "class 0 in the weights"
        in trainer(*arguments, f"data.class_names={order}", status=2).stderr
    )

    shutil.rmtree("train")
    shutil.rmtree("val/007")
    part = score(config, run)
    assert part["per_class_accuracy"] == dict.fromkeys(NAMES[1:], 1)

    write_images("val/stranger", 1, 0)
    assert "stranger" in trainer(*arguments, status=2).stderr


def test_fine_tuning_says_when_the_names_have_changed(config):
    first = train(config)
    assert "other names" not in train(config, model_weights=first.file).output
    for part in ("train", "val"):
        Path(part, NAMES[2]).rename(f"{part}/winter")
    second = train(config, model_weights=first.file)
    assert 'class 2 was "été" and is now "winter"' in second.output
    assert json.loads(read_metadata(second.file)["class_names"])[2] == "winter"


def test_predict_prepares_an_image_as_validation_does(config):
    """The JPEG is turned, and large enough to be decoded at a smaller scale."""
    shutil.rmtree("val")
    Path("val/007").mkdir(parents=True)
    pixels = np.random.RandomState(1).randint(0, 256, (12, 20, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).resize((200, 120), Image.NEAREST).save("val/007/a.jpg", exif=exif)
    run = train(config, data_resize=10)
    arguments = ["predict", config, "--weights", run.file, "val/007/a.jpg"]
    same, other = trainer(*arguments, "data.resize=10"), trainer(*arguments)
    wanted = pytest.approx(np.exp(-run.summary["val"]["loss"]), rel=1e-5)
    assert json.loads(same.stdout)["scores"][0] == wanted and "Warning" not in same.stderr
    assert json.loads(other.stdout)["scores"][0] != wanted
    assert "data.resize is 0, but these weights were trained with 10" in other.stderr


def test_unreadable_validation_images_are_left_out_and_counted(config):
    run = train(config)
    Path("val/007/00.png").write_bytes(b"not an image")
    skip = "data.bad_samples=skip"
    val = score(config, run, skip, ranks=2)
    assert val.pop("skipped") == 1
    assert val.pop("loss") == pytest.approx(run.summary["val"]["loss"], rel=1e-6)
    assert val == {key: value for key, value in run.summary["val"].items() if key != "loss"}

    # Neither rank alone meets more than half.
    shutil.rmtree("val")
    write_images("val/007", 6, 0)
    for path in Path("val").glob("*/*.png"):
        path.write_bytes(b"not an image")
    errors = trainer("eval", config, "--weights", run.file, skip, ranks=2, status=2).stderr
    assert errors.count("6 of the 6 validation images cannot be read") == 1


def test_a_detector_leaves_out_an_unreadable_frame(detector, scenes):
    shutil.copytree(scenes, "own")
    run = train(detector, data_train="own", train_steps=1)
    image = min(Path("own/val").glob("*/*.png"))
    image.write_bytes(image.read_bytes()[:200])
    skipping = score(detector, run, "data.train=own", "data.bad_samples=skip")
    for path in Path("own/val").glob(f"*/{image.stem}.*"):
        path.unlink()
    without = score(detector, run, "data.train=own")
    assert (skipping["samples"], skipping["skipped"]) == (4, 1)
    assert skipping["truths"] == without["truths"] != run.summary["val"]["truths"]
    assert skipping["loss"] == pytest.approx(without["loss"], rel=1e-6)
