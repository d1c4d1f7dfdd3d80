"""Reading frames from video files, cameras and pipes, and writing them to video files."""

import io
import itertools
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import cv2
import numpy as np

from sodedge.errors import ImageError
from sodedge.files import StrPath, atomic_path
from sodedge.images.read import Color, Pixels, check_size

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}
    | {".flv", ".3gp", ".h264", ".mjpeg", ".y4m"}
)
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".avi": "MJPG", ".mkv": "FFV1", ".webm": "VP80"}
"""OpenCV's wheels have no H.264 encoder."""
PIXEL_FORMATS: dict[str, tuple[Color, int]] = {
    "rgb24": ("rgb", 3),
    "bgr24": ("bgr", 3),
    "rgb0": ("rgb", 4),
    "bgr0": ("bgr", 4),
    "rgba": ("rgba", 4),
    "bgra": ("bgra", 4),
    "gray": ("rgb", 1),
}
"""By ffmpeg's names: the order and the number of channels."""
DEFAULT_FPS = 30.0
_FRAMES_PAST_DAMAGE = 600
"""OpenCV reports a damaged frame as it does the end; only reading on tells them apart."""


@dataclass(frozen=True)
class Video:
    """An open source of frames. Closing `frames` releases it."""

    frames: Generator[Pixels, None, None]
    color: Color
    fps: float
    live: bool = False
    length: int | None = None
    """An estimate, for progress bars."""


def is_camera(source: StrPath | int) -> bool:
    return isinstance(source, int) or bool(re.fullmatch(r"/dev/(video\d+|v4l/.+)", str(source)))


def open_video(source: StrPath | int) -> Video:
    """Open a video file, or a camera by its index or its `/dev/video` path."""
    live = is_camera(source)
    if isinstance(source, int):
        name, capture = f"camera {source}", cv2.VideoCapture(source)
    elif live:
        name, capture = str(source), cv2.VideoCapture(str(source), cv2.CAP_V4L2)
    else:
        _check_whole(Path(source))
        name, capture = str(source), cv2.VideoCapture(_local_name(source), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        cause = "it is absent, or in use" if live else "it is damaged, or not a video"
        raise ImageError(f"cannot open {name}: {cause}")
    if not live:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Some versions leave phone videos sideways.
    fps, length = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
    frames = _captured(capture, name, live)
    return Video(frames, "bgr", fps if fps > 0 else DEFAULT_FPS, live, int(max(length, 0)) or None)


def raw_frames(
    pipe: BinaryIO, size_wh: tuple[int, int], channels: int = 3
) -> Generator[Pixels, None, None]:
    """The height × width × channels frames of a stream of packed 8-bit pixels, until it ends."""
    check_size(*size_wh)
    while True:
        frame = np.empty((size_wh[1], size_wh[0], channels), np.uint8)
        view, filled = frame.reshape(-1).data, 0
        while filled < frame.size and (count := cast(io.RawIOBase, pipe).readinto(view[filled:])):
            filled += count
        if filled == 0:
            return
        if filled < frame.size:
            raise ImageError(
                f"the stream ended {filled} bytes into a frame of {frame.size}: "
                f"are its frames {size_wh[0]}×{size_wh[1]}, with {channels} channels?"
            )
        yield frame


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[Pixels], None]]:
    """Yield a function that appends a grey or RGB frame.

    If the block fails or is interrupted, the frames so far still become a playable file.
    """
    failure: BaseException | None = None
    with atomic_path(path) as partial:
        recording = _Recording(partial, path, fps)
        try:
            yield recording.append
        except BaseException as error:
            if not recording.length:
                raise
            failure = error
        finally:
            recording.writer.release()
        recording.verify()
    if failure is not None:
        raise failure


class _Recording:
    def __init__(self, partial: Path, path: Path, fps: float) -> None:
        self._partial, self._path, self._fps = partial, path, fps
        self._shape: tuple[int, ...] = ()
        self.writer, self.length = cv2.VideoWriter(), 0

    def append(self, frame: Pixels) -> None:
        height, width = frame.shape[:2]
        if not self._shape:
            self._open(width + width % 2, height + height % 2)
            self._shape = frame.shape
        if frame.shape != self._shape:
            raise ImageError(f"{self._path}: frames changed from {self._shape} to {frame.shape}")
        bgr = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if frame.ndim == 2 else cv2.COLOR_RGB2BGR)
        if height % 2 or width % 2:  # OpenCV would cut an odd row or column off.
            bgr = cv2.copyMakeBorder(bgr, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        self.length += 1
        self.writer.write(bgr)

    def verify(self) -> None:
        """OpenCV reports no failed write, so read the number of frames back."""
        if not self.length:
            raise ImageError(f"cannot write {self._path}: there were no frames")
        capture = cv2.VideoCapture(_local_name(self._partial), cv2.CAP_FFMPEG)
        stored = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        capture.release()
        if stored < max(1, self.length - 1):  # Ctrl-C may fall between counting and writing.
            raise ImageError(f"cannot write {self._path}: frames were lost. Is the disk full?")

    def _open(self, width: int, height: int) -> None:
        self._partial.touch()  # Fails with the system's reason, which OpenCV would not give.
        codec = CODECS[self._path.suffix.lower()]
        name, fourcc = _local_name(self._partial), cv2.VideoWriter.fourcc(*codec)
        if not self.writer.open(name, cv2.CAP_FFMPEG, fourcc, self._fps, (width, height)):
            raise ImageError(
                f"cannot write {self._path}: OpenCV does not encode {codec} at {width}×{height} "
                f"and {self._fps:g} frames a second"
            )


def _captured(capture: cv2.VideoCapture, name: str, live: bool) -> Generator[Pixels, None, None]:
    try:
        for index in itertools.count():
            delivered, frame = capture.read()
            if delivered:
                yield cast(Pixels, frame)
            elif live:
                raise ImageError(f"{name} stopped delivering frames: was it unplugged?")
            elif index == 0:
                raise ImageError(f"{name}: no frame of it can be decoded")
            elif any(capture.grab() for _ in range(_FRAMES_PAST_DAMAGE)):
                raise ImageError(f"{name}: damaged at frame {index}: re-encode it with ffmpeg")
            else:
                return
    finally:
        capture.release()


def _local_name(path: StrPath) -> str:
    """Absolute, so that FFmpeg never takes it for a URL; as bytes, since it need not be UTF-8."""
    return cast(str, os.fsencode(os.path.abspath(path)))


def _check_whole(path: Path) -> None:
    """Refuse an AVI, MP4 or Matroska file that is shorter than it says: OpenCV would stop early."""
    if not os.path.isfile(path):
        raise ImageError(f"{path}: no such video file")
    try:
        with path.open("rb") as stream:
            size, head, end = path.stat().st_size, stream.read(16), 0
            if head[:4] == b"RIFF" and head[4:8] != b"\xff" * 4:  # That marks an unknown length.
                end = 8 + int.from_bytes(head[4:8], "little")
            elif head[:4] == b"\x1aE\xdf\xa3":
                # The segment's identifier, then its length in the 8-byte form that muxers use.
                head += stream.read(112)
                segment = re.search(rb"\x18S\x80g\x01(?!\xff{7})(.{7})", head, re.DOTALL)
                end = segment.end() + int.from_bytes(segment[1], "big") if segment else 0
            elif head[4:8] == b"ftyp":
                while head[4:8].isalpha():
                    declared = head[8:16] if head[:4] == b"\0\0\0\1" else head[:4]
                    end += int.from_bytes(declared, "big") or size - end
                    stream.seek(min(end, size))
                    head = stream.read(16)
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error
    if end > size:
        raise ImageError(f"{path}: truncated: it has {size:,} of at least {end:,} bytes")
