"""Measuring one saliency map against its ground truth, with PySODMetrics."""

from typing import Any

import numpy as np
import py_sod_metrics as library
from numpy.typing import NDArray

from sodedge.images.read import Pixels

BETA_SQUARED = 0.3
Curve = NDArray[np.float64]
"""One value for each threshold from 0 to 255; a pixel at or above the threshold is salient."""


class _Smeasure(library.Smeasure):  # type: ignore[misc]
    def ssim(self, pred: NDArray[Any], gt: NDArray[Any]) -> float:
        """An object centred on the last row or column leaves a quadrant empty.

        Its weight is zero, but the library scores it NaN, which would spread to the whole set.
        """
        return float(super().ssim(pred, gt)) if pred.size else 0.0


def measure(saliency: Pixels, truth: Pixels, *, stretch: bool, full: bool) -> dict[str, Any]:
    """The figures of one map, by name. Both arrays are height × width; `truth` is 0 or 255.

    Without `full` these are `mae` and `s_measure`. The ROC curves are left out if the truth lacks
    an object or a background, since one of their two rates is then undefined.
    """
    if stretch:
        values, salient = library.utils.prepare_data(saliency, truth)
    else:
        values, salient = saliency / 255, truth > 0

    def results(metric: Any) -> Any:
        metric.step(values, salient, normalize=False)
        return metric.get_results()

    figures = {"mae": results(library.MAE())["mae"], "s_measure": results(_Smeasure())["sm"]}
    if not full:
        return figures

    # One FmeasureV2 shares its histograms among its handlers. Its curves run from 255 down.
    handlers = {
        "f": library.FmeasureHandler(with_dynamic=True, with_adaptive=True, beta=BETA_SQUARED),
        "precision": library.PrecisionHandler(with_dynamic=True, with_adaptive=False),
        "recall": library.RecallHandler(with_dynamic=True, with_adaptive=False),
        "fallout": library.FPRHandler(with_dynamic=True, with_adaptive=False),
    }
    rates = results(library.FmeasureV2(handlers))
    alignment = results(library.Emeasure())["em"]
    if truth.size == 1:  # E divides by the number of pixels less one.
        alignment = {name: np.minimum(value, 1) for name, value in alignment.items()}
    figures |= {name: rates[name]["dynamic"][::-1] for name in ("f", "precision", "recall")}
    figures |= {
        "adaptive_f": rates["f"]["adaptive"],
        "weighted_f": results(library.WeightedFmeasure())["wfm"],
        "e": alignment["curve"][::-1],
        "adaptive_e": alignment["adp"],
    }
    if salient.any() and not salient.all():
        figures["true_positive_rate"] = figures["recall"]
        figures["false_positive_rate"] = rates["fallout"]["dynamic"][::-1]
    return figures


def f_measure(precision: Curve, recall: Curve) -> Curve:
    """F of two curves that are already averaged, for which the library has no call."""
    curve: Curve = library.FmeasureHandler.divide(
        (1 + BETA_SQUARED) * precision * recall, BETA_SQUARED * precision + recall
    )
    return curve


def area_under_roc(false_positive_rate: Curve, true_positive_rate: Curve) -> float:
    """By trapezoids, closed at the origin, which a map that reaches 255 never gets to."""
    x, y = np.append(false_positive_rate, 0), np.append(true_positive_rate, 0)
    return float(np.sum(-np.diff(x) * (y[1:] + y[:-1]) / 2))
