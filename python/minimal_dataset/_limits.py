"""The limits on input, which hold for the whole process."""

from __future__ import annotations

import os

from minimal_dataset import _checks, _core

_VARIABLE = "MD_LIMITS"
# Each with its highest setting. Nesting takes room on threads' stacks.
_HIGHEST = {
    "pixels": 1 << 40,
    "value_bytes": (1 << 32) - 1,
    "page_bytes": 1 << 40,
    "nesting": 1000,
    "expansion": 1 << 40,
}


def get_limits() -> dict[str, int]:
    """The limits in force, by the names that `set_limits` takes."""
    return {name: _core.limit(name) for name in _core.LIMITS}


def set_limits(
    *,
    pixels: int | None = None,
    value_bytes: int | None = None,
    page_bytes: int | None = None,
    nesting: int | None = None,
    expansion: int | None = None,
) -> None:
    """Changes those that are given, for this process and for those that it starts later."""
    given = zip(_HIGHEST, (pixels, value_bytes, page_bytes, nesting, expansion), strict=True)
    _change({name: value for name, value in given if value is not None})
    os.environ[_VARIABLE] = ",".join(f"{name}={value}" for name, value in get_limits().items())


def _change(changes: dict[str, int]) -> None:
    for name, value in changes.items():
        if _checks.integer(name, value, 1) > _HIGHEST[name]:
            raise ValueError(f"the {name} limit can be at most {_HIGHEST[name]}, not {value}")
    for name, value in changes.items():
        _core.limit(name, int(value))


def _from_environment() -> dict[str, int]:
    changes = {}
    for item in filter(str.strip, os.environ.get(_VARIABLE, "").split(",")):
        name, _, value = map(str.strip, item.partition("="))
        if name not in _HIGHEST or not value.isdecimal():
            raise ValueError(
                f"{_VARIABLE} holds {item!r}; write NAME=NUMBER, with commas between them, for any "
                f"of {', '.join(_HIGHEST)}"
            )
        changes[name] = int(value)
    return changes


_change(_from_environment())
