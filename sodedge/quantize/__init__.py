"""Static INT8 quantization, and the check that every written model file passes."""

from sodedge.quantize.delivery import ExportedFile, VerificationError
from sodedge.quantize.file import quantize_file

__all__ = ["ExportedFile", "VerificationError", "quantize_file"]
