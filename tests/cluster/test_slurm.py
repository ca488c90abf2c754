"""The shipped sbatch script under a real SLURM. test_slurm_endings.py has the slower cases."""

from pathlib import Path

from harness import TRAINER
from slurm import Slurm, Training


def test_a_signalled_job_requeues_itself_and_ends_with_the_same_bits(hosts, config, unbroken):
    """The jobs share one cluster, so that their waits in the queue overlap."""
    slurm, jobs = Slurm(hosts), []
    for launcher, nodes, flags in [("srun", 2, []), ("mpirun", 2, ["--batch"]), ("mpirun", 1, [])]:
        jobs.append(Training(slurm, config, launcher, nodes))
        jobs[-1].signal(*flags)

    cancelled = Training(slurm, config, "srun", 2)
    with cancelled.paused():
        slurm.run("scancel", cancelled.number)
    assert cancelled.outcome() == ("CANCELLED", 0), cancelled.log

    for wiring in ("none", "pmi2"):
        words = ["srun", "-n2", f"--mpi={wiring}", TRAINER, config, "run.output=refused"]
        assert slurm.run(*words, status=2).count("Use srun --mpi=pmix") == 2
        assert not Path("refused").exists()

    for job in jobs:
        job.assert_resumed(unbroken)
