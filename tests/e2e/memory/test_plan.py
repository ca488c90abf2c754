"""`trainer plan` tells the bytes that training then allocates."""

import subprocess
import time
from itertools import accumulate
from pathlib import Path

import pytest
from harness import ENVIRONMENT, ROOT, SIM_TRAINER, TRAINER, command, train, trainer
from planning import chain, plan, planned_bytes

CONFIGS = sorted((ROOT / "configs").glob("*.ini"))
PARTS = ["parameters", "gradients", "optimizer", "activations", "workspace", "input"]
NO_DATA = ["data.train=/absent", "data.val="]
shipped = pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)


def shrunk(config):
    """The config's model and optimizer, on two small random samples."""
    data = ["data.format=synthetic", "data.val=", "data.val_fraction=0.0003", "data.resize=0"]
    run = ["model.weights=", "train.batch_size=2", "train.batch_accumulation=1", "train.steps=1"]
    return [config, *data, "data.shape=3x32x32", *run, "run.threads=1"]


@pytest.mark.slow
@shipped
def test_planned_bytes_are_allocated_on_the_cpu(config):
    planned, summary = plan(*shrunk(config)), train(*shrunk(config)).summary
    assert planned["device_bytes"]["total"] == summary["device_bytes_peak"]
    assert planned["parameter_count"] == summary["parameter_count"]


def trace_until_the_first_upload(arguments):
    """The simulator takes long over a real model's step, and a run allocates nothing later."""
    trace = Path("trace.0")
    environment = {**ENVIRONMENT, "CUDA_VISIBLE_DEVICES": "0", "SIM_GPU": "A100"}
    environment["SIM_TRACE"] = "trace"
    environment["SIM_ENGINE_MICROSECONDS"] = "10000000"  # so that timing engines soon ends
    with subprocess.Popen(command(*arguments, program=SIM_TRAINER), env=environment) as run:
        while run.poll() is None and not (trace.exists() and "upload" in trace.read_text()):
            time.sleep(0.05)
        run.kill()
    return trace.read_text().splitlines()


@pytest.mark.cuda
@shipped
def test_planned_bytes_are_allocated_on_the_simulated_gpu(config):
    arguments = [*shrunk(config), "data.limit=1"]
    lines = trace_until_the_first_upload(arguments)
    signs = {"alloc": 1, "free": -1}
    changes = [signs[w[0]] * int(w[2]) for w in map(str.split, lines) if w[1:2] == ["device"]]
    assert planned_bytes(*arguments, "--gpu=a100") == max(accumulate(changes)) == sum(changes)


@pytest.mark.slow
@shipped
def test_a_shipped_config_plans_without_its_data(config):
    shape = ["data.shape=1x28x28", "model.classes=10"] if config.stem == "fashion" else []
    planned = plan(config, *NO_DATA, *shape, data_limit=2)
    assert not planned["has_data"] and planned["fits"] and not list(Path().iterdir())


@pytest.mark.slow
def test_the_parts_follow_from_the_model():
    planned = plan(
        ROOT / "configs/imagenet-resnet50.ini", *NO_DATA, train_batch_size=2, data_limit=4
    )
    parts = planned["device_bytes"]
    assert list(parts) == [*PARTS, "total"] and parts["total"] == sum(parts[p] for p in PARTS)
    assert planned["parameter_count"] == 25_557_032  # torchvision's
    for part in PARTS[:3]:
        assert parts[part] == pytest.approx(4 * 25_557_032, rel=0.005)
    assert parts["input"] == pytest.approx(2 * 3 * 224 * 224, abs=1024)
    assert planned["host_bytes"] == sum(planned["host_parts"].values()) > 0
    assert planned["allowance_bytes"] == 0


@pytest.mark.slow
def test_the_table_agrees_with_plans_of_its_sizes():
    config = chain(depth=8)
    tables = plan(config, "--ranks=2", train_batch_size=8, run_memory_limit="2MiB")["tables"]
    assert [table["recompute"] for table in tables] == ["off", "on"]
    for table in tables:
        settings = [config, "--ranks=2", f"run.recompute={table['recompute']}"]
        for row in (table["sizes"][1], table["largest"]):
            assert row["device_bytes"] == planned_bytes(
                *settings, train_batch_size=row["batch_size"]
            )
        beyond = planned_bytes(*settings, train_batch_size=table["largest"]["batch_size"] + 1)
        assert table["largest"]["device_bytes"] <= 2 << 20 < beyond


@pytest.mark.slow
def test_ranks_are_planned_as_mpirun_starts_them():
    config = chain()
    settings = {"run_threads": "auto", "train_exact_grain": 4}
    alone, started = plan(config, "--ranks", "2", **settings), plan(config, ranks=2, **settings)
    assert alone["device_bytes"] == started["device_bytes"] and started["ranks"] == 2
    assert alone["available_bytes"] == pytest.approx(started["available_bytes"], rel=0.3)


def test_the_table_comes_before_a_refusal():
    done = trainer("plan", chain(), "run.memory_limit=1KiB", status=2)
    assert all(f"  {part} " in done.stdout for part in PARTS)
    assert "that fits in one pass: none" in done.stdout
    assert done.stderr == trainer(chain(), "run.memory_limit=1KiB", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--ranks 0", "expected a whole number"),
        ("--ranks two", "expected a whole number"),
        ("--gpu", "needs a card's name"),
        ("data.format=idx data.shape= data.train=/absent", "set data.shape and model.classes"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in trainer("plan", chain(), *arguments.split(), status=2).stderr


def test_an_unknown_card():
    errors = trainer("plan", chain(), "--gpu=voodoo", status=2).stderr
    has_cuda = (TRAINER.parent / "libtrainer-cuda.so").exists()
    assert ("T4, A100" if has_cuda else "this build has no CUDA") in errors


@pytest.mark.parametrize(
    "card", [pytest.param(None, marks=pytest.mark.slow), pytest.param("T4", marks=pytest.mark.cuda)]
)
def test_detectnet_on_two_ranks_is_under_a_gibibyte(card):
    device = [f"--gpu={card}"] if card else ["run.threads=1"]
    settings = [*NO_DATA, "--ranks=2", "train.precision=fp32", *device]
    planned = plan(ROOT / "configs/kitti.ini", *settings, data_limit=2)
    assert planned["recompute"] == "off" and planned["pass_size"] == 1
    assert planned["device_bytes"]["total"] < 1 << 30


@pytest.mark.cuda
def test_a_card_decides_the_precision_and_the_limit():
    config = chain()
    t4, large = plan(config, "--gpu=t4"), plan(config, "--gpu", "rtx 4090", "--ranks=2")
    assert (t4["precision"], large["precision"]) == ("fp32", "tf32")
    assert t4["available_bytes"] + t4["allowance_bytes"] == 14930 << 20
    assert large["allowance_bytes"] > t4["allowance_bytes"] > 0


@pytest.mark.cuda
def test_a_pass_is_split_where_cudnn_cannot_take_it():
    settings = {"data_shape": "3x4096x4096", "train_batch_size": 16, "data_limit": 16}
    planned = plan(chain(depth=1), "--gpu=h200", **settings)
    assert (planned["pass_size"], planned["passes"]) == (8, 2)
    assert planned["tables"][0]["largest"]["pass_size"] == 15  # 16 x 8 channels make 2^31 values
