import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from sodedge import Detector
from sodedge.detect.outputs import OUTPUTS
from sodedge.images.samples import sample_paths
from sodedge.images.video import CODECS, open_video, video_writer

NANO = ["--model", "nano", "--threads", "1"]
PHOTOS = [np.asarray(Image.open(path).resize((96, 64))) for path in sample_paths()]
RAW = [sys.executable, "-m", "sodedge", "predict", "-", "--size", "96x64", *NANO]


@pytest.fixture(scope="module")
def detector():
    with Detector("nano", threads=1) as detector:
        yield detector


@pytest.fixture
def predict(sodedge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, status=0: sodedge("predict", *NANO, *arguments, status=status)


def save(*names):
    for index, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        kind = "JPEG" if name.lower().endswith(".jpg") else "PNG"
        Image.fromarray(PHOTOS[index % 4]).save(name, kind)


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def tree(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def outputs_of(result):
    return {line["input"]: line["output"] for line in map(json.loads, result.stdout.splitlines())}


def save_video(path, length=8, fps=12.5):
    with video_writer(Path(path), fps) as append:
        for index in range(length):
            append(PHOTOS[index % 4])


def test_one_photo_to_a_file_or_a_folder(predict, detector):
    save("a.jpg")
    assert predict("a.jpg", "-o", "new/mask.png").stdout == "new/mask.png\n"
    predict("a.jpg", "-o", "folder")
    for path in ("new/mask.png", "folder/a.png"):
        assert np.array_equal(load(path), detector.predict("a.jpg").mask)


@pytest.mark.parametrize("output", OUTPUTS)
def test_each_output(predict, detector, output):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(PHOTOS[2]).save("a.jpg", icc_profile=profile)
    options = ["--background", "#00ff00", "--aspect", "1:2", "--blur", "0.05", "--threshold", "0.3"]
    predict("a.jpg", "-o", "out.png", "--output", output, *options)
    result = detector.predict("a.jpg")
    expected = {
        "mask": result.mask,
        "binary": result.binary(0.3) * 255,
        "cutout": result.cutout(),
        "composite": result.composite((0, 255, 0)),
        "blur": result.blur(0.05),
        "overlay": result.overlay(),
        "crop": result.crop(0.5),
    }
    if output == "boxes":
        left, top, *_ = result.objects(0.3)[0].xyxy
        assert load("out.png")[top, left].tolist() == [255, 0, 0]
    else:
        assert np.array_equal(load("out.png"), expected[output])
    with Image.open("out.png") as written:
        assert written.info.get("icc_profile") == (None if written.mode == "L" else profile)


def test_json_alone_writes_nothing(predict, detector):
    save("a.png")
    line, result = json.loads(predict("a.png", "--json").stdout), detector.predict("a.png")
    assert [tuple(found["xyxy"]) for found in line["objects"]] == [o.xyxy for o in result.objects()]
    assert line["size_wh"] == [96, 64]
    assert tree(".") == ["a.png"]


def test_a_folder_is_mirrored_by_several_workers(predict, detector):
    names = [f"in/{folder}{index}.jpg" for folder in ("", "x/", "x/y/") for index in range(3)]
    save(*names)
    Path("in/notes.txt").write_text("not a photo")
    predict("in", "-o", "out", "--threads", "2")
    assert tree("out") == sorted(name[3:-3] + "png" for name in names)
    for name in names:
        assert np.array_equal(load(f"out/{name[3:-3]}png"), detector.predict(name).mask)


def test_bad_files_stop_no_others(predict):
    save("in/a.jpg", "in/z.jpg")
    Path("in/cut.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:900])
    Path("in/empty.png").touch()
    Path("in/\x1b[2J.png").write_text("text")
    Path("in/link.png").symlink_to("nowhere")
    errors = predict("in", "absent.jpg", "-o", "out", status=1).stderr
    assert tree("out") == ["in/a.png", "in/z.png"]
    for cause in (
        "cut.jpg: truncated",
        "empty.png: empty",
        r"\x1b[2J.png: not a",
        "link.png: No such",
        "absent.jpg",
    ):
        assert cause in errors


def test_a_folder_without_photos_fails(predict):
    Path("in").mkdir()
    assert "no photos" in predict("in", "-o", "out", status=1).stderr


@pytest.mark.parametrize("arguments", ["files", "folders"])
def test_any_names_get_distinct_and_right_outputs(predict, detector, arguments):
    odd = [
        "a.jpg",
        "a.png",
        "A.PNG",
        "a.jpg.png",
        "猫 [b] %d'.jpg",
        "-x.png",
        "no suffix",
        "two\nlines.png",
    ]
    odd += [os.fsdecode(b"caf\xe9.jpg"), "l" * 251 + ".jpg", "l" * 251 + ".png"]
    names = [*(f"p/in/{name}" for name in odd), "q/in/a.jpg"]
    save(*names)
    inputs = names if arguments == "files" else ["p/in", "q/in", "p/in/a.jpg"]
    outputs = outputs_of(predict(*inputs, "-o", "out", "--json"))
    assert len({name.casefold() for name in tree("out")}) == len(names)
    for name in names:
        assert np.array_equal(load(outputs[name]), detector.predict(name).mask)


@pytest.mark.parametrize("out", ["in", "in/sub", "link"])
def test_no_input_is_overwritten_and_no_output_becomes_an_input(predict, out):
    names = ["in/a.jpg", "in/b.png", "in/sub/a.png", "in/in/b.png", "in/a.jpg.png"]
    save(*names)
    Path("link").symlink_to("in")
    before = [Path(name).read_bytes() for name in names]
    first = outputs_of(predict("in", "-o", out, "--json"))
    assert outputs_of(predict("in", "-o", out, "--json")) == first
    assert sorted(first) == sorted(names)
    assert [Path(name).read_bytes() for name in names] == before


def test_a_named_output_may_not_be_an_input(predict):
    save("a.png", "back.png", "b.jpg", "b.png")
    os.link("a.png", "same.png")
    for out in ("a.png", "same.png", "back.png"):
        failed = predict(
            "a.png", "-o", out, "--output", "composite", "--background", "back.png", status=1
        )
        assert "is an input" in failed.stderr
    predict("b.jpg", "-o", ".")
    for name, photo in (("a.png", 0), ("back.png", 1), ("b.png", 3)):
        assert np.array_equal(load(name), PHOTOS[photo])


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_resume_redoes_only_what_is_missing_or_stale(predict, suffix):
    save("in/a.png", "in/b.png", "in/c.png")

    def rewritten(*options):
        for path in Path("out").glob("*"):
            os.utime(path, (0, 0))
        predict("in", "-o", "out", "--format", suffix, "--resume", *options)
        return sorted(path.stem for path in Path("out").iterdir() if path.stat().st_mtime)

    assert rewritten() == ["a", "b", "c"]
    assert rewritten("--json") == []
    Path(f"out/a.{suffix}").unlink()
    save("in/c.png")
    assert rewritten() == ["a", "c"]
    assert rewritten("--output", "blur") == ["a", "b", "c"]


@pytest.mark.parametrize(
    "arguments",
    [
        "a.png",
        "a.png -o b.jpg --output cutout",
        "a.png -o out --format jpg --output cutout",
        "a.png -o b.mp4",
        "a.png -o -",
        "a.png -o out --aspect 0:1",
        "a.png -o out --threshold nan",
        "a.mp4 -o b.mp4 --output cutout",
        "a.mp4 -o b.png",
        "- -o b.mp4",
        "- -o b.mp4 --size 9",
        "- -o - --size 9x9 --json",
    ],
)
def test_malformed_calls(predict, arguments):
    assert "Error" in predict(*arguments.split(), status=2).stderr
    assert tree(".") == []


@pytest.mark.parametrize("suffix", CODECS)
def test_a_video_keeps_its_frames_order_and_rate(predict, suffix):
    name = os.fsdecode(b"caf\xe9 %d/in:1.mkv")
    save_video(name)
    out = Path(name).with_name(f"out{suffix}")
    lines = predict(name, "-o", out, "--output", "overlay", "--json").stdout.splitlines()
    assert [json.loads(line)["frame"] for line in lines] == list(range(8))
    video = open_video(out)
    blues = np.array(PHOTOS, float)[..., 2]
    likeness = [
        [np.corrcoef(f[..., 0].ravel(), b.ravel())[0, 1] for b in blues] for f in video.frames
    ]
    assert np.argmax(likeness, axis=1).tolist() == [0, 1, 2, 3] * 2
    assert video.fps == 12.5


def test_videos_and_photos_into_a_folder(predict):
    save("a.png")
    save_video("a.avi", 3)
    Path("bad.mp4").write_text("text")
    assert (
        "bad.mp4"
        in predict("bad.mp4", "a.avi", "a.png", "-o", "out", "--output", "crop", status=1).stderr
    )
    assert tree("out") == ["a.mp4", "a.png"]
    assert [frame.shape for frame in open_video("out/a.mp4").frames] == [(64, 64, 3)] * 3
    predict("a.avi", "-o", "cut", "--output", "cutout")
    assert [load(f"cut/{name}").shape for name in tree("cut")] == [(64, 96, 4)] * 3


def test_raw_frames_from_a_pipe_to_a_pipe(detector):
    frames = np.array(PHOTOS)[..., ::-1].tobytes()
    command = [*RAW, "--pix-fmt", "bgr24", "-o", "-"]
    done = subprocess.run(command, input=frames + b"more", capture_output=True)
    assert done.stdout == b"".join(detector.predict(photo).mask.tobytes() for photo in PHOTOS)
    assert done.returncode == 1
    assert b"ended 4 bytes into a frame" in done.stderr


@pytest.mark.parametrize(
    ("stop", "options", "status"), [(signal.SIGINT, [], 1), (signal.SIGTERM, ["--live"], 0)]
)
def test_stopping_leaves_a_playable_file(tmp_path, stop, options, status):
    with subprocess.Popen(
        [*RAW, "-o", tmp_path / "out.mp4", "--json", *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # A shell starts background jobs with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        for photo in PHOTOS:
            process.stdin.write(photo.tobytes())
            process.stdin.flush()
            assert process.stdout.readline()
        process.send_signal(stop)
        assert process.wait(60) == status
    assert tree(tmp_path) == ["out.mp4"]
    assert len(list(open_video(tmp_path / "out.mp4").frames)) >= (1 if options else 4)


def test_an_unplugged_camera_fails_and_keeps_the_recording(predict, monkeypatch):
    """A capture that ends stands for the camera: OpenCV reports both as a failed read."""
    save_video("clip.avi")
    real = cv2.VideoCapture
    monkeypatch.setattr(
        cv2, "VideoCapture", lambda s, *rest: real("clip.avi" if s == 0 else s, *rest)
    )
    assert "unplugged" in predict("0", "-o", "out.mp4", status=1).stderr
    assert list(open_video("out.mp4").frames)
