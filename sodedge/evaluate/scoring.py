"""Scoring the maps of a model, or ready ones, on a dataset."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from sodedge.errors import ImageError, SodEdgeError
from sodedge.evaluate.datasets import Pair, find_dataset, read_truth
from sodedge.evaluate.metrics import area_under_roc, f_measure, measure
from sodedge.evaluate.scores import Scores
from sodedge.files import StrPath
from sodedge.images.read import Pixels
from sodedge.images.resize import resize
from sodedge.progress import track
from sodedge.runtime.selection import default_threads

__all__ = ["Scores", "score_dataset"]

log = logging.getLogger(__name__)

# Weighted F holds about ten float64 copies of a photo, and the GIL leaves little to gain past this.
_MOST_WORKERS = 4


def score_dataset(
    dataset_folder: StrPath,
    predict: Callable[[Pair], Pixels],
    *,
    stretch: bool = False,
    full: bool = True,
    limit: int | None = None,
    threads: int | None = None,
) -> Scores:
    """Score the maps that `predict` gives for a dataset's pairs.

    Files without a partner, and pairs that raise `ImageError`, are logged and listed in the result.

    Args:
        dataset_folder: Photos and masks, in a layout that `find_dataset` knows.
        predict: Returns a uint8 map, height × width, which is resized to its mask if they differ.
            It is called on the caller's thread, in order, while other threads score earlier maps.
        stretch: Min-max stretch each map first, as papers do.
        full: False computes only S and MAE, several times faster.
        limit: Score at most this many pairs, spread evenly through the set.
        threads: The most threads to score on; by default, as many as the process may use.
    """
    for name, value in (("limit", limit), ("threads", threads)):
        if value is not None and (not isinstance(value, int) or value < 1):
            raise SodEdgeError(f"{name} must be a whole number of at least 1, got {value!r}")
    dataset = find_dataset(dataset_folder)
    for photo in dataset.photos_without_mask:
        log.warning("%s has no mask and is not scored", photo)
    for mask in dataset.masks_without_photo:
        log.warning("%s has no photo and is not scored", mask)
    pairs = dataset.pairs
    if limit is not None and limit < len(pairs):
        pairs = [pairs[index * len(pairs) // limit] for index in range(limit)]

    failures: dict[str, str] = {}
    measured = []
    workers = min(threads or default_threads(), _MOST_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[dict[str, Any]]] = deque()
        for saliency, truth in _maps_and_truths(track(pairs, "Scoring"), predict, failures):
            pending.append(pool.submit(measure, saliency, truth, stretch=stretch, full=full))
            if len(pending) > workers:
                measured.append(pending.popleft().result())
        measured += [future.result() for future in pending]
    if not measured:
        raise SodEdgeError(f"no pair could be scored; the first: {failures[pairs[0].name]}")
    return replace(
        _summarise(measured, full),
        stretch=stretch,
        photos_without_mask=[str(path) for path in dataset.photos_without_mask],
        masks_without_photo=[str(path) for path in dataset.masks_without_photo],
        failures=failures,
    )


def _maps_and_truths(
    pairs: Iterable[Pair], predict: Callable[[Pair], Pixels], failures: dict[str, str]
) -> Iterator[tuple[Pixels, Pixels]]:
    for pair in pairs:
        try:
            truth = read_truth(pair.mask)
            saliency = np.asarray(predict(pair))
        except ImageError as error:
            failures[pair.name] = str(error)
            log.error("%s is not scored: %s", pair.name, error)
            continue
        if saliency.dtype != np.uint8 or saliency.ndim != 2 or not saliency.size:
            raise SodEdgeError(
                f"expected a uint8 map of height × width for {pair.name}, "
                f"got {saliency.dtype} of shape {saliency.shape}"
            )
        # Resizing copies even at the same size, so `predict` may reuse its buffer.
        yield resize(saliency, (truth.shape[1], truth.shape[0])), truth


def _summarise(measured: list[dict[str, Any]], full: bool) -> Scores:
    columns = defaultdict(list)
    for figures in measured:
        for name, value in figures.items():
            columns[name].append(value)
    means = {name: np.mean(values, axis=0) for name, values in columns.items()}
    scores = Scores(len(measured), float(means["mae"]), float(means["s_measure"]))
    if not full:
        return scores
    means["f_of_mean_pr"] = f_measure(means["precision"], means["recall"])
    auc = None
    if "true_positive_rate" in means:
        auc = area_under_roc(means["false_positive_rate"], means["true_positive_rate"])
    return replace(
        scores,
        max_f=float(means["f"].max()),
        max_f_of_mean_pr=float(means["f_of_mean_pr"].max()),
        mean_f=float(means["f"].mean()),
        adaptive_f=float(means["adaptive_f"]),
        weighted_f=float(means["weighted_f"]),
        max_e=float(means["e"].max()),
        mean_e=float(means["e"].mean()),
        adaptive_e=float(means["adaptive_e"]),
        auc=auc,
        curves={name: mean.tolist() for name, mean in means.items() if mean.ndim == 1},
    )
