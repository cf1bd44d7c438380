import io
import struct
import sys
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import minimal_dataset as md
from minimal_dataset import _pillow
from minimal_dataset import transforms as T
from support.pictures import assert_equal, draw, encode, in_c, pillow_decode, to_tensor

ORIENTATION = 0x0112

ENCODINGS = {
    "JPEG 4:4:4": ("RGB", "JPEG", {"subsampling": "4:4:4"}),
    "JPEG 4:2:2": ("RGB", "JPEG", {"subsampling": "4:2:2"}),
    "JPEG 4:2:0": ("RGB", "JPEG", {"subsampling": "4:2:0"}),
    "JPEG progressive": ("RGB", "JPEG", {"progressive": True}),
    "JPEG restart markers": ("RGB", "JPEG", {"restart_marker_blocks": 3}),
    "JPEG stored as RGB": ("RGB", "JPEG", {"keep_rgb": True}),
    "JPEG grey": ("L", "JPEG", {}),
    "JPEG CMYK": ("CMYK", "JPEG", {}),
    "PNG": ("RGB", "PNG", {}),
    "PNG palette with transparency": ("P", "PNG", {"transparency": 3}),
    "PNG 1-bit": ("1", "PNG", {}),
    "PNG grey with alpha": ("LA", "PNG", {}),
    "PNG alpha": ("RGBA", "PNG", {}),
    "WebP": ("RGB", "WEBP", {}),
    "WebP lossless with alpha": ("RGBA", "WEBP", {"lossless": True}),
    "WebP animated": ("RGB", "WEBP", {"save_all": True, "append_images": [draw(seed=1)]}),
    "BMP": ("RGB", "BMP", {}),
    "GIF": ("P", "GIF", {}),
    "TIFF": ("CMYK", "TIFF", {}),
    "PPM": ("RGB", "PPM", {}),
}


def encoded_as(name):
    mode, kind, options = ENCODINGS[name]
    image = draw().convert(mode)
    if "A" in mode:
        image.putalpha(draw(seed=2).convert("L"))
    return encode(image, kind, **options)


def assert_decodes_to(data, expected, **options):
    """Whole, and in random crops, which decode less."""
    expected = to_tensor(expected)
    assert_equal(in_c(None, **options)(data), expected)
    height, width = expected.shape[1:]
    y, x = np.mgrid[:height, :width]
    places = encode(
        Image.fromarray(np.stack([x % 256, y % 256, x // 256 * 16 + y // 256], -1).astype("u1")),
        "BMP",
    )
    for key, share in enumerate([2, 3, 7, 50]):
        rows, columns = max(height // share, 1), max(width // share, 1)
        crop = in_c(T.RandomCrop((rows, columns)), **options)
        left, top, high = crop(places, key)[:, 0, 0].tolist()
        left, top = left + high // 16 * 256, top + high % 16 * 256
        assert_equal(crop(data, key), expected[:, top : top + rows, left : left + columns])


def first_sample(tmp_path, data, transform=None, name="picture.JPEG"):
    (tmp_path / "class").mkdir(exist_ok=True)
    (tmp_path / "class" / name).write_bytes(data)
    return md.ImageFolder(tmp_path, transform)[0][0]


@pytest.mark.parametrize("name", ENCODINGS)
def test_each_encoding_gives_pillows_rgb(name):
    data = encoded_as(name)
    assert_decodes_to(data, pillow_decode(data))


def test_ycck_jpeg_gives_pillows_rgb():
    data = bytearray(encoded_as("JPEG CMYK"))
    data[data.index(b"Adobe") + 11] = 2  # the colour transform
    assert pillow_decode(data) != pillow_decode(encoded_as("JPEG CMYK"))
    assert_decodes_to(bytes(data), pillow_decode(data))


@pytest.mark.parametrize("sampling", [0x12, 0x41, 0x14, 0x22])
def test_odd_sampling_gives_pillows_rgb(sampling):
    """Four blocks of luma to an MCU, or two, can be declared to lie in another shape."""
    made = "4:2:2" if sampling == 0x12 else "4:2:0"
    data = bytearray(encode(draw(64, 64), "JPEG", subsampling=made))
    data[data.index(b"\xff\xc0") + 11] = sampling
    assert_decodes_to(bytes(data), pillow_decode(data))


@pytest.mark.parametrize("name", ["PNG", "WebP", "BMP"])
def test_content_decides_and_not_the_name(tmp_path, name):
    data = encoded_as(name)
    assert_equal(first_sample(tmp_path, data), pillow_decode(data))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_16_bit_grey_gives_the_high_byte(kind):
    values = np.random.default_rng(0).integers(0, 1 << 16, (20, 30), dtype=np.uint16)
    expected = torch.from_numpy((values >> 8).astype(np.uint8)).expand(3, -1, -1)
    assert_decodes_to(encode(Image.fromarray(values), kind), expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_applies_only_when_asked_for(picture, kind, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    data = encode(picture, kind, exif=exif)
    assert_equal(in_c(None)(data), pillow_decode(data))
    assert_decodes_to(data, ImageOps.exif_transpose(Image.open(io.BytesIO(data))), exif_rotate=True)


@pytest.mark.parametrize(
    "exif", [b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff\x01", b"junk"]
)
def test_broken_exif_is_never_fatal(picture, exif):
    data = encode(picture, "JPEG", exif=b"Exif\0\0" + exif)
    assert_equal(in_c(None, exif_rotate=True)(data), pillow_decode(data))


def test_a_96_megapixel_photo_loads():
    data = encode(Image.new("L", (12000, 8000), 77), "JPEG")
    assert_equal(in_c(T.Resize(8))(data), torch.full((3, 8, 12), 77, dtype=torch.uint8))


def claiming_size(kind, side):
    data = bytearray(encode(draw(), kind))
    if kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif kind == "PNG":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    else:
        struct.pack_into("<II", data, 18, side, side)
    return bytes(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP"])
def test_a_header_that_claims_too_many_pixels_is_refused(tmp_path, kind):
    with pytest.raises(md.SampleError, match=r"picture\.JPEG.*limit"):
        first_sample(tmp_path, claiming_size(kind, 65000), T.CenterCrop(8))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><html><body>404</body></html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (bytes(100), "100 bytes begin 00"),
        (encoded_as("JPEG 4:2:0")[:-2], "truncated"),
        (encoded_as("JPEG progressive")[:-200], "truncated"),
        (encoded_as("PNG")[:-200], "truncated"),
        (encoded_as("WebP")[:-20], "truncated"),
        (encoded_as("BMP")[:-200], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_whatever_the_crop(tmp_path, data, cause):
    for transform in (None, T.CenterCrop(1)):
        with pytest.raises(md.SampleError, match=rf"picture\.JPEG.*{cause}"):
            first_sample(tmp_path, data, transform)


def test_a_jpeg_whose_scan_ends_early_is_not_filled_with_grey():
    with pytest.raises(md.SampleError, match="bad JPEG"):
        in_c(None)(encoded_as("JPEG 4:4:4")[:-300] + b"\xff\xd9")


def test_damage_between_restart_markers_gives_pillows_pixels():
    data = encoded_as("JPEG restart markers")
    marker = data.rindex(b"\xff\xd1")
    data = data[: marker - 20] + data[marker:]
    assert_decodes_to(data, pillow_decode(data))


def test_the_end_marker_of_a_thumbnail_does_not_hide_truncation(picture):
    data = encode(picture, "JPEG", exif=b"Exif\0\0" + encode(picture.resize((8, 8)), "JPEG"))
    with pytest.raises(md.SampleError, match="truncated"):
        in_c(T.CenterCrop(1))(data[:-20])


@pytest.mark.parametrize("name", ["JPEG 4:2:0", "JPEG progressive", "PNG", "WebP"])
def test_bytes_after_the_end_are_harmless(name):
    data = encoded_as(name)
    assert_decodes_to(data + b"\xff\xd8\xff\0 trailing", pillow_decode(data))


def test_without_pillow_other_kinds_say_what_to_install(monkeypatch):
    data = encoded_as("GIF")
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    _pillow._import.cache_clear()
    with pytest.raises(md.SampleError, match=r"GIF.*pip install pillow"):
        in_c(None)(data)


def test_the_photos(photos):
    decode = in_c(None)
    for data in photos:
        assert torch.equal(decode(data), to_tensor(pillow_decode(data)))


def test_the_odd_images(shared_data):
    paths = [path for path in (shared_data / "odd-images").iterdir() if path.suffix]
    assert len(paths) >= 18
    for path in paths:
        data = path.read_bytes()
        assert_decodes_to(data, pillow_decode(data))
        if "bad_exif" not in path.name:
            upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
            assert_decodes_to(data, upright, exif_rotate=True)


def test_pngsuite(shared_data):
    paths = list((shared_data / "pngsuite").glob("*.png"))
    assert len(paths) >= 30
    for path in paths:
        data = path.read_bytes()
        image = Image.open(io.BytesIO(data))
        if image.mode == "I;16":
            data_8_bit = encode(Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)))
            assert_decodes_to(data, pillow_decode(data_8_bit))
        else:
            assert_decodes_to(data, pillow_decode(data))
