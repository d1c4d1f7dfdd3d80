import itertools
import subprocess
import sys
import threading

import numpy as np
import pytest

from sodedge import ImageError

SIZE = (192, 128)


def noisy(frames, deviation):
    rng = np.random.default_rng(0)
    return [np.clip(f + rng.normal(0, deviation, f.shape), 0, 255).astype(np.uint8) for f in frames]


def masks(detector, frames, smooth):
    return np.array([result.mask for result in detector.stream(frames, smooth=smooth)], int)


@pytest.mark.parametrize("deviation", [2, 8, 20])
def test_smoothing_halves_flicker(redness, scene, deviation):
    frames = noisy([scene(SIZE, (96, 64, 40), color=(140, 100, 60))] * 24, deviation)
    raw, smooth = (np.abs(np.diff(masks(redness, frames, s), axis=0)).mean() for s in (False, True))
    assert smooth < raw / 2


@pytest.mark.parametrize("speed", [1, 4, 14])
def test_smoothing_does_not_trail(redness, scene, speed):
    frames = noisy([scene(SIZE, (20 + speed * step, 64, 16)) for step in range(12)], 4)
    assert np.abs(masks(redness, frames, True) - masks(redness, frames, False)).max() <= 8


def test_smoothing_resets_at_a_cut_and_at_a_new_size(redness, scene):
    before = scene(SIZE, (40, 64, 30), color=(139, 100, 60))
    after = scene(SIZE, (40, 64, 30), color=(141, 100, 60), background=(9, 9, 200))
    frames = [before, before, after, before[::2]]
    for result, frame in zip(redness.stream(frames), frames, strict=True):
        assert np.array_equal(result.mask, redness.predict(frame).mask)


def test_a_file_keeps_every_frame_and_is_read_only_a_little_ahead(redness, scene):
    read = []
    frames = (read.append(index) or scene(SIZE) for index in range(40))
    for index, result in enumerate(redness.stream(frames)):
        assert result.frame_index == index
        assert len(read) <= index + 8
    assert index == 39


def test_a_live_source_never_waits_for_the_caller(redness, scene):
    first_seen, ended = threading.Event(), threading.Event()

    def camera():
        yield scene(SIZE)
        first_seen.wait(30)
        yield from [scene(SIZE)] * 99
        ended.set()

    results = redness.stream(camera(), live=True)
    assert next(results).frame_index == 0
    first_seen.set()
    assert ended.wait(30)
    rest = [result.frame_index for result in results]
    assert len(rest) <= 3
    assert rest[-1] == 99


def test_a_silent_camera_is_an_error(redness):
    released = threading.Event()
    with pytest.raises(ImageError, match="no frame came"):
        next(redness.stream(iter(lambda: released.wait(30), True), live=True, timeout=0.05))
    released.set()


def test_the_sources_error_follows_its_good_frames(redness, scene):
    results = redness.stream([scene(SIZE), scene(SIZE), None])
    assert [next(results).frame_index, next(results).frame_index] == [0, 1]
    with pytest.raises(ImageError, match="NoneType"):
        next(results)


@pytest.mark.parametrize("live", [False, True])
def test_leaving_the_loop_ends_the_threads(redness, scene, live):
    before = set(threading.enumerate())
    for _ in redness.stream(itertools.repeat(scene(SIZE)), live=live):
        assert len(set(threading.enumerate()) - before) == 2
        break
    assert set(threading.enumerate()) <= before


def test_python_exits_cleanly_with_a_stream_left_open():
    code = """
import itertools, numpy, sodedge
frames = itertools.repeat(numpy.zeros((480, 640, 3), "uint8"))
results = sodedge.Detector("nano", threads=1).stream(frames, live=True)
next(results)
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
