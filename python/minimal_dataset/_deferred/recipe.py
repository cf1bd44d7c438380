"""Pixels that are yet to be made: an encoded image, and what has been done to it since."""

from __future__ import annotations

import sys
from typing import Any, Literal

from minimal_dataset import _core
from minimal_dataset._errors import SampleError

Size = tuple[int, int]  # width and height
Step = dict[str, Any]  # members of an md_step
_Layout = Literal["chw", "hwc", "pixels"]

OPAQUE = 255  # the unused fourth byte of a pixel that Pillow has decoded
_MOST_HELD = 1 << 28  # pixels
_GREY: Step = {"kind": "grayscale", "channels": 1}


def new_pixels(size: Size) -> bytearray:
    return bytearray(size[0] * size[1] * 4 + _core.PIXELS_MARGIN)


def _over(data: bytearray, mode: str, size: Size) -> Any:
    """An ImagingCore, which is what a Pillow image keeps its pixels in, over that memory."""
    return sys.modules["PIL.Image"].core.map_buffer(data, size, "raw", 0, (mode, 0, 1))


def copy_out(imaging: Any) -> bytearray:
    """The pixels of an ImagingCore that has four bytes for each."""
    pixels = new_pixels(size := imaging.size)
    _over(pixels, imaging.mode, size).paste(imaging, (0, 0, *size))
    return pixels


def copy_in(data: bytearray, mode: str, size: Size) -> Any:
    """An ImagingCore with memory of its own, as Pillow's other calls expect."""
    return _over(data, mode, size).copy()


class Source:
    """An encoded image, as `bytes`, or pixels. Nothing changes either."""

    held = 0  # the pixels of all that there are, decoded or not

    def __init__(self, data: bytes | bytearray, size: Size) -> None:
        self.data, self.size = data, size
        self.is_encoded = isinstance(data, bytes)
        type(self).held += size[0] * size[1]

    def __del__(self) -> None:
        type(self).held -= self.size[0] * self.size[1]

    def render(self, steps: list[Step], target: Any, layout: _Layout, fourth: int) -> None:
        size = (0, 0) if self.is_encoded else self.size
        _core.render(self.data, size, steps, target, layout, fourth)

    def decoded_by_pillow(self) -> Source:
        image = sys.modules["PIL.Image"].frombytes("RGB", self.size, self.data, "jpeg", "RGB", "")
        return Source(copy_out(image.im), self.size)


def has_room() -> bool:
    """A program that keeps small images would otherwise keep all the large ones behind them."""
    return Source.held <= _MOST_HELD


class Recipe:
    """It always gives the same pixels, in mode L or RGB. `fourth` is their unused byte."""

    __slots__ = ("_is_used", "_origin", "fourth", "mode", "size")

    def __init__(
        self, origin: Source | tuple[Recipe, list[Step]], mode: str, size: Size, fourth: int
    ) -> None:
        self._origin, self._is_used = origin, False
        self.mode, self.size, self.fourth = mode, size, fourth

    def then(self, steps: list[Step], size: Size, fourth: int | None = None) -> Recipe:
        return Recipe((self, steps), self.mode, size, self.fourth if fourth is None else fourth)

    def _keep(self) -> None:
        if not isinstance(self._origin, Source) or self._origin.is_encoded:
            self.render(pixels := new_pixels(self.size), "pixels", may_keep=False)
            self._origin = Source(pixels, self.size)

    def render(self, target: Any, layout: _Layout, may_keep: bool = True) -> None:
        """The last recipe on the way that was used before keeps its pixels, as for many crops."""
        recipe = self
        steps: list[Step] = []
        while True:
            if recipe._is_used and may_keep:
                recipe._keep()
            recipe._is_used = True
            if isinstance(source := recipe._origin, Source):
                break
            recipe = source[0]
            steps += reversed(source[1])
        steps.reverse()
        try:
            source.render(steps, target, layout, self.fourth)
        except SampleError:  # damage that Pillow paints over
            if not source.is_encoded:
                raise
            recipe._origin = source = source.decoded_by_pillow()
            source.render(steps, target, layout, self.fourth)

    def packed(self) -> bytearray:
        """As `Image.tobytes` lays them out."""
        data = bytearray(self.size[0] * self.size[1] * len(self.mode))
        (self.then([_GREY], self.size) if self.mode == "L" else self).render(data, "hwc")
        return data

    def make(self) -> Any:
        """A new ImagingCore."""
        if self.mode == "L":
            return copy_in(self.packed(), "L", self.size)
        self.render(pixels := new_pixels(self.size), "pixels")
        return copy_in(pixels, "RGB", self.size)


def recipe_of(imaging: Any) -> Recipe:
    """For an ImagingCore in RGB, as it is now."""
    return Recipe(Source(copy_out(imaging), imaging.size), "RGB", imaging.size, 0)
