"""Calling a function in a process of its own, so that its crash or hang is only an answer."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from sodedge.bench.results import UNAVAILABLE
from sodedge.errors import DeviceError, MissingDependencyError, SodEdgeError

T = TypeVar("T")

_TICK_SECONDS = 0.4
# The child takes this process's import path, and not the working folder that `-m` would put first.
_CHILD = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from sodedge.bench.isolation import serve; serve(sys.argv[1])"
)


class NoAnswerError(SodEdgeError):
    """The call gave no result. The message is the status of its row."""


class Heartbeat:
    """Called by the child to show progress. It also ends a child whose parent was killed."""

    def __init__(self, path: Path, parent: int) -> None:
        self._path, self._parent, self._last = path, parent, 0.0

    def __call__(self) -> None:
        now = time.monotonic()
        if now - self._last > _TICK_SECONDS:
            if os.name == "posix" and os.getppid() != self._parent:
                os._exit(1)
            self._last = now
            os.utime(self._path)


def run_isolated(
    function: Callable[[Any, Heartbeat], T],
    argument: Any,
    timeout: float,
    tick: Callable[[], None] = lambda: None,
) -> T:
    """Return `function(argument, heartbeat)`, calling `tick` here a few times a second meanwhile.

    The child is killed after `timeout` seconds without a heartbeat.
    """
    with tempfile.TemporaryDirectory(prefix="sodedge-bench-") as name:
        folder = Path(name)
        (folder / "call").write_bytes(pickle.dumps((function, argument, os.getpid())))
        with (folder / "log").open("wb") as log:
            child = subprocess.Popen(
                [sys.executable, "-c", _CHILD, name, *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            _wait(child, folder / "call", timeout, tick)
        finally:
            child.kill()
            with suppress(subprocess.TimeoutExpired):  # A wedged driver can outlast the kill.
                child.wait(5)
        if child.returncode != 0 or not (folder / "answer").exists():
            last_words = (folder / "log").read_text(errors="replace").strip().splitlines()[-1:]
            causes = [_ending(child.returncode), *(line[-300:] for line in last_words)]
            raise NoAnswerError(f"crashed: {': '.join(causes)}")
        answer = pickle.loads((folder / "answer").read_bytes())
    if isinstance(answer, NoAnswerError):
        raise answer
    return cast(T, answer)


def status_of(error: SodEdgeError) -> str:
    absent = isinstance(error, DeviceError | MissingDependencyError)
    return f"{UNAVAILABLE if absent else 'failed'}: {error}"


def serve(name: str) -> None:
    """The child's side of `run_isolated`."""
    folder = Path(name)
    function, argument, parent = pickle.loads((folder / "call").read_bytes())
    heartbeat = Heartbeat(folder / "call", parent)
    heartbeat()
    try:
        answer = function(argument, heartbeat)
    except SodEdgeError as error:
        answer = NoAnswerError(status_of(error))
    (folder / "answer").write_bytes(pickle.dumps(answer))
    os._exit(0)  # Unloading runtimes is slow, and some drivers crash in it.


def _wait(
    child: "subprocess.Popen[bytes]", pulse: Path, timeout: float, tick: Callable[[], None]
) -> None:
    # Silence is counted in ticks, so that time spent suspended (Ctrl-Z) is not taken for a hang.
    stamp, silence = pulse.stat().st_mtime_ns, 0.0
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_TICK_SECONDS)
            return
        tick()
        earlier, stamp = stamp, pulse.stat().st_mtime_ns
        silence = silence + _TICK_SECONDS if stamp == earlier else 0.0
        if silence >= timeout:
            raise NoAnswerError(
                f"hung: no progress in {timeout:g} s; raise --timeout if it is slow"
            )


def _ending(code: int) -> str:
    if code >= 0:
        return f"exit status {code}"
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"signal {-code} ({signal.strsignal(-code)}){hint}"
