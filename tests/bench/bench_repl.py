"""The REPL."""

import os
import pty
import subprocess
import time

from common import Row
from harness import PROGRAM
from measure import in_turns


def seconds_to_prompt(model, environment):
    terminal, its_end = pty.openpty()
    start = time.perf_counter()
    child = subprocess.Popen(
        [PROGRAM, "repl", model], stdin=its_end, stdout=its_end, env=environment
    )
    os.close(its_end)
    screen = b""
    while not screen.endswith(b"nnl> "):
        screen += os.read(terminal, 4096)
    seconds = time.perf_counter() - start
    assert b"37,760,640 params" in screen, screen
    os.write(terminal, b":quit\n")
    child.wait()
    os.close(terminal)
    return seconds


def prompt(inputs):
    environment = os.environ | {"TERM": "xterm", "XDG_STATE_HOME": str(inputs.folder)}
    model = inputs.whisper
    (ours,) = in_turns(1, lambda _: {"ms": 1000 * seconds_to_prompt(model, environment)})
    yield Row("the REPL's prompt, whisper-tiny", ours["ms"], "bound", 100, "ms", at_most=1)


BENCHMARKS = [prompt]
