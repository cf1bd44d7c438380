"""Pixels that are yet to be made: an encoded image, and what has been done to it since."""

from __future__ import annotations

import io
import sys
from typing import Any, Literal

from minimal_dataset import _core
from minimal_dataset._errors import SampleError

Size = tuple[int, int]  # width and height
Step = dict[str, Any]  # members of an md_step

OPAQUE = 255  # the unused fourth byte of a pixel that Pillow has decoded
_ENCODED = (0, 0)
_MOST_HELD = 256 << 20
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
    """An encoded image, or pixels of that size, which nothing changes."""

    held = 0  # the bytes of all that there are

    def __init__(self, data: bytes | bytearray, size: Size = _ENCODED) -> None:
        self.data, self.size = data, size
        type(self).held += len(data)

    def __del__(self) -> None:
        type(self).held -= len(self.data)


def has_room() -> bool:
    """A program that keeps small images would otherwise keep all the large ones behind them."""
    return Source.held < _MOST_HELD


def _decode_in_pillow(source: Source) -> Source:
    plugin = sys.modules["PIL.JpegImagePlugin"]
    image = plugin.JpegImageFile(io.BytesIO(source.data))
    image.decoderconfig = (1, 0)  # a draft at full size, which is not deferred
    return Source(copy_out(image.convert("RGB").im), image.size)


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
        if not isinstance(self._origin, Source) or self._origin.size == _ENCODED:
            self.render(pixels := new_pixels(self.size), "pixels", may_keep=False)
            self._origin = Source(pixels, self.size)

    def render(
        self, target: Any, layout: Literal["chw", "hwc", "pixels"], may_keep: bool = True
    ) -> None:
        """The last recipe on the way that was used before keeps its pixels, as for many crops."""
        recipe = self
        steps: list[Step] = []
        while True:
            if recipe._is_used and may_keep and has_room():
                recipe._keep()
            recipe._is_used = True
            if isinstance(source := recipe._origin, Source):
                break
            recipe = source[0]
            steps += reversed(source[1])
        steps.reverse()
        try:
            _core.render(source.data, source.size, steps, target, layout, self.fourth)
        except SampleError:  # damage that Pillow paints over
            if source.size != _ENCODED:
                raise
            recipe._origin = source = _decode_in_pillow(source)
            _core.render(source.data, source.size, steps, target, layout, self.fourth)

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
