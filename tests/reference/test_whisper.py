"""models.whisper against transformers, stage by stage and from end to end."""

import contextlib
import json
import re
import sqlite3
import subprocess
from collections import Counter
from hashlib import sha256

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import speech
from harness import Nnl, assert_close, download

TOLERANCE = 1e-3
LANGUAGES = {"recording": "en", "stereo_flac": "en", "english": "en", "german": "de"}


class Whisper:
    """One checkpoint, imported by nnl and loaded by transformers."""

    def __init__(self, name, folder):
        self.checkpoint = download(f"openai/{name}")
        self.file = folder / f"{name}.db"
        Nnl(folder)("import", f"hf:openai/{name}", "-o", self.file)
        self.processor = WhisperProcessor.from_pretrained(self.checkpoint)
        self.peer = WhisperForConditionalGeneration.from_pretrained(self.checkpoint).eval()

    def mel(self, audio):
        features = self.processor.feature_extractor(
            speech.waveform(audio), sampling_rate=speech.RATE, return_tensors="pt"
        )
        return features.input_features

    def language(self, mel):
        token = self.peer.detect_language(mel).item()
        return self.processor.tokenizer.convert_ids_to_tokens(token).strip("<|>")

    def prompt(self, language):
        names = ["startoftranscript", language, "transcribe", "notimestamps"]
        return self.processor.tokenizer.convert_tokens_to_ids([f"<|{name}|>" for name in names])

    def greedy(self, mel, language):
        """Returns the tokens of the text, without the prompt and the end."""
        tokens = self.peer.generate(
            mel, language=language, task="transcribe", do_sample=False, num_beams=1
        )
        return [token for token in tokens[0].tolist() if token < self.peer.config.eos_token_id]

    def text(self, mel, language):
        return self.processor.tokenizer.decode(self.greedy(mel, language)).strip()


@pytest.fixture(scope="module", params=["whisper-tiny", "whisper-base"])
def whisper(request, tmp_path_factory):
    return Whisper(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    flac = folder / "stereo.flac"
    speech.sox(speech.RECORDINGS[3], "-r", 44100, flac, "remix", "1v0.9", "1v0.4")
    english = "The weather is very nice today, so we are going to the park."
    german = "Guten Morgen. Das Wetter ist heute sehr schön, und wir gehen in die Stadt."
    return {
        "recording": speech.RECORDINGS[0],
        "stereo_flac": flac,
        "english": speech.speak(folder / "english.wav", "en-us", english),
        "german": speech.speak(folder / "german.wav", "de", german),
    }


@pytest.fixture(params=LANGUAGES)
def clip(request):
    return request.param


def test_mel_of_a_file(nnl, whisper, clips, clip):
    mel = nnl.call(whisper.file, "log_mel", clips[clip])
    assert_close(mel, whisper.mel(clips[clip]), TOLERANCE)


def test_mel_of_samples(nnl, whisper, clips):
    mel = nnl.call(whisper.file, "log_mel", speech.waveform(clips["german"]))
    assert_close(mel, whisper.mel(clips["german"]), TOLERANCE)


@pytest.mark.parametrize("options", [[], ["--no-fuse"]], ids=["fused", "plain"])
@torch.inference_mode()
def test_encoder(nnl, whisper, clips, options):
    mel = whisper.mel(clips["recording"])
    expected = whisper.peer.model.encoder(mel).last_hidden_state
    assert_close(nnl.call(whisper.file, "encoder", mel, options=options), expected, TOLERANCE)


@torch.inference_mode()
def test_logits(nnl, whisper, clips):
    mel = whisper.mel(clips["recording"])
    tokens = torch.tensor([whisper.prompt("en") + whisper.greedy(mel, "en")])
    expected = whisper.peer(mel, decoder_input_ids=tokens).logits
    assert_close(nnl.call(whisper.file, ".", mel, tokens), expected, TOLERANCE)


def test_language_tokens_and_text(nnl, whisper, clips, clip):
    mel = whisper.mel(clips[clip])
    language = whisper.language(mel)
    assert language == LANGUAGES[clip], "the clip does not test what it is meant to"
    assert nnl("call", whisper.file, "detect_language", *nnl.files([mel])).strip() == language

    tokens = whisper.greedy(mel, language)
    assert len(tokens) > 5
    assert nnl.call(whisper.file, "greedy", mel).ravel().tolist() == tokens
    text = whisper.processor.tokenizer.decode(tokens).strip()
    assert nnl("run", whisper.file, clips[clip]).strip() == text


def test_a_given_language_wins(nnl, whisper, clips):
    mel = whisper.mel(clips["german"])
    expected = whisper.text(mel, "en")
    assert expected != whisper.text(mel, "de")
    assert nnl("run", whisper.file, clips["german"], "--language", "en").strip() == expected


def test_long_audio_is_heard_to_its_end(nnl, whisper, clips, tmp_path):
    audio, ending = tmp_path / "long.wav", tmp_path / "ending.wav"
    speech.sox(clips["english"], "-r", speech.RATE, ending)
    speech.sox(*speech.RECORDINGS, *speech.RECORDINGS[:2], ending, audio)
    assert len(speech.waveform(audio)) > 35 * speech.RATE

    words = " ".join(re.findall(r"[a-z]+", nnl("run", whisper.file, audio).lower()))
    assert "leisure to consider" in words[:80]
    assert "still more respectable" in words
    assert words.count("young man") == 2  # the second time comes after 30 s
    assert words.endswith("going to the park")


def fingerprint(array):
    return array.shape, sha256(array.tobytes()).hexdigest()


def stored_params(file):
    """Returns the params by path, read through the public views."""
    params = {}
    with contextlib.closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as db:
        rows = db.execute(
            "SELECT path, shape, encoding FROM tensors WHERE role = 'param' AND tied_to IS NULL"
        )
        for path, shape, encoding in rows.fetchall():
            assert encoding == "f32"
            chunks = db.execute(
                "SELECT data FROM tensor_chunks WHERE path = ? ORDER BY seq", [path]
            )
            data = b"".join(chunk for (chunk,) in chunks)
            params[path] = np.frombuffer(data, "<f4").reshape(json.loads(shape))
    return params


def stock_sqlite(file, query):
    return json.loads(subprocess.check_output(["sqlite3", "-json", file, query]))


def test_params_are_the_checkpoints_tensors(whisper):
    tensors = load_file(whisper.checkpoint / "model.safetensors").values()
    params = stored_params(whisper.file).values()
    assert Counter(map(fingerprint, params)) == Counter(map(fingerprint, tensors))
    root = stock_sqlite(whisper.file, "SELECT n_params FROM modules WHERE path = ''")
    assert root == [{"n_params": sum(tensor.size for tensor in tensors)}]


def test_statistics_match_numpy(whisper):
    query = "SELECT path, size, min, max, mean, std, l2, zeros, nans, infs FROM tensors"
    rows = {row.pop("path"): row for row in stock_sqlite(whisper.file, query)}
    params = stored_params(whisper.file)
    assert params
    for path, param in params.items():
        values = param.astype(np.float64).ravel()
        expected = {
            "size": values.size,
            "min": values.min(),
            "max": values.max(),
            "mean": values.mean(),
            "std": values.std(),
            "l2": np.linalg.norm(values),
            "zeros": np.count_nonzero(values == 0),
            "nans": np.isnan(values).sum(),
            "infs": np.isinf(values).sum(),
        }
        assert rows[path] == pytest.approx(expected, rel=1e-9, abs=1e-12), path
