"""Fixtures for every comparison with a peer. The helpers are in harness.py."""

import pytest

from harness import Nnl


@pytest.fixture
def nnl(tmp_path):
    """Runs nnl in the test's own folder, `tmp_path`."""
    return Nnl(tmp_path)
