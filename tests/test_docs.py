"""The manual's code blocks run as they stand, but for those after a `not run` comment."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sodedge.images.read import read_photo
from sodedge.images.samples import sample_paths
from sodedge.images.video import video_writer

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [code for excused, kind, code in found if kind == language and not excused]


@pytest.fixture
def workspace(tmp_path, shared, small_dataset, u2netp_export):
    """What the pages take a reader to have."""
    photo = shutil.copy(sample_paths()[2], tmp_path / "photo.jpg")
    with video_writer(tmp_path / "clip.mp4", 30) as append:
        for _ in range(3):
            append(read_photo(photo).rgb)
    for folder in ("photos", "out"):
        shutil.copytree(u2netp_export[0] / folder, tmp_path / folder)
    links = {
        "ECSSD": small_dataset,
        "masks": small_dataset / "masks",
        "export": ROOT / "export",
        "u2netp.pth": shared / "u2netp/u2netp.pth",
        "u2netp.onnx": shared / "u2netp/u2netp.onnx",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    return tmp_path


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.stem}-{language}")
        for page in PAGES
        for language in ("python", "sh")
        if blocks(page, language)
    ],
)
def test_code_blocks_run(page, language, workspace):
    code = "\n".join(blocks(page, language))
    if "ffmpeg" in code and not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    for recipe in blocks(page, "toml"):
        if named := re.match(r"# (\S+\.toml)\n", recipe):
            (workspace / named[1]).write_text(recipe, encoding="utf-8")
    shell = [sys.executable] if language == "python" else ["bash", "-eo", "pipefail"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [*shell, "-c", code],
        cwd=workspace,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
