"""Record a Jetson's CSI camera with the background blurred, until Ctrl-C.

    python jetson_camera.py OUT.mp4 [--video FILE] [--device gpu]

The headless OpenCV has no GStreamer, so gst-launch-1.0 sends raw frames through a pipe.
"""

import argparse
import subprocess
from contextlib import suppress
from pathlib import Path

from sodedge import Detector
from sodedge.images.video import raw_frames, video_writer

WIDTH, HEIGHT, FPS = 1280, 720, 30
CAMERA = (
    f"gst-launch-1.0 -q nvarguscamerasrc ! video/x-raw(memory:NVMM),framerate={FPS}/1 ! nvvidconv"
    f" ! video/x-raw,format=BGRx,width={WIDTH},height={HEIGHT} ! fdsink fd=3"
)


def camera_frames():
    # nvarguscamerasrc prints to standard output, so the frames take descriptor 3 to reach the pipe.
    command = ["sh", "-c", 'exec "$@" 3>&1 1>&2', "sh", *CAMERA.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as gst:
        try:
            yield from raw_frames(gst.stdout, (WIDTH, HEIGHT), channels=4)
        finally:
            gst.terminate()


parser = argparse.ArgumentParser()
parser.add_argument("out", type=Path)
parser.add_argument("--video", help="a file in place of the camera")
parser.add_argument("--device", default="cpu")
args = parser.parse_args()

with Detector("base", device=args.device) as detector, suppress(KeyboardInterrupt):
    # With "bgr", the fourth channel of BGRx is padding.
    results = detector.stream(args.video or camera_frames(), color="bgr", live=not args.video)
    with video_writer(args.out, FPS) as append:
        written = 0
        for result in results:
            picture = result.blur()
            while written <= result.frame_index:  # Repeat it for any frames that were dropped.
                append(picture)
                written += 1
