import json
import random
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from ai_edge_litert.tools import flatbuffer_utils

from sodedge import Detector, ModelError
from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.checksum import seal, verify
from sodedge.runtime.feed import Feed
from sodedge.runtime.formats import FORMATS, member_files
from sodedge.weights import shipped_file

CARD = ModelCard("tiny", "fp32", Feed((8, 8)))


@pytest.fixture(params=FORMATS)
def sealed(request, tmp_path, openvino_pairs, tiny_onnx):
    """A model of each format that a test may damage."""
    if request.param == "onnx":
        path = tiny_onnx(card=CARD)
    elif request.param == "openvino":
        path = shutil.copytree(openvino_pairs, tmp_path / "ir") / "nano-int8.xml"
    else:
        path = tmp_path / "nano.tflite"
        model = flatbuffer_utils.read_model(str(shipped_file("nano", "int8", ".tflite")))
        entry = next(entry for entry in model.metadata if entry.name == CARD_KEY.encode())
        card = ModelCard.from_json(bytes(model.buffers[entry.buffer].data).decode())
        model.buffers[entry.buffer].data = np.frombuffer(card.to_json().encode(), np.uint8)
        flatbuffer_utils.write_model(model, str(path))
    seal(path)
    return path


def test_a_sealed_file_runs_and_any_changed_byte_is_found(sealed):
    Detector(sealed, threads=1)
    seeded = random.Random(0)
    for member in member_files(sealed):
        whole = member.read_bytes()
        field = whole.find(b"crc32:")
        for at in seeded.sample(range(len(whole)), 10):
            if field > 0 and -45 < at - field < 32:  # Without its checksum, a file is not checked.
                continue
            member.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
            with pytest.raises(ModelError, match="checksum"):
                Detector(sealed, threads=1)
        member.write_bytes(whole)


def test_a_file_that_a_tool_rewrote_is_not_held_to_the_checksum(tiny_onnx):
    path = tiny_onnx(card=CARD)
    seal(path)
    card = onnx.load(path).metadata_props[0].value
    rewritten = tiny_onnx(card=card, gains=(1 / 255, 2), name="rewritten.onnx")
    verify(rewritten)
    assert Detector(rewritten, threads=1).card == CARD


def test_broken_files_are_errors_and_never_crashes(python, tmp_path, openvino_pairs):
    seeded, cases = random.Random(1), []
    graph, tflite = (shipped_file("nano", "int8", suffix) for suffix in (".onnx", ".tflite"))
    for source in (graph, tflite, openvino_pairs / "nano-int8.xml"):
        for member in member_files(source):
            whole = member.read_bytes()
            damages = [b"", whole[:7], whole[: len(whole) // 2], seeded.randbytes(4096)]
            damages += [b"version https://git-lfs.github.com/spec/v1\n", None]
            damages += [whole[: seeded.randrange(len(whole) * 9 // 10)] for _ in range(3)]
            damages += [(tflite if source == graph else graph).read_bytes()[:100_000]]
            for content in damages:
                folder = tmp_path / str(len(cases))
                folder.mkdir()
                for each in member_files(source):
                    if each != member:
                        shutil.copy(each, folder)
                    elif content is not None:
                        (folder / each.name).write_bytes(content)
                readers = next(f.backends for f in FORMATS.values() if f.suffix == source.suffix)
                cases += [(str(folder / source.name), backend) for backend in readers]
    program = """
import json, sys
from sodedge import Detector, ModelError

for path, backend in json.loads(sys.argv[1]):
    try:
        Detector(path, backend, threads=1)
        print("loaded", path, backend)
    except ModelError as error:
        print("refused" if "nano-int8" in str(error) else error)
"""
    assert python(program, json.dumps(cases)).splitlines() == ["refused"] * len(cases)


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ("{", "card is damaged"),
        ('{"version": 1}', "card is damaged"),
        (CARD.to_json().replace('"version": 1', '"version": 2'), "upgrade sodedge"),
        (CARD.to_json().replace("probability", "probabilitx"), "card is damaged"),
        (CARD.to_json().replace("nhwc", "hwc"), "card is damaged"),
        (replace(CARD, feed=Feed((16, 8))), "expected one input of shape"),
        (replace(CARD, feed=Feed((8, 8), output_index=3)), "damaged"),
    ],
)
def test_a_bad_card_is_named(card, message, tiny_onnx):
    with pytest.raises(ModelError, match=message):
        Detector(tiny_onnx(card=card), threads=1)


def test_nan_is_an_error_and_not_an_empty_mask(tiny_onnx):
    detector = Detector(tiny_onnx(card=CARD, gains=(np.nan,)), threads=1)
    with pytest.raises(ModelError, match="NaN"):
        detector.predict(np.zeros((8, 8, 3), np.uint8))


def test_a_backend_that_cannot_read_the_format_is_named(tiny_onnx):
    with pytest.raises(ModelError, match="litert cannot run"):
        Detector(tiny_onnx(card=CARD), backend="litert")
