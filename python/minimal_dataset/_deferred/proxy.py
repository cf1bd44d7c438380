"""What Pillow's Python code gets in place of an ImagingCore, the C object with an image's pixels.

That code still checks the arguments and carries the `info`. A call that comes here is recorded, or
made at once in the core, or else goes to the real object.
"""

from __future__ import annotations

import functools
import numbers
from collections import Counter
from typing import Any

from minimal_dataset import _core, _pillow
from minimal_dataset._deferred.recipe import (
    OPAQUE,
    Recipe,
    Size,
    copy_in,
    copy_out,
    new_pixels,
    recipe_of,
)

# The kinds of work that the core takes, which are those that `checks` found to be Pillow's.
enabled: set[str] = set()
# By topic and name; for example ("ended_by", "Image.paste").
tally: Counter[tuple[str, str]] = Counter()

FEWEST_PIXELS = 48 * 48  # below which copying real pixels out and in costs more than is saved
FILTERS = dict(enumerate(("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")))
_ORIENTATIONS = dict(enumerate((2, 4, 8, 3, 6, 5, 7)))  # EXIF's, for each of Image.Transpose
_LONGEST_SIDE = 1 << 16
_LARGEST_FACTOR = 1 << 16
_AFFINE = 0
_SMOOTH = ((3, 3), 13, 0, (1, 1, 1, 1, 5, 1, 1, 1, 1))


def _integers(values: Any, count: int) -> tuple[Any, ...]:
    """Empty unless it is a tuple of so many."""
    is_usual = type(values) is tuple and len(values) == count
    if is_usual and all(isinstance(value, int | numbers.Integral) for value in values):
        return tuple(map(int, values))
    return ()


def _is_factor(value: Any, most: float = _LARGEST_FACTOR) -> bool:
    return isinstance(value, float | int) and abs(value) <= most


def _fits(before: Size, after: Size) -> bool:
    """Whether the core's limits allow both sizes, and any between them."""
    width, height = map(max, before, after)
    is_sane = min(after) > 0 and max(width, height) <= _LONGEST_SIDE
    return is_sane and width * height <= _core.limit("pixels")


def is_worth_copying(imaging: Any, mode: str = "RGB") -> bool:
    width, height = size = imaging.size
    return imaging.mode == mode and width * height >= FEWEST_PIXELS and _fits(size, size)


def _edited(edit: str, imaging: Any, mode: str, *more: Any) -> Any:
    _core.edit_pixels(edit, imaging.size, pixels := copy_out(imaging), *more)
    return copy_in(pixels, mode, imaging.size)


def takes(name: str) -> bool:
    """The last condition of each kind of work, since it counts the call."""
    if name in enabled:
        tally["calls", name] += 1
    return name in enabled


def blend(first: Any, second: Any, alpha: Any) -> Any:
    """Of two real ImagingCores. None if it is left to Pillow."""
    is_usual = is_worth_copying(first) and (second.mode, second.size) == ("RGB", first.size)
    if is_usual and _is_factor(alpha) and takes("blend"):
        return _edited("blend", first, "RGB", copy_out(second), alpha)
    return None


class _PixelAccess:
    """What `Image.load` returns, which most callers never use."""

    def __init__(self, proxy: Proxy, readonly: int) -> None:
        self._proxy, self._readonly = proxy, readonly

    @functools.cached_property
    def _real(self) -> Any:
        return self._proxy.real("PixelAccess").pixel_access(self._readonly)

    def __getitem__(self, xy: Any) -> Any:
        return self._real[xy]

    def __setitem__(self, xy: Any, colour: Any) -> None:
        self._real[xy] = colour


class Proxy:
    """It has a recipe until its pixels are made, and from then on a real ImagingCore. That may be
    changed in place, so nothing is recorded on top of it."""

    __slots__ = ("contents",)
    readonly = 0

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    @property
    def mode(self) -> Any:
        return self.contents.mode

    @property
    def size(self) -> Any:
        return self.contents.size

    def real(self, caller: str) -> Any:
        if type(recipe := self.contents) is Recipe:
            tally["ended_by", caller] += 1
            made = recipe.make()
            if self.contents is recipe:  # or another thread was first, and may have changed its own
                self.contents = made
        return self.contents

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.real(f"Image.{name}"), name)

    def _in_pillow(self, name: str, *arguments: Any) -> Any:
        caller = f"Image.{name}"
        unwrapped = [each.real(caller) if type(each) is Proxy else each for each in arguments]
        return getattr(self.real(caller), name)(*unwrapped)

    def _recipe(self) -> Recipe:
        return self.contents if type(self.contents) is Recipe else recipe_of(self.contents)

    @property
    def _is_deferred(self) -> bool:
        return type(self.contents) is Recipe

    def pixel_access(self, readonly: int = 0) -> Any:
        if self._is_deferred:
            return _PixelAccess(self, readonly)
        return self.contents.pixel_access(readonly)

    def copy(self) -> Any:
        return Proxy(self.contents) if self._is_deferred else self.contents.copy()

    def crop(self, box: Any) -> Any:
        if type(recipe := self.contents) is Recipe and (edges := _integers(box, 4)):
            (left, top, right, bottom), (width, height) = edges, recipe.size
            if 0 <= left < right <= width and 0 <= top < bottom <= height and takes("crop"):
                width, height = size = right - left, bottom - top
                step = {"kind": "crop", "corner": (left, top), "width": width, "height": height}
                return Proxy(recipe.then([step], size))
        return self._in_pillow("crop", box)

    def transpose(self, method: Any) -> Any:
        orientation = _ORIENTATIONS.get(method) if isinstance(method, int) else None
        if type(recipe := self.contents) is Recipe and orientation and takes("transpose"):
            size = recipe.size if orientation < 5 else (recipe.size[1], recipe.size[0])
            return Proxy(recipe.then([{"kind": "orient", "orientation": orientation}], size))
        return self._in_pillow("transpose", method)

    def resize(self, wanted: Any, resample: Any, box: Any) -> Any:
        size, name = _integers(wanted, 2), isinstance(resample, int) and FILTERS.get(resample)
        is_whole = _integers(box, 4) == (0, 0, *self.size)
        is_ours = self._is_deferred or (name != "nearest" and is_worth_copying(self.contents))
        is_usual = is_whole and size and size != self.size and _fits(self.size, size)
        if name and is_ours and is_usual and takes(name):
            step = {"kind": "resize", "interpolation": name, "width": size[0], "height": size[1]}
            step["across_first"] = _pillow.resizes_across_first()
            recipe = self._recipe().then([step], size, None if name == "nearest" else 0)
            return Proxy(recipe) if self._is_deferred else recipe.make()
        return self._in_pillow("resize", wanted, resample, box)

    def convert(self, mode: Any, *more: Any) -> Any:
        change = (self.mode, mode) if all(isinstance(each, int) for each in more) else None
        if change == ("L", "RGB") and self._is_deferred and takes("grey"):
            return Proxy(Recipe((self.contents, []), mode, self.size, OPAQUE))
        is_hsv = change in (("RGB", "HSV"), ("HSV", "RGB"))
        if is_hsv and is_worth_copying(self.contents, self.mode) and takes("hsv"):
            edit = "to_hsv" if mode == "HSV" else "from_hsv"
            return _edited(edit, self.real("Image.convert"), mode)
        return self._in_pillow("convert", mode, *more)

    def transform(
        self, box: Any, image: Any, method: Any, data: Any, resample: Any, clears: Any
    ) -> None:
        """Onto a new image of one colour, which shows where `image` does not."""
        name = isinstance(resample, int) and FILTERS.get(resample)
        is_affine = isinstance(method, int) and method == _AFFINE and type(data) in (tuple, list)
        is_usual = is_affine and len(data) == 6 and all(map(_is_factor, data))
        is_ours = type(image) is Proxy and image.mode == "RGB" and _fits(image.size, image.size)
        is_ours = is_ours and is_worth_copying(self.contents) and box == (0, 0, *self.size)
        if not (is_usual and is_ours and name in ("bilinear", "bicubic") and takes("affine")):
            self._in_pillow("transform", box, image, method, data, resample, clears)
            return
        *fill, fourth = bytes(4) if clears else copy_out(self.contents.crop((0, 0, 1, 1)))[:4]
        step = {"kind": "affine", "matrix": data, "interpolation": name, "fill": fill}
        step["width"], step["height"] = self.size
        warped = recipe_of(image.real("Image.transform")).then([step], self.size, fourth)
        self.contents.paste(warped.make(), box)

    def filter(self, *arguments: Any) -> Any:
        imaging = self.real("Image.filter")
        is_smooth = len(arguments) == 4 and type(arguments[3]) is tuple and arguments == _SMOOTH
        if not (is_smooth and is_worth_copying(imaging) and min(self.size) > 2 and takes("smooth")):
            return imaging.filter(*arguments)
        smooth = recipe_of(imaging).then([{"kind": "sharpness"}], self.size).make()
        result, inside = imaging.copy(), (1, 1, self.size[0] - 1, self.size[1] - 1)
        result.paste(smooth.crop(inside), inside)  # the edges keep even their fourth byte
        return result

    def gaussian_blur(self, radius: Any, *more: Any) -> Any:
        imaging = self.real("Image.filter")
        is_pair = type(radius) is tuple and len(radius) == 2
        sigma = radius[0] if is_pair and radius[0] is radius[1] else radius
        is_usual = not more and _is_factor(sigma, _core.MAX_BLUR_SIGMA)
        if is_usual and is_worth_copying(imaging) and takes("blur"):
            return _edited("blur", imaging, "RGB", new_pixels(self.size), sigma)
        return imaging.gaussian_blur(radius, *more)
