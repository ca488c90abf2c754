"""The estimate of `trainer plan --ranks`, against docs/scaling.md worked by hand."""

import itertools
import json
import math

import pytest
from harness import trainer, write_config

# Three layers with the same arithmetic. The last two have a bucket of 1 MiB each.
LAYERS = """
[model]
classes = 512
[data]
format = synthetic
shape = 1x16x32
[train]
batch_size = 512
[run]
bucket_size = 1MiB
threads = 1
""" + "".join(f"[layer {name}]\ntype = linear\nchannels = 512\nbias = false\n" for name in "abc")
GIVEN = ["--step-time=100ms", "--link=1 Gb/s", "--latency=100us", "--node-link=2GB/s"]
MIB = 1 << 20

pytestmark = pytest.mark.usefixtures("scratch")


def plan(*arguments, **options):
    return trainer("plan", write_config(LAYERS), "--ranks=2", *arguments, **options)


def estimate(*arguments, **options):
    return json.loads(plan(*arguments, "--json", **options).stdout)["scaling"]


def exposed(buckets, seconds_for):
    """The bucket that is followed by the longest unbroken run of sums decides."""
    ends = [
        first["ready_seconds"] + sum(seconds_for(later["bytes"]) for later in buckets[i:])
        for i, first in enumerate(buckets)
    ]
    return max(ends) - buckets[-1]["ready_seconds"]


def test_a_ring_of_single_ranks():
    got = estimate(*GIVEN)
    assert got["estimate"] and got["assumed"] == ["node_ranks"]
    assert [bucket["bytes"] for bucket in got["buckets"]] == [MIB, MIB, MIB + 4 * 11]
    # Of eight products, the backward pass has five, and the first layer's is the last.
    passing = 0.1 - got["update_seconds"]
    shares = [bucket["ready_seconds"] / passing for bucket in got["buckets"]]
    assert 0.45 < shares[0] < 0.7 < shares[1] < 0.9 and shares[2] == pytest.approx(1)

    assert [row["ranks"] for row in got["rows"]] == [2, 8, 16, 32, 64, 128, 256, 512, 1024]
    for row in got["rows"]:

        def ring(size, n=row["ranks"]):
            return 2 * (n - 1) * (size / n / 125e6 + 100e-6)

        whole = sum(ring(bucket["bytes"]) for bucket in got["buckets"])
        assert row["allreduce_seconds"] == pytest.approx(whole)
        assert row["efficiency"] == pytest.approx(0.1 / (0.1 + exposed(got["buckets"], ring)))
        assert row["efficiency_without_overlap"] == pytest.approx(0.1 / (0.1 + whole))
        assert row["efficiency_without_overlap"] < row["efficiency"] < row["efficiency_in_bf16"]

    narrow = estimate(*GIVEN, "train.allreduce_precision=bf16")
    assert narrow["wire_bytes"] == 3 * MIB // 2 + 4 * 11
    assert narrow["rows"][3]["efficiency"] == got["rows"][3]["efficiency_in_bf16"]

    text = plan(*GIVEN).stdout.split("Scaling: an estimate, not a measurement")[1]
    assert text.count("given") == 4 and text.count("assumed") == 1
    assert f"{got['rows'][-1]['efficiency']:.1%}" in text.splitlines()[-2].split()


def test_exact_mode_with_accumulation_on_larger_nodes():
    got = estimate(*GIVEN, "--node-ranks=8", "train.exact_grain=64")
    assert (got["wire"], got["wire_bytes"], got["passes"]) == ("int64", 6 * MIB + 8 * 11, 4)
    assert got["buckets"][0]["ready_seconds"] > 0.75 * (0.1 - got["update_seconds"])
    _, one_node, two_nodes, *_ = got["rows"]
    size = got["wire_bytes"]
    assert one_node["exposed_seconds"] == pytest.approx(14 * (size / 8 / 2e9 + 3 * 1e-6))
    lap = 2 * 100e-6 + 14 * 1e-6
    assert two_nodes["allreduce_seconds"] == pytest.approx(30 / 16 * (size / 125e6 + 3 * lap))
    assert two_nodes["nodes"] == 2 and two_nodes["efficiency_in_bf16"] is None


@pytest.mark.cuda
def test_many_gpus_sum_in_a_tree():
    got = estimate("run.overlap=off", gpu={})
    assert len(got["assumed"]) == 5 and got["node_ranks"] == 8
    last = got["rows"][-1]
    climb = math.log2(128) * 10e-6 + 7e-6
    assert last["exposed_seconds"] == pytest.approx(2 * (got["wire_bytes"] / 12.5e9 + 3 * climb))


@pytest.mark.cuda
def test_sharing_launches_holds_no_bucket_back():
    """These gradients are small enough to be added to the sums in one launch, at the end. The
    layers are alike, so their buckets must be spread over the backward pass instead."""
    layers = "".join(f"[layer {name}]\ntype = conv\nchannels = 8\nkernel = 1\n" for name in "abcde")
    config = write_config(
        "[data]\nformat = synthetic\nshape = 3x32x32\n[run]\nbucket_size = 1\n"
        f"[train]\nbatch_size = 16\nexact_grain = 8\n{layers}[layer out]\ntype = global_pool\n"
    )
    done = trainer("plan", config, "model.classes=8", "--ranks=2", "--json", gpu={})
    got = json.loads(done.stdout)["scaling"]
    ready = [bucket["ready_seconds"] for bucket in got["buckets"] if bucket["bytes"] >= 8 * 24]
    gaps = [later - earlier for earlier, later in itertools.pairwise(ready)]
    assert len(gaps) == 4 and min(gaps) > 0.05 * ready[-1]


def test_a_figure_without_a_clear_unit_is_refused():
    for option in ("--link=100", "--node-link=1gb/s", "--step-time=nanms", "--node-ranks=0"):
        assert option.replace("=", " ") + ": expected" in plan(option, status=2).stderr
