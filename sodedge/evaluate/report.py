"""Saving scores, and plotting their curves."""

import csv
import io
import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sodedge.errors import SodEdgeError
from sodedge.evaluate.scores import Scores
from sodedge.files import StrPath, atomic_path, write_atomic


def check_folder(folder: StrPath) -> None:
    """Refuse to replace a `curves.png` that no report wrote: it may be a photo, mask or map."""
    picture = Path(folder, "curves.png")
    if os.path.exists(picture) and not os.path.exists(Path(folder, "scores.json")):
        raise SodEdgeError(f"{picture} is not from an earlier report: choose another folder")


def write_report(scores: Scores, folder: StrPath, **subject: Any) -> None:
    """Write `scores.json`, with `subject` in it, `curves.csv` and `curves.png`."""
    if not scores.curves:
        raise SodEdgeError("these scores have no curves to report: evaluate with full=True")
    check_folder(folder)
    write_atomic(Path(folder, "scores.json"), scores.to_json(**subject) + "\n")
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["threshold", *scores.curves])
    writer.writerows(zip(range(256), *scores.curves.values(), strict=True))
    write_atomic(Path(folder, "curves.csv"), table.getvalue())
    with atomic_path(Path(folder, "curves.png")) as partial:
        plot_curves(scores).savefig(partial, dpi=120)


def plot_curves(scores: Scores) -> Figure:
    """A Matplotlib figure of the PR, F and ROC curves. It needs no display."""
    curves = scores.curves
    figure = Figure(figsize=(13.5, 4.5), layout="constrained")
    pr, f, roc = figure.subplots(1, 3)

    # At a threshold that no map reaches, precision is undefined and recorded as 0.
    reached = sum(recall > 0 for recall in curves["recall"])
    pr.plot(curves["recall"][:reached], curves["precision"][:reached], marker=".", markersize=3)
    pr.set(title="Precision and recall", xlabel="recall", ylabel="precision", xlim=(0, 1))

    f.plot(curves["f"], label=f"mean of each photo's F (max {scores.max_f:.3f})")
    f.plot(
        curves["f_of_mean_pr"],
        linestyle="--",
        label=f"F of mean precision and recall (max {scores.max_f_of_mean_pr:.3f})",
    )
    f.set(title="F-measure", xlabel="threshold", ylabel="F", xlim=(0, 255))
    f.legend(loc="best")

    roc.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(-0.01, 1))
    if scores.auc is None:
        roc.set_title("ROC (no mask has both object and background)")
    else:
        roc.plot([*curves["false_positive_rate"], 0], [*curves["true_positive_rate"], 0])
        roc.set_title(f"ROC (AUC {scores.auc:.3f})")

    for axes in (pr, f, roc):
        axes.set_ylim(0, 1.01)
        axes.grid(alpha=0.3)
    return figure
