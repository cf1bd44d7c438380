"""Draws docs/transforms.jpg: each transform, as the loader runs it on a picture made here."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageDraw, ImageFont
from torchvision.transforms.functional import to_pil_image

import minimal_dataset as md
from minimal_dataset import transforms as T

_SIDE = 96
_CELL = 120
_DRAWS = 3
_COLUMNS = 3
_CAPTION = 22
_GAP = 20


def _landscape() -> Image.Image:
    """It has no symmetry, and has smooth shades, strong colours and fine lines."""
    picture = Image.new("RGB", (384, 384))
    pen = ImageDraw.Draw(picture)
    for y in range(384):
        pen.line((0, y, 384, y), (70 + y // 2, 130 + y // 4, 220))
    pen.ellipse((270, 30, 350, 110), (245, 205, 70))
    for top, colour in ((240, (70, 130, 90)), (300, (110, 170, 70))):
        hill = [(x, top + 25 * math.sin(x / 60 + top)) for x in range(0, 385, 4)]
        pen.polygon([*hill, (384, 384), (0, 384)], colour)
    pen.rectangle((60, 200, 190, 320), (230, 220, 200))
    pen.polygon([(45, 200), (125, 120), (205, 200)], (190, 60, 50))
    pen.rectangle((80, 250, 115, 320), (90, 60, 40))
    pen.rectangle((135, 225, 175, 265), (50, 80, 140))
    for x in range(220, 384, 20):
        pen.rectangle((x, 300, x + 6, 350), (240, 240, 235))
    return picture.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)


def _examples() -> dict[str, Any]:
    grey, flip = T.Grayscale(3), T.RandomVerticalFlip(1)
    return {
        "The picture": T.PILToTensor(),
        "Resize((48, 96))": T.Resize((48, 96)),
        "CenterCrop(56)": T.CenterCrop(56),
        "RandomCrop(72, padding=8)": T.RandomCrop(72, padding=8),
        "RandomResizedCrop(96)": T.RandomResizedCrop(96),
        'Pad(10, padding_mode="reflect")': T.Pad(10, padding_mode="reflect"),
        "RandomHorizontalFlip()": T.RandomHorizontalFlip(),
        "RandomVerticalFlip()": T.RandomVerticalFlip(),
        "RandomRotation(45)": T.RandomRotation(45),
        "RandomAffine(15, (0.2, 0.2), (0.7, 1.2), 20)": T.RandomAffine(
            15, (0.2, 0.2), (0.7, 1.2), 20
        ),
        "ColorJitter(0.4, 0.4, 0.4, 0.3)": T.ColorJitter(0.4, 0.4, 0.4, 0.3),
        "Grayscale()": T.Grayscale(),
        "RandomGrayscale(0.5)": T.RandomGrayscale(0.5),
        "RandomSolarize(128)": T.RandomSolarize(128),
        "GaussianBlur(9, (0.1, 3))": T.GaussianBlur(9, (0.1, 3)),
        "RandomErasing(1)": T.Compose([T.PILToTensor(), T.RandomErasing(1)]),
        "RandAugment(2, 15)": T.RandAugment(2, 15),
        "TrivialAugmentWide()": T.TrivialAugmentWide(),
        "AutoAugment()": T.AutoAugment(),
        "RandomApply([grey, flip])": T.RandomApply([grey, flip]),
        "RandomChoice([grey, flip])": T.RandomChoice([grey, flip]),
    }


def _draws(folder: Path, transform: Any) -> list[torch.Tensor]:
    dataset = md.open(folder, transform, fields=["image"])
    loader = md.DataLoader(dataset, sampler=[0] * _DRAWS, seed=4)
    return [images[0] for (images,) in loader]


def main() -> None:
    examples = _examples()
    width, height = _DRAWS * _CELL + _GAP, _CELL + _CAPTION
    size = (_COLUMNS * width, math.ceil(len(examples) / _COLUMNS) * height)
    sheet = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    with tempfile.TemporaryDirectory() as folder:
        _landscape().save(Path(folder, "landscape.png"))
        for number, (name, transform) in enumerate(examples.items()):
            left, top = number % _COLUMNS * width + _GAP // 2, number // _COLUMNS * height
            pen.text((left + (_CELL - _SIDE) // 2, top + 4), name, "black", font)
            for draw, tensor in enumerate(_draws(Path(folder), transform)):
                image = to_pil_image(tensor)
                x = left + draw * _CELL + (_CELL - image.width) // 2
                sheet.paste(image, (x, top + _CAPTION + (_CELL - image.height) // 2))
    sheet.save(Path(__file__).parent.parent / "docs" / "transforms.jpg", quality=88, subsampling=0)


if __name__ == "__main__":
    main()
