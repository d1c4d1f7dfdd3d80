"""Export each published network from its stand-in checkpoint, and compare each FP32 file's map
with the one that the authors' network computes.

    python benchmarks/export_matrix.py ../shared/checkpoints OUT [MODEL...]
"""

import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from sodedge import Detector
from sodedge.export import export_model
from sodedge.models.registry import MODELS
from sodedge.runtime.formats import FORMATS
from sodedge.weights import SHIPPED

LIMIT = 0.004


def differences(checkpoints, output, name):
    state = runpy.run_path(str(checkpoints / "make_checkpoint.py"))["state_dict"](name)
    with tempfile.NamedTemporaryFile(suffix=".pth") as weights:
        torch.save(state, weights.name)
        files = export_model(name, output, weights=weights.name, formats=list(FORMATS))
    photo = checkpoints / f"input-{MODELS[name].feed.size_wh[0]}.png"
    expected = np.asarray(Image.open(checkpoints / f"{name}.expected.png")) / 65535
    for file in files:
        with Detector(file.path) as detector:
            yield file.path.name, np.abs(detector.predict(photo).mask / 255 - expected).mean()


def main(checkpoints, output, *names):
    print("| file | mean difference from the authors' map |\n| --- | --- |")
    worst = 0
    for name in names or [name for name in MODELS if name not in SHIPPED]:
        for file, difference in differences(Path(checkpoints), output, name):
            print(f"| {file} | {difference:.4f} |", flush=True)
            worst = max(worst, difference)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
