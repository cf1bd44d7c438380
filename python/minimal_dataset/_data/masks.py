"""Keeping a mask from being decoded and resized like the photograph beside it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from minimal_dataset import _core, _pillow
from minimal_dataset._data.outputs import Output, glimpse, innermost
from minimal_dataset._data.table import Table, shown_name

_GREY, _PALETTE, _COLOUR = "one-channel", "paletted", "colour"
_PNG_COLOUR_TYPES = {b"\0": _GREY, b"\3": _PALETTE, b"\4": _GREY}
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def _kind_of(data: bytes) -> str:
    if _core.image_kind(data) == "PNG":
        return _PNG_COLOUR_TYPES.get(data[25:26], _COLOUR)
    if _core.image_kind(data) == "JPEG":
        at = 2
        while at + 9 < len(data) and data[at + 1] not in _JPEG_FRAMES:
            at += 2 + int.from_bytes(data[at + 2 : at + 4])
        return _GREY if data[at + 9 : at + 10] == b"\1" else _COLOUR
    mode = _pillow.mode_of(data)
    return _PALETTE if mode[0] == "P" else _GREY if mode[0] in "1LIF" and mode != "LAB" else _COLOUR


def check(table: Table, outputs: Sequence[Output], pictures: Collection[Output]) -> None:
    """Of a sample's image fields, of which `pictures` are known to be no masks. Many photographs
    may be grey, and a few masks colour."""
    if len(outputs) < 2 or len(pictures) == len(outputs):
        return
    names = [str(output.field) for output in outputs]
    kinds: dict[str, list[str]] = {name: [] for name in names}
    for spread in (False, True):
        for name, values in zip(names, glimpse(table, outputs, spread), strict=True):
            kinds[name] += map(_kind_of, filter(_core.image_kind, innermost(values)))
        if all(2 * found.count(_COLOUR) > len(found) for found in kinds.values()):
            return
    # From the surest mask to the surest photograph.
    order = (_PALETTE, _GREY, _COLOUR)
    shares = {name: found.count(_COLOUR) / len(found) for name, found in kinds.items() if found}
    ranks = {}
    for name, share in shares.items():
        is_stray = share < max(shares.values()) - 0.5
        ranks[name] = max(order.index(k) for k in kinds[name] if not (is_stray and k == _COLOUR))
    photo = max(ranks, key=ranks.__getitem__, default="")
    known = {output.field for output in pictures}
    suspects = [name for name in ranks if name not in known and ranks[name] < ranks[photo]]
    if suspects:
        mask = min(suspects, key=ranks.__getitem__)
        raise ValueError(
            f'{table.name}: "{shown_name(mask)}" holds {order[ranks[mask]]} images '
            f'beside the {order[ranks[photo]]} ones of "{shown_name(photo)}", so it may '
            "be a mask, whose class numbers would come out as blended colours; in fields=, name it "
            "with md.Mask, or if it is a picture, with md.Image"
        )
