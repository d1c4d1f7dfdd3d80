"""A model file loaded in a backend, with the steps before and after the network."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from sodedge.errors import ModelError, SodEdgeError
from sodedge.images.read import Pixels
from sodedge.runtime.backend import Backend, Settings, one_line
from sodedge.runtime.card import ModelCard
from sodedge.runtime.checksum import verify
from sodedge.runtime.feed import PRESETS, Feed
from sodedge.runtime.formats import member_files
from sodedge.runtime.selection import BACKENDS


class RuntimeModel:
    """`finish(infer(prepare(rgb)))` is the 8-bit saliency map at the network's size."""

    def __init__(self, path: Path, backend: str, settings: Settings, preset: str | None = None):
        if preset is not None and preset not in PRESETS:
            raise SodEdgeError(f"preset must be one of {', '.join(PRESETS)}, got {preset!r}")
        self.path: Path | None = path
        self.backend = backend
        self._lock = threading.Lock()
        with blaming(path, backend):
            loaded = BACKENDS[backend].load(path, settings)
            self.card = _card(loaded, path.stem, preset)
        self._loaded: Backend | None = loaded
        self.placement = loaded.placement
        self._input, self._output = loaded.inputs[0], loaded.outputs[self.card.feed.output_index]
        self._pixels_fit = self.card.feed.takes_plain_pixels and (
            (self._input.dtype, self._input.scale, self._input.zero_point)
            == (np.dtype(np.int8), 1, -128)
        )
        self._map_of_byte = None
        if self._output.dtype.itemsize == 1:
            every_byte = np.arange(256, dtype=np.uint8).view(self._output.dtype)
            self._map_of_byte = (self._decode(every_byte) * 255).round().astype(np.uint8)

    def prepare(self, rgb: Pixels) -> NDArray[Any]:
        spec, feed = self._input, self.card.feed
        if self._pixels_fit:
            return (feed.resized(rgb) ^ np.uint8(128)).view(np.int8)[None]
        values = feed.tensor(rgb)
        if spec.dtype.kind != "f":
            limits = np.iinfo(spec.dtype)
            values = np.clip(np.rint(values / spec.scale) + spec.zero_point, limits.min, limits.max)
        return values.astype(spec.dtype, copy=False)

    def infer(self, tensor: NDArray[Any]) -> NDArray[Any]:
        with self._lock:
            if self._loaded is None:
                raise SodEdgeError("this detector is closed")
            try:
                return self._loaded.run(tensor, self.card.feed.output_index).squeeze()
            except Exception as error:  # Each runtime has its own exception types.
                raise ModelError(
                    f"{self.path} failed in {self.backend} on {self.placement}: {one_line(error)}"
                ) from error

    def finish(self, output: NDArray[Any]) -> Pixels:
        if self._map_of_byte is not None:
            return cast(Pixels, cv2.LUT(output.view(np.uint8), self._map_of_byte))
        return cast(Pixels, cv2.convertScaleAbs(self._decode(output), alpha=255))

    def probabilities(self, rgb: Pixels) -> NDArray[np.float32]:
        """The map at the network's size, before it is rounded to 8 bits."""
        return self._decode(self.infer(self.prepare(rgb)))

    def close(self) -> None:
        with self._lock:
            if self._loaded is not None:
                self._loaded.close()
            self._loaded = None

    def _decode(self, output: NDArray[Any]) -> NDArray[np.float32]:
        values = output.astype(np.float32, copy=False)
        if output.dtype.kind != "f":
            values = (values - self._output.zero_point) * np.float32(self._output.scale)
        elif np.isnan(values.max()):  # Rounded to 8 bits, it would pass for an empty scene.
            raise ModelError(
                f"{self.path} gave NaN on {self.placement}: the file is damaged, or the model "
                "overflows at this precision"
            )
        if self.card.feed.output == "logit":
            values = np.tanh(values / 2) / 2 + np.float32(0.5)
        return cast("NDArray[np.float32]", np.clip(values, 0, 1, dtype=np.float32))


@contextmanager
def blaming(path: Path, backend: str) -> Iterator[None]:
    """Turn a missing file, and what a runtime raises while it loads one, into a `ModelError`."""
    for member in reversed(member_files(path)):
        if not member.is_file():
            raise ModelError(f"{member}: no such model file")
        if not member.stat().st_size:
            raise ModelError(f"{member} is damaged: it is empty")
        if not os.access(member, os.R_OK):
            raise ModelError(f"{member}: no permission to read it")
    verify(path)
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    except SodEdgeError:
        raise
    except Exception as error:  # Each runtime has its own exception types for a bad file.
        cause = one_line(error)
        raise ModelError(f"{path} is damaged, or {backend} cannot run it: {cause}") from error


def _card(loaded: Backend, name: str, preset: str | None) -> ModelCard:
    """The file's own card wins: a preset would feed one of our files wrongly."""
    if loaded.card_json is not None:
        card = ModelCard.from_json(loaded.card_json)
    elif preset is not None:
        card = ModelCard(name, "unknown", _fit_preset(PRESETS[preset], loaded.inputs[0].shape))
    else:
        raise ModelError(
            "it has no sodedge model card, so say how it is fed with a preset: "
            + " or ".join(PRESETS)
        )
    shapes, feed = [spec.shape for spec in loaded.inputs], card.feed
    fits = len(shapes) == 1 and len(shapes[0]) == 4
    if not fits or any(
        side not in (None, fed) for side, fed in zip(shapes[0], feed.shape, strict=True)
    ):
        raise ModelError(f"expected one input of shape {feed.shape}, got {shapes}")
    result = loaded.outputs[feed.output_index].shape
    if None not in result[1:] and sum(side != 1 for side in result[1:]) != 2:
        raise ModelError(f"expected a one-channel map as the output, got shape {result}")
    return card


def _fit_preset(feed: Feed, shape: tuple[int | None, ...]) -> Feed:
    if len(shape) != 4:
        return feed
    channels_last = shape[3] == 3
    height, width = shape[1:3] if channels_last else shape[2:]
    size_wh = (width or feed.size_wh[0], height or feed.size_wh[1])
    return replace(feed, size_wh=size_wh, layout="nhwc" if channels_last else "nchw")
