"""Fixtures for every comparison with a peer. The helpers are in harness.py."""

import os
import re
import time

import pytest

from harness import Nnl


@pytest.fixture
def nnl(tmp_path):
    """Runs nnl in the test's own folder, `tmp_path`."""
    return Nnl(tmp_path)


# These repeat a comparison on a larger checkpoint or a longer input.
LARGE = re.compile(r"test_whisper.*(\[base|ten_minutes)|test_filler\[(FacebookAI|google-bert)")


# These go first, in case time runs out.
FOREMOST = ("test_whisper.py", "test_onnx_conformance.py")


def pytest_runtest_setup():
    if time.time() > float(os.environ.get("DEADLINE", "inf")):
        pytest.skip("the time for this run is up")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in FOREMOST)
    for item in items:
        if LARGE.search(item.nodeid):
            item.add_marker(pytest.mark.large)
