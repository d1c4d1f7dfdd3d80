"""Turn a student's trained weights into the files in sodedge/weights/.

Usage: python export/ship.py {base,nano} WEIGHTS DUTS_TR_PHOTOS
"""

import sys
from pathlib import Path

from sodedge.export import export_model
from sodedge.models.checkpoint import read_checkpoint, write_weights
from sodedge.models.registry import load_model
from sodedge.weights import FOLDER, shipped_checkpoint

ROOT = Path(__file__).parent.parent
# A student trained on soft targets leaves a haze around objects. On the validation photos, scaling
# its logits by 1.1 takes 0.001 off the MAE for 0.0002 of S-measure, and by 1.25, 0.002 for 0.0005.
SHARPENING = {"base": 1.1, "nano": 1.25}


def ship(name, weights, calibration):
    settings = read_checkpoint(weights).settings
    stages = [f"export/{name}{stage}.toml" for stage in ("-start", "-middle", "-late", "")]
    recipes = [*(path for path in stages if (ROOT / path).exists()), f"quantize/{name}.toml"]
    settings["provenance"] = {
        "data": "DUTS-TR (Wang et al., 2017), MSRA10K (Cheng et al., 2015); backbone from ImageNet",
        "data_terms": "none of these sets has an open licence; no photo is distributed",
        "teacher": "DINOv2-small (Apache-2.0) with the decoder of export/teacher.toml",
        "recipe": ", ".join(recipes),
        "validation": settings["validation"],
    }
    network = load_model(name, weights).network
    for parameter in network.head.parameters():
        parameter.data *= SHARPENING[name]
    write_weights(shipped_checkpoint(name), network, settings)
    export_model(
        name,
        FOLDER,
        formats=["onnx", "tflite"],
        precisions=["fp16", "int8"],
        calibration=calibration,
        recipe=ROOT / "quantize" / f"{name}.toml",
        on_file=print,
    )


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    ship(*sys.argv[1:])
