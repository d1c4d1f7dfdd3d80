"""Video: capture, inference and the caller's own work, each on a thread."""

import os
import time
from collections.abc import Generator, Iterable
from contextlib import closing

import numpy as np

from sodedge.detect.engine import Engine
from sodedge.detect.overlap import run_ahead
from sodedge.detect.saliency import Edges, Saliency, check_edges
from sodedge.detect.smoothing import Smoother
from sodedge.errors import ImageError, SodEdgeError
from sodedge.files import StrPath
from sodedge.images.read import Color, ImageSource, Photo, read_photo
from sodedge.images.video import Video, open_video

Frames = Iterable[ImageSource] | StrPath | int | Video
Results = Generator[Saliency, None, None]
_Captured = Generator[tuple[Photo, int, float], None, None]

CAMERA_TIMEOUT_S = 10.0


def run_stream(
    engine: Engine,
    frames: Frames,
    color: Color,
    live: bool | None,
    smooth: bool,
    edges: Edges,
    timeout: float | None,
) -> Results:
    """See `Detector.stream`."""
    if check_edges(edges) == "auto" and smooth:
        edges = "bilinear"  # A guided edge follows each frame's noise, and so shimmers.
    if timeout is not None and not timeout > 0:
        raise SodEdgeError(f"timeout must be positive or None, got {timeout!r}")
    if isinstance(frames, str | os.PathLike | int):
        frames = open_video(frames)
    if isinstance(frames, Video):
        live = frames.live if live is None else live
        captured = _capture_video(frames)
    else:
        captured = _capture(check_many(frames), color)
    newest_only = bool(live)
    captured = run_ahead(captured, newest_only=newest_only, timeout=timeout if live else None)
    return run_ahead(_infer(engine, captured, smooth, edges), newest_only=newest_only)


def check_many(images: Iterable[ImageSource]) -> Iterable[ImageSource]:
    """Refuse a single image: its rows or letters would each be taken for one."""
    one_array = isinstance(images, np.ndarray) and (
        images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)
    )
    if one_array or isinstance(images, str | bytes) or not isinstance(images, Iterable):
        raise ImageError(
            f"expected several images, got one {type(images).__name__}: use predict() for one"
        )
    return images


def _capture(frames: Iterable[ImageSource], color: Color) -> _Captured:
    """Each frame is copied before the next is asked for, since cameras reuse their buffers."""
    for index, frame in enumerate(frames):
        arrived = time.monotonic()
        yield read_photo(frame, color), index, arrived


def _capture_video(video: Video) -> _Captured:
    with closing(video.frames):
        yield from _capture(video.frames, video.color)


def _infer(engine: Engine, captured: _Captured, smooth: bool, edges: Edges) -> Results:
    smoother = Smoother()
    with closing(captured):
        for photo, index, arrived in captured:
            rgb = photo.visible()
            small_map = engine.finish(engine.infer(engine.prepare(rgb)))
            result = Saliency(photo, smoother(rgb, small_map) if smooth else small_map, edges)
            result.frame_index, result.captured_at = index, arrived
            yield result
