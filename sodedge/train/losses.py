"""The losses on masks and on features."""

import torch
from torch import Tensor
from torch.nn import functional

from sodedge.models.network import resize_to


def mask_loss(logits: list[Tensor], target: Tensor) -> Tensor:
    """Edge-weighted cross-entropy and soft IoU, plus absolute error. Side outputs count half."""
    coarse = functional.avg_pool2d(target, 4)
    surroundings = functional.avg_pool2d(coarse, 5, 1, 2, count_include_pad=False)
    weight = 1 + 4 * (resize_to(surroundings, target) - target).abs()
    losses = [_one_mask_loss(output.float(), target, weight) for output in logits]
    return losses[0] + 0.5 * sum(losses[1:]) / max(len(losses) - 1, 1)


def _one_mask_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits, target, weight) / weight.mean()
    probability = logits.sigmoid()
    error = (probability - target).abs()
    # With sums of both masks S and of their difference D, IoU is (S - D) / (S + D). Unlike the
    # product form, this is at its best where the masks are equal, soft targets included.
    both = ((probability + target) * weight).mean(dim=(1, 2, 3))
    difference = (error * weight).mean(dim=(1, 2, 3))
    overlap = 2 * difference / (both + difference + 0.02)
    return entropy + overlap.mean() + error.mean()


def feature_loss(predicted: Tensor, features: Tensor, views: Tensor) -> Tensor:
    """Cosine distance to a teacher's features of whole photos, seen through each scene's view.

    A scene without a view has one of all zeros, and does not count.
    """
    grid = functional.affine_grid(views, list(predicted.shape), align_corners=False)
    target = functional.grid_sample(features, grid, padding_mode="reflection", align_corners=False)
    distance = 1 - torch.cosine_similarity(predicted.float(), target).mean(dim=(1, 2))
    return (distance * views.flatten(1).any(dim=1)).mean()
