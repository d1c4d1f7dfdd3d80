import importlib
import os
import sys

import pytest

from sodedge.bench.isolation import NoAnswerError, run_isolated

JOBS = """
import os, signal, time
from sodedge import DeviceError

def act(what, beat):
    if what == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if what == "bug":
        raise KeyError("surprise")
    if what == "absent":
        raise DeviceError("no such thing")
    if what == "hang":
        time.sleep(600)
    return os.getpid()
"""


@pytest.fixture
def act(tmp_path, monkeypatch):
    (tmp_path / "isolated_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("isolated_jobs").act


def test_the_call_runs_elsewhere_and_ignores_modules_in_the_working_folder(
    act, tmp_path, monkeypatch
):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/numpy.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if entry])
    assert run_isolated(act, "answer", 60) != os.getpid()


@pytest.mark.parametrize(
    ("what", "timeout", "status"),
    [
        ("segfault", 60, "^crashed: signal 11"),
        ("bug", 60, "^crashed: exit status 1: KeyError: 'surprise'"),
        ("absent", 60, "^unavailable: no such thing"),
        ("hang", 1, "^hung: no progress in 1 s"),
    ],
)
def test_trouble_becomes_a_status(act, what, timeout, status):
    with pytest.raises(NoAnswerError, match=status):
        run_isolated(act, what, timeout)
