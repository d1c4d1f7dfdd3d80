"""Float OpenVINO IR files, by way of ONNX."""

from pathlib import Path

from sodedge.export import onnx_file
from sodedge.export.graph import Graph
from sodedge.quantize.openvino_int8 import read_folded, save_ir
from sodedge.runtime.openvino_backend import core


def from_int8_onnx(source: Path, path: Path) -> Path:
    """Not folded, which would turn the integer kernels back into floats."""
    save_ir(core().read_model(source), path)
    return path


def write_fp32(graph: Graph, path: Path) -> None:
    """An ONNX file of the same graph beside `path` is reused."""
    onnx_path = path.with_suffix(".onnx")
    if not onnx_path.exists():
        onnx_file.write_fp32(graph, onnx_path)
    save_ir(read_folded(onnx_path), path)


def write_fp16(fp32: Path, path: Path) -> None:
    save_ir(core().read_model(fp32), path, fp16=True)
