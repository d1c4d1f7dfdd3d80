"""Importing optional packages, with their telemetry off."""

import importlib
import importlib.util
import os
import sys
import threading
from typing import Any

from sodedge.errors import MissingDependencyError

_TELEMETRY = "openvino_telemetry"
_import_lock = threading.RLock()


def is_installed(module: str) -> bool:
    """Whether a top-level module can be found, without importing it."""
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:  # An import hook refuses it.
        return False


def install_advice(extra: str) -> str:
    """`litert` stands for the plain install."""
    if extra == "litert":
        return "run pip install ai-edge-litert"
    return f'it comes with the {extra} extra; run pip install ".[{extra}]" in a clone of sodedge'


def require(module: str, extra: str) -> Any:
    """Import a module that the named extra provides.

    ONNX Runtime reads its opt-out from the environment when it loads. OpenVINO and NNCF bind to a
    stub for good if their telemetry package cannot be imported, so it is hidden meanwhile. Neither
    step touches a setting outside this process.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with _import_lock:
        before = {_TELEMETRY: sys.modules[_TELEMETRY]} if _TELEMETRY in sys.modules else {}
        sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
        try:
            return importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise MissingDependencyError(
                f"{error.name or module} is not installed: {install_advice(extra)}"
            ) from error
        except ImportError as error:
            raise MissingDependencyError(
                f"{module} is installed but does not load ({error}): see `sodedge devices`"
            ) from error
        finally:
            sys.modules.pop(_TELEMETRY, None)
            sys.modules.update(before)
