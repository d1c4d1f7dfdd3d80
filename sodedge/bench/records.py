"""Reading a versioned JSON file into dataclasses, with errors that name the wrong entry."""

import json
import math
import reprlib
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from sodedge.errors import SodEdgeError

T = TypeVar("T")

_LARGEST_NUMBER = 1e15
_NOUNS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_type_hints = cache(get_type_hints)


def read_record(path: Path, kind: type[T], version: int, *, allow_unknown: bool) -> T:
    """Read a file of `version` or older. A dataclass may add checks that raise ValueError."""
    problem = f"{path} is not a sodedge {kind.__name__.lower()} file"
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise SodEdgeError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise SodEdgeError(f"{problem}: it is not valid JSON ({error})") from error
    found = data.pop("version", None) if isinstance(data, dict) else None
    if not _is_number(found) or found < 1:  # type: ignore[operator]
        raise SodEdgeError(f'{problem}: expected an object with "version": {version}')
    if found > version:  # type: ignore[operator]
        raise SodEdgeError(f"{path} has version {found}: upgrade sodedge to read it")
    try:
        return cast(T, _convert(data, kind, "", allow_unknown))
    except ValueError as error:
        raise SodEdgeError(f"{problem}: {error}") from error


def _convert(value: Any, kind: Any, where: str, allow_unknown: bool) -> Any:
    if get_origin(kind) is UnionType:
        (present,) = set(get_args(kind)) - {NoneType}
        return None if value is None else _convert(value, present, where, allow_unknown)
    expected = dict if is_dataclass(kind) else get_origin(kind) or kind
    if expected in (int, float):
        if _is_number(value) and (expected is float or value == int(value)):
            return expected(value)
    elif isinstance(value, expected):
        if expected is list:
            (item,) = get_args(kind)
            return [_convert(v, item, f"{where}[{i}]", allow_unknown) for i, v in enumerate(value)]
        if is_dataclass(kind):
            return _dataclass(value, kind, where, allow_unknown)
        if expected is dict:
            item = get_args(kind)[1]
            return {k: _convert(v, item, f"{where}.{k}", allow_unknown) for k, v in value.items()}
        return value
    raise ValueError(f"{where} must be {_NOUNS[expected]}, got {reprlib.repr(value)}")


def _dataclass(data: dict[str, Any], kind: Any, where: str, allow_unknown: bool) -> Any:
    hints, prefix = _type_hints(kind), f"{where}." if where else ""
    for key in data:
        if key not in hints and not allow_unknown:
            raise ValueError(f"{prefix}{key} is unknown; the keys are {', '.join(hints)}")
    for entry in fields(kind):
        if entry.name not in data and entry.default is entry.default_factory is MISSING:
            raise ValueError(f"{prefix}{entry.name} is missing")
    known = {k: _convert(data[k], hints[k], prefix + k, allow_unknown) for k in hints if k in data}
    try:
        return kind(**known)
    except ValueError as error:
        raise ValueError(f"{prefix}{error}") from error


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST_NUMBER and math.isfinite(value)
