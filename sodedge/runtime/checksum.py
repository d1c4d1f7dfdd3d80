"""The card's checksum, which finds damage that a runtime would load and run without complaint.

It is found and filled in as bytes, the same way in every format, so no runtime parses a damaged
file. It includes the model's size: a compiler such as Vela keeps the card in a file that it has
rewritten, and the checksum then no longer applies.
"""

import re
import zlib
from pathlib import Path

from sodedge.errors import ModelError
from sodedge.files import write_atomic
from sodedge.runtime.formats import member_files

BLANK = "crc32:00000000:size:000000000000"
_FIELD = re.compile(
    rb'version(?:"|&quot;): 1, (?:"|&quot;)checksum(?:"|&quot;): (?:"|&quot;)'
    rb"(crc32:[0-9a-f]{8}:size:(\d{12}))"
)


def seal(path: Path) -> None:
    """Fill in the checksum of a file whose card is final."""
    content = path.read_bytes()
    found = _FIELD.search(content)
    if found is None:
        raise ModelError(f"{path} has no model card with a place for a checksum")
    write_atomic(path, content[: found.start(1)] + _checksum(path, found) + content[found.end(1) :])


def verify(path: Path) -> None:
    found = _FIELD.search(path.read_bytes())
    if found and int(found[2]) == _size(path) and found[1] != _checksum(path, found):
        raise ModelError(
            f"{path} is damaged: it does not match its checksum. Copy or export it again (after an "
            "edit of your own, call sodedge.runtime.checksum.seal)"
        )


def _size(path: Path) -> int:
    return sum(member.stat().st_size for member in member_files(path))


def _checksum(path: Path, field: re.Match[bytes]) -> bytes:
    content, crc = memoryview(field.string), 0
    weights = [memoryview(member.read_bytes()) for member in member_files(path)[:-1]]
    for part in (*weights, content[: field.start(1)], content[field.end(1) :]):
        crc = zlib.crc32(part, crc)
    return f"crc32:{crc:08x}:size:{_size(path):012d}".encode()
