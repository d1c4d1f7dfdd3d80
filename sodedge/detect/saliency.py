"""The result of a prediction."""

from typing import Literal, get_args

import cv2
import numpy as np
from numpy.typing import NDArray

from sodedge.detect.objects import (
    MIN_AREA,
    Aspect,
    Box,
    SalientObject,
    above,
    best_crop,
    check_fraction,
    find_objects,
)
from sodedge.errors import SodEdgeError
from sodedge.files import StrPath
from sodedge.images import composite
from sodedge.images.composite import Background, Paint
from sodedge.images.edges import clean_edges, sharpen_edges
from sodedge.images.grid import Array, Grid
from sodedge.images.read import Photo, Pixels
from sodedge.images.resize import resize
from sodedge.images.write import write_image

Edges = Literal["auto", "guided", "bilinear"]

GUIDED_ABOVE_PIXELS = 500_000
BLUR_STRENGTH = 0.015


def check_edges(edges: Edges) -> Edges:
    if edges not in get_args(Edges):
        raise SodEdgeError(f"edges must be one of {', '.join(get_args(Edges))}, got {edges!r}")
    return edges


class Saliency:
    """What is salient in one photo. Nothing of full size is computed until it is asked for.

    Pictures are new uint8 arrays of the upright photo's height × width, in RGB order whatever
    the input's order was.
    """

    frame_index: int | None = None
    """In a stream, the frame's number at the source, which counts dropped frames too."""
    captured_at: float | None = None
    """In a stream, `time.monotonic()` when the frame arrived."""

    def __init__(self, photo: Photo, small_map: Pixels, edges: Edges = "auto") -> None:
        self._photo, self._map, self._edges = photo, small_map, check_edges(edges)
        # Not `cached_property`: before Python 3.12, all instances would wait on its one lock.
        self._mask: Pixels | None = None
        self._cached_grid: Grid | None = None

    @property
    def size_wh(self) -> tuple[int, int]:
        return self._photo.size_wh

    @property
    def image(self) -> Pixels:
        """The upright RGB photo, white where it is wholly transparent. Read-only."""
        view = self._photo.visible().view()
        view.flags.writeable = False
        return view

    @property
    def icc_profile(self) -> bytes | None:
        """The colour profile that every colour picture of this result is in."""
        return self._photo.icc_profile

    @property
    def mask(self) -> Pixels:
        """The probability that each pixel is salient, 0 to 255. Computed once."""
        if self._mask is None:
            mask = resize(self._levels(), self.size_wh)
            large = mask.size > max(GUIDED_ABOVE_PIXELS, 4 * self._map.size)
            if self._edges == "guided" or (self._edges == "auto" and large):
                sharpen_edges(mask, self._photo.visible(), self._grid())
            self._mask = mask
        return self._mask

    def binary(self, threshold: float = 0.5) -> NDArray[np.bool_]:
        """True where the probability is above `threshold`."""
        return above(self.mask, threshold)

    def cutout(self) -> Pixels:
        """RGBA, not premultiplied. Its alpha is the mask times the photo's own alpha."""
        alpha = self._alpha()
        rgba = composite.with_alpha(self._photo.rgb, alpha)
        shown: Array = self.mask if self._photo.alpha is None else cv2.copyTo(self.mask, alpha)
        clean_edges(rgba, shown, self._grid())
        return rgba

    def composite(self, background: Background = "white") -> Pixels:
        """The object over a colour or an image: RGB, or RGBA if the background has transparency."""
        back = composite.read_background(background)
        canvas = composite.cover(back.rgb, self.size_wh)
        front = cv2.cvtColor(self.cutout(), cv2.COLOR_RGBA2RGB)
        if back.alpha is not None:
            back_alpha = composite.cover(back.alpha, self.size_wh)
            return composite.blend_translucent(front, self._alpha(), canvas, back_alpha)
        composite.blend(front, self._alpha(), canvas)
        return canvas

    def blur(self, strength: float = BLUR_STRENGTH) -> Pixels:
        """RGB with the background blurred; `strength` is the deviation over the photo's side."""
        if check_fraction("strength", strength) == 0:
            return self._photo.visible().copy()
        canvas = composite.blurred_background(self._photo.visible(), self._map, strength)
        composite.blend(self._photo.rgb, self._alpha(), canvas)  # The edge's colours suit it as is.
        return canvas

    def overlay(self, color: Paint = "red", opacity: float = 0.5) -> Pixels:
        """RGB with the salient pixels tinted."""
        *rgb, alpha = composite.parse_color(color)
        share = cv2.convertScaleAbs(
            self.mask, alpha=check_fraction("opacity", opacity) * alpha / 255
        )
        canvas = self._photo.visible().copy()
        composite.blend(composite.cover(np.array([[rgb]], np.uint8), self.size_wh), share, canvas)
        return canvas

    def objects(self, threshold: float = 0.5, min_area: float = MIN_AREA) -> list[SalientObject]:
        """Each region above `threshold` that covers `min_area` of the photo, largest first."""
        return find_objects(self._levels(), self.size_wh, threshold, min_area)

    def crop_box(self, aspect: Aspect = 1.0) -> Box:
        """The largest box of that shape that best holds the objects; centred if there are none."""
        return best_crop(self._map, self.size_wh, aspect)

    def crop(self, aspect: Aspect = 1.0) -> Pixels:
        """The pixels of `crop_box`: RGB, or RGBA if the photo has transparency."""
        left, top, right, bottom = self.crop_box(aspect)
        part, photo = np.s_[top:bottom, left:right], self._photo
        if photo.alpha is None:
            return photo.rgb[part].copy()
        return composite.with_alpha(photo.rgb[part], photo.alpha[part])

    def save(self, path: StrPath, pixels: Array | None = None) -> None:
        """Write one of this result's pictures, by default the cutout, with the colour profile."""
        pixels = self.cutout() if pixels is None else pixels
        write_image(
            path, pixels * np.uint8(255) if pixels.dtype == bool else pixels, self.icc_profile
        )

    def _levels(self) -> Pixels:
        """An 8-bit sigmoid ends at 255/256, which would leave an object short of opaque."""
        return np.asarray(self._map | (self._map == 254), np.uint8)

    def _grid(self) -> Grid:
        if self._cached_grid is None:
            self._cached_grid = Grid(self._photo.visible(), self._levels())
        return self._cached_grid

    def _alpha(self) -> Array:
        own = self._photo.alpha
        return self.mask if own is None else cv2.multiply(self.mask, own, scale=1 / 255)
