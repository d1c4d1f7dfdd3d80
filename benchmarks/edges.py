"""Boundary accuracy of the ways to enlarge a map. Prints Markdown.

    python benchmarks/edges.py ECSSD

The public sets have small photos. To stand for a large photo the map is reduced instead, until
the photo is 4 or 8 times its size; a 1080p frame is about 6 times a student's map.

Boundary IoU (Cheng et al., 2021) compares the outer 3 pixels of the predicted and true objects.
Edge MAE is the mask's mean absolute error within 6 pixels of the true outline.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from sodedge import Detector, Saliency
from sodedge.images.grid import local_range
from sodedge.images.read import Photo, Pixels, list_images, read_grey, read_photo

CHOICES = ("bilinear", "lanczos", "guided")


def enlarge(photo: Photo, small_map: Pixels, choice: str) -> Pixels:
    if choice == "lanczos":  # rembg's filter.
        return cv2.resize(small_map, photo.size_wh, interpolation=cv2.INTER_LANCZOS4)
    return Saliency(photo, small_map, choice).mask


def scores(mask: Pixels, truth: Pixels) -> tuple[float, float]:
    shapes = [(picture >= 128) * np.uint8(255) for picture in (mask, truth)]
    ours, true = (shape > local_range(shape, 3)[0] for shape in shapes)
    low, high = local_range(shapes[1], 6)
    error = cv2.mean(cv2.absdiff(mask, shapes[1]), high - low)[0] / 255
    return (ours & true).sum() / max(1, (ours | true).sum()), error


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("dataset", type=Path, help="a folder with images/ and masks/")
    parser.add_argument("--model", default="base")
    parser.add_argument("--limit", type=int, help="score only the first photos")
    args = parser.parse_args()
    paths, table = list_images(args.dataset / "images")[: args.limit], defaultdict(list)
    engine = Detector(args.model, threads=1).engine
    for path in paths:
        photo, truth = read_photo(path), read_grey(args.dataset / "masks" / f"{path.stem}.png")
        own = engine.finish(engine.infer(engine.prepare(photo.rgb)))
        maps = {"the model's own": own}
        for ratio in (4, 8):
            side = round(truth.size**0.5 / ratio)
            maps[f"1/{ratio} of the photo"] = cv2.resize(
                own, (side, side), interpolation=cv2.INTER_AREA
            )
        for name, small_map in maps.items():
            table[name].append([scores(enlarge(photo, small_map, c), truth) for c in CHOICES])
    print(
        f"`{args.model}` on {len(paths):,} photos of {args.dataset.name}: boundary IoU, edge MAE.\n"
    )
    print(f"| map | {' | '.join(CHOICES)} |\n|{' --- |' * (len(CHOICES) + 1)}")
    for name, rows in table.items():
        print(f"| {name} |", *(f"{iou:.3f}, {mae:.3f} |" for iou, mae in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
