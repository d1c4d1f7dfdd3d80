"""Statistics of timings. No sample is ever left out."""

from collections.abc import Sequence

import numpy as np

_BLOCKS = 10


def percentile(samples: Sequence[float], rank: float) -> float:
    return round(float(np.percentile(samples, rank)), 4)


def median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """A confidence interval of at least 95% for the median, or None with under six samples.

    Neighbouring timings are alike, because clocks and other programs drift, and treating them as
    independent would claim too much. So the run is cut into up to ten consecutive blocks, and the
    sign test's interval is taken over their medians. It assumes no distribution.
    """
    if len(samples) < 6:
        return None
    blocks = np.array_split(np.asarray(samples), min(_BLOCKS, len(samples)))
    medians = sorted(round(float(np.median(block)), 4) for block in blocks)
    inset = int(len(medians) >= 9)  # From nine on, the second from each end still covers 96%.
    median = percentile(samples, 50)
    return min(medians[inset], median), max(medians[-1 - inset], median)
