"""Splitting a transform into the steps that C runs, and the rest, which Python runs."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core, _pillow
from minimal_dataset._deferred.hooks import image_of
from minimal_dataset.transforms._buckets import ResizeToBucket, Sizes, checked_sizes, nearest
from minimal_dataset.transforms._chain import (
    Chain,
    Form,
    Library,
    Step,
    flatten,
    is_altered,
    library_of,
    name_of,
    translate,
)
from minimal_dataset.transforms._effects import Grayscale
from minimal_dataset.transforms._groups import Views, apply_all

Function = Callable[[Any], Any]
_VIEW: Step = (("kind", "variant"),)  # begins each of the views

_deferring = functools.cache(_core.deferring_transform)

_core.start_fallback_decoder(_pillow.decode)
atexit.register(_core.stop_callbacks)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """A transform as it was when it was compiled."""

    native: _core.Transform
    signature: Hashable  # equal where `native` behaves the same
    native_steps: tuple[str, ...]
    is_random: bool  # `native` uses its key
    views: int  # `native` gives a list of that many CHW tensors, or if it is 0, one
    python_tail: Callable[..., Any] | None  # takes what `native` gives
    python_steps: tuple[str, ...]
    python_reason: str | None  # why the first of those is not in C
    shows_metadata: bool  # the tail gets the image as it was decoded, and so takes its bytes too
    ends_as_pillow: bool  # with no tail, where torchvision's would give a Pillow image
    exif_rotate: bool
    has_buckets: bool
    python_buckets: Sizes  # of a ResizeToBucket in the tail
    chain: Chain  # as `native` leaves it
    joint_steps: tuple[Function, ...]  # with annotations, in place of a tail: they take the sample

    def result_size(self, height: int, width: int) -> tuple[int, int]:
        """For an upright image, if the tail changes its shape by buckets alone."""
        height, width = self.native.measure(height, width)[2:]
        return (
            nearest(self.python_buckets, height, width) if self.python_buckets else (height, width)
        )

    @property
    def deferring(self) -> _core.Transform:
        """In place of `native`, for a tail in a worker process: it leaves a JPEG to be decoded."""
        return _deferring(self.exif_rotate) if self.shows_metadata else self.native

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "native": None}  # another process runs only the Python steps


def _without_pillow(value: Any) -> Any:
    if type(value) is list:
        return list(map(_without_pillow, value))
    return _pillow.to_tensor(value) if _pillow.is_image(value) else value


@dataclasses.dataclass(frozen=True)
class _Rest:
    """The steps of one image or view that are left to Python, and the type that they take."""

    form: Form
    transforms: tuple[Function, ...]
    is_upright: bool

    def __call__(self, tensor: torch.Tensor, stored: bytes | None = None) -> Any:
        image: Any = tensor
        if self.form is Form.PILLOW:
            image = image_of(tensor, stored)
            image.info = _pillow.metadata(stored, self.is_upright) if stored else {}
        elif self.form is Form.TV_IMAGE:
            image = sys.modules["torchvision.tv_tensors"].Image(tensor)
        return apply_all(self.transforms, image)


@dataclasses.dataclass(frozen=True)
class _Tail:
    rests: tuple[_Rest, ...]  # one for each view, or for the image
    keeps_pillow: bool
    after_views: tuple[Function, ...] = ()

    def __call__(
        self, value: torch.Tensor | list[torch.Tensor], stored: bytes | None = None
    ) -> Any:
        if isinstance(value, torch.Tensor):
            result = self.rests[0](value, stored)
        else:
            views = [
                rest(view) if rest.transforms or self.after_views or self.keeps_pillow else view
                for rest, view in zip(self.rests, value, strict=True)
            ]
            result = apply_all(self.after_views, views)
        return result if self.keeps_pillow else _without_pillow(result)


@functools.lru_cache(maxsize=64)
def _native(steps: tuple[Step, ...], exif_rotate: bool) -> _core.Transform:
    return _core.Transform([*map(dict, steps)], exif_rotate)


@functools.lru_cache(maxsize=64)
def _refusal(steps: tuple[Step, ...], exif_rotate: bool) -> str | None:
    """Why the core does not take these steps."""
    try:
        _native(steps, exif_rotate)
        return None
    except OverflowError:
        return "a size is too large"
    except ValueError as error:
        if not steps:
            raise
        return str(error).partition(": ")[2]


class _Split(NamedTuple):
    chain: Chain
    in_c: tuple[str, ...]
    rest: _Rest
    reason: str | None  # why the first of the rest is not in C


def _split(transform: Function | None, start: Chain, exif_rotate: bool) -> _Split:
    """Continues a chain with as many of the transform's steps as C can run."""
    transforms = () if transform is None else tuple(flatten(transform))
    chains, reason = [start], None
    for each in transforms:
        chain = chains[-1].copy()
        if reason := translate(each, chain):
            break
        chains.append(chain)
    while (refusal := _refusal(tuple(chains[-1].steps), exif_rotate)) is not None:
        reason = refusal
        chains.pop()
    chain, count = chains[-1], len(chains) - 1
    names = tuple(map(name_of, transforms[:count]))
    return _Split(chain, names, _Rest(chain.form, transforms[count:], exif_rotate), reason)


def _describe(views: list[_Split]) -> str:
    runs = ((len(list(run)), names) for names, run in itertools.groupby(v.in_c for v in views))
    texts = (f"{count} of [{', '.join(names)}]" for count, names in runs)
    return f"Views({', '.join(texts)})"


def _members(step: Any) -> Iterator[Any]:
    """Of a group, at any depth."""
    for member in getattr(step, "transforms", ()) if library_of(type(step)) else ():
        yield from (member, *_members(member))


def _check_joint(steps: tuple[Function, ...], reason: str | None) -> None:
    for step in (*steps, *(member for each in steps for member in _members(each))):
        if type(step) is Views:
            raise ValueError("boxes, masks and keypoints cannot follow an image into Views")
        if library_of(type(step)) is Library.V1:
            raise ValueError(
                f"{name_of(step)} would run in Python ({name_of(steps[0])}: {reason}), where "
                "torchvision's v1 takes no boxes, masks or keypoints; use its v2"
            )


def compile_transform(
    transform: Function | None,
    exif_rotate: bool | None,
    data_rotates: bool = False,
    keeps_pillow: bool = False,
    *,
    mode: str | None = None,
    python_reason: str | None = None,
    start: Chain | None = None,
) -> Pipeline:
    """Reads the transform's attributes as they are now. Cheap enough to call for each sample.

    A Pillow image that the Python steps give becomes a tensor, unless it `keeps_pillow`, which
    keeps the type of v2's images too. With a `mode`, they do not get the stored image. With a
    `python_reason`, they are all the steps. `start` says what annotations follow the image.
    """
    exif_rotate = data_rotates if exif_rotate is None else bool(exif_rotate)
    start = start.copy() if start else Chain()
    if mode == "L":
        translate(Grayscale(), start)
        start.steps[-1] = (*start.steps[-1], ("is_unseen", True))
    if python_reason and transform is not None:
        rest = _Rest(Form.PILLOW, tuple(flatten(transform)), exif_rotate)
        whole = _Split(start, (), rest, python_reason)
    else:
        whole = _split(transform, start, exif_rotate)
    steps, in_c, reason = whole.chain.steps, whole.in_c, whole.reason
    left, tail, views = whole.rest.transforms, _Tail((whole.rest,), keeps_pillow), []
    if start.annotations:
        _check_joint(left, reason)
    elif left and not python_reason and type(left[0]) is Views and not is_altered(left[0]):
        views = [_split(each, whole.chain, exif_rotate) for each in left[0].transforms]
        own = ([_VIEW, *view.chain.steps[len(steps) :]] for view in views)
        steps = [*steps, *itertools.chain.from_iterable(own)]
        in_c = (*in_c, _describe(views))
        tail = _Tail(tuple(view.rest for view in views), keeps_pillow, left[1:])
        left = (*(each for view in views for each in view.rest.transforms), *tail.after_views)
        reason = next((view.reason for view in views if view.reason), "it takes a list of views")
    signature = (tuple(steps), exif_rotate)
    buckets = [checked_sizes(each.sizes) for each in left if isinstance(each, ResizeToBucket)]
    keeps_type = keeps_pillow and any(rest.form is Form.TV_IMAGE for rest in tail.rests)
    return Pipeline(
        native=_native(*signature),
        signature=signature,
        native_steps=in_c,
        is_random=any(split.chain.is_random for split in (whole, *views)),
        views=len(views),
        python_tail=tail if (left or keeps_type) and not start.annotations else None,
        python_steps=tuple(map(name_of, left)),
        shows_metadata=bool(left) and not (steps or views or mode or start.annotations),
        ends_as_pillow=not left and any(rest.form is Form.PILLOW for rest in tail.rests),
        exif_rotate=exif_rotate,
        python_reason=reason if left else None,
        has_buckets=bool(buckets) or any(step[0][1] == "resize_to_bucket" for step in steps),
        python_buckets=buckets[0] if buckets else (),
        chain=whole.chain,
        joint_steps=left if start.annotations else (),
    )
