"""What runs in a row's own process."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sodedge.bench.isolation import Heartbeat, status_of
from sodedge.bench.latency import median_interval, percentile
from sodedge.bench.machine import CpuUse, peak_memory_mb
from sodedge.bench.modes import STAGES, Length, Query, Stream
from sodedge.bench.photos import sample_photos, thumbnail
from sodedge.bench.plan import Job
from sodedge.bench.results import OK, Conditions, Operator, Row, Window
from sodedge.detect.engine import Engine, EngineConfig
from sodedge.detect.saliency import Saliency
from sodedge.errors import SodEdgeError
from sodedge.evaluate.datasets import Pair
from sodedge.images.read import Pixels, read_photo
from sodedge.images.resize import resize
from sodedge.runtime.card import ModelCard
from sodedge.runtime.formats import member_files
from sodedge.runtime.profiling import profile_operators
from sodedge.runtime.selection import default_threads
from sodedge.vendors import require

NOISY_SHARE = 0.1
"""A row is noisy if other programs took more than this share of its CPUs."""
_COMPARED_WH = (400, 300)
_SLOWEST_OPERATORS = 10
_WINDOWS = 20
_FAST_MS = 20
"""Below this, what the other stages push out of the caches shows in the inference time."""
_LONGEST_ALONE_SECONDS = 2


@dataclass(frozen=True)
class Output:
    """What a model is, and its masks of the sample photos."""

    card: ModelCard
    path: Path | None
    masks: list[Pixels]


@dataclass(frozen=True)
class Measurement:
    row: Row
    output: Output
    start: float
    """When the timed queries began and ended, by `time.monotonic`."""
    end: float


def probe(configs: Sequence[EngineConfig], beat: Heartbeat) -> list[str]:
    """The statuses of the leading configurations that do not open, up to the first that does."""
    statuses = []
    for config in configs:
        try:
            config.open().close()
            break
        except SodEdgeError as error:
            statuses.append(status_of(error))
        beat()
    return statuses


def output_of(request: tuple[EngineConfig, tuple[int, int]], beat: Heartbeat) -> Output:
    config, size_wh = request
    return _output(Stream(config.open(), sample_photos(size_wh), beat))


def measure(job: Job, beat: Heartbeat) -> Measurement:
    photos, row = sample_photos(job.size_wh), job.row("measuring")
    config, streams = job.config, 1
    if job.mode == "throughput":
        # Independent one-thread engines scale best on a CPU, and two keep an accelerator fed.
        row.streams = streams = (config.threads or default_threads()) if job.on_cpu else 2
        config = replace(config, threads=1)

    opening = time.perf_counter()
    engine = config.open()
    row.load_ms = round((time.perf_counter() - opening) * 1e3, 2)
    beat()
    stream = Stream(engine, photos, beat)
    row.first_inference_ms = round(stream.warm_up().stages_ms[1], 4)

    if streams > 1:
        queries, cpu_before = _side_by_side(stream, config, streams, job.length)
    elif job.mode == "paced":
        cpu_before = CpuUse.now()
        queries, row.frames, row.missed_deadlines = stream.paced(job.length, job.fps)
        row.camera_fps = job.fps
    else:
        cpu_before = CpuUse.now()
        queries = stream.back_to_back(job.length)
    cpu_after, end, row.peak_memory_mb = CpuUse.now(), time.monotonic(), peak_memory_mb()
    start = end - (time.perf_counter() - queries[0].start)

    if cpu_before and cpu_after:
        row.other_load = round(cpu_after.others_share_since(cpu_before), 3)
        row.noisy = row.other_load > NOISY_SHARE
    _add_timings(row, queries)
    if streams == 1 and (row.inference_ms or 0) < _FAST_MS:
        seconds = min(max(job.length.seconds / 3, 0.05), _LONGEST_ALONE_SECONDS)
        alone = stream.inference_alone(seconds)
        row.samples_ms["inference_alone"] = np.round(alone, 4).tolist()
        row.inference_alone_ms = percentile(alone, 50)
    _add_model_facts(row, engine, config)
    output = _output(stream)
    if not engine.card.timing_only:
        row.masks_png = [thumbnail(mask) for mask in output.masks]
        if job.dataset is not None:
            _add_scores(row, engine, job.dataset, job.limit, beat)
    if job.profile and engine.path is not None:
        _add_operators(row, engine, engine.path, config, photos[0])
    return Measurement(row, output, start, end)


def _side_by_side(
    first: Stream, config: EngineConfig, count: int, length: Length
) -> tuple[list[Query], CpuUse | None]:
    """Run `count` engines at once, each on the thread that opened it, as GPU delegates demand."""
    share = Length(-(-length.queries // count), length.seconds)
    ready = threading.Barrier(count)

    def another() -> list[Query]:
        try:
            stream = Stream(config.open(), first.photos, first.beat)
            stream.warm_up()
        except BaseException:
            ready.abort()
            raise
        with closing(stream.engine):
            try:
                ready.wait()
            except threading.BrokenBarrierError:
                return []
            return stream.back_to_back(share)

    with ThreadPoolExecutor(count - 1) as pool:
        others = [pool.submit(another) for _ in range(count - 1)]
        queries, cpu_before = [], None
        try:
            ready.wait()
            cpu_before = CpuUse.now()
            queries += first.back_to_back(share)
        except threading.BrokenBarrierError:
            pass  # The stream that broke it raises its own error below.
        for other in others:
            queries += other.result()
    return sorted(queries, key=lambda query: query.start), cpu_before


def _add_timings(row: Row, queries: list[Query]) -> None:
    stages = np.array([query.stages_ms for query in queries]).round(4)
    totals = stages.sum(axis=1).round(4).tolist()
    row.samples_ms = {"total": totals, **dict(zip(STAGES, stages.T.tolist(), strict=True))}
    row.status, row.queries = OK, len(queries)
    row.p50_ms, row.p90_ms, row.p99_ms = (percentile(totals, rank) for rank in (50, 90, 99))
    row.p50_low_ms, row.p50_high_ms = median_interval(totals) or (None, None)
    row.preprocess_ms, row.inference_ms, row.postprocess_ms = (
        percentile(row.samples_ms[stage], 50) for stage in STAGES
    )
    origin = queries[0].start
    seconds = max(query.end for query in queries) - origin
    if row.frames and row.camera_fps:
        seconds = max(seconds, row.frames / row.camera_fps)
    row.fps = round(len(queries) / seconds, 3)
    if row.mode == "sustained":
        windows: dict[int, list[float]] = {}
        for query, total in zip(queries, totals, strict=True):
            windows.setdefault(int((query.start - origin) / seconds * _WINDOWS), []).append(total)
        row.timeline = [
            Window(round(index * seconds / _WINDOWS, 3), percentile(samples, 50), Conditions())
            for index, samples in windows.items()
        ]
        row.slowdown = round(row.timeline[-1].p50_ms / row.timeline[0].p50_ms, 3)


def _add_model_facts(row: Row, engine: Engine, config: EngineConfig) -> None:
    card = engine.card
    row.network, row.gmacs, row.placement = card.name, card.gmacs, engine.placement
    match card.provenance:
        case {"validation": {"s_measure": float(score)}} if 0 <= score <= 1:
            row.card_s_measure = round(score, 5)
    if engine.path is not None:
        row.file_mb = round(sum(f.stat().st_size for f in member_files(engine.path)) / 1e6, 3)
        if card.precision != "unknown" and config.precision == "auto":
            row.precision = card.precision


def _output(stream: Stream) -> Output:
    masks = stream.every_mask()
    if masks[0].size > _COMPARED_WH[0] * _COMPARED_WH[1]:
        height, width = masks[0].shape
        scale = _COMPARED_WH[0] / max(height, width)
        size_wh = max(1, round(width * scale)), max(1, round(height * scale))
        masks = [resize(mask, size_wh) for mask in masks]
    return Output(stream.engine.card, stream.engine.path, masks)


def _add_scores(
    row: Row, engine: Engine, dataset: Path, limit: int | None, beat: Heartbeat
) -> None:
    def predict(pair: Pair) -> Pixels:
        beat()
        photo = read_photo(pair.photo)
        return Saliency(photo, engine.finish(engine.infer(engine.prepare(photo.visible())))).mask

    scoring = require("sodedge.evaluate.scoring", "bench")
    scores = scoring.score_dataset(dataset, predict, full=False, limit=limit)
    row.dataset, row.scored_photos = dataset.resolve().name, scores.count
    row.s_measure, row.mae = round(scores.s_measure, 5), round(scores.mae, 5)
    if scores.failures:
        first = next(iter(scores.failures.values()))
        row.note = f"{len(scores.failures)} pairs could not be scored, the first: {first}"


def _add_operators(
    row: Row, engine: Engine, path: Path, config: EngineConfig, photo: Pixels
) -> None:
    runs = min(20, max(2, (row.queries or 0) // 3))
    tensor = engine.prepare(photo)
    engine.close()
    try:
        times = profile_operators(path, engine.backend, config.settings(), tensor, runs)
    except SodEdgeError as error:
        row.note = "; ".join(filter(None, [row.note, f"no profile: {error}"]))
        return
    whole = sum(entry.milliseconds for entry in times) or 1.0
    row.operators = [
        Operator(e.name, e.kind, round(e.milliseconds, 4), round(e.milliseconds / whole, 4))
        for e in sorted(times, key=lambda entry: -entry.milliseconds)[:_SLOWEST_OPERATORS]
    ]
