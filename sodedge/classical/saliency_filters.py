"""SF: Perazzi, Krähenbühl, Pritch and Hornung, "Saliency Filters", CVPR 2012.

A salient element has a colour that is rare around it, and that is gathered in one place.
"""

import numpy as np

from sodedge.classical.graph import Floats, Graph, gaussian, pixel_positions, unit_range

_SIGMA_POSITION = 0.25
_SIGMA_COLOUR = 20
_DISTRIBUTION_WEIGHT = 6
_UPSAMPLING_VARIANCE = 30
"""In squared CIELAB units and squared pixels, alike."""
_UPSAMPLING_ELEMENTS = 7
_LEAST_SALIENT_SHARE = 0.1
_MOST_GAIN = 5
"""Without a limit, the faint background of a small object would be raised to fill that share."""


def saliency(graph: Graph) -> Floats:
    near = _rows_summing_to_one(gaussian(graph.centre_distance, _SIGMA_POSITION))
    uniqueness = (near * graph.colour_distance**2).sum(axis=1)

    alike = _rows_summing_to_one(gaussian(graph.colour_distance, _SIGMA_COLOUR))
    variance = alike @ graph.centres**2 - (alike @ graph.centres) ** 2
    distribution = variance.sum(axis=1)

    elements = unit_range(uniqueness) * np.exp(-_DISTRIBUTION_WEIGHT * unit_range(distribution))
    return _rescale(_to_pixels(graph, elements))


def _to_pixels(graph: Graph, elements: Floats) -> Floats:
    """Give each pixel the mean of the nearest elements, weighted by colour and position."""
    height, width = graph.labels.shape
    positions = pixel_positions(graph.labels.shape) * np.array([[[width]], [[height]]], np.float32)
    of_pixels = np.concatenate([graph.lab.transpose(2, 0, 1), positions])
    of_elements = np.hstack([graph.colours, graph.centres * (width, height)]).T.astype(np.float32)

    nearest = np.argsort(graph.centre_distance, axis=0)[:_UPSAMPLING_ELEMENTS]
    squared = np.zeros((len(nearest), height, width), np.float32)
    for pixel_feature, element_feature in zip(of_pixels, of_elements, strict=True):
        squared += (element_feature[nearest].take(graph.labels, axis=1) - pixel_feature) ** 2
    # Measuring from the closest element keeps a pixel unlike any of them from weighing 0 / 0.
    weights = np.exp((squared.min(axis=0) - squared) / (2 * _UPSAMPLING_VARIANCE))
    values = elements.astype(np.float32)[nearest].take(graph.labels, axis=1)
    return np.asarray((weights * values).sum(axis=0) / weights.sum(axis=0))


def _rescale(pixels: Floats) -> Floats:
    """Stretch to 0 to 1, and further if too few pixels would reach one half."""
    pixels = unit_range(pixels.ravel()).reshape(pixels.shape)
    level = float(np.quantile(pixels, 1 - _LEAST_SALIENT_SHARE))
    gain = 0.5 / min(max(level, 0.5 / _MOST_GAIN), 0.5)
    return np.asarray(np.minimum(pixels * gain, 1))


def _rows_summing_to_one(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
