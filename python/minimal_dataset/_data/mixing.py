"""`mix`: its arguments, and whether its sources' samples can share a batch."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence, Sized
from fractions import Fraction
from typing import Any

from torch.utils.data import Dataset, IterableDataset

from minimal_dataset import _checks
from minimal_dataset._data import composing
from minimal_dataset._data.mixture import Mixture
from minimal_dataset._data.part import Part
from minimal_dataset._data.resolve import Resolver
from minimal_dataset._data.shapes import arrange
from minimal_dataset._data.table import shown_name
from minimal_dataset._errors import warn


def _fractions(weights: Any, count: int) -> list[Fraction]:
    """A float stands for its shortest decimal, so that 0.7 of 10 is 7."""
    weights = weights.tolist() if hasattr(weights, "tolist") else weights
    if not isinstance(weights, Sequence) or len(weights) != count:
        raise ValueError(f"weights must be a list of one number for each of the {count} sources")
    values = [each.item() if hasattr(each, "item") else each for each in weights]
    if not all(isinstance(each, numbers.Real) and 0 <= float(each) < math.inf for each in values):
        raise ValueError(f"weights must be finite numbers that are not negative, not {weights!r}")
    return [Fraction(str(each) if isinstance(each, float) else each) for each in values]


def _layout(part: Part) -> str:
    names = []
    for output in part.reader.outputs[: part.width]:
        field = part.reader.table.fields.get(output.field or "")
        kind = output.kind or ("class" if output.is_label else field and field.type)
        names.append(shown_name(output.field or "stack") + (f": {kind}" if kind else ""))
    return str(arrange(part.shape, names, list)).replace("'", "")


def _plain_parts(dataset: Any) -> list[tuple[Part, list[str]]]:
    """Those whose samples are known without running any Python, with their classes."""
    resolver = Resolver(dataset)
    try:
        parts = resolver.native.parts if resolver.native else []
    except ValueError:  # the loader will say so, if it is still true
        return []
    classes = map(composing.classes_of, resolver.members)
    return [(part, names) for part, names in zip(parts, classes, strict=False) if not part.maps]


def _coordinates(part: Part) -> list[str]:
    """Of each field of boxes or keypoints. Python steps leave them unknown."""
    converted = part.leading and part.leading.chain.box_format
    return [
        "normalized " * each.given[1]
        + (converted or each.given[0] if each.kind == "boxes" else "xy")
        for each in part.reader.outputs
        if each.given and not part.joint
    ]


def _check_fields(parts: list[tuple[int, Part]]) -> None:
    for number, part in parts[1:]:
        first = parts[0][1]
        for own, other in zip(_coordinates(first), _coordinates(part), strict=False):
            if own != other:
                raise ValueError(
                    f"source {parts[0][0]} gives coordinates as {own}, and source {number} as "
                    f"{other}; give their fields one format= and normalized="
                )
        is_final = part.target_transform is None and first.target_transform is None
        if not part.has_shape_of(first) or (is_final and not part.agrees_with(first)):
            raise ValueError(
                f"the samples of source {parts[0][0]} ({first.reader.table.name}) are "
                f"{_layout(first)}, and those of source {number} ({part.reader.table.name}) are "
                f"{_layout(part)}, so they cannot share a batch; open them with fields= of one "
                "shape, or give each a map that makes them alike"
            )


def _has_bare_labels(part: Part) -> bool:
    """With "__source__" or a `target_transform`, the user can tell the sources' apart."""
    outputs = part.reader.outputs
    is_told = part.target_transform or any(each.field == "__source__" for each in outputs)
    return not is_told and any(each.is_label for each in outputs)


def _check_classes(classes: list[tuple[int, list[str]]]) -> None:
    for (first, names), (second, others) in itertools.combinations(classes, 2):
        if first == second or names == others:
            continue
        labels, advice = (
            {name: i for i, name in enumerate(names)},
            "open them with the same classes=",
        )
        for label, name in enumerate(others):
            if labels.get(name, label) != label:
                raise ValueError(
                    f'the class "{name}" has the label {labels[name]} in source {first}, and '
                    f"{label} in source {second}; {advice}"
                )
        for label, (name, other) in enumerate(zip(names, others, strict=False)):
            if name != other:
                warn(
                    f'the label {label} is "{name}" in source {first}, and "{other}" in source '
                    f'{second}; {advice}, or add "__source__" to their fields='
                )
                break


def mix(
    datasets: Iterable[Dataset[Any]],
    weights: Sequence[float] | None = None,
    length: int | None = None,
) -> Mixture:
    """Samples from several datasets, with each in its share of every stretch of an epoch.

    A source is walked without repeats, and reshuffled when it runs out, across epochs.

    Args:
        weights: The shares, at any scale. By default the datasets' lengths.
        length: The samples in an epoch, of all ranks. By default the sum of those lengths.
    """
    if isinstance(datasets, str | Mapping | Dataset) or not isinstance(datasets, Iterable):
        raise TypeError(f"mix takes a list of datasets, not {type(datasets).__name__}")
    sources: list[Any] = list(datasets)
    for number, each in enumerate(sources):
        is_indexed = isinstance(each, Sized) and hasattr(each, "__getitem__")
        if isinstance(each, IterableDataset | str) or not is_indexed:
            raise TypeError(
                f"source {number} of the mixture is {type(each).__name__}, and has to be a dataset "
                "with a length and indices; use md.open() on its files"
            )
    mixture = Mixture(
        sources,
        None if weights is None else _fractions(weights, len(sources)),
        None if length is None else _checks.integer("length", length, 1),
    )
    parts = [(i, *found) for i, each in enumerate(sources) for found in _plain_parts(each)]
    _check_fields([(i, part) for i, part, _ in parts])
    labelled = {tuple(names): i for i, part, names in parts[::-1] if _has_bare_labels(part)}
    _check_classes(sorted((i, list(names)) for names, i in labelled.items()))
    return mixture
