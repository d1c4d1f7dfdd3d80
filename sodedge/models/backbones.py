"""Networks from timm."""

import logging
from typing import Any

import timm

from sodedge.errors import ModelError

# timm reports the classifier that a feature extractor leaves out as if it were a problem.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


def create_backbone(name: str, *, pretrained: bool, **options: Any) -> Any:
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # An unknown name, a wrong kind of network, or a failed download.
        raise ModelError(f"timm cannot provide the backbone {name}: {error}") from error
