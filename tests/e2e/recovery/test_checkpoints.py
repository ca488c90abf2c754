"""A run that continues from a checkpoint ends as the unbroken run does."""

import ctypes
import json
import shutil
from pathlib import Path

import pytest
from harness import GOLDEN, Run, assert_same_weights, read_weights, train, trainer
from PIL import Image
from saving import LIGHT, RUN, checkpoint, notes, saved


# In the middle of an epoch, at a validation, and at the very end.
@pytest.mark.parametrize(("step", "ranks"), [(7, 3), (5, 1), (12, 2)])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_any_rank_count_continues_to_the_same_bits(noisy, step, ranks, optimizer):
    arguments = [noisy, "train.exact_grain=3", "run.checkpoint_every=1"]
    arguments += [f"optimizer.type={optimizer}", "optimizer.schedule=cosine"]
    arguments += ["run.keep_checkpoints=all"]
    trainer(*arguments)
    wanted = (RUN.file.read_bytes(), RUN.metrics, RUN.summary["val"])
    RUN.interrupt(step)
    assert f"continuing after step {step}" in trainer(*arguments, ranks=ranks).stdout
    assert (RUN.file.read_bytes(), RUN.metrics, RUN.summary["val"]) == wanted
    assert RUN.summary["allreduces"] == 12 - step


def test_a_checkpoint_is_also_a_weights_file(noisy):
    trainer(noisy)
    done = trainer("eval", noisy, "--weights", checkpoint(12))
    assert done.stdout == trainer("eval", noisy).stdout and "not used" not in done.stderr
    assert (read_weights(checkpoint(12))["optimizer.1.conv.weight"] > 0).all()


def test_a_run_of_format_2_continues():
    old = Run(shutil.copytree(GOLDEN / "run-format-2", Path("old")), "")
    wanted = old.weights
    # By the documented rule, with xxHash's own library.
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    path = checkpoint(3, old.folder)
    digits = notes(path)["trainer_checksum"]
    blank = path.read_bytes().replace(digits.encode(), b"0" * 16)
    assert xxh3(blank, len(blank)) == int(digits, 16)
    old.file.unlink()
    assert "continuing after step 3" in trainer("old/config.ini", "run.output=old").stdout
    assert_same_weights(old.weights, wanted)


def best_step(run):
    scored = [line for line in run.metrics if "val" in line]
    return max(scored, key=lambda line: (line["val"]["accuracy"], -line["val"]["loss"]))["step"]


@pytest.mark.parametrize("every", [0, 7])
def test_the_newest_the_best_and_the_last_are_kept(noisy, every):
    job = [noisy, *LIGHT, "train.steps=40", f"run.checkpoint_every={every}", "optimizer.lr=0.1"]
    output = trainer(*job).stdout
    best, link = best_step(RUN), RUN.folder / "best.safetensors"
    assert best < 40, "the run must get worse, for the best to be more than the last"
    assert saved() == sorted({best, 40, *([21, 28, 35] if every else [])})
    assert f"Step {best} validated best: {link.absolute()}" in output
    scores = json.loads(trainer("eval", *job, "--weights", link, "--json").stdout)
    assert {"step": best, "val": scores} in RUN.metrics
    # The last validation is made again, and is still no match for that one.
    RUN.interrupt(40)
    link.unlink()
    trainer(*job)
    assert link.resolve() == checkpoint(best).resolve()


@pytest.mark.slow
def test_samples_before_the_checkpoint_are_not_decoded_again(detector, scenes):
    shutil.copytree(scenes, "set")
    job = [detector, "data.train=set", "data.shuffle=false", "train.steps=3"]
    trainer(*job, "run.checkpoint_every=2")
    wanted = RUN.results
    RUN.interrupt(2)
    for frame in sorted(Path("set/train/images").iterdir())[:5]:
        frame.write_bytes(frame.read_bytes()[:99])
    trainer(*job)
    assert RUN.results == wanted


@pytest.mark.slow
def test_from_4_ranks_to_2_to_8(noisy):
    job = [noisy, *LIGHT, "train.exact_grain=1", "run.checkpoint_every=4"]
    trainer(*job, ranks=4)
    for step, ranks in [(4, 2), (8, 8)]:
        RUN.interrupt(step)
        trainer(*job, ranks=ranks)
    assert RUN.results == train(*job).results


@pytest.mark.cuda
@pytest.mark.parametrize(("first", "second"), [(None, {}), ({}, None)])
def test_the_other_back_end_continues(noisy, first, second):
    job = [noisy, "optimizer.type=sgd", "train.steps=3", "run.checkpoint_every=2"]
    trainer(*job, "train.precision=fp32", gpu=first)
    wanted = RUN.weights
    RUN.interrupt(2)
    output = trainer(*job, gpu=second).stdout
    assert "continuing after step 2" in output and "The checkpoint is from" in output
    assert_same_weights(RUN.weights, wanted)


def test_an_unfinished_run_is_scored_and_says_when_its_split_changes(noisy):
    trainer(noisy, "run.checkpoint_every=4", "run.threads=1")
    for threads, changed in [(1, False), (2, True)]:
        RUN.interrupt(8)
        assert "step-00000008" in trainer("eval", noisy).stderr
        assert ("bits will differ" in trainer(noisy, f"run.threads={threads}").stdout) == changed


def test_other_settings_are_refused_unless_fresh(noisy):
    trainer(noisy, "run.checkpoint_every=4")
    RUN.interrupt(8)
    assert "optimizer.lr" in trainer(noisy, "optimizer.lr=0.5", status=2).stderr
    trainer(noisy, "--fresh")
    assert 4 not in saved() and 4 in saved(Path("runs/job.old-1"))


# The tenth training frame is the second rank's, in step 3.
@pytest.mark.parametrize(("split", "index", "saved"), [("train", 9, 2), ("val", 3, 4)])
def test_a_damaged_frame_on_one_rank_loses_no_work(detector, scenes, split, index, saved):
    shutil.copytree(scenes, "set")
    frame = sorted(Path(f"set/{split}/images").iterdir())[index]
    whole = frame.read_bytes()
    frame.write_bytes(whole[: len(whole) // 2])
    arguments = [detector, "data.train=set", "data.shuffle=false", "train.exact_grain=1"]
    arguments += ["train.val_every=0", "train.steps_per_execution=1000"]
    errors = trainer(*arguments, ranks=2, status=2).stderr
    assert errors.count(frame.name) == 1 and f"saved after step {saved}" in errors

    frame.write_bytes(whole)
    assert "now there are 9" in shrunk_set_errors(arguments)
    trainer(*arguments, ranks=2)
    unbroken = train(*arguments)
    assert (RUN.file.read_bytes(), RUN.metrics) == (unbroken.file.read_bytes(), unbroken.metrics)


def shrunk_set_errors(arguments):
    frame = sorted(Path("set/train/images").iterdir())[0]
    frame.rename("aside")
    errors = trainer(*arguments, status=2).stderr
    Path("aside").rename(frame)
    return errors


@pytest.mark.parametrize("change", ["rename a class", "move a file", "rename a file"])
def test_a_run_does_not_continue_on_other_labels(noisy, change):
    for index in range(6):
        Path(f"pets/{'ab'[index % 2]}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), (index, 0, 0)).save(f"pets/{'ab'[index % 2]}/{index}.png")
    arguments = [noisy, "data.format=folder", "data.train=pets", "data.val_fraction=0"]
    arguments += ["train.steps=2", "run.checkpoint_every=1"]
    trainer(*arguments)
    RUN.interrupt(1)
    before, after = {
        "rename a class": ("a", "c"),
        "move a file": ("b/1.png", "a/5.png"),
        "rename a file": ("a/0.png", "a/9.png"),
    }[change]
    Path("pets", before).rename(Path("pets", after))
    assert "other training files, labels or class" in trainer(*arguments, status=2).stderr
    Path("pets", after).rename(Path("pets", before))
    assert "continuing after step 1" in trainer(*arguments).stdout
