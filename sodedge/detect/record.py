"""A video to a video file, a folder of frames, or a pipe."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from sodedge.detect.detector import Detector
from sodedge.detect.outputs import Rendering
from sodedge.detect.saliency import Saliency
from sodedge.errors import ImageError
from sodedge.images.read import Pixels
from sodedge.images.video import CODECS, Video, video_writer
from sodedge.images.write import write_image

PIPE = Path("-")
_CROP_GLIDE_S = 0.25


def record(
    detector: Detector, video: Video, target: Path | None, how: Rendering, *, smooth: bool = True
) -> Generator[Saliency, None, None]:
    """Write the picture of each frame, and yield its result. Closing this finishes the file."""
    is_file = target is not None and target.suffix.lower() in CODECS
    picture = _gliding_crop(how.aspect, video.fps) if how.output == "crop" else how.picture
    results = detector.stream(video, live=video.live, smooth=smooth, edges=how.edges)
    with closing(results), _sink(target, video.fps) as write:
        written, started = 0, None
        for result in results:
            due = written + 1
            if video.live and is_file:
                # A file has one rate, so a live frame fills the time of those that were dropped.
                assert result.captured_at is not None
                started = result.captured_at if started is None else started
                due = round((result.captured_at - started) * video.fps) + 1
            if target is not None and due > written:
                pixels = picture(result)
                for _ in range(due - written):
                    write(pixels)
                written = due
            yield result
        if target is not None and not written:
            raise ImageError("the input ended before its first frame")


@contextmanager
def _sink(target: Path | None, fps: float) -> Iterator[Callable[[Pixels], None]]:
    if target is None or target == PIPE:
        yield _to_pipe
    elif target.suffix.lower() in CODECS:
        with video_writer(target, fps) as append:
            yield append
    else:
        numbers = count()
        yield lambda pixels: write_image(target / f"{next(numbers):06}.png", pixels)


def _to_pipe(pixels: Pixels) -> None:
    sys.stdout.buffer.write(pixels.tobytes())
    sys.stdout.buffer.flush()


def _gliding_crop(aspect: float, fps: float) -> Callable[[Saliency], Pixels]:
    """A window that jumped to each frame's best place would shake."""
    rate, corner = 1 / (1 + _CROP_GLIDE_S * fps), None

    def crop(result: Saliency) -> Pixels:
        nonlocal corner
        left, top, right, bottom = result.crop_box(aspect)
        x, y = corner or (left, top)
        corner = x + rate * (left - x), y + rate * (top - y)
        x, y = round(corner[0]), round(corner[1])
        return result.image[y : y + bottom - top, x : x + right - left]

    return crop
