"""S-measure and MAE of models on a dataset, clean or under camera faults, as a Markdown table.

    python benchmarks/accuracy.py ../shared/data/ECSSD out/u2netp-int8.xml base:litert:int8
    python benchmarks/accuracy.py ../shared/data/ECSSD base out/u2netp-fp32.xml --camera

A model is a file, a name, or NAME:BACKEND:PRECISION.
"""

import argparse
import zlib

import cv2
import numpy as np

from sodedge import Detector
from sodedge.evaluate.scoring import score_dataset
from sodedge.images.read import read_photo


def dark_and_noisy(rgb, rng):
    return np.clip(rgb * 0.3 + rng.normal(0, 6, rgb.shape), 0, 255).round().astype(np.uint8)


def jpeg_30(rgb, _):
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 30])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1]


CONDITIONS = {
    "clean": lambda rgb, _: rgb,
    "dark (×0.3) and noisy (σ 6)": dark_and_noisy,  # noqa: RUF001
    "blurred (σ 2)": lambda rgb, _: cv2.GaussianBlur(rgb, (0, 0), 2),  # noqa: RUF001
    "grey": lambda rgb, _: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
    "JPEG quality 30": jpeg_30,
}


def open_detector(model, threads):
    name, backend, precision = [*model.split(":"), "auto", "auto"][:3]
    return Detector(name, backend=backend, precision=precision, threads=threads)


def score(detector, change, arguments):
    def predict(pair):
        rng = np.random.default_rng(zlib.crc32(pair.name.encode()))
        return detector.predict(change(read_photo(pair.photo).rgb, rng)).mask

    options = {"full": False, "limit": arguments.limit, "threads": arguments.threads}
    return score_dataset(arguments.dataset, predict, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--camera", action="store_true", help="also score under camera faults")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    print("| model | condition | photos | S | MAE |\n| --- | --- | --- | --- | --- |")
    for model in arguments.models:
        with open_detector(model, arguments.threads) as detector:
            for name in CONDITIONS if arguments.camera else ["clean"]:
                scores = score(detector, CONDITIONS[name], arguments)
                figures = f"{scores.count} | {scores.s_measure:.4f} | {scores.mae:.4f}"
                print(f"| {model} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
