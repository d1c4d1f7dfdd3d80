"""`sodedge predict`."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from sodedge.cli.options import detector_options
from sodedge.detect.engine import EngineConfig
from sodedge.detect.objects import check_fraction, parse_aspect
from sodedge.detect.outputs import OUTPUTS, Rendering
from sodedge.detect.record import PIPE
from sodedge.detect.run import Run, is_video, names_a_file
from sodedge.detect.saliency import BLUR_STRENGTH, Edges
from sodedge.errors import SodEdgeError
from sodedge.images.composite import read_background
from sodedge.images.read import IMAGE_SUFFIXES
from sodedge.images.video import CODECS, PIXEL_FORMATS
from sodedge.images.write import SUFFIXES_WITH_ALPHA

_PATH = click.Path(path_type=Path, readable=False)


def _checked(parse: Callable[[Any], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    def callback(_: click.Context, __: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else parse(value)
        except SodEdgeError as error:
            raise click.BadParameter(str(error)) from error

    return callback


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d{0,8})[x×]([1-9]\d{0,8})", text)
    if match is None:
        raise SodEdgeError(f"expected WIDTHxHEIGHT, such as 1280x720, got {text!r}")
    return int(match[1]), int(match[2])


_FRACTION: dict[str, Any] = {"callback": _checked(lambda value: check_fraction("it", value))}


@click.command("predict")
@click.argument("inputs", nargs=-1, required=True, type=_PATH, metavar="INPUT...")
@click.option(
    "-o", "--out", type=_PATH, help="A folder; for one input, also a file, or - for raw frames."
)
@click.option(
    "--output", default="mask", type=click.Choice(list(OUTPUTS)), help="The picture to write."
)
@click.option("--json", "print_json", is_flag=True, help="Print the boxes of each photo or frame.")
@click.option("--background", default="white", help="For composite: a colour or an image file.")
@click.option("--blur", default=BLUR_STRENGTH, help="For blur: a share of the side.", **_FRACTION)
@click.option("--aspect", default="1:1", callback=_checked(parse_aspect), help="For crop.")
@click.option("--threshold", default=0.5, help="For binary and boxes.", **_FRACTION)
@click.option(
    "--edges", default="auto", type=click.Choice(get_args(Edges)), help="How the mask is enlarged."
)
@click.option(
    "--format",
    "suffix",
    default="png",
    type=click.Choice(["png", "jpg", "webp"]),
    help="Of the pictures in an output folder.",
)
@click.option("--resume", is_flag=True, help="Keep outputs made from the same photo and options.")
@click.option("--smooth/--no-smooth", default=True, help="Steady a video's masks.")
@click.option("--size", callback=_checked(_parse_size), metavar="WxH", help="Of piped frames.")
@click.option(
    "--pix-fmt", default="rgb24", type=click.Choice(list(PIXEL_FORMATS)), help="Of piped frames."
)
@click.option("--live", is_flag=True, help="The pipe is a camera's: drop stale frames.")
@click.option(
    "--fps", type=click.FloatRange(0.01, 1000), help="Of the output; by default the input's, or 30."
)
@detector_options
def command(
    config: EngineConfig,
    inputs: tuple[Path, ...],
    out: Path | None,
    output: str,
    print_json: bool,
    background: str,
    blur: float,
    aspect: float,
    threshold: float,
    edges: Edges,
    suffix: str,
    resume: bool,
    smooth: bool,
    size: tuple[int, int] | None,
    pix_fmt: str,
    live: bool,
    fps: float | None,
) -> None:
    """Write the mask, cutout or another picture of photos and videos.

    INPUT is a photo, a folder of photos, a video file, a camera's index, or - for raw frames on
    standard input. One bad input does not stop the others, but the exit status is then 1.
    """
    how = Rendering(output, edges, threshold, read_background(background), blur, aspect)
    if PIPE in inputs and size is None:
        raise click.UsageError("raw frames on standard input need --size WIDTHxHEIGHT")
    if out is None and not print_json:
        raise click.UsageError("give -o OUT, --json or both")
    if out is not None:
        _check_out(inputs, out, f".{suffix}", how, print_json)
    run = Run(
        config, how, print_json, resume, smooth, live, fps, size or (0, 0), pix_fmt, f".{suffix}"
    )
    run(inputs, out, also_read=[Path(background)])
    if run.failures:
        raise SystemExit(1)


def _check_out(
    inputs: tuple[Path, ...], out: Path, suffix: str, how: Rendering, print_json: bool
) -> None:
    one_video = len(inputs) == 1 and is_video(inputs[0])
    if out == PIPE:
        if not one_video or print_json:
            raise click.UsageError("-o - writes the raw frames of one video, and excludes --json")
        return
    if len(inputs) == 1 and not os.path.isdir(inputs[0]) and names_a_file(out):
        suffix, allowed = out.suffix.lower(), CODECS if one_video else IMAGE_SUFFIXES
        if suffix not in allowed:
            raise click.UsageError(
                f"for this input, -o ends in {', '.join(sorted(allowed))} or is a folder"
            )
    if how.transparent and suffix not in SUFFIXES_WITH_ALPHA:
        remedy = "a folder, which gets PNG frames, or -o -" if one_video else "PNG or WebP"
        raise click.UsageError(
            f"{suffix} cannot hold transparency: write {remedy}, or use --output composite"
        )
