"""A run can be made longer, and what it had finished is kept."""

import shutil
from pathlib import Path

import pytest
from harness import GOLDEN, Run, assert_same_weights, train, trainer
from saving import LIGHT, RUN, contents, saved


@pytest.mark.parametrize("longer", [["train.steps=20"], ["train.steps=", "train.epochs=4"]])
@pytest.mark.slow
def test_a_finished_run_goes_on_as_the_unbroken_one(noisy, longer):
    job = [noisy, *LIGHT, "optimizer.schedule=step", "optimizer.step_size=7"]
    trainer(*job)
    before = contents(RUN.folder)
    output = trainer(*job, *longer).stdout
    assert "continuing after step 12" in output and "grows from 12 to 20 steps.\n" in output
    unbroken = train(*job, *longer)
    assert RUN.results == unbroken.results
    best = [(run.folder / "best.safetensors").readlink() for run in (RUN, unbroken)]
    assert best[0] == best[1]
    for name in ("model.safetensors", "summary.json", "config.ini"):
        kept = RUN.folder / "finished/step-00000012" / name
        assert kept.read_bytes() == before[RUN.folder / name]


@pytest.mark.parametrize("setting", ["optimizer.schedule=cosine", "optimizer.warmup_steps=50%"])
@pytest.mark.slow
def test_a_schedule_that_stretches_is_named(noisy, setting):
    trainer(noisy, *LIGHT, setting, "train.steps=2")
    output = trainer(noisy, *LIGHT, setting, "train.steps=4").stdout
    assert f"{setting.partition('=')[0]} depends on the length" in output


def test_only_the_length_may_change_and_not_to_before_the_checkpoint(noisy):
    job = [noisy, *LIGHT, "train.steps=10"]
    trainer(*job)
    before = contents(RUN.folder)
    assert "already holds" in trainer(*job, "train.steps=", "train.epochs=2").stdout
    shorter = "has saved step 10, and train.steps now gives only 9"
    assert shorter in trainer(*job, "train.steps=9", status=2).stderr
    assert shorter in trainer("check", *job, "train.steps=9", status=2).stdout
    assert "would continue" in trainer("check", *job, "train.steps=11").stdout
    assert "optimizer.lr" in trainer(*job, "train.steps=11", "optimizer.lr=1", status=2).stderr
    assert contents(RUN.folder) == before
    shutil.rmtree(RUN.folder / "checkpoints")
    assert "no checkpoint to go on from" in trainer(*job, "train.steps=11", status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("steps", [8, 10])
def test_a_length_can_be_lowered_to_the_saved_step(noisy, steps):
    job = [noisy, *LIGHT, "run.checkpoint_every=4"]
    trainer(*job)
    whole = RUN.results
    RUN.interrupt(8)
    assert f"shrinks from 12 to {steps} steps" in trainer(*job, f"train.steps={steps}").stdout
    assert RUN.results == train(*job, train_steps=steps).results
    assert "already holds" in trainer(*job, f"train.steps={steps}").stdout
    assert f"grows from {steps} to 12 steps" in trainer(*job).stdout and RUN.results == whole


def test_a_run_of_format_1_grows_and_keeps_its_checkpoint():
    old = Run(shutil.copytree(GOLDEN / "run-format-1", Path("old")), "")
    job = ["old/config.ini", "train.steps=8", "train.val_every=0", "run.checkpoint_every=1"]
    trainer(*job, "run.output=old", "run.keep_checkpoints=1")
    assert saved(old.folder) == [2, 7, 8]
    assert_same_weights(old.weights, train(*job).weights)
