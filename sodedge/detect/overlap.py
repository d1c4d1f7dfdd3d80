"""Running the stages of a job at the same time, in bounded memory."""

import atexit
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Generic, TypeVar

from sodedge.errors import ImageError

T = TypeVar("T")
U = TypeVar("U")

_PATIENCE_S = 2.0
"""How long closing waits for a thread, which may be stuck in a dead camera's driver."""


def ordered_map(
    work: Callable[[T], U], items: Iterable[T], workers: int
) -> Generator[U, None, None]:
    """`map` on a pool of threads, reading only a few items ahead."""
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(workers, "sodedge")
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_ahead(
    items: Generator[T, None, None], *, newest_only: bool = False, timeout: float | None = None
) -> Generator[T, None, None]:
    """Yield `items`, which a thread produces meanwhile, and closes. Its error is raised here.

    The thread waits once it is two items ahead; with `newest_only` it replaces the waiting item.
    """
    stage = _Stage(items, newest_only)
    # A thread that is still inside OpenCV or a runtime when Python exits aborts the process.
    atexit.register(stage.stop)
    try:
        while taken := stage.take(timeout):
            yield taken.pop()
    finally:
        atexit.unregister(stage.stop)
        stage.stop()


class _Stage(Generic[T]):
    def __init__(self, items: Generator[T, None, None], newest_only: bool) -> None:
        self._waiting: deque[T] = deque(maxlen=1 if newest_only else None)
        self._changed = threading.Condition()
        self._stopped = self._ended = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._produce, args=[items], daemon=True)
        self._thread.start()

    def take(self, timeout: float | None) -> list[T]:
        """A list of the next item, or an empty one at the end."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting or self._ended, timeout):
                raise ImageError(f"no frame came for {timeout:g} s: is the camera still connected?")
            self._changed.notify_all()
            if not self._waiting and self._error is not None:
                raise self._error
            return [self._waiting.popleft()] if self._waiting else []

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        if self._thread is not threading.current_thread():  # The collector may run on any thread.
            self._thread.join(_PATIENCE_S)

    def _produce(self, items: Generator[T, None, None]) -> None:
        try:
            for item in items:
                with self._changed:
                    self._waiting.append(item)
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: len(self._waiting) < 2 or self._stopped)
                    if self._stopped:
                        break
            items.close()
        except BaseException as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()
