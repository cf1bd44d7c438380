"""What is done to each image, in torchvision's terms, which are ours too."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

BATCH_SIZE = 128
ANNOTATED_BATCH_SIZE = 16
DETECTION_SIDE, SEGMENTATION_SIDE = 640, 480
SHORTER_SIDES = (260, 1040)
IGNORED = 255
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _train(library: Any, to_float: Any) -> Any:
    crop, flip = library.RandomResizedCrop(224), library.RandomHorizontalFlip()
    return library.Compose([crop, flip, to_float, library.Normalize(MEAN, STD)])


def _eval(library: Any, to_float: Any) -> Any:
    resize, crop = library.Resize(256), library.CenterCrop(224)
    return library.Compose([resize, crop, to_float, library.Normalize(MEAN, STD)])


def _thumb(library: Any, to_float: Any) -> Any:
    return library.Compose([library.Resize((64, 64)), to_float])


def _tiny(library: Any, to_float: Any) -> Any:
    flip = library.RandomHorizontalFlip()
    return library.Compose([flip, to_float, library.Normalize(MEAN, STD)])


def _imagenet(library: Any, to_float: Any) -> Any:
    """torchvision's recipe for ResNet-50, at the size of the other workloads."""
    crop, flip = library.RandomResizedCrop(224), library.RandomHorizontalFlip()
    augment = library.TrivialAugmentWide(interpolation=library.InterpolationMode.BILINEAR)
    normalize, erase = library.Normalize(MEAN, STD), library.RandomErasing(0.1)
    return library.Compose([crop, flip, augment, to_float, normalize, erase])


@dataclasses.dataclass(frozen=True)
class _TwoViews:
    transform: Callable[[Any], Any]

    def __call__(self, image: Any) -> list[Any]:
        return [self.transform(image), self.transform(image)]


def _simclr(library: Any, to_float: Any) -> Any:
    """Two views, each cropped, jittered, and perhaps made grey and blurred."""
    view = library.Compose(
        [
            library.RandomResizedCrop(224),
            library.RandomHorizontalFlip(),
            library.RandomApply([library.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
            library.RandomGrayscale(0.2),
            library.RandomApply([library.GaussianBlur(23, (0.1, 2.0))], 0.5),
            to_float,
            library.Normalize(MEAN, STD),
        ]
    )
    return library.Views(view, view) if hasattr(library, "Views") else _TwoViews(view)


def _detection(library: Any, types: Any) -> Any:
    """SSD's augmentation, at the size of D-FINE and RT-DETR."""
    import torch

    return library.Compose(
        [
            library.RandomPhotometricDistort(),
            library.RandomZoomOut(),
            library.RandomIoUCrop(),
            library.RandomHorizontalFlip(),
            library.Resize((DETECTION_SIDE, DETECTION_SIDE)),
            library.SanitizeBoundingBoxes(),
            library.ToImage(),
            library.ToDtype({types.Image: torch.float32, "others": None}, scale=True),
        ]
    )


def _segmentation(library: Any, types: Any) -> Any:
    """torchvision's reference recipe."""
    import torch

    fill = {types.Mask: IGNORED, "others": 0}
    dtypes = {types.Image: torch.float32, types.Mask: torch.int64, "others": None}
    return library.Compose(
        [
            library.RandomResize(*SHORTER_SIDES),
            library.RandomHorizontalFlip(),
            library.RandomCrop(SEGMENTATION_SIDE, pad_if_needed=True, fill=fill),
            library.ToImage(),
            library.ToDtype(dtypes, scale=True),
            library.Normalize(MEAN, STD),
        ]
    )


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    inputs: str  # the function in inputs.py that makes its folder
    # Takes a module of transforms, and the step that turns its uint8 images into 0 to 1; or,
    # if it is annotated, the module that has the types Image and Mask.
    transform: Callable[[Any, Any], Any]
    is_annotated: bool = False

    @property
    def recipe(self) -> str:
        """The name of its work, which workloads on other files may share."""
        return self.transform.__name__.removeprefix("_")


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("train", "photos", _train),
        Workload("eval", "photos", _eval),
        Workload("thumb", "photos", _thumb),
        Workload("tiny", "tiny", _tiny),
        Workload("png", "png", _train),
        Workload("progressive", "progressive", _train),
        Workload("large", "large", _train),
        Workload("imagenet", "photos", _imagenet),
        Workload("simclr", "photos", _simclr),
        Workload("detection", "coco", _detection, is_annotated=True),
        Workload("segmentation", "voc", _segmentation, is_annotated=True),
    )
}
