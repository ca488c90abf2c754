"""Fitting a job to its memory keeps the global batch, and says what it did."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import ENVIRONMENT, assert_same_weights, command, read_weights, train, trainer
from planning import HEAD, chain, plan, planned_bytes

A100 = {"SIM_GPU": "A100"}
BOTH = [None, pytest.param(A100, marks=pytest.mark.cuda)]


def room_for(config, samples, *extra, **settings):
    return planned_bytes(config, *extra, train_batch_size=samples, **settings)


def again(run, config, *settings, ranks=1):
    return trainer(config, f"run.output={run.folder}", *settings, ranks=ranks).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("batch", "passes", "size"), [(64, 7, 10), (61, 7, 9), (11, 2, 6)])
def test_a_budget_that_fits_10_keeps_the_global_batch(batch, passes, size):
    config = chain()
    limit = room_for(config, 10)
    whole = train(config, train_batch_size=batch)
    fitted = train(config, train_batch_size=batch, run_memory_limit=limit)
    said = f"from {batch} to {size} samples, and accumulation grows to {passes}; the global batch"
    assert fitted.output.index(said) < fitted.output.index("Memory") < fitted.output.index("loss")
    assert "Fitted" not in whole.output and "BatchNorm" not in fitted.output
    assert fitted.summary["global_batch"] == batch
    assert fitted.summary["device_bytes_peak"] <= limit < whole.summary["device_bytes_peak"]
    assert fitted.summary["val"]["samples"] == 12
    assert fitted.series("loss") == pytest.approx(whole.series("loss"), rel=1e-5)
    assert_same_weights(fitted.weights, whole.weights)


@pytest.mark.slow
def test_one_byte_less_takes_a_smaller_pass():
    config = chain()
    assert plan(config, run_memory_limit=room_for(config, 10) - 1)["pass_size"] == 8
    assert plan(config, run_memory_limit=room_for(config, 64))["pass_size"] == 64
    assert plan(config, run_memory_limit="Auto")["pass_size"] == 64


@pytest.mark.slow
def test_ranks_with_different_limits_split_alike():
    config = chain()
    arguments = [config, "run.output=run", "train.batch_size=6", "train.batch_accumulation=5"]
    first = command(*arguments, ranks=2)
    at = first.index("-np")
    first[at + 1] = "1"
    second = [*first[at:], f"run.memory_limit={room_for(config, 2)}"]
    done = subprocess.run(
        [*first, ":", *second], env=ENVIRONMENT, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    assert "Another rank has too little" in done.stdout and "from 3 to 2 samples" in done.stdout
    whole = train(config, train_batch_size=30)
    assert_same_weights(read_weights("run/model.safetensors"), whole.weights)


@pytest.mark.slow
def test_a_fitted_run_repeats_and_continues():
    config = chain(norm=True)
    limit = f"run.memory_limit={room_for(config, 10)}"
    run = train(config, limit, run_checkpoint_every=2)
    assert "BatchNorm's statistics now come from 10 samples, not 64" in run.output
    wanted = run.results
    assert train(run.folder / "config.ini", run_memory_limit=0).results == wanted
    assert "finished" in again(run, config, limit)

    run.interrupt(after_step=2)
    assert plan(config, run_output=run.folder)["pass_size"] == 10
    said = again(run, config, "run.checkpoint_every=2")
    assert "run.pass_size is 10, as before" in said and "bits will differ" not in said
    assert run.results == wanted

    run.interrupt(after_step=2)
    said = again(run, config, f"run.memory_limit={room_for(config, 4)}")
    assert "had passes of 10 and now has passes of 4, so the bits will differ" in said
    assert "pass_size = 4\n" in (run.folder / "config.ini").read_text()


@pytest.mark.slow
def test_an_automatic_batch_is_the_largest_and_is_kept():
    config = chain()
    auto = ["train.batch_size=auto", "train.batch_accumulation=2", "run.checkpoint_every=2"]
    run = train(config, *auto, run_memory_limit=room_for(config, 14) - 1)
    assert "auto is 13: the largest that fits" in run.output and run.summary["global_batch"] == 26
    assert "batch_size = 13\n" in (run.folder / "config.ini").read_text()
    assert "finished" in again(run, config, *auto)
    scores = json.loads(trainer("eval", config, *auto, f"run.output={run.folder}", "--json").stdout)
    assert scores == run.summary["val"]
    wanted = run.weights
    run.interrupt(after_step=2)
    again(run, config, *auto, f"run.memory_limit={room_for(config, 3)}", ranks=2)
    assert run.summary["global_batch"] == 26
    assert_same_weights(run.weights, wanted)
    other = trainer(config, "train.batch_size=auto", f"run.output={run.folder}", status=2)
    assert "batch_accumulation was 2 and is now 1" in other.stderr


def test_an_automatic_batch_is_bounded():
    config = chain()
    auto = {"train_batch_size": "auto"}
    assert plan(config, "--ranks=3", **auto)["batch_size"] == 200
    assert plan(config, train_batch_accumulation=3, **auto)["batch_size"] == 67
    assert plan(config, "--ranks=2", train_exact_grain=4, run_threads=3, **auto)["batch_size"] == 24


def test_exact_mode_runs_fewer_grains_at_once():
    config = chain(norm=True)
    exact = {"train_exact_grain": 4, "run_threads": 4, "run_recompute": "off"}
    limit = planned_bytes(config, **{**exact, "run_threads": 3})
    fitted = train(config, run_memory_limit=limit, **exact)
    assert "A rank runs 3 grains at a time, not 4" in fitted.output
    assert fitted.summary["device_bytes_peak"] == limit
    assert fitted.results == train(config, **exact).results


@pytest.mark.parametrize("gpu", BOTH)
def test_exact_mode_recomputes_when_a_grain_does_not_fit(gpu):
    config = chain(depth=8, norm=True)
    exact = {"train_exact_grain": 4, "train_batch_size": 7, "train_steps": 2, "gpu": gpu}
    whole = train(config, **exact)
    limit = planned_bytes(config, run_recompute="on", **exact)
    assert limit < planned_bytes(config, run_recompute="light", **exact)
    fitted = train(config, run_memory_limit=limit, **exact)
    assert "Recomputation (on) runs" in fitted.output and "2 grains of 4" in fitted.output
    assert fitted.summary["device_bytes_peak"] == limit < whole.summary["device_bytes_peak"]
    assert fitted.results == whole.results


@pytest.mark.parametrize("grain", [0, 8])
def test_a_refusal_gives_the_bytes_and_only_cures_that_work(grain):
    config = chain(depth=8)
    settings = [f"train.exact_grain={grain}", "run.recompute=off", "run.output=run"]
    least = planned_bytes(config, *settings, run_pass_size=1)
    settings.append(f"run.memory_limit={least - 1}")
    done = trainer(config, *settings, status=2, ranks=2 if grain else 1)
    assert done.stderr.count(f"({least} bytes)") == done.stderr.count(f"({least - 1} bytes)") == 1
    assert not Path("run").exists() and not done.stdout
    cures = re.findall(r"set ([\w.]+=\w+)", done.stderr)
    assert cures == ["run.recompute=auto", *(["train.exact_grain=7"] if grain else [])]
    cures.append(
        "run.memory_limit=" + re.search(r"raise run.memory_limit to (\w+)", done.stderr)[1]
    )
    assert all(plan(config, *settings, cure)["fits"] for cure in cures)


def test_a_limit_does_not_lift_what_is_free():
    huge = ["data.shape=3x1x1", "layer.conv0.channels=900000", "layer.conv1.channels=900000"]
    errors = trainer(chain(), *huge, "run.memory_limit=1000TiB", status=2).stderr
    assert "this machine has" in errors and "at any batch size" in errors
    assert "memory_limit" not in errors and "batch_size" not in errors


def test_eval_and_check_fit_too():
    config = chain()
    run = train(config)
    settings = [f"run.output={run.folder}", f"run.memory_limit={room_for(config, 2)}", "--json"]
    done = trainer("eval", config, *settings)
    assert "Passes shrink to" in done.stderr
    assert json.loads(done.stdout)["loss"] == pytest.approx(run.summary["val"]["loss"], rel=1e-5)
    checked = json.loads(trainer("check", config, *settings).stdout)
    assert checked["ok"] and checked["device_bytes"] == room_for(config, 2)


@pytest.mark.cuda
def test_ranks_that_share_a_card_divide_its_free_memory():
    config = chain()
    settings = {"train_steps": 1, "train_batch_size": 128}
    needed = planned_bytes(config, "--ranks=2", gpu={}, **settings)
    card = {"SIM_MEMORY_BYTES": 2 * needed, "SIM_GPU_COUNT": 1}
    assert plan(config, "--ranks=2", gpu={**card, "SIM_GPU_COUNT": 2}, **settings)["passes"] == 1
    run = train(config, ranks=2, gpu=card, **settings)
    assert "Passes shrink from 64 to" in run.output and run.summary["global_batch"] == 128
    assert run.summary["device_bytes_peak"] == planned_bytes(
        config, "--ranks=2", gpu=card, **settings
    )


def test_a_pass_never_shrinks_to_where_batch_norm_is_a_constant():
    config = chain()
    config.write_text(config.read_text().replace(HEAD, "[layer lone]\ntype = batch_norm\n" + HEAD))
    fixed = {"run_recompute": "off"}
    assert "cannot learn" in trainer("plan", config, "run.pass_size=1").stdout
    two = room_for(config, 2, **fixed)
    for batch in (64, "auto"):
        settings = {"train_batch_size": batch, **fixed}
        assert plan(config, run_memory_limit=two, **settings)["pass_size"] == 2
        refused = plan(config, run_memory_limit=two - 1, status=2, **settings)
        assert refused["device_bytes"]["total"] == two
    grain = ["train.exact_grain=4", "run.recompute=off", f"run.memory_limit={two - 1}"]
    assert "exact_grain" not in trainer(config, *grain, status=2).stderr


def test_a_split_that_changes_batch_norm_offers_recomputation():
    config = chain(depth=8, norm=True)
    limit = f"run.memory_limit={planned_bytes(config, run_recompute='on')}"
    assert "With run.recompute=on the pass would fit whole" in trainer("plan", config, limit).stdout
    assert plan(config, limit, run_recompute="on")["passes"] == 1


@pytest.mark.cuda
def test_a_stated_limit_may_spend_the_allowance():
    config = chain()
    settings = ["train.batch_size=1", "train.steps=1", "run.recompute=off"]
    card = {"SIM_MEMORY_BYTES": planned_bytes(config, *settings, gpu={}) + 4096}
    errors = trainer(config, *settings, gpu=card, status=2).stderr
    cure = re.search(r"set (run.memory_limit=\w+)", errors)[1]
    assert train(config, *settings, cure, gpu=card).summary["steps"] == 1
