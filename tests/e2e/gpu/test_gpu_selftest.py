"""`trainer selftest` on the simulated GPU."""

import json

import pytest
from harness import trainer

pytestmark = pytest.mark.cuda

REVERSED = {"SIM_WARP_ORDER": "reverse", "SIM_SCHEDULE": "eager-side"}
EVERY = ["fp32", "tf32", "bf16", "fp16"]


@pytest.mark.parametrize(
    ("gpu", "precisions"),
    [({}, EVERY), ({"SIM_GPU": "A100", **REVERSED}, EVERY), ({"SIM_GPU": "T4"}, ["fp32", "fp16"])],
    ids=["H100", "A100-reversed", "T4"],
)
def test_every_check_passes_in_every_precision_of_the_card(gpu, precisions):
    size = [] if precisions == EVERY else ["--quick"]
    report = json.loads(trainer("selftest", "--json", *size, gpu=gpu).stdout)
    assert report["device"] == "cuda" and len(report["checks"]) >= 40
    for name, row in report["checks"].items():
        wanted = [p for p in precisions if name != "convert" or p.endswith("16")]
        assert [p for p in EVERY if row[p]["result"] == "passed"] == wanted, name
    if not size:
        # Ten cases are plain. The others run only where cuDNN takes their slice or their fusion.
        for name in ("conv", "conv_data", "conv_weights"):
            assert report["checks"][name]["fp32"]["cases"] > 10, name


@pytest.mark.parametrize(
    ("ranks", "gpu", "method"),
    [(2, REVERSED, "NCCL, 2 ranks"), (3, {}, "NCCL, 3 ranks"), (2, {"SIM_GPU_COUNT": 1}, "MPI")],
)
def test_the_all_reduce(ranks, gpu, method):
    done = trainer("selftest", "--json", "--only", "all_reduce", ranks=ranks, gpu=gpu)
    report = json.loads(done.stdout)
    assert (report["passed"], report["failed"], report["skipped"]) == (8, 0, 0)
    assert method in report["checks"]["all_reduce_exact"]["bf16"]["note"]
