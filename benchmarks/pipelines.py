"""Datasets written in Python, each as its users write it. Only the loader's class is passed in."""

from __future__ import annotations

import csv
import functools
import os
import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter
from torchvision import transforms as v1
from torchvision.transforms import v2
from workloads import BATCH_SIZE, MEAN, STD, WORKLOADS

Loader = Callable[..., Iterable[Any]]
_BICUBIC = v1.InterpolationMode.BICUBIC
_ROWS, _FEATURES = 200_000, 64


class CsvDataset(torch.utils.data.Dataset[Any]):
    def __init__(self, folder: Path, transform: Callable[[Any], Any]) -> None:
        with open(folder / "labels.csv", newline="") as file:
            self.rows = list(csv.DictReader(file))
        self.transform = transform

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        row = self.rows[index]
        image = Image.open(row["path"]).convert("RGB")
        return self.transform(image), int(row["label"])


def csv_v1(folder: Path, loader: Loader) -> Iterable[Any]:
    transform = WORKLOADS["train"].transform(v1, v1.ToTensor())
    return loader(CsvDataset(folder, transform), BATCH_SIZE, shuffle=True)


def csv_v2(folder: Path, loader: Loader) -> Iterable[Any]:
    geometry = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    to_floats = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    return loader(CsvDataset(folder, v2.Compose(geometry + to_floats)), BATCH_SIZE, shuffle=True)


def with_transform(folder: Path, loader: Loader) -> Iterable[Any]:
    """As in transformers' example of image classification."""
    import datasets

    transform = WORKLOADS["train"].transform(v1, v1.ToTensor())

    def preprocess(batch: dict[str, Any]) -> dict[str, Any]:
        batch["pixel_values"] = [transform(image.convert("RGB")) for image in batch["image"]]
        return batch

    def collate(examples: list[dict[str, Any]]) -> tuple[Any, Any]:
        pixels = torch.stack([example["pixel_values"] for example in examples])
        return pixels, torch.tensor([example["label"] for example in examples])

    dataset = datasets.load_from_disk(folder / "arrow").with_transform(preprocess)
    return loader(dataset, BATCH_SIZE, shuffle=True, collate_fn=collate)


def _tokenize(text: str) -> torch.Tensor:
    """It takes the place of a tokenizer, whose cost no loader changes."""
    tokens = torch.zeros(77, dtype=torch.long)
    tokens[: len(text)] = torch.tensor(list(text.encode()))
    return tokens


def webdataset(folder: Path, loader: Loader) -> Iterable[Any]:
    """With open_clip's stages and its transform for training."""
    import webdataset as wds

    crop = v1.RandomResizedCrop(224, scale=(0.9, 1.0), interpolation=_BICUBIC)
    steps = [crop, lambda image: image.convert("RGB"), v1.ToTensor(), v1.Normalize(MEAN, STD)]
    dataset = wds.DataPipeline(
        wds.SimpleShardList(sorted(map(str, folder.glob("*.tar")))),
        wds.split_by_worker,
        wds.tarfile_to_samples(),
        wds.detshuffle(bufsize=500, initial=100),
        wds.decode("pilrgb"),
        wds.rename(image="jpg;png;jpeg;webp", text="txt"),
        wds.map_dict(image=v1.Compose(steps), text=_tokenize),
        wds.to_tuple("image", "text"),
        wds.batched(BATCH_SIZE),
    )
    return loader(dataset, batch_size=None)


@functools.cache
def _timm_transform() -> Any:
    import timm.data

    options = {"interpolation": "random", "auto_augment": "rand-m9-mstd0.5-inc1"}
    return timm.data.create_transform(224, is_training=True, use_prefetcher=True, **options)


def timm_rand_m9(folder: Path, loader: Loader) -> Iterable[Any]:
    """What timm's `create_loader` puts together."""
    import timm.data

    dataset = timm.data.ImageDataset(str(folder.with_suffix("")), transform=_timm_transform())
    return loader(dataset, BATCH_SIZE, shuffle=True, collate_fn=timm.data.loader.fast_collate)


class _TenCrops:
    """The recipe of DINOv2 and v3. Its blur is torchvision's, a convolution in torch."""

    def __init__(self) -> None:
        def view(size: int, scale: tuple[float, float], blurs: float, solarizes: float) -> Any:
            return v1.Compose(
                [
                    v1.RandomResizedCrop(size, scale, interpolation=_BICUBIC),
                    v1.RandomHorizontalFlip(),
                    v1.RandomApply([v1.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                    v1.RandomGrayscale(0.2),
                    v1.RandomApply([self.blur()], blurs),
                    v1.RandomSolarize(128, solarizes),
                    v1.ToTensor(),
                    v1.Normalize(MEAN, STD),
                ]
            )

        self.large = [view(224, (0.32, 1), 1, 0), view(224, (0.32, 1), 0.1, 0.2)]
        self.small = [view(96, (0.05, 0.32), 0.5, 0)] * 8

    def blur(self) -> Any:
        return v1.GaussianBlur(9, (0.1, 2.0))

    def __call__(self, image: Any) -> dict[str, list[Any]]:
        return {
            "global_crops": [view(image) for view in self.large],
            "local_crops": [view(image) for view in self.small],
        }


class _FirstTenCrops(_TenCrops):
    """The first DINO blurs in Pillow."""

    def blur(self) -> Any:
        return lambda image: image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2.0)))


def dino(folder: Path, loader: Loader) -> Iterable[Any]:
    return loader(CsvDataset(folder, _FirstTenCrops()), BATCH_SIZE // 4, shuffle=True)


def dino_v3(folder: Path, loader: Loader) -> Iterable[Any]:
    return loader(CsvDataset(folder, _TenCrops()), BATCH_SIZE // 4, shuffle=True)


def albumentations(folder: Path, loader: Loader) -> Iterable[Any]:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or it would ask PyPI for its latest version
    import albumentations as a
    import cv2
    from albumentations.pytorch import ToTensorV2

    cv2.setNumThreads(0)
    steps = [a.RandomResizedCrop((224, 224)), a.HorizontalFlip(), a.Normalize(), ToTensorV2()]
    transform = a.Compose(steps)
    dataset = CsvDataset(folder, lambda image: transform(image=np.array(image))["image"])
    return loader(dataset, BATCH_SIZE, shuffle=True)


def no_images(folder: Path, loader: Loader) -> Iterable[Any]:
    dataset = torch.utils.data.TensorDataset(torch.rand(_ROWS, _FEATURES), torch.arange(_ROWS))
    return loader(dataset, BATCH_SIZE, shuffle=True)


PIPELINES = {
    "csv-v1": csv_v1,
    "csv-v2": csv_v2,
    "with-transform": with_transform,
    "webdataset": webdataset,
    "timm": timm_rand_m9,
    "dino": dino,
    "dino-v3": dino_v3,
    "albumentations": albumentations,
    "no-images": no_images,
}
