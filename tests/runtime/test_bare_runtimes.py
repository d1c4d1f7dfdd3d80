"""The programs of docs/model-file.md, as they stand."""

import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from sodedge import Detector
from sodedge.images.samples import sample_paths
from sodedge.runtime.formats import FORMATS, member_files
from sodedge.weights import FOLDER, SHIPPED

PAGE = (Path(__file__).parents[2] / "docs/model-file.md").read_text()
PROGRAMS = {
    re.search(r'"nano-int8(\.\w+)"', program)[1]: program
    for program in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
}
# sodedge is out of reach, and so is the telemetry package, as for a user who has opted out.
GUARD = "import sys; sys.modules.update(sodedge=None, openvino_telemetry=None)\n"


@pytest.mark.parametrize("model", SHIPPED)
@pytest.mark.parametrize("suffix", [entry.suffix for entry in FORMATS.values()])
def test_a_student_runs_without_sodedge(model, suffix, python, tmp_path, openvino_pairs):
    path = (openvino_pairs if suffix == ".xml" else FOLDER) / f"{model}-int8{suffix}"
    for member in member_files(path):
        shutil.copy(member, tmp_path / f"nano-int8{member.suffix}")
    photo = shutil.copy(sample_paths()[1], tmp_path / "photo.jpg")
    assert len(PROGRAMS[suffix].splitlines()) <= 14
    python(GUARD + PROGRAMS[suffix], environment=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    mask = cv2.imread(str(tmp_path / "mask.png"), cv2.IMREAD_UNCHANGED)
    expected = Detector(path, threads=1).predict(photo, edges="bilinear").mask
    assert mask.shape == expected.shape
    assert np.ptp(expected) > 128
    assert np.abs(mask / 255 - expected / 255).mean() < 0.005
