"""The TOML recipe of an INT8 file."""

from typing import Literal

from pydantic import Field

from sodedge.files import StrPath
from sodedge.models.recipes import Section, read_recipe


class Int8Recipe(Section):
    version: Literal[1] = 1
    calibration: list[str] = Field(default_factory=list)
    """File names within the calibration folder. By default, a seeded draw."""
    float_layers: dict[Literal["onnx", "openvino", "tflite"], list[str]] = Field(
        default_factory=dict
    )
    """For each format, patterns of the layers to leave in float."""

    def kept_in_float(self, format_name: str) -> tuple[str, ...]:
        return next((tuple(v) for k, v in self.float_layers.items() if k == format_name), ())


def read_int8_recipe(path: StrPath | None) -> Int8Recipe:
    return Int8Recipe() if path is None else read_recipe(path, Int8Recipe)
