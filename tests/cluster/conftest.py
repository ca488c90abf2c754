import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import SIM_TRAINER, Run, trainer
from jobs import CONFIG
from namespaces import Hosts


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not SIM_TRAINER.exists():
        pytest.skip("built without CUDA")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "it's a $job.ini"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="session")
def unbroken(config):
    """The results of one process that nothing disturbs."""
    folder = config.parent / "unbroken"
    return Run(folder, trainer(config, f"run.output={folder}").stdout).results


@pytest.fixture
def hosts(tmp_path):
    with Hosts(tmp_path) as pair:
        yield pair
