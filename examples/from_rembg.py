"""rembg's usual calls, each above its equivalent.

python from_rembg.py PHOTO OUT_FOLDER
"""

import sys
from pathlib import Path

from PIL import Image

from sodedge import Detector

photo, out = map(Path, sys.argv[1:])

# session = new_session("u2netp")
# To keep rembg's weights: Detector("u2netp.onnx", preset="u2net"), with the onnx extra.
detector = Detector("base")

# (out / "cutout.png").write_bytes(remove(photo.read_bytes(), session=session))
result = detector.predict(photo.read_bytes())
result.save(out / "cutout.png")

# remove(Image.open(photo), session=session, only_mask=True)
# rembg stretches every mask to reach 0 and 255; this one is a probability.
Image.fromarray(result.mask).save(out / "mask.png")

# remove(..., only_mask=True, post_process_mask=True)
result.save(out / "binary.png", result.binary())

# remove(..., bgcolor=(255, 255, 255, 255))
result.save(out / "on-white.jpg", result.composite("white"))

# rembg p -m u2netp photos cutouts
# becomes: sodedge predict photos -o cutouts --output cutout
