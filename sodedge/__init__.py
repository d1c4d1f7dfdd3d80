"""Salient object detection on edge devices: a photo in, a mask of its main object out."""

from sodedge.detect.detector import Detector
from sodedge.detect.objects import SalientObject
from sodedge.detect.saliency import Saliency
from sodedge.errors import DeviceError, ImageError, MissingDependencyError, ModelError, SodEdgeError

__version__ = "0.2.0"
__all__ = [
    "Detector",
    "DeviceError",
    "ImageError",
    "MissingDependencyError",
    "ModelError",
    "Saliency",
    "SalientObject",
    "SodEdgeError",
]
