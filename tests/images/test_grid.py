import math

import cv2
import numpy as np
import pytest

from sodedge.images.grid import Grid


@pytest.mark.parametrize("seed", range(10))
def test_windows_cover_what_is_wanted_once_and_line_up_with_the_photo(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(200, 900, 2).tolist()
    ramp = np.add.outer(np.arange(24) * 5, np.arange(24) * 6).astype(np.uint8)
    expected = cv2.resize(ramp, (width, height))
    grid, step = Grid(np.dstack([expected] * 3), ramp), math.isqrt(height * width // ramp.size)
    wanted = rng.random(grid.map.shape) < 0.2
    for field in (grid.map, grid.colors[..., 0].copy()):
        covered, enlarged = np.zeros((height, width), int), expected.copy()
        for window in grid.windows(wanted):
            covered[window.pixels] += 1
            enlarged[window.pixels] = window.enlarge(field)
        assert covered.max() == 1
        assert covered[::step, ::step][wanted].all()
        # Interpolating a ramp is exact but for rounding, except in the cells at its borders.
        assert cv2.absdiff(enlarged, expected)[step:-step, step:-step].max() <= 2
