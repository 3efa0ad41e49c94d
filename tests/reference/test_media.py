"""nnl reads images as Pillow does, and sound as soundfile does."""

import struct
import zlib

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageOps

READ_IMAGE = 'fn main(file: path, n: int) { save(read_image(file, n), "out.npy") }'
LOAD = 'fn main(file: path) { save(load(file, sample_rate = none), "out.npy") }'


def picture(mode):
    noise = np.random.default_rng(0).integers(0, 256, (5, 7, 4), dtype=np.uint8)
    image = Image.fromarray(noise).resize((37, 23), Image.Resampling.BILINEAR)
    return image.convert(mode) if "A" in mode else image.convert("RGB").convert(mode)


def read(nnl, name, channels=3):
    nnl.script(READ_IMAGE, name, channels)
    return np.load(nnl.folder / "out.npy")


def assert_as_pillow(nnl, name, tolerance=0):
    for channels, mode in [(1, "L"), (3, "RGB"), (4, "RGBA")]:
        upright = ImageOps.exif_transpose(Image.open(nnl.folder / name))
        expected = np.atleast_3d(upright.convert("RGBA").convert(mode)).transpose(2, 0, 1)
        actual = read(nnl, name, channels)
        assert actual.dtype == np.uint8 and actual.shape == expected.shape
        assert np.abs(actual.astype(int) - expected).max() <= tolerance


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_png(nnl, tmp_path, mode):
    picture(mode).save(tmp_path / "a.png", **({"transparency": 40} if mode == "P" else {}))
    assert_as_pillow(nnl, "a.png")


def test_png_of_16_bits_interlaced(nnl, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 65536, (11, 13, 3)).astype(">u2")
    passes = zip((0, 0, 4, 0, 2, 0, 1), (0, 4, 0, 2, 0, 1, 0), (8, 8, 8, 4, 4, 2, 2), strict=True)
    rows = []
    for (top, left, down), across in zip(passes, (8, 8, 4, 4, 2, 2, 1), strict=True):
        rows += [b"\0" + row.tobytes() for row in pixels[top::down, left::across]]
    header = b"IHDR" + struct.pack(">IIBBBBB", 13, 11, 16, 2, 0, 0, 1)
    file = b"\x89PNG\r\n\x1a\n"
    for chunk in [header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"]:
        file += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(file)
    assert_as_pillow(nnl, "a.png")

    Image.fromarray(pixels[..., 0].astype("u2")).save(tmp_path / "grey.png")
    np.testing.assert_array_equal(read(nnl, "grey.png", 1)[0], pixels[..., 0] >> 8)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg(nnl, tmp_path, mode, progressive):
    inks = Image.frombytes("CMYK", (37, 23), picture("RGBA").tobytes())
    (inks if mode == "CMYK" else picture(mode)).save(tmp_path / "a.jpg", progressive=progressive)
    assert_as_pillow(nnl, "a.jpg", tolerance=int(mode == "CMYK"))  # the inks' product is rounded


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(nnl, tmp_path, name, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({0x10F: "a camera", 0x112: orientation})
    picture("RGB").save(tmp_path / name, exif=exif)
    assert_as_pillow(nnl, name)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_cut_image(nnl, tmp_path, name):
    picture("RGB").save(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    assert "cut short" in nnl.fails("run", nnl.write(LOAD), name)


@pytest.mark.parametrize("kind", ["WebP", "GIF", "TIFF", "BMP"])
def test_other_images_are_named(nnl, tmp_path, kind):
    picture("RGB").save(tmp_path / "photo.jpg", kind)
    error = nnl.fails("run", nnl.write(LOAD), "photo.jpg")
    assert f"a {kind} image" in error and "ffmpeg -i 'photo.jpg'" in error


SOUNDS = [("WAV", depth) for depth in ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "DOUBLE", "ULAW"]]
SOUNDS += [("WAVEX", "FLOAT"), ("RF64", "PCM_16"), ("AIFF", "PCM_24"), ("FLAC", "PCM_16")]
SOUNDS += [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III")]


@pytest.mark.parametrize(("container", "encoding"), SOUNDS)
def test_sound(nnl, tmp_path, container, encoding):
    hertz = np.array([440, 660] if container == "MP3" else [220, 330, 440, 550, 660, 770])
    waves = 0.5 * np.sin(2 * np.pi * np.arange(12000)[:, None] * hertz / 48000)
    soundfile.write(tmp_path / "sound", waves, 48000, encoding, format=container)
    nnl.script(LOAD, "sound")
    expected = soundfile.read(tmp_path / "sound")[0].mean(axis=1)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-4)
