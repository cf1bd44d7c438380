"""What is done to each image, in torchvision's terms, which are ours too."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

BATCH_SIZE = 128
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


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    inputs: str  # the function in inputs.py that makes its folder
    # Takes a module of transforms, and the step that turns its uint8 images into 0 to 1.
    transform: Callable[[Any, Any], Any]


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("train", "photos", _train),
        Workload("eval", "photos", _eval),
        Workload("thumb", "photos", _thumb),
        Workload("tiny", "tiny", _tiny),
    )
}
