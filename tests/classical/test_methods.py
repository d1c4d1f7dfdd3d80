import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from sodedge import Detector, DeviceError, MissingDependencyError, ModelError, SodEdgeError
from sodedge.classical import METHODS
from sodedge.evaluate.maps import detector_maps
from sodedge.evaluate.scoring import score_dataset
from sodedge.images.samples import sample_paths

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=list(METHODS))
def detector(request):
    return Detector(request.param)


def disc_scene(seed, size_wh=(400, 300)):
    """A warm disc somewhere inside a noisy, cool ground."""
    random = np.random.default_rng(seed)
    truth = np.zeros((300, 400), np.uint8)
    cv2.circle(truth, (int(random.integers(110, 290)), int(random.integers(110, 190))), 65, 255, -1)
    ground, disc = random.integers((0, 60, 90), (60, 160, 200)), (230, random.integers(200), 20)
    photo = np.where(truth[..., None], disc, ground) + random.normal(0, 6, (300, 400, 3))
    photo = photo.clip(0, 255).astype(np.uint8)
    return cv2.resize(photo, size_wh), cv2.resize(truth, size_wh) > 127


@pytest.mark.parametrize(
    ("seed", "size_wh"),
    list(enumerate([(400, 300), (300, 400), (40, 30), (5000, 24), (3000, 2000)])),
)
def test_finds_a_disc(detector, seed, size_wh):
    photo, truth = disc_scene(seed, size_wh)
    mask = detector.predict(photo).mask
    assert (mask.shape, mask.dtype) == (truth.shape, np.uint8)
    assert ((mask > 127) & truth).sum() / ((mask > 127) | truth).sum() > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (1, 9000), (9000, 1), (300, 400)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (20, 90, 200)])
def test_a_flat_frame_is_empty(detector, shape, colour):
    mask = detector.predict(np.full((*shape, 3), colour, np.uint8)).mask
    assert mask.shape == shape and not mask.any()


@pytest.mark.parametrize("level", [4, 128])
def test_sensor_noise_is_no_object(detector, level):
    noise = np.random.default_rng(0).normal(level, 3, (480, 640, 3))
    assert not detector.predict(noise.clip(0, 255).astype(np.uint8)).mask.any()


def test_odd_pictures_give_probabilities(detector):
    random, engine = np.random.default_rng(0), detector.engine
    pictures = [random.integers(0, 2, (*shape, 3)) * 255 for shape in ((1, 2), (2, 2), (224, 224))]
    pictures += [random.integers(0, 256, (*random.integers(1, 300, 2), 3)) for _ in range(4)]
    pictures.append(np.indices((224, 224, 3))[:2].sum(axis=0) % 2 * 255)
    for picture in pictures:
        output = engine.infer(engine.prepare(picture.astype(np.uint8)))
        assert 0 <= output.min() <= output.max() <= 1


def test_threads_share_a_detector(detector):
    alone = [detector.predict(path).mask for path in sample_paths()]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda path: detector.predict(path).mask, sample_paths()))
    assert all(map(np.array_equal, alone, together))


@pytest.mark.parametrize(
    ("name", "mae", "s_measure"), [("sf", 0.24, 0.5), ("mr", 0.2, 0.7), ("rbd", 0.185, 0.7)]
)
def test_accuracy_on_real_photos(shared, name, mae, s_measure):
    """An all-black map can have a low MAE, but not this S."""
    predict = detector_maps(Detector(name))
    scores = score_dataset(shared / "data" / "DUTS-TR-500", predict, full=False, limit=50)
    assert scores.mae < mae and scores.s_measure > s_measure


def test_engine_facts_and_closing(detector):
    engine = detector.engine
    assert (engine.backend, engine.placement, engine.card.precision) == ("numpy", "CPU", "fp32")
    engine.close()
    with pytest.raises(SodEdgeError, match="closed"):
        detector.predict(np.zeros((4, 4, 3), np.uint8))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"device": "gpu"}, DeviceError, "only on the CPU"),
        ({"backend": "openvino"}, ModelError, "openvino cannot run it"),
        ({"precision": "int8"}, ModelError, "cannot run as int8"),
        ({"options": {"a": 1}}, ModelError, "no options"),
        ({"threads": 0}, SodEdgeError, "threads"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        Detector("rbd", **arguments)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "sodedge.classical.graph", raising=False)
    monkeypatch.setitem(sys.modules, "skimage.segmentation", None)
    with pytest.raises(MissingDependencyError, match=r"\[bench\]"):
        Detector("sf")
