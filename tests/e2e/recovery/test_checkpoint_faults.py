"""Kills, damage, full disks and other jobs lose no work."""

import fcntl
import re
import shutil
import signal
import subprocess
from itertools import count
from pathlib import Path

import pytest
from harness import ENVIRONMENT, TRAINER, train, trainer
from saving import FAULTY, LIGHT, RUN, checkpoint, contents, flip, launch, saved


@pytest.fixture
def job(noisy):
    return [noisy, *LIGHT, "run.checkpoint_every=4", "train.val_every=0"]


def test_a_damaged_checkpoint_is_named_and_the_one_before_it_used(job):
    trainer(*job)
    wanted = RUN.results
    RUN.interrupt(12)
    flip(checkpoint(12))
    checkpoint(8).write_bytes(checkpoint(8).read_bytes()[:-9])
    before = contents(RUN.folder)
    for verb in ("check", "eval"):
        errors = trainer(verb, *job).stderr
        assert errors.count("is damaged") == 2 and "going back to step 4" in errors
    assert checkpoint(4).name in errors
    scored = ["eval", *job, "--weights", checkpoint(12)]
    for given in (scored, [*job, "--fresh", f"model.weights={checkpoint(12)}"]):
        assert "not match its checksum" in trainer(*given, status=2).stderr
    assert contents(RUN.folder) == before

    done = trainer(*job)
    assert "continuing after step 4" in done.stdout and RUN.results == wanted
    for path in map(checkpoint, (8, 12)):
        assert done.stderr.count(f"{path.name}: is damaged") == 1
        assert Path(f"{path}.damaged").read_bytes() == before[path]


@pytest.mark.slow
def test_a_run_never_starts_again_unasked(job):
    trainer(*job)
    RUN.interrupt(8)
    flip(checkpoint(4), at=3)
    flip(checkpoint(8), at=100)
    before = contents(RUN.folder)
    errors = trainer(*job, ranks=2, status=2).stderr
    assert errors.count("is damaged") == 2 and errors.count("--fresh") == 1
    assert contents(RUN.folder) == before
    trainer(*job, "--fresh")
    assert checkpoint(8, Path("runs/job.old-1")).read_bytes() == before[checkpoint(8)]


def test_damaged_or_lost_metrics_do_not_lose_the_run(job):
    trainer(*job)
    metrics = RUN.folder / "metrics.jsonl"
    flip(metrics, at=0)
    before = metrics.read_bytes()
    RUN.interrupt(8)
    trainer(*job)
    assert metrics.read_bytes() == before
    RUN.interrupt(8)
    metrics.unlink()
    assert "will lack steps 1 to 8" in trainer(*job).stderr
    assert RUN.series("step") == [9, 10, 11, 12, 12]


def test_each_save_is_durable_before_anything_relies_on_it(job):
    assert launch([FAULTY, *job, "run.keep_checkpoints=1"], FAULT_TRACE="trace").returncode == 0
    lines = re.sub(r" \S*/", " ", Path("trace").read_text())
    lines = re.sub(r"\.\d+\.partial", ".partial", lines).splitlines()
    # The main thread writes the page meanwhile.
    lines = [line for line in lines if "report.html" not in line]
    name = checkpoint(8).name
    at = lines.index(f"rename {name}")
    assert lines[at - 2 : at + 3] == [
        "sync metrics.jsonl",
        f"sync {name}.partial",
        f"rename {name}",
        "sync checkpoints",
        f"delete {checkpoint(4).name}",
    ]
    at = lines.index("rename model.safetensors")
    assert lines[at + 1 : at + 5] == [
        "sync job",
        "sync summary.json.partial",
        "rename summary.json",
        "sync job",
    ]


def names(folder):
    found = (str(path.relative_to(folder)) for path in folder.rglob("*"))
    return {name for name in found if "tfevents" not in name}


@pytest.mark.slow
@pytest.mark.parametrize("start", ["nothing", "another run", "a shorter run"])
def test_a_kill_before_any_change_to_the_folder(noisy, start):
    job = [noisy, *LIGHT, "train.steps=6", "run.checkpoint_every=2", "run.keep_checkpoints=1"]
    flags = ["--fresh"] if start == "another run" else []
    Path("runs").mkdir()
    if start != "nothing":
        trainer(*job, "optimizer.lr=0.5" if flags else "train.steps=3")
    shutil.copytree("runs", "before", symlinks=True)
    trainer(*job, *flags)
    wanted, wanted_names = RUN.results, names(Path("runs"))
    kept = {path: data for path, data in contents(Path("runs")).items() if "old-" in str(path)}
    kept |= contents(RUN.folder / "finished")

    for moment in count(1):
        shutil.rmtree("runs")
        shutil.copytree("before", "runs", symlinks=True)
        status = launch([FAULTY, *job, *flags], FAULT_KILL=moment).returncode
        assert status in (0, -signal.SIGKILL)
        begun = not flags or "lr = 0.01\n" in text_of(RUN.folder / "config.ini")
        trainer(*job, *([] if begun else flags))
        assert RUN.results == wanted and names(Path("runs")) == wanted_names, moment
        assert {path: path.read_bytes() for path in kept} == kept
        if status == 0 or (start != "nothing" and moment > 13):
            break
    assert moment > 13


def text_of(path):
    return path.read_text() if path.exists() else ""


def test_attempts_that_saved_nothing_do_not_pile_up(job):
    diverging = [*job, "optimizer.type=sgd", "optimizer.lr=1e30"]
    trainer(*diverging, status=1)
    assert "saved nothing" in trainer(*diverging, status=1).stdout
    assert RUN.series("step") == [1] and len(list(Path("runs").iterdir())) == 1
    assert "job.old-1" in trainer(*job).stdout
    assert Path("runs/job.old-1/metrics.jsonl").read_text().count("\n") == 1


def test_a_checkpoint_that_leads_to_a_non_finite_loss_replaces_none(job):
    """The rate grows a millionfold a step, until an update spoils the next step's loss."""
    wild = ["optimizer.type=sgd", "optimizer.schedule=exp", "optimizer.gamma=1e6"]
    wild += ["run.checkpoint_every=1", "run.keep_checkpoints=1"]
    for _ in range(2):
        errors = trainer(*job, *wild, status=1).stderr
        last = RUN.metrics[-1]["step"]
        assert f"step {last + 1}:" in errors and saved() == [last - 1, last]


# From a copy of the state, and straight from the device.
@pytest.mark.parametrize("saves", ["run.checkpoint_every=4", "run.checkpoint_every=0"])
def test_a_file_size_limit(job, saves):
    trainer(*job, "train.steps=6")
    before = contents(RUN.folder / "checkpoints")
    done = launch(["prlimit", f"--fsize={checkpoint(4).stat().st_size - 99}", TRAINER, *job, saves])
    assert done.returncode == 1 and ".safetensors: cannot write: File too large" in done.stderr
    assert contents(RUN.folder / "checkpoints") == before


def test_a_failure_in_the_background_stops_the_run(job):
    arguments = [*job, "train.steps=1000", "run.keep_checkpoints=1"]
    done = launch([FAULTY, *arguments], FAULT_SYNC=checkpoint(8).name)
    assert done.returncode == 1 and done.stderr.count("No space left on device") == 1
    assert list((RUN.folder / "checkpoints").iterdir()) == [checkpoint(4)]
    assert 8 < RUN.metrics[-1]["step"] <= 12


def with_mounts(script, *arguments):
    """Runs a script with mounts of its own, in which "$@" is trainer's command."""
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if launch([*alone, "mount -t tmpfs none ."]).returncode != 0:
        pytest.skip("mounting is not allowed here")
    return launch([*alone, script, "sh", TRAINER, *arguments])


@pytest.mark.mounts
def test_a_full_disk(job):
    job += ["layer.out.channels=100", "run.keep_checkpoints=all"]
    whole = train(*job)
    room = 5 * checkpoint(4, whole.folder).stat().st_size // 2
    script = f"""mkdir runs; mount -t tmpfs -o size={room} none runs
        "$@" || echo "status $?"; cp -a runs copy"""
    done = with_mounts(script, *job)
    assert "status 1" in done.stdout
    assert f"{checkpoint(12).name}: cannot write: No space left on device" in done.stderr
    Path("copy").replace("runs")
    assert sorted((RUN.folder / "checkpoints").iterdir()) == [checkpoint(4), checkpoint(8)]
    assert "continuing after step 8" in trainer(*job).stdout and RUN.results == whole.results


@pytest.mark.mounts
@pytest.mark.parametrize("path", ["runs/job", "runs/job/checkpoints"])
def test_a_read_only_folder(job, path):
    trainer(*job)
    before = contents(RUN.folder)
    script = f'mount --bind -o ro {path} {path}; "$@"; "$@" train.steps=20'
    done = with_mounts(script, *job)
    assert "already holds this run" in done.stdout and done.returncode == 2
    assert f"{path}: cannot write here: Read-only file system" in done.stderr
    assert contents(RUN.folder) == before


def test_a_job_waits_for_the_folder_before_it_looks_inside(job):
    """The lock is on the file alone, as a job on another machine would be seen."""
    finished = train(*job)
    RUN.folder.mkdir(parents=True)
    holder = (RUN.folder / ".trainer.lock").open("w")
    fcntl.lockf(holder, fcntl.LOCK_EX)
    print("process 7 on node3", end="", file=holder, flush=True)
    errors = trainer(*job, "run.timeout=2", status=2).stderr
    assert "another job is using this folder (process 7 on node3)" in errors

    requeued = ENVIRONMENT | {"SLURM_RESTART_COUNT": "1"}
    with subprocess.Popen(
        [TRAINER, *job], env=requeued, stdout=subprocess.PIPE, text=True
    ) as next_:
        assert "waiting up to 2m00s" in next_.stdout.readline()
        shutil.copytree(finished.folder, RUN.folder, symlinks=True, dirs_exist_ok=True)
        holder.close()
        assert "already holds this run" in next_.stdout.read()
    assert next_.returncode == 0 and not Path(holder.name).exists()
