"""What a rerun makes of a folder that was purged, edited, copied or requeued."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import GOLDEN, TRAINER, train, trainer, write_idx
from PIL import Image
from saving import LIGHT, RUN, checkpoint, contents, flip, launch

CONFIG = RUN.folder / "config.ini"


@pytest.fixture
def job(noisy):
    return [noisy, *LIGHT, "train.steps=2", "run.checkpoint_every=1", "train.val_every=0"]


@pytest.mark.slow
def test_fresh_takes_effect_once_in_a_slurm_job(job):
    def start(restarts, cluster="a", number=7):
        slurm = {"SLURM_CLUSTER_NAME": cluster, "SLURM_JOB_ID": number}
        done = launch([TRAINER, *job, "--fresh"], SLURM_RESTART_COUNT=restarts, **slurm)
        assert done.returncode == 0, done.stderr
        return "ignoring --fresh" in done.stderr, len(list(Path("runs").glob("*.old-*")))

    trainer(*job)
    assert start(1) == (False, 1), "its first start was stopped before it came to the folder"
    RUN.interrupt(1)
    assert start(2) == (True, 1)
    assert start(0) == (False, 2)
    assert start(1, cluster="b") == (False, 3)
    assert start(1, cluster="b", number=8) == (False, 4)


@pytest.mark.slow
def test_purged_checkpoints_never_start_the_run_again(job):
    job.append("data.val_fraction=0")
    trainer(*job)
    RUN.interrupt(0)
    before = contents(RUN.folder)
    for _ in ("emptied", "gone"):
        errors = trainer(*job, status=2).stderr
        assert "job/checkpoints: the run's checkpoints are gone" in errors and "--fresh" in errors
        shutil.rmtree(RUN.folder / "checkpoints", ignore_errors=True)
    assert contents(RUN.folder) == before
    assert "job.old-1" in trainer(*job, "--fresh").stdout


@pytest.mark.slow
def test_a_purged_run_of_format_1_keeps_its_metrics():
    old = shutil.copytree(GOLDEN / "run-format-1", Path("old"))
    shutil.rmtree(old / "checkpoints")
    for name in ("model.safetensors", "summary.json"):
        (old / name).unlink()
    assert "old.old-1" in trainer("old/config.ini", "run.output=old").stdout


def test_the_checkpoint_and_not_config_ini_says_what_the_run_is(job):
    trainer(*job, "optimizer.warmup_steps=50%", os.fsdecode(b"data.cache_dir=%41\xe9"))
    text = CONFIG.read_bytes()
    CONFIG.write_bytes(text.replace(b"lr = 0.01", b"lr = 0.5"))
    assert "optimizer.lr was 0.01 and is now 0.5" in trainer(CONFIG, status=2).stderr
    CONFIG.write_bytes(text.replace(b"\nsteps = 2", b"\nsteps = 3"))
    assert "grows from 2 to 3" in trainer(CONFIG).stdout
    assert (RUN.folder / "finished/step-00000002/config.ini").read_bytes() == text


@pytest.mark.slow
def test_a_lost_config_strands_nothing_and_a_strangers_checkpoint_is_refused(job):
    trainer(*job)
    wanted = RUN.results
    for kept_bytes in (None, 9, 99):
        RUN.interrupt(1)
        CONFIG.unlink() if kept_bytes is None else os.truncate(CONFIG, kept_bytes)
        assert "continuing after step 1" in trainer(*job).stdout and RUN.results == wanted
    RUN.interrupt(1)
    shutil.copy(checkpoint(2, train(*job, train_seed=5).folder), checkpoint(2))
    errors = trainer(*job, status=2).stderr
    assert checkpoint(2).name in errors and "train.seed was 5" in errors


def write_pictures(folder, shade):
    for index in range(4):
        Path(folder, "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), (index, shade, 0)).save(f"{folder}/{'ab'[index % 2]}/{index}.bmp")


@pytest.mark.slow
def test_files_may_move_but_not_change(job):
    for folder, shade in [("here", 0), ("there", 0), ("other", 1)]:
        write_pictures(folder, shade)
    job += ["data.format=folder", "data.val_fraction=", "data.train=here", "data.val=here"]
    trainer(*job)
    assert "other training files" in trainer(*job, "data.train=other", status=2).stderr
    assert "already holds" in trainer(*job, "data.train=there").stdout
    RUN.interrupt(1)
    assert "other validation files" in trainer(*job, "data.val=other", status=2).stderr
    shutil.rmtree("here")
    assert "path has changed" in trainer(*job, "data.train=there", "data.val=there").stdout


@pytest.mark.slow
def test_every_pixel_in_memory_counts(job):
    images, labels = np.zeros((600, 13, 11)), np.arange(600) % 2
    write_idx("a", images, labels)
    images[599, 12, 10] = 1
    write_idx("b", images, labels)
    job += ["data.format=idx", "data.val_fraction=0", "data.limit=600"]
    trainer(*job, "data.train=a-images-idx3-ubyte")
    assert "other training" in trainer(*job, "data.train=b-images-idx3-ubyte", status=2).stderr


@pytest.mark.slow
def test_lost_final_weights_are_rebuilt_and_the_summary_stays(job):
    trainer(*job)
    wanted = RUN.results, RUN.summary
    for kept_bytes in (None, 0, RUN.file.stat().st_size - 1):
        RUN.file.unlink() if kept_bytes is None else os.truncate(RUN.file, kept_bytes)
        assert ("is not finished" in trainer(*job).stderr) == (kept_bytes is not None)
        assert (RUN.results, RUN.summary) == wanted


@pytest.mark.slow
@pytest.mark.parametrize("lose", [flip, Path.unlink])
def test_a_lost_best_is_named_and_its_score_forgotten(noisy, lose):
    job = [noisy, *LIGHT, "train.steps=10", "optimizer.lr=0.1"]
    trainer(*job)
    link = RUN.folder / "best.safetensors"
    assert link.resolve() == checkpoint(5).resolve()
    lose(checkpoint(5))
    RUN.interrupt(10)
    assert trainer(*job).stderr.count(f"{checkpoint(5).name}: validated best, but is gone") == 1
    assert link.resolve() == checkpoint(10).resolve()
