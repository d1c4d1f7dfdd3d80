"""What the training loop optimises: a teacher's decoder, or a network that reads pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from sodedge.images.read import Pixels
from sodedge.images.resize import resize
from sodedge.models.network import Network, resize_to
from sodedge.models.teacher import Decoder
from sodedge.train.losses import feature_loss, mask_loss
from sodedge.train.scenes import SceneMaker

Batch = dict[str, Tensor]
Indices = NDArray[np.intp]


def pixel_batch(images: Sequence[Pixels], size: int) -> Tensor:
    """N×C×size×size floats in 0 to 255, stored channels last."""
    stacked = np.stack([np.atleast_3d(resize(image, (size, size))) for image in images])
    return torch.from_numpy(stacked).permute(0, 3, 1, 2).float()


def unpack_tokens(stored: NDArray[Any]) -> Tensor:
    """Cached tokens are 8-bit floats, which numpy holds as bytes."""
    return torch.from_numpy(np.array(stored)).view(torch.float8_e4m3fn).bfloat16()


class Task(nn.Module):
    """Calling a task on a batch gives the loss. `network` is what is kept afterwards."""

    network: nn.Module

    def batch(self, indices: Indices, size: int, rng: Generator | None) -> Batch:
        """Augmented scenes, or without `rng` the photos as they are."""
        raise NotImplementedError

    def logits(self, network: nn.Module, batch: Batch) -> Tensor:
        """The result of `network`, which is this task's own or an average of it."""
        raise NotImplementedError


class TeacherTask(Task):
    """Fits the decoder on cached tokens, for which only mirroring is a valid augmentation."""

    def __init__(self, scenes: SceneMaker, tokens: NDArray[Any]) -> None:
        super().__init__()
        self.corpus, self.tokens = scenes.corpus, tokens
        self.network = Decoder(tokens.shape[-1])

    def batch(self, indices: Indices, size: int, rng: Generator | None) -> Batch:
        batch = {
            "pixels": pixel_batch(list(self.corpus.photos[indices]), size),
            "target": pixel_batch(list(self.corpus.masks[indices]), size) / 255,
            "tokens": unpack_tokens(self.tokens[indices]).permute(0, 3, 1, 2),
        }
        if rng is not None and rng.random() < 0.5:
            return {name: values.flip(-1) for name, values in batch.items()}
        return batch

    def logits(self, network: nn.Module, batch: Batch) -> Tensor:
        logits: Tensor = network(batch["tokens"].permute(0, 2, 3, 1).float(), batch["pixels"])
        return logits

    def forward(self, batch: Batch) -> Tensor:
        return mask_loss([self.logits(self.network, batch)], batch["target"])


class PixelTask(Task):
    """Trains a network on scenes and, if given, on a teacher's features."""

    def __init__(
        self, network: Network, scenes: SceneMaker, features: NDArray[Any] | None, weight: float
    ) -> None:
        super().__init__()
        self.network: Network = network
        self.scenes, self.features, self.feature_weight = scenes, features, weight
        self.projections = nn.ModuleList()
        if features is not None and weight > 0:
            with torch.no_grad():
                taps = network.eval().outputs(torch.zeros(1, 3, 64, 64)).features
            self.projections.extend(nn.Conv2d(tap.shape[1], features.shape[1], 1) for tap in taps)

    def batch(self, indices: Indices, size: int, rng: Generator | None) -> Batch:
        if rng is None:
            return {"pixels": pixel_batch(list(self.scenes.corpus.photos[indices]), size)}
        scenes = [self.scenes.make(index, size, rng) for index in indices]
        batch = {
            "pixels": pixel_batch([scene.pixels for scene in scenes], size),
            "target": pixel_batch([scene.target for scene in scenes], size) / 255,
        }
        if self.features is not None:
            no_view = np.zeros((2, 3), np.float32)
            views = [no_view if scene.view is None else scene.view for scene in scenes]
            batch["views"] = torch.from_numpy(np.stack(views))
            batch["features"] = torch.from_numpy(self.features[indices]).float()
        return batch

    def logits(self, network: nn.Module, batch: Batch) -> Tensor:
        logits: Tensor = network(batch["pixels"])
        return logits

    def forward(self, batch: Batch) -> Tensor:
        logits, taps = self.network.outputs(batch["pixels"])
        loss = mask_loss(logits, batch["target"])
        if not self.projections:
            return loss
        projected = [
            resize_to(p(tap), taps[0]) for p, tap in zip(self.projections, taps, strict=True)
        ]
        with torch.autocast(loss.device.type, enabled=False):
            hint = feature_loss(torch.stack(projected).sum(0), batch["features"], batch["views"])
        return loss + self.feature_weight * hint
