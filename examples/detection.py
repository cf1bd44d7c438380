"""Trains a small detector on images of many sizes, in padded batches.

    python examples/detection.py [IMAGES ANNOTATIONS] [--page page.html]

ANNOTATIONS is a COCO file or a folder of YOLO labels. With no paths it draws shapes to find.
"""

import argparse
import itertools
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from scenes import SHAPES, draw_scene, small_backbone
from torch import nn

import minimal_dataset as md
from minimal_dataset import transforms as T

STRIDE = 8
IMAGES = 128
EPOCHS = 4
MOST_STEPS = 50  # in an epoch, so that a large dataset of the user's takes no longer


def draw_coco(folder: Path) -> tuple[Path, Path]:
    images, objects = [], []
    for number in range(IMAGES):
        mask, shapes = draw_scene(path := folder / "images" / f"{number:04}.png")
        height, width = mask.shape
        images.append({"id": number, "file_name": path.name, "height": height, "width": width})
        for label, box in shapes:
            ids = {"id": len(objects) + 1, "image_id": number, "category_id": label}
            objects.append({**ids, "bbox": box})
    categories = [{"id": label, "name": name} for label, name in enumerate(SHAPES, 1)]
    coco = {"images": images, "annotations": objects, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(coco))
    return folder / "images", folder / "instances.json"


def detection_loss(
    outputs: torch.Tensor, boxes: Sequence[torch.Tensor], labels: Sequence[torch.Tensor]
) -> torch.Tensor:
    """As in CenterNet, the cell at an object's centre gives its class, its offset and its size."""
    places, scores = outputs[:, :4], outputs[:, 4:]
    image = torch.cat([torch.full((len(each),), number) for number, each in enumerate(boxes)])
    start, end = (torch.cat(boxes) / STRIDE).chunk(2, dim=1)
    centres = (start + end) / 2
    x, y = centres.long().unbind(1)
    present = torch.zeros_like(scores)
    present[image, torch.cat(labels), y, x] = 1
    wanted = torch.cat([centres.frac(), (end - start).log()], dim=1)
    loss = nn.functional.binary_cross_entropy_with_logits(scores, present, reduction="sum")
    loss += nn.functional.l1_loss(places[image, :, y, x], wanted, reduction="sum")
    return loss / max(len(image), 1)


def train(folder: Path, annotations: Path, side: int, page: Path | None) -> None:
    transform = T.Compose(
        [
            T.RandomShortestSize([side * 3 // 4, side], max_size=2 * side),
            T.RandomHorizontalFlip(),
            T.ClampBoundingBoxes(),
            T.SanitizeBoundingBoxes(),
            T.ToTensor(),
        ]
    )
    fields = ["image", {"boxes": md.Boxes("objects.bbox"), "labels": "objects.category"}]
    dataset = md.open(folder, transform, metadata=annotations, fields=fields)
    heights, widths = dataset.column("__size__").unbind(1)
    loader = md.DataLoader(
        dataset,
        batch_size=8,
        shuffle=True,
        seed=0,
        collate_fn=md.PadCollate(multiple=STRIDE),
        group_by=(widths > heights).long(),  # wide and tall images together are mostly padding
    )

    # YOLO's labels have no names.
    classes = dataset.classes or range(
        1 + int(torch.cat([*dataset.column("objects.category")]).max())
    )
    head = nn.Conv2d(32, 4 + len(classes), 1)
    nn.init.constant_(head.bias[4:], -4)  # few cells hold an object
    model = nn.Sequential(small_backbone(STRIDE, 32), head)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(EPOCHS):
        losses = []
        for images, targets in itertools.islice(loader, MOST_STEPS):
            loss = detection_loss(model(images), targets["boxes"], targets["labels"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"Epoch {epoch}: loss {sum(losses) / len(losses):.3f}")
    loader.close()

    if page:
        names = [[classes[label] for label in each.tolist()] for each in targets["labels"]]
        page.write_text(loader.metrics.html(images, boxes=targets["boxes"], labels=names))
        print(f"Page: {page.resolve()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="?", type=Path)
    parser.add_argument("annotations", nargs="?", type=Path)
    parser.add_argument("--side", type=int, default=64, help="the most for an image's shorter side")
    parser.add_argument("--page", type=Path, help="where the report's page goes, with the boxes")
    arguments = parser.parse_args()
    if arguments.images and not arguments.annotations:
        parser.error("name the annotations after the images")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.images:
            arguments.images, arguments.annotations = draw_coco(Path(scratch))
        train(arguments.images, arguments.annotations, arguments.side, arguments.page)


if __name__ == "__main__":
    main()
