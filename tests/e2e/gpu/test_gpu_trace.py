"""What the simulated GPU itself counts."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from harness import train

pytestmark = pytest.mark.cuda


def traced(config, ranks=2, gpu=None, **settings):
    """The run, and for each rank its start-up and its round trips, as lists of events."""
    run = train(
        config, ranks=ranks, gpu={"SIM_TRACE": Path("trace").resolve(), **(gpu or {})}, **settings
    )
    texts = [Path(f"trace.{rank}").read_text() for rank in range(ranks)]
    return run, [[part.splitlines() for part in text.split("range round trip\n")] for text in texts]


def starting(events, words):
    return [event for event in events if event.startswith(words)]


@pytest.mark.parametrize("ranks", [1, 2])
def test_one_draining_wait_for_k_steps(noisy, ranks):
    settings = {"train_steps": 26, "train_val_every": 0, "train_batch_accumulation": 2}
    run, traces = traced(noisy, ranks, train_steps_per_execution=8, **settings)
    assert run.summary["host_round_trips"] == 5
    for _, *trips in traces:
        trips[-1] = trips[-1][: trips[-1].index("range checkpoint")]
        assert [trip.count("range reduce and update") for trip in trips] == [1, 8, 8, 8, 1]
        assert [trip.count("wait draining") for trip in trips] == [1] * 5
        assert "wait partial" in trips[1], "the ring of slots never held the host back"
        assert not any("kernel launch" in trip for trip in trips)


@pytest.mark.parametrize(("grain", "kind", "size"), [(0, "float32", 4), (3, "int64", 8)])
def test_each_gradient_is_reduced_once_a_step(noisy, grain, kind, size):
    settings = {"train_steps": 5, "train_batch_accumulation": 3, "run_bucket_size": "2KiB"}
    run, traces = traced(noisy, train_exact_grain=grain, **settings)
    for _, *trips in traces:
        events = [event for trip in trips for event in trip]
        calls = Counter(tuple(event.split()[1:]) for event in starting(events, "allreduce"))
        assert set(calls.values()) == {5} and len(calls) > 3
        assert {call[2:4] for call in calls} == {(kind, "captured")}
        ranges = sorted((int(call[0]), int(call[0]) + size * int(call[1])) for call in calls)
        assert all(one[1] == after[0] for one, after in pairwise(ranges))
        covered = (ranges[-1][1] - ranges[0][0]) // size
        assert 0 < covered - run.summary["parameter_count"] < 200, "padding, moments and the tail"
        uploads = {event.split()[2] for event in starting(events, "upload")}
        assert len(uploads) == 1 and uploads.isdisjoint(call[4] for call in calls)


def test_buckets_start_during_the_last_pass_alone(noisy):
    run, traces = traced(noisy, train_steps=1, train_batch_accumulation=3, run_bucket_size="2KiB")
    buckets = int(run.output.split(" GPUs, in ")[1].split()[0])
    assert buckets >= 3
    phases = "\n".join(traces[0][1]).split("range ")
    launches = [phase.count("graph launch") for phase in phases if phase.startswith("pass")]
    parts = launches[0]
    assert parts >= 3 and launches == [parts, parts, parts + buckets - 1]


def test_nothing_is_allocated_after_start_up(noisy):
    run, traces = traced(noisy, run_checkpoint_every=4)
    assert len(run.series("val")) == 3
    for start_up, *trips in traces:
        *timing, arena = (e.split() for e in starting(start_up, ("alloc device", "free device")))
        assert arena == ["alloc", "device", str(run.summary["device_bytes_peak"])]
        for taken, freed in zip(timing[::2], timing[1::2], strict=True):
            assert freed == ["free", *taken[1:]] and int(taken[2]) <= int(arena[2])
        assert not [event for trip in trips for event in starting(trip, ("alloc", "capture"))]
        assert not [event for trip in trips[:-1] for event in starting(trip, "free")]


def test_capture_can_be_turned_off(noisy):
    run, traces = traced(noisy, train_steps=2, run_capture="false")
    events = [event for part in traces[0] for event in part]
    assert "CUDA graphs are off" in run.output
    assert "kernel launch" in traces[0][1] and not starting(events, ("capture", "graph"))
