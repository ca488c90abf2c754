"""A classifier's loss and scores. golden/make_classes.py says where the figures come from."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import (
    GOLDEN,
    assert_same_weights,
    train,
    trainer,
    write_config,
    write_idx,
    write_weights,
)
from regression import CONFIG, RATE, Regression

CASES = json.loads((GOLDEN / "classes.json").read_text())
BOTH = {"train_label_smoothing": 0.2, "train_class_weights": "2, 0.5, 0, 7"}
RECIPES = {
    "smoothed": {"train_label_smoothing": 0.1},
    "weighted": {"train_class_weights": "2e-7 5e-8 0 7e-7"},
    "both": BOTH,
    "balanced": {"train_label_smoothing": 0.1, "train_class_weights": "Balanced"},
}


def make_job(pixels, labels, weight, **_):
    """A linear model, validated on its training set."""
    write_idx("train", np.array(pixels)[:, None], np.array(labels))
    write_weights("start.safetensors", {"out.weight": np.array(weight)})
    text = CONFIG.replace("channels = 3", f"channels = {len(weight)}")
    return write_config(text.replace("[train]", "val = train-images-idx3-ubyte\n[train]"))


def score(config, ranks=1):
    return json.loads(trainer("eval", config, "train.batch_size=8", "--json", ranks=ranks).stdout)


def check_recipe(name, **options):
    config, wanted = make_job(**CASES["training"]), CASES["training"]["runs"][name]
    run = train(config, train_batch_size=16, train_epochs=2, **RECIPES[name], **options)
    assert run.series("loss") == pytest.approx(wanted["losses"], rel=2e-6)
    assert_same_weights(run.weights, {"out.weight": np.array(wanted["weight"])})
    assert run.summary["val"]["loss"] == pytest.approx(wanted["val_loss"], rel=2e-6)


@pytest.mark.parametrize("name", RECIPES)
def test_smoothing_and_class_weights_are_pytorchs(name):
    check_recipe(name)


def test_the_reference_device_agrees():
    check_recipe("both", run_device="reference")


@pytest.mark.cuda
def test_the_gpu_agrees():
    check_recipe("both", gpu={}, train_precision="fp32")


@pytest.mark.parametrize(("ranks", "grain"), [(1, 0), (2, 0), (2, 29)])
def test_micro_batches_with_3_and_29_targets_share_one_denominator(ranks, grain):
    """Each has 29 samples, and class 2 does not count."""
    job = Regression(58)
    labels = np.where((np.arange(58) >= 3) & (np.arange(58) < 29), 2, job.labels % 2)
    write_idx("train", np.rint(job.x * 255).reshape(-1, 3, 2), labels)
    run = train(
        job.config,
        ranks=ranks,
        train_batch_size=29 * ranks,
        train_batch_accumulation=2 // ranks,
        train_exact_grain=grain,
        train_class_weights="1,1,0",
    )
    counted = labels != 2
    p, truth = job.probabilities(job.start)[counted], np.eye(3)[labels[counted]]
    assert run.series("loss") == pytest.approx([-np.log(p[truth == 1]).sum() / 32], rel=1e-6)
    gradient = (p - truth).T @ job.x[counted] / 32
    assert_same_weights(run.weights, {"out.weight": job.start - RATE * gradient})


def test_exact_mode_continues_a_weighted_run_on_more_ranks_to_the_same_bits():
    config = make_job(**CASES["training"])
    settings = {"train_batch_size": 10, "train_exact_grain": 3, "run_checkpoint_every": 2, **BOTH}
    run = train(config, **settings)
    wanted = run.results
    run.interrupt(2)
    done = trainer(run.folder / "config.ini", ranks=2)
    assert "continuing after step 2" in done.stdout and run.results == wanted


def test_a_step_with_no_weight_has_no_gradient_and_an_absent_class_no_weight():
    config = make_job([[9, 200], [80, 3]], [0, 2], [[1, 0], [0, 1], [1, 1]])
    run = train(config, train_batch_size=1, train_class_weights="0,1,1")
    assert (run.series("loss")[0], run.series("grad_norm")[0]) == (0, 0)
    smoothed = {"train_label_smoothing": 0.5}
    balanced = train(config, train_class_weights="balanced", **smoothed)
    assert balanced.results == train(config, train_class_weights="1,0,1", **smoothed).results


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1, 2", "has 2 numbers, but the model has 3 classes"),
        ("1, 2, 3, 4", "has 4 numbers"),
        ("1, -2, 3", '"-2"'),
        ("1, nan, 3", '"nan"'),
        ("1, 2x, 3", '"2x"'),
        ("balance", "write `balanced`"),
        ("0, 0, 0", "nothing would be learned"),
    ],
)
def test_bad_class_weights_are_refused(text, words):
    config = Regression(9).config
    lines = config.read_text().splitlines()
    line = lines.index("[train]") + 2
    lines.insert(line - 1, f"class_weights = {text}")
    config.write_text("\n".join(lines))
    errors = trainer(config, status=2).stderr
    assert f"job.ini:{line}: train.class_weights" in errors and words in errors
    assert not Path("runs/job/metrics.jsonl").exists()


def test_top_5_and_each_class_are_scikit_learns_on_any_rank_count():
    config, wanted = make_job(**CASES["many"]), CASES["many"]["val"]
    val = score(config)
    assert set(val) == {"samples", "loss", *wanted}
    for key in wanted:
        assert val[key] == pytest.approx(wanted[key], rel=1e-8)
    assert score(config, ranks=3) == val

    line, _, heading, *rows = trainer("eval", config).stdout.splitlines()
    assert line.endswith(f"top-5 {wanted['top5_accuracy']:.2%}")
    assert heading.split() == ["samples", "accuracy", "class"]
    assert [row.split() for row in rows] == [
        [str(count), f"{wanted['per_class_accuracy'][name]:.2%}", name]
        for name, count in wanted["per_class_samples"].items()
    ]


def test_auc_is_scikit_learns_with_ties():
    config, wanted = make_job(**CASES["binary"]), CASES["binary"]["auc"]
    val = score(config, ranks=2)
    assert val["auc"] == pytest.approx(wanted, rel=1e-8) and "top5_accuracy" not in val
    assert f"ROC AUC {wanted:.4f}" in trainer("eval", config).stdout


def test_auc_orders_confident_samples_and_needs_both_classes():
    pixels, weight = [[200], [210], [220], [230]], [[0], [1000]]
    assert score(make_job(pixels, [0, 1, 0, 1], weight))["auc"] == 0.75
    assert score(make_job(pixels, [1, 1, 1, 1], weight))["auc"] is None


def test_equal_scores_are_right_only_by_chance():
    val = score(make_job([[1]] * 10, range(10), [[0]] * 10))
    assert (val["accuracy"], val["top5_accuracy"]) == (0.1, 0.5)


def test_many_classes_stay_out_of_the_line_for_each_epoch():
    run = train(make_job([[1]] * 21, range(21), [[0]] * 21))
    assert len(run.summary["val"]["per_class_accuracy"]) == 21
    assert list(run.series("val")[0]) == ["samples", "loss", "accuracy", "top5_accuracy"]
