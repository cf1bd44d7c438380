"""Boxes, masks and keypoints, checked against their images and placed on them."""

from __future__ import annotations

import colorsys
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from minimal_dataset.transforms._boxes import FORMATS

PerImage = Sequence[Any] | torch.Tensor

_IGNORED = 255
_MASK_ALPHA = 128
_GOLDEN_RATIO = 0.618  # as a step in hue, it keeps near numbers far apart


class Mark(NamedTuple):
    """A box or a keypoint, in shares of its image's sides. `number` counts objects from 1."""

    number: int
    left: float
    top: float
    width: float = 0
    height: float = 0
    label: object = ""


def colour(number: int) -> list[int]:
    """Of a class or an object, as RGB bytes."""
    saturation = 0 if number == _IGNORED else 0.75
    return [round(255 * v) for v in colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, saturation, 1)]


def _plain(values: Any) -> torch.Tensor:
    return torch.as_tensor(values).detach().as_subclass(torch.Tensor).cpu()


@dataclasses.dataclass(frozen=True)
class Overlays:
    """What `MetricsTracker.html` draws. A method takes an image's index, and its size."""

    boxes: PerImage = ()
    labels: PerImage = ()
    masks: PerImage = ()
    keypoints: PerImage = ()
    box_format: str = "xyxy"
    normalized: bool = False

    def __bool__(self) -> bool:
        return any(map(len, (self.boxes, self.masks, self.keypoints)))

    def check(self, images: int) -> None:
        for name in ("boxes", "labels", "masks", "keypoints"):
            if (count := len(getattr(self, name))) not in (0, images):
                raise ValueError(
                    f"{name} must have one entry for each of {images} images, not {count}"
                )
        if len(self.labels) and not len(self.boxes):
            raise ValueError("labels are shown at boxes; pass boxes=, or show them as captions=")
        if self.box_format not in FORMATS:
            raise ValueError(f"box_format must be one of {FORMATS}, not {self.box_format!r}")

    def _labels(self, index: int, count: int) -> Sequence[object]:
        labels = self.labels[index] if len(self.labels) else [""] * count
        labels = labels.tolist() if hasattr(labels, "tolist") else labels
        if not isinstance(labels, list | tuple) or len(labels) != count:
            raise ValueError(f"labels[{index}] must have one label for each of {count} boxes")
        return labels

    def box_marks(self, index: int, height: int, width: int) -> list[Mark]:
        if not len(self.boxes):
            return []
        boxes = _plain(given := self.boxes[index]).double()
        if boxes.shape[1:] != (4,) and boxes.shape != (0,):
            raise ValueError(f"boxes[{index}] must be of shape (N, 4), not {tuple(boxes.shape)}")
        # torchvision's BoundingBoxes have a format of their own.
        box_format = given.format.name.lower() if hasattr(given, "format") else self.box_format
        scale = torch.tensor([1, 1] if self.normalized else [width, height])
        start, size = (boxes.reshape(-1, 2, 2) / scale).unbind(1)
        if box_format == "xyxy":
            size = size - start
        elif box_format == "cxcywh":
            start = start - size / 2
        rows = zip(torch.cat([start, size], 1), self._labels(index, len(boxes)), strict=True)
        return [
            Mark._make([number, *row.tolist(), label])
            for number, (row, label) in enumerate(rows, 1)
            if row.isfinite().all()
        ]

    def keypoint_marks(self, index: int, height: int, width: int) -> list[Mark]:
        if not len(self.keypoints) or not (points := _plain(self.keypoints[index])).numel():
            return []
        if points.dim() not in (2, 3) or points.shape[-1] not in (2, 3):
            shape = tuple(points.shape)
            raise ValueError(
                f"keypoints[{index}] must be of shape (N, K, 2), (N, K, 3) or (N, 2), not {shape}"
            )
        points = points.reshape(len(points), -1, points.shape[-1]).double()
        shares = points[..., :2] / torch.tensor([width, height])
        shares[(points[..., 2:] == 0).any(-1)] = torch.nan
        return [
            Mark(number, *point.tolist())
            for number, of_object in enumerate(shares, 1)
            for point in of_object
            if point.isfinite().all()
        ]

    def tint(
        self, index: int, height: int, width: int, shown: Sequence[int]
    ) -> torch.Tensor | None:
        """The mask as RGBA bytes, CHW, at the size `shown`. Later instances cover earlier ones."""
        if not len(self.masks):
            return None
        mask = _plain(self.masks[index])
        if mask.dim() > 3 or mask.shape[-2:] != (height, width):
            raise ValueError(
                f"masks[{index}] must be of shape ({height}, {width}) or (N, {height}, {width}), "
                f"as its image is, not {tuple(mask.shape)}"
            )
        rows, columns = (
            (2 * torch.arange(new) + 1) * old // (2 * new)
            for old, new in zip((height, width), shown, strict=True)
        )
        planes = mask.reshape(-1, height, width)[:, rows[:, None], columns]
        numbers = torch.zeros(*shown, dtype=torch.int64)
        for number, plane in enumerate(planes, 1):
            numbers = plane.long() if len(planes) == 1 else numbers.masked_fill(plane != 0, number)
        present, places = torch.unique(numbers, return_inverse=True)
        palette = [[*colour(n), _MASK_ALPHA] if n else [0] * 4 for n in present.tolist()]
        return torch.tensor(palette, dtype=torch.uint8)[places].permute(2, 0, 1)
