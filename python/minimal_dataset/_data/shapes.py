"""The `fields=` argument: the shape of a sample, and what says more of a field than its name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from minimal_dataset import _checks

_MODES = ("RGB", "RGBA", "L", "L16")


@dataclasses.dataclass(frozen=True)
class Image:
    """In `fields`: an image, a list of them, or their paths.

    Args:
        mode: "RGB", "RGBA", "L" for grey, or "L16" for all 16 bits of it.
        transform: In place of the dataset's, and with random choices of its own.
    """

    name: str
    mode: str = "RGB"
    transform: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"md.Image takes a field's name, not {self.name!r}")
        if self.mode not in _MODES:
            raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {self.mode!r}")
        _checks.function("transform", self.transform)


@dataclasses.dataclass(frozen=True)
class Stack:
    """In `fields`: several fields of single numbers as one tensor, as for several labels."""

    names: Sequence[str]

    def __post_init__(self) -> None:
        names = () if isinstance(self.names, str) else tuple(self.names)
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError(f"md.Stack takes a list of fields' names, not {self.names!r}")
        object.__setattr__(self, "names", names)


Leaf: TypeAlias = str | Image | Stack
Fields: TypeAlias = Leaf | Sequence["Fields"] | Mapping[Any, "Fields"]
Shape: TypeAlias = int | list["Shape"] | dict[Any, "Shape"]  # of the numbers of leaves


def flatten(fields: Fields) -> tuple[list[Leaf], Shape | None]:
    """The shape is None for a plain tuple."""
    leaves: list[Leaf] = []

    def shape_of(part: Any) -> Shape:
        if isinstance(part, Leaf):
            leaves.append(part)
            return len(leaves) - 1
        if isinstance(part, Mapping):
            return {key: shape_of(value) for key, value in part.items()}
        if not isinstance(part, Sequence) or isinstance(part, bytes):
            raise TypeError(
                f"fields must be a list or tuple of names, or a dict of them, not {fields!r}"
            )
        return list(map(shape_of, part))

    shape = shape_of([fields] if isinstance(fields, Leaf) else fields)
    return leaves, None if shape == list(range(len(leaves))) else shape


def names_in(leaves: Sequence[Leaf]) -> list[str]:
    return [
        name
        for leaf in leaves
        for name in (
            leaf.names
            if isinstance(leaf, Stack)
            else [leaf.name if isinstance(leaf, Image) else leaf]
        )
    ]


def arrange(shape: Shape | None, values: Sequence[Any], sequence: Callable[[Any], Any]) -> Any:
    """A sample has tuples, and a batch lists, as torch collates them."""
    if shape is None:
        return sequence(values)
    if isinstance(shape, int):
        return values[shape]
    if isinstance(shape, dict):
        return {key: arrange(part, values, sequence) for key, part in shape.items()}
    return sequence(arrange(part, values, sequence) for part in shape)
