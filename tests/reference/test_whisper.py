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
import soundfile
import torch
from safetensors.numpy import load_file
from transformers import (
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
    WhisperProcessor,
)

import speech
from harness import Nnl, assert_close, download

TOLERANCE = 1e-3
LANGUAGES = {"recording": "en", "stereo_flac": "en", "english": "en", "german": "de"}
# What transformers recommends for long recordings.
LONG_FORM = {
    "temperature": (0.0, 0.2, 0.4, 0.6, 0.8, 1.0),
    "compression_ratio_threshold": 1.35,
    "logprob_threshold": -1.0,
    "no_speech_threshold": 0.6,
}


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

    def greedy(self, mel, language, task="transcribe", **options):
        """Returns the tokens of the text, without the prompt and the end."""
        tokens = self.peer.generate(mel, language=language, task=task, **options)
        return [token for token in tokens[0].tolist() if token < self.peer.config.eos_token_id]

    def text(self, mel, language, **options):
        return self.processor.tokenizer.decode(self.greedy(mel, language, **options)).strip()

    def segments(self, audio, **options):
        """Returns the start, the end and the text of each, for English of any length."""
        samples = speech.waveform(audio)
        inputs = self.processor.feature_extractor(
            samples,
            sampling_rate=speech.RATE,
            max_length=max(len(samples), 30 * speech.RATE),
            return_attention_mask=True,
            return_tensors="pt",
        )
        torch.manual_seed(0)
        (segments,) = self.peer.generate(
            **inputs, language="en", return_timestamps=True, return_segments=True, **options
        )["segments"]
        return [
            (
                round(segment["start"].item(), 2),
                round(segment["end"].item(), 2),
                self.processor.decode(segment["tokens"], skip_special_tokens=True).strip(),
            )
            for segment in segments
        ]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Whisper("whisper-tiny", tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return Whisper("whisper-base", tmp_path_factory.mktemp("base"))


@pytest.fixture(params=["tiny", "base"])
def whisper(request):
    return request.getfixturevalue(request.param)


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


def test_mel_of_a_file(nnl, tiny, clips, clip):
    mel = nnl.call(tiny.file, "log_mel", clips[clip])
    assert_close(mel, tiny.mel(clips[clip]), TOLERANCE)


def test_mel_of_samples(nnl, tiny, clips):
    mel = nnl.call(tiny.file, "log_mel", speech.waveform(clips["german"]))
    assert_close(mel, tiny.mel(clips["german"]), TOLERANCE)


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
    options = ["--language", "en", "--temperature", 0]
    assert nnl("run", whisper.file, clips["german"], *options).strip() == expected


def test_translation(nnl, base, clips):
    expected = base.text(base.mel(clips["german"]), "de", task="translate")
    assert expected.lower().startswith("good morning")
    options = ["--task", "translate", "--temperature", 0]
    assert nnl("run", base.file, clips["german"], *options).strip() == expected


def test_a_prompt_gives_its_spelling(nnl, tiny, clips):
    prompt, mel = "Mister Jon Dashwud, of Norland.", tiny.mel(clips["recording"])
    ids = tiny.processor.get_prompt_ids(prompt, return_tensors="pt")
    expected = tiny.text(mel, "en", prompt_ids=ids)
    assert expected != tiny.text(mel, "en")
    assert nnl("run", tiny.file, clips["recording"], "--prompt", prompt).strip() == expected


def test_beam_search(nnl, tiny, clips):
    mel = tiny.mel(clips["german"])
    expected = tiny.text(mel, "de", num_beams=5, renormalize_logits=True)
    assert expected != tiny.text(mel, "de"), "the clip does not test what it is meant to"
    assert nnl("run", tiny.file, clips["german"], "--beam-size", 5).strip() == expected


@pytest.mark.parametrize("beams", [1, 3])
def test_timestamps(nnl, tiny, tmp_path, beams):
    audio = tmp_path / "joined.wav"
    speech.sox(*speech.RECORDINGS[:4], audio)
    options = {"num_beams": beams, "renormalize_logits": True}
    expected = tiny.segments(audio, **options)
    assert len(expected) > 2
    report = json.loads(nnl("run", tiny.file, audio, "--format", "json", "--beam-size", beams))
    assert report["language"] == "en"
    assert [(s["start"], s["end"], s["text"]) for s in report["segments"]] == expected


def test_a_failed_text_is_tried_at_the_next_temperature(nnl, tiny, clips):
    def text(*temperatures):
        flags = [word for value in temperatures for word in ("--temperature", value)]
        return nnl("run", tiny.file, clips["english"], *flags).strip()

    expected = tiny.text(tiny.mel(clips["english"]), "en")
    assert text(3) != expected
    assert text(3, 0) == expected


def test_silence_has_no_words_and_no_say_in_the_language(nnl, tiny, clips, tmp_path):
    hiss = np.random.default_rng(0).normal(0, 0.003, 40 * speech.RATE)
    soundfile.write(tmp_path / "hiss.wav", hiss, speech.RATE)
    assert nnl("run", tiny.file, "hiss.wav") == ""

    parts = [np.zeros(35 * speech.RATE), speech.waveform(clips["german"]), np.zeros(len(hiss))]
    soundfile.write(tmp_path / "late.wav", np.concatenate(parts), speech.RATE)
    report = json.loads(nnl("run", tiny.file, "late.wav", "--format", "json"))
    assert report["language"] == "de"
    assert report["segments"][0]["start"] == pytest.approx(35, abs=0.5)
    assert report["segments"][-1]["end"] < 37 + len(parts[1]) / speech.RATE


def assert_no_worse(text, peer_text, truth):
    allowance = max(2, len(speech.words(truth)) // 100)
    ours, theirs = speech.word_errors(text, truth), speech.word_errors(peer_text, truth)
    print(f"word errors: {ours}, and {theirs} by transformers, in {len(speech.words(truth))}")
    assert ours <= theirs + allowance


def test_word_errors_in_the_recordings(nnl, whisper):
    files = speech.RECORDINGS
    nnl("run", whisper.file, *files, "--output-dir", "texts")
    assert_no_worse(
        " ".join((nnl.folder / f"texts/{file.stem}.txt").read_text() for file in files),
        " ".join(whisper.text(whisper.mel(file), "en") for file in files),
        " ".join(map(speech.recorded_text, files)),
    )


def cues(srt):
    """Returns the start, the end and the text of each, and checks the layout."""
    clock = r"(\d\d):([0-5]\d):([0-5]\d,\d\d\d)"
    *blocks, rest = srt.split("\n\n")
    assert rest == ""
    for number, block in enumerate(blocks, 1):
        *fields, text = re.fullmatch(rf"{number}\n{clock} --> {clock}\n(\S.*)", block).groups()
        times = np.array([float(field.replace(",", ".")) for field in fields]).reshape(2, 3)
        yield *(times @ [3600, 60, 1]), text


def test_ten_minutes_with_gaps(nnl, tiny, tmp_path):
    audio = tmp_path / "long.wav"
    said = speech.medley(audio, 600)
    truth = " ".join(text for *_, text in said)
    peer_text = " ".join(text for *_, text in tiny.segments(audio, **LONG_FORM))
    assert_no_worse(nnl("run", tiny.file, audio), peer_text, truth)

    subtitles = list(cues(nnl("run", tiny.file, audio, "--format", "srt")))
    assert_no_worse(" ".join(text for *_, text in subtitles), peer_text, truth)
    before = 0
    for start, end, text in subtitles:
        assert before <= start < end <= 600, text
        assert any(start < last and first < end for first, last, _ in said), f"{text!r} in a gap"
        before = end


@pytest.mark.parametrize(("n_vocab", "n_mels"), [(51864, 80), (51866, 128)], ids=["en", "large-v3"])
@torch.inference_mode()
def test_other_layouts(nnl, tiny, clips, n_vocab, n_mels):
    """Small, random and f16. The marks come one id earlier in .en, and v3 has another language."""
    folder, is_english = nnl.folder / "checkpoint", n_vocab < 51865
    spec = json.loads((tiny.checkpoint / "tokenizer.json").read_text())
    vocab = {text: id for text, id in spec["model"]["vocab"].items() if id < 50257 - is_english}
    marks = [token["content"] for token in spec["added_tokens"]]
    if not is_english:
        marks.insert(marks.index("<|translate|>"), "<|yue|>")
    ids = {mark: id for id, mark in enumerate(marks, len(vocab))}
    spec["added_tokens"] = [spec["added_tokens"][0] | {"id": ids[m], "content": m} for m in marks]
    spec["model"]["vocab"], spec["post_processor"] = vocab, None

    torch.manual_seed(0)
    end = ids["<|endoftext|>"]
    sizes = {"d_model": 48, "encoder_layers": 2, "decoder_layers": 1, "max_target_positions": 12}
    ends = {f"{name}_token_id": end for name in ["pad", "bos", "eos"]}
    config = WhisperConfig(
        vocab_size=n_vocab, num_mel_bins=n_mels, begin_suppress_tokens=[], **sizes, **ends
    )
    config.init_std = 0.3
    peer = WhisperForConditionalGeneration(config).eval().half()
    peer.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    nnl("import", folder, "-o", "other.db")

    samples = speech.waveform(clips["recording"])
    extract = WhisperFeatureExtractor(feature_size=n_mels)
    mel = extract(samples, sampling_rate=speech.RATE, return_tensors="pt").input_features
    assert_close(nnl.call("other.db", "log_mel", samples), mel, TOLERANCE)

    language = "en" if is_english else "yue"
    names = ["startoftranscript", *([] if is_english else [language, "transcribe"]), "notimestamps"]
    prompt, tokens = [ids[f"<|{name}|>"] for name in names], []
    while len(prompt + tokens) < config.max_target_positions:
        logits = peer.float()(mel, decoder_input_ids=torch.tensor([prompt + tokens])).logits
        tokens.append(logits[0, -1, : end + 1].argmax().item())
    (nnl.folder / "language").write_text(language)
    assert nnl.call("other.db", "greedy", mel, "language").ravel().tolist() == tokens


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
