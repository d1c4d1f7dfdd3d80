"""A run of `sodedge predict`: from its inputs to files, lines of output and a count of failures."""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sodedge.detect.batch import run_batch
from sodedge.detect.destinations import Source, find_sources, identities, name_outputs
from sodedge.detect.detector import Detector
from sodedge.detect.engine import EngineConfig
from sodedge.detect.outputs import Rendering
from sodedge.detect.record import PIPE, record
from sodedge.errors import ImageError, SodEdgeError
from sodedge.images.read import IMAGE_SUFFIXES
from sodedge.images.video import (
    CODECS,
    DEFAULT_FPS,
    PIXEL_FORMATS,
    VIDEO_SUFFIXES,
    Video,
    is_camera,
    open_video,
    raw_frames,
)
from sodedge.progress import track

log = logging.getLogger(__name__)


def camera_of(path: Path) -> Path | int | None:
    """A number is a camera's index, unless a file or folder has that name."""
    name = str(path)
    if name.isascii() and name.isdigit() and len(name) < 3 and not os.path.lexists(path):
        return int(name)
    return path if is_camera(path) else None


def is_video(path: Path) -> bool:
    is_file = path.suffix.lower() in VIDEO_SUFFIXES and not os.path.isdir(path)
    return is_file or path == PIPE or camera_of(path) is not None


def names_a_file(out: Path) -> bool:
    suffix = out.suffix.lower()
    return out == PIPE or (suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES and not os.path.isdir(out))


@dataclass
class Run:
    config: EngineConfig
    how: Rendering
    print_json: bool = False
    resume: bool = False
    smooth: bool = True
    live: bool = False
    fps: float | None = None
    raw_size_wh: tuple[int, int] = (0, 0)
    pixel_format: str = "rgb24"
    image_suffix: str = ".png"
    failures: int = 0

    def __call__(self, inputs: Sequence[Path], out: Path | None, also_read: Sequence[Path]) -> None:
        """`also_read` are other files that the run uses, and so must not overwrite."""
        sources = find_sources(inputs, out, self._fail)
        read = [*(source.path for source in sources), *also_read]
        targets: Sequence[Path | None] = [out] * len(sources)
        if (
            out is not None
            and len(inputs) == 1
            and not os.path.isdir(inputs[0])
            and names_a_file(out)
        ):
            if identities([out]) & identities(read):
                raise SodEdgeError(f"{out} is an input, and would be overwritten: choose another")
        elif out is not None:
            if os.path.isfile(out):
                raise SodEdgeError(f"{out} is a file: give a folder as the output")
            sources = [_named(source) for source in sources]
            targets = name_outputs(sources, [self._suffix(s.path) for s in sources], out, read)
        jobs = [(source.path, target) for source, target in zip(sources, targets, strict=True)]
        with _terminate_as_interrupt():
            if photos := [job for job in jobs if not is_video(job[0])]:
                self._photos(photos)
            for path, target in (job for job in jobs if is_video(job[0])):
                try:
                    self._video(path, target)
                except ImageError as error:
                    self._fail(error)

    def _suffix(self, path: Path) -> str:
        if not is_video(path):
            return self.image_suffix
        return ".frames" if self.how.transparent else next(iter(CODECS))

    def _photos(self, jobs: list[tuple[Path, Path | None]]) -> None:
        skipped = 0
        batch = run_batch(
            self.config, jobs, self.how, resume=self.resume, want_facts=self.print_json
        )
        with closing(batch):
            for outcome in self._tracked(batch, len(jobs)) if len(jobs) > 1 else batch:
                skipped += outcome.skipped
                if outcome.error is not None:
                    self._fail(outcome.error)
                elif outcome.facts is not None:
                    _print_json(outcome.source, outcome.target, outcome.facts)
                elif len(jobs) == 1 or not sys.stdout.isatty():
                    _print_path(outcome.target)
        if len(jobs) > 1:
            log.info("%d photos%s", len(jobs), f", {skipped} already done" if skipped else "")

    def _video(self, path: Path, target: Path | None) -> None:
        with Detector.from_config(self.config) as detector:
            video = self._open(path)
            results = record(detector, video, target, self.how, smooth=self.smooth)
            try:
                with closing(results):
                    for result in self._tracked(results, video.length):
                        if self.print_json:
                            facts = {"frame": result.frame_index, **self.how.facts(result)}
                            _print_json(path, target, facts)
            except KeyboardInterrupt:
                if not video.live:  # A live source has no other end.
                    raise
        if not self.print_json and target is not None and target != PIPE and target.exists():
            _print_path(target)

    def _open(self, path: Path) -> Video:
        if path == PIPE:
            color, channels = PIXEL_FORMATS[self.pixel_format]
            # Unbuffered: a thread left waiting in a buffered read aborts Python at exit.
            pipe = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
            video = Video(raw_frames(pipe, self.raw_size_wh, channels), color, DEFAULT_FPS)
        else:
            camera = camera_of(path)
            video = open_video(path if camera is None else camera)
        return replace(
            video, fps=self.fps or video.fps, live=video.live or (self.live and path == PIPE)
        )

    def _tracked(self, items: Iterator[Any], total: int | None) -> Iterator[Any]:
        """A bar would garble lines of JSON on the same terminal."""
        return items if self.print_json and sys.stdout.isatty() else track(items, "predict", total)

    def _fail(self, error: SodEdgeError) -> None:
        self.failures += 1
        log.error("Error: %s", _printable(str(error)))


def _named(source: Source) -> Source:
    if source.path == PIPE:
        return replace(source, relative=Path("stream"))
    if isinstance(camera_of(source.path), int):
        return replace(source, relative=Path(f"camera{source.path}"))
    return source


def _printable(text: str) -> str:
    """A file's name may hold control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _print_path(path: Path | None) -> None:
    name = _printable(str(path)) if sys.stdout.isatty() else str(path)
    sys.stdout.buffer.write(os.fsencode(name) + b"\n")
    sys.stdout.buffer.flush()


def _print_json(source: Path, target: Path | None, facts: dict[str, Any]) -> None:
    output = None if target is None else str(target)
    print(json.dumps({"input": str(source), "output": output, **facts}), flush=True)


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """So that a service manager's stop also leaves a playable file, and no partial one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
