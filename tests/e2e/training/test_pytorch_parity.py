"""Against PyTorch in double precision, through the files that golden/make.py wrote."""

import json

import numpy as np
import parity
import pytest
from harness import GOLDEN, ROOT, read_weights, train, trainer, write_weights

FIGURES = json.loads((GOLDEN / "figures.json").read_text())


def errors_in_updates(got, name):
    """For each tensor, the distance from PyTorch's over the distance that PyTorch moved it."""
    start = read_weights(GOLDEN / "start.safetensors")
    wanted = read_weights(GOLDEN / f"{name}.safetensors")
    assert {k: v.shape for k, v in got.items()} == {k: v.shape for k, v in wanted.items()}
    return [np.linalg.norm(got[k] - w) / np.linalg.norm(w - start[k]) for k, w in wanted.items()]


@pytest.mark.parametrize("how", ["run.device=cpu", "run.device=reference", "train.exact_grain=8"])
@pytest.mark.parametrize("case", parity.CASES, ids=lambda case: case.name)
def test_ten_steps_of_a_branching_network(case, how):
    run = train(
        GOLDEN / "branching.ini",
        how,
        optimizer_type=case.type,
        optimizer_convention=case.convention,
        optimizer_lr=case.lr,
        optimizer_momentum=case.momentum,
        optimizer_eps=parity.EPS,
    )
    assert max(errors_in_updates(run.weights, case.name)) < 1e-4
    wanted = FIGURES[case.name]
    assert run.series("loss") == pytest.approx(wanted["loss"], rel=1e-5)
    assert run.series("grad_norm") == pytest.approx(wanted["grad_norm"], rel=1e-4)
    assert run.summary["val"]["loss"] == pytest.approx(wanted["val_loss"], rel=1e-5)


def test_the_tolerance_tells_every_optimizer_apart():
    for case in parity.CASES:
        weights = read_weights(GOLDEN / f"{case.name}.safetensors")
        for other in set(parity.CASES) - {case}:
            assert max(errors_in_updates(weights, other.name)) > 1e-3


def test_the_whole_detectnet_and_its_losses():
    wanted = FIGURES["detectnet"]
    write_weights("net.safetensors", parity.detectnet_weights(wanted["shapes"]))
    parity.write_detectnet_set()
    settings = [*parity.DETECTNET_SET, "--weights=net.safetensors"]
    done = trainer("eval", ROOT / "configs/kitti.ini", *settings, "--json")
    got = json.loads(done.stdout)
    assert "5,978,677 parameters" in done.stderr and "not used" not in done.stderr
    assert got["loss_bbox"] == pytest.approx(wanted["loss_bbox"], rel=1e-5)
    assert got["loss_coverage"] == pytest.approx(wanted["loss_coverage"], rel=1e-5)
    assert got["loss"] == pytest.approx(2 * got["loss_bbox"] + got["loss_coverage"])
