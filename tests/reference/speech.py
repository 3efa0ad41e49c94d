"""Speech for the tests and benchmarks: recordings from Debian's pocketsphinx-testdata, and
sentences that espeak-ng speaks."""

import random
import re
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 16000
RECORDINGS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))
SENTENCES = [
    "The weather is very nice today, so we are going to the park.",
    "Please close the window before you leave the house.",
    "My brother works in a small shop near the river.",
    "We waited at the station, but the train never came.",
    "She opened the letter and began to read it slowly.",
    "The children were playing in the garden after school.",
    "It is important to drink enough water in the summer.",
    "He could not remember where he had left his keys.",
    "The doctor said that everything would be better next week.",
    "They decided to travel across the country by car.",
    "Nobody knew the answer to the last question.",
    "Our teacher told us a story about an old king.",
    "There is a beautiful picture on the kitchen wall.",
    "I would like to have a cup of coffee with my breakfast.",
    "The company will open a new office in the city.",
]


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


def words(text):
    """As they are compared: without case or punctuation, and with the LibriVox clips' spelling."""
    return ["mister" if word == "mr" else word for word in re.findall(r"[\w']+", text.lower())]


def word_errors(text, truth):
    """The fewest words to replace, add or drop to make one text the other."""
    heard = words(text)
    costs = list(range(len(heard) + 1))
    for i, said in enumerate(words(truth), 1):
        before, costs = costs, [i]
        for j, word in enumerate(heard):
            costs.append(min(before[j] + (word != said), before[j + 1] + 1, costs[j] + 1))
    return costs[-1]


def recorded_text(recording):
    lines = (recording.parent / "transcription").read_text()
    return re.search(rf"<s> (.*) </s> \({recording.stem}\)", lines)[1]


def medley(path, seconds, seed=0, is_fluent=False):
    """Writes recordings and spoken sentences in a shuffled order, with gaps of up to 40 seconds,
    or if it `is_fluent` of half a second. Returns the start, the end and the text of each."""
    clips = [(waveform(file), recorded_text(file)) for file in RECORDINGS]
    clips += [(waveform(speak(path, "en-us", text)), text) for text in SENTENCES]
    chance = random.Random(seed)
    samples, said, start = np.zeros(seconds * RATE, np.float32), [], 0
    while True:
        for clip, text in chance.sample(clips, len(clips)):
            end = start + len(clip)
            if end > len(samples):
                soundfile.write(path, samples, RATE)
                return said
            samples[start:end] = clip
            said.append((start / RATE, end / RATE, text))
            gap = 40 if len(said) % 30 == 0 else chance.choice([0.2, 0.3, 0.5, 0.8, 1, 2, 5])
            start = end + int((min(gap, 0.5) if is_fluent else gap) * RATE)
