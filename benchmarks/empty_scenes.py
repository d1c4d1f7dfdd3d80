"""The mean mask of models on scenes with no object, as a Markdown table.

    python benchmarks/empty_scenes.py ../shared/data/ECSSD base nano

The background crops are the parts of the dataset's photos that touch no object.
"""

import sys

import numpy as np

from sodedge import Detector
from sodedge.evaluate.datasets import find_dataset, read_truth
from sodedge.images.read import read_photo
from sodedge.train.scenes import background_crop


def scenes(dataset):
    rng, shape = np.random.default_rng(0), (480, 640, 3)
    crops = (
        background_crop(read_photo(pair.photo).rgb, read_truth(pair.mask), rng)
        for pair in find_dataset(dataset).pairs
    )
    return {
        "flat": [np.full(shape, c, np.uint8) for c in [0, 255, *rng.integers(0, 256, (30, 3))]],
        "sensor noise": [
            rng.normal(level, sigma, shape).clip(0, 255).astype(np.uint8)
            for level in (10, 60, 128, 220)
            for sigma in (2, 8, 25, 70)
        ],
        "background crops": [crop for crop in crops if crop is not None],
    }


def main(dataset, *models):
    print("| model | scenes | count | mean mask |\n| --- | --- | --- | --- |")
    kinds = scenes(dataset)
    for model in models:
        with Detector(model) as detector:
            for kind, frames in kinds.items():
                mean = np.mean([detector.predict(frame).mask.mean() for frame in frames]) / 255
                print(f"| {model} | {kind} | {len(frames)} | {mean:.4f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
