"""md.read_image, against Pillow."""

import pytest
import torch
from PIL import Image, ImageOps

import minimal_dataset as md
from support.pictures import assert_equal, draw, encode


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_path_or_bytes_give_pillows_pixels(tmp_path, kind, mode):
    (path := tmp_path / "image").write_bytes(data := encode(draw(), kind))
    tensor = torch.frombuffer(bytearray(data), dtype=torch.uint8)
    for source in (
        path,
        str(path),
        data,
        bytearray(data),
        memoryview(data),
        tensor,
        tensor.numpy(),
    ):
        assert_equal(md.read_image(source, mode), Image.open(path).convert(mode))


def test_it_turns_an_image_only_if_asked(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    draw().save(path := tmp_path / "turned.jpg", exif=exif)
    assert_equal(md.read_image(path), Image.open(path))
    assert_equal(md.read_image(path, exif_rotate=True), ImageOps.exif_transpose(Image.open(path)))


def test_errors_name_the_file_and_the_cause(tmp_path):
    (cut := tmp_path / "cut.jpg").write_bytes(encode(draw(), "JPEG")[:-99])
    with pytest.raises(md.SampleError, match=r"cut\.jpg: bad JPEG: it is truncated"):
        md.read_image(cut)
    cut.write_bytes(b"")
    with pytest.raises(md.SampleError, match=r"cut\.jpg: not an image: it is empty"):
        md.read_image(cut)
    with open(cut, "wb") as file:
        file.truncate(md.get_limits()["value_bytes"] + 1)
    with pytest.raises(md.SampleError, match=r"cut\.jpg: .* value_bytes limit"):
        md.read_image(cut)
    with pytest.raises(FileNotFoundError, match=r"none\.jpg: No such file"):
        md.read_image(tmp_path / "none.jpg")
    with pytest.raises(ValueError, match='"RGB" or "L"'):
        md.read_image(cut, "BGR")
    with pytest.raises(TypeError, match="a path or bytes, not int"):
        md.read_image(3)
