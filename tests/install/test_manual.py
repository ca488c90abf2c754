"""The man pages, as man shows them."""

import re
import shutil

import pytest
from installing import BUILD, ROOT, commands, documented_settings, install, run

pytestmark = pytest.mark.skipif(not shutil.which("groff"), reason="man-db is not installed")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    install(prefix)
    shown = {}
    for name in ("trainer", "trainer-make-scenes"):
        page = prefix / f"share/man/man1/{name}.1"
        done = run("man", "--warnings=w", "-l", page, MANWIDTH=80, LC_ALL="C.UTF-8")
        assert done.stderr == ""
        shown[name] = done.stdout
    return shown


def test_every_command_is_in_the_synopsis(pages):
    synopsis = pages["trainer"].split("SYNOPSIS")[1].split("DESCRIPTION")[0]
    assert set(re.findall(r"trainer ([a-z]+)", synopsis)) == commands()


def test_every_key_is_an_entry_of_its_section(pages):
    sections = dict(re.findall(r"^ {3}\[(.*)\]\n((?: {4,}.*\n|\n)*)", pages["trainer"], re.M))
    settings = list(documented_settings())
    assert len(settings) > 90
    for section, key, _ in settings:
        assert re.search(rf"^ {{4,7}}(\w+, )?{key}\b", sections[section], re.M), (section, key)


@pytest.mark.parametrize("program", ["trainer", "make-scenes"])
def test_no_text_of_the_help_is_lost(pages, program):
    page = "".join(pages[program if program == "trainer" else f"trainer-{program}"].split())
    for line in run(BUILD / program, "--help").stdout.splitlines():
        assert "".join(re.sub("^(Usage|usage|Options|Exit status):", "", line).split()) in page


def test_the_scripts_and_variables_are_named_and_no_prefix_is_assumed(pages):
    names = [f"share/trainer/slurm/{path.name}" for path in (ROOT / "scripts/slurm").iterdir()]
    for name in [*names, "TRAINER_ALONE", "TRAINER_HOME"]:
        assert name in pages["trainer"]
    assert not any("/usr/" in page for page in pages.values())
