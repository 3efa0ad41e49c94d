# shellcheck shell=bash
# usage: _online.sh PAGE. Runs the blocks that need the hub or Python, for tests/reference/test_docs.py.
. "$ROOT/tests/docs/_blocks.sh"
run_page "$1" online
