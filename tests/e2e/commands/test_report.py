"""report.html and the TensorBoard events."""

import base64
import io
import json
import os
import resource
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from harness import ENVIRONMENT, Run, command, train, trainer, write_config
from pictures import photo, save
from PIL import Image
from reports import crc32c, read_page, read_scalars

LINEAR = """
[data]
format = folder
train = set
val = set
shape = 3x4x4
[train]
batch_size = 4
steps = 6
[layer out]
type = linear
"""


def wanted_scalars(run):
    for line in run.metrics:
        val = line.get("val", {})
        groups = {"train": line, "val": val, "val_accuracy": val.get("per_class_accuracy", {})}
        groups |= {f"val_ap/{name}": levels for name, levels in val.get("ap", {}).items()}
        for group, values in groups.items():
            for name, value in values.items():
                if isinstance(value, float):
                    yield f"{group}/{name}", line["step"], pytest.approx(value, rel=2e-7)


def check_events(run):
    scalars = read_scalars(run.folder / "tensorboard")
    assert [scalar[:3] for scalar in scalars] == list(wanted_scalars(run))
    return scalars


def tiles(page):
    return {tile.one("dt").text: tile.all("dd")[0].text for tile in page.one("dl").all("div")}


def charts(page):
    return {chart.one("h3").text.removesuffix(" log scale"): chart for chart in page.all(".chart")}


def read_curve(chart, line=0):
    """The steps and values of a line, as someone would read them off the axes."""

    def scale(labels, place, log):
        values = [float(x.text.removeprefix("step ").removesuffix("%")) for x in labels]
        places = [float(x[place].removesuffix("%")) / 100 for x in labels]
        fit = np.poly1d(np.polyfit(places, np.log(values) if log else values, 1))
        return lambda at: np.exp(fit(at)) if log else fit(at)

    side = float(chart.all("svg")[1]["viewbox"].split()[-1])
    points = chart.all("polyline")[line]["points"].split()
    x, y = np.array([point.split(",") for point in points], float).T / side
    log = "log scale" in chart.one("h3").text
    return scale(chart.all(".x"), "x", False)(x), scale(chart.all(".y"), "y", log)(y)


def check_curve(chart, steps, values, line=0):
    read_steps, read_values = read_curve(chart, line)
    assert read_steps == pytest.approx(steps, abs=0.01)
    assert read_values == pytest.approx(values, abs=0.005 * max(values))


def reloads(page):
    return any(meta.attributes.get("http-equiv") == "refresh" for meta in page.all("meta"))


def test_the_reader_has_the_standard_checksum():
    assert crc32c(b"123456789") == 0xE3069283


@pytest.mark.parametrize("gpu", [None, pytest.param({}, marks=pytest.mark.cuda)])
def test_a_classifier(noisy, gpu):
    device = "run.device=" + ("reference" if gpu is None else "cuda")
    run = train(noisy, device, gpu=gpu, train_precision="fp16", train_loss_scale=2**20)
    assert None in run.series("grad_norm")
    assert abs(check_events(run)[-1][3] - time.time()) < 600
    page, summary = read_page(run.folder), run.summary
    assert page.one("#state").text == "finished" and not reloads(page)
    assert tiles(page)["Accuracy"] == f"{100 * summary['val']['accuracy']:.2f}%"
    drawn, steps = charts(page), list(range(1, 13))
    check_curve(drawn["Loss"], steps, run.series("loss"))
    check_curve(drawn["Loss"], [5, 10, 12], [val["loss"] for val in run.series("val")], line=1)
    check_curve(drawn["Learning rate"], steps, run.series("lr"))
    norms = [line for line in run.metrics if line.get("grad_norm")]
    check_curve(drawn["Gradient norm"], [x["step"] for x in norms], [x["grad_norm"] for x in norms])
    assert page.one(".verdict").text == summary["verdict"].replace(":", "", 1)
    shares = [cell.text for cell in page.one("#time").all(".share")]
    assert shares == [f"{100 * share:.0f}%" for share in summary["time_fractions"].values()]
    totals = [total.text.split() for total in page.one("#memory").all("b")]
    sizes = [float(number) * {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}[u] for number, u in totals]
    planned = [summary["device_bytes_peak"], summary["host_bytes_planned"]]
    assert sizes == pytest.approx(planned, rel=0.05)  # of two digits or more
    shown = [x.text for x in page.one("#config").one(".card").walk() if x.tag in ("h3", "p")]
    assert shown == [x for x in (run.folder / "config.ini").read_text().splitlines()[1:] if x]


def test_the_matrix_counts_what_predict_says_and_names_stay_text():
    names = ["<script>", "a'b\"c&amp;", "caf\udce9\x1b", "猫"]
    paths = [
        save(photo(4, 4, 9 * k + i), f"set/{name}/{i}.png")
        for k, name in enumerate(names)
        for i in range(k + 2)
    ]
    config, output = write_config(LINEAR), "run.output=<img src=x onerror=f()>\udcff"
    trainer(config, output, ranks=2)
    run = Run(Path(output.removeprefix("run.output=")), "")
    check_events(run)
    page = read_page(run.folder)
    assert page.one("h1").text == "<img src=x onerror=f()>\ufffd" and not page.all("img")
    assert "/<img src=x onerror=f()>\ufffd" in page.one("#config").text
    head, *rows, _ = page.one(".matrix").all("tr")
    shown = ["<script>", "a'b\"c&amp;", "café\ufffd", "猫"]
    assert [(x.text, x["title"]) for x in head.all("bdi")] == [(name, name) for name in shown]
    assert [row.one("th").text for row in rows] == shown
    lines = trainer("predict", config, output, *paths).stdout.splitlines()
    best = [np.argmax(json.loads(line)["scores"]) for line in lines]
    counts = Counter(zip([names.index(path.parent.name) for path in paths], best, strict=True))
    cells = [[int(cell.text or 0) for cell in row.all("td")[:-1]] for row in rows]
    assert cells == [[counts[truth, predicted] for predicted in range(4)] for truth in range(4)]


def boxes(frame, kind):
    rects = [[float(r[key]) for key in ("x", "y", "width", "height")] for r in frame.all(kind)]
    return np.array([[x, y, x + w, y + h] for x, y, w, h in rects]).reshape(-1, 4)


def test_a_detectors_frames_on_any_rank_count(detector, scenes):
    extra = ["detect.classes=Car,<script>", "detect.threshold=0.05"]
    extra += ["train.exact_grain=2", "train.steps=8", "train.val_every=0"]
    alone, shared = (train(detector, *extra, ranks=ranks) for ranks in (1, 3))
    check_events(shared)
    page = read_page(shared.folder)
    assert page.one("#validation") == read_page(alone.folder).one("#validation")
    for part in (page.one("#validation").one("table"), charts(page)["Average precision, moderate"]):
        assert [name.text for name in part.all("bdi")] == ["Car", "<script>"]
    for title, key in (("loss_bbox, weighted \xd72 in the loss", "loss_bbox"), ("Loss", "loss")):
        check_curve(charts(page)[title], list(range(1, 9)), shared.series(key))
    frames = page.one(".frames").all("figure")
    paths = [scenes / "val/images" / frame.one("bdi").text for frame in frames]
    assert len(set(paths)) == 4
    lines = trainer("predict", detector, *extra, "--weights", alone.file, *paths).stdout
    found = 0
    for frame, path, line in zip(frames, paths, lines.splitlines(), strict=True):
        shown = Image.open(io.BytesIO(base64.b64decode(frame.one("img")["src"].split(",")[1])))
        original = Image.open(path)
        assert frame.all("svg")[0]["viewbox"] == "0 0 {} {}".format(*original.size)
        assert np.abs(np.asarray(original.resize(shown.size), int) - np.asarray(shown)).mean() < 6
        labels = (scenes / "val/labels" / path.name).with_suffix(".txt").read_text().splitlines()
        truths = [label.split()[4:8] for label in labels if label.startswith("Car ")]
        assert boxes(frame, ".truth") == pytest.approx(np.array(truths, float), abs=0.11)
        edges = ("left", "top", "right", "bottom")
        predicted = [[box[edge] for edge in edges] for box in json.loads(line)["boxes"]]
        assert boxes(frame, ".found") == pytest.approx(np.reshape(predicted, (-1, 4)), abs=0.2)
        found += len(predicted)
    assert 0 < sum(len(frame.one(".captions").all("text")) for frame in frames) < found


def test_a_continued_run_has_each_step_once(noisy):
    run = train(noisy, run_checkpoint_every=5, run_threads=1)
    whole, curves = check_events(run), read_page(run.folder).one("#curves")
    events = run.folder / "tensorboard"

    def resume(step):
        run.interrupt(after_step=step)
        trainer(run.folder / "config.ini")
        page = read_page(run.folder)
        assert page.one("#curves") == curves and f"continued after step {step}" in page.text
        return check_events(run)

    (first,) = events.iterdir()
    os.truncate(first, first.stat().st_size - 5)
    assert [x for x in resume(10) if x[1] < 10] == [x for x in whole if x[1] < 10]
    assert len(resume(5)) == len(whole)
    shutil.rmtree(events)
    assert len(resume(5)) == len(whole)


def test_a_failed_run_says_why(noisy):
    errors = trainer(noisy, "optimizer.type=sgd", "optimizer.lr=1e30", status=1).stderr
    run = Run(Path("runs/job"), "")
    page = read_page(run.folder)
    assert page.one("#state").text == "failed" and not reloads(page)
    assert "not finite" in page.one("#message").text and page.one("#message").text in errors
    assert check_events(run)


def test_the_page_follows_a_run(noisy):
    arguments = command(noisy, "train.steps=100000000", "train.val_every=0", "run.threads=1")
    folder, deadline = Path("runs/job"), time.monotonic() + 120
    with subprocess.Popen(arguments, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        try:
            while not ((folder / "report.html").exists() and read_page(folder).all(".chart")):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
        finally:
            process.kill()
    page = read_page(folder)
    assert page.one("#state").text == "running" and reloads(page)


def test_training_goes_on_without_them(noisy):
    run = train(noisy, run_checkpoint_every=5, run_threads=1)
    results = run.results
    run.interrupt(after_step=5)
    shutil.rmtree(run.folder / "tensorboard")
    (run.folder / "tensorboard").touch()
    (run.folder / "report.html").unlink()
    (run.folder / "report.html").mkdir()
    first, second = trainer(run.folder / "config.ini").stderr.splitlines()
    assert "tensorboard: cannot make" in first and "report.html: cannot write" in second
    assert run.results == results and not list(run.folder.glob("*.partial"))


def test_files_that_outgrow_the_limit_warn_once_each():
    """The limit is between the sizes of the metrics and the events, and below the page's."""
    config = write_config(LINEAR.replace("folder\ntrain = set\nval = set", "synthetic"))
    run = train(config, train_steps=100)
    (events,) = (run.folder / "tensorboard").iterdir()
    limit = (events.stat().st_size - 100,) * 2

    def confine():
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)

    errors = trainer(config, "train.steps=100", preexec_fn=confine).stderr
    assert errors.count("\n") == errors.count("File too large; training goes on") == 2
    assert Run(Path("runs/job"), "").results == run.results


def test_the_summary_gives_the_split(noisy):
    summary = train(noisy, train_batch_size=5, train_batch_accumulation=3).summary
    assert (summary["pass_size"], summary["passes"], summary["recompute"]) == (5, 3, "off")
