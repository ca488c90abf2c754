"""`cmake --install`, used from elsewhere after the prefix has moved."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from installing import BUILD, MODULE, ROOT, install, run


@pytest.fixture
def prefix(tmp_path):
    install("/opt/first", DESTDIR=tmp_path / "stage")
    return (tmp_path / "stage/opt/first").rename(tmp_path / "moved here")


def test_two_ranks_train_on_an_installed_config_through_a_link(prefix, tmp_path):
    install(prefix, "scenes")
    prefix = prefix.rename(tmp_path / "moved again")
    (tmp_path / "link").symlink_to(prefix / "bin/trainer")
    launcher = [os.environ.get("MPIEXEC", "mpirun"), "--allow-run-as-root", "--oversubscribe"]
    job = [prefix / "share/trainer/configs/kitti-small.ini", "train.steps=1", "data.shape=3x32x96"]
    command = [*launcher, "--bind-to", "none", "-np", 2, "./link", *job, "run.device=cpu"]
    done = run(*command, cwd=tmp_path, OMP_WAIT_POLICY="passive")
    assert f"{prefix}/libexec/trainer/scenes" in done.stdout and str(ROOT) not in done.stdout
    summary = json.loads((tmp_path / "runs/kitti-small/summary.json").read_text())
    assert (summary["ranks"], summary["steps"], summary["val"]["samples"]) == (2, 1, 100)
    shutil.rmtree(prefix)


def test_configs_docs_and_scripts_are_all_there(prefix):
    places = {"configs": "trainer/configs", "docs": "doc/trainer/docs"}
    for source, place in {**places, "scripts/slurm": "trainer/slurm"}.items():
        wanted = {path.name: os.access(path, os.X_OK) for path in (ROOT / source).glob("*")}
        got = {path.name: os.access(path, os.X_OK) for path in (prefix / "share" / place).glob("*")}
        assert wanted and got == wanted
    assert os.access(prefix / "share/trainer/slurm/train.sbatch", os.X_OK)
    assert "--seed" in run(prefix / "bin/trainer-make-scenes", "--help").stdout


def test_the_documented_command_uninstalls(prefix):
    line = (ROOT / "docs/install.md").read_text().split("To uninstall")[1].split("```")[1]
    run("bash", "-c", line.removeprefix("sh"), cwd=prefix)
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


def test_a_relative_prefix_whose_bin_is_a_link_installs_twice(tmp_path):
    (tmp_path / "dotfiles/deep/bin").mkdir(parents=True)
    (tmp_path / "local").mkdir()
    (tmp_path / "local/bin").symlink_to("../dotfiles/deep/bin")
    for _ in range(2):
        install("local", cwd=tmp_path)
        assert run(tmp_path / "local/bin/trainer", "--version").stdout.startswith("trainer ")
    listed = (BUILD / "install_manifest_program.txt").read_text().split()
    assert any(path.endswith("local/bin/trainer") for path in listed)


def libraries(path):
    listing = run("ldd", path).stdout
    assert "not found" not in listing
    return {Path(found).resolve() for found in re.findall(r"=> (.*) \(0x", listing)}


def test_the_program_keeps_the_libraries_that_it_was_built_with(prefix):
    assert libraries(prefix / "bin/trainer") == libraries(BUILD / "trainer")


# All that the program asks of the driver before it loads the module.
DRIVER = """
int cuInit(unsigned flags) { return (int)flags; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuGetErrorString(int error, const char **text) { *text = "mock"; return error; }
"""


@pytest.mark.cuda
@pytest.mark.skipif(not (BUILD / MODULE).exists(), reason="the CUDA module is not built")
def test_the_module_and_its_libraries_are_found(prefix, tmp_path):
    module = prefix / "libexec/trainer" / MODULE
    assert libraries(module) == libraries(BUILD / MODULE)
    (tmp_path / "driver.c").write_text(DRIVER)
    run("cc", "-shared", "-fPIC", "-o", "libcuda.so.1", "driver.c", cwd=tmp_path)
    search = ":".join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    command = [prefix / "bin/trainer", "selftest", "run.device=cuda"]
    gpu = {"status": 2, "LD_LIBRARY_PATH": search, "CUDA_VISIBLE_DEVICES": 0}
    # Only the module's own code can find fault with the driver.
    assert "driver" in run(*command, **gpu).stderr
    module.unlink()
    assert f"{module} is missing" in run(*command, **gpu).stderr
