"""`fields` as the shape of a sample, with `md.Image` and `md.Stack`."""

import io
import pickle

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image, ImageOps
from torch.utils.data import default_collate
from torchvision.transforms import v2

import minimal_dataset as md
from support.pictures import draw, encode
from support.values import listed

PHOTO = encode(draw(20, 12))
TABLE = pa.table(
    {
        "image": [PHOTO] * 3,
        "twin": [PHOTO] * 3,
        "label": [2, 0, 1],
        "caption": ["a", "b", "c"],
        "score": pa.array([0.5, 1.5, None], pa.float32()),
        "seen": [True, False, True],
    }
)
SHAPE = {
    "pixels": "image",
    "target": {"y": "label", "more": ["caption", md.Stack(["seen", "label"])]},
}


def negated(value):
    return -value


@pytest.mark.parametrize("options", [{}, {"collate_fn": default_collate}, {"num_workers": 1}])
@pytest.mark.parametrize("target_transform", [None, negated])
def test_a_batch_is_what_torch_would_collate(options, target_transform):
    dataset = pickle.loads(
        pickle.dumps(md.open(TABLE, fields=SHAPE, target_transform=target_transform))
    )
    assert listed(dataset[1]["target"]) == {"y": 0, "more": ("b", [0, 0])}
    (ours,), (theirs,) = (
        md.DataLoader(dataset, 3, **options),
        torch.utils.data.DataLoader(dataset, 3),
    )
    for batch in (ours, theirs):
        batch["target"]["more"][0] = list(batch["target"]["more"][0])
    assert listed(ours) == listed(theirs)


def test_a_stack_has_one_type_and_is_the_label():
    dataset = md.open(
        TABLE, fields=["image", md.Stack(["label", "score", "seen"])], target_transform=negated
    )
    assert (dataset[0][1].dtype, dataset[0][1].tolist()) == (torch.float32, [-2, -0.5, -1])
    assert listed(dataset.targets) == [[2, 0.5, 1], [0, 1.5, 0], None]
    with pytest.raises(md.SampleError, match='"score" is null'):
        dataset[2]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: md.Stack("ab"), "a list of fields' names"),
        (lambda: md.Stack(["label", "caption"]), '"caption" holds text, not numbers'),
        (lambda: md.Stack(["label", "other"]), 'no field "other"'),
        (lambda: md.Image("image", "CMYK"), "mode must be one of"),
        (lambda: md.Image("label"), '"label" holds int64'),
        (lambda: {"a": 1}, "list or tuple of names"),
    ],
)
def test_a_wrong_field_is_named(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        md.open(TABLE, fields=[make()])


def stored_images():
    rgba = draw(9, 6).convert("RGBA")
    rgba.putalpha(draw(9, 6, 1).convert("L"))
    deep = Image.fromarray(np.arange(54, dtype=np.uint16).reshape(6, 9) * 71)
    yield from (encode(rgba.convert(mode)) for mode in ("RGBA", "RGB", "LA", "L", "P", "1"))
    yield from (encode(rgba, kind) for kind in ("WEBP", "TIFF", "GIF"))
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        yield encode(rgba.convert("RGB"), "JPEG", exif=exif)
    yield from (encode(deep, kind) for kind in ("PNG", "TIFF"))


@pytest.mark.parametrize("mode", ["RGBA", "L", "L16"])
def test_each_mode_has_pillows_pixels(mode):
    files = list(stored_images())[: None if mode == "L16" else -2]
    dataset = md.open(pa.table({"x": files}), fields=[md.Image("x", mode)], exif_rotate=True)
    for (found,), data in zip(
        md.DataLoader(dataset, 1, memory_format=torch.channels_last), files, strict=True
    ):
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        expected = np.atleast_3d(
            image if image.mode == "I;16" else image.convert(mode.removesuffix("16"))
        )
        assert found.dtype == (torch.uint16 if mode == "L16" else torch.uint8)
        assert np.array_equal(found[0].permute(1, 2, 0).numpy(), expected)
    assert torch.equal(dataset[-1][0], found[0])


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "L16"])
@pytest.mark.parametrize("in_python", [False, True])
def test_images_share_their_random_choices_unless_one_has_a_transform(mode, in_python):
    steps = v2.Compose(
        [*[v2.Lambda(lambda image: image)] * in_python, v2.RandomCrop(4), v2.PILToTensor()]
    )
    fields = ["image", md.Image("twin", transform=steps), md.Image("twin", mode)]
    ((images, own, shared),) = md.DataLoader(md.open(TABLE, steps, fields=fields), 3, seed=0)
    assert own.shape == images.shape
    assert not torch.equal(own, images)
    for image, other in zip(images, shared, strict=True):
        expected = np.atleast_3d(v2.functional.to_pil_image(image).convert(mode.removesuffix("16")))
        assert np.array_equal(other.permute(1, 2, 0).numpy(), expected)


@pytest.mark.parametrize("fields", [[md.Image("image"), "mask"], ["image", "masks"]])
def test_a_mask_is_not_decoded_as_colours(fields):
    mask = encode(draw(20, 12).convert("P"))
    table = pa.table({"image": [PHOTO], "mask": [mask], "masks": [[mask]]})
    with pytest.raises(ValueError, match="may be a mask"):
        md.open(table, fields=fields)
    assert md.open(table, fields=["image", md.Image("mask")])[0][1].shape == (3, 12, 20)


def test_a_field_that_a_sample_has_twice_is_packed_once(tmp_path):
    fields = ["image", md.Image("image", "L"), "seen", md.Stack(["seen", "label"])]
    md.pack(md.open(TABLE, fields=fields), tmp_path)
    assert md.open(tmp_path, fields=["image", "seen", "label"], decode=False)[0] == (PHOTO, True, 2)
