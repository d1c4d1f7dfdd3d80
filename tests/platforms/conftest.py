"""The built wheel on other CPUs, versions and drivers. `.ci/platforms` installs what they need."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from sodedge import Detector
from sodedge.images.samples import sample_paths

PREDICT = Path(__file__).with_name("predict.py")


@pytest.fixture(scope="session")
def installs():
    if "SODEDGE_PLATFORMS" not in os.environ:
        pytest.skip("run these with .ci/platforms")
    return Path(os.environ["SODEDGE_PLATFORMS"])


@cache
def mask_here(photo, **arguments):
    return Detector(**arguments, threads=1).predict(photo).mask


@pytest.fixture
def elsewhere(tmp_path):
    """Run detectors under another Python, and require the masks of this machine's CPU.

    Returns what that process says of itself, with the placement of each detector.
    """

    def run(python, environment, detectors, *, package, photos=1, limit=0.01):
        paths = [str(path) for path in sample_paths()[:photos]]
        done = subprocess.run(
            [*map(str, python), PREDICT, json.dumps({"detectors": detectors, "photos": paths})],
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "OPENBLAS_NUM_THREADS": "1", **environment},
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stderr
        facts = json.loads(done.stdout)
        assert Path(facts["package"]).is_relative_to(package)
        for index, arguments in enumerate(detectors):
            differences = []
            for path, mask in zip(paths, np.load(tmp_path / f"{index}.npz").values(), strict=True):
                expected = mask_here(path, **arguments | {"device": "cpu"})
                assert np.ptp(expected) > 128, "a blank mask would agree with a broken one"
                differences.append(np.abs(mask / 255 - expected / 255).mean())
            print(arguments, np.round(differences, 4), facts["placements"][index])
            assert np.mean(differences) < limit, arguments
        return facts

    return run
