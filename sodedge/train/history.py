"""A run's log and its curves."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from sodedge.files import atomic_path, write_atomic

Entry = dict[str, float]


def write_history(folder: Path, history: list[Entry]) -> None:
    """Write `log.jsonl` and `curves.png`."""
    write_atomic(folder / "log.jsonl", "".join(json.dumps(entry) + "\n" for entry in history))
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    titles = {"loss": "Training loss", "s_measure": "Validation S", "mae": "Validation MAE"}
    for axes, (key, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        entries = [entry for entry in history if key in entry]
        axes.plot([entry["epoch"] for entry in entries], [entry[key] for entry in entries], ".-")
        axes.set(title=title, xlabel="epoch")
    with atomic_path(folder / "curves.png") as partial:
        figure.savefig(partial)
