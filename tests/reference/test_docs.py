"""The blocks of the README and the docs that need the hub or Python. tests/cli/docs.sh runs the
rest, and test_comparing.py and test_sql.py have the two pages that are left out here."""

import os
import re
import subprocess

import pytest

from harness import PROGRAM, ROOT, download

# These name several models, or large ones.
LARGE = {"bert.md", "models.md", "quantizing.md", "vision.md", "whisper.md"}


def pages():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        if page.name not in ("comparing.md", "recipes.md", "reference.md"):
            marks = [pytest.mark.large] if page.name in LARGE else []
            yield pytest.param(page, marks=marks, id=page.name)


@pytest.mark.parametrize("page", list(pages()))
def test_blocks(page, tmp_path):
    code = "".join(page.read_text(encoding="utf-8").split("```")[1::2])
    for name in ["openai/whisper-tiny", *re.findall(r"hf:([\w.-]+/[\w.-]+)", code)]:
        download(name, ["config.json"])
    results = tmp_path / "results"
    results.touch()
    setting = {
        "ROOT": ROOT,
        "BUILD": PROGRAM.parent,
        "SCRATCH": tmp_path,
        "RESULTS": results,
        "NNL_CACHE": tmp_path / "cache",
        "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}",
    }
    done = subprocess.run(
        ["bash", ROOT / "tests/docs/_online.sh", page.relative_to(ROOT)],
        cwd=tmp_path,
        env=os.environ | {name: str(value) for name, value in setting.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0 and "failed" not in results.read_text(), done.stdout + done.stderr
