"""Trains a small network to give each pixel its class.

    python examples/segmentation.py [IMAGES MASKS --classes N] [--page page.html]

MASKS is a folder beside IMAGES, with a PNG of class numbers for each image, in which 255 is
ignored. With no paths it draws shapes and their masks.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import torch
from scenes import SHAPES, draw_scene, small_backbone, write_png
from torch import nn

import minimal_dataset as md
from minimal_dataset import transforms as T

IGNORED = 255
STRIDE = 4
IMAGES = 128
EPOCHS = 4
MOST_STEPS = 50  # in an epoch, so that a large dataset of the user's takes no longer


def draw_masks(folder: Path) -> tuple[Path, Path]:
    for number in range(IMAGES):
        mask, _ = draw_scene(folder / "images" / f"{number:04}.png")
        write_png(folder / "masks" / f"{number:04}.png", mask[..., None])
    return folder / "images", folder / "masks"


def train(folder: Path, mask_name: str, classes: int, side: int, page: Path | None) -> None:
    transform = T.Compose(
        [
            T.RandomResize(side * 3 // 4, side * 3 // 2),
            T.RandomHorizontalFlip(),
            T.RandomCrop(side, pad_if_needed=True, fill={md.Mask: IGNORED, "others": 0}),
            T.ToImage(),
            T.ToDtype({md.Image: torch.float32, md.Mask: torch.int64, "others": None}, scale=True),
            T.Normalize((0.5, 0.5, 0.5), (0.25, 0.25, 0.25)),
        ]
    )
    dataset = md.open(folder, transform, fields=["image", md.Mask(mask_name)])
    loader = md.DataLoader(dataset, batch_size=8, shuffle=True, seed=0)

    enlarge = nn.Upsample((side, side), mode="bilinear")
    model = nn.Sequential(small_backbone(STRIDE, 32), nn.Conv2d(32, classes, 1), enlarge)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(EPOCHS):
        losses = []
        for images, masks in itertools.islice(loader, MOST_STEPS):
            loss = nn.functional.cross_entropy(model(images), masks, ignore_index=IGNORED)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"Epoch {epoch}: loss {sum(losses) / len(losses):.3f}")
    loader.close()

    if page:
        page.write_text(loader.metrics.html(images, masks=masks))
        print(f"Page: {page.resolve()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="?", type=Path)
    parser.add_argument("masks", nargs="?", type=Path)
    parser.add_argument("--classes", type=int, help="how many, with the background")
    parser.add_argument("--side", type=int, default=64, help="of the crops")
    parser.add_argument("--page", type=Path, help="where the report's page goes, with the masks")
    arguments = parser.parse_args()
    images, masks, classes = arguments.images, arguments.masks, arguments.classes
    if images and not (masks and classes and masks.resolve().parent == images.resolve().parent):
        parser.error("after the images, name the folder of masks beside them, and --classes")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        if not images:
            (images, masks), classes = draw_masks(Path(scratch)), 1 + len(SHAPES)
        train(images, masks.name, classes, arguments.side, arguments.page)


if __name__ == "__main__":
    main()
