"""Draw docs/pictures from the shipped students and the first table of docs/performance.md.

python benchmarks/pictures.py
"""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data

from sodedge import Detector
from sodedge.weights import SHIPPED

DOCS = Path(__file__).parent.parent / "docs"
GOOD = ("astronaut", "coffee", "camera")
HARD = {
    "chelsea": "an object that fills the frame",
    "rocket": "thin parts",
    "coins": "many equal objects",
}


def grid(name, rows, titles):
    """Each row is a label and its pictures, which all get the same height."""
    ratios = [picture.shape[1] / picture.shape[0] for picture in rows[0][1]]
    figure = Figure((9, 9 / sum(ratios) * len(rows) + 0.2), layout="compressed")
    panels = figure.subplots(len(rows), len(ratios), width_ratios=ratios, squeeze=False)
    for axes, (label, pictures) in zip(panels, rows, strict=True):
        for panel, picture in zip(axes, pictures, strict=True):
            panel.imshow(picture, cmap="gray", vmin=0, vmax=255)
            panel.set(xticks=[], yticks=[])
        axes[0].set_ylabel(label)
    for panel, title in zip(panels[0], titles, strict=True):
        panel.set_title(title, fontsize=10)
    figure.savefig(DOCS / "pictures" / name, dpi=110, bbox_inches="tight")


def results():
    found = [Detector().predict(getattr(data, name)(), edges="guided") for name in GOOD]
    pictures = [p for result in found for p in (result.image, result.composite("#cfe3f5"))]
    grid("results.jpg", [("", pictures)], [""] * len(pictures))


def failures():
    photos = [getattr(data, name)() for name in HARD]
    masks = [(model, [Detector(model).predict(p).mask for p in photos]) for model in SHIPPED]
    grid("failures.jpg", [("photo", photos), *masks], HARD.values())


def frontier():
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = re.search(r"\n\| ---.*\n((?:\|.*\n)+)", page)[1]
    figure = Figure((6.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for row in table.splitlines():
        name, s_measure, _, milliseconds = (c.strip(" `") for c in row.split("|")[1:5])
        point = float(milliseconds), float(s_measure)
        axes.plot(*point, "o", color="tab:blue" if name in SHIPPED else "tab:grey")
        axes.annotate(
            name.replace(", ", "\n"),
            point,
            (0, -8),
            textcoords="offset points",
            ha="center",
            va="top",
            fontsize=9,
        )
    axes.set(
        xscale="log", xlabel="ms for a 640×480 mask, on two cores", ylabel="S-measure on ECSSD"
    )
    axes.margins(0.12, 0.3)
    axes.xaxis.set_major_formatter(lambda value, _: np.format_float_positional(value, trim="-"))
    axes.grid(alpha=0.3)
    figure.savefig(DOCS / "pictures/frontier.png", dpi=110)


if __name__ == "__main__":
    results()
    failures()
    frontier()
