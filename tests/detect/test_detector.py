import pickle
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sodedge import Detector, ImageError, ModelError, SodEdgeError
from sodedge.images.read import read_photo
from sodedge.images.samples import sample_paths
from sodedge.runtime.selection import BACKENDS

POOL = """
import multiprocessing, sys
from sodedge import Detector
from sodedge.images.samples import sample_paths

detector = Detector("nano", sys.argv[1], threads=2)

def inherited(path):
    return detector.predict(path)

expected = [inherited(path).mask for path in sample_paths()]
with multiprocessing.get_context("fork").Pool(1) as pool:
    for work in (detector.predict, inherited):
        results = pool.map_async(work, sample_paths(), chunksize=1).get(60)
        assert all((result.mask == mask).all() for result, mask in zip(results, expected))
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_share_a_detector_and_results_outlive_it(backend):
    with Detector("nano", backend, precision="int8", threads=1) as detector:
        assert (detector.backend, detector.precision, detector.card.name) == (
            backend,
            "int8",
            "nano",
        )
        assert "CPU" in detector.device
        expected = [detector.predict(path).cutout() for path in sample_paths()]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(detector.predict, sample_paths() * 3))
    for result, cutout in zip(results, expected * 3, strict=True):
        assert np.array_equal(result.cutout(), cutout)
    with pytest.raises(SodEdgeError, match="closed"):
        detector.predict(sample_paths()[0])
    detector.close()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_pool_forked_after_use(backend):
    done = subprocess.run([sys.executable, "-c", POOL, backend], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_copies_find_the_model_from_another_folder_and_close_alone(
    redness, scene, tmp_path, monkeypatch
):
    shutil.copy(redness.engine.path, tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    pickled, lost = (pickle.dumps(Detector("model.onnx", threads=1)) for _ in range(2))
    monkeypatch.chdir("..")
    rgb, second = scene((64, 64), (30, 30, 9)), pickle.loads(pickled)
    with pickle.loads(pickled) as first:
        assert first.engine is second.engine
    assert np.array_equal(second.predict(rgb).mask, redness.predict(rgb).mask)
    (tmp_path / "model.onnx").unlink()
    copy = pickle.loads(lost)
    with pytest.raises(ModelError, match="no such model file"):
        copy.predict(rgb)


def test_results_ignore_a_reused_buffer(redness, scene):
    frames = [scene((90, 60), (x, 30, 9)) for x in range(10, 90, 10)]

    def camera():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer
        buffer[:] = 0

    expected = [redness.predict(frame).cutout() for frame in frames]
    for results in (
        map(redness.predict, camera()),
        redness.predict_many(camera()),
        redness.stream(camera(), smooth=False),
    ):
        assert np.array_equal([result.cutout() for result in list(results)], expected)


def test_predict_many_raises_at_the_bad_photos_place(redness):
    results = redness.predict_many([sample_paths()[0], "absent.jpg"])
    assert next(results).size_wh == read_photo(sample_paths()[0]).size_wh
    with pytest.raises(ImageError, match="absent"):
        next(results)
    for one in ("a.jpg", np.zeros((9, 9, 3), np.uint8), None):
        with pytest.raises(ImageError, match="several images"):
            redness.predict_many(one)


@pytest.mark.parametrize("model", ["nano", "base"])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_shipped_models_find_nothing_in_a_blank_picture(model, level):
    with Detector(model, threads=1) as detector:
        for shape in ((1, 1), (2, 9000), (240, 320)):
            result = detector.predict(np.full(shape, level, np.uint8))
            assert result.mask.shape == shape
            assert result.objects() == []


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="counts glibc's page faults")
@pytest.mark.parametrize("size_wh", [(400, 300), (640, 480), (1920, 1080)])
def test_a_loop_in_a_new_process_reuses_its_memory(size_wh):
    program = f"""
import resource
from sodedge import Detector
from sodedge.bench.photos import sample_photos
frames, detector = sample_photos({size_wh}), Detector()
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for frame in 5 * frames:
        detector.predict(frame).mask
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 20 * 50
