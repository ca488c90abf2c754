"""A cache changes no bit, costs the run nothing when it fails, and keeps memory flat."""

import os
import re
import resource
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from harness import (
    ENVIRONMENT,
    UNFITTED_BYTES,
    Run,
    command,
    overrides,
    train,
    trainer,
    write_config,
)
from PIL import Image

CONFIG = """
[data]
format = folder
train = images
val_fraction = 0.25
shape = 3x16x16
[augment]
flip = 0.5
resized_crop = true
[train]
batch_size = 8
exact_grain = 4
epochs = 3
[run]
threads = 1
[layer conv]
type = conv
channels = 4
kernel = 3
stride = 2
[layer out]
type = linear
"""
DISK = {"data_cache": "disk", "data_cache_dir": "cache"}


def write_images(count, suffixes=("jpg", "png", "bmp"), size=(70, 90)):
    random = np.random.default_rng(0)
    for i in range(count):
        path = Path(f"images/{'ab'[i % 2]}/{i}.{suffixes[i % len(suffixes)]}")
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8))
        coarse.resize((size[1] + i % 5, size[0] + i % 3)).save(path)
    # A file is not cached until its times have settled.
    time.sleep(0.03 if path.stat().st_ctime_ns % 10**9 else 2.1)


@pytest.fixture
def config(scratch):
    write_images(24)
    return write_config(CONFIG)


def entries():
    return {path: path.stat().st_ino for path in Path("cache").glob("*/*/*") if not path.suffix}


@contextmanager
def running(config, output, **settings):
    arguments = command(config, f"run.output={output}", *overrides(settings))
    with Path(f"{output}.txt").open("w") as log:
        job = subprocess.Popen(arguments, env=ENVIRONMENT, stdout=log, stderr=log)
    try:
        yield job
    finally:
        job.kill()
        job.wait()


def wait_until(condition, job):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None and time.monotonic() < deadline
        time.sleep(0.002)


def test_no_cache_or_split_changes_a_bit(config):
    wanted = train(config).results
    assert train(config, data_cache="memory", data_workers=3, data_prefetch=1).results == wanted
    shared = train(config, ranks=3, data_cache="memory", data_prefetch=7)
    assert shared.results == wanted and "shared by the node's 3 ranks" in shared.output

    cold = train(config, ranks=2, data_workers=2, **DISK)
    assert cold.results == wanted and f"disk, in {Path('cache').resolve()}" in cold.output
    written = entries()
    assert len(written) == 24
    assert train(config, data_workers=1, **DISK).results == wanted
    assert entries() == written


def test_detectors_use_the_cache_too(detector):
    wanted = train(detector, train_steps=6).results
    assert train(detector, train_steps=6, data_cache="memory").results == wanted
    assert train(detector, train_steps=6, **DISK).results == wanted
    assert entries()


def test_changed_files_and_damaged_entries_are_decoded_again(config):
    before = train(config, **DISK).results
    for path in Path("images").glob("*/*.bmp"):
        was = path.stat()
        Image.open(path).rotate(180).save(path)
        os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
        assert path.stat().st_size == was.st_size
    wanted = train(config).results
    assert wanted != before
    assert train(config, **DISK).results == wanted

    whole = {path: path.read_bytes() for path in entries()}
    assert len(whole) == 24
    for i, (path, data) in enumerate(whole.items()):
        path.write_bytes([b"", data[:5000], data[:-999] + bytes(999)][i % 3])
    assert train(config, **DISK).results == wanted
    assert all(path.read_bytes()[-999:-64] != bytes(935) for path in whole)
    assert {p: p.stat().st_size for p in entries()} == {p: len(d) for p, d in whole.items()}


def test_jobs_share_a_folder_and_outlive_a_killed_one(config):
    wanted = train(config).results
    with running(config, "killed", train_epochs=10**5, **DISK) as job:
        wait_until(entries, job)
    for path in list(entries())[::2]:
        path.unlink()
    with running(config, "one", **DISK) as one, running(config, "two", **DISK) as two:
        assert one.wait(120) == 0 and two.wait(120) == 0
    assert Run(Path("one"), "").results == Run(Path("two"), "").results == wanted


@pytest.mark.parametrize(
    ("settings", "file_limit", "warning"),
    [
        ({"data_cache": "memory"}, 150_000, r"is full at .* with [1-9]\d? of 24 images"),
        (DISK, 19_300, "nothing more is added to this cache: .*ulimit -f"),
        ({**DISK, "data_cache_dir": "job.ini/cache"}, 10**9, "the folder cannot be made"),
    ],
)
def test_a_cache_without_room_warns_once(config, settings, file_limit, warning):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))

    done = trainer(config, "run.output=out", *overrides(settings), preexec_fn=limit)
    assert re.search(warning, done.stderr) and done.stderr.count("warning") == 1
    assert Run(Path("out"), "").results == train(config).results


def test_ranks_that_cannot_share_keep_their_own(config):
    Path("alias").symlink_to("images")
    both = [config, "run.output=out", "data.cache=memory"]
    other = command(*both, "data.train=alias", ranks=2)
    first = command(*both, ranks=2)
    at = first.index("-np")
    first[at + 1] = other[at + 1] = "1"
    done = subprocess.run(
        [*first, ":", *other[at:]], env=ENVIRONMENT, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert "for each of the node's 2 ranks, which cannot share one" in done.stdout
    assert Run(Path("out"), "").results == train(config).results


def test_the_default_folder_is_private(config, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "XDG_CACHE_HOME", str(Path("xdg").resolve()))
    train(config, data_cache="disk", train_epochs=1)
    assert Path("xdg/trainer").stat().st_mode & 0o777 == 0o700
    assert len(list(Path("xdg/trainer").glob("*/*/*"))) == 24


def test_formats_without_files_ignore_the_cache(noisy):
    assert "data.cache is ignored" in train(noisy, train_steps=1, **DISK).output
    assert not Path("cache").exists()


def peak_bytes(job):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())[1])


def stated_bytes(output):
    """The banner's figures for one rank, added up."""
    sizes = re.findall(r"(?:Memory +|On the host also )([\d.]+) (B|KiB|MiB)", output)
    assert len(sizes) == 2
    return sum(float(size) * 1024 ** ["B", "KiB", "MiB"].index(unit) for size, unit in sizes)


def peaks_after(epochs, config, output, **settings):
    metrics = Path(output) / "metrics.jsonl"
    settings.update(train_epochs=10**4, train_batch_size=64, train_exact_grain=64, data_workers=2)
    peaks = []
    with running(config, output, **settings) as job:
        for n in epochs:
            wait_until(
                lambda n=n: metrics.exists() and metrics.read_text().count('"val"') >= n, job
            )
            peaks.append(peak_bytes(job))
    return peaks


@pytest.mark.slow
def test_resident_memory_is_flat_after_epoch_1(scratch):
    write_images(1000, ["bmp"], (40, 50))
    config = write_config(CONFIG)
    peak = {}
    for kind in ("none", "memory", "disk"):
        first, peak[kind] = peaks_after([1, 20], config, kind, **{**DISK, "data_cache": kind})
        assert peak[kind] <= 1.02 * first, kind
        # The libraries' part is the same few MB off at any size, and these runs take only 25 MB.
        stated = stated_bytes(Path(f"{kind}.txt").read_text())
        assert abs(peak[kind] - stated) < max(3 << 20, UNFITTED_BYTES), kind
    contents = 1000 * 41 * 52 * 3
    assert 0.8 * contents < peak["memory"] - peak["none"] < 1.2 * contents
    assert peak["disk"] - peak["none"] < 0.2 * contents

    for path in list(Path("images").glob("*/*")):
        for copy in range(9):
            os.link(path, path.with_stem(f"{path.stem}-{copy}"))
    assert peaks_after([1], config, "tenfold")[0] - peak["none"] < 9000 * 200
