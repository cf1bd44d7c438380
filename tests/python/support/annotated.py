"""A small COCO dataset, and its samples as pycocotools and torchvision make them."""

import json
import random

import numpy as np
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from torchvision import tv_tensors

import minimal_dataset as md
from support.pictures import draw

PALETTE = [value for number in range(256) for value in (number * 37 % 256, 255 - number, 90)]
TARGET = {
    "boxes": md.Boxes("objects.bbox"),
    "labels": "objects.category",
    "masks": md.Mask("objects.segmentation"),
    "keypoints": md.Keypoints("objects.keypoints"),
}


def polygon(chance, left, top, width, height):
    count = chance.randint(3, 9)
    return [
        round(start + chance.uniform(-0.1, 1.1) * side, 2)
        for _ in range(count)
        for start, side in ((left, width), (top, height))
    ]


def run_lengths(mask, as_text):
    if as_text:
        coded = coco_mask.encode(np.asfortranarray(mask))
        return {"size": coded["size"], "counts": coded["counts"].decode()}
    flat = np.concatenate([[0], mask.T.flatten(), [2]])
    return {"size": list(mask.shape), "counts": np.diff([0, *np.diff(flat).nonzero()[0]]).tolist()}


def instance(segmentation, height, width):
    if isinstance(segmentation, list):
        segmentation = coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width))
    elif isinstance(segmentation["counts"], list):
        segmentation = coco_mask.frPyObjects(segmentation, height, width)
    return np.array(coco_mask.decode(segmentation))


def _annotation(chance, number, image):
    width, height = image["width"], image["height"]
    left, top = chance.uniform(-2, width - 4), chance.uniform(-2, height - 4)
    box = [left, top, chance.uniform(0.5, width - left + 2), chance.uniform(0.5, height - top + 2)]
    box = [round(each, 2 if image["id"] % 4 else None) for each in box]
    segmentation = [polygon(chance, *box) for _ in range(chance.randint(1, 2))]
    if is_crowd := number % 4 == 0:
        segmentation = run_lengths(instance(segmentation, height, width), number % 8 == 0)
    points = [(chance.randrange(width), chance.randrange(height), 2) for _ in range(4)]
    return {
        "id": number,
        "image_id": image["id"],
        "category_id": chance.choice([1, 3, 7]),
        "bbox": box,
        "area": box[2] * box[3],
        "iscrowd": int(is_crowd),
        "segmentation": segmentation,
        "keypoints": [value for point in points for value in point],
    }


def class_map(width, height, seed):
    numbers = np.random.default_rng(seed).choice([0, 1, 2, 20, 255], (height, width))
    mask = Image.fromarray(numbers.astype(np.uint8))
    mask.putpalette(PALETTE)
    return mask


class Coco:
    """In `root`: images/, masks/ and coco.json. The second image has no objects."""

    def __init__(self, root, count=8, ending="png"):
        self.root, self.folder, self.file = root, root / "images", root / "coco.json"
        chance = random.Random(0)
        self.folder.mkdir(parents=True)
        (root / "masks").mkdir()
        self.images, self.annotations = [], []
        for i in range(count):
            width, height = chance.randint(40, 90), chance.randint(40, 90)
            image = {"id": 10 + i, "file_name": f"{i}.{ending}", "width": width, "height": height}
            draw(width, height, i).save(self.folder / image["file_name"])
            class_map(width, height, i).save(root / f"masks/{i}.png")
            self.images.append(image)
            for _ in range(0 if i == 1 else chance.randint(1, 6)):
                self.annotations.append(_annotation(chance, len(self.annotations), image))
        self.save()

    def save(self):
        names = [{"id": 1, "name": "cat"}, {"id": 3, "name": "dog"}, {"id": 7, "name": "owl"}]
        whole = {"images": self.images, "annotations": self.annotations, "categories": names}
        self.file.write_text(json.dumps(whole))

    def open(self, transform=None, fields=("image", TARGET), **options):
        return md.open(self.folder, transform, metadata=self.file, fields=fields, **options)

    def objects(self, index):
        return [each for each in self.annotations if each["image_id"] == self.images[index]["id"]]

    def sample(self, index):
        """For torchvision's v2, with the fields of TARGET."""
        image = Image.open(self.folder / self.images[index]["file_name"]).convert("RGB")
        size, objects = (image.height, image.width), self.objects(index)
        boxes = torch.tensor([each["bbox"] for each in objects], dtype=torch.float32).view(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        masks = np.array([instance(each["segmentation"], *size) for each in objects], np.uint8)
        points = torch.tensor([each["keypoints"] for each in objects], dtype=torch.float32)
        return image, {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size),
            "labels": torch.tensor([each["category_id"] for each in objects], dtype=torch.int64),
            "masks": tv_tensors.Mask(masks.reshape(-1, *size)),
            "keypoints": tv_tensors.KeyPoints(points.view(-1, 4, 3)[..., :2], canvas_size=size),
        }


def assert_same(actual, expected, atol=0.01, types=False):
    """Of nested samples or batches. With `types`, those of `tv_tensors` count too."""
    assert not types or type(actual) is type(expected)
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_same(actual[key], expected[key], atol, types)
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, atol, types)
    elif isinstance(expected, Image.Image):
        own = np.array(actual) if types else actual.permute(1, 2, 0).numpy()
        assert np.array_equal(own, np.array(expected))
    elif isinstance(expected, torch.Tensor):
        assert not types or vars(actual) == vars(expected)
        actual, expected = (each.as_subclass(torch.Tensor) for each in (actual, expected))
        atol = atol if expected.is_floating_point() else 0
        torch.testing.assert_close(actual, expected, rtol=0, atol=atol)
    else:
        assert actual == expected


def unchanged(*inputs):
    return inputs if len(inputs) > 1 else inputs[0]


def transposed(batch):
    """As torchvision's references have it."""
    return tuple(zip(*batch))  # noqa: B905
