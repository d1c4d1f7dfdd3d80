import cv2
import numpy as np
import pytest

from sodedge.runtime.feed import Feed


@pytest.mark.parametrize("seed", range(20))
def test_resizing_gives_the_bytes_of_the_documented_filter(seed):
    rng = np.random.default_rng(seed)
    rgb = rng.integers(0, 256, (*rng.integers(1, 300, 2), 3), np.uint8)
    expected = cv2.resize(rgb, (64, 48), interpolation=cv2.INTER_LINEAR_EXACT)
    assert np.array_equal(Feed((64, 48)).resized(rgb), expected)
