"""The model card: the JSON inside a model file that says what it is and how to feed it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from sodedge.errors import ModelError
from sodedge.runtime.checksum import BLANK
from sodedge.runtime.feed import Feed

CARD_KEY = "sodedge"
"""The name of the entry in each format's metadata."""
CARD_VERSION = 1


@dataclass(frozen=True)
class ModelCard:
    name: str
    precision: str
    feed: Feed
    licence: str = "unknown"
    weights_sha256: str | None = None
    target: str | None = None
    gmacs: float | None = None
    """Billions of multiply-accumulates for one inference."""
    agreement: float | None = None
    """Mean absolute difference from the float network's masks, measured at export."""
    timing_only: bool = False
    """The weights are random: the file has the network's speed, and no accuracy."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """Free-form facts about the weights: data and their terms, teacher, recipe, scores."""

    def to_json(self) -> str:
        return json.dumps({"version": CARD_VERSION, "checksum": BLANK, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "ModelCard":
        try:
            fields = json.loads(text)
            version = fields.pop("version")
            if version > CARD_VERSION:
                raise ModelError(
                    f"its model card has version {version}: upgrade sodedge to read it"
                )
            fields.pop("checksum", None)
            feed = {
                k: tuple(v) if isinstance(v, list) else v for k, v in fields.pop("feed").items()
            }
            return cls(feed=Feed(**feed), **fields)  # type: ignore[arg-type]
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ModelError(f"its model card is damaged ({error!r})") from error
