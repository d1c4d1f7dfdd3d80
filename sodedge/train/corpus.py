"""The training photos: found, deduplicated, split, decoded once and kept on disk."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from sodedge.errors import SodEdgeError
from sodedge.evaluate.datasets import find_dataset, read_truth
from sodedge.files import sha256
from sodedge.images.read import Pixels, list_images, read_photo
from sodedge.train.cache import Arrays, cached_arrays, fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    """Square copies of every photo; row `i` of each array belongs to the same photo."""

    folder: Path
    """Holds these arrays, and whatever else is computed per photo."""
    photos: Pixels
    masks: Pixels
    """Zero where `labelled` is false."""
    labelled: NDArray[np.bool_]
    training: NDArray[np.intp]
    validation: NDArray[np.intp]


def load_corpus(
    labelled: Sequence[Path],
    unlabelled: Sequence[Path],
    *,
    exclude: Sequence[str],
    validation: float,
    side: int,
    cache: Path,
) -> Corpus:
    """Build or reopen the corpus.

    A photo's content decides its split, so copies never straddle it.
    """
    files: list[tuple[Path, Path | None]] = []
    for folder in labelled:
        dataset = find_dataset(folder)
        for photo in dataset.photos_without_mask:
            log.warning("%s has no mask and is left out", photo)
        files += [(pair.photo, pair.mask) for pair in dataset.pairs]
    files += [(photo, None) for folder in unlabelled for photo in list_images(folder)]
    unique: dict[str, tuple[Path, Path | None]] = {}
    for photo, mask in files:
        if photo.stem not in exclude:
            unique.setdefault(sha256(photo), (photo, mask))
    digests = sorted(unique)
    entries = [unique[digest] for digest in digests]
    if len(entries) < 2:
        raise SodEdgeError(f"training needs at least 2 distinct photos, got {len(entries)}")
    held_out = np.array([int(digest[:8], 16) < validation * 16**8 for digest in digests], bool)
    held_out[0], held_out[-1] = True, False  # By chance, a small set may fall all on one side.

    def decode(rows: slice) -> Arrays:
        photos, masks = zip(*(_read(*entry, side) for entry in entries[rows]), strict=True)
        return {"photos": np.stack(photos), "masks": np.stack(masks)}

    folder = cache / fingerprint(digests, [mask and sha256(mask) for _, mask in entries], side)
    arrays = cached_arrays(folder, len(entries), decode, "Decoding photos")
    return Corpus(
        folder,
        arrays["photos"],
        arrays["masks"],
        np.array([mask is not None for _, mask in entries]),
        np.flatnonzero(~held_out),
        np.flatnonzero(held_out),
    )


def _read(photo_path: Path, mask_path: Path | None, side: int) -> tuple[Pixels, Pixels]:
    photo = read_photo(photo_path).visible()
    mask = np.zeros(photo.shape[:2], np.uint8) if mask_path is None else read_truth(mask_path)
    if mask.shape != photo.shape[:2]:
        raise SodEdgeError(
            f"{mask_path} is {mask.shape[1]}×{mask.shape[0]} but its photo, upright, is "
            f"{photo.shape[1]}×{photo.shape[0]}"
        )
    photo, mask = (
        np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA), np.uint8)
        for pixels in (photo, mask)
    )
    return photo, mask
