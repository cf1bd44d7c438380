"""A folder of YOLO labels: which of its files is each image's."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import functools
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence

from minimal_dataset import _core
from minimal_dataset._data import sources
from minimal_dataset._data.labels.names import image_stem
from minimal_dataset._data.metadata import objects
from minimal_dataset._data.metadata.readers import TABLE_ENDINGS, TableFile
from minimal_dataset._data.outputs import Output, scan
from minimal_dataset._data.table import Join, Table
from minimal_dataset._errors import MissingFileError, StorageError
from minimal_dataset._progress import Progress

_ENDING = ".txt"
_IMAGES_FOLDER = re.compile(r"\A(.*/)?images/", re.IGNORECASE)  # the last of that name
_HEAD_BYTES = 64


def is_folder(file: TableFile) -> bool:
    """A URL with no table's ending may be a table all the same, as a download link is."""
    if not sources.is_url(file.url):
        return os.path.isdir(file.url)
    if file.name.lower().endswith(("/", *TABLE_ENDINGS)):
        return file.name.endswith("/")
    try:
        # A web server answers with a page of links, and a bucket may hold an empty marker.
        return bytes(file.contents()[:_HEAD_BYTES]).lstrip()[:1] in (b"", b"<")
    except StorageError as error:
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.EISDIR):
            raise
        return True


def _spellings(keys: Sequence[str]) -> Iterator[list[str]]:
    """Each way in which the images' labels may be named, the plainest first."""
    yield (plain := [image_stem(key) + _ENDING for key in keys])
    if any(map(_IMAGES_FOLDER.match, plain)):
        yield from (
            [_IMAGES_FOLDER.sub(to, name) for name in plain] for to in (r"\1", r"\1labels/")
        )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _matched(keys: Sequence[str], listed: Collection[str]) -> list[str]:
    """Each image's file, or "". One that has its exact name is no other image's."""
    found, spellings, free = [""] * len(keys), list(_spellings(keys)), set(listed)
    for names in spellings:
        found = [old or (new if new in free else "") for old, new in zip(found, names, strict=True)]
        free.difference_update(found)
    similar: dict[str, list[str]] = {}
    for name in sorted(free):
        similar.setdefault(_folded(name), []).append(name)
    for names in spellings if similar else ():
        for row, name in enumerate(names):
            if not found[row] and (files := similar.get(_folded(name))):
                if len(files) > 1:
                    raise ValueError(
                        f"the labels of {keys[row]!r} could be {files[0]!r} or {files[1]!r}; "
                        "remove one"
                    )
                found[row] = files[0]
    return found


@dataclasses.dataclass(frozen=True)
class LabelFolder:
    folder: TableFile

    @property
    def name(self) -> str:
        return self.folder.name

    @functools.cached_property
    def _listing(self) -> tuple[list[bytes] | None, int]:
        """Its files, or None if it cannot be listed; and their version."""
        if self.name.lower().startswith(("http://", "https://")):
            return None, 0
        try:
            with Progress() as progress:
                names, version = self.folder.call(_core.list_files, progress, _ENDING.encode())
        except StorageError as error:
            if error.errno != errno.EACCES or not sources.is_url(self.name):
                raise
            return None, 0
        return names, version

    def version(self) -> int:
        return self._listing[1]

    def read(self, images: Table, wanted: Collection[str] | None) -> Join:
        keys: list[str] = scan(images, Output("__key__"), images.length)
        asked = objects.keys_in(wanted or ())
        task = (
            "pose" if "keypoints" in asked else "segment" if "segmentation" in asked else "detect"
        )
        listed = self._listing[0]
        if listed is None:
            choices = list(_spellings(keys))
        else:
            choices = [_matched(keys, list(map(os.fsdecode, listed)))]
        for names in choices:
            with contextlib.suppress(MissingFileError), Progress() as progress:
                given = self.folder.call(
                    _core.read_yolo, progress, list(map(os.fsencode, names)), task
                )
                return Join(None, objects.columns_of(given), annotations="yolo")
        example = next(_spellings(keys[:1]))[0]
        raise MissingFileError(
            errno.ENOENT,
            f"{self.name}: no image has YOLO labels there; those of {keys[0]!r} would be in "
            f"{example!r}. For a table, name its file",
        )
