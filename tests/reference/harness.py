"""What the comparisons with peers, and the benchmarks, use to run nnl and to judge its results."""

import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("B", "build")
PROGRAM = BUILD / "nnl"
MODEL_FILES = ["*.json", "*.txt", "model.safetensors"]


class Nnl:
    """Runs nnl in one folder. A run with an unexpected exit status fails, and shows its errors."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def __call__(self, *arguments):
        """Returns what `nnl ARGUMENTS` prints."""
        return self.run(arguments, status=0).stdout

    def fails(self, *arguments, status=1):
        """Returns the error text of `nnl ARGUMENTS`."""
        return self.run(arguments, status).stderr

    def script(self, source, *arguments, options=()):
        """Returns what `nnl run OPTIONS script.nnl ARGUMENTS` prints. Arrays go as .npy files."""
        return self("run", *options, self.write(source), *self.files(arguments))

    def call(self, model, path, *inputs, results=1, options=()):
        """Returns the array, or the list of `results` arrays, of `nnl call MODEL PATH INPUTS`."""
        outputs = [self.folder / f"output{i}.npy" for i in range(results)]
        for output in outputs:
            output.unlink(missing_ok=True)
        flags = [word for output in outputs for word in ("-o", output)]
        self("call", *options, model, path, *self.files(inputs), *flags)
        arrays = [np.load(output) for output in outputs]
        return arrays[0] if results == 1 else arrays

    def apply(self, source, *inputs, results=1, options=()):
        """As `call`, on the function `f` that the source defines."""
        return self.call(self.write(source), "f", *inputs, results=results, options=options)

    def write(self, source, name="script.nnl"):
        (self.folder / name).write_text(source, encoding="utf-8")
        return name

    def files(self, values):
        """Yields each value as an argument. An array or a tensor is saved, and named."""
        for i, value in enumerate(values):
            if hasattr(value, "shape"):
                np.save(self.folder / f"input{i}.npy", to_array(value))
                value = f"input{i}.npy"
            yield value

    def run(self, arguments, status):
        command = [str(word) for word in (PROGRAM, *arguments)]
        done = subprocess.run(
            command,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=900,
        )
        if done.returncode != status:
            raise AssertionError(
                f"{' '.join(command)}\nexited with {done.returncode}, not {status}\n{done.stderr}"
            )
        return done


def to_array(value):
    return value.detach().numpy() if hasattr(value, "detach") else np.asarray(value)


def assert_close(actual, expected, tolerance):
    """The shapes must be equal, NaNs and infinities must be in the same places, and no other
    difference may pass the tolerance, relative to the largest expected value."""
    actual, expected = (to_array(value).astype(np.float64) for value in (actual, expected))
    assert actual.shape == expected.shape, f"the shape is {actual.shape}, not {expected.shape}"
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


def download(repository, files=MODEL_FILES):
    """Returns the folder of a hub model's files. Skips the test if they cannot be had."""
    import pytest
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=files))
    except (OSError, errors.HfHubHTTPError) as error:
        pytest.skip(f"cannot download {repository}: {error}")
