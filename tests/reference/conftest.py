"""Fixtures for every comparison with a peer. The helpers are in harness.py."""

import re

import pytest

from harness import Nnl


@pytest.fixture
def nnl(tmp_path):
    """Runs nnl in the test's own folder, `tmp_path`."""
    return Nnl(tmp_path)


# These repeat a comparison on a larger checkpoint or a longer input.
LARGE = re.compile(r"test_whisper.*(\[base|ten_minutes)|test_filler\[(FacebookAI|google-bert)")


def pytest_collection_modifyitems(items):
    for item in items:
        if LARGE.search(item.nodeid):
            item.add_marker(pytest.mark.large)
