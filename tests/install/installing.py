"""Installs the build under test."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRAINER", ROOT / "build/trainer")).parent
CMAKE = Path(os.environ.get("CMAKE_COMMAND", "cmake"))
MODULE = "libtrainer-cuda.so"


def run(*command, status=0, cwd=None, **variables):
    unset = ("KITTI_DIR", "TRAINER_HOME", "DESTDIR")
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**inherited, **{name: str(value) for name, value in variables.items()}},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def install(prefix, component="program", **options):
    """Naming the component spares install_manifest.txt, which may list a real installation."""
    run(CMAKE, "--install", BUILD, "--prefix", prefix, "--component", component, **options)


def documented_settings():
    """(section, key, what it takes) from the reference page, which the manual is not made from."""
    section = None
    for line in (ROOT / "docs/config.md").read_text().splitlines():
        if line.startswith("#"):
            section = line.split("[")[1].rstrip("]`") if line.startswith("### `[") else None
        elif section and line.startswith("| `"):
            names, _, takes, _ = line.replace("`", "").strip("| ").split(" | ")
            yield from ((section, name, takes) for name in names.split(", "))


def commands():
    """As the program lists them when it refuses an unknown one."""
    refusal = run(BUILD / "trainer", "no-such-command", "word", status=2).stderr
    return set(refusal.split("(")[1].split(")")[0].split(", ")) - {"train"}
