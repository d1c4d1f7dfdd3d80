"""The shipped students."""

from pathlib import Path

SHIPPED = ("base", "nano")
FOLDER = Path(__file__).parent


def shipped_checkpoint(name: str) -> Path:
    return FOLDER / f"{name}.safetensors"


def shipped_file(name: str, precision: str, suffix: str) -> Path:
    """The float files store 16-bit weights, and CPUs compute them in 32: they serve as both."""
    return FOLDER / f"{name}-{'int8' if precision == 'int8' else 'fp16'}{suffix}"
