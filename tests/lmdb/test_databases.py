"""Finding, checking and caching databases for classification."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from databases import encoded_datum, field, fields, float_datum, raw_datum, write_database
from harness import ENVIRONMENT, UNFITTED_BYTES, command, train, trainer
from inputs import linear, noise
from PIL import Image
from planning import REPORT_PEAK

pytestmark = pytest.mark.usefixtures("scratch")

PICTURES = noise(12, 6, 5, 3)
LONGER = ["data.std=255", "data.shuffle=true", "train.steps=6", "optimizer.lr=0.1"]


def records(datum=raw_datum, pictures=PICTURES):
    return [datum(pixels, i % 3) for i, pixels in enumerate(pictures)]


def check(*settings, status=0):
    return json.loads(trainer("check", linear(), "--json", *settings, status=status).stdout)


def test_every_way_to_store_the_pictures_trains_as_their_list_does():
    for i, pixels in enumerate(PICTURES):
        Image.fromarray(pixels).save(f"{i}.png")
    Path("list").write_text("".join(f"{i}.png {i % 3}\n" for i in range(12)))
    wanted = train(linear(), *LONGER, data_format="list", data_train="list", data_shape="3x6x5")
    write_database("db", records())
    shutil.copy(write_database("encoded", records(encoded_datum)), "one file")
    write_database("bare", map(raw_datum, PICTURES))
    kinds = (lambda n: field(5, n), lambda n: float_datum([[[n]]]), lambda n: field(4, bytes([n])))
    write_database("labels", [kinds[i // 4](i % 3) for i in range(12)])
    disk = {"data_cache": "disk", "data_cache_dir": "cache"}
    for settings in (
        {"data_train": "db/data.mdb"},
        {"data_train": "one file", "data_cache": "memory"},
        {"data_train": "bare", "data_train_labels": "labels"},
        disk,
        disk,
    ):
        assert train(linear(), *LONGER, **settings).results == wanted.results
    assert len(list(Path("cache").glob("*/*/*"))) == 12

    shutil.rmtree("db")
    write_database("db", records(pictures=255 - PICTURES))
    assert train(linear(), *LONGER, **disk).results == train(linear(), *LONGER).results


def test_a_digits_folder_gives_both_sets_and_the_names():
    write_database("job/train_db", records())
    write_database("job/val_db", records(pictures=noise(2, 6, 5, 3)))
    Path("job/labels.txt").write_bytes(b"\xef\xbb\xbfant\r\nbee\r\ncow\r\ndog\r\n")
    found = check("data.train=job")
    assert found["class_names"] == ["ant", "bee", "cow", "dog"]
    assert [found[s]["class_counts"] for s in ("train", "val")] == [[4, 4, 4, 0], [1, 1, 0, 0]]
    assert check("data.train=job/train_db", "data.val=job") == found

    Path("job/labels.txt").write_text("ant\nbee\n")
    errors = trainer(linear(), "data.train=job", status=2).stderr
    assert "train_db/data.mdb, key 00000002: the label is 2, but" in errors


def test_a_plan_needs_no_data():
    settings = ["data.crop=8", "data.mean_image=mean", "model.classes=2", "--json"]
    plan = json.loads(trainer("plan", linear(), *settings).stdout)
    assert plan["parameter_count"] == 2 * 3 * 8 * 8


def test_damaged_records_stop_a_run_or_are_skipped_and_check_lists_them():
    damaged = records()
    damaged[0] = damaged[0][:-9]
    damaged[5] = fields(4, b"\x89PNG and no more", 1, None, True)
    damaged[7] = float_datum(np.full((3, 6, 5), 0.5), 1)
    write_database("db", damaged)
    errors = trainer(linear(), ranks=2, status=2).stderr
    assert errors.count("db/data.mdb, key 00000000: is not a Caffe Datum, or is damaged") == 1
    (problem,) = check(status=2)["problems"]
    assert problem["kind"] == "bad_image"
    keys = [message.split(", key ")[1][:8] for message in problem["messages"]]
    assert keys == ["00000000", "00000005", "00000007"]
    assert "holds 0.5, and a pixel is a whole number" in problem["messages"][2]
    run = train(linear(), *LONGER, data_bad_samples="skip", data_val="db")
    assert run.summary["val"]["samples"] == 9


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (b"\xff\xd8\xff\xe0 a JPEG file", "key \\x00k: is a bare image file"),
        (field(1, raw_datum(PICTURES[0], 1)), "is not a Caffe Datum"),
        (fields(1, 4, 1, 1, b"rgba", 0), "is 4x1x1; store pictures with 1 or 3 channels"),
        (fields(1, 3, 2, 2, bytes(48), 0), "is 3x2x2, but has 48 bytes and not 12"),
        (raw_datum(PICTURES[0]), "no record has a label"),
        (raw_datum(PICTURES[0], -1), 'the label "-1" is not a class number'),
    ],
    ids=["file", "nested", "alpha", "floats as bytes", "unlabelled", "negative"],
)
def test_a_wrong_kind_of_record_is_named(record, message):
    write_database("db", {b"\0k": record})
    errors = trainer(linear(), status=2).stderr
    assert "db/data.mdb" in errors and message in errors


def test_what_is_no_whole_database_is_refused():
    whole = write_database("db", records(pictures=noise(5, 40, 40, 3))).read_bytes()
    write_database("empty", [])
    Path("level").mkdir()
    Path("level/CURRENT").write_text("MANIFEST-000002\n")
    os.mkfifo("pipe")
    cases = {"empty": "has 0 records", "level": "is a LevelDB", ".": "has no data.mdb"}
    cases |= {"pipe": "not a plain file", "job.ini": "is not an LMDB", "lost": "cannot open"}
    for size in (0, 4096, len(whole) // 2, len(whole) - 1):
        Path(f"cut{size}").write_bytes(whole[:size])
        cases[f"cut{size}"] = "cut short" if size else "is empty"
    config = linear()
    for path, message in cases.items():
        errors = trainer(config, f"data.train={path}", status=2).stderr
        assert errors.startswith(f"trainer: {Path(path).resolve()}") and message in errors


def test_a_run_continues_on_a_moved_database_and_not_on_other_pictures():
    write_database("db", records())
    run = train(linear(), *LONGER, run_checkpoint_every=2)
    wanted = run.results
    run.interrupt(after_step=4)
    Path("db").rename("moved")
    write_database("db", records(pictures=255 - PICTURES))
    assert "other training files" in trainer(run.folder / "config.ini", status=2).stderr
    trainer(run.folder / "config.ini", "data.train=moved")
    assert run.results == wanted


@pytest.mark.slow
def test_a_database_far_larger_than_the_plan_stays_out_of_memory():
    """Records this small lie among their keys, so that opening touches every page."""
    write_database("db", records(pictures=noise(3, 36, 36)) * 25_000)
    settings = [linear(), "train.batch_size=500", "train.steps=150", "optimizer.lr=1e-7"]
    plan = json.loads(trainer("plan", *settings, "--json").stdout)
    planned = plan["host_bytes"] + plan["device_bytes"]["total"] + UNFITTED_BYTES
    assert Path("db/data.mdb").stat().st_size > 2 * planned
    measuring = [sys.executable, "-c", REPORT_PEAK, *command(*settings)]
    peak = int(subprocess.check_output(measuring, env=ENVIRONMENT))
    assert peak < 1.05 * planned
