"""Building HTML and SVG as elements, so that text and attributes are always escaped."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from sodedge.bench.reports.table import printable


def tag(name: str, content: str | Iterable[Element] = (), **attributes: str | float) -> Element:
    """An element holding text or elements. `class_` is `class`, and `data_x` is `data-x`."""
    element = Element(name)
    for key, value in attributes.items():
        text = value if isinstance(value, str) else f"{value:.6g}"
        element.set(key.rstrip("_").replace("_", "-"), printable(text))
    if isinstance(content, str):
        element.text = printable(content)
    else:
        element.extend(content)
    return element
