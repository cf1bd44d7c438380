"""The transforms that need a sample's boxes, or change those alone."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Sequence
from typing import Any

from minimal_dataset.transforms import _arguments
from minimal_dataset.transforms._base import Transform
from minimal_dataset.transforms._chain import Chain, Library, translates

FORMATS = ("xyxy", "xywh", "cxcywh")


def box_format(format: Any) -> str:
    """Also of torchvision's enum."""
    name = format.value if isinstance(format, enum.Enum) else format
    if not isinstance(name, str) or name.lower() not in FORMATS:
        raise ValueError(f"the format of boxes must be one of {', '.join(FORMATS)}: {format!r}")
    return name.lower()


def _require_boxes(chain: Chain) -> None:
    if "boxes" not in chain.annotations:
        raise ValueError("it needs boxes, and the sample has none")


class _NeedsBoxes(Transform):
    def forward(self, image: Any) -> Any:
        raise TypeError(f"{type(self).__name__} needs boxes; name them with md.Boxes in fields=")


class RandomIoUCrop(_NeedsBoxes):
    """Crops so as to overlap some box by one of `sampler_options`; one of 1 or more is no crop.

    Boxes whose centres it leaves out become empty, for SanitizeBoundingBoxes to drop.
    """

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: Sequence[float] | None = None,
        trials: int = 40,
    ) -> None:
        super().__init__()
        self.min_scale, self.max_scale = _arguments.interval(
            (min_scale, max_scale), "the scales", may_be_zero=False
        )
        self.min_aspect_ratio, self.max_aspect_ratio = min_aspect_ratio, max_aspect_ratio
        options = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1) if sampler_options is None else sampler_options
        self.sampler_options = list(_arguments.numbers(options, "sampler_options"))
        self.trials = operator.index(trials)


@translates("RandomIoUCrop")
def _random_iou_crop(transform: Any, library: Library, chain: Chain) -> None:
    _require_boxes(chain)
    chain.add(
        "random_iou_crop",
        scale=_arguments.pair((transform.min_scale, transform.max_scale), "the scales"),
        ratio=_arguments.pair((transform.min_aspect_ratio, transform.max_aspect_ratio), "ratios"),
        amounts=transform.options if library is Library.V2 else transform.sampler_options,
        tries=operator.index(transform.trials),
    )


class SanitizeBoundingBoxes(_NeedsBoxes):
    """Drops the objects whose boxes are too small, or not wholly inside the image.

    In a dataset of ours, all that belongs to an object goes with it, whatever `labels_getter` is.
    """

    def __init__(
        self,
        min_size: float = 1.0,
        min_area: float = 1.0,
        labels_getter: Callable[[Any], Any] | str | None = "default",
    ) -> None:
        super().__init__()
        if not min(_arguments.pair((min_size, min_area), "min_size and min_area")) >= 1:
            raise ValueError(f"min_size and min_area must be 1 or more: {min_size}, {min_area}")
        self.min_size = min_size
        self.min_area = min_area
        self.labels_getter = labels_getter


@translates("SanitizeBoundingBoxes")
def _sanitize(transform: Any, library: Library, chain: Chain) -> None:
    _require_boxes(chain)
    if chain.is_stock and (transform.labels_getter, "labels" in chain.annotations) not in (
        ("default", True),
        (None, False),
    ):
        raise ValueError("its labels_getter may choose other labels than the dataset's")
    size, area = _arguments.pair((transform.min_size, transform.min_area), "its least sizes")
    chain.add("sanitize_boxes", min_size=size, min_area=area)


class ClampBoundingBoxes(Transform):
    """Cuts boxes off at the image's edges."""

    def forward(self, image: Any) -> Any:
        return image


@translates("ClampBoundingBoxes")
def _clamp(transform: Any, library: Library, chain: Chain) -> None:
    if "boxes" in chain.annotations and getattr(transform, "clamping_mode", "auto") is not None:
        chain.add("clamp_boxes")


class ConvertBoundingBoxFormat(Transform):
    """Gives boxes as "xyxy", "xywh" or "cxcywh"."""

    def __init__(self, format: Any) -> None:
        super().__init__()
        self.format = box_format(format).upper()

    def forward(self, image: Any) -> Any:
        return image


@translates("ConvertBoundingBoxFormat")
def _convert(transform: Any, library: Library, chain: Chain) -> None:
    if "boxes" in chain.annotations:
        chain.box_format = box_format(transform.format)
        chain.add("convert_boxes", box_format=chain.box_format)
