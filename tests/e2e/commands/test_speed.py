"""Verdicts, the automatic K and `trainer bench`.

Where a verdict is asserted, the work on its two sides differs by far more than ten times, so that
it holds on any machine under any load."""

import io
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same_weights, train, trainer, write_config, write_idx
from PIL import Image

TINY_MODEL = """
[data]
format = folder
train = {folder}
shape = 3x8x8
[train]
batch_size = 4
epochs = 2
[layer out]
type = linear
"""

# About 0.7 billion multiplications for each sample, forward alone.
HEAVY_MODEL = TINY_MODEL.replace(
    "[layer out]",
    "[layer wide]\ntype = conv\nchannels = 64\nkernel = 1\npad = 64\n"
    "[layer deep]\ntype = conv\nchannels = 64\nkernel = 3\n"
    "[layer pool]\ntype = global_pool\n[layer out]",
)

# With one slot nothing is decoded ahead, so a stall elsewhere cannot hide the decoding.
NO_LEAD = {"data_prefetch": 1, "train_batch_size": 8}


def jpeg(side, **options):
    """Noise, which no scaled decoding makes cheap."""
    pixels = np.random.RandomState(0).randint(0, 256, (side, side, 3), np.uint8)
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "JPEG", quality=95, **options)
    return data.getvalue()


def job(model, files):
    for i, data in enumerate(files):
        path = Path(f"set/{2 * i // len(files)}/{i:02}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return write_config(model.format(folder=Path("set").resolve()))


@pytest.fixture(scope="module")
def large():
    return jpeg(800, progressive=True)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.slow
def test_a_starved_run_says_so(large, ranks):
    run = train(job(TINY_MODEL, [large] * 8), ranks=ranks, **NO_LEAD)
    summary = run.summary
    assert summary["bottleneck"] == "input" and summary["input_wait_fraction"] > 0.5
    share = round(100 * summary["time_fractions"]["input"])
    assert summary["verdict"].startswith(f"input-bound: {share}% of the time ")
    assert "try data.cache=memory" in summary["verdict"] and summary["verdict"] in run.output
    assert [epoch["epoch"] for epoch in summary["epoch_times"]] == [1, 2]
    assert run.output.count("input-bound") == 3


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.slow
def test_a_compute_bound_run_does_not(ranks):
    run = train(job(HEAVY_MODEL, [jpeg(8)] * 16), ranks=ranks, train_batch_size=16)
    assert run.summary["bottleneck"] == "compute"
    assert run.summary["verdict"].startswith("compute-bound: ")
    assert "input-bound" not in run.output


def test_the_trial_pass_changes_no_result():
    """Two threads and 64 workers do not fit the cores, so it runs; with IDX files it never does."""
    pixels = np.random.RandomState(0).randint(0, 256, (8, 8, 8), np.uint8)
    pictures = [io.BytesIO() for _ in pixels]
    for values, picture in zip(pixels, pictures, strict=True):
        Image.fromarray(values).save(picture, "PNG")
    model = TINY_MODEL.replace("[layer out]", "[layer norm]\ntype = batch_norm\n[layer out]")
    config = job(model, [picture.getvalue() for picture in pictures])
    write_idx("train", pixels, np.arange(8) // 4)
    settings = {"run_threads": 2, "data_workers": 64, "data_shape": "1x8x8"}
    settings |= {"optimizer_type": "adam", "train_class_weights": "1, 3"}
    idx = train(config, data_format="idx", data_train="train-images-idx3-ubyte", **settings)
    files = train(config, **settings)
    assert files.metrics == idx.metrics
    assert_same_weights(files.weights, idx.weights, tolerance=0)


@pytest.mark.slow
def test_one_ranks_slow_input_is_not_communication(large):
    config = job(TINY_MODEL, [jpeg(8)] * 4 + [large] * 4)
    run = train(config, ranks=2, data_shuffle="false", **NO_LEAD)
    assert run.summary["bottleneck"] == "input"
    assert "rank 1 keeps the others waiting" in run.summary["verdict"]


@pytest.mark.parametrize(("ranks", "cache"), [(1, "memory"), (2, "none")])
def test_skipped_and_rotated_files_count_once(ranks, cache):
    exif = Image.Exif()
    exif[0x0112] = 6
    plain = jpeg(16)
    config = job(TINY_MODEL, [plain] * 5 + [jpeg(16, exif=exif)] * 3 + [plain[:700]] * 2)
    run = train(config, ranks=ranks, data_bad_samples="skip", data_cache=cache, train_epochs=5)
    assert (run.summary["bad_samples"], run.summary["rotated_images"]) == (2, 3)
    assert run.output.count("Skipped 2 training images") == 1
    assert run.output.count("turn 3 training images") == 1


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_mostly_unreadable_set_is_refused(ranks):
    config = job(TINY_MODEL, [jpeg(16)] * 4 + [jpeg(16)[:700]] * 5)
    errors = trainer(config, "data.bad_samples=skip", ranks=ranks, status=2).stderr
    assert errors.count("5 of the 9 training images could not be read") == 1


def test_tiny_epochs_share_reports(noisy):
    settings = {"train_steps": 102, "train_val_every": 0, "train_steps_per_execution": 1}
    run = train(noisy, **settings)
    times = run.summary["epoch_times"]
    assert [(t["first_epoch"], t["epoch"], t["steps"]) for t in times[:10]] == [
        (e, e, 5) for e in range(1, 11)
    ]
    assert all(t["seconds"] >= 5 for t in times[10:-1])
    assert times[-1]["epoch"] == 21 and sum(t["steps"] for t in times) == 102
    assert len(re.findall(r"^epochs? [\d-]+ took ", run.output, re.M)) == len(times)


@pytest.mark.parametrize("gpu", [None, pytest.param({}, marks=pytest.mark.cuda)])
def test_ranks_agree_on_an_automatic_k_that_changes_nothing(noisy, gpu):
    settings = {"ranks": 2, "gpu": gpu, "train_steps": 14, "train_val_every": 0}
    run = train(noisy, **settings)
    k = run.summary["steps_per_execution"]
    assert 1 <= k <= 256 and run.output.count(f"steps_per_execution: chose {k},") == 1
    assert run.summary["host_round_trips"] == 8 + math.ceil(2 / k) + math.ceil(4 / k)
    assert [epoch["steps"] for epoch in run.summary["epoch_times"]] == [5, 5, 4]
    assert f"steps_per_execution = {k}\n" in (run.folder / "config.ini").read_text()
    fixed = train(noisy, train_steps_per_execution=3, **settings)
    assert fixed.results == run.results and "chose" not in fixed.output


def test_one_step_chooses_no_k(noisy):
    run = train(noisy, train_steps=1)
    assert run.summary["steps_per_execution"] is None and "chose " not in run.output
    assert "steps_per_execution = auto" in (run.folder / "config.ini").read_text()


def bench(config, *arguments, seconds=0.2, **options):
    done = trainer("bench", config, "--json", "--seconds", seconds, *arguments, **options)
    return json.loads(done.stdout)


def test_bench_names_slow_input_and_writes_nothing(large):
    config = job(TINY_MODEL, [large] * 4)
    before = set(Path().iterdir())
    result = bench(config, "data.prefetch=1", seconds=0.1)
    assert set(Path().iterdir()) == before
    assert result["bottleneck"] == "input" and "try data.cache=memory" in result["verdict"]
    assert result["loader_cold"] is None and result["loader"]["decode_seconds"] > 0
    assert result["model"]["decode_seconds"] == result["model"]["time_fractions"]["input"] == 0
    steps = [row["steps_per_execution"] for row in result["sweep"]]
    assert steps and steps == [1, 2, 4, 8, 16, 32, 64, 128, 256][: len(steps)]


def test_bench_reads_warm_only_what_it_cached():
    config = job(TINY_MODEL, [jpeg(16)] * 40)
    result = bench(config, "data.cache=memory", "--only", "loader", seconds=1e-9)
    assert result["cached_samples"] == result["loader_cold"]["samples"] == 4
    assert [result[part] for part in ("model", "both", "verdict")] == [None] * 3
    result = bench(config, "data.cache=memory", "--only", "both")
    assert result["loader_cold"]["cache_hit_fraction"] == 0
    assert result["both"]["decode_seconds"] == 0 and result["loader"] is None


@pytest.mark.parametrize("gpu", [None, pytest.param({}, marks=pytest.mark.cuda)])
def test_bench_prints_a_table_also_with_an_idle_rank(noisy, gpu):
    arguments = ["bench", noisy, "--seconds=0.1", "train.batch_size=1", "optimizer.lr=1e30"]
    lines = trainer(*arguments, ranks=2, gpu=gpu).stdout.splitlines()
    names = [line[:22].strip() for line in lines[1:5]]
    assert names == ["Loader alone", "Model alone", "Both", "Model alone, K = 1"]
    assert re.match(r"(compute|input|communication|host)-bound: \d+% of the time", lines[-1])


@pytest.mark.parametrize(
    "gpu", [pytest.param(None, marks=pytest.mark.slow), pytest.param({}, marks=pytest.mark.cuda)]
)
def test_bench_counts_each_kernel_s_work(noisy, gpu):
    result = bench(noisy, "--ops", "train.batch_size=1", seconds=0.01, ranks=2, gpu=gpu)
    calls, kernels = result["calls"], result["kernels"]
    # 16 filters of 3x3x3 on 13x11 pixels; the input, the filters, the bias and the output.
    first = next(call for call in calls if call["kernel"] == "conv 3x3")
    assert (first["layer"], first["input"]) == ("conv", "3x13x11")
    assert first["flops"] == 2 * 16 * 27 * 143
    assert first["bytes"] == 4 * (3 * 143 + 16 * 27 + 16 + 16 * 143)
    assert [call["layer"] for call in calls if call["kernel"] == "update"] == [None]
    for key in ("calls", "seconds", "flops", "bytes"):
        assert sum(k[key] for k in kernels) == pytest.approx(sum(call[key] for call in calls))
    assert (result["ceilings"].pop("peak_flops") is None) == (gpu is not None)
    assert all(value > 0 for value in result["ceilings"].values())


def test_bench_refuses_bad_options_and_files(noisy):
    assert "leave out" in trainer("bench", noisy, "--ops", "--only=both", status=2).stderr
    assert "loader, model, both or sweep" in trainer("bench", noisy, "--only=all", status=2).stderr
    assert "twice" in trainer("bench", noisy, "--only=both", "--only=model", status=2).stderr
    for seconds in ("0", "nan", "1e9", "3s"):
        assert "above 0" in trainer("bench", noisy, f"--seconds={seconds}", status=2).stderr
    config = job(TINY_MODEL, [jpeg(16)] * 3 + [jpeg(16)[:700]])
    assert trainer("bench", config, ranks=2, status=2).stderr.count("03.jpg") == 1
