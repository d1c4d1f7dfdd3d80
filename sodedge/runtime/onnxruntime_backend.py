"""ONNX Runtime."""

import json
import logging
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sodedge.errors import DeviceError
from sodedge.runtime.backend import OperatorTime, Settings, TensorSpec, is_cpu, one_line
from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.onnxruntime_providers import (
    CPU,
    Provider,
    configure,
    confirm_dla,
    find_device,
    onnxruntime,
)

_log = logging.getLogger(__name__)
_KERNEL = "_kernel_time"
_TRIAL_SIDE = 320
"""Stands for a dynamic height or width in the run that shows where the nodes are."""


class OnnxRuntimeBackend:
    def __init__(self, path: Path, settings: Settings) -> None:
        if is_cpu(settings.device):
            self._session = _session(path, settings, configure(CPU, path, settings, None))
            self.placement: str = self._session.get_providers()[0]
        else:
            self._session, self.placement = _accelerated(path, settings)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self._input_name, self._output_names = inputs[0].name, [node.name for node in outputs]
        self.inputs, self.outputs = [_spec(n) for n in inputs], [_spec(n) for n in outputs]
        self.card_json = _card_json(self._session)

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        wanted = [self._output_names[output_index]]
        return np.asarray(self._session.run(wanted, {self._input_name: tensor})[0])

    def close(self) -> None:
        del self._session


def profile(path: Path, settings: Settings, tensor: NDArray[Any], runs: int) -> list[OperatorTime]:
    with TemporaryDirectory() as folder:
        session, _ = _traced_session(path, settings, folder)
        events = _node_events(session, tensor, runs + 1)
    microseconds: dict[tuple[str, str], float] = defaultdict(float)
    for event in events[len(events) // (runs + 1) :]:  # The first run is a warm-up.
        microseconds[event["name"].removesuffix(_KERNEL), event["args"]["op_name"]] += event["dur"]
    return [OperatorTime(*node, total / runs / 1000) for node, total in microseconds.items()]


def _session(
    path: Path,
    settings: Settings,
    providers: list[Provider],
    trace_folder: str | None = None,
) -> Any:
    ort = onnxruntime()
    ort.disable_telemetry_events()  # For a program that imported it before we could opt out.
    options = ort.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.log_severity_level = 4  # Failures reach us as exceptions.
    if providers[0][0] != CPU:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if trace_folder is not None:
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(trace_folder, "trace"))
    session = ort.InferenceSession(path, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    return session


def _traced_session(path: Path, settings: Settings, folder: str) -> tuple[Any, list[Provider]]:
    """A session, with its profiler running, on the first of the device's providers that loads."""
    names = find_device(settings.device)
    # The CPU reads the file first: that gives the card, and tells a bad file from a bad device.
    card_json = _card_json(_session(path, Settings(threads=1), [(CPU, {})]))
    card = None if card_json is None else ModelCard.from_json(card_json)
    failures: list[str] = []
    for name in names:
        providers = configure(name, path, settings, card)
        try:
            # Older releases retry on the CPU whatever we say, print that, and chain the cause.
            with redirect_stdout(sys.stderr):
                session = _session(path, settings, providers, folder)
        except Exception as error:  # Its exception types share no base.
            failures.append(f"{name}: {one_line(error.__cause__ or error)}")
            continue
        if name in session.get_providers():
            for failure in failures:
                _log.warning("using %s, after %s", name, failure)
            return session, providers
        failures.append(f"{name}: it did not load")
    raise DeviceError(
        f"ONNX Runtime cannot run all of {path.name} on {settings.device!r} "
        f"({'; '.join(failures)}). Check the provider's options, driver and libraries, export the "
        "model with --target, or use device 'cpu'"
    )


def _accelerated(path: Path, settings: Settings) -> tuple[Any, str]:
    """A session, and the providers that ran its nodes in a trial."""
    with TemporaryDirectory() as folder:
        session, providers = _traced_session(path, settings, folder)
        spec = _spec(session.get_inputs()[0])
        shape = [side or (_TRIAL_SIDE if axis else 1) for axis, side in enumerate(spec.shape)]
        try:
            events = _node_events(session, np.zeros(shape, spec.dtype), 1)
        except Exception as error:
            raise DeviceError(
                f"{providers[0][0]} loaded {path.name} but cannot run it ({one_line(error)}): "
                "check its driver and libraries, or use device 'cpu'"
            ) from error
    ran = sorted({event["args"]["provider"] for event in events}, reverse=True)
    if CPU in ran or not set(ran) & set(find_device(settings.device)):
        raise DeviceError(
            f"ONNX Runtime ran {path.name} on {', '.join(ran)}, not wholly on "
            f"{settings.device!r}: export the model with --target, or name that device"
        )
    return session, " + ".join(ran) + confirm_dla(providers[0][1])


def _node_events(session: Any, tensor: NDArray[Any], runs: int) -> list[dict[str, Any]]:
    """Run a traced session, and stop its profiler."""
    for _ in range(runs):
        session.run(None, {session.get_inputs()[0].name: tensor})
    events = json.loads(Path(session.end_profiling()).read_bytes())
    return [event for event in events if event["cat"] == "Node" and event["name"].endswith(_KERNEL)]


def _card_json(session: Any) -> str | None:
    text: str | None = session.get_modelmeta().custom_metadata_map.get(CARD_KEY)
    return text


def _spec(node: Any) -> TensorSpec:
    element = node.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(side if isinstance(side, int) else None for side in node.shape)
    return TensorSpec(shape, np.dtype("float32" if element == "float" else element))
