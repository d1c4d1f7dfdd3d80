"""Making training scenes from the corpus: crops, composed scenes, empty ones, camera faults."""

from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sodedge.images.read import Pixels
from sodedge.images.resize import resize
from sodedge.train.corpus import Corpus
from sodedge.train.recipe import Scenes

View = NDArray[np.float32]
"""A 2×3 affine map from the scene to its photo, both spanning -1 to 1, as `affine_grid` takes."""


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    target: Pixels
    view: View | None = None
    """None unless the whole scene is a view of one photo, whose cached features then apply."""


@dataclass(frozen=True)
class SceneMaker:
    corpus: Corpus
    settings: Scenes
    teacher_maps: Pixels | None = None
    map_share: float = 0.0

    def target(self, index: int, teacher_share: float) -> Pixels:
        """A photo's mask blended with the teacher's map, or that map alone if it has no mask."""
        mask: Pixels = self.corpus.masks[index]
        if self.teacher_maps is None:
            return mask
        share = teacher_share if self.corpus.labelled[index] else 1.0
        soft = resize(self.teacher_maps[index], (mask.shape[1], mask.shape[0]))
        return cast(Pixels, cv2.addWeighted(mask, 1 - share, soft, share, 0))

    def make(self, index: int, size: int, rng: Generator) -> Scene:
        draw = rng.random()
        if draw < self.settings.empty:
            flat = rng.random() < 0.25
            pixels = flat_frame(size, rng) if flat else self._background(size, rng)
            scene = Scene(pixels, np.zeros((size, size), np.uint8))
        elif draw < self.settings.empty + self.settings.composed:
            scene = self._compose(index, size, rng)
        else:
            view = _random_crop(rng)
            target = _warp(self.target(index, self.map_share), view, size)
            scene = Scene(_warp(self.corpus.photos[index], view, size), target, view)
        pixels = _shift_colours(scene.pixels, rng)
        if rng.random() < self.settings.degraded:
            pixels = _degrade(pixels, rng)
        return Scene(pixels, scene.target, scene.view)

    def _background(self, size: int, rng: Generator) -> Pixels:
        for index in rng.choice(self.corpus.training, 8):
            crop = background_crop(self.corpus.photos[index], self.target(index, 0), rng)
            if crop is not None:
                # Mirroring, and not enlarging alone, keeps blur from becoming the cue for "empty".
                zoom = rng.uniform(1, 2.5) if rng.random() < 0.6 else 1
                view = np.array([[zoom, 0, zoom - 1], [0, zoom, zoom - 1]], np.float32)
                return _warp(crop, view, size)
        return flat_frame(size, rng)

    def _compose(self, index: int, size: int, rng: Generator) -> Scene:
        """A photo's objects, made smaller, on another photo's background."""
        side = int(size * rng.uniform(0.3, 0.8))
        top, left = rng.integers(0, size - side + 1, 2)
        place = np.s_[top : top + side, left : left + side]
        pixels, target = self._background(size, rng), np.zeros((size, size), np.uint8)
        target[place] = resize(self.target(index, 0), (side, side), antialias=True)
        objects = resize(self.corpus.photos[index], (side, side), antialias=True)
        alpha = target[place].astype(np.float32) / 255
        pixels[place] = cv2.blendLinear(objects, pixels[place], alpha, 1 - alpha)
        return Scene(pixels, target)


def background_crop(photo: Pixels, mask: Pixels, rng: Generator) -> Pixels | None:
    """A random part of the photo, 30 to 70% of each side, that touches no object."""
    for _ in range(12):
        height, width = (np.array(mask.shape) * rng.uniform(0.3, 0.7, 2)).astype(int)
        top, left = (rng.integers(0, room + 1) for room in np.subtract(mask.shape, (height, width)))
        place = np.s_[top : top + height, left : left + width]
        if mask[place].max() < 64:
            return np.ascontiguousarray(photo[place])
    return None


def flat_frame(size: int, rng: Generator) -> Pixels:
    """What a camera sees of a wall or its own lens cap: a colour or gradient, with sensor noise."""
    colour = rng.choice([0, 255, rng.uniform(0, 255)], p=[0.1, 0.1, 0.8]) + rng.normal(0, 30, 3)
    slopes = rng.normal(0, rng.choice([0, 20]), (3, 3, 1))
    frame = resize(np.clip(colour + slopes, 0, 255).astype(np.uint8), (size, size))
    return _add_noise(frame, rng.choice([0, 3, 10, 30, 70]), rng)


def _random_crop(rng: Generator) -> View:
    scale = np.minimum(rng.uniform(0.7, 1.1) * rng.uniform(0.87, 1.15, 2), 1)
    shift = rng.uniform(-1, 1, 2) * (1 - scale)
    tilt = rng.normal(0, 0.12) if rng.random() < 0.25 else 0
    linear = np.array([[1, -tilt], [tilt, 1]]) * scale * [rng.choice([-1, 1]), 1]
    return np.column_stack([linear, shift]).astype(np.float32)


def _warp(pixels: Pixels, view: View, size: int) -> Pixels:
    half = np.array(pixels.shape[1::-1])[:, None] / 2
    linear = view[:, :2] * half * 2 / size
    shift = (view[:, 2:] + 1) * half - 0.5 - linear.sum(1, keepdims=True) * (size - 1) / 2
    warped = cv2.warpAffine(
        pixels,
        np.hstack([linear, shift]),
        (size, size),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    return cast(Pixels, warped)


def _shift_colours(pixels: Pixels, rng: Generator) -> Pixels:
    saturation = 0 if rng.random() < 0.06 else rng.uniform(0.7, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    contrast = rng.uniform(0.8, 1.2)
    cast_colour = rng.uniform(0.95, 1.05, (3, 1)) if saturation else 1
    offset = np.full((3, 1), 115 * (1 - contrast) + rng.uniform(-18, 18))
    return cast(Pixels, cv2.transform(pixels, np.hstack([mix * contrast * cast_colour, offset])))


def _degrade(pixels: Pixels, rng: Generator) -> Pixels:
    fault = rng.integers(3)
    degraded: Any
    if fault == 0:
        dark = cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.15, 0.8))
        degraded = _add_noise(cast(Pixels, dark), rng.uniform(1, 10), rng)
    elif fault == 1:
        degraded = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 2.2) * len(pixels) / 256)
    else:
        quality = int(rng.integers(20, 70))
        encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
        degraded = cv2.imdecode(encoded[1], cv2.IMREAD_COLOR)
    return cast(Pixels, degraded)


def _add_noise(pixels: Pixels, sigma: float, rng: Generator) -> Pixels:
    noise = rng.standard_normal(pixels.shape, np.float32) * sigma
    return cast(Pixels, np.clip(pixels + noise, 0, 255).round().astype(np.uint8))
