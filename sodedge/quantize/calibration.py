"""Choosing the photos to calibrate on, and others to check on."""

import logging
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sodedge.errors import ImageError, SodEdgeError
from sodedge.evaluate.datasets import find_dataset
from sodedge.files import StrPath, sha256
from sodedge.images.read import Pixels, list_images, read_photo
from sodedge.images.samples import sample_paths
from sodedge.runtime.feed import Feed

log = logging.getLogger(__name__)

CALIBRATION_PHOTOS = 64
HELD_OUT_PHOTOS = 24
_FEWEST = 4


@dataclass(frozen=True)
class Photos:
    """Already at the network's size, so that memory is bounded whatever the folder holds."""

    calibration: list[Pixels]
    held_out: list[Pixels]


def sample_photos(feed: Feed) -> Photos:
    """The built-in photos: enough to check a float file, and too few to calibrate on."""
    return Photos([], [feed.resized(read_photo(path).rgb) for path in sample_paths()])


def choose_photos(folder: StrPath, feed: Feed, named: Sequence[str] = ()) -> Photos:
    """A seeded draw of distinct photos; `named` files, if any, are the ones to calibrate on."""
    paths = _photo_paths(Path(folder))
    random.Random(0).shuffle(paths)
    seen: set[str] = set()

    def read(candidates: Sequence[Path]) -> Iterator[Pixels]:
        for path in candidates:
            try:
                photo = read_photo(path)
            except ImageError as error:
                log.warning("left out of calibration: %s", error)
                continue
            if (digest := sha256(path)) not in seen:
                seen.add(digest)
                yield feed.resized(photo.visible())

    if named:
        by_name = {path.name: path for path in paths}
        if absent := [name for name in named if name not in by_name]:
            raise SodEdgeError(f"{folder} lacks {len(absent)} of the recipe's photos: {absent[0]}")
        photos = list(read([by_name[name] for name in named]))
        return _checked(Photos(photos, list(islice(read(paths), HELD_OUT_PHOTOS))), folder)
    photos = list(islice(read(paths), CALIBRATION_PHOTOS + HELD_OUT_PHOTOS))
    held = math.ceil(len(photos) * HELD_OUT_PHOTOS / (CALIBRATION_PHOTOS + HELD_OUT_PHOTOS))
    return _checked(Photos(photos[held:], photos[:held]), folder)


def _photo_paths(folder: Path) -> list[Path]:
    """A dataset folder stands for its photos: its masks would spoil the calibration."""
    paths = list_images(folder)
    try:
        masks = {pair.mask for pair in find_dataset(folder).pairs}
    except SodEdgeError:
        return paths
    return [path for path in paths if path not in masks]


def _checked(photos: Photos, folder: StrPath) -> Photos:
    count = len(photos.calibration) + len(photos.held_out)
    if count < _FEWEST or not photos.held_out:
        raise SodEdgeError(
            f"{folder} has {count} distinct readable photos, too few to calibrate on some and "
            f"check on others: at least {_FEWEST} are needed, and "
            f"{CALIBRATION_PHOTOS + HELD_OUT_PHOTOS} are used"
        )
    return photos
