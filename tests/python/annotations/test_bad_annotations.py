"""What is malformed, and what could part an annotation from its image."""

import io
import json
import math

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image, ImageOps
from torchvision import transforms as v1

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.annotated import assert_same, class_map, unchanged
from support.pictures import draw, encode

PHOTO = encode(draw(20, 10))
CUT_OUT = Image.merge("RGBA", [*Image.new("RGB", (20, 10)).split(), draw(20, 10).convert("L")])


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("bbox", [1, 2, 3], "has 3 numbers"),
        ("bbox", [5, 5, -2, 4], "negative width"),
        ("bbox", None, "in place of a box"),
        ("bbox", [1, 2, "3", 4], "in place of a number"),
        ("bbox", [1, 2, math.nan, 4], "coordinate nan"),
        ("category_id", None, "no number"),
        ("keypoints", [1, 2, 2, 4], "not whole points"),
        ("keypoints", [1, 2, 2], "has 1 keypoints"),
        ("keypoints", None, "in place of keypoints"),
        ("segmentation", None, "in place of a polygon"),
        ("segmentation", [[1, 2, 3, 4, 5]], "not pairs"),
        ("segmentation", [[1, 2], [3, 4], [5, 1]], "a list of points"),
        ("segmentation", [[1, 2, 3, 4, 5, 2e6]], "a point at 2e"),
        ("segmentation", [[0, 0, 1e6, 1e6] * 10], "outline is over the limit"),
        ("segmentation", {"counts": [1]}, 'lack their "size"'),
        ("segmentation", {"size": [3, 4], "counts": [12]}, "4x3 pixels, and its image has"),
        ("segmentation", {"counts": [5]}, "cover 5 of"),
        ("segmentation", {"counts": [5, 10**9]}, "does not fit"),
        ("segmentation", {"counts": [5, -1]}, "does not fit"),
        ("segmentation", {"counts": "5 é"}, "not COCO's run lengths"),
        ("segmentation", {"counts": "oooooooooooo0"}, "not COCO's run lengths"),
    ],
)
def test_a_malformed_annotation_is_a_bad_sample_that_names_it(own_coco, key, value, cause):
    image = own_coco.images[0]
    if isinstance(value, dict) and "lack" not in cause:
        value = {"size": [image["height"], image["width"]]} | value
    own_coco.objects(0)[1][key] = value
    own_coco.save()
    dataset = own_coco.open()
    with pytest.raises(md.SampleError, match=rf'0\.png.*coco\.json: "objects\..*object 1.*{cause}'):
        dataset[0]
    loader = md.DataLoader(dataset, 4, on_error="replace", collate_fn=md.PadCollate())
    with pytest.warns(md.DataWarning):
        ((_, target),) = loader
    assert [len(each) for each in target["masks"]] == [len(each) for each in target["boxes"]]
    assert loader.metrics.summary()["bad_sample_count"] == 1


def test_an_image_that_was_resized_after_it_was_annotated_is_a_bad_sample(own_coco):
    draw(30, 20).save(own_coco.folder / "0.png")
    with pytest.raises(md.SampleError, match=r"coco\.json: its annotations are for .* has 30x20"):
        md.open(own_coco.folder, metadata=own_coco.file)[0]


def open_row(fields, transform=None, image=PHOTO, options=(), **row):
    table = pa.Table.from_pylist([{"image": image, **row}])
    return md.open(table, transform, fields=["image", *fields], **dict(options))


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        (md.Mask("x"), encode(class_map(10, 5, 0)), "10x5 pixels, and its image has 20x10"),
        (md.Mask("x"), PHOTO, "colours in place of class numbers"),
        (md.Mask("x"), encode(draw(20, 10), "BMP"), "colours in place of class numbers"),
        *(
            (md.Mask("x"), encode(CUT_OUT, kind, lossless=True), "transparency in place of")
            for kind in ("PNG", "WEBP", "TIFF")
        ),
        (md.Mask("x"), encode(class_map(20, 10, 0))[:-20], "truncated"),
        (md.Mask("x"), [[0] * 20] * 10, "a number for each pixel"),
        (md.Boxes("x"), [[5, 5, 2, 2]], "ends before it begins"),
        (md.Boxes("x", normalized=True), [[1, 1, 9, 9]], "9 is not normalized"),
        (md.Boxes("x"), "1 2 3 4", "no JSON"),
        (md.Keypoints("x"), [[1, 2, 2, 3, 4, 2]], "pass dims=3 or dims=2"),
    ],
)
def test_a_value_that_cannot_be_what_it_is_named_is_a_bad_sample(field, value, cause):
    with pytest.raises(md.SampleError, match=f'"x": .*{cause}'):
        open_row([field], x=value)[0]


def test_lists_beside_boxes_must_be_as_long():
    row = {"boxes": [[1, 1, 2, 2]], "labels": [1, 2]}
    with pytest.raises(md.SampleError, match='"labels": it has 2 items for 1 boxes'):
        open_row([md.Boxes("boxes"), "labels"], **row)[0]
    assert open_row([[md.Boxes("boxes")], "labels"], **row)[0][2].tolist() == [1, 2]


def test_lists_that_are_json_text_are_dropped_with_their_boxes(own_coco, tmp_path):
    (table := tmp_path / "boxes.csv").write_text(
        'file_name,box,kind,note\n0.png,"[[1,1,1,1],[1,1,9,9]]","[4, 5]",[a] cat\n1.png,[],[],dog\n'
    )
    fields = ["image", md.Boxes("box"), "kind", "note"]
    dataset = md.open(own_coco.folder, T.SanitizeBoundingBoxes(), metadata=table, fields=fields)
    assert_same(dataset[0][1:], (torch.tensor([[1.0, 1, 9, 9]]), torch.tensor([5]), "[a] cat"))
    assert_same(dataset[1][2], torch.zeros(0, dtype=torch.int64))
    fields = ["image", md.Boxes("objects.bbox"), "objects.segmentation"]
    for _, boxes, outlines in own_coco.open(T.SanitizeBoundingBoxes(12), fields):
        assert len(outlines) == len(boxes)


def test_python_steps_may_not_part_an_objects_fields(coco):
    steps = T.Compose([unchanged, T.RandomApply([T.SanitizeBoundingBoxes(500)], 1)])
    with pytest.raises(ValueError, match=r"different lengths.*'objects.bbox': 0"):
        coco.open(steps)[0]


def test_sources_mix_only_if_their_boxes_mean_the_same(coco):
    plain = coco.open(T.Resize((9, 9)), ["image", md.Boxes("objects.bbox"), "objects.category"])
    row = {"box": [[1, 1, 2, 2]], "kind": [4]}
    same = open_row([md.Boxes("box"), "kind"], T.Resize((9, 9)), **row)
    loader = md.DataLoader(md.mix([plain, same]), 9)
    assert "In Python" not in loader.explain()
    assert [4] in [each.tolist() for each in next(iter(loader))[2]]
    for boxes, step in (
        (md.Boxes("box", "xywh"), None),
        (md.Boxes("box", normalized=True), None),
        (md.Boxes("box"), T.ConvertBoundingBoxFormat("cxcywh")),
    ):
        with pytest.raises(ValueError, match="source 0 gives coordinates as xyxy, and source 1"):
            md.mix([plain, open_row([boxes, "kind"], step, **row)])


def test_a_keypoint_that_is_cut_off_is_no_longer_visible():
    steps = T.Compose([T.CenterCrop(10), T.Pad(5), T.RandomHorizontalFlip(1)])
    field = md.Keypoints("x", visibility=True)
    stored = [[[4, 3, 2], [5, 3, 2], [14, 3, 1], [15, 3, 2], [9, 9, 0]]]
    expected = [[[15, 8, 0], [14, 8, 2], [5, 8, 1], [4, 8, 0], [10, 14, 0]]]
    assert open_row([field], steps, x=stored)[0][1].tolist() == expected
    assert open_row([field], x=[[4, 3, 20, 10]])[0][1].tolist() == [[[4, 3, 1], [20, 10, 1]]]
    with pytest.raises(ValueError, match=r"unchanged would run in Python.*visibility=True"):
        open_row([field], unchanged, x=stored)


def test_masks_past_the_limit_are_refused_before_they_are_drawn():
    dataset = open_row([md.Mask("x")], T.Resize((4000, 4000)), x=json.dumps([[]] * 100))
    with pytest.raises(md.SampleError, match="100 masks are over the value_bytes limit"):
        dataset[0]


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (None, {"decode": False}, "need one decoded image"),
        (T.Views(T.Resize(5), T.Resize(6)), {}, "cannot follow an image into Views"),
        (T.Compose([print, v1.Resize(5)]), {}, "v1 takes no boxes"),
        (None, {"target_transform": print}, "no label for target_transform"),
        (None, {"annotated": "up"}, '"stored" or "upright"'),
        (None, {"annotated": "upright", "exif_rotate": False}, "needs upright images"),
    ],
)
def test_what_cannot_work_is_refused_at_open(transform, options, message):
    with pytest.raises(ValueError, match=message):
        open_row([md.Boxes("x")], transform, options=options, x=[[1, 1, 2, 2]])


def marked(orientation, kind):
    """A picture with a white patch; and that patch as annotations, as stored and upright."""
    (exif := Image.Exif())[0x0112] = orientation
    pixels = np.zeros((16, 32), np.uint8)
    pixels[2:7, 3:12] = 255
    data = encode(Image.fromarray(pixels).convert("RGB"), kind, exif=exif, quality=100)
    (stored := Image.fromarray(pixels)).getexif()[0x0112] = orientation
    rows = {}
    for name, patch in (("stored", stored), ("upright", ImageOps.exif_transpose(stored))):
        left, top, right, bottom = patch.getbbox()
        rows[name] = {
            "mask": encode(Image.fromarray(np.array(patch) // 255)),
            "box": [[left, top, right, bottom]],
            "outline": [[left, top, right, top, right, bottom, left, bottom]],
            "point": [[left, top, right - 1, bottom - 1]],
        }
    return data, rows


MARKS = [md.Mask("mask"), md.Boxes("box"), md.Mask("outline"), md.Keypoints("point")]


def assert_on_the_patch(sample):
    image, mask, (box,), (outline,), (points,) = sample
    is_white = image[0] > 128
    places = is_white.nonzero().flip(1).float()
    assert_same((mask, outline), (is_white.byte(), is_white.byte()))
    assert_same(box, torch.cat([places.amin(0), places.amax(0) + 1]))
    assert_same(points.sort(0).values, torch.stack([places.amin(0), places.amax(0)]))


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "AVIF"])
def test_annotations_stay_on_an_image_that_exif_turns(orientation, kind):
    data, rows = marked(orientation, kind)
    for lie, options, is_turned in (
        ("stored", {"exif_rotate": False}, False),
        ("stored", {"annotated": "stored"}, False),
        ("stored", {"annotated": "stored", "exif_rotate": True}, True),
        ("upright", {"annotated": "upright"}, True),
    ):
        sample = open_row(MARKS, T.RandomVerticalFlip(1), data, options, **rows[lie])[0]
        assert_on_the_patch(sample)
        assert sample[0].shape[1] == (32 if is_turned and orientation > 4 else 16)
    for options in ({}, {"exif_rotate": True}):
        with pytest.raises(md.SampleError, match=f"orientation {orientation}.*annotated="):
            open_row(MARKS[orientation > 4 :], None, data, options, **rows["stored"])[0]
        if orientation > 4:  # where the mask's size leaves one reading
            assert_on_the_patch(open_row(MARKS, None, data, options, **rows["stored"])[0])
            with pytest.raises(
                md.SampleError, match='until EXIF turns it; pass annotated="upright'
            ):
                open_row(MARKS, None, data, options, **rows["upright"])[0]


def test_a_tiff_is_always_upright():
    (exif := Image.Exif())[0x0112] = 3
    data, rows = marked(3, "PNG")
    data = encode(Image.open(io.BytesIO(data)), "TIFF", exif=exif)
    assert_on_the_patch(open_row(MARKS, None, data, {"annotated": "upright"}, **rows["upright"])[0])
    for options in ({}, {"annotated": "stored"}):
        with pytest.raises(md.SampleError, match="can only be decoded upright"):
            open_row(MARKS, None, data, options, **rows["stored"])[0]


def test_hugging_faces_annotations_are_upright_as_datasets_gives_them(tmp_path):
    import datasets

    data, rows = marked(6, "JPEG")
    row = rows["upright"] | {"image": {"bytes": data, "path": None}}
    datasets.Dataset.from_list([row]).cast_column("image", datasets.Image()).save_to_disk(tmp_path)
    assert_on_the_patch(md.open(tmp_path, fields=["image", *MARKS])[0])


def test_a_mask_with_an_orientation_must_have_its_images():
    data, rows = marked(3, "PNG")
    (exif := Image.Exif())[0x0112] = 3
    mask = encode(Image.fromarray(np.eye(16, 32, dtype=np.uint8)), exif=exif)
    own = open_row(MARKS[:1], None, data, {"annotated": "upright"}, mask=mask)[0][1]
    assert np.array_equal(own, np.eye(16, 32)[::-1, ::-1])
    with pytest.raises(md.SampleError, match="orientation 3, and its image has 1"):
        open_row(MARKS[:1], None, marked(1, "PNG")[0], mask=mask)[0]
    with pytest.raises(md.SampleError, match='once EXIF turns it; pass annotated="stored'):
        open_row(MARKS, None, marked(6, "PNG")[0], {"annotated": "upright"}, **rows["stored"])[0]
