"""From our transform objects, and torchvision's, to the steps of the C library."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from minimal_dataset import _arguments, _core
from minimal_dataset._arguments import InterpolationMode

Triple = tuple[float, float, float]

_FLOAT_TYPES = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}


class Step(NamedTuple):
    """An md_step, in the order that the binding reads. What has no effect keeps its default."""

    kind: str
    v1: bool = False
    size: tuple[int, int] = (0, 0)
    short_side: int = 0
    max_size: int = 0
    interpolation: str = "bilinear"
    no_antialias: bool = False
    scale: tuple[float, float] = (0, 0)
    ratio: tuple[float, float] = (0, 0)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    pad_if_needed: bool = False
    padding_mode: str = "constant"
    fill: Triple = (0, 0, 0)
    probability: float = 0
    type: str = ""
    rescale: bool = False
    mean: Triple = (0, 0, 0)
    std: Triple = (0, 0, 0)


class Library(enum.Enum):
    OURS = enum.auto()
    V1 = enum.auto()
    V2 = enum.auto()


class Form(enum.Enum):
    """The Python type that a step would be given."""

    PILLOW = enum.auto()
    TENSOR = enum.auto()
    TV_IMAGE = enum.auto()


@dataclasses.dataclass
class Chain:
    """The steps so far, and what they give."""

    steps: list[Step] = dataclasses.field(default_factory=list)
    form: Form = Form.PILLOW
    dtype: torch.dtype = torch.uint8


# Each translator adds to the chain what a transform does. If C cannot do just that, it leaves the
# chain as it was, and raises ValueError or TypeError with the reason.
Translator = Callable[[Any, Library, Chain], None]


def _within_limit(*sides: int) -> None:
    if max(sides) > _core.MAX_SIDE:
        raise ValueError(f"sizes over {_core.MAX_SIDE} are not supported")


def _crop_size(transform: Any) -> tuple[int, int]:
    size = _arguments.crop_size(transform.size)
    _within_limit(*size)
    return size


def _triple(values: tuple[float, ...], name: str) -> Triple:
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise ValueError(f"{name} is not one finite number, or three")
    red, green, blue = (values * 3)[:3]
    return red, green, blue


def _resampling(transform: Any, library: Library, chain: Chain) -> dict[str, Any]:
    if library is Library.V1 and isinstance(transform.interpolation, str):
        raise TypeError("torchvision's v1 does not take text as an interpolation mode")
    mode = InterpolationMode(transform.interpolation).value
    is_tensor = chain.form is not Form.PILLOW
    if mode == "nearest-exact" and not is_tensor:
        mode = "nearest"
    if mode not in ("nearest", "bilinear", "bicubic"):
        raise ValueError(f"{mode} interpolation is not implemented in C")
    is_smooth = is_tensor and mode != "nearest"
    return {
        "interpolation": mode,
        "no_antialias": is_smooth and not transform.antialias,
        "v1": is_smooth and library is Library.V1 and chain.dtype == torch.uint8,
    }


def _resize(transform: Any, library: Library, chain: Chain) -> None:
    sides = _arguments.resize_size(transform.size, transform.max_size)
    max_size = transform.max_size or 0
    _within_limit(max_size, *sides)
    settings = _resampling(transform, library, chain)
    if len(sides) == 2:
        settings["size"] = sides
    elif sides:
        settings["short_side"] = sides[0]
    chain.steps.append(Step("resize", max_size=int(max_size), **settings))


def _center_crop(transform: Any, library: Library, chain: Chain) -> None:
    chain.steps.append(Step("center_crop", size=_crop_size(transform)))


def _fill(transform: Any, library: Library, chain: Chain) -> Triple:
    fill = transform.fill
    if library is Library.V2:
        if set(transform._fill) != {"others"}:
            raise ValueError("a fill that depends on the type is not implemented in C")
        fill = transform._fill["others"]
    values = _triple(_arguments.fill(fill), "fill")
    if chain.dtype == torch.uint8 and not 0 <= min(values) <= max(values) <= 255:
        raise ValueError("fill is outside 0 to 255")
    return values


def _random_crop(transform: Any, library: Library, chain: Chain) -> None:
    padding = _arguments.padding(transform.padding)
    if library is Library.V2:  # which stores left, right, top, bottom
        padding = (padding[0], padding[2], padding[1], padding[3])
    if min(padding) < 0:
        raise ValueError("negative padding is not implemented in C")
    _within_limit(*padding)
    step = Step("random_crop", size=_crop_size(transform))
    if any(padding) or transform.pad_if_needed:
        mode = _arguments.padding_mode(transform.padding_mode)
        pads_twice = library is Library.V1 and any(padding) and bool(transform.pad_if_needed)
        step = step._replace(
            v1=pads_twice and mode in ("reflect", "symmetric"),
            padding=padding,
            pad_if_needed=bool(transform.pad_if_needed),
            padding_mode=mode,
            fill=_fill(transform, library, chain) if mode == "constant" else step.fill,
        )
    chain.steps.append(step)


def _random_resized_crop(transform: Any, library: Library, chain: Chain) -> None:
    scale = _arguments.interval(transform.scale, "scale", may_be_zero=True)
    ratio = _arguments.interval(transform.ratio, "ratio", may_be_zero=False)
    if library is Library.V2:
        in_use = zip(transform._log_ratio.tolist(), ratio, strict=True)
        if not all(math.isclose(math.exp(log), end, rel_tol=1e-5) for log, end in in_use):
            raise ValueError("its ratio was changed after it was made, which torchvision ignores")
    settings = _resampling(transform, library, chain)
    size = _crop_size(transform)
    chain.steps.append(Step("random_resized_crop", size=size, scale=scale, ratio=ratio, **settings))


def _flip(kind: str) -> Translator:
    def translate(transform: Any, library: Library, chain: Chain) -> None:
        chain.steps.append(Step(kind, probability=_arguments.probability(transform.p)))

    return translate


def _takes_pillow(library: Library, chain: Chain) -> bool:
    """Whether a conversion to a tensor has anything to do."""
    if library is Library.V1 and chain.form is not Form.PILLOW:
        raise TypeError("it takes a Pillow image, and would be given a tensor")
    return chain.form is Form.PILLOW


def _convert(chain: Chain, dtype: Any, *, scale: bool, divides: bool) -> None:
    if dtype == chain.dtype:
        return
    if not isinstance(dtype, torch.dtype) or dtype not in _FLOAT_TYPES:
        raise ValueError(f"conversion from {chain.dtype} to {dtype} is not implemented in C")
    rescale = scale and chain.dtype == torch.uint8
    step = Step("to_dtype", v1=rescale and divides, type=_FLOAT_TYPES[dtype], rescale=rescale)
    chain.steps.append(step)
    chain.dtype = dtype


def _pil_to_tensor(transform: Any, library: Library, chain: Chain) -> None:
    if _takes_pillow(library, chain):
        chain.steps.append(Step("pil_to_tensor"))
        chain.form = Form.TENSOR


def _to_tensor(transform: Any, library: Library, chain: Chain) -> None:
    if _takes_pillow(library, chain):
        _convert(chain, torch.get_default_dtype(), scale=True, divides=True)
        chain.form = Form.TENSOR


def _to_image(transform: Any, library: Library, chain: Chain) -> None:
    _pil_to_tensor(transform, library, chain)
    if library is Library.V2:
        chain.form = Form.TV_IMAGE


def _to_pure_tensor(transform: Any, library: Library, chain: Chain) -> None:
    if chain.form is Form.TV_IMAGE:
        chain.form = Form.TENSOR


def _to_dtype(transform: Any, library: Library, chain: Chain) -> None:
    if chain.form is not Form.PILLOW:
        _convert(chain, transform.dtype, scale=bool(transform.scale), divides=False)


def _convert_image_dtype(transform: Any, library: Library, chain: Chain) -> None:
    if chain.form is not Form.PILLOW:
        _convert(chain, transform.dtype, scale=True, divides=library is Library.V1)
    elif library is Library.V1:
        raise TypeError("it takes a tensor, and would be given a Pillow image")


def _normalize(transform: Any, library: Library, chain: Chain) -> None:
    if chain.dtype == torch.uint8:
        raise TypeError("it takes a float tensor, and would not be given one")
    mean = _triple(_arguments.numbers(transform.mean, "mean"), "mean")
    std = _triple(_arguments.std(transform.std), "std")
    chain.steps.append(Step("normalize", mean=mean, std=std))


def _identity(transform: Any, library: Library, chain: Chain) -> None:
    """Adds nothing."""


TRANSLATORS: dict[str, Translator] = {
    "CenterCrop": _center_crop,
    "ConvertImageDtype": _convert_image_dtype,
    "Identity": _identity,
    "Normalize": _normalize,
    "PILToTensor": _pil_to_tensor,
    "RandomCrop": _random_crop,
    "RandomHorizontalFlip": _flip("random_horizontal_flip"),
    "RandomResizedCrop": _random_resized_crop,
    "RandomVerticalFlip": _flip("random_vertical_flip"),
    "Resize": _resize,
    "ToDtype": _to_dtype,
    "ToImage": _to_image,
    "ToPureTensor": _to_pure_tensor,
    "ToTensor": _to_tensor,
}
