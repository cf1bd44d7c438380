"""From transform objects, ours and torchvision's, to the steps of the C library."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import math
from array import array
from collections.abc import Callable, Iterator
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset.transforms import _arguments

Step = tuple[tuple[str, Any], ...]  # members of an md_step, by name; the others are zero

# Methods that change what a transform does when they are replaced.
_METHODS = frozenset(
    {"__call__", "_call_impl", "forward", "transform", "make_params", "get_params"}
    | {"_augmentation_space", "_apply_image_or_video_transform"}
)
_FORWARDING = frozenset(
    (call.__code__.co_code, call.__code__.co_argcount)
    for call in (lambda self, a: self.steps(a), lambda self, a, b: self.steps(a, b))
)
_RANDOM_KINDS = frozenset(
    {"random_crop", "random_resized_crop", "random_erasing", "random_affine"}
    | {"random_zoom_out", "random_iou_crop", "random_perspective"}
    | {"random_choice", "random_order"}
)


class Library(enum.Enum):
    OURS = enum.auto()
    V1 = enum.auto()
    V2 = enum.auto()


class Form(enum.Enum):
    """The Python type that a step would be given."""

    PILLOW = enum.auto()
    TENSOR = enum.auto()
    TV_IMAGE = enum.auto()


@dataclasses.dataclass
class Chain:
    """The steps so far, and what they give."""

    steps: list[Step] = dataclasses.field(default_factory=list)
    form: Form = Form.PILLOW
    dtype: torch.dtype = torch.uint8
    channels: int = 3
    is_random: bool = False
    annotations: frozenset[str] = frozenset()  # that follow the image: "boxes", "mask" and so on
    is_stock: bool = False  # they are a torchvision dataset's
    is_pure: bool = False  # they are plain tensors by now, which no step would move
    box_format: str | None = None  # these two where a step has changed them
    mask_type: str | None = None

    @property
    def is_tensor(self) -> bool:
        return self.form is not Form.PILLOW

    @property
    def white(self) -> int:
        return 255 if self.dtype == torch.uint8 else 1

    def copy(self) -> Chain:
        return dataclasses.replace(self, steps=list(self.steps))

    def add(self, kind: str, **settings: Any) -> None:
        low, high = settings.get("range", (0, 0))
        has_choice = low < high or len(settings.get("amounts", ())) > 1
        is_by_chance = 0 < settings.get("probability", 0) < 1
        self.is_random |= has_choice or is_by_chance or kind in _RANDOM_KINDS
        if "amounts" in settings:
            settings["amounts"] = array("d", settings["amounts"]).tobytes()
        self.steps.append((("kind", kind), *settings.items()))

    @contextlib.contextmanager
    def group(self, kind: str, **settings: Any) -> Iterator[None]:
        """Makes the steps that are added meanwhile the members of a group."""
        first, form = len(self.steps), (self.form, self.mask_type, self.is_pure)
        self.add(kind, **settings)
        yield
        if (self.form, self.mask_type, self.is_pure) != form:
            raise ValueError("it would change the image's type only some of the time")
        self.steps[first] += (("span", len(self.steps) - first - 1),)

    def with_chance(self, p: Any, weight: float = 0) -> contextlib.AbstractContextManager[None]:
        return self.group("random_apply", probability=_arguments.probability(p), weight=weight)

    def per_channel(self, values: tuple[float, ...], name: str) -> tuple[float, ...]:
        if len(values) not in (1, self.channels) or not all(map(math.isfinite, values)):
            raise ValueError(f"{name} is not one finite number, or one for each channel")
        return (values * 3)[:3]

    def interpolation_of(self, transform: Any, library: Library) -> str:
        if library is Library.V1 and isinstance(transform.interpolation, str):
            raise TypeError("torchvision's v1 does not take text as an interpolation mode")
        mode: str = _arguments.InterpolationMode(transform.interpolation).value
        if mode == "nearest-exact" and not self.is_tensor:
            return "nearest"
        if mode not in _core.INTERPOLATIONS:
            raise ValueError(f"{mode} interpolation is not implemented in C")
        return mode

    def for_image(self, setting: Any, library: Library, default: Any = None) -> Any:
        """Of a setting that may go by type. Ours have no wrapper type, so any image's will do."""
        own = {Form.PILLOW: "PIL.Image", Form.TENSOR: "torch.Tensor"}
        others = _arguments.IMAGE_TYPES[: None if library is Library.OURS else 1]
        return _arguments.by_type(
            setting, (own.get(self.form, "torchvision.Image"), *others), default
        )

    def fill_of(self, transform: Any, library: Library) -> dict[str, Any]:
        """The settings for a transform's `fill`. A colour is no mask's, which then has 0."""
        fills = transform._fill if library is Library.V2 else transform.fill
        fill = self.for_image(fills, library)
        settings = {
            "fill": self.per_channel(_arguments.fill(fill), "fill"),
            "no_fill": fill is None,
        }
        if "mask" in self.annotations:
            number, *others = _arguments.fill(_arguments.for_annotation(fills, "Mask"))
            if not (others or number.is_integer()):
                raise ValueError("its fill for a mask is no whole number")
            settings["mask_fill"] = 0 if others else int(number)
        return settings


# A translator adds to the chain what a transform does. If C cannot do just that, it raises
# ValueError or TypeError with the reason. The C library checks the steps' limits itself.
Translator = Callable[[Any, Library, Chain], None]

TRANSLATORS: dict[str, Translator] = {}


def translates(*names: str) -> Callable[[Translator], Translator]:
    """Registers the translator of the classes that have those names in any of the libraries."""

    def register(translator: Translator) -> Translator:
        TRANSLATORS.update(dict.fromkeys(names, translator))
        return translator

    return register


def area_of(transform: Any, library: Library) -> dict[str, Any]:
    """The settings for a random rectangle's `scale` and `ratio`."""
    scale = _arguments.interval(transform.scale, "scale", may_be_zero=True)
    ratio = _arguments.interval(transform.ratio, "ratio", may_be_zero=False)
    if library is Library.V2:
        in_use = zip(transform._log_ratio.tolist(), ratio, strict=True)
        if not all(math.isclose(math.exp(log), end, rel_tol=1e-5) for log, end in in_use):
            raise ValueError("its ratio was changed after it was made, which torchvision ignores")
    return {"scale": scale, "ratio": ratio}


def library_of(kind: type) -> Library | None:
    """Goes by the names, so that torchvision need not be imported."""
    if kind.__module__.startswith("minimal_dataset.transforms"):
        return Library.OURS
    if kind.__module__.startswith("torchvision.transforms.v2._") or kind is torch.nn.Identity:
        return Library.V2
    if kind.__module__.startswith("torchvision.transforms."):
        return Library.V1
    return None


def library_name(transform: object) -> str:
    """The name of a transform's class or, for a subclass, of the library's class behind it."""
    return next(kind for kind in type(transform).__mro__ if library_of(kind)).__qualname__


def is_altered(transform: object) -> bool:
    members = vars(type(transform))
    homes = (str(members[name].__module__) for name in _METHODS.intersection(members))
    is_patched = not all(home.startswith(("torch", "minimal_dataset.")) for home in homes)
    if is_patched or not _METHODS.isdisjoint(vars(transform)):
        return True
    hooks = torch.nn.modules.module
    return isinstance(transform, torch.nn.Module) and bool(
        transform._forward_hooks
        or transform._forward_pre_hooks
        or hooks._global_forward_hooks
        or hooks._global_forward_pre_hooks
    )


def _forwarded(transform: object) -> Any:
    """The library's transform that an object of the user's only calls, as a preset does; or it."""
    call = type(transform).__call__
    code = getattr(call, "__code__", None)
    if not code or call.__defaults__ or (code.co_code, code.co_argcount) not in _FORWARDING:
        return transform
    inner = getattr(transform, "__dict__", {}).get(code.co_names[0])
    return inner if library_of(type(inner)) else transform


def flatten(transform: Any) -> Iterator[Any]:
    transform = _forwarded(transform)
    kind = type(transform)
    is_compose = kind.__qualname__ == "Compose" and library_of(kind) is not None
    if (is_compose or kind is torch.nn.Sequential) and not is_altered(transform):
        for member in transform.transforms if is_compose else transform:
            yield from flatten(member)
    elif callable(transform):
        yield transform
    else:
        advice = "; put the steps in a Compose" if isinstance(transform, list | tuple) else ""
        raise TypeError(f"a transform must be callable, and {transform!r} is not{advice}")


def name_of(transform: object) -> str:
    return str(getattr(transform, "__name__", type(transform).__name__))


def translate(transform: object, chain: Chain) -> str | None:
    """Adds the transform to the chain; or returns the reason why not, and may spoil the chain."""
    kind = type(transform)
    library = library_of(kind)
    if library is None:
        for base in kind.__mro__:
            if library_of(base) and base.__qualname__ in (*TRANSLATORS, "Compose"):
                return f"it is a subclass of {base.__qualname__}, and may behave differently"
        return "it is Python code"
    if is_altered(transform):
        return "it has a hook, or a replaced method"
    if kind.__qualname__ not in TRANSLATORS:
        return "it is not implemented in C"
    if chain.is_pure:
        return "it comes after ToPureTensor"
    try:
        TRANSLATORS[kind.__qualname__](transform, library, chain)
    except (TypeError, ValueError) as reason:
        return str(reason)
    except AttributeError as error:
        return f"this version of it is not known: {error}"
    if chain.form is Form.TV_IMAGE and library is not Library.V2:
        chain.form = Form.TENSOR  # only v2 keeps the wrapper
    return None


def translate_member(transform: object, chain: Chain) -> None:
    """For the translator of a transform that holds others."""
    for member in flatten(transform):
        if reason := translate(member, chain):
            raise ValueError(f"it holds {name_of(member)}: {reason}")
