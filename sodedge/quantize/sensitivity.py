"""Finding the layers that lose most in INT8, and the fewest to leave in float."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

Measure = Callable[[Collection[str]], float]
"""From the layers left in float to the masks' difference from the float network's."""


def worst_layers(layers: Sequence[str], measure: Measure) -> Iterator[tuple[str, float]]:
    """Each layer with the difference that quantizing it alone causes, about worst first.

    Runs of layers are halved, the worst run first, so the first few cost far less than one trial
    for every layer.
    """
    runs: list[tuple[float, int, int]] = []

    def try_run(start: int, stop: int) -> None:
        if start < stop:
            heapq.heappush(runs, (-measure([*layers[:start], *layers[stop:]]), start, stop))

    try_run(0, len(layers))
    while runs:
        loss, start, stop = heapq.heappop(runs)
        if stop - start == 1:
            yield layers[start], -loss
        else:
            try_run(start, (start + stop) // 2)
            try_run((start + stop) // 2, stop)


def fewest_float_layers(ranked: Iterator[str], is_enough: Callable[[list[str]], bool]) -> list[str]:
    """The shortest start of `ranked` that is enough, less the layers that it can do without."""
    kept: list[str] = []
    too_few = -1
    while not is_enough(kept):
        too_few = len(kept)
        kept += islice(ranked, max(len(kept), 1))
        if len(kept) == too_few:
            return kept
    count = bisect_left(range(len(kept)), True, too_few + 1, key=lambda n: is_enough(kept[:n]))
    kept = kept[:count]
    for layer in kept[-2::-1]:
        if is_enough(others := [name for name in kept if name != layer]):
            kept = others
    return kept
