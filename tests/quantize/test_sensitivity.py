from itertools import islice

import numpy as np
import pytest

from sodedge.evaluate.agreement import agreement
from sodedge.quantize.sensitivity import fewest_float_layers, worst_layers


@pytest.mark.parametrize("seed", range(25))
def test_finds_the_worst_layers_and_the_fewest_that_suffice(seed):
    rng = np.random.default_rng(seed)
    losses = {f"layer{i}": loss for i, loss in enumerate(rng.pareto(1, rng.integers(1, 40)))}
    ordered = sorted(losses, key=losses.get, reverse=True)

    def measure(kept):
        return sum(loss for name, loss in losses.items() if name not in kept)

    assert [name for name, _ in worst_layers(list(losses), measure)] == ordered
    limit = measure(()) * rng.uniform(0.01, 1.2)
    fewest = next(n for n in range(len(losses) + 1) if measure(ordered[:n]) <= limit)
    assert (
        fewest_float_layers(iter(ordered), lambda kept: measure(kept) <= limit) == ordered[:fewest]
    )


def test_one_bad_layer_among_many_takes_few_trials():
    trials = []

    def measure(kept):
        trials.append(kept)
        return float("77" not in kept)

    assert list(islice(worst_layers([str(i) for i in range(128)], measure), 1)) == [("77", 1.0)]
    assert len(trials) == 15


def test_a_blank_or_nan_mask_never_agrees_however_small_the_object():
    reference = np.zeros((100, 100), np.float32)
    reference[:10, :10] = 1
    blank = agreement([reference], [np.zeros_like(reference)])
    assert blank.difference == pytest.approx(0.01)
    assert not blank.within(0.02)
    assert not agreement([reference], [reference * np.nan]).within(0.02)
    assert agreement([reference], [reference * 0.95]).within(0.02)
