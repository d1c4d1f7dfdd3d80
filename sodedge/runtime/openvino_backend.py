"""OpenVINO."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sodedge.errors import DeviceError
from sodedge.runtime.backend import OperatorTime, Settings, TensorSpec, is_cpu, one_line
from sodedge.runtime.card import CARD_KEY
from sodedge.runtime.engine_cache import engine_folder
from sodedge.vendors import require

_DRIVERS = {"GPU": "Intel's OpenCL driver (intel-opencl-icd)", "NPU": "Intel's NPU driver"}


@cache
def core() -> Any:
    return require("openvino", "openvino").Core()


def find_device(device: str) -> str:
    """OpenVINO's name for a device that is present. With several GPUs, `GPU` is not listed."""
    if is_cpu(device):
        return "CPU"
    wanted, present = device.upper(), core().available_devices
    for name in present:
        if wanted in (name, name.partition(".")[0], f"{name}.0"):
            return str(name)
    if wanted.startswith(("AUTO", "MULTI", "HETERO", "BATCH")):
        fix = "name one device, since this mode may run on the CPU"
    elif wanted[:3] in _DRIVERS:
        fix = f"check the hardware, {_DRIVERS[wanted[:3]]} and membership of the render group"
    else:
        fix = "name one of those"
    raise DeviceError(f"OpenVINO finds no device {device!r}, only {', '.join(present)}: {fix}")


class OpenVinoBackend:
    def __init__(self, path: Path, settings: Settings) -> None:
        model, compiled, self.placement = _compile(path, settings)
        self._request = compiled.create_infer_request()
        self._share = require("openvino", "openvino").Tensor
        self.inputs = [_spec(port) for port in compiled.inputs]
        self.outputs = [_spec(port) for port in compiled.outputs]
        self.card_json = _card_json(model)

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        results = self._request.infer(self._share(tensor, shared_memory=True), share_outputs=True)
        return np.array(results[output_index % len(self.outputs)])

    def close(self) -> None:
        del self._request


def profile(path: Path, settings: Settings, tensor: NDArray[Any], runs: int) -> list[OperatorTime]:
    counted = replace(settings, options={**settings.options, "PERF_COUNT": "YES"})
    request = _compile(path, counted)[1].create_infer_request()
    request.infer(tensor)
    warm_up = _counters(request)
    for _ in range(runs):
        request.infer(tensor)
    times = _counters(request)
    if is_cpu(settings.device):  # Its counters are means since loading, the warm-up included.
        times = {n: (mean * (runs + 1) - warm_up.get(n, 0)) / runs for n, mean in times.items()}
    return [OperatorTime(*node, max(milliseconds, 0)) for node, milliseconds in times.items()]


def _counters(request: Any) -> dict[tuple[str, str], float]:
    return {
        (node.node_name, node.node_type): node.real_time.total_seconds() * 1000
        for node in request.profiling_info
        if node.status == node.Status.EXECUTED
    }


def _compile(path: Path, settings: Settings) -> tuple[Any, Any, str]:
    """The model as read, the model as compiled, and where that runs."""
    device = find_device(settings.device)
    model = core().read_model(path)
    config = _config(path, device, settings) | dict(settings.options)
    try:
        compiled = core().compile_model(model, device, config)
    except RuntimeError as error:
        if device == "CPU" and not settings.options:
            raise
        raise DeviceError(
            f"OpenVINO cannot compile {path.name} for {device} ({one_line(error)}): "
            "check the options and the driver, or export the model with --target"
        ) from error
    where = compiled.get_property("EXECUTION_DEVICES")
    placement = where if isinstance(where, str) else ",".join(where)
    if device == "CPU":
        return model, compiled, placement
    if "CPU" in placement:
        raise DeviceError(
            f"OpenVINO put {path.name} on {placement}, not wholly on {device}: "
            "export the model with --target, or use device 'cpu'"
        )
    return model, compiled, f"{placement} ({core().get_property(device, 'FULL_DEVICE_NAME')})"


def _config(path: Path, device: str, settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY"}
    if device == "CPU":
        return config | {
            "INFERENCE_NUM_THREADS": settings.threads,
            # Left alone, CPUs with bf16 and Arm CPUs would compute a float model in 16 bits.
            "INFERENCE_PRECISION_HINT": "f32",
            # Pinning would put every detector in the process on the same first cores.
            "ENABLE_CPU_PINNING": False,
        }
    if settings.precision == "fp32":
        if device.startswith("NPU"):
            raise DeviceError("Intel's NPU computes in 16 bits at most: use fp16 or int8")
        config["INFERENCE_PRECISION_HINT"] = "f32"
    version = require("openvino", "openvino").get_version()
    hardware = core().get_property(device, "FULL_DEVICE_NAME")
    return config | {"CACHE_DIR": str(engine_folder(path, settings, version, hardware))}


def _card_json(model: Any) -> str | None:
    """An ONNX file's metadata appears under "framework"."""
    for key in ([CARD_KEY], ["framework", CARD_KEY]):
        if model.has_rt_info(key):
            return str(model.get_rt_info(key).astype(str))
    return None


def _spec(port: Any) -> TensorSpec:
    shape = tuple(side.get_length() if side.is_static else None for side in port.partial_shape)
    return TensorSpec(shape, np.dtype(port.element_type.to_dtype()))
