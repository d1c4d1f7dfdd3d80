"""Export your own torch network, quantize it, and run it. Needs the export extra.

python own_model.py CALIBRATION_PHOTOS OUT_FOLDER
"""

import sys
from pathlib import Path

import torch
from torch import nn

from sodedge import Detector
from sodedge.export import export_model
from sodedge.images.samples import sample_paths
from sodedge.quantize import quantize_file

calibration, out = map(Path, sys.argv[1:])

# Put your trained network here. It takes NCHW (pixel / 255 - mean) / std, and gives one channel
# of logits. This one needs no training: it finds what is red.
network = nn.Sequential(nn.Conv2d(3, 1, 1), nn.AvgPool2d(3, stride=1, padding=1))
with torch.no_grad():
    network[0].weight.copy_(torch.tensor([6.0, -3.0, -3.0]).view(1, 3, 1, 1))
    network[0].bias.fill_(-4.0)

[exported] = export_model(
    network.eval(), out, name="red", size=128, mean=(0.5, 0.5, 0.5), std=(0.25, 0.25, 0.25)
)
quantized = quantize_file(exported.path, out / "red-int8.onnx", calibration=calibration)

for file in (exported, quantized):
    # The file says how it is fed, so a device needs nothing else.
    with Detector(file.path) as detector:
        objects = detector.predict(sample_paths()[0]).objects()
    print(f"{file.path.name}: masks differ by {file.agreement:.4f}; {len(objects)} objects")
