"""Keeping frame-sized buffers in the process between frames."""

from functools import cache

import numpy as np


@cache
def reuse_large_buffers() -> None:
    """Spare each frame the page faults of fresh memory, which can cost more than the network.

    glibc gives freed memory back to the system once it exceeds twice the largest block freed so
    far, counting blocks up to 32 MiB (see M_MMAP_THRESHOLD in mallopt(3)). One frame's buffers
    together exceed that. Freeing one larger block, never touched, raises the bar at no cost.
    """
    np.empty(31 << 20, np.uint8)
