"""Two hosts on this machine, each with its own name and network, joined by one link.

They share a private /run and a process namespace. Nothing outside can be reached from them, and all
that runs on them ends with the test, however that ends.
"""

import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ENVIRONMENT, ROOT, TRAINER

NAMES = ("ash", "elm")

# The namespace's first process. When its input closes, the kernel kills all the others.
FIRST = [ROOT / "scripts/lib/two-hosts.sh", "bash", "-c", "echo ready; read -r"]

# Transports that look for hardware take most of a rank's start, and there is none.
VARIABLES = {
    **{k: v for k, v in ENVIRONMENT.items() if not k.startswith(("SLURM", "SBATCH", "SRUN"))},
    "PATH": f"{ENVIRONMENT['PATH']}:/usr/sbin:/sbin",
    "TMPDIR": "/run",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
}


def require_programs(*programs):
    for program in programs:
        if not shutil.which(program, path=VARIABLES["PATH"]):
            pytest.skip(f"{program} is not installed; see scripts/deps cluster")


@dataclass
class Process:
    pid: int
    host: str
    arguments: list


class Hosts:
    def __init__(self, folder):
        require_programs("unshare", "nsenter", "ip")
        self.folder = folder
        self.variables = dict(VARIABLES)
        self.started = []
        self.agent = "/run/agent"

    def __enter__(self):
        unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net"]
        probe = [*unshare, "sh", "-c", "ip link add name left type veth peer name right"]
        refusal = subprocess.run(probe, env=VARIABLES, capture_output=True, text=True)
        if refusal.returncode:
            pytest.skip(f"namespaces need root and veth: {refusal.stderr.strip()}")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.first = subprocess.Popen([*unshare, *FIRST], env=VARIABLES, **pipes)
        assert self.first.stdout.readline() == b"ready\n"
        self.proc = Path(f"/proc/{self.first.pid}")
        self.names = {(self.proc / f"root/run/{name}/net").stat().st_ino: name for name in NAMES}
        return self

    def __exit__(self, *_):
        self.first.stdin.close()
        for process in [*self.started, self.first]:
            process.wait(60)
        self.first.stdout.close()

    def command(self, host, words):
        outer = [f"--mount={self.proc}/ns/mnt", f"--pid={self.proc}/ns/pid_for_children"]
        inner = [f"--net=/run/{host}/net", f"--uts=/run/{host}/uts"]
        here = ["env", f"--chdir={Path.cwd()}"]
        return ["nsenter", *outer, "nsenter", *inner, *here, *map(str, words)]

    def start(self, host, *words, log):
        with open(log, "a") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(self.command(host, words), env=self.variables, **streams)
        self.started.append(process)
        return process

    def run(self, host, *words, status=0, **variables):
        """Gives all the output. Any status will do if `status` is None."""
        done = subprocess.run(
            self.command(host, words),
            env={**self.variables, **{key: str(value) for key, value in variables.items()}},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert status in (None, done.returncode), done.stdout
        return done.stdout

    def processes(self):
        """Those that are alive on either host."""
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if host := self.names.get(os.stat(f"/proc/{pid}/ns/net").st_ino):
                    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]
                    found.append(Process(int(pid), host, words))
        return [process for process in found if process.arguments]

    def ranks(self):
        return [p for p in self.processes() if Path(p.arguments[0]).name == TRAINER.name]
