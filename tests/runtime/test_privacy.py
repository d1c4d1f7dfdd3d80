"""Two of the runtimes report home by default, unless they see that they are in CI."""

import os
import re

PROGRAM = """
import sys, time
from sodedge import Detector
from sodedge.cli.main import main
from sodedge.images.samples import sample_paths
from sodedge.runtime.selection import BACKENDS

for model, backend in [*(("nano", name) for name in BACKENDS), (sys.argv[1], "openvino")]:
    print(Detector(model, backend, threads=1).predict(sample_paths()[0]).mask.max() > 128)
main(["devices"], standalone_mode=False)
time.sleep(1)  # Telemetry is sent from the background.
"""


def test_no_socket_is_opened_and_nothing_is_left_at_home(python, tmp_path, openvino_pairs):
    home, temporary, trace = tmp_path / "home", tmp_path / "tmp", tmp_path / "trace"
    home.mkdir()
    temporary.mkdir()
    offline = ["unshare", "--map-root-user", "--net"]
    traced = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=socket,execve", "-o", trace]
    printed = python(
        PROGRAM,
        openvino_pairs / "nano-int8.xml",
        prefix=[*offline, *traced],
        environment={"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(temporary)},
    )
    assert printed.split()[:4] == ["True"] * 4
    calls = trace.read_text()
    assert "sodedge.runtime.probe" in calls, "the trace must follow child processes"
    assert re.findall(r"socket\(.*", calls) == []
    assert [*home.rglob("*"), *temporary.rglob("*")] == []
