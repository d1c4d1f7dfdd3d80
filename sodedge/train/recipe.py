"""The TOML recipe of a training run."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sodedge.models.recipes import RecipePath, Section

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Side = Annotated[int, Field(ge=32, le=2048, multiple_of=32)]


class Data(Section):
    labelled: list[RecipePath] = Field(default_factory=list)
    unlabelled: list[RecipePath] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.1
    side: Side = 288
    cache: RecipePath | None = None


class Design(Section):
    backbone: str | None = None
    widths: tuple[int, int, int, int] | None = None
    contexts: Annotated[int, Field(ge=1, le=16)] | None = None
    pretrained: bool = True
    start_from: Annotated[
        Literal["shipped"] | RecipePath | None, Field(union_mode="left_to_right")
    ] = None
    freeze: list[str] = Field(default_factory=list)
    encoder_size: Annotated[int, Field(ge=28)] = 224


class Teacher(Section):
    model: str | None = None
    file: RecipePath | None = None
    preset: str | None = None
    map_share: Share = 0.3
    feature_weight: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0
    feature_width: Annotated[int, Field(ge=1)] = 64


class Schedule(Section):
    epochs: Positive = 10
    minutes: Positive | None = None
    sizes: Annotated[tuple[Side, ...], Field(min_length=1)] = (256,)
    batch: Annotated[int, Field(ge=2)] = 16
    rate: Positive = 3e-3
    backbone_rate: Positive = 4e-3
    validations: Annotated[int, Field(ge=1)] = 8
    quantization_aware: bool = False


class Scenes(Section):
    composed: Share = 0.1
    empty: Share = 0.04
    degraded: Share = 0.2


class Recipe(Section):
    """docs/distil.md describes each key."""

    version: Literal[1] = 1
    model: str
    output: RecipePath
    seed: Annotated[int, Field(ge=0)] = 0
    data: Data
    network: Design = Design()
    teacher: Teacher | None = None
    schedule: Schedule = Schedule()
    scenes: Scenes = Scenes()

    @property
    def cache(self) -> Path:
        return self.data.cache or self.output / "cache"

    @property
    def checkpoint(self) -> Path:
        return self.output / "checkpoint.pt"
