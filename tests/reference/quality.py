"""What an encoding costs a model, for test_quantize.py and bench_quantize.py."""

import speech

TEXT = "/usr/share/common-licenses/GPL-3"  # of Debian's base-files
PERPLEXITY = """
use "FILE"

fn main(text: path, windows: int) {
  ids = tensor(model.tokenizer.encode(read_text(text))[:windows * 256]).reshape([windows, 256])
  losses = [cross_entropy(model(row[none, :-1])[0], row[1:]).item() for row in ids]
  print(exp(sum(losses) / windows))
}
"""


def quantized(nnl, file, encoding):
    nnl("quantize", file, "-o", f"{encoding}.db", "--to", encoding, "--force")
    return f"{encoding}.db"


def perplexity(nnl, file, windows):
    """On the start of TEXT, in windows of 256 tokens."""
    return float(nnl.script(PERPLEXITY.replace("FILE", str(file)), TEXT, windows))


def word_error_rate(nnl, file):
    """On the LibriVox clips, in percent."""
    truths = {clip: speech.recorded_text(clip) for clip in speech.RECORDINGS}
    errors = sum(speech.word_errors(nnl("run", file, clip), text) for clip, text in truths.items())
    return 100 * errors / sum(len(speech.words(text)) for text in truths.values())
