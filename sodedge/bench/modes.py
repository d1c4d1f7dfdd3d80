"""The ways of sending queries to an engine, and the clock around each stage."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sodedge.detect.engine import Engine
from sodedge.detect.saliency import Saliency
from sodedge.images.read import Pixels, read_photo

STAGES = ("preprocess", "inference", "postprocess")


@dataclass(frozen=True)
class Length:
    """A run goes on until it has reached both."""

    queries: int
    seconds: float


MODES = {
    # Six samples are the fewest that give a median a 95% confidence interval.
    "quick": Length(6, 1),
    "mlperf": Length(1024, 60),
    "paced": Length(6, 10),
    "throughput": Length(6, 10),
    "sustained": Length(6, 600),
}
_WARM_UP_SECONDS = 0.2


@dataclass(frozen=True)
class Query:
    start: float
    """By `time.perf_counter`, as is `end`."""
    end: float
    stages_ms: tuple[float, float, float]


@dataclass
class Stream:
    """Sends photos in turn to one engine, doing the work of `Detector.predict(array).mask`."""

    engine: Engine
    photos: Sequence[Pixels]
    beat: Callable[[], None]
    """Called after each query, off the clock, to show that the process is alive."""
    masks: dict[int, Pixels] = field(default_factory=dict)
    """The latest mask of each photo."""
    sent: int = 0

    def query(self) -> Query:
        index = self.sent % len(self.photos)
        engine, clock = self.engine, time.perf_counter
        start = clock()
        photo = read_photo(self.photos[index])
        tensor = engine.prepare(photo.visible())
        prepared = clock()
        output = engine.infer(tensor)
        inferred = clock()
        mask = Saliency(photo, engine.finish(output)).mask
        end = clock()
        self.masks[index] = mask
        self.sent += 1
        self.beat()
        stages_ms = (prepared - start) * 1e3, (inferred - prepared) * 1e3, (end - inferred) * 1e3
        return Query(start, end, stages_ms)

    def warm_up(self) -> Query:
        """Return the very first query, having run on until caches and thread pools have settled."""
        return self.back_to_back(Length(1, _WARM_UP_SECONDS))[0]

    def back_to_back(self, length: Length) -> list[Query]:
        queries = [self.query()]
        while not _reached(queries, length):
            queries.append(self.query())
        return queries

    def paced(self, length: Length, fps: float) -> tuple[list[Query], int, int]:
        """Take frames as a camera gives them, always the newest.

        Returns the queries, the number of frames that arrived, and the number that missed their
        deadline: those skipped, and those finished after the next frame had arrived.
        """
        queries: list[Query] = []
        origin, frame, on_time = time.perf_counter(), 0, 0
        while len(queries) < length.queries or frame < length.seconds * fps:
            time.sleep(max(0, origin + frame / fps - time.perf_counter()))
            queries.append(self.query())
            newest = math.floor((queries[-1].end - origin) * fps)
            on_time += newest <= frame
            frame = max(frame + 1, newest)
        return queries, frame, frame - on_time

    def inference_alone(self, seconds: float) -> list[float]:
        """Milliseconds for one input over and over, which keeps caches warm, as vendors time it."""
        tensor = self.engine.prepare(self.photos[0])
        times_ms: list[float] = []
        deadline = time.perf_counter() + seconds
        while (start := time.perf_counter()) < deadline or not times_ms:
            self.engine.infer(tensor)
            times_ms.append((time.perf_counter() - start) * 1e3)
            self.beat()
        return times_ms

    def every_mask(self) -> list[Pixels]:
        while len(self.masks) < len(self.photos):
            self.query()
        return [self.masks[index] for index in range(len(self.photos))]


def _reached(queries: list[Query], length: Length) -> bool:
    return len(queries) >= length.queries and queries[-1].end - queries[0].start >= length.seconds
