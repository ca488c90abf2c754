"""The planned memory against the peak that the operating system reports."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ENVIRONMENT, UNFITTED_BYTES, Run, command, overrides, trainer, write_config
from pictures import photo, save
from planning import REPORT_PEAK

pytestmark = pytest.mark.slow

COMMON = """
[train]
batch_size = 2
steps = 2
[optimizer]
type = sgd
lr = 0.00001
[run]
threads = 1
output = run
[data]
format = synthetic
workers = 2
"""
LINEAR = "[layer {}]\ntype = linear\nchannels = {}\n"
TINY = """
[layer conv]
type = conv
channels = 4
kernel = 8
stride = 8
[layer pool]
type = global_pool
"""


def layers(text):
    return write_config("[model]\nname = layers\n" + COMMON + text)


def plan(config, ranks=1, **settings):
    done = trainer("plan", config, *overrides(settings), "--ranks", ranks, "--json")
    return json.loads(done.stdout)


def assert_planned(config, ranks=1, **settings):
    figures = plan(config, ranks, **settings)
    measuring = [sys.executable, "-c", REPORT_PEAK]
    done = subprocess.run(
        measuring + command(config, *overrides(settings), ranks=ranks),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    peak = int(done.stdout)
    assert peak > 100e6
    planned = figures["device_bytes"]["total"] + figures["host_bytes"]
    assert abs(planned - peak) <= max(0.05 * peak, UNFITTED_BYTES)
    return done.stderr


def test_a_convolutional_network(scratch):
    assert_planned(write_config(COMMON), model_name="resnet18", data_shape="3x64x64")


def test_saving_summing_and_resuming_hold_no_copy_of_the_state(scratch):
    config = layers(LINEAR.format("a", 2048) + LINEAR.format("b", 10))
    settings = {"data_shape": "3x32x32", "optimizer_type": "adam", "run_checkpoint_every": 1}
    assert_planned(config, ranks=2, **settings)
    Run(Path("run"), "").interrupt(after_step=1)
    assert "continuing after step 1" in assert_planned(config, ranks=2, **settings)


def test_matrix_products_do_not_grow_the_heap(scratch):
    config = layers(LINEAR.format("a", 24000) + LINEAR.format("b", 10))
    assert_planned(config, data_shape="1x12x12", train_batch_size=512, train_steps=6)


def write_photos(count, size, **options):
    """Every other one is half as wide."""
    first = [
        save(photo(size[0] // (1 + n), size[1]), f"images/{n}/0.jpg", **options) for n in range(2)
    ]
    for n in range(2, count):
        os.link(first[n % 2], f"images/{n % 2}/{n}.jpg")


FILES = {"data_format": "folder", "data_train": "images", "data_shape": "3x224x224"}


def test_a_memory_cache_of_mixed_sizes(scratch):
    write_photos(120, (1000, 600))
    settings = dict(FILES, train_batch_size=8, train_steps=15, data_val_fraction=0.1)
    config = layers(TINY + LINEAR.format("head", 2))
    assert_planned(config, data_cache="memory", **settings)


def test_reading_a_long_table_can_be_the_peak(scratch):
    write_photos(400, (32, 32))
    rows = (f"images/{n % 2}/{n if n > 1 else 0}.jpg,{n % 2},{'x' * 250_000}\n" for n in range(400))
    with open("table.csv", "w") as table:
        table.write("image,label,notes\n")
        table.writelines(rows)
    config = layers(TINY + LINEAR.format("head", 2))
    assert_planned(config, data_format="csv", data_train="table.csv", data_shape="3x32x32")


def test_a_survey_of_files_is_repeatable_and_passes_over_bad_ones(scratch):
    write_photos(600, (400, 200), progressive=True, subsampling=0)
    Path("images/0/empty.jpg").touch()
    config = layers(TINY + LINEAR.format("head", 2))
    settings = dict(FILES, train_steps=1000, data_cache="memory")
    parts = plan(config, **settings)["host_parts"]
    assert parts == plan(config, **settings)["host_parts"]
    assert parts["cache"] == pytest.approx(600 * 300 * 200 * 3, rel=0.05)
    # For each worker: the pixels, and two bytes for each of their coefficients.
    synthetic = plan(config, data_shape="3x224x224", model_classes=2)["host_parts"]
    decoding = parts["prefetch"] - synthetic["prefetch"]
    assert decoding == pytest.approx(2 * 3 * 400 * 200 * 3, rel=0.1)
