"""Transforms that hold others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from minimal_dataset.transforms import _arguments
from minimal_dataset.transforms._base import Transform
from minimal_dataset.transforms._chain import Chain, Library, translate_member, translates


def apply_all(transforms: Sequence[Callable[..., Any]], *inputs: Any) -> Any:
    """Several inputs are passed on as several, as torchvision's v2 does."""
    value = inputs if len(inputs) > 1 else inputs[0]
    for transform in transforms:
        value = transform(*value) if len(inputs) > 1 else transform(value)
    return value


class _Group(Transform):
    _takes_samples = True

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        super().__init__()
        is_list = isinstance(transforms, Sequence | torch.nn.ModuleList)
        if not is_list or not all(map(callable, transforms)):
            raise TypeError(f"transforms must be a sequence of callables: {transforms!r}")
        if not transforms and not isinstance(self, Compose):
            raise ValueError(f"{type(self).__name__} needs at least one transform")
        self.transforms = transforms

    def extra_repr(self) -> str:
        lines = [*map(repr, self.transforms), *([f"p={self.p}"] if hasattr(self, "p") else [])]
        return "\n".join(lines)


class Compose(_Group):
    """Applies transforms, or any functions, in order."""

    def forward(self, *inputs: Any) -> Any:
        return apply_all(self.transforms, *inputs)


class RandomApply(_Group):
    """With probability `p`, applies all the transforms, in order."""

    def __init__(self, transforms: Sequence[Callable[..., Any]], p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = _arguments.probability(p)

    def forward(self, *inputs: Any) -> Any:
        return apply_all(self.transforms if torch.rand(1) < self.p else (), *inputs)


@translates("RandomApply")
def _random_apply(transform: Any, library: Library, chain: Chain) -> None:
    with chain.with_chance(transform.p):
        for member in transform.transforms:
            translate_member(member, chain)


class RandomChoice(_Group):
    """Applies one of the transforms, with chances in proportion to `p`, or else equal."""

    def __init__(
        self, transforms: Sequence[Callable[..., Any]], p: Sequence[float] | None = None
    ) -> None:
        super().__init__(transforms)
        self.p = list(_arguments.shares(p, len(transforms)))

    def forward(self, *inputs: Any) -> Any:
        return self.transforms[int(torch.multinomial(torch.tensor(self.p), 1))](*inputs)


@translates("RandomChoice")
def _random_choice(transform: Any, library: Library, chain: Chain) -> None:
    shares = _arguments.shares(transform.p, len(transform.transforms))
    with chain.group("random_choice"):
        for member, share in zip(transform.transforms, shares, strict=True):
            with chain.with_chance(1, weight=share):
                translate_member(member, chain)


@translates("RandomOrder")
def _random_order(transform: Any, library: Library, chain: Chain) -> None:
    with chain.group("random_order"):
        for member in transform.transforms:
            with chain.with_chance(1):
                translate_member(member, chain)


class Views(_Group):
    """Gives a list with each transform's result for one image, which is decoded once."""

    def __init__(self, *transforms: Callable[[Any], Any]) -> None:
        super().__init__(transforms)

    def forward(self, image: Any) -> list[Any]:
        """A step may work in place, so each view starts from a copy of a tensor."""
        is_tensor = isinstance(image, torch.Tensor)
        return [transform(image.clone() if is_tensor else image) for transform in self.transforms]


@translates("Views")
def _inner_views(transform: Any, library: Library, chain: Chain) -> None:
    """compile_transform itself opens the one that C can run."""
    raise ValueError("it is inside another Views, or a random group")


@translates("Identity")
def _identity(transform: Any, library: Library, chain: Chain) -> None:
    """Adds nothing."""
