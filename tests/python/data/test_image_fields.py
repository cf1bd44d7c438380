"""Images that are not ordinary photographs: masks, 16-bit ones, and those stored on their side."""

import io
import struct
import zlib

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision
from PIL import Image, ImageOps
from torchvision import transforms as tv

import minimal_dataset as md
from support.archives import make_tree
from support.stores import every_format


def encoded(image, kind="PNG", **options):
    image = Image.new(image, (8, 8)) if isinstance(image, str) else image
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def parquet(tmp_path, **columns):
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


COLOUR, GREY = encoded("RGB", "JPEG"), encoded("L", "JPEG")


@pytest.mark.parametrize(
    "mask",
    [*map(encoded, ("P", "L", "1", "LA", "I;16")), GREY, encoded("P", "GIF"), encoded("I", "TIFF")],
    ids=range(8),
)
def test_a_mask_does_not_pass_for_a_photograph(tmp_path, mask):
    path = parquet(tmp_path, image=[GREY] * 30 + [COLOUR] * 10, annotation=[None] * 9 + [mask] * 31)
    with pytest.raises(ValueError, match=r'a\.parquet: "annotation".*mask'):
        md.open(path, fields=["annotation", "image"])
    assert md.open(path, fields=["image", "annotation"], decode=False)[39] == (COLOUR, mask)
    assert len(md.open(path, fields=["image"])) == 40


def test_a_mask_that_was_saved_in_colour_hides_none_of_the_others(tmp_path):
    path = parquet(tmp_path, image=[COLOUR] * 8, mask=[encoded("RGB")] + [encoded("L")] * 7)
    with pytest.raises(ValueError, match='"mask" holds one-channel'):
        md.open(path, fields=["image", "mask"])


def test_images_of_one_kind_may_share_a_sample(tmp_path):
    path = parquet(tmp_path, a=[GREY] * 2, b=[GREY] * 2, c=[GREY, COLOUR], d=[COLOUR] * 2)
    for fields in (["a", "b"], ["c", "d"]):
        assert [image.shape for image in md.open(path, fields=fields)[0]] == [(3, 8, 8)] * 2
    with pytest.raises(ValueError, match="paletted images beside the one-channel"):
        md.open(parquet(tmp_path, a=[GREY], b=[encoded("P")]), fields=["a", "b"])


@pytest.mark.parametrize("name", ["label", "target", "y"])
def test_an_image_may_have_a_labels_name(tmp_path, name):
    red = encoded(Image.new("RGB", (8, 8), "red"))
    path = parquet(tmp_path, image=[COLOUR], **{name: [red]})
    assert md.open(path, fields=["image", name])[0][1][:, 0, 0].tolist() == [255, 0, 0]
    with pytest.raises(ValueError, match=f"could be the image: image, {name}"):
        md.open(path)


def deep(values, kind):
    """16-bit grey, or for "RGB" and "LA" such a PNG."""
    if kind not in ("RGB", "LA"):
        return encoded(Image.fromarray(values), kind)

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    planes = [values] * 3 if kind == "RGB" else [values, np.full_like(values, 65535)]
    rows = b"".join(b"\0" + row.tobytes() for row in np.stack(planes, -1).astype(">u2"))
    header = struct.pack(">IIBBBBB", *values.shape[::-1], 16, 2 if kind == "RGB" else 4, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


every_deep_kind = pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "RGB", "LA"])
RAMP = np.arange(600, dtype="u2").reshape(20, 30)


@every_deep_kind
def test_torchvisions_datasets_have_pillows_16_bit_pixels(tmp_path, kind):
    files = {f"a/{scale}.png": deep(RAMP * scale, kind) for scale in (0, 1, 100)}
    theirs = torchvision.datasets.ImageFolder(make_tree(tmp_path, files), tv.PILToTensor())
    loader = md.DataLoader(theirs, 3)
    assert "In C" in loader.explain()
    assert torch.equal(next(iter(loader))[0], torch.stack([image for image, _ in theirs]))


@every_deep_kind
def test_ours_never_turn_a_16_bit_image_nearly_black(tmp_path, kind):
    bright_at_the_end = RAMP.copy()
    bright_at_the_end[-1] = 4096
    hot_pixel = np.where(RAMP == 7, 65535, RAMP).astype("u2")
    values = [RAMP // 3, RAMP * 6, hot_pixel, RAMP * 0, bright_at_the_end]
    make_tree(tmp_path, {f"a/{i}.png": deep(each, kind) for i, each in enumerate(values)})
    dataset = md.open(tmp_path, tv.CenterCrop(2))
    for index in (0, 1, 2):
        with pytest.raises(md.SampleError, match=r"16-bit.*nearly black"):
            dataset[index]
    for index in (3, 4):
        assert dataset[index][0][0].tolist() == (values[index][9:11, 14:16] >> 8).tolist()


@every_format
def test_images_that_datasets_wrote_are_turned_as_it_turns_them(tmp_path, format):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 16, 3), dtype="u1"))
    stored = []
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        stored.append(encoded(noise, "JPEG", exif=exif))
    rows = datasets.Dataset.from_dict({"image": [{"bytes": data, "path": None} for data in stored]})
    (theirs := rows.cast_column("image", datasets.Image())).to_parquet(tmp_path / "hub.parquet")
    md.pack(tmp_path / "hub.parquet", tmp_path / "copy", format)
    md.pack(parquet(tmp_path, image=stored), tmp_path / "plain", format)
    for source in ("hub.parquet", "copy"):
        for (image,), row in zip(md.open(tmp_path / source), theirs, strict=True):
            assert torch.equal(image, tv.PILToTensor()(row["image"]))
    assert md.open(tmp_path / "hub.parquet", exif_rotate=False)[5][0].shape == (3, 8, 16)
    turned_once = md.open(tmp_path / "hub.parquet", ImageOps.exif_transpose)
    assert torch.equal(turned_once[5][0], tv.PILToTensor()(theirs[5]["image"]))
    assert md.open(tmp_path / "plain")[5][0].shape == (3, 8, 16)
