"""What the benchmarks share: a row of the table, and their inputs."""

from dataclasses import dataclass
from functools import cached_property

from huggingface_hub import snapshot_download
from transformers import WhisperFeatureExtractor

import speech
from harness import MODEL_FILES, Nnl

TOLERANCE = 1e-3
LAYOUT = "{:<44} {:>14}   {:<15} {:>14} {:>7}   {:<8} {}"


@dataclass
class Row:
    """nnl's figure beside a peer's or a bound. A target is for the ratio of the two."""

    work: str
    ours: float
    against: str
    theirs: float
    unit: str
    at_least: float = None
    at_most: float = None

    def __str__(self):
        ratio = self.ours / self.theirs
        if self.at_least is not None:
            target, met = f">= {self.at_least:.2f}", ratio >= self.at_least
        elif self.at_most is None:
            target, met = "", None
        else:
            target, met = f"<= {self.at_most:.2f}", ratio <= self.at_most
        ours, theirs = (f"{figure:.2f} {self.unit}" for figure in (self.ours, self.theirs))
        verdict = {True: "met", False: "MISSED", None: ""}[met]
        return LAYOUT.format(self.work, ours, self.against, theirs, f"{ratio:.3f}", target, verdict)


class Inputs:
    """What the benchmarks share. Each part is made when it is first wanted."""

    audio = speech.RECORDINGS[0]

    def __init__(self, folder):
        self.folder = folder
        self.nnl = Nnl(folder)

    @cached_property
    def checkpoint(self):
        return snapshot_download("openai/whisper-tiny", allow_patterns=MODEL_FILES)

    @cached_property
    def whisper(self):
        self.nnl("import", self.checkpoint, "-o", "whisper.db")
        return self.folder / "whisper.db"

    @cached_property
    def mel(self):
        extract = WhisperFeatureExtractor.from_pretrained(self.checkpoint)
        samples = speech.waveform(self.audio)
        return extract(samples, sampling_rate=speech.RATE, return_tensors="np").input_features
