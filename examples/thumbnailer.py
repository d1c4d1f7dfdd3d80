"""Make a square thumbnail of each photo in a folder, centred on its subject.

python thumbnailer.py PHOTOS THUMBNAILS
"""

import sys
from pathlib import Path

import cv2

from sodedge import Detector, ImageError
from sodedge.images.read import list_images

SIDE = 256
photos, thumbnails = map(Path, sys.argv[1:])

with Detector("nano") as detector:
    for path in list_images(photos):
        try:
            result = detector.predict(path)
        except ImageError as error:
            print(f"skipped {error}", file=sys.stderr)
            continue
        # A crop needs no full-size mask, so none is computed.
        small = cv2.resize(result.crop("1:1"), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        result.save(thumbnails / f"{path.relative_to(photos)}.webp", small)
