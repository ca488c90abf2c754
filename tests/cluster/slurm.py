"""A throwaway SLURM cluster on the two hosts. Each claims the shipped script's 32 cores, and 4 GPUs
if asked to."""

import itertools
import os
import re
from pathlib import Path
from signal import SIGUSR1

from harness import ROOT, TRAINER, Run
from jobs import paused, text_of, wait_for
from namespaces import NAMES, require_programs

SCRIPT = ROOT / "scripts/slurm/train.sbatch"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")

# A requeued job waits for cred_expire, of which 5 seconds is the least.
SETTINGS = """
ClusterName=test
SlurmctldHost=ash
AuthInfo=socket=/run/munge.socket,cred_expire=5
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/%n/spool
TmpFS=/run/%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/%n/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=ash,elm CPUs=32 {gres}
PartitionName=main Nodes=ALL Default=YES
PartitionName=gracious Nodes=ALL GraceTime=60
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Slurm:
    def __init__(self, hosts, gpus=False, extra=""):
        require_programs(*PROGRAMS)
        self.hosts, self.serials = hosts, itertools.count()
        folder = hosts.folder
        gres = "Gres=gpu:4\nGresTypes=gpu" if gpus else ""
        (folder / "slurm.conf").write_text(SETTINGS.format(gres=gres) + extra)
        if gpus:
            for i, device in enumerate(["null", "zero", "full", "urandom"]):
                hosts.run("ash", "ln", "-s", f"/dev/{device}", f"/run/gpu{i}")
            (folder / "gres.conf").write_text("Name=gpu File=/run/gpu[0-3] Flags=nvidia_gpu_env\n")
        hosts.variables.update(SLURM_CONF=str(folder / "slurm.conf"), TRAINER=str(TRAINER))
        self.start_munge(folder / "munge.key")
        hosts.start("ash", "slurmctld", "-D", log=folder / "slurmctld.log")
        wait_for(lambda: "Running as primary" in text_of(folder / "slurmctld.log"), self.logs)
        for name in NAMES:
            hosts.start(name, "slurmd", "-D", log=folder / f"{name}.log")
        states = ["sinfo", "--noheader", "--Node", "--partition=main", "--format=%t"]
        wait_for(lambda: self.run(*states).split() == ["idle", "idle"], self.logs, period=0.2)

    def start_munge(self, key):
        key.write_bytes(os.urandom(64))
        key.chmod(0o600)
        files = [f"--{name}=/run/munge.{name}" for name in ("socket", "pid-file", "seed-file")]
        options = ["--force", f"--key-file={key}", f"--log-file={key.with_suffix('.log')}"]
        self.run("munged", *options, *files)

    def logs(self):
        logs = sorted(self.hosts.folder.glob("*.log"))
        return "\n".join(f"== {log}\n{text_of(log)[-1500:]}" for log in logs)

    def run(self, *words, **options):
        return self.hosts.run("ash", *words, **options)

    def submit(self, options, *arguments, **variables):
        words = ["sbatch", "--parsable", *options.split(), SCRIPT, *arguments]
        return Job(self, self.run(*words, **variables).split()[-1])


class Job:
    def __init__(self, slurm, number):
        self.slurm, self.number = slurm, number

    @property
    def log(self):
        return text_of(Path(f"trainer-{self.number}.log"))

    @property
    def fields(self):
        return dict(
            re.findall(r"(\w+)=(\S*)", self.slurm.run("scontrol", "show", "job", self.number))
        )

    def outcome(self):
        """Waits for the end. Gives the state, and the number of restarts."""
        going = ("PENDING", "RUNNING", "COMPLETING", "REQUEUED")
        wait_for(lambda: self.fields["JobState"] not in going, self.slurm.logs, 200, period=0.5)
        fields = self.fields
        return fields["JobState"], int(fields["Restarts"])


def is_pending(pid, number):
    """A signal waits there while the process is paused."""
    status = text_of(Path(f"/proc/{pid}/status"))
    masks = re.findall(r"(?:ShdPnd|SigPnd):\s*(\w+)", status)
    return any(int(mask, 16) >> (number - 1) & 1 for mask in masks)


class Training(Job):
    """The shipped script, on two tasks."""

    def __init__(self, slurm, config, launcher, nodes, options="", **variables):
        self.folder = Path(f"run '{next(slurm.serials)}'; \"x\"").resolve()
        shape = f"--nodes={nodes} --ntasks-per-node={2 // nodes} --gpus-per-node=0 -c 2 {options}"
        arguments = [config, f"run.output={self.folder}", "--fresh"]
        job = slurm.submit(shape, *arguments, TRAINER_LAUNCHER=launcher, **variables)
        super().__init__(slurm, job.number)
        self.needs_listener = (launcher, nodes) == ("mpirun", 1)

    def paused(self):
        wait_for(
            lambda: "Output" in self.log or "status" in self.log, self.slurm.logs, period=0.005
        )
        assert "failed with status" not in self.log, self.log
        return paused(self.slurm.hosts, self.folder, self.slurm.logs)

    def await_step(self):
        """Most signals go only to steps, and the script's own may still be starting."""
        if self.needs_listener:
            own = f"SLURM_JOB_ID={self.number}\0"
            wait_for(
                lambda: any(
                    p.arguments[1:] == ["infinity"]
                    and own in text_of(Path(f"/proc/{p.pid}/environ"))
                    for p in self.slurm.hosts.processes()
                ),
                self.slurm.logs,
            )

    def signal(self, *flags):
        """SIGUSR1, by scancel, in the middle of the run."""
        with self.paused() as ranks:
            self.await_step()
            self.slurm.run("scancel", "--signal=USR1", *flags, self.number)
            wait_for(lambda: any(is_pending(pid, SIGUSR1) for pid in ranks), self.slurm.logs)

    def assert_resumed(self, unbroken):
        assert self.outcome() == ("COMPLETED", 1), self.log
        first, second = self.log.split("start 2")
        assert "start 1" in first and "2 ranks" in first
        assert "continuing after step" in second, self.log
        assert Run(self.folder, "").results == unbroken
