"""The schedules, on a clock that only the engine and sleeping move."""

import numpy as np
import pytest

from sodedge.bench import modes
from sodedge.bench.modes import MODES, Length, Stream


class Clockwork:
    def __init__(self, inference_seconds):
        self.now, self._seconds = 0.0, iter(inference_seconds)

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def prepare(self, rgb):
        self.now += 0.001
        return rgb

    def infer(self, rgb):
        self.now += next(self._seconds)
        return rgb

    def finish(self, rgb):
        self.now += 0.002
        return rgb[..., 0].copy()


@pytest.fixture
def stream(monkeypatch):
    def make(inference_seconds):
        clockwork = Clockwork(inference_seconds)
        monkeypatch.setattr(modes, "time", clockwork)
        photos = [np.full((4, 4, 3), shade, np.uint8) for shade in (10, 20, 30)]
        return Stream(clockwork, photos, lambda: None)

    return make


def test_each_stage_has_its_own_time(stream):
    assert stream([0.01]).query().stages_ms == pytest.approx((1, 10, 2))


@pytest.mark.parametrize(("inference", "count"), [(0.014, 3530), (0.1, 1024)])
def test_mlperf_needs_both_its_queries_and_its_seconds(stream, inference, count):
    assert len(stream([inference] * 4000).back_to_back(MODES["mlperf"])) == count


def test_a_fast_model_waits_for_the_camera(stream):
    queries, frames, missed = stream([0.01] * 20).paced(Length(1, 2), 10)
    assert [query.start for query in queries] == pytest.approx(np.arange(20) / 10)
    assert (frames, missed) == (20, 0)


def test_a_stall_misses_its_own_frame_and_those_it_skips(stream):
    queries, frames, missed = stream([0.01, 0.35, *[0.01] * 20]).paced(Length(1, 1), 10)
    assert (len(queries), frames, missed) == (8, 10, 3)


def test_a_model_slower_than_the_camera_misses_every_deadline(stream):
    _, frames, missed = stream([0.12] * 20).paced(Length(1, 1), 10)
    assert missed == frames >= 10


def test_every_photo_gets_its_mask_however_short_the_run(stream):
    assert [mask[0, 0] for mask in stream([0.01] * 3).every_mask()] == [10, 20, 30]
