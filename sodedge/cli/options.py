"""The options that choose a detector, shared by the commands that run one."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from sodedge.detect.engine import EngineConfig
from sodedge.runtime.feed import PRESETS
from sodedge.runtime.formats import PRECISIONS
from sodedge.runtime.selection import BACKENDS

Command = Callable[..., None]


def _key_values(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in item for item in items):
        raise click.BadParameter("expected KEY=VALUE")
    return dict(item.split("=", 1) for item in items)


DETECTOR_OPTIONS = {
    "model": click.option(
        "--model",
        default="base",
        help="base, nano, sf, mr, rbd, or an .onnx, .xml or .tflite file.",
    ),
    "backend": click.option("--backend", default="auto", type=click.Choice(["auto", *BACKENDS])),
    "device": click.option(
        "--device", default="cpu", help="cpu, gpu, npu, or a vendor's own name such as GPU.1."
    ),
    "precision": click.option(
        "--precision", default="auto", type=click.Choice(["auto", *PRECISIONS])
    ),
    "threads": click.option(
        "--threads", type=click.IntRange(min=1), help="By default, every CPU that may be used."
    ),
    "preset": click.option(
        "--preset",
        type=click.Choice(list(PRESETS)),
        help="How to feed a file without a model card.",
    ),
    "options": click.option(
        "--options",
        "--option",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_key_values,
        help="Passed to the provider, plugin or delegate. Repeatable.",
    ),
    "cache_dir": click.option(
        "--cache-dir", type=click.Path(path_type=Path), help="Where compiled engines are kept."
    ),
}


def detector_options(command: Command) -> Command:
    """Add the detector's options to a command, which receives them as `config`."""

    @functools.wraps(command)
    def with_config(**arguments: Any) -> None:
        chosen = {field.name: arguments.pop(field.name) for field in fields(EngineConfig)}
        command(config=EngineConfig(**chosen), **arguments)

    decorated: Command = with_config
    for option in reversed(DETECTOR_OPTIONS.values()):
        decorated = option(decorated)
    return decorated
