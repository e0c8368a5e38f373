"""JPEG and PNG files against Pillow, and the resizing that an input pipeline does."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import plait
from plait.data import Dataset
from plait.io import decode_image, encode_jpeg, encode_png, read_file


def picture(height=19, width=26, mode="RGB"):
    pixels = np.random.default_rng(height).integers(0, 256, (4, 4, 4), "uint8")
    image = Image.fromarray(pixels).resize((width, height))
    return (image if "A" in mode else image.convert("RGB")).convert(mode)


def saved(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def pillow(data, mode):
    return np.atleast_3d(Image.open(io.BytesIO(data)).convert(mode))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_a_png_has_pillows_pixels(mode):
    data = saved(picture(mode=mode), "png")
    for channels, wanted in ((3, "RGB"), (4, "RGBA"), (0, {"1": "L", "P": "RGB"}.get(mode, mode))):
        np.testing.assert_array_equal(decode_image(data, channels), pillow(data, wanted))


@pytest.mark.parametrize("options", [{}, {"progressive": True, "subsampling": 0}])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_has_pillows_pixels(mode, options):
    data = saved(picture(mode=mode), "jpeg", **options)
    # The two round the product of inks differently.
    np.testing.assert_allclose(decode_image(data, 3), pillow(data, "RGB"), atol=mode == "CMYK")


def noise(mode):
    """Its file is long enough for plait's own reader of the Huffman codes."""
    rng = np.random.default_rng(0)
    pixels = (
        np.asarray(picture(211, 300)) + rng.normal(size=(211, 300, 3)) * np.arange(300)[:, None]
    )
    return Image.fromarray(pixels.clip(0, 255).astype("uint8")).convert(mode)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimize": True, "quality": 100, "subsampling": 0},
        {"restart_marker_blocks": 3, "subsampling": 1},
    ],
)
def test_a_long_jpeg_has_pillows_pixels_also_when_damaged(mode, options, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.MAXBLOCK", 1 << 20)
    data, rng = saved(noise(mode), "jpeg", **options), np.random.default_rng(0)
    assert len(data) > 20_000
    np.testing.assert_array_equal(decode_image(data, 3), pillow(data, "RGB"))
    # Bytes after the scan, and a comment there, which only libjpeg's own reader passes.
    for end in (b"\0\0\xff\xd9", b"\xff\xfe\0\2\xff\xd9"):
        np.testing.assert_array_equal(decode_image(data[:-2] + end, 3), pillow(data, "RGB"))
    for at in rng.integers(1000, len(data) - 2, 15):
        mutated = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        try:
            ours = decode_image(mutated, 3)
        except ValueError as error:
            assert "corrupt near byte" in str(error)
        else:
            np.testing.assert_array_equal(ours, pillow(mutated, "RGB"))


def test_pillow_reads_what_is_encoded():
    pixels = np.asarray(picture(64, 64))

    def as_bytes(x):
        return x.item().encode("utf-8", "surrogateescape")

    np.testing.assert_array_equal(pillow(as_bytes(encode_png(pixels)), "RGB"), pixels)
    theirs = saved(Image.fromarray(pixels), "jpeg", quality=80)
    ours = as_bytes(encode_jpeg(pixels, 80))
    np.testing.assert_array_equal(pillow(ours, "RGB"), pillow(theirs, "RGB"))
    deep = pixels.astype("uint16") * 255
    np.testing.assert_array_equal(decode_image(encode_png(deep), dtype="uint16"), deep)


@pytest.mark.parametrize("format", ["jpeg", "png"])
def test_a_damaged_image_is_refused_or_keeps_to_its_header(format):
    data, rng = saved(picture(), format), np.random.default_rng(0)
    for length in range(8, len(data) - 20, 7):
        with pytest.raises(ValueError, match=f"truncated: it ends after {length} bytes"):
            decode_image(data[:length])
    refused = 0
    for at in rng.integers(200, len(data), 300):
        try:
            mutated = data[:at] + bytes([data[at] ^ 255]) + data[at + 1 :]
            assert decode_image(mutated).shape == (19, 26, 3)
        except ValueError as error:
            refused += "near byte" in str(error)
    assert refused > 20


def test_an_error_in_a_pipeline_names_the_file(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(picture(), "jpeg"))
    (tmp_path / "b.jpg").write_bytes(saved(picture(), "jpeg")[:-40])
    (tmp_path / "c.jpg").write_bytes(saved(picture(), "gif"))
    files = Dataset.list_files(tmp_path / "*", shuffle=False)
    for skipped, cause in enumerate(["b.jpg: the JPEG is truncated", "c.jpg: .* GIF"], 1):
        with pytest.raises(ValueError, match=cause):
            list(files.skip(skipped).map(read_file).map(decode_image, 2))
    assert len(list(files.map(lambda x: decode_image(read_file(x)), 2).ignore_errors())) == 1


def test_an_image_that_the_trace_is_not_right_for_is_computed_eagerly():
    def upright(data):
        image = decode_image(data, 3)
        if image.shape[0] > image.shape[1]:
            image = plait.swapaxes(image, 0, 1)
        return plait.image.resize(image, (2, 3)), plait.data.random_key()

    def results(*sizes):
        files = Dataset.from_tensor_slices([saved(picture(*size), "png") for size in sizes])
        return next(iter(files.map(upright, 2, seed=0).batch(9)))

    with pytest.warns(plait.EagerWarning, match="some elements eagerly"):
        images, keys = results((4, 4), (9, 5), (5, 9))
    tall = np.asarray(picture(9, 5), "float32").swapaxes(0, 1)
    np.testing.assert_array_equal(images[1], plait.image.resize(tall, (2, 3)))
    assert keys.tolist() == results((4, 4), (4, 4), (4, 4))[1].tolist()


def test_too_many_pixels_are_refused_from_the_header():
    png, jpeg = saved(picture(), "png"), saved(picture(), "jpeg")
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + png[24:29]
    at = jpeg.index(b"\xff\xc0") + 5
    for data in (
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
        jpeg[:at] + struct.pack(">HH", 60000, 60000) + jpeg[at + 4 :],
    ):
        with pytest.raises(ValueError, match="60000 by 60000 pixels, and the limit is"):
            decode_image(data)


@pytest.mark.cpu_only
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_one_trace_resizes_every_size_to_the_bits_of_the_composed_ops(mode):
    sizes = np.random.default_rng(0).integers(1, 40, (20, 2)).tolist()
    files = [saved(picture(*size, mode), "png") for size in sizes]
    before = plait.stats().traces
    resized = list(
        Dataset.from_tensor_slices(files).map(
            lambda x: plait.image.resize(decode_image(x), (9, 14)), 2
        )
    )
    assert plait.stats().traces == before + 1
    for data, ours in zip(files, resized, strict=True):
        composed = plait.image.resize(pillow(data, mode).astype("float32"), (9, 14))
        np.testing.assert_array_equal(ours, composed)
