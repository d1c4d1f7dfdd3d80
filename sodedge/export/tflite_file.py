"""Float TFLite files, by litert-torch."""

from pathlib import Path

from sodedge.export.graph import Graph
from sodedge.quantize.flatbuffer import operator_names, read_flatbuffer, serialize
from sodedge.vendors import require


def write_fp32(graph: Graph, path: Path) -> None:
    require("litert_torch", "export").convert(graph, graph.example()).export(str(path))
    # The converter's tensor names run to hundreds of characters. Users read these in reports.
    model = read_flatbuffer(path)
    body = model.subgraphs[0]
    for index, tensor in enumerate(body.tensors):
        tensor.name = f"constant_{index}".encode()
    for index, (operator, kind) in enumerate(
        zip(body.operators, operator_names(model), strict=True)
    ):
        for position, output in enumerate(operator.outputs):
            body.tensors[output].name = f"{kind.lower()}_{index}{'+' * position}".encode()
    body.tensors[body.inputs[0]].name, body.tensors[body.outputs[0]].name = b"pixels", b"mask"
    path.write_bytes(serialize(model))


def write_fp16(fp32: Path, path: Path) -> None:
    library = require("ai_edge_quantizer", "export")
    quantizer = library.Quantizer(fp32.read_bytes())
    everything = library.qtyping.TFLOperationName.ALL_SUPPORTED
    quantizer.add_weight_only_config(".*", everything, 16, algorithm_key="float_casting")
    result = quantizer.quantize(enable_progress_bar=False, enable_progress_report=False)
    path.write_bytes(result.quantized_model)
