import numpy as np
import pytest

from sodedge.bench.latency import median_interval, percentile


@pytest.mark.parametrize("count", [6, 9, 25, 400])
def test_the_interval_covers_the_true_median(count):
    random, covered = np.random.default_rng(count), 0
    for _ in range(300):
        samples = random.lognormal(0, 0.4, count).tolist()
        low, high = median_interval(samples)
        assert low <= percentile(samples, 50) <= high
        covered += low <= 1 <= high
    assert covered >= 0.95 * 300


def test_drift_widens_the_interval():
    drifting = np.linspace(10, 20, 1000)
    shuffled = np.random.default_rng(0).permutation(drifting)
    assert np.ptp(median_interval(drifting)) > 3 * np.ptp(median_interval(shuffled))


def test_too_few_samples_claim_no_interval():
    assert median_interval([1, 2, 3, 4, 5]) is None


def test_the_tail_is_kept():
    assert percentile([1.0] * 97 + [500.0] * 3, 99) == 500
