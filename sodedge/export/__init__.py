"""Exporting torch networks to verified ONNX, OpenVINO IR and TFLite files."""

from sodedge.export.pipeline import export_model
from sodedge.quantize import ExportedFile, VerificationError

__all__ = ["ExportedFile", "VerificationError", "export_model"]
