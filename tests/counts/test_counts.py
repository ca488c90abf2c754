"""trainer bench --counts, against what the simulated GPU is given and against sums by hand."""

import json
from pathlib import Path

import pytest
from harness import train, trainer

SIDE, SAMPLES = 6, 4

# A residual block with BatchNorm, and an inception block, whose 1x1 convolutions merge.
LAYERS = [
    ("stem", "conv", "channels = 32\nkernel = 3\npad = 1"),
    ("a", "relu", ""),
    ("inner", "conv", "channels = 32\nkernel = 3\npad = 1\nbias = false"),
    ("norm", "batch_norm", ""),
    ("sum", "add", "input = norm, a"),
    ("x", "relu", ""),
    ("one", "conv", "input = x\nchannels = 8\nkernel = 1"),
    ("one_relu", "relu", ""),
    ("reduce", "conv", "input = x\nchannels = 16\nkernel = 1"),
    ("reduce_relu", "relu", ""),
    ("three", "conv", "channels = 8\nkernel = 3\npad = 1"),
    ("three_norm", "batch_norm", ""),
    ("block", "concat", "input = one_relu, three_norm"),
    ("logits", "linear", "channels = 10"),
]


@pytest.fixture
def config(scratch):
    layers = "".join(f"[layer {name}]\ntype = {kind}\n{keys}\n" for name, kind, keys in LAYERS)
    Path("net.ini").write_text(
        f"[model]\nname = layers\n[data]\nformat = synthetic\nshape = 3x{SIDE}x{SIDE}\n"
        f"[train]\nbatch_size = {SAMPLES}\nbatch_accumulation = 2\nsteps = 2\n"
        f"[optimizer]\ntype = sgd\nlr = 0.01\nmomentum = 0.9\n{layers}"
    )
    return "net.ini"


@pytest.mark.cuda
@pytest.mark.parametrize("setting", ["train.precision=bf16", "train.exact_grain=3"])
def test_the_simulated_gpu_gets_the_counted_launches(config, setting):
    counts = json.loads(trainer("bench", config, setting, "--counts", "--json", gpu={}).stdout)
    settings = ["run.capture=false", "run.tune=false", "train.steps_per_execution=1"]
    train(config, setting, *settings, gpu={"SIM_TRACE": Path("trace").resolve()})
    last_trip = Path("trace.0").read_text().split("range round trip\n")[-1]
    seen = {"pass": [], "reduce and update": []}
    for phase in last_trip.split("range "):
        name, *events = phase.splitlines() or [""]
        work = [event for event in events if event.startswith("work ") and "Memcpy" not in event]
        seen.get(name, []).append(len(work))
    assert seen["pass"] == [counts["pass"]["launches"]] * counts["passes"]
    assert seen["reduce and update"] == [counts["update"]["launches"]]

    kernels = {row["kernel"]: row for row in counts["kernels"]}
    assert sum(row["launches"] for row in kernels.values()) == counts["step"]["launches"]
    assert sum(row["bytes"] for row in kernels.values()) == counts["step"]["bytes"]
    assert kernels["conv"]["calls"] == 4 * counts["passes"], "five, of which two are merged"
    assert 3 * kernels["accumulate"]["launches"] < kernels["accumulate"]["calls"]
    assert kernels["norm_running"]["launches"] == 1 and "add" not in kernels


@pytest.mark.cuda
def test_the_least_of_a_named_card_by_hand(config):
    done = trainer("bench", config, "train.precision=bf16", "--counts", "--gpu=h100", "--json")
    counts = json.loads(done.stdout)
    pixels = SAMPLES * SIDE * SIDE
    # Values of x, w and y. The stem needs no dx, and the siblings read their x once.
    stem = 3 * pixels + 32 * 27 + 32 * pixels
    inner = 32 * pixels + 32 * 32 * 9 + 32 * pixels
    siblings = 32 * pixels + 24 * 32 + 24 * pixels
    three = 16 * pixels + 8 * 16 * 9 + 8 * pixels
    logits = 16 * pixels + 10 * 16 * SIDE * SIDE + 10 * SAMPLES
    assert counts["pass"]["least_launches"] == 2 + 3 * 4
    assert counts["pass"]["least_bytes"] == 2 * (2 * stem + 3 * (inner + siblings + three + logits))
    filters = 32 * 27 + 32 * 32 * 9 + 24 * 32 + 8 * 16 * 9 + 10 * 16 * SIDE * SIDE
    parameters = filters + (32 + 24 + 8 + 10) + 2 * (32 + 8)
    assert counts["update"]["least_bytes"] == parameters * (2 + 2 * 4 + 2 * 4)
    assert counts["step"]["least_launches"] == 2 * 14 + 1
    kernels = {row["kernel"]: row for row in counts["kernels"]}
    # All but the stem's have a dx, and the inner one's is read too, as the addend.
    assert kernels["conv_data"]["bytes"] == 2 * 2 * (inner + 32 * pixels + siblings + three)


@pytest.mark.cuda
def test_the_text_says_that_nothing_was_timed(config):
    text = trainer("bench", config, "--counts", "--gpu", "t4").stdout
    assert "Counts, not timings, for a step of 2 passes of 4 samples" in text
    assert next(line for line in text.splitlines() if line.startswith("Step ")).split()[2] == "29"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--counts"], "name a card, as in --gpu h100"),
        (["--gpu", "h100"], "add --counts"),
        (["--counts", "--ops"], "times nothing"),
    ],
)
def test_bad_usage(config, options, words):
    assert words in trainer("bench", config, *options, status=2).stderr
