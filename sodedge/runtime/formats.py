"""The model file formats."""

from dataclasses import dataclass
from pathlib import Path

from sodedge.errors import ModelError


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    backends: tuple[str, ...]
    """The backends that read it, its own first."""


FORMATS = {
    "onnx": Format("onnx", ".onnx", ("onnxruntime", "openvino")),
    "openvino": Format("openvino", ".xml", ("openvino",)),
    "tflite": Format("tflite", ".tflite", ("litert",)),
}
FORMAT_OF_SUFFIX = {entry.suffix: entry for entry in FORMATS.values()}
PRECISIONS = ("fp32", "fp16", "int8")


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMAT_OF_SUFFIX:
        raise ModelError(f"{path}: a model file ends in {', '.join(FORMAT_OF_SUFFIX)}")
    return FORMAT_OF_SUFFIX[path.suffix.lower()]


def member_files(path: Path) -> list[Path]:
    """The files that make up a model, the named one last."""
    return [path.with_suffix(".bin"), path] if format_of(path).name == "openvino" else [path]
