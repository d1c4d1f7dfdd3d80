"""What is exported: a network from the registry or the user's own, with its model card."""

import hashlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from torch import nn

from sodedge.errors import SodEdgeError
from sodedge.export.graph import Graph, Normalization, Output
from sodedge.files import StrPath, sha256
from sodedge.models.registry import load_model, model_spec, seeded_model
from sodedge.runtime.card import ModelCard
from sodedge.runtime.feed import Feed

LARGEST_SIZE = 2048


def registered(
    name: str, weights: StrPath | None, size: int | None, timing_only: bool
) -> tuple[Graph, ModelCard]:
    if size is not None and (size % 32 or not 32 <= size <= LARGEST_SIZE):
        raise SodEdgeError(f"size must be a multiple of 32 up to {LARGEST_SIZE}, got {size}")
    loaded = seeded_model(name) if timing_only else load_model(name, weights)
    feed = loaded.feed if size is None else replace(loaded.feed, size_wh=(size, size))
    graph = Graph(loaded.network, feed)
    card = ModelCard(
        name,
        "fp32",
        feed,
        model_spec(name).licence,
        None if loaded.weights is None else sha256(loaded.weights),
        gmacs=graph.gmacs(),
        timing_only=timing_only,
        provenance=loaded.provenance,
    )
    return graph, card


def custom(
    network: nn.Module,
    size: int | tuple[int, int] | None,
    mean: Sequence[float] | None,
    std: Sequence[float] | None,
    output: Output,
) -> tuple[Graph, ModelCard]:
    if size is None or mean is None or std is None:
        raise SodEdgeError(
            "your own network needs its preprocessing: size, and the mean and std of "
            "(pixel / 255 - mean) / std"
        )
    size_wh = (size, size) if isinstance(size, int) else size
    if not all(1 <= side <= LARGEST_SIZE for side in size_wh):
        raise SodEdgeError(f"each side of size must be from 1 to {LARGEST_SIZE}, got {size}")
    if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
        raise SodEdgeError(f"expected three means and three positive stds, got {mean} and {std}")
    if output not in ("logit", "probability"):
        raise SodEdgeError(f"output must be logit or probability, got {output!r}")
    feed, normalization = Feed(size_wh, antialias=True), Normalization(tuple(mean), tuple(std))
    # A copy, so that the caller's network keeps its device and its training mode.
    graph = Graph(deepcopy(network).cpu().float(), feed, normalization, output)
    digest = hashlib.sha256()
    for tensor in graph.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    name = type(network).__name__.lower()
    return graph, ModelCard(
        name, "fp32", feed, weights_sha256=digest.hexdigest(), gmacs=graph.gmacs()
    )
