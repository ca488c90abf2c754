"""One job on two hosts, with MPI over TCP."""

import os
import re
import signal
from pathlib import Path

from harness import TRAINER, Run
from jobs import paused, text_of, wait_for


def mpirun(hosts, config, folder, *settings):
    launcher = [os.environ.get("MPIEXEC", "mpirun"), "--host", "ash,elm", "--bind-to", "none"]
    agent = ["--mca", "plm_rsh_agent", hosts.agent]
    # Several buckets, so that a second thread sums during the backward pass.
    job = [config, f"run.output={folder}", "run.bucket_size=1KiB"]
    return [*launcher, *agent, TRAINER, *job, *settings]


def test_two_hosts_give_the_bits_of_one_rank(hosts, config, unbroken):
    run = Run(Path("run"), hosts.run("ash", *mpirun(hosts, config, "run")))
    assert run.summary["ranks"] == 2 and run.results == unbroken
    sent = int(re.search(r"wire: *(\d+)", hosts.run("elm", "cat", "/proc/net/dev"))[1])
    assert sent > run.summary["steps"] * 4000 * 8, "the gradients took another way"


def test_a_cut_link_ends_the_job_on_both_hosts_and_the_rerun_continues(hosts, config, unbroken):
    folder, log = Path("run").resolve(), Path("log")
    command = mpirun(hosts, config, folder, "run.checkpoint_every=50")
    job = hosts.start("ash", *command, "run.timeout=2s", log=log)
    wait_for(lambda: list(folder.glob("checkpoints/*.safetensors")), log.read_text, period=0.005)
    with paused(hosts, folder, log.read_text):
        assert sorted(rank.host for rank in hosts.ranks()) == ["ash", "elm"]
        hosts.run("elm", "ip", "link", "set", "wire", "down")

    # Left to itself, mpirun would wait for a quarter of an hour.
    assert job.wait(30) in (137, -signal.SIGKILL), text_of(log)
    wait_for(lambda: not hosts.processes(), hosts.processes, seconds=30)
    assert re.search(r"trainer: .*step \d+.*run\.timeout", text_of(log)), text_of(log)

    hosts.run("elm", "ip", "link", "set", "wire", "up")
    assert "continuing after step" in hosts.run("ash", *command)
    assert Run(folder, "").results == unbroken
