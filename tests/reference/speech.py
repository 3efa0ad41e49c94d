"""Speech for the tests and benchmarks: recordings from Debian's pocketsphinx-testdata, and
sentences that espeak-ng speaks."""

import subprocess
from pathlib import Path

import soundfile
import soxr

RATE = 16000
RECORDINGS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))


def speak(path, voice, sentence):
    subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", path, sentence], check=True)
    return path


def sox(*arguments):
    """-R makes the dither the same on every run."""
    subprocess.run(["sox", "-R", *map(str, arguments)], check=True)


def waveform(path):
    """Returns a file's samples as Whisper takes them: mono, at 16 kHz."""
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    mono = samples.mean(axis=1)
    return mono if rate == RATE else soxr.resample(mono, rate, RATE)
