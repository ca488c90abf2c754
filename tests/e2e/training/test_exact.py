"""Exact mode gives the same bits however the run is split."""

import pytest
from harness import train

# Ranks, batch size, accumulation, steps per round trip, threads. Every pair of a rank count and a
# batch layout occurs, and so does every K and thread count with each rank count.
SPLITS = [
    (ranks, *[(10, 1), (2, 5), (1, 10)][i], [1, 5, 1000][(i + row) % 3], 1 + (i + row) % 2)
    for row, ranks in enumerate([1, 2, 3, 5])
    for i in range(3)
]


@pytest.mark.parametrize(
    ("grain", "splits"), [(1, SPLITS[1::3]), pytest.param(3, SPLITS, marks=pytest.mark.slow)]
)
def test_a_classifier(noisy, grain, splits):
    wanted = train(noisy, train_exact_grain=grain, run_threads=1).results
    for ranks, batch, accumulation, k, threads in splits:
        run = train(
            noisy,
            ranks=ranks,
            train_exact_grain=grain,
            train_batch_size=batch,
            train_batch_accumulation=accumulation,
            train_steps_per_execution=k,
            run_threads=threads,
            data_workers=3 - threads,
        )
        assert run.results == wanted, run.output


def test_a_detector(detector):
    one = train(detector, train_exact_grain=1, run_threads=1)
    assert train(detector, ranks=3, train_exact_grain=1, run_threads=2).results == one.results


def test_the_comparison_can_fail(noisy):
    """Each source of variety is really on, and without exact mode the split shows."""
    changes = [[], ["augment.enabled=false"], ["layer.drop.rate=0"], ["train.exact_grain=2"]]
    files = [train(noisy, *change, train_exact_grain=3).file.read_bytes() for change in changes]
    plain = [train(noisy, ranks=ranks).file.read_bytes() for ranks in (1, 2)]
    assert len(set(files + plain)) == 6


def test_without_it_the_runs_config_repeats_the_run(noisy):
    first = train(noisy, ranks=2, run_threads=2)
    assert train(first.folder / "config.ini", ranks=2).results == first.results
