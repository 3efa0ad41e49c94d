"""A contestant that is a whole process, timed from its start to its end."""

import statistics
import subprocess
import tempfile
import time


class Process:
    """Its figures include the peak memory, and `output` is what it printed last.

    A child of Python would count Python's own memory in its peak, so `time` starts it.
    """

    def __init__(self, *command):
        self.command = [str(word) for word in command]
        self.output = None

    def __call__(self, runs):
        times, peaks = zip(*(self.run() for _ in range(runs)), strict=True)
        return {"median_ms": statistics.median(times), "megabytes": statistics.median(peaks)}

    def run(self):
        with tempfile.NamedTemporaryFile() as report:
            command = ["/usr/bin/time", "-f", "%M", "-o", report.name, *self.command]
            start = time.perf_counter()
            self.output = subprocess.check_output(command, text=True)
            return 1000 * (time.perf_counter() - start), int(report.read()) * 1024 / 1e6
