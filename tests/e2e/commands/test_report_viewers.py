"""report.html and the events, in the programs that people open them with."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import train
from reports import Builder
from test_report import wanted_scalars

CHROMIUM = shutil.which("chromium")
PYTHON = os.environ.get("TENSORBOARD_PYTHON", sys.executable)
CROWDED = ["detect.classes=<script>,Car", "detect.threshold=0.05", "train.steps=8"]

ACCUMULATE = """
import json, sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator(sys.argv[1]).Reload()
tags = events.Tags()["scalars"]
json.dump([(tag, x.step, x.value) for tag in tags for x in events.Scalars(tag)], sys.stdout)
"""

# The page allows no script, so another one frames it and asks the browser what it made of it.
FRAME = """<pre></pre><iframe src="{page}" width=900></iframe><script>
onload = () => {{
  const all = (selector, within = frames[0].document) => [...within.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({{
    scripts: all("script").length,
    names: all(".names bdi").map(name => name.innerText),
    images: all("img").map(image => image.naturalWidth),
    captions: all(".captions").map(c => all("text", c).map(text => text.getBoundingClientRect())),
  }});
}};
</script>"""


def output_of(*words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.tensorboard
def test_tensorboard_reads_every_scalar(request):
    if subprocess.run([PYTHON, "-c", "import tensorboard"], capture_output=True).returncode:
        pytest.skip("TensorBoard is not installed; TENSORBOARD_PYTHON can name a Python with it")
    run = train(request.getfixturevalue("noisy"))
    scalars = json.loads(output_of(PYTHON, "-c", ACCUMULATE, run.folder / "tensorboard"))
    assert len(scalars) > 36
    assert sorted(map(tuple, scalars)) == sorted(wanted_scalars(run), key=lambda x: x[:2])


def overlap(a, b):
    sides = [("left", "right"), ("top", "bottom")]
    return all(a[low] < b[high] and b[low] < a[high] for low, high in sides)


@pytest.mark.chromium
@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_chromium_shows_names_as_text_and_labels_apart(detector):
    run = train(detector, *CROWDED, "train.val_every=0")
    frame = Path("frame.html").resolve()
    frame.write_text(FRAME.format(page=(run.folder / "report.html").resolve().as_uri()))
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={frame.parent}/profile"]
    builder = Builder()
    builder.feed(output_of(CHROMIUM, *options, "--dump-dom", frame.as_uri()))
    shown = json.loads(builder.open[0].one("pre").text)
    assert shown["scripts"] == 0 and shown["names"] == ["<script>", "Car"]
    assert len(shown["images"]) == 4 and all(shown["images"])
    pairs = [pair for frame in shown["captions"] for pair in itertools.combinations(frame, 2)]
    assert pairs and all(a["width"] and not overlap(a, b) for a, b in pairs)
