"""Which sample a name in a list of labels stands for."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from minimal_dataset._data.labels.folders import Fit, fit

IMAGE_EXTENSIONS = (
    r"\.(?:jpe?g|png|webp|bmp|p[pgbn]m|tiff?|gif|avif|jfif|jpe|jp2|j2k|jxl|hei[cf]|qoi)"
)
_EXTENSION = re.compile(rf"{IMAGE_EXTENSIONS}\Z", re.IGNORECASE)
_EXTENSIONS = re.compile(r"(?:\.[a-z][a-z0-9]{1,4})+\Z")
_PADDING = re.compile(r"(?<![^/])0+(?=\d+\Z)")
_NUMBER = re.compile(r"(0|[1-9][0-9]*)(?:\.0)?")  # pandas can make 123 into 123.0

_Spelling = Callable[[str], str]


class SampleKeys(NamedTuple):
    keys: Sequence[str]
    roots: Sequence[tuple[str, ...]]  # for each: see folders.roots_of

    def test(self) -> Callable[[str], bool]:
        """Whether some text may be the name of one of them."""
        known = {*self.keys, *map(fingerprint, self.keys)} - {""}
        return lambda text: text in known or fingerprint(text) in known


def is_image_name(name: str) -> bool:
    return bool(_EXTENSION.search(name))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def image_stem(name: str) -> str:
    return _EXTENSION.sub("", name)


def fingerprint(name: str) -> str:
    """What every spelling of one sample's name has in common. Other samples may have it too."""
    last = _plain(name).lower().rpartition("/")[2]
    return _EXTENSIONS.sub("", last).removesuffix(".0").lstrip("0") or last[:1]


def as_numbers(names: Sequence[str]) -> dict[str, int]:
    """Those that are whole numbers; none if some have kept leading zeros, and so are no numbers."""
    if any(_PADDING.match(name) for name in names):
        return {}
    return {name: int(found[1]) for name in names if (found := _NUMBER.fullmatch(name))}


def _tails(path: str) -> Iterator[str]:
    while "/" in path:
        yield (path := path.partition("/")[2])


class _Pairing:
    """A name that has found a sample is not offered a looser one, nor a sample a looser name."""

    def __init__(self, names: Sequence[str], samples: SampleKeys, base: str | None) -> None:
        self.samples = samples
        self.base = base
        self.free = {name: _plain(name) for name in names}
        self.found: dict[str, int] = {}

    def _take(self, pairs: list[tuple[str, int]]) -> None:
        taken, keys = set(self.found.values()), self.samples.keys
        seen: dict[str, int] = {}
        for name, row in pairs:
            if (other := seen.setdefault(name, row)) != row and not {row, other} <= taken:
                raise ValueError(
                    f"{name!r} could be sample {other} ({keys[other]!r}) or {row} ({keys[row]!r}); "
                    "give each name with its folders and extension"
                )
            self.free.pop(name, None)
            if row not in taken:
                self.found[name] = row

    def _in_our_folders(self, pairs: list[tuple[str, int, int]]) -> list[tuple[str, int]]:
        """Each pair comes with the number of folders that the name has before the key."""
        fits: dict[tuple[str, tuple[str, ...]], Fit] = {}
        claims = []
        for name, row, depth in pairs:
            path = self.free[name]
            prefix = path[: len(path) - len(path.split("/", depth)[-1])]
            claims.append(claim := (prefix, self.samples.roots[row]))
            if claim not in fits:
                fits[claim] = fit(prefix, path, claim[1], self.base)
        rivals = [roots for (prefix, roots), verdict in fits.items() if prefix and verdict]
        good = {
            claim
            for claim, verdict in fits.items()
            if verdict is Fit.SURE or (verdict and rivals.count(claim[1]) == 1)
        }
        return [pair[:2] for pair, claim in zip(pairs, claims, strict=True) if claim in good]

    def match(self, keys: Sequence[str], names: Mapping[str, str]) -> None:
        """By these spellings of them: first the names that have all of a key, then the shorter."""
        rows: dict[str, list[int]] = {}
        for row, key in enumerate(keys):
            rows.setdefault(key, []).append(row)
        whole = [
            (name, row, depth)
            for name, spelling in names.items()
            for depth, tail in enumerate((spelling, *_tails(spelling)))
            for row in rows.get(tail, ())
        ]
        self._take(self._in_our_folders(whole))
        short: dict[str, list[str]] = {}
        for name in filter(self.free.__contains__, names):
            short.setdefault(names[name], []).append(name)
        tails = (
            (tail, row) for row, key in enumerate(keys if short else ()) for tail in _tails(key)
        )
        self._take([(name, row) for tail, row in tails for name in short.get(tail, ())])


def pair_names(names: Sequence[str], samples: SampleKeys, base: str | None) -> dict[str, int]:
    """The row of each name that stands for a sample. `base` is the label file's folder."""
    rows = dict(zip(samples.keys, itertools.count()))
    is_one_folder = len(rows) == len(samples.keys) and len(set(samples.roots)) == 1
    are_keys = names and is_one_folder and all(map(rows.__contains__, names))  # as is usual
    if are_keys and fit("", names[0], samples.roots[0], base) is Fit.SURE:
        return rows if len(set(names)) == len(rows) else {name: rows[name] for name in names}
    pairing, keys = _Pairing(names, samples, base), list(map(_plain, samples.keys))
    # One side may lack the extension, but a.png is not a.jpg.
    cuts: list[tuple[_Spelling, _Spelling]] = [(str, str), (image_stem, str), (str, image_stem)]
    folds: list[_Spelling] = [str, str.lower]
    for fold, (cut_key, cut_name) in itertools.product(folds, cuts):
        if not pairing.free or len(set(pairing.found.values())) == len(keys):
            return pairing.found
        pairing.match(
            [fold(cut_key(key)) for key in keys],
            {name: fold(cut_name(path)) for name, path in pairing.free.items()},
        )
    # A spreadsheet makes 000123 into 123.
    numbers = {name: str(n) for name, n in as_numbers(names).items() if name in pairing.free}
    pairing.match([_PADDING.sub("", image_stem(key)) for key in keys], numbers)
    return pairing.found
