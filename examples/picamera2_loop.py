"""Follow the main object with a Raspberry Pi camera, and print where it is.

    python picamera2_loop.py [VIDEO]

A video file stands in for the camera. Picamera2 comes with Raspberry Pi OS: make the virtual
environment with --system-site-packages to see it.
"""

import sys
from contextlib import suppress

from sodedge import Detector


def camera_frames():
    from picamera2 import Picamera2

    with Picamera2() as camera:
        # Despite its name, RGB888 puts the bytes in the order blue, green, red.
        main = {"size": (640, 480), "format": "RGB888"}
        camera.configure(camera.create_video_configuration(main=main))
        camera.start()
        while True:
            yield camera.capture_array()


with Detector("nano") as detector, suppress(KeyboardInterrupt):
    if len(sys.argv) > 1:
        results = detector.stream(sys.argv[1])
    else:
        results = detector.stream(camera_frames(), color="bgr", live=True)
    for result in results:
        objects = result.objects()
        print(result.frame_index, objects[0].xyxy if objects else "nothing")
