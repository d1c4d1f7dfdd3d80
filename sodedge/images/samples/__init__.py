"""Four photos for checking and timing models, taken from scikit-image's sample data.

astronaut: NASA, public domain. chelsea: Stefan van der Walt, CC0. coffee: Rachel Michetti, CC0.
rocket: SpaceX, public domain.
"""

from pathlib import Path


def sample_paths() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.jpg"))
