"""The Python example of the C API."""

import os
import subprocess
import sys
from pathlib import Path

from harness import BUILD

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/embedding/embed.py"


def embed(*arguments):
    return subprocess.run(
        [sys.executable, EXAMPLE, *arguments],
        env=os.environ | {"LD_LIBRARY_PATH": str(BUILD)},
        capture_output=True,
        text=True,
        check=False,
    )


def test_ctypes_example(nnl, tmp_path):
    source = "model = Linear(2, 2)\nmodel.weight, model.bias = [[1, 2], [3, 4]], 10\n"
    nnl("init", nnl.write(source), "-o", tmp_path / "m.db")
    assert embed(tmp_path / "m.db", "1", "0.5").stdout == "12.0 15.0\n"
    absent = embed(tmp_path / "absent.db", "1")
    assert absent.returncode == 1 and "absent.db" in absent.stderr
