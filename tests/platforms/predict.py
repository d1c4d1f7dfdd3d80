"""Runs on the platform under test: writes each detector's masks, and describes the platform."""

import json
import platform
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import sodedge

job, placements = json.loads(sys.argv[1]), []
for index, arguments in enumerate(job["detectors"]):
    detector = sodedge.Detector(**arguments, threads=1)
    with ThreadPoolExecutor(1) as other_thread:  # Not the one that made the detector.
        results = list(other_thread.map(detector.predict, job["photos"]))
    np.savez(f"{index}.npz", *(result.mask for result in results))
    placements.append(detector.device)
    detector.close()

core = np.core if np.__version__.startswith("1.") else np._core
modules = ("numpy", "onnxruntime", "tflite_runtime")
facts = {
    "package": sodedge.__file__,
    "machine": platform.machine(),
    "python": platform.python_version(),
    "cpu": core._multiarray_umath.__cpu_features__,
    "versions": {name: sys.modules[name].__version__ for name in modules if name in sys.modules},
    "placements": placements,
}
print(json.dumps(facts))
