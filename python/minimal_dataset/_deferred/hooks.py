"""Where Pillow is entered. Its classes stay its own, since programs compare and pickle them.

Its plugin registry cannot serve: it is asked only by `Image.open`, and a crop is a plain `Image`.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset import _core, _pillow
from minimal_dataset._deferred import proxy
from minimal_dataset._deferred.proxy import FEWEST_PIXELS, Proxy, enabled, tally
from minimal_dataset._deferred.recipe import OPAQUE, Recipe, Source, has_room

# The functions of PIL.Image that only call methods of `im`. Any other code gets real pixels.
_ON_TWO_IMAGES = "Image.__transformer"  # which must then both be proxies
_ON_ANY_PIXELS = frozenset({"Image.convert", "Image.resize", _ON_TWO_IMAGES})
_ON_RECIPES = _ON_ANY_PIXELS | {"Image.load", "Image.copy", "Image.crop", "Image.transpose"}
_HEADER_BYTES = 1 << 20  # with 4 for each pixel, the most that is read of what may be a long stream

_slot = "_im"  # where an image keeps its ImagingCore


def wrap(owner: Any, name: str, hook: Callable[..., Any], undo: contextlib.ExitStack) -> None:
    """The hook gets the original function before its arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return hook(original, *arguments, **options)

    vars(wrapper)["__prepare_scriptable__"] = lambda: original  # for TorchScript
    setattr(owner, name, wrapper)
    undo.callback(setattr, owner, name, original)


def is_own(function: Any, module: str) -> bool:
    """Whether nobody has replaced or wrapped it, whose code a hook would then skip."""
    return getattr(function, "__globals__", {}).get("__name__") == module


def _is_real(imaging: Any) -> bool:
    return type(imaging).__name__ == "ImagingCore"


def contents_of(image: Any) -> Any:
    """The recipe or the real ImagingCore of an image that was loaded; None after `close`."""
    imaging = vars(image).get(_slot)
    imaging = imaging.contents if type(imaging) is Proxy else imaging
    return imaging if type(imaging) is Recipe or _is_real(imaging) else None


def _guarded_im(module: Any, plain: property) -> property:
    namespace, read = vars(module), plain.__get__

    def im(image: Any) -> Any:
        imaging = read(image)
        frame = sys._getframe(1)
        caller, is_pillows = frame.f_code.co_qualname, frame.f_globals is namespace
        if type(imaging) is not Proxy:
            if not (caller in _ON_ANY_PIXELS and is_pillows and _is_real(imaging)):
                return imaging
            width, height = imaging.size
            is_small = width * height < FEWEST_PIXELS and caller != _ON_TWO_IMAGES
            return imaging if is_small else Proxy(imaging)
        if is_pillows and caller in _ON_RECIPES:
            return imaging
        vars(image)[_slot] = real = imaging.real(caller)
        return real

    return property(im, plain.fset, plain.fdel)


def _plain_attribute(name: str) -> property:
    def read(image: Any) -> Any:
        if name not in vars(image):
            raise AttributeError(name)
        return vars(image)[name]

    return property(
        read, lambda i, value: vars(i).update({name: value}), lambda i: vars(i).pop(name)
    )


def _why_not(image: Any) -> str | None:
    plugin = sys.modules["PIL.JpegImagePlugin"]
    if type(image) is not plugin.JpegImageFile:
        return str(image.format) if image.format != "JPEG" else type(image).__name__
    if image.mode == "CMYK":
        return "CMYK JPEG"
    if image.info.get("progressive"):
        return "progressive JPEG"
    if image.decoderconfig:
        return "draft"
    plain = ("jpeg", (0, 0, *image.size), 0, (image.mode, ""))
    if image.tile != [plain] or vars(image)[_slot] is not None:  # as after a load that failed
        return "irregular JPEG"
    is_same = is_own(image.load_read, plugin.__name__) and "decode" in enabled
    is_same &= all(is_own(each, "PIL.ImageFile") for each in (image.load_prepare, image.load_end))
    if not is_same or "jpeg" in sys.modules["PIL.Image"].DECODERS:
        return "JPEG with another decoder"
    return None


def _opened(data: bytes, mode: str, size: tuple[int, int], may_defer: bool = True) -> Any:
    imaging = Proxy(Recipe(Source(data, size), mode, size, OPAQUE))
    tally["images", ""] += 1
    if not may_defer:
        return imaging.real("Image.open")
    return imaging if has_room() else imaging.real("the memory limit")


def _defer(image: Any) -> str | None:
    """Leaves it as `ImageFile.load` would; or says why not, and leaves its errors for that."""
    if reason := _why_not(image):
        return reason
    try:
        image.fp.seek(0)
        data = bytes(image.fp.read(4 * image.width * image.height + _HEADER_BYTES))
    except (AttributeError, ValueError):  # it has been closed
        data = b""
    if _core.regular_jpeg(data) != (image.mode, image.size):
        return "irregular JPEG"
    image.im = _opened(data, image.mode, image.size)
    if image._exclusive_fp:
        image.fp.close()
    image.tile, image.readonly, image.map, image.fp = [], 0, None, None
    return None


def image_of(tensor: torch.Tensor, stored: bytes | None) -> Any:
    """Of what the core gave. From a deferring transform, one pixel may stand for a whole JPEG."""
    if not stored or tensor.shape[1:] != (1, 1) or not (header := _core.regular_jpeg(stored)):
        return _pillow.from_tensor(tensor)
    image = _pillow.require(_pillow.FOR_STEPS).Image.Image()
    return image._new(_opened(stored, "RGB", header[1], may_defer="decode" in enabled))


def _load(load: Callable[..., Any], image: Any) -> Any:
    if getattr(image, "tile", None) and (reason := _defer(image)):
        tally["not_deferred", reason] += 1
    return load(image)


def _tobytes(tobytes: Callable[..., Any], image: Any, *arguments: Any, **options: Any) -> Any:
    """Which is also the way to NumPy."""
    if not (arguments or options) and "tobytes" in enabled and image.mode in ("L", "RGB"):
        image.load()
        recipe = contents_of(image)
        if type(recipe) is Recipe and (recipe.mode, recipe.size) == (image.mode, image.size):
            tally["ended_by", "Image.tobytes"] += 1
            return bytes(recipe.packed())
    return tobytes(image, *arguments, **options)


def _blend(blend: Callable[..., Any], *arguments: Any) -> Any:
    result = proxy.blend(*arguments) if len(arguments) == 3 else None
    return blend(*arguments) if result is None else result


def _filter(apply: Callable[..., Any], kind: Any, image: Any) -> Any:
    result = apply(kind, Proxy(image) if _is_real(image) else image)
    return result.contents if type(result) is Proxy else result


def install(undo: contextlib.ExitStack) -> None:
    global _slot
    from PIL import Image, ImageFile, ImageFilter, JpegImagePlugin  # noqa: F401

    if (plain := vars(Image.Image).get("im")) is None:  # before version 11
        _slot, plain = "im", _plain_attribute("im")
        undo.callback(delattr, Image.Image, "im")
    else:
        undo.callback(setattr, Image.Image, "im", plain)
    Image.Image.im = _guarded_im(Image, plain)  # type: ignore[method-assign, assignment]
    wrap(ImageFile.ImageFile, "load", _load, undo)
    if is_own(Image.Image.tobytes, Image.__name__):
        wrap(Image.Image, "tobytes", _tobytes, undo)
    wrap(vars(Image)["core"], "blend", _blend, undo)
    wrap(ImageFilter.BuiltinFilter, "filter", _filter, undo)
    wrap(ImageFilter.GaussianBlur, "filter", _filter, undo)
