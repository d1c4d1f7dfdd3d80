"""Each format's quantizer."""

from sodedge.quantize.onnx_int8 import OnnxQuantizer
from sodedge.quantize.openvino_int8 import OpenVinoQuantizer
from sodedge.quantize.scheme import Quantizer
from sodedge.quantize.tflite_int8 import TfLiteQuantizer

QUANTIZERS: dict[str, type[Quantizer]] = {
    "onnx": OnnxQuantizer,
    "openvino": OpenVinoQuantizer,
    "tflite": TfLiteQuantizer,
}
