"""The forms in which annotations are stored."""

import io
import json
import pickle
import random
import re

import datasets
import msgpack
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import minimal_dataset as md
from minimal_dataset import transforms as T
from minimal_dataset.tools import cli
from support.annotated import (
    PALETTE,
    TARGET,
    assert_same,
    class_map,
    instance,
    polygon,
    run_lengths,
)
from support.archives import make_tar, make_tree
from support.pictures import draw, encode

FLIP = T.RandomHorizontalFlip(1)
PHOTO = encode(draw(20, 10))


def assert_like_coco(dataset, coco, keys=tuple(TARGET)):
    for index in range(len(coco.images)):
        image, target = v2.RandomHorizontalFlip(1)(*coco.sample(index))
        assert_same(dataset[index], (image, {key: target[key] for key in keys}))


def records(coco):
    """With run lengths as text alone, so that a column has one type."""
    for index, image in enumerate(coco.images):
        masks = coco.sample(index)[1]["masks"].numpy()
        objects = [
            {
                "bbox": list(map(float, each["bbox"])),
                "category": each["category_id"],
                "segmentation": run_lengths(mask, as_text=True),
                "keypoints": each["keypoints"],
            }
            for each, mask in zip(coco.objects(index), masks, strict=True)
        ]
        yield (coco.folder / image["file_name"]).read_bytes(), objects


def stored_fields(prefix):
    return {
        "boxes": md.Boxes(f"{prefix}.bbox", stored_format="xywh"),
        "labels": f"{prefix}.category",
        "masks": md.Mask(f"{prefix}.segmentation"),
        "keypoints": md.Keypoints(f"{prefix}.keypoints", dims=3),
    }


def by_key(objects):
    keys = ("bbox", "category", "segmentation", "keypoints")
    return {key: [each[key] for each in objects] for key in keys}


def test_a_coco_file_gives_what_pycocotools_does(coco):
    assert_like_coco(coco.open(FLIP), coco)


def test_by_default_it_gives_what_torchvisions_detectors_take(coco):
    dataset = md.open(coco.folder, metadata=coco.file)
    image, target = coco.sample(2)
    wanted = {"boxes": target["boxes"], "labels": target["labels"], "image_id": 12}
    assert_same(dataset[2], (image, wanted))
    assert [dataset.classes[i] for i in (1, 2, 7)] == ["cat", "N/A", "owl"]


def test_crowds_can_be_told_apart_or_left_out(coco):
    fields = ["image", {**TARGET, "crowd": "objects.iscrowd"}]
    every = coco.open(fields=fields)[0][1]
    is_single = every["crowd"] == 0
    assert not is_single.all()
    singles = {key: value[is_single] for key, value in every.items()}
    assert_same(coco.open(fields=fields, crowds=False)[0][1], singles)


@pytest.mark.parametrize("layout", [list, by_key])
@pytest.mark.parametrize("container", ["parquet", "arrow", "tar", "msgpack"])
def test_objects_may_lie_in_any_container(coco, tmp_path, container, layout):
    rows = [{"image": image, "objects": layout(objects)} for image, objects in records(coco)]
    source, fields = tmp_path / f"data.{container}", ["image", stored_fields("objects")]
    if container == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), source)
    elif container == "arrow":
        source = pa.Table.from_pylist(rows)
    elif container == "msgpack":
        source.write_bytes(b"".join(map(msgpack.packb, rows)))
    else:
        files = {}
        for i, row in enumerate(rows):
            files |= {f"{i}.png": row.pop("image"), f"{i}.json": json.dumps(row).encode()}
        make_tar(source, files)
        fields = ["png", stored_fields("json.objects")]
    assert_like_coco(md.open(source, FLIP, fields=fields), coco)


def test_hugging_faces_objects_bring_their_class_names(tmp_path):
    names = datasets.ClassLabel(names=["cat", "dog"])
    box = datasets.List(datasets.Value("float32"), length=4)
    objects = {"bbox": datasets.List(box), "category": datasets.List(names)}
    features = datasets.Features(image=datasets.Image(), objects=objects)
    row = {"image": {"bytes": PHOTO}, "objects": {"bbox": [[1, 2, 3, 4]], "category": [1]}}
    datasets.Dataset.from_list([row], features).to_parquet(tmp_path / "a.parquet")
    target = {"boxes": md.Boxes("objects.bbox", "xywh"), "labels": "objects.category"}
    dataset = md.open(tmp_path / "a.parquet", FLIP, fields=["image", target])
    assert {k: v.tolist() for k, v in dataset[0][1].items()} == {
        "boxes": [[16, 2, 3, 4]],
        "labels": [1],
    }
    assert dataset.classes == ["cat", "dog"]


def test_a_packed_copy_has_the_stored_annotations(coco, tmp_path):
    md.pack(coco.open(FLIP), tmp_path / "packed")
    copy = md.open(tmp_path / "packed", FLIP, fields=["image", stored_fields("objects")])
    assert_like_coco(copy, coco)


def test_a_dataset_pickles(coco):
    assert_like_coco(pickle.loads(pickle.dumps(coco.open(FLIP))), coco)


def test_yolo_labels_come_in_any_format(tmp_path):
    lines = b"2 0.25 0.5 0.1 0.4\n"
    make_tree(tmp_path, {"images/a.png": PHOTO, "images/b.png": PHOTO, "labels/a.txt": lines})

    def target(*format):
        fields = [
            "image",
            {"boxes": md.Boxes("objects.bbox", *format), "labels": "objects.category"},
        ]
        return md.open(tmp_path / "images", FLIP, metadata=tmp_path / "labels", fields=fields)

    labels = torch.tensor([2])
    assert_same(target()[0][1], {"boxes": torch.tensor([[14.0, 3, 16, 7]]), "labels": labels})
    assert_same(target("cxcywh", True)[0][1]["boxes"], torch.tensor([[0.75, 0.5, 0.1, 0.4]]), 1e-6)
    assert_same(target()[1][1], {"boxes": torch.zeros(0, 4), "labels": labels[:0]})


def test_yolos_polygons_and_poses_are_shares_of_the_sides(tmp_path):
    files = {"outlines/a.txt": b"0 .1 .1 .9 .2 .5 .9", "poses/a.txt": b"0 .5 .5 1 1 .25 .5 2"}
    make_tree(tmp_path, {"images/a.png": PHOTO, **files})

    def value(folder, field):
        options = {"metadata": tmp_path / folder, "fields": ["image", field]}
        return md.open(tmp_path / "images", **options)[0][1]

    mask = instance([[2, 1, 18, 2, 10, 9]], 10, 20)
    assert np.array_equal(value("outlines", md.Mask("objects.segmentation")), [mask])
    assert value("poses", md.Keypoints("objects.keypoints")).tolist() == [[[5, 5]]]


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    "value", [[[1, 2, 3, 4]], [1.0, 2.0, 3.0, 4.0], "[[1, 2, 3, 4]]", np.array([[1, 2, 3, 4]])]
)
def test_boxes_may_be_lists_flat_json_or_arrays(tmp_path, value):
    if isinstance(value, np.ndarray):
        source = make_tar(tmp_path / "a.tar", {"0.png": PHOTO, "0.box.npy": npy(value)})
        dataset = md.open(source, FLIP, fields=["png", md.Boxes("box.npy")])
    else:
        table = pa.table({"image": [PHOTO], "box": [value]})
        dataset = md.open(table, FLIP, fields=["image", md.Boxes("box")])
    assert_same(dataset[0][1], torch.tensor([[17.0, 2, 19, 4]]))


@pytest.mark.parametrize(
    "value", [[[1, 2, 3, 4]], [1, 2, 3, 4], [[[1, 2], [3, 4]]], [[[1, 2, 0], [3, 4, 2]]]]
)
def test_keypoints_may_be_flat_or_points(value):
    table = pa.table({"image": [PHOTO] * 2, "points": [value, []]})
    dataset = md.open(table, FLIP, fields=["image", md.Keypoints("points")])
    assert dataset[0][1].tolist() == [[[18, 2], [16, 4]]]
    assert dataset[1][1].shape == (0, 2, 2)


@pytest.mark.parametrize("seed", range(4))
def test_polygons_and_run_lengths_are_pycocotools(seed):
    chance, rows, expected = random.Random(seed), [], []
    for _ in range(25):
        width, height = chance.randint(1, 70), chance.randint(1, 70)
        objects = [
            [polygon(chance, -9, -9, width + 18, height + 18) for _ in range(chance.randint(1, 3))]
            for _ in range(8)
        ]
        objects += [[[round(2 * v) / 2 for v in each] for each in own] for own in objects]
        masks = [instance(each, height, width) for each in objects]
        masks += [np.zeros_like(masks[0]), np.ones_like(masks[0])]
        objects += [run_lengths(mask, text) for text in (False, True) for mask in masks]
        rows.append(
            {"image": encode(Image.new("RGB", (width, height))), "all": json.dumps(objects)}
        )
        expected.append(masks[:-2] + 2 * masks)
    dataset = md.open(pa.Table.from_pylist(rows), fields=["image", md.Mask("all")])
    for (_, (own,)), theirs in zip(md.DataLoader(dataset, num_workers=1), expected, strict=True):
        assert np.array_equal(own, theirs)


NUMBERS = np.random.default_rng(0).integers(0, 256, (10, 20), np.uint8)


def paletted(numbers):
    (image := Image.fromarray(numbers)).putpalette(PALETTE)
    return image


@pytest.mark.parametrize(
    ("numbers", "make", "options"),
    [
        (NUMBERS, paletted, {}),
        (NUMBERS, paletted, {"transparency": 3}),
        (NUMBERS % 4, paletted, {"bits": 2}),
        (NUMBERS, Image.fromarray, {}),
        (NUMBERS % 2, lambda numbers: Image.fromarray(numbers == 1), {}),
        (NUMBERS.astype(np.uint16) * 201, Image.fromarray, {}),
        (NUMBERS, lambda numbers: Image.fromarray(numbers).convert("RGB"), {}),
        (NUMBERS, lambda numbers: Image.fromarray(numbers).convert("LA"), {}),
        (NUMBERS, lambda n: Image.fromarray(n).convert("RGB"), {"kind": "WEBP", "lossless": True}),
        (NUMBERS, paletted, {"kind": "GIF", "optimize": False}),
        (NUMBERS, paletted, {"kind": "BMP"}),
        (NUMBERS % 2, lambda numbers: Image.fromarray(numbers == 1), {"kind": "TIFF"}),
        (NUMBERS, lambda numbers: Image.fromarray(numbers).convert("RGB"), {"kind": "BMP"}),
        (NUMBERS.astype(np.uint16) * 201, Image.fromarray, {"kind": "TIFF"}),
    ],
)
def test_a_mask_keeps_its_stored_numbers(numbers, make, options):
    table = pa.table({"image": [PHOTO], "mask": [encode(make(numbers), **options)]})
    mask = md.open(table, FLIP, fields=["image", md.Mask("mask")])[0][1].numpy()
    assert mask.dtype == numbers.dtype
    assert np.array_equal(mask, numbers[:, ::-1])


def test_interlaced_masks_are_pillows(shared_data):
    files = sorted((shared_data / "pngsuite").rglob("bas[in]3p*.png"))
    assert files
    for file in files:
        table = pa.table({"image": [file.read_bytes()], "mask": [file.read_bytes()]})
        mask = md.open(table, fields=["image", md.Mask("mask")])[0][1]
        assert np.array_equal(mask, Image.open(file))


@pytest.mark.parametrize(
    ("image", "mask", "source"),
    [
        ("images/a.png", "masks/a.png", "images"),
        ("images/a.png", "masks/a_mask.png", ""),
        ("images/train/a.png", "masks/train/a.png", "images/train"),
    ],
)
def test_masks_may_lie_in_a_folder_of_their_own(tmp_path, image, mask, source):
    make_tree(tmp_path, {image: PHOTO, mask: encode(classes := class_map(20, 10, 0))})
    dataset = md.open(tmp_path / source, fields=["image", md.Mask("masks")])
    assert np.array_equal(dataset[0][1], classes)


def test_the_command_line_takes_annotations(own_coco, tmp_path, capsys):
    source, page = [str(own_coco.folder), f"--metadata={own_coco.file}"], tmp_path / "page.html"
    assert cli.main(["profile", *source, "--seconds=0.01", "--batch-size=2", f"--html={page}"]) == 0
    assert page.read_text().count('class="box"') == len(own_coco.annotations)
    own_coco.annotations[0]["bbox"] = [1, 2]
    own_coco.save()
    assert (cli.main(["info", *source]), cli.main(["verify", *source])) == (0, 1)
    assert re.search(r"objects\.bbox, objects.*owl.*has 2 numbers", capsys.readouterr().out, re.S)
