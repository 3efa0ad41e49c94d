"""Small files that would grow past the limits, and formats that nnl names but cannot read."""

import gzip
import io
import struct
import subprocess
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from harness import PROGRAM

LOAD = "fn main(file: path) { print(load(file)) }"


def refusal(nnl, data):
    """The error, which must come within 1 GB of memory and 10 seconds of work."""
    (nnl.folder / "file").write_bytes(data)
    command = ["prlimit", "--as=1000000000", "--cpu=10", PROGRAM, "run", nnl.write(LOAD), "file"]
    done = subprocess.run(command, cwd=nnl.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_gzip(nnl, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert "unpacks to over 1 GB" in refusal(nnl, gzip.compress(bytes(1 << 22)) * 256)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["file", "script.nnl"]


def npz_that_declares(size):
    """One array of 4 MB, whose member claims to have `size` bytes."""
    array, archive = io.BytesIO(), io.BytesIO()
    np.save(array, np.zeros(1 << 20, np.float32))
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("x.npy", array.getvalue())
    data = bytearray(archive.getvalue())
    for size_at in [22, data.rindex(b"PK\1\2") + 24]:
        struct.pack_into("<I", data, size_at, size)
    return data


def test_zip(nnl):
    assert "unpacks to over 1 GB" in refusal(nnl, npz_that_declares(2_000_000_000))
    assert "x.npy" in refusal(nnl, npz_that_declares(1000))


LEGACY_START = b"\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."
LONG_TEXT = b"X" + struct.pack("<I", 1000) + b"a" * 1000
LARGE_DICT = b"}q\0(U\1aq\1" + b"h\1" * 400_000 + b"U\x0cparam_groupsN" * 2 + b"Nu"
PICKLES = {
    "steps": ((b"N" * 4_000_000 + b".") * 4, "over 10000000 steps"),
    "names": (LONG_TEXT + b"q\0" + b"h\0h\0\x93" * 2_000_000, "over 10000000 steps"),
    "bytes": (b"B" + struct.pack("<I", 10**8) + bytes(10**8), "over 100 MB"),
    "depth": (b"N.N." + b"N" + b"\x85" * 100_000 + b".].", "over 100 deep"),
    "repeats": (b"N.N." + LARGE_DICT + b"}(" + b"h\1h\0" * 200_000 + b"u.].", "past the limit"),
}


@pytest.mark.parametrize("case", PICKLES)
def test_pickle(nnl, case):
    data, message = PICKLES[case]
    assert message in refusal(nnl, LEGACY_START + data)


def test_safetensors_header_of_small_values(nnl):
    header = b'{"a":[' + b"[]," * 30_000_000 + b"[]]}"
    assert "an entry is too long" in refusal(nnl, struct.pack("<Q", len(header)) + header)


def small_image(kind, **options):
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, kind, **options)
    return bytearray(file.getvalue())


def test_png(nnl):
    data = small_image("PNG")
    struct.pack_into(">II", data, 16, 20000, 10001)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    assert "20000 by 10001 pixels, and the limit is" in refusal(nnl, data)


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg(nnl, progressive):
    data = small_image("JPEG", progressive=progressive)
    frame = data.index(b"\xff\xc2" if progressive else b"\xff\xc0")
    struct.pack_into(">HH", data, frame + 5, 65000, 65000)
    assert "65000 by 65000 pixels, and the limit is" in refusal(nnl, data)


def test_jpeg_scans(nnl):
    data = small_image("JPEG", progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    assert "500 scans" in refusal(nnl, data[:-2] + last_scan * 600 + data[-2:])


@pytest.mark.parametrize(
    ("start", "name", "advice"),
    [
        (b"\0\0\0\x20ftypM4A ", "M4A", "ffmpeg -i 'file' sound.wav"),
        (b"\x1a\x45\xdf\xa3\x01", "WebM", "ffmpeg -i 'file' sound.wav"),
        (b"\xff\xf1\x50\x80", "AAC", "ffmpeg -i 'file' sound.wav"),
        (b"\0\0\0\x18ftypheic", "HEIC", "heif-convert"),
        (b"\0\0\0\x1cftypavif", "AVIF", "heif-convert"),
        (b"\x89HDF\r\n\x1a\n", "HDF5", ".safetensors"),
        (b"GGUF\3\0\0\0", "GGUF", ".safetensors"),
        (b"PAR1\x15\4", "Parquet", "CSV"),
        (tarfile.TarInfo("a").tobuf(), "tar archive", "`tar`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_formats_are_named(nnl, start, name, advice):
    error = refusal(nnl, start + bytes(100))
    assert name in error and advice in error
