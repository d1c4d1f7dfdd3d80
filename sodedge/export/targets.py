"""What to export for each kind of device."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sodedge.errors import ModelError
from sodedge.export import rules
from sodedge.export.vela import compile_with_vela
from sodedge.quantize.scheme import Scheme

_PREDICT = "sodedge predict photo.jpg -o mask.png --model {file}"


def _vela(path: Path) -> list[str]:
    return compile_with_vela(path, path.with_stem(f"{path.stem}_vela")).lines()


@dataclass(frozen=True)
class Target:
    format: str
    precisions: tuple[str, ...]
    rules: tuple[rules.Rule, ...]
    command: str
    """To run on the device. `{file}` is the file's name and `{stem}` that without its suffix."""
    scheme: Scheme = field(default_factory=Scheme)
    compile: Callable[[Path], list[str]] = lambda _: []
    """Writes the vendor's compiled file beside ours, and returns its report."""

    def check(self, path: Path, name: str) -> None:
        if problems := [problem for rule in self.rules for problem in rule(path)]:
            raise ModelError(f"{name} was not written: its target refuses {'; '.join(problems)}")

    def finish(self, path: Path) -> list[str]:
        command = self.command.format(file=shlex.quote(path.name), stem=shlex.quote(path.stem))
        return [*self.compile(path), f"On the device: {command}"]


TARGETS = {
    "raspberry-pi": Target("tflite", ("int8",), (rules.static_tflite,), _PREDICT),
    "jetson": Target(
        "onnx",
        ("fp16", "int8"),
        (rules.tensorrt,),
        f"{_PREDICT} --backend onnxruntime --device gpu",
        Scheme(symmetric=True),
    ),
    "intel-cpu": Target("openvino", ("int8",), (rules.static_ir,), _PREDICT),
    "intel-gpu": Target("openvino", ("fp16",), (rules.static_ir,), f"{_PREDICT} --device gpu"),
    "intel-npu": Target("openvino", ("int8",), (rules.static_ir,), f"{_PREDICT} --device npu"),
    "android": Target(
        "tflite", ("fp16", "int8"), (rules.static_tflite,), "benchmark_model --graph={file}"
    ),
    "ethos-u": Target(
        "tflite",
        ("int8",),
        (rules.static_tflite, rules.integer_only),
        _PREDICT.format(file="{stem}_vela.tflite")
        + " --device npu --option delegate=libethosu_delegate.so",
        Scheme(integer_only=True),
        _vela,
    ),
    "coral": Target(
        "tflite",
        ("int8",),
        (rules.static_tflite, rules.integer_only, rules.edge_tpu_operators),
        _PREDICT.format(file="{stem}_edgetpu.tflite")
        + " --preset student --device npu --option delegate=libedgetpu.so.1"
        + "  # after `edgetpu_compiler -s {file}` on an x86 machine",
        Scheme(integer_only=True),
    ),
}
