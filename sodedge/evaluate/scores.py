"""The result of an evaluation."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

SCORES_VERSION = 1
METRICS = {
    "mae": "MAE",
    "s_measure": "S-measure",
    "max_f": "max F (mean of each photo's F)",
    "max_f_of_mean_pr": "max F (of mean precision and recall)",
    "mean_f": "mean F",
    "adaptive_f": "adaptive F",
    "weighted_f": "weighted F",
    "max_e": "max E-measure",
    "mean_e": "mean E-measure",
    "adaptive_e": "adaptive E-measure",
    "auc": "AUC",
}
"""The label of each figure in `Scores`."""


@dataclass(frozen=True)
class Scores:
    """Means over the photos scored. A quick evaluation leaves all figures but two as None."""

    count: int
    mae: float
    s_measure: float
    max_f: float | None = None
    """The peak of the mean of the photos' F curves, as PySODMetrics takes it."""
    max_f_of_mean_pr: float | None = None
    """The peak of F of the mean precision and mean recall, as many papers take it."""
    mean_f: float | None = None
    adaptive_f: float | None = None
    weighted_f: float | None = None
    max_e: float | None = None
    mean_e: float | None = None
    adaptive_e: float | None = None
    auc: float | None = None
    """The area under the mean ROC curve; None if no mask has both an object and a background."""
    stretch: bool = False
    """Whether each map was min-max stretched first."""
    photos_without_mask: list[str] = field(default_factory=list)
    masks_without_photo: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """The pairs that could not be scored, each with the reason."""
    curves: dict[str, list[float]] = field(default_factory=dict, repr=False)
    """Means at each threshold from 0 to 255: `precision`, `recall`, `f`, `f_of_mean_pr`, `e`,
    and, if there is an `auc`, `true_positive_rate` and `false_positive_rate`."""

    def to_text(self) -> str:
        """One aligned line for each figure, then the counts of what was left out."""
        rows = {
            "photos scored": str(self.count),
            "maps": "min-max stretched" if self.stretch else "as delivered",
        }
        for name, label in METRICS.items():
            if (value := getattr(self, name)) is not None:
                rows[label] = f"{value:.4f}"
        left_out = {
            "photos without a mask": self.photos_without_mask,
            "masks without a photo": self.masks_without_photo,
            "pairs that failed": self.failures,
        }
        rows |= {label: str(len(items)) for label, items in left_out.items() if items}
        width = max(map(len, rows))
        return "\n".join(f"{label:<{width}}  {value}" for label, value in rows.items())

    def to_json(self, **subject: Any) -> str:
        """Everything but the curves, after `subject`: facts about what was scored."""
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "curves"}
        return json.dumps({"version": SCORES_VERSION, **subject, **own}, indent=2)
