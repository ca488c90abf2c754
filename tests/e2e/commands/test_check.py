"""trainer check."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ENVIRONMENT, ROOT, command, train, trainer, write_config, write_idx
from PIL import Image

CLASSIFIER = """
[data]
format = folder
train = pets
shape = 3x8x8
[train]
batch_size = 4
steps = 1
[layer out]
type = linear
"""


def picture(path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(list(str(path).encode())).integers(0, 256, (20, 40, 3), np.uint8)
    Image.fromarray(noise).save(path, **options)


def cut_in_half(path):
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[: len(data) // 2])


@pytest.fixture
def pets(scratch):
    for folder, count in (("train/cat", 3), ("train/dog", 5), ("val/dog", 2)):
        for i in range(count):
            picture(f"pets/{folder}/{i}.jpg")
    return write_config(CLASSIFIER)


def check(*arguments, **options):
    report = json.loads(trainer("check", *arguments, "--json", **options).stdout)
    return report, {group["kind"]: group for group in report["problems"]}


def totals(problems):
    return {kind: (group["count"], group["stopping"]) for kind, group in problems.items()}


def test_a_clean_job_is_counted_and_nothing_is_written(pets):
    turned = Image.Exif()
    turned[0x0112] = 6
    picture("pets/train/cat/turned.jpg", exif=turned)
    before = sorted(Path().rglob("*"))
    report, problems = check(pets)
    assert report["ok"] and not problems and report["device_bytes"] > 0
    assert report["class_names"] == ["cat", "dog"]
    assert (report["train"]["class_counts"], report["val"]["class_counts"]) == ([4, 5], [0, 2])
    assert (report["train"]["rotated"], report["val"]["rotated"]) == (1, 0)
    lines = [line.split() for line in trainer("check", pets).stdout.splitlines()]
    assert ["1", "5", "2", "dog"] in lines and lines[-1] == ["No", "problems."]
    assert sorted(Path().rglob("*")) == before


def test_all_problems_are_listed_at_once_on_any_number_of_ranks(pets):
    cut_in_half("pets/train/dog/3.jpg")
    Path("pets/val/dog/1.jpg").write_text("<html>")
    Path("pets/train/cat/notes.txt").touch()
    Path("pets/train/emu").mkdir()
    picture("pets/val/fox/0.jpg")
    shutil.copy("pets/train/dog/0.jpg", "pets/val/dog/copy.jpg")
    shutil.copy("pets/train/cat/1.jpg", "pets/train/dog/copy.jpg")
    Path("file").touch()
    settings = ["run.output=file/run", "run.memory_limit=1KiB", "model.weights=none.safetensors"]
    report, problems = check(pets, *settings, "run.threads=1", "data.workers=3", status=2)
    assert not report["ok"]
    assert totals(problems) == {
        "setup": (3, 3),
        "bad_label": (1, 1),
        "bad_image": (2, 2),
        "empty_class": (1, 1),
        "in_both_sets": (1, 0),
        "two_labels": (1, 0),
        "ignored_file": (1, 0),
    }
    done = trainer("check", pets, *settings, ranks=2, status=2)
    assert "7 problems would stop a run" in done.stderr
    for kind in problems.keys() - {"setup"}:
        assert all(done.stdout.count(message) == 1 for message in problems[kind]["messages"])
    assert "train/dog/3.jpg" in done.stdout and "val/dog/1.jpg" in done.stdout


def test_a_problem_of_another_rank_is_listed(pets):
    second = command("check", pets, "--json", "run.memory_limit=1KiB", ranks=2)
    second = second[second.index("-np") + 2 :]
    first = command("check", pets, "--json", ranks=2)
    first[first.index("-np") + 1] = "1"
    done = subprocess.run(
        [*first, ":", "-np", "1", *second], env=ENVIRONMENT, capture_output=True, timeout=60
    )
    (problem,) = json.loads(done.stdout)["problems"]
    assert done.returncode == 2 and problem["messages"][0].startswith("rank 1: ")


def test_the_exit_status_says_whether_a_run_would_stop(pets):
    cut_in_half("pets/train/dog/3.jpg")
    rows = [f"{path},{path.parent.name}" for path in sorted(Path("pets/train").glob("*/*"))]
    Path("t.csv").write_text("\n".join(["image,label", *rows, "gone.jpg,cat"]))
    table = [pets, "data.format=csv", "data.train=t.csv", "train.steps=3"]
    assert totals(check(*table, status=2)[1]) == {"missing_file": (1, 1), "bad_image": (1, 1)}
    trainer(*table, status=2)
    table.append("data.bad_samples=skip")
    assert totals(check(*table)[1]) == {"missing_file": (1, 0), "bad_image": (1, 0)}
    run = train(*table)
    table.append(f"run.output={run.folder}")
    assert "holds this run, finished" in trainer("check", *table).stdout
    assert "other settings" in trainer("check", *table, "train.seed=1", status=2).stdout
    check(*table, "train.seed=1", "--fresh")


def test_at_most_half_of_a_set_may_be_skipped(pets):
    for i in range(4):
        cut_in_half(f"pets/train/dog/{i}.jpg")
    assert totals(check(pets, "data.bad_samples=skip")[1]) == {"bad_image": (4, 0)}
    cut_in_half("pets/train/dog/4.jpg")
    _, problems = check(pets, "data.bad_samples=skip", status=2)
    assert "5 of its 8 images" in problems["setup"]["messages"][0]


def test_a_checkpoint_must_fit_the_data(pets):
    job = [pets, "train.steps=2", "run.checkpoint_every=1"]
    run = train(*job)
    run.interrupt(after_step=1)
    job.append(f"run.output={run.folder}")
    assert "would continue" in trainer("check", *job).stdout
    Path("pets/train/dog/4.jpg").rename("pets/train/cat/4.jpg")
    output = trainer("check", *job, status=2).stdout
    assert "other training files" in output and "would continue" not in output


def test_classes_are_named_and_missing_ones_warned_of(pets):
    output = train(pets).output
    assert "Classes  cat, dog\n" in output and "Warning" not in output
    job = [pets, "data.train=pets/train", "data.limit=3"]
    output = train(*job).output
    assert "of one class" in output and "cannot be learnt: 1 (dog)." in output
    output = trainer("check", *job).stdout
    assert "only one class" in output and "class 1 (dog) has no" in output
    assert ["Val", "none"] in [line.split() for line in output.splitlines()]


def test_long_lists_of_problems_are_cut_but_counted(pets):
    lines = ["pets/val/dog/0.jpg 0", "pets/val/dog/1.jpg 2", "unlabelled.jpg"]
    Path("t.txt").write_text("\n".join(lines + [f"gone/{i}.jpg 0" for i in range(150)]))
    job = [pets, "data.format=list", "data.train=t.txt", "data.val=none.txt"]
    report, problems = check(*job, status=2)
    assert totals(problems) == {
        "setup": (1, 1),
        "bad_label": (1, 1),
        "missing_file": (150, 150),
        "empty_class": (1, 0),
    }
    assert len(problems["missing_file"]["messages"]) == 100
    assert report["train"]["class_counts"] == [1, 0, 1] and report["val"] is None
    assert "and 130 more" in trainer("check", *job, status=2).stdout


def test_idx_labels_and_copies(pets):
    images = np.arange(5 * 4).reshape(5, 2, 2)
    write_idx("a", images[:4], np.array([9, 1, 7, 0]))
    write_idx("b", images[3:], np.array([1, 0]))
    sets = ["data.format=idx", "data.train=a-images-idx3-ubyte", "data.val=b-images-idx3-ubyte"]
    report, problems = check(pets, *sets, "model.classes=2", status=2)
    assert report["train"]["class_counts"] == [1, 1]
    assert totals(problems) == {"bad_label": (2, 2), "in_both_sets": (1, 0)}
    assert "as training sample 1," in problems["in_both_sets"]["messages"][0]


def test_kitti_boxes_are_counted_and_bad_ones_named(detector):
    def line(kind, box):
        return f"{kind} 0 0 0 {box} 1 1 1 0 0 9 0\n"

    labels = [
        line("car", "1 2 30 18") + line("Car", "30 2 10 18") + line("DontCare", "0 0 9 9"),
        "Car 1 2\n" + line("CAR", "5 5 20 15"),
        None,
    ]
    Path("set/labels").mkdir(parents=True)
    for i, text in enumerate(labels):
        picture(f"set/images/{i}.png")
        if text:
            Path(f"set/labels/{i}.txt").write_text(text)
    cut_in_half("set/images/1.png")
    report, problems = check(detector, "data.train=set", status=2)
    assert report["train"]["class_counts"] == [2]
    assert totals(problems) == {"bad_label": (3, 3), "bad_image": (1, 1)}
    reversed_box = "0.txt:2: the box's right edge (10) is less than its left edge (30)"
    assert reversed_box in problems["bad_label"]["messages"][0]
    assert reversed_box in trainer(detector, "data.train=set", status=2).stderr


def test_a_named_model_brings_its_shape(pets):
    config = write_config(
        "[model]\nname = efficientnet_b1\n[data]\nformat = folder\ntrain = pets\n"
        "[train]\nbatch_size = 1\nsteps = 1\n",
        "named.ini",
    )
    assert check(config)[0] == check(config, "data.shape=3x240x240")[0]


@pytest.mark.real_data
def test_real_class_folders(pets):
    archive = ROOT.parent / "shared/data/cifar10-sample/cifar10-sample.tar.gz"
    if not archive.exists():
        pytest.skip("no ../shared/data")
    shutil.unpack_archive(archive)
    report, _ = check(pets, "data.train=cifar10-sample")
    assert report["train"]["class_counts"] == [500] * 10
    assert report["val"]["class_counts"] == [100] * 10
