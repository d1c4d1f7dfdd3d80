"""Reading a TFLite file's metadata, for which the interpreters have no call."""

from flatbuffers.table import Table

# Offsets of fields in the vtables of TFLite's schema. Its generated reader is slow to import, and
# tflite-runtime lacks it.
_MODEL_BUFFERS, _MODEL_METADATA = 12, 16
_METADATA_NAME, _METADATA_BUFFER = 4, 6
_BUFFER_DATA = 4


def read_metadata(content: bytes, name: str) -> str | None:
    model = Table(content, Table(content, 0).Indirect(0))
    entries = model.Offset(_MODEL_METADATA)
    for index in range(model.VectorLen(entries) if entries else 0):
        entry = _element(model, _MODEL_METADATA, index)
        if _string(entry, _METADATA_NAME) == name.encode():
            at = entry.Pos + entry.Offset(_METADATA_BUFFER)
            buffer = _element(model, _MODEL_BUFFERS, int.from_bytes(content[at : at + 4], "little"))
            return _string(buffer, _BUFFER_DATA).decode()
    return None


def _element(table: Table, field: int, index: int) -> Table:
    return Table(table.Bytes, table.Indirect(table.Vector(table.Offset(field)) + 4 * index))


def _string(table: Table, field: int) -> bytes:
    return bytes(table.String(table.Pos + table.Offset(field)))
