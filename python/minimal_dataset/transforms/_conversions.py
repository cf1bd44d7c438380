"""To a tensor, to another type, and normalisation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from minimal_dataset.transforms import _arguments, _eager
from minimal_dataset.transforms._base import Transform
from minimal_dataset.transforms._chain import Chain, Form, Library, translates

_FLOAT_TYPES = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}
_MASK_TYPES = (torch.bool, torch.uint8, torch.int32, torch.int64, torch.float32)
_UNNAMED = "a type that it does not name"


class PILToTensor(Transform):
    """Makes a Pillow image a uint8 CHW tensor. A tensor passes through."""

    def forward(self, image: Any) -> Any:
        return image if isinstance(image, torch.Tensor) else _eager.to_tensor(image)


class ToImage(PILToTensor):
    """The same as PILToTensor: the result is a plain tensor, with no wrapper type."""


class ToTensor(Transform):
    """Makes a Pillow image a float CHW tensor, from 0 to 1. A tensor passes through."""

    def forward(self, image: Any) -> Any:
        if isinstance(image, torch.Tensor):
            return image
        tensor = _eager.to_tensor(image).contiguous()
        if tensor.dtype != torch.uint8:
            return tensor
        return tensor.to(torch.get_default_dtype()).div_(255)


class ToDtype(Transform):
    """Converts a tensor's type, and with `scale` its range too. A Pillow image passes through.

    One type is for images alone. A dict has one, or None, for each kind of field, or for "others".
    """

    def __init__(
        self, dtype: torch.dtype | Mapping[Any, torch.dtype | None], scale: bool = False
    ) -> None:
        super().__init__()
        types = dtype.values() if isinstance(dtype, Mapping) else [dtype or ""]
        if not all(isinstance(each, torch.dtype | None) for each in types):
            raise ValueError(f"dtype must be a torch.dtype, or a dict of them: {dtype!r}")
        self.dtype = dtype
        self.scale = scale

    def forward(self, image: Any) -> Any:
        dtype = _arguments.by_type(self.dtype, _arguments.IMAGE_TYPES)
        if not _eager.is_tensor(image) or dtype is None:
            return image
        return _eager.rescale(image, dtype) if self.scale else image.to(dtype)


class Normalize(Transform):
    """Gives (value - mean) / std for each channel of a float tensor."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> None:
        super().__init__()
        self.mean = list(_arguments.numbers(mean, "mean"))
        self.std = list(_arguments.std(std))
        self.inplace = inplace

    def forward(self, image: Any) -> Any:
        if not _eager.is_tensor(image) or not image.is_floating_point():
            raise TypeError(
                "Normalize takes a float tensor; put ToTensor(), or ToImage() and "
                "ToDtype(torch.float32, scale=True), before it"
            )
        mean, std = (
            torch.as_tensor(values, dtype=image.dtype, device=image.device).view(-1, 1, 1)
            for values in (self.mean, self.std)
        )
        return (image.sub_(mean) if self.inplace else image.sub(mean)).div_(std)


def _takes_pillow(library: Library, chain: Chain) -> bool:
    """Whether a conversion to a tensor has anything to do."""
    if library is Library.V1 and chain.is_tensor:
        raise TypeError("it takes a Pillow image, and would be given a tensor")
    return chain.form is Form.PILLOW


def _convert(chain: Chain, dtype: Any, *, scale: bool, divides: bool) -> None:
    if dtype == chain.dtype:
        return
    if not isinstance(dtype, torch.dtype) or dtype not in _FLOAT_TYPES:
        raise ValueError(f"conversion from {chain.dtype} to {dtype} is not implemented in C")
    rescale = scale and chain.dtype == torch.uint8
    chain.add("to_dtype", v1=rescale and divides, type=_FLOAT_TYPES[dtype], rescale=rescale)
    chain.dtype = dtype


@translates("PILToTensor")
def _pil_to_tensor(transform: Any, library: Library, chain: Chain) -> None:
    if _takes_pillow(library, chain):
        chain.add("pil_to_tensor")
        chain.form = Form.TENSOR


@translates("ToTensor")
def _to_tensor(transform: Any, library: Library, chain: Chain) -> None:
    if _takes_pillow(library, chain):
        _convert(chain, torch.get_default_dtype(), scale=True, divides=True)
        chain.form = Form.TENSOR


@translates("ToImage")
def _to_image(transform: Any, library: Library, chain: Chain) -> None:
    _pil_to_tensor(transform, library, chain)
    if library is Library.V2:
        chain.form = Form.TV_IMAGE


@translates("ToPureTensor")
def _to_pure_tensor(transform: Any, library: Library, chain: Chain) -> None:
    chain.is_pure = bool(chain.annotations)
    if chain.form is Form.TV_IMAGE:
        chain.form = Form.TENSOR


def _convert_annotations(types: Mapping[Any, Any], default: Any, chain: Chain) -> None:
    for name in ("Boxes", "Keypoints"):
        kept = [None] if chain.is_stock else [None, torch.float32]  # whose boxes may be integers
        if (
            name.lower() in chain.annotations
            and _arguments.for_annotation(types, name, default) not in kept
        ):
            raise ValueError(f"a conversion of {name.lower()} is not implemented in C")
    if "mask" in chain.annotations and (dtype := _arguments.for_annotation(types, "Mask", default)):
        if dtype not in _MASK_TYPES or chain.mask_type:
            raise ValueError("that conversion of a mask is not implemented in C")
        chain.mask_type = str(dtype).removeprefix("torch.")


@translates("ToDtype")
def _to_dtype(transform: Any, library: Library, chain: Chain) -> None:
    default = None if library is Library.OURS else _UNNAMED  # which torchvision refuses
    if isinstance(transform.dtype, Mapping):
        _convert_annotations(transform.dtype, default, chain)
    if chain.is_tensor and (dtype := chain.for_image(transform.dtype, library, default)):
        _convert(chain, dtype, scale=bool(transform.scale), divides=False)


@translates("ConvertImageDtype")
def _convert_image_dtype(transform: Any, library: Library, chain: Chain) -> None:
    if chain.is_tensor:
        _convert(chain, transform.dtype, scale=True, divides=library is Library.V1)
    elif library is Library.V1:
        raise TypeError("it takes a tensor, and would be given a Pillow image")


@translates("Normalize")
def _normalize(transform: Any, library: Library, chain: Chain) -> None:
    if chain.dtype == torch.uint8:
        raise TypeError("it takes a float tensor, and would not be given one")
    mean = chain.per_channel(_arguments.numbers(transform.mean, "mean"), "mean")
    std = chain.per_channel(_arguments.std(transform.std), "std")
    chain.add("normalize", mean=mean, std=std)
