"""The onnx package's own cases. When more of them pass, run conformance_report.py."""

import pytest

from conformance import all_cases, run_cases
from conformance_report import MISSES, PAGE, misses, page


@pytest.fixture(scope="module")
def results():
    return run_cases(all_cases())


def test_no_answer_is_wrong(results):
    wrong = [f"{result.name}: {result.detail}" for result in results if result.state == "wrong"]
    assert not wrong, "\n\n".join(wrong)


def test_only_the_listed_cases_do_not_pass(results):
    assert set(misses(results).splitlines()) == set(MISSES.read_text().splitlines())


def test_the_page_is_current(results):
    assert page(results) == PAGE.read_text()
