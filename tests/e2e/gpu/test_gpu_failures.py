"""Choosing a device, and what goes wrong with one."""

import shutil
from pathlib import Path

import pytest
from harness import SIM_TRAINER, TRAINER, train, trainer

pytestmark = pytest.mark.cuda


def refusal(config, *extra, **options):
    """The message, which must come once and leave no run folder."""
    errors = trainer(config, *extra, status=2, **options).stderr
    assert errors.count("trainer: ") == 1 and not Path("runs").exists()
    return errors


@pytest.mark.parametrize(
    ("gpu", "why"),
    [
        ({"SIM_GPU_COUNT": 0}, "the NVIDIA driver sees no GPU"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES hides every GPU"),
        ({"CUDA_VISIBLE_DEVICES": "7"}, "sees no GPU with CUDA_VISIBLE_DEVICES=7"),
    ],
)
def test_with_no_gpu_auto_says_why_and_cuda_refuses(noisy, gpu, why):
    assert why in refusal(noisy, "run.device=cuda", gpu=gpu)
    run = train(noisy, gpu=gpu, train_steps=1)
    assert run.summary["device"] == "cpu"
    assert (
        len([line for line in run.output.splitlines() if "no GPU, because" in line and why in line])
        == 1
    )


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("gpu", "words"),
    [
        ({"SIM_DRIVER_VERSION": 11080}, "driver is too old: it runs CUDA 11.8"),
        ({"SIM_GPU": "K2200"}, "(sm_50) is too old for this build"),
    ],
)
def test_an_unusable_gpu_is_never_a_cpu_run(noisy, device, gpu, words):
    errors = refusal(noisy, f"run.device={device}", ranks=2, gpu=gpu)
    assert words in errors and "run.device=cpu" in errors
    assert train(noisy, gpu=gpu, run_device="cpu", train_steps=1).summary["device"] == "cpu"


def test_a_missing_module_or_library_is_named(noisy):
    program = Path(shutil.copy(SIM_TRAINER, ".")).resolve()
    assert "libtrainer-cuda.so is missing" in refusal(noisy, gpu={}, program=program)
    module = (TRAINER.parent / "libtrainer-cuda.so").read_bytes()
    Path("libtrainer-cuda.so").write_bytes(module.replace(b"libnccl.so.2\0", b"libnccl.so.X\0"))
    assert "lacks a library (libnccl.so.X" in refusal(noisy, gpu={}, program=program)


def test_a_card_trains_in_the_precisions_that_it_has(noisy):
    t4 = {"SIM_GPU": "T4"}
    assert "does not have; use fp32 or fp16" in refusal(noisy, "train.precision=bf16", gpu=t4)
    run = train(noisy, gpu=t4, train_steps=1)
    assert "precision = fp32" in (run.folder / "config.ini").read_text()


def test_a_plan_that_does_not_fit_the_card(noisy):
    errors = refusal(noisy, "data.shape=3x512x512", gpu={"SIM_MEMORY_BYTES": 64 << 20})
    assert "its GPU has" in errors and "Parameters, gradients and optimizer state take" in errors


def per_rank(tmp_path, visible, variable="CUDA_VISIBLE_DEVICES"):
    """A launcher that shows each rank its own cards, as srun can."""
    script = tmp_path / "launch"
    lines = ["#!/bin/bash", f"cards=({visible})", f"export {variable}=${{cards[$PMIX_RANK]}}"]
    script.write_text("\n".join([*lines, f'exec "{SIM_TRAINER}" "$@"']))
    script.chmod(0o755)
    return {"ranks": 2, "gpu": {}, "program": script}


@pytest.mark.parametrize(
    ("visible", "words"),
    [
        ("3 1", "NCCL sums over 2 GPUs"),
        ("2,3 2,3", "NCCL sums over 2 GPUs"),
        ("1 0,1", "2 ranks share 1 GPU"),
    ],
)
def test_each_rank_finds_its_card(noisy, tmp_path, visible, words):
    assert words in trainer(noisy, "train.steps=2", **per_rank(tmp_path, visible)).stdout


def test_ranks_may_not_mix_devices(noisy, tmp_path):
    assert "other ranks have a GPU, and rank 1 has none" in refusal(
        noisy, **per_rank(tmp_path, "0 -1")
    )


def test_unlike_cards_need_one_precision(noisy, tmp_path):
    launch = per_rank(tmp_path, "H100 T4", "SIM_GPU")
    assert "rank 0 would train in tf32 and another in fp32" in refusal(noisy, **launch)
    output = trainer(noisy, "train.precision=fp32", "train.steps=1", **launch).stdout
    assert "The ranks have different cards" in output


def test_a_failure_inside_nccl_ends_every_rank(noisy):
    errors = trainer(noisy, ranks=2, status=1, gpu={"SIM_NCCL_FAIL": "1:5"}).stderr
    assert "rank 1: an NCCL all-reduce failed" in errors


@pytest.mark.parametrize("phase", ["pass", "validation"])
def test_a_fault_on_one_card_ends_every_rank(noisy, phase):
    arguments = [noisy, "train.steps=1", "--fresh"]
    trainer(*arguments, ranks=2, gpu={"SIM_TRACE": Path("trace").resolve()})
    before = Path("trace.1").read_text().split(f"range {phase}\n")[0].count("graph launch")
    gpu = {"SIM_GRAPH_FAIL": f"1:{before + 1}", "SIM_NCCL_TIMEOUT": 10}
    errors = trainer(*arguments, ranks=2, status=1, gpu=gpu).stderr
    assert errors.count("work on the GPU failed") == 1 and "would hang" not in errors


def test_a_bad_sample_stops_every_rank_and_keeps_the_work(detector, scenes):
    data = Path(shutil.copytree(scenes, "data"))
    image = sorted((data / "train/images").iterdir())[7]
    image.write_bytes(image.read_bytes()[:2000])
    arguments = [f"data.train={data}", "data.shuffle=false", "run.bucket_size=1KiB"]
    errors = trainer(detector, *arguments, ranks=2, status=2, gpu={}).stderr
    assert errors.count(image.name) == 1 and "saved after step 1" in errors


def test_divergence_stops_every_rank(noisy):
    arguments = ["optimizer.type=sgd", "optimizer.lr=1e30", "optimizer.clip_norm=0"]
    assert trainer(noisy, *arguments, ranks=2, status=1, gpu={}).stderr.count("not finite") == 1
