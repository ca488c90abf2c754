"""Engines are chosen by timing, and stay with the run.

The simulated GPU's trace says which engine each launch had, and how long it took.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import SIM_TRAINER, TRAINER, Run, trainer
from saving import checkpoint, notes, unlike_ranks

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("scratch")]

SAMPLE = Path(__file__).parent / "golden/engines-format-1.json"
CONV = "type = conv\nchannels = 8\nkernel = 3\npad = 1"
# The last two convolutions are alike.
JOB = f"""
[data]
format = synthetic
shape = 3x6x6
limit = 32
val_fraction = 0.004
[train]
batch_size = 8
steps = 4
precision = fp32
[run]
checkpoint_every = 2
[layer one]
{CONV}
[layer relu]
type = relu
[layer two]
{CONV}
[layer three]
{CONV}
[layer out]
type = linear
"""


@dataclass
class Trace:
    """Each race has an allocation of its own, and the arena is the last."""

    races: list  # of lists of (problem, engine, seconds)
    used: dict  # the engine of each problem after them

    @staticmethod
    def read(path):
        parts = []
        for words in map(str.split, path.read_text().splitlines()):
            if words[:2] == ["alloc", "device"]:
                parts.append([])
            elif words[0] == "engine":
                parts[-1].append((words[1], words[2], float(words[3])))
        used = {launch[:2] for launch in parts[-1]}
        assert len(used) == len(dict(used)) > 0, "a problem ran on two engines"
        return Trace(parts[:-1], dict(used))


def train(config, folder, *arguments, **gpu):
    folder = Path(folder).resolve()
    trace = folder.with_suffix(".trace")
    done = trainer(config, f"run.output={folder}", *arguments, gpu={"SIM_TRACE": trace, **gpu})
    return Run(folder, done.stdout), Trace.read(Path(f"{trace}.0"))


def cards(folder):
    return json.loads((folder / "engines.json").read_text())["cards"]


def interrupted(run):
    copy = Run(Path(shutil.copytree(run.folder, "copy", symlinks=True)), "")
    copy.interrupt(2)
    return copy.folder


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    path = tmp_path_factory.mktemp("tuning") / "job.ini"
    path.write_text(JOB)
    return path


@pytest.fixture(scope="module")
def first(job):
    return train(job, job.parent / "first")


@pytest.fixture(scope="module")
def untuned(job):
    return train(job, job.parent / "untuned", "run.tune=false")


def assert_the_fastest_run(races, used):
    """The heuristics' choice is timed first, and keeps its place against a lead under 2%."""
    assert sorted(race[0][0] for race in races) == sorted(used), "each is timed once"
    for race in races:
        problem, own, own_seconds = race[0]
        _, best, seconds = min(race, key=lambda launch: launch[2])
        assert used[problem] == (best if seconds < 0.98 * own_seconds else own)


def test_the_fastest_engines_run_and_are_recorded(first, untuned):
    run, trace = first
    assert_the_fastest_run(trace.races, trace.used)
    assert dict(race[0][:2] for race in trace.races) == untuned[1].used != trace.used
    (calls,) = cards(run.folder).values()
    assert sorted(entry["engine"] for entry in calls.values()) == sorted(trace.used.values())
    assert f"{len(calls)} of {len(calls)} convolutions timed" in run.output
    assert notes(checkpoint(2, run.folder))["engines"] == (run.folder / "engines.json").read_text()
    assert not untuned[1].races and not (untuned[0].folder / "engines.json").exists()


def test_a_new_revision_of_our_kernels_is_another_device_with_the_same_engines(first):
    folder = first[0].folder
    (card,) = cards(folder)
    assert ", kernels " in notes(checkpoint(2, folder))["device"] and "kernels" not in card


def test_other_speeds_give_other_bits_unless_the_choice_is_kept(job, first):
    run, trace = first
    other, other_trace = train(job, "other", "run.capture=false", SIM_ENGINE_SEED=1)
    assert_the_fastest_run(other_trace.races, other_trace.used)
    assert other_trace.used != trace.used and other.results[0] != run.results[0]

    other.folder.rename("moved")
    again, again_trace = train("moved/config.ini", "again")
    assert again.results == Run(Path("moved"), "").results
    assert not again_trace.races and "nothing was timed" in again.output
    assert cards(again.folder) == cards(Path("moved"))


def test_a_resume_times_nothing_and_mends_the_file(job, first):
    folder = interrupted(first[0])
    (folder / "engines.json").write_text('{"cards": {')
    run, trace = train(job, folder, SIM_ENGINE_SEED=1)
    assert run.results == first[0].results and not trace.races
    assert "restored from the checkpoint" in run.output and "will differ" not in run.output
    assert cards(folder) == cards(first[0].folder)


def test_a_run_that_began_untuned_stays_so(job, untuned):
    run, trace = train(job, interrupted(untuned[0]))
    assert run.results == untuned[0].results and not trace.races
    assert "heuristic choices, as before the checkpoint" in run.output
    assert "tune = false" in (run.folder / "config.ini").read_text()


def test_another_card_is_timed_within_the_budget(job, first):
    """Launches of 5 to 10 seconds use it up with the first engine, which is the heuristics'."""
    slow = {"SIM_GPU": "A100", "SIM_ENGINE_MICROSECONDS": 5_000_000}
    run, trace = train(job, interrupted(first[0]), **slow)
    assert "for another card or cuDNN" in run.output and "will differ" in run.output
    assert len(trace.races) == 1 and len({engine for _, engine, _ in trace.races[0]}) == 1
    a100, h100 = cards(run.folder).values()
    assert [h100] == list(cards(first[0].folder).values())
    assert len(a100) == len(trace.used), "what was not timed must not be timed by the next resume"


def test_ranks_share_the_timing_and_agree(job):
    """The two cards have different speeds."""
    wrapper = Path("seeded").resolve()
    seed = "SIM_ENGINE_SEED=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
    wrapper.write_text(f"#!/bin/sh\n{seed} exec '{SIM_TRAINER}' \"$@\"\n")
    wrapper.chmod(0o755)
    done = trainer(job, ranks=2, program=wrapper, gpu={"SIM_TRACE": Path("trace").resolve()})
    one, other = (Trace.read(Path(f"trace.{rank}")) for rank in range(2))
    assert one.used == other.used and abs(len(one.races) - len(other.races)) <= 1
    assert_the_fastest_run(one.races + other.races, one.used)
    assert " on 2 GPUs; " in done.stdout


def test_ranks_that_differ_over_timing_do_not_wait_for_each_other(job):
    plan = [TRAINER, "plan", job]
    done = unlike_ranks([*plan, "run.tune=false"], plan)
    assert done.returncode == 0, done.stderr


def test_exact_mode_neither_times_nor_reads(job, untuned):
    run, trace = train(job, "exact", "train.exact_grain=8", "run.engines=absent.json")
    forward = {name: engine for name, engine in trace.used.items() if name.startswith("forward")}
    assert not trace.races and forward and forward.items() <= untuned[1].used.items()
    assert "as always in exact mode" in run.output


def test_eval_has_the_runs_engines(job, first):
    run, trace = first
    gpu = {"SIM_TRACE": Path("trace").resolve(), "SIM_ENGINE_SEED": 1}
    done = trainer("eval", job, f"run.output={run.folder}", "--json", gpu=gpu)
    scored = Trace.read(Path("trace.0"))
    assert not scored.races and scored.used.items() <= trace.used.items()
    assert json.loads(done.stdout) == run.summary["val"]


def test_only_what_a_file_cannot_give_is_timed(job, first):
    """The sample's names of calls must stay those of today's calls."""
    ((card, today),) = cards(first[0].folder).items()
    (calls,) = json.loads(SAMPLE.read_text())["cards"].values()
    sound, unknown = [name for name in calls if name.startswith("conv ")]
    entries = {sound: today[sound], unknown: {"engine": "eng999"}}
    Path("given.json").write_text(json.dumps({"engines_format": 1, "cards": {card: entries}}))
    run, trace = train(job, "partly", "run.engines=given.json")
    assert len(trace.races) == len(today) - 1 and run.results == first[0].results
    assert "names 1 that cuDNN does not offer" in run.output
    assert "the bits will differ from those of the run that chose them" in run.output


def test_a_missing_file_stops_a_rerun(job):
    errors = trainer(job, "run.engines=absent.json", status=2, gpu={}).stderr
    assert "absent.json" in errors and "run.engines= to time" in errors
    assert not Path("runs").exists()
