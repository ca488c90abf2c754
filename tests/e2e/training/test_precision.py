"""16-bit arithmetic and loss scaling, on the reference back end and on the simulated GPU."""

from pathlib import Path

import numpy as np
import pytest
from harness import (
    ENVIRONMENT,
    Run,
    assert_same_weights,
    read_weights,
    train,
    trainer,
    write_config,
    write_idx,
    write_weights,
)
from PIL import Image
from regression import Regression

# A pixel of 1 becomes 100, and one of 255 becomes 25,500, which the first layer takes past 65,504.
FRAGILE = """
[model]
weights = start.safetensors
[data]
format = idx
train = train-images-idx3-ubyte
shuffle = false
std = 0.01
[train]
batch_size = 4
epochs = 1
precision = fp16
loss_scale = 4
[optimizer]
type = adam
lr = 0.01
[layer wide]
type = linear
channels = 8
[layer norm]
type = batch_norm
[layer out]
type = linear
channels = 3
"""


@pytest.fixture(params=["reference", pytest.param("cuda", marks=pytest.mark.cuda)])
def on(request):
    return {"run_device": request.param, "gpu": {} if request.param == "cuda" else None}


def fragile(bright, keep=slice(None), samples=16):
    """The samples in `bright` overflow."""
    random = np.random.RandomState(0)
    images, labels = random.randint(0, 2, (samples, 3, 2)), random.randint(0, 3, samples)
    images[bright] = 255
    write_idx("train", images[keep], labels[keep])
    write_weights("start.safetensors", {"wide.weight": random.uniform(0.5, 1, (8, 6))})
    return write_config(FRAGILE)


def test_accumulation_is_not_in_bf16(on):
    """A bf16 sum of equal terms stops growing at 256 of them."""
    job = Regression(1)
    write_idx("train", np.full((512, 3, 2), 200), np.ones(512))
    settings = {"train_precision": "bf16", "train_batch_size": 1, "train_steps": 1, **on}
    one = train(job.config, **settings)
    many = train(job.config, train_batch_accumulation=512, **settings)
    assert many.summary["global_batch"] == 512 and many.summary["precision"] == "bf16"
    assert np.abs(one.weights["out.weight"] - job.start).max() > 0.05
    assert_same_weights(many.weights, one.weights, 1e-5)


@pytest.mark.parametrize("grain", [0, 2])
def test_an_overflow_on_one_rank_skips_the_step_on_all(on, grain):
    settings = {"ranks": 2, "train_exact_grain": grain, "run_checkpoint_every": 1, **on}
    settings["run_keep_checkpoints"] = "all"
    run = train(fragile(bright=[7]), **settings)
    assert run.series("skipped") == [False, True, False, False]
    assert run.series("loss_scale") == [4] * 4, (
        "the loss itself overflowed, which no scale can mend"
    )
    assert run.series("loss")[1] is None
    assert run.summary["skipped_steps"] == 1 and "overflowed in 1 step" in run.output
    before, after = (
        read_weights(run.folder / f"checkpoints/step-{step:08}.safetensors") for step in (1, 2)
    )
    assert {"norm.running_var", "optimizer.1.out.weight"} < before.keys()
    assert_same_weights(after, before, 0)
    # Adam's count stood still too, so the run equals one that never saw that batch.
    without = train(fragile(bright=[], keep=np.r_[0:4, 8:16]), **settings)
    assert without.series("skipped") == [False] * 3
    weights = {name: values for name, values in run.weights.items() if name.startswith("out")}
    assert_same_weights(weights, {name: without.weights[name] for name in weights}, 1e-4)


def test_endless_overflow_is_an_error(on):
    arguments = [fragile(bright=slice(None)), "train.steps=500", f"run.device={on['run_device']}"]
    errors = trainer(*arguments, ranks=2, status=1, gpu=on["gpu"]).stderr
    assert errors.count("step 40: fp16 has overflowed in 40 steps") == 1


@pytest.mark.parametrize(
    ("bright", "steps", "words"),
    [
        ([0, 4, 8], 500, "step 53: fp16 has overflowed in 40"),
        ([0, 4, 8, 12], 9, "step 9: fp16 has overflowed in 9"),
    ],
)
def test_so_is_a_run_that_mostly_skips_or_never_updates(bright, steps, words):
    done = trainer(fragile(bright), f"train.steps={steps}", "run.device=reference", status=1)
    assert words in done.stderr and not Path("runs/job/summary.json").exists()


def test_progress_leaves_skipped_losses_out():
    run = train(fragile(bright=[7]), run_device="reference")
    assert f"loss {np.mean(run.series('loss')[2:]):#.4g}  lr 0.01  1 skipped" in run.output


def test_predict_does_not_hide_an_overflow():
    config = fragile(bright=[])
    trainer(config, "run.device=reference")
    Image.new("L", (2, 3), 255).save("bright.png")
    arguments = ["predict", config, "run.device=reference", "bright.png"]
    assert "bright.png: the model overflows" in trainer(*arguments, status=1).stderr
    assert "null" not in trainer(*arguments, "train.precision=auto").stdout


def test_a_scale_that_is_too_large_finds_its_level(noisy, on):
    run = train(noisy, train_precision="fp16", train_loss_scale=2**19, train_steps=16, **on)
    skipped, scales = run.series("skipped"), run.series("loss_scale")
    assert skipped[:3] == [True] * 3 and skipped[-3:] == [False] * 3
    assert scales == [2**19 / 2 ** sum(skipped[: i + 1]) for i in range(16)]


def test_a_checkpoint_keeps_the_scale_and_adams_count(on):
    arguments = [fragile(bright=[0, 7]), "run.checkpoint_every=1", f"run.device={on['run_device']}"]
    run = Run(Path("runs/job"), trainer(*arguments, gpu=on["gpu"]).stdout)
    wanted = run.results
    run.interrupt(3)
    assert "continuing after step 3" in trainer(*arguments, gpu=on["gpu"]).stdout
    assert run.results == wanted and run.summary["skipped_steps"] == 2


@pytest.mark.parametrize("precision", ["tf32", "bf16", "fp16"])
def test_a_plain_cpu_trains_in_fp32_alone_but_scores_any_run(noisy, precision, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "DNNL_MAX_CPU_ISA", "AVX2")
    errors = trainer(noisy, f"train.precision={precision}", ranks=2, status=2).stderr
    assert errors.count(f"does not have; use {'auto' if precision == 'tf32' else 'fp32'}") == 1
    trainer(noisy)
    assert " in fp32" in trainer("eval", noisy, f"train.precision={precision}").stderr


def test_auto_is_not_taken_for_a_16_bit_run(noisy):
    arguments = [noisy, "run.device=reference", "train.steps=1"]
    trainer(*arguments, "train.precision=bf16")
    assert "train.precision was bf16 and is now auto" in trainer(*arguments, status=2).stderr


POINTWISE = """
[model]
weights = start.safetensors
[data]
format = idx
train = train-images-idx3-ubyte
[train]
batch_size = 6
steps = 1
precision = bf16
[optimizer]
lr = 1
[layer a]
type = conv
channels = 19
kernel = 1
[layer b]
type = conv
channels = 3
kernel = 1
bias = false
[layer mean]
type = global_pool
"""


def to_bf16(values):
    fraction, exponent = np.frexp(np.asarray(values, np.float32))
    return np.ldexp(np.rint(fraction * 256.0), exponent - 8).astype(float)


@pytest.fixture
def cpu_with_bf16(monkeypatch):
    """The processor's own instruction, or else its imitation."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" not in flags:
        pytest.skip("the processor lacks AVX2")
    if "avx512_bf16" not in flags:
        monkeypatch.setitem(ENVIRONMENT, "DNNL_MAX_CPU_ISA", "AVX2")
        monkeypatch.setitem(ENVIRONMENT, "TRAINER_IMITATE_BF16", "1")


def test_the_cpus_bf16_rounds_the_factors_of_products_and_nothing_else(cpu_with_bf16):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 256, (6, 5, 7), np.uint8), np.arange(6, dtype=np.uint8) % 3
    shapes = {"a.weight": (19, 1, 1, 1), "a.bias": (19,), "b.weight": (3, 19, 1, 1)}
    start = {name: rng.normal(size=shape).astype(np.float32) / 2 for name, shape in shapes.items()}
    write_idx("train", images, labels)
    write_weights("start.safetensors", start)
    run = train(write_config(POINTWISE))
    assert run.summary["precision"] == "bf16"

    def gradients(rounded):
        x = rounded(images.reshape(-1, 1) / 255)
        a, b = (rounded(start[name][..., 0, 0]) for name in ("a.weight", "b.weight"))
        hidden = rounded(x @ a.T + start["a.bias"])
        scores = np.exp((hidden @ b.T).reshape(6, 35, 3).mean(axis=1))
        errors = scores / scores.sum(axis=1, keepdims=True) - np.eye(3)[labels]
        dy = rounded(np.repeat(errors / 35, 35, axis=0))
        sums = {"a.weight": rounded(dy @ b).T @ x, "a.bias": (dy @ b).sum(axis=0)}
        return {name: g / 6 for name, g in {**sums, "b.weight": dy.T @ hidden}.items()}

    wanted, unrounded = gradients(to_bf16), gradients(np.asarray)
    for name, gradient in wanted.items():
        got = (start[name] - run.weights[name]).reshape(gradient.shape)
        assert abs(got - gradient).max() < 1e-6 < abs(unrounded[name] - gradient).max() / 20, name
    trainer("selftest", "run.device=cpu", "--only", "conv")
