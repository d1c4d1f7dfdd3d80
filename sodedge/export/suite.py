"""The folder of published networks that the Table 13 benchmark times."""

from collections.abc import Mapping, Sequence
from typing import Any

from sodedge.errors import SodEdgeError
from sodedge.export.pipeline import export_model
from sodedge.files import StrPath
from sodedge.models.registry import MODELS
from sodedge.quantize.delivery import ExportedFile
from sodedge.runtime.formats import FORMATS, PRECISIONS
from sodedge.weights import SHIPPED


def export_suite(
    weights: Mapping[str, StrPath],
    output_dir: StrPath,
    *,
    formats: Sequence[str] | None = None,
    precisions: Sequence[str] | None = None,
    **options: Any,
) -> list[ExportedFile]:
    """Export every network that is not shipped, for timing only where it has no `weights`.

    `options` are those of `export_model`. By default, writes every format and precision.
    """
    names = [name for name in MODELS if name not in SHIPPED]
    if unknown := sorted(set(weights) - set(names)):
        raise SodEdgeError(f"the suite has {', '.join(names)}, and no {unknown[0]!r}")
    if options.get("target") is None:
        formats, precisions = formats or list(FORMATS), precisions or PRECISIONS
    return [
        file
        for name in sorted(names, key=lambda name: name not in weights)  # Wrong weights fail early.
        for file in export_model(
            name,
            output_dir,
            weights=weights.get(name),
            timing_only=name not in weights,
            formats=formats,
            precisions=precisions,
            **options,
        )
    ]
