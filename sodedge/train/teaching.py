"""A teacher's maps and features for every photo of a corpus, cached on disk."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sodedge.detect.detector import Detector
from sodedge.errors import SodEdgeError
from sodedge.files import sha256
from sodedge.models.checkpoint import read_checkpoint
from sodedge.models.registry import LoadedModel, load_model
from sodedge.models.teacher import Decoder, Encoder
from sodedge.runtime.formats import FORMAT_OF_SUFFIX, member_files
from sodedge.train.cache import Arrays, cached_arrays, fingerprint
from sodedge.train.corpus import Corpus
from sodedge.train.hardware import Hardware
from sodedge.train.recipe import Teacher
from sodedge.train.tasks import pixel_batch, unpack_tokens

Labeller = Callable[[slice], Arrays]


def encoder_tokens(corpus: Corpus, backbone: str, size: int, hardware: Hardware) -> NDArray[Any]:
    """The frozen encoder's tokens for every photo, as 8-bit floats."""

    @cache
    def encoder() -> Encoder:
        return Encoder(backbone, size).to(hardware.device, hardware.dtype)

    @torch.no_grad()
    def encode(rows: slice) -> Arrays:
        pixels = pixel_batch(list(corpus.photos[rows]), corpus.photos.shape[1])
        tokens = encoder()(pixels.to(hardware.device)).to(torch.float8_e4m3fn)
        return {"tokens": tokens.view(torch.uint8).cpu().numpy()}

    folder = corpus.folder / f"tokens-{fingerprint(backbone, size)}"
    return cached_arrays(folder, len(corpus.photos), encode, "Encoding photos")["tokens"]


def teacher_outputs(corpus: Corpus, teacher: Teacher, hardware: Hardware) -> Arrays:
    """`maps` for every photo and, from a teacher that `sodedge train` fitted, `features`."""
    if teacher.file is None and teacher.model is None:
        raise SodEdgeError("the [teacher] table needs a file, a model, or both")
    if teacher.file is not None and not teacher.file.is_file():
        raise SodEdgeError(f"{teacher.file}: no such teacher file")
    sources: Sequence[Path | None]
    if teacher.model is None and teacher.file and teacher.file.suffix in FORMAT_OF_SUFFIX:
        labeller = _exported_teacher(corpus, teacher.file, teacher.preset)
        sources = member_files(teacher.file)
    elif teacher.model is None and teacher.file:
        labeller = _fitted_teacher(corpus, teacher.file, teacher.feature_width, hardware)
        sources = [teacher.file]
    else:
        loaded = load_model(str(teacher.model), teacher.file)
        labeller, sources = _torch_teacher(corpus, loaded, hardware), [loaded.weights]
    digests = [sha256(path) for path in sources if path]
    name = fingerprint(teacher.model, teacher.preset, digests, teacher.feature_width)
    folder = corpus.folder / f"teacher-{name}"
    return cached_arrays(folder, len(corpus.photos), labeller, "Labelling photos")


def _exported_teacher(corpus: Corpus, path: Path, preset: str | None) -> Labeller:
    detector = Detector(path, preset=preset)
    return lambda rows: {"maps": np.stack([detector.predict(p).mask for p in corpus.photos[rows]])}


def _torch_teacher(corpus: Corpus, model: LoadedModel, hardware: Hardware) -> Labeller:
    network = model.network.to(hardware.device)

    @torch.no_grad()
    def label(rows: slice) -> Arrays:
        inputs = np.concatenate([model.feed.tensor(photo) for photo in corpus.photos[rows]])
        pixels = torch.from_numpy(inputs).permute(0, 3, 1, 2).to(hardware.device)
        return {"maps": _to_maps(network(pixels))}

    return label


def _fitted_teacher(corpus: Corpus, path: Path, width: int, hardware: Hardware) -> Labeller:
    checkpoint = read_checkpoint(path)
    settings = checkpoint.settings
    if settings.get("model") != "teacher":
        raise SodEdgeError(f"{path} is not a fitted teacher: name its network as teacher.model")
    tokens = encoder_tokens(corpus, settings["backbone"], settings["encoder_size"], hardware)
    decoder = Decoder(tokens.shape[-1])
    checkpoint.load_into(decoder, "the teacher")
    decoder.eval().to(hardware.device)
    deepest = np.s_[..., -tokens.shape[-1] // 3 :]

    @cache
    def principal_axes() -> tuple[Tensor, Tensor]:
        sample = unpack_tokens(tokens[corpus.training[:256]][deepest]).flatten(0, 2).float()
        _, axes = torch.linalg.eigh(torch.cov(sample.T))
        return sample.mean(0), axes[:, -width:]

    @torch.no_grad()
    def label(rows: slice) -> Arrays:
        grid = unpack_tokens(tokens[rows]).float()
        pixels = pixel_batch(list(corpus.photos[rows]), settings["size"])
        with hardware.autocast():
            logits = decoder(grid.to(hardware.device), pixels.to(hardware.device))
        mean, axes = principal_axes()
        features = ((grid[deepest] - mean) @ axes).permute(0, 3, 1, 2)
        return {"maps": _to_maps(logits), "features": features.half().numpy()}

    return label


def _to_maps(logits: Tensor) -> NDArray[np.uint8]:
    return (logits[:, 0].float().sigmoid() * 255).round().byte().cpu().numpy()
