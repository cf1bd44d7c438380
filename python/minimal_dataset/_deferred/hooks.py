"""Where Pillow is entered. Its classes stay its own, since programs compare and pickle them.

Its plugin registry cannot serve: it is asked only by `Image.open`, and a crop is a plain `Image`.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from minimal_dataset import _core
from minimal_dataset._deferred import proxy
from minimal_dataset._deferred.proxy import Proxy, enabled, tally
from minimal_dataset._deferred.recipe import OPAQUE, Recipe, Source, has_room

# The functions of PIL.Image that only call methods of `im`. Any other code gets real pixels.
_ON_ANY_PIXELS = frozenset({"Image.convert", "Image.resize", "Image.__transformer"})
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


def contents_of(image: Any) -> Any:
    """The recipe or the real ImagingCore of an image that was loaded; None after `close`."""
    imaging = vars(image)[_slot]
    imaging = imaging.contents if type(imaging) is Proxy else imaging
    return imaging if type(imaging).__name__ in ("Recipe", "ImagingCore") else None


def _guarded_im(module: Any, plain: property) -> property:
    namespace, read = vars(module), plain.__get__

    def im(image: Any) -> Any:
        imaging = read(image)
        frame = sys._getframe(1)
        caller = frame.f_code.co_qualname
        if type(imaging) is not Proxy:
            is_known = caller in _ON_ANY_PIXELS and frame.f_globals is namespace
            return (
                Proxy(imaging) if is_known and type(imaging).__name__ == "ImagingCore" else imaging
            )
        if caller in _ON_RECIPES and frame.f_globals is namespace:
            return imaging
        vars(image)[_slot] = real = imaging.real(caller)
        return real

    return property(im, plain.fset)


def _why_not(image: Any) -> str | None:
    if type(image) is not sys.modules["PIL.JpegImagePlugin"].JpegImageFile:
        return str(image.format) if image.format != "JPEG" else type(image).__name__
    plain = ("jpeg", (0, 0, *image.size), 0, (image.mode, ""))
    if image.mode == "CMYK" or image.info.get("progressive"):
        return "CMYK JPEG" if image.mode == "CMYK" else "progressive JPEG"
    if image.decoderconfig:
        return "draft"
    if image.tile != [plain] or vars(image)[_slot] is not None:  # as after a load that failed
        return "irregular JPEG"
    is_replaced = "jpeg" in sys.modules["PIL.Image"].DECODERS or "decode" not in enabled
    return "JPEG" if is_replaced else None


def _defer(image: Any) -> str | None:
    """Leaves it as `ImageFile.load` would; or says why not, and leaves any error for that."""
    if reason := _why_not(image):
        return reason
    try:
        image.fp.seek(0)
        data = bytes(image.fp.read(4 * image.width * image.height + _HEADER_BYTES))
    except Exception:
        data = b""
    if _core.regular_jpeg(data) != (image.mode, image.size):
        return "irregular JPEG"
    recipe = Recipe(Source(data), image.mode, image.size, OPAQUE)
    image.im = Proxy(recipe) if has_room() else Proxy(recipe).real("the memory limit")
    if image._exclusive_fp:
        image.fp.close()
    image.tile, image.readonly, image.map, image.fp = [], 0, None, None
    return None


def image_of(data: bytes, size: tuple[int, int]) -> Any:
    """In RGB, of a regular JPEG that the core has checked."""
    imaging = Proxy(Recipe(Source(data), "RGB", size, OPAQUE))
    tally["images", ""] += 1
    is_deferred = "decode" in enabled and has_room()
    return sys.modules["PIL.Image"].Image()._new(imaging if is_deferred else imaging.real("open"))


def _load(load: Callable[..., Any], image: Any) -> Any:
    if getattr(image, "tile", None):
        reason = _defer(image)
        tally[("not_deferred", reason) if reason else ("images", "")] += 1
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
    result = apply(kind, Proxy(image) if type(image).__name__ == "ImagingCore" else image)
    return result.contents if type(result) is Proxy else result


def install(undo: contextlib.ExitStack) -> None:
    global _slot
    from PIL import Image, ImageFile, ImageFilter, JpegImagePlugin  # noqa: F401

    if (plain := vars(Image.Image).get("im")) is None:  # before version 11
        _slot, plain = "im", property(lambda i: vars(i)["im"], lambda i, im: vars(i).update(im=im))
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
