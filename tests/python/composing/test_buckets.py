import io
import math
import random

import pyarrow as pa
import pytest
import torch
from PIL import Image, ImageOps
from torch.utils.data import Subset
from torchvision.transforms import v2

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.archives import make_tar, make_tree, make_zip
from support.pictures import draw, encode, to_tensor

BUCKETS = [(32, 32), (24, 48), (56, 16)]
SIZES = [(random.Random(i).randint(20, 120), random.Random(~i).randint(20, 120)) for i in range(40)]


def turned(image, orientation, kind="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(image, kind, exif=exif)


@pytest.fixture
def folder(tmp_path):
    files = {f"{i:02}.png": encode(draw(w, h, i)) for i, (h, w) in enumerate(SIZES)}
    return make_tree(tmp_path / "images", files)


def bucket_of(height, width):
    return min(BUCKETS, key=lambda size: abs(math.log(size[0] / size[1] * width / height)))


def covered(image, filter):
    rows, columns = bucket_of(image.height, image.width)
    scale = max(rows / image.height, columns / image.width)
    return image.resize([int(side * scale + 0.5 + 1e-9) for side in image.size], filter)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "lanczos"])
def test_the_pixels_are_pillows(folder, mode):
    step = T.ResizeToBucket(BUCKETS, mode, crop="center")
    data = md.open(folder, step)
    for i, (height, width) in enumerate(SIZES):
        image = draw(width, height, i)
        resized = covered(image, Image.Resampling[mode.upper()])
        expected = to_tensor(v2.CenterCrop(bucket_of(height, width))(resized))
        assert torch.equal(data[i][0], expected)
        assert torch.equal(to_tensor(step(image)), expected)


def test_a_random_crop_lies_where_it_says(folder):
    data = md.open(folder, T.ResizeToBucket(BUCKETS), fields=["__crop__", "image", "__index__"])
    corners = set()
    for batch in md.DataLoader(data, 4, True, seed=0):
        for crop, pixels, i in zip(*batch, strict=True):
            (height, width), (rows, columns) = SIZES[i], pixels.shape[1:]
            whole = to_tensor(covered(draw(width, height, int(i)), Image.Resampling.BILINEAR))
            windows = whole.unfold(1, rows, 1).unfold(2, columns, 1).permute(1, 2, 0, 3, 4)
            top, left = (windows == pixels).flatten(2).all(2).nonzero()[0].tolist()
            scale = torch.tensor([height / whole.shape[1], width / whole.shape[2]] * 2)
            assert (crop - torch.tensor([top, left, rows, columns]) * scale).abs().max() <= 1
            corners.add((top, left))
    assert len(corners) > 5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_crop_and_the_size_are_of_the_upright_image(tmp_path, orientation):
    stored = turned(draw(61, 47), orientation, "PNG")
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(stored)))
    steps = T.Compose(
        [T.RandomHorizontalFlip(1), T.RandomResizedCrop(16), T.RandomHorizontalFlip(1)]
    )
    fields = ["__size__", md.Image("image", transform=steps), "__crop__"]
    data = md.open(make_tree(tmp_path, {"0.png": stored}), fields=fields, exif_rotate=True)
    size, pixels, crop = data[0]
    top, left, height, width = crop.tolist()
    assert size.tolist() == data.column("__size__")[0].tolist() == list(upright.size[::-1])
    shown = ImageOps.mirror(upright.crop((left, top, left + width, top + height)))
    assert torch.equal(pixels, to_tensor(ImageOps.mirror(shown.resize((16, 16), Image.BILINEAR))))


@pytest.mark.parametrize(
    ("steps", "crop"),
    [
        ([], [0, 0, 40, 80]),
        ([T.Resize(20), T.CenterCrop(10)], [10, 30, 20, 20]),
        ([T.Pad((10, 0, 0, 0)), T.CenterCrop((60, 80))], [0, 0, 40, 75]),
        ([T.RandomRotation((90, 90), expand=True), T.CenterCrop((20, 10))], [15, 30, 10, 20]),
    ],
)
def test_the_crop_goes_back_through_every_step(steps, crop):
    table = pa.table({"image": [encode(draw(80, 40))]})
    data = md.open(table, T.Compose([*steps, T.ToTensor()]), fields=["image", "__crop__"])
    assert data[0][1].tolist() == crop


def test_a_crop_that_the_core_cannot_know_is_refused(folder):
    with pytest.raises(ValueError, match='"__crop__" cannot follow <lambda>, which runs in Python'):
        md.open(folder, lambda image: image, fields=["image", "__crop__"])
    with pytest.raises(ValueError, match='with Views has no one "__crop__"'):
        md.open(folder, T.Views(*[T.RandomCrop(4)] * 2), fields=["image", "__crop__"])


@pytest.mark.parametrize("rotates", [False, True])
@pytest.mark.parametrize("write", [make_tree, make_tar, make_zip])
def test_sizes_are_pillows_whatever_comes_before_them(tmp_path, write, rotates):
    noise = Image.frombytes("RGB", (150, 90), random.Random(0).randbytes(150 * 90 * 3))
    files = [turned(noise, 6, kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF")]
    files += [encode(noise, kind, lossless=True) for kind in ("WEBP", "BMP", "GIF")]
    files.append(encode(noise, "JPEG", icc_profile=bytes(100_000)))
    stored = {f"{i}.jpg": file for i, file in enumerate([*files, b"no image"])}
    name = {make_tree: "tree", make_tar: "a.tar", make_zip: "a.zip"}[write]
    data = md.open(
        write(tmp_path / name, stored),
        fields=["jpg" if "." in name else "image"],
        exif_rotate=rotates,
    )
    decoded = [list(data[i][0].shape[1:]) for i in range(len(files))]
    assert decoded[:3] == [[150, 90] if rotates else [90, 150]] * 3
    assert data.column("__size__").tolist() == [*decoded, [0, 0]]


def test_sizes_are_read_again_once_a_file_has_changed(folder, tmp_path):
    for size in ((5, 6), (6, 5)):
        (folder / "00.png").write_bytes(file := encode(draw(*size), "BMP").ljust(500))
        for source in (folder, make_tar(tmp_path / "a.tar", {"0.png": file})):
            assert md.open(source).column("__size__")[0].tolist() == list(size[::-1])


@pytest.mark.parametrize("first", [[], [T.Resize(17)], [lambda image: image]])
def test_the_loader_makes_each_batch_of_one_bucket_on_all_ranks(folder, first):
    transform = T.Compose([*first, T.ResizeToBucket(BUCKETS), T.ToTensor()])
    data = md.open(folder, transform, fields=["image", "__index__", "__valid__"])
    data = Subset(data.select(range(2, 40)), range(37, 0, -1))
    ranks = [list(md.DataLoader(data, 3, True, seed=0, rank=r, world_size=2)) for r in (0, 1)]
    assert [batch[0].shape for batch in ranks[0]] == [batch[0].shape for batch in ranks[1]]
    assert {batch[0].shape[2:] for batch in ranks[0]} == set(BUCKETS)
    indices = [i for own in ranks for _, indices, valid in own for i in indices[valid].tolist()]
    assert sorted(indices) == list(range(3, 40))


def test_buckets_combine_with_groups_and_mixtures_and_follow_the_transform(folder):
    data = md.open(folder, T.ResizeToBucket(BUCKETS), fields=["image", "__index__"])
    square = md.open(folder, T.Resize((8, 8)), fields=["image", "__index__"])
    loader = md.DataLoader(md.mix([data, square]), 40, group_by=torch.arange(80) % 2)
    kinds = [(images.shape[2:], *(indices % 2).unique().tolist()) for images, indices in loader]
    assert sorted(kinds) == sorted((size, odd) for size in [*BUCKETS, (8, 8)] for odd in (0, 1))
    data.transform = T.ResizeToBucket([(8, 8)])
    assert [len(indices) for _, indices in loader] == [40, 40]


def test_a_bad_image_fails_when_it_is_due_or_is_replaced(folder):
    (folder / "07.png").write_bytes(b"no image")
    data = md.open(folder, T.ResizeToBucket(BUCKETS))
    with pytest.raises(md.SampleError, match=r"07\.png"):
        list(md.DataLoader(data, 4))
    with pytest.warns(md.DataWarning, match=r"07\.png"):
        assert sum(len(images) for (images,) in md.DataLoader(data, 4, on_error="replace")) == 40


def test_the_usual_sizes():
    sizes = T.bucket_sizes(1024 * 1024)
    assert {(1024, 1024), (896, 1152), (832, 1216), (1344, 768), (512, 2048)} <= set(sizes)
    assert (sizes[0], sizes[-1]) == ((2048, 512), (512, 2048))
    assert all(h % 64 == w % 64 == 0 and 0.75 * 2**20 < h * w <= 2**20 for h, w in sizes)
    with pytest.raises(ValueError, match="the area is in pixels"):
        T.bucket_sizes(1024)
    for sizes in ([], [512, 512], [(0, 8)]):
        with pytest.raises(ValueError, match="height"):
            T.ResizeToBucket(sizes)
