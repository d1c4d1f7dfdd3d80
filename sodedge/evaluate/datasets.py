"""Finding the photos and masks of a dataset folder, as the public sets lay them out."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sodedge.errors import SodEdgeError
from sodedge.files import StrPath
from sodedge.images.read import Pixels, list_images, read_grey

_WORD_START = r"(^|[-_ ]|(?<=[a-z])(?=[A-Z]))"
_PHOTO_FOLDER = re.compile(_WORD_START + r"(?i:(jpeg)?images?|imgs?|photos?)$")
_MASK_FOLDER = re.compile(
    _WORD_START + r"(?i:masks?|gts?|labels?|annotations?|ground[-_ ]?truths?)($|[-_ ])"
)


@dataclass(frozen=True)
class Pair:
    name: str
    """The photo's path below the photo folder, without its suffix."""
    photo: Path
    mask: Path


@dataclass(frozen=True)
class Dataset:
    pairs: list[Pair]
    photos_without_mask: list[Path]
    masks_without_photo: list[Path]


def find_dataset(folder: StrPath) -> Dataset:
    """Pair photos with masks by name.

    The folder holds one subfolder of each (`images` and `masks`, `DUTS-TR-Image` and
    `DUTS-TR-Mask`, `Imgs` and `GT`, ...), or JPEG photos beside their PNG masks.
    """
    root = Path(folder)
    if not root.is_dir():
        raise SodEdgeError(f"{root}: no such dataset folder")
    try:
        folders = [path for path in root.iterdir() if path.is_dir() and path.name[0] != "."]
    except OSError as error:
        raise SodEdgeError(f"cannot read {root}: {error.strerror}") from error
    mask_root = _only_match(folders, _MASK_FOLDER, "mask")
    others = [path for path in folders if path != mask_root]  # `gt_images` holds masks.
    photo_root = _only_match(others, _PHOTO_FOLDER, "photo") or root
    photo_files = list_images(photo_root)
    if mask_root is None:
        mask_root = photo_root
        mask_files = [path for path in photo_files if path.suffix.lower() == ".png"]
    else:
        mask_files = list_images(mask_root)
    photos = by_name(sorted(set(photo_files) - set(mask_files)), photo_root)
    masks = by_name(mask_files, mask_root)
    pairs = [Pair(name, photo, masks[name]) for name, photo in photos.items() if name in masks]
    if not pairs:
        raise SodEdgeError(
            f"{root}: found {len(photos)} photos and {len(masks)} masks but no pair; expected "
            "subfolders such as images/ and masks/ whose files share their names"
        )
    return Dataset(
        pairs,
        [path for name, path in photos.items() if name not in masks],
        [path for name, path in masks.items() if name not in photos],
    )


def read_truth(path: StrPath) -> Pixels:
    """Read a ground-truth mask as 0 or 255. A mask of class numbers 0 and 1 counts 1 as salient."""
    grey = read_grey(path)
    threshold = 1 if grey.max() == 1 else 128
    return (grey >= threshold).astype(np.uint8) * np.uint8(255)


def by_name(paths: list[Path], root: Path) -> dict[str, Path]:
    """Key files by their path below `root` without the suffix, refusing two of one name."""
    groups = defaultdict(list)
    for path in paths:
        groups[path.relative_to(root).with_suffix("").as_posix()].append(path)
    for group in groups.values():
        if len(group) > 1:
            raise SodEdgeError(f"{group[0]} and {group[1]} share a name, so pairing is ambiguous")
    return {name: group[0] for name, group in groups.items()}


def _only_match(folders: list[Path], pattern: re.Pattern[str], kind: str) -> Path | None:
    found = sorted(path for path in folders if pattern.search(path.name))
    if len(found) > 1:
        raise SodEdgeError(f"both {found[0]} and {found[1]} look like {kind}s: rename one")
    return found[0] if found else None
