"""What scripts/quickstart, scripts/test and scripts/bench ask of the programs they drive."""

import sys

import pytest


@pytest.fixture
def machine(machine):
    """Root's machine, where the build and launch tools log their arguments between bars."""
    machine.user = 0
    for name in ("cmake", "ctest", "mpirun"):
        machine.program(name, logger(machine, name))
    return machine


def logger(machine, name):
    return f"""IFS='|'; echo "{name}|$*" >>'{machine.folder}/calls'"""


def calls_to(machine, name):
    return [call.split("|")[1:] for call in machine.calls if call.startswith(f"{name}|")]


def test_quickstart_builds_and_then_trains_on_two_ranks(machine):
    show = 'echo "$PWD $OMPI_ALLOW_RUN_AS_ROOT $OMPI_MCA_rmaps_base_oversubscribe"; exit 75'
    machine.program("mpirun", f"{logger(machine, 'mpirun')}; {show}")
    done = machine.run("quickstart", "run.output=my run")
    assert (done.returncode, done.stdout) == (75, f"{machine.folder} 1 1\n")
    build = calls_to(machine, "cmake")[-1]
    assert build[:3] + build[-2:] == ["--build", "--preset", "release", "--target", "product"]
    trainer, config = f"{machine.root}/build/trainer", f"{machine.root}/configs/fashion.ini"
    assert calls_to(machine, "mpirun") == [["-np", "2", trainer, config, "run.output=my run"]]


@pytest.mark.parametrize("script", ["quickstart", "test"])
def test_a_failed_build_stops_everything(machine, script):
    machine.program("cmake", '[ "$1" != --build ]')
    assert machine.run(script).returncode == 1
    assert calls_to(machine, "mpirun") + calls_to(machine, "ctest") == []


@pytest.mark.parametrize(("ci", "werror"), [("", "OFF"), ("true", "ON")])
def test_all_presets_are_tested_and_only_ci_refuses_warnings(machine, ci, werror):
    assert machine.run("test", CI=ci).returncode == 0
    assert [call[1] for call in calls_to(machine, "ctest")] == ["release", "sanitizers", "threads"]
    assert sum(f"-DTRAINER_WERROR={werror}" in call for call in calls_to(machine, "cmake")) == 3


def test_a_failure_on_either_side_of_the_background_build_counts(machine):
    machine.program("ctest", f"{logger(machine, 'ctest')}; exit 8")
    assert machine.run("test").returncode == 8 and len(calls_to(machine, "ctest")) == 1
    machine.program("ctest", "true")
    machine.program("cmake", '[ "$1 $3" != "--build sanitizers" ] || { echo broken; exit 1; }')
    done = machine.run("test")
    assert done.returncode == 1 and "broken" in done.stderr


def test_bench_refuses_a_python_without_torch(machine):
    machine.program("bare-python", "exit 1")
    done = machine.run("bench", PEER_PYTHON="bare-python")
    assert done.returncode == 2
    assert "bare-python, which cannot import torch" in done.stderr


FAKE_TRAINER = """
[ "$1" = --version ] && echo "trainer 0" && exit
case " $* " in *" data.cache=none "*) speed=900;; *) speed=6000;; esac
echo '{"loader": {"samples_per_processor_second": '$speed', "cache_hit_fraction": '$HITS'}}'
"""
FAKE_DATALOADER = """
import json, os, sys
assert len(os.sched_getaffinity(0)) == 1
speed = 400 if "--output=uint8" in sys.argv else 300
print(json.dumps({"samples_per_processor_second": speed, "version": "0", "tcmalloc": True}))
"""


def test_bench_of_input_makes_files_and_needs_a_warm_cache(machine):
    machine.program("trainer", FAKE_TRAINER)
    machine.program("python3", f"""[ "$1" = -c ] || exec '{sys.executable}' "$@" """)
    (machine.root / "scripts/peers/time_dataloader.py").write_text(FAKE_DATALOADER)
    arguments = ["bench", "--input", "--repeats=1", "--trainer=trainer"]
    done = machine.run(*arguments, "--images=4", HITS="1")
    assert done.returncode == 0, done.stderr
    assert "Files: 4, generated" in done.stdout
    ratios = [line.split()[-2:] for line in done.stdout.splitlines()[-5:-2]]
    assert ratios == [["3.00x", "2.25x"], ["20.00x", "15.00x"], ["20.00x", "15.00x"]]
    done = machine.run(*arguments, f"--folder={machine.folder}", HITS="0.5")
    assert done.returncode == 1 and "memory cache does not hold the set" in done.stderr
