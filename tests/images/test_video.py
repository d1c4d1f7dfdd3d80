import io

import numpy as np
import pytest

from sodedge import SodEdgeError
from sodedge.images.video import open_video, raw_frames, video_writer

FRAMES = np.random.default_rng(0).integers(0, 256, (12, 33, 47, 3), np.uint8)


def write(path, frames=FRAMES):
    with video_writer(path, 25) as append:
        for frame in frames:
            append(frame)
    return path


def test_mkv_is_lossless_and_odd_sides_are_padded(tmp_path):
    frames = np.array(list(open_video(write(tmp_path / "a.mkv")).frames))
    assert frames.shape == (12, 34, 48, 3)
    assert np.array_equal(frames[:, :33, :47, ::-1], FRAMES)


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv", "webm"])
def test_a_truncated_video_is_refused(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(SodEdgeError, match="truncated"):
        open_video(path)


def test_damage_is_not_taken_for_the_end(tmp_path):
    path = write(tmp_path / "a.mp4")
    data = bytearray(path.read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    path.write_bytes(data)
    with pytest.raises(SodEdgeError, match="damaged at frame"):
        list(open_video(path).frames)


def test_only_files_are_opened(tmp_path):
    with pytest.raises(SodEdgeError, match="no such video file"):
        open_video(tmp_path / "absent.mp4")


def test_a_failure_before_the_first_frame_keeps_the_old_file(tmp_path):
    before = write(tmp_path / "a.mp4").read_bytes()
    with pytest.raises(SodEdgeError, match="no frames"):
        write(tmp_path / "a.mp4", [])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_change_of_size_is_an_error_and_keeps_the_frames_so_far(tmp_path):
    with pytest.raises(SodEdgeError, match="changed"):
        write(tmp_path / "a.mp4", [*FRAMES, FRAMES[0, :20]])
    assert len(list(open_video(tmp_path / "a.mp4").frames)) == 12


def test_raw_frames_survive_short_reads():
    class Trickle(io.BytesIO):
        def readinto(self, buffer):
            return super().readinto(buffer[:1000])

    assert np.array_equal(list(raw_frames(Trickle(FRAMES.tobytes()), (47, 33))), FRAMES)
