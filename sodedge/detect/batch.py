"""Many photo files to as many output files, on every core."""

import hashlib
import os
import queue
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2

from sodedge.detect.destinations import STAMP_PREFIX, holds
from sodedge.detect.detector import Detector
from sodedge.detect.engine import EngineConfig
from sodedge.detect.outputs import Rendering
from sodedge.detect.overlap import ordered_map
from sodedge.errors import SodEdgeError
from sodedge.files import sha256
from sodedge.images.write import write_image
from sodedge.runtime.formats import member_files
from sodedge.runtime.selection import default_threads

_MAX_WORKERS = 8
"""Each holds a model and a photo in memory."""


@dataclass(frozen=True)
class Outcome:
    source: Path
    target: Path | None
    facts: dict[str, Any] | None = None
    error: SodEdgeError | None = None
    skipped: bool = False


def run_batch(
    config: EngineConfig,
    jobs: Sequence[tuple[Path, Path | None]],
    how: Rendering,
    *,
    resume: bool = False,
    want_facts: bool = False,
) -> Generator[Outcome, None, None]:
    """Do each (source, target) job, and yield the outcomes in order. A bad photo stops no other.

    Every output is stamped with a hash of its photo, the model and `how`. With `resume`, an output
    that has the right stamp is kept.
    """
    with _detectors(config, len(jobs)) as detectors:
        idle: queue.SimpleQueue[Detector] = queue.SimpleQueue()
        for detector in detectors:
            idle.put(detector)
        settings = _settings_digest(detectors[0], how)

        def work(job: tuple[Path, Path | None]) -> Outcome:
            source, target = job
            detector = idle.get()
            try:
                stamp = _stamp(source, settings)
                done = bool(resume and target and stamp and holds(target, stamp))
                if done and not want_facts:
                    return Outcome(source, target, skipped=True)
                result = detector.predict(source, edges=how.edges)
                if target is not None and not done:
                    write_image(target, how.picture(result), result.icc_profile, stamp)
                facts = how.facts(result) if want_facts else None
                return Outcome(source, target, facts, skipped=done)
            except SodEdgeError as error:
                return Outcome(source, target, error=error)
            finally:
                idle.put(detector)

        with closing(ordered_map(work, jobs, len(detectors))) as outcomes:
            yield from outcomes


@contextmanager
def _detectors(config: EngineConfig, jobs: int) -> Iterator[list[Detector]]:
    """A detector for each worker. A shared one would run only one photo's network at a time."""
    threads = config.threads or default_threads()
    workers = max(1, min(threads, _MAX_WORKERS, jobs // 4))
    with ExitStack() as stack:
        if workers > 1:
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        if config.device.lower() != "cpu":
            yield [stack.enter_context(Detector.from_config(config))] * max(workers, 2)
        else:
            share = replace(config, threads=threads // workers)
            yield [stack.enter_context(Detector.from_config(share)) for _ in range(workers)]


def _settings_digest(detector: Detector, how: Rendering) -> bytes:
    path, back = detector.engine.path, how.background
    model = [sha256(member) for member in member_files(path)] if path else detector.card.name
    plain = {name: value for name, value in vars(how).items() if name != "background"}
    digest = hashlib.sha256(repr((model, detector.config.preset, plain, back.size_wh)).encode())
    for pixels in (back.rgb, back.alpha):
        digest.update(b"" if pixels is None else pixels.data)
    return digest.digest()


def _stamp(source: Path, settings: bytes) -> bytes:
    """Empty for what cannot be read twice, such as a pipe, or at all, which `predict` reports."""
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):
        return b""
    digest = hashlib.sha256(settings)
    with source.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return STAMP_PREFIX + digest.hexdigest()[:32].encode()
