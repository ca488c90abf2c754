"""The command line, the run's folder, and what people see."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import (
    ENVIRONMENT,
    GOLDEN,
    assert_same_weights,
    command,
    read_weights,
    train,
    trainer,
    write_weights,
)
from PIL import Image
from regression import Regression


def test_help_and_version_print_once():
    assert trainer("--version", ranks=2).stdout.count("trainer ") == 1
    text = trainer("--help").stdout
    assert "trainer predict" in text and "batch_accumulation" in text


def test_the_run_folder(noisy):
    trainer(noisy)
    folder = Path("runs/job")
    names = {"config.ini", "metrics.jsonl", "model.safetensors", "summary.json"}
    names |= {"report.html", "tensorboard", "checkpoints", "best.safetensors", ".trainer.saved"}
    assert {path.name for path in folder.iterdir()} == names
    lines = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert list(lines[0]) == ["step", "loss", "lr", "grad_norm"]
    summary = json.loads((folder / "summary.json").read_text())
    assert lines[-1] == {"step": 12, "val": summary["val"]}
    assert (summary["steps"], summary["ranks"], summary["device"]) == (12, 1, "cpu")
    assert summary["samples_per_second"] > 0 and summary["device_bytes_peak"] > 0
    assert sum(summary["time_fractions"].values()) == pytest.approx(1)
    assert 0 <= summary["input_wait_fraction"] <= summary["time_fractions"]["input"]
    assert summary["time_fractions"][summary["bottleneck"]] >= 0.25
    assert json.loads(trainer("eval", noisy, "--json").stdout) == summary["val"]


def test_a_finished_run_is_never_overwritten(noisy):
    trainer(noisy)
    weights = Path("runs/job/model.safetensors")
    before = (weights.read_bytes(), weights.stat().st_mtime_ns)
    assert trainer(noisy, ranks=2).stdout.count("already holds this run") == 1
    refusal = trainer(noisy, "optimizer.lr=0.5", status=2).stderr
    assert "optimizer.lr" in refusal and "--fresh" in refusal
    assert (weights.read_bytes(), weights.stat().st_mtime_ns) == before
    trainer(noisy, "optimizer.lr=0.5", f"model.weights={weights}", "--fresh")
    assert Path("runs/job.old-1/model.safetensors").read_bytes() == before[0]
    assert weights.read_bytes() != before[0]


def test_someone_elses_file_is_left_alone(noisy):
    mine = shutil.copy(noisy, "config.ini")
    assert "would overwrite" in trainer(mine, "run.output=.", status=2).stderr
    assert Path(mine).read_text() == noisy.read_text()


def test_a_format_1_run_folder_still_opens():
    shutil.copytree(GOLDEN / "run-format-1", "old")
    stored = json.loads(Path("old/summary.json").read_text())["val"]
    scores = trainer("eval", "old/config.ini", "run.output=old", "--json").stdout
    assert {key: json.loads(scores)[key] for key in stored} == pytest.approx(stored, rel=1e-5)
    assert "already holds" in trainer("old/config.ini", "run.output=old").stdout
    wanted = read_weights("old/model.safetensors")
    Path("old/summary.json").unlink()
    assert "continuing after step 2" in trainer("old/config.ini", "run.output=old").stdout
    assert_same_weights(read_weights("old/model.safetensors"), wanted)


def test_eval_says_which_weights_it_uses():
    job = Regression(5)
    arguments = ["eval", job.config, "data.val=train-images-idx3-ubyte", "train.epochs="]
    assert "start.safetensors" in trainer(*arguments).stderr
    trainer(job.config)
    assert "runs/job/model.safetensors" in trainer(*arguments).stderr
    done = trainer(*arguments, "--weights", "start.safetensors")
    assert "start.safetensors" in done.stderr and done.stdout.startswith("5 samples, loss")


def test_predict_needs_no_data_and_keeps_any_file_name():
    job = Regression(5)
    weight = train(job.config).weights["out.weight"]
    Path("train-images-idx3-ubyte").unlink()
    names = ['a "b" \\ é.png', "lr=1.png", os.fsdecode(b"latin\xe9.png")]
    for name, x in zip(names, job.x, strict=False):
        Image.fromarray(np.rint(x * 255).astype(np.uint8).reshape(3, 2)).save(name)
    done = trainer("predict", job.config, "run.output=run0", *names, ranks=2)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["path"] for line in lines] == [*names[:2], "latin\ufffd.png"]
    scores = [line["scores"] for line in lines]
    np.testing.assert_allclose(scores, job.probabilities(weight)[:3], rtol=1e-5)

    done = trainer("predict", job.config, "run.output=run0", "gone.png", names[0], status=2)
    assert done.stderr.count("gone.png") == 1 and len(done.stdout.splitlines()) == 1


def test_starting_from_part_of_a_model_and_freezing_it(noisy):
    conv = np.random.RandomState(0).uniform(-1, 1, (16, 3, 3, 3)).astype(np.float32)
    write_weights("part.safetensors", {"conv.weight": conv, "other.weight": conv})
    run = train(noisy, "param.conv.*.lr_mult=0", model_weights="part.safetensors")
    assert "such as conv.bias" in run.output and "such as other.weight" in run.output
    assert (run.weights["conv.weight"] == conv).all()
    assert (read_weights(run.file)["norm.weight"] != 1).all()


def test_the_banner(noisy):
    run = train(noisy, ranks=2, train_batch_size=2, train_batch_accumulation=5)
    for words in [
        "2 ranks",
        "47 generated (NOT REAL) samples",
        "batch size 2 over all ranks x accumulation 5 = 10 samples per optimizer step",
        "Each rank runs 5 passes of 1 sample.",
        f"Memory   {run.summary['device_bytes_peak'] / 1024:.0f} KiB a rank",
    ]:
        assert run.output.count(words) == 1


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_log_gets_plain_lines_and_a_terminal_a_bar(noisy, ranks):
    log = train(noisy, ranks=ranks).output
    assert "step 12/12" in log and "\x1b" not in log and "[=" not in log

    screen, terminal = pty.openpty()
    environment = {**ENVIRONMENT, "TERM": "xterm"}
    arguments = command(noisy, ranks=ranks)
    subprocess.run(
        arguments, stdin=subprocess.DEVNULL, stdout=terminal, env=environment, check=True
    )
    os.close(terminal)
    shown = b""
    while b"Weights: " not in shown:
        shown += os.read(screen, 65536)
    os.close(screen)
    assert b"\r[=====" in shown and b"ETA" in shown


def test_other_input_settings_than_the_weights_had_get_a_warning(detector):
    trainer(detector)
    assert "Warning" not in trainer("eval", detector, "detect.classes=CAR").stderr
    errors = trainer("eval", detector, "data.std=1", "detect.classes=Van", ranks=2).stderr
    assert errors.count("data.std is 1, but these weights were trained with 64") == 1
    assert "detect.classes is Van, but these weights were trained with Car" in errors


def test_more_outputs_than_synthetic_classes_is_still_one_run(noisy):
    wide = "layer.out.channels=16"
    run = train(noisy, wide)
    scores = trainer("eval", noisy, wide, "--weights", run.file, "--json").stdout
    assert json.loads(scores) == run.summary["val"]
    assert train(run.folder / "config.ini").file.read_bytes() == run.file.read_bytes()


def test_predict_with_other_peoples_weights_needs_no_training_set(detector):
    Image.new("L", (2, 3)).save("a.png")
    write_weights("bare.safetensors", train(detector).weights)
    settings = ["data.train=", "data.shape=", "--weights=bare.safetensors", "a.png"]
    assert "3x384x1248" in trainer("predict", detector, *settings).stderr

    config = Regression(5).config
    arguments = ["predict", config, "data.train=", "a.png"]
    assert "set data.shape" in trainer(*arguments, status=2).stderr
    for known in ("data.shape=1x3x2", "data.val=train-images-idx3-ubyte"):
        assert json.loads(trainer(*arguments, known).stdout)["scores"] == pytest.approx([1 / 3] * 3)
