"""ONNX Runtime's execution providers: which ones a device means, and how they are set up."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sodedge.errors import DeviceError
from sodedge.runtime.backend import Settings, is_cpu
from sodedge.runtime.card import ModelCard
from sodedge.runtime.engine_cache import engine_folder
from sodedge.vendors import require

SUFFIX = "ExecutionProvider"
CPU, CUDA, TENSORRT = f"CPU{SUFFIX}", f"CUDA{SUFFIX}", f"Tensorrt{SUFFIX}"
_DLA_NAMES = ("npu", "dla")
_MEANINGS = {"gpu": (TENSORRT, CUDA), **dict.fromkeys(_DLA_NAMES, (TENSORRT,))}

Provider = tuple[str, dict[str, str]]


def onnxruntime() -> Any:
    return require("onnxruntime", "onnx")


def find_device(device: str) -> list[str]:
    """The providers of this build that `device` may mean, best first. They may yet fail to load."""
    if is_cpu(device):
        return [CPU]
    available = onnxruntime().get_available_providers()
    wanted = device.lower()
    names = [name.lower() for name in _MEANINGS.get(wanted, (device, device + SUFFIX))]
    found = [provider for name in names for provider in available if provider.lower() == name]
    if not found:
        raise DeviceError(
            f"this build of ONNX Runtime has no provider for {device!r}, only "
            f"{', '.join(available)}: replace it with one that has, such as onnxruntime-gpu"
        )
    return found


def configure(name: str, path: Path, settings: Settings, card: ModelCard | None) -> list[Provider]:
    """A session's list of providers, led by `name`, which gets the user's options."""
    if name in (CUDA, TENSORRT) and card and card.precision == "int8" and card.target != "jetson":
        raise DeviceError(
            f"{path.name} is asymmetric INT8, which NVIDIA's providers cannot run: use fp16, or "
            "write symmetric INT8 with `sodedge export --target jetson`"
        )
    options = {key: str(value) for key, value in settings.options.items()}
    if name == TENSORRT:
        options = _tensorrt_options(path, settings, card) | options
        return [(TENSORRT, options), (CUDA, {"device_id": options.get("device_id", "0")})]
    if name == CUDA and settings.device.lower() == "gpu":
        options = {key: value for key, value in options.items() if not key.startswith("trt_")}
    return [(name, options)]


def confirm_dla(options: Mapping[str, str]) -> str:
    """What to add to the placement if the DLA was asked for.

    Without a DLA the provider builds for the GPU and only logs it. The engine's name tells.
    """
    if options.get("trt_dla_enable", "").lower() != "true":
        return ""
    core = options.get("trt_dla_core", "0")
    if not any(Path(options["trt_engine_cache_path"]).glob(f"*_dlacore{core}*.engine")):
        raise DeviceError(
            f"TensorRT cached no engine for DLA core {core}. The DLA needs a board that has one "
            "(Orin Nano does not), fp16, and the engine cache left on; or use device 'gpu'"
        )
    return f" (DLA core {core}, and the GPU for layers that the DLA lacks)"


def _tensorrt_options(path: Path, settings: Settings, card: ModelCard | None) -> dict[str, str]:
    """Our fp16 files have float32 activations, so only a flag makes TensorRT use 16 bits."""
    stored = card.precision if card else "fp32"
    dla = settings.device.lower() in _DLA_NAMES
    if dla and (stored == "int8" or settings.precision == "fp32"):
        raise DeviceError("the DLA runs neither fp32 nor QDQ INT8 models: use fp16")
    half = (
        dla or settings.precision == "fp16" or (stored != "fp32" and settings.precision != "fp32")
    )
    return {
        "trt_fp16_enable": str(half),
        "trt_int8_enable": str(stored == "int8"),
        "trt_dla_enable": str(dla),
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(
            engine_folder(path, settings, onnxruntime().__version__, half)
        ),
    }
