"""Engines in the workers of a process pool."""

import os
import pickle
import weakref
from functools import lru_cache

from sodedge.detect.engine import Engine, EngineConfig

_open: "weakref.WeakSet[Engine]" = weakref.WeakSet()
_inherited: list[Engine] = []


def open_engine(config: EngineConfig) -> Engine:
    engine = config.open()
    _open.add(engine)
    return engine


def engine_for_copies(config: EngineConfig, original: str) -> Engine:
    """One engine for all copies of a detector: a pool unpickles a new copy for every task."""
    return _cached_engine(pickle.dumps(config), original)


@lru_cache(maxsize=2)
def _cached_engine(config: bytes, original: str) -> Engine:
    return open_engine(pickle.loads(config))


def _after_fork() -> None:
    """A child has the engines but not their threads: running or freeing one would wait for ever."""
    _inherited.extend(_open)
    _cached_engine.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
