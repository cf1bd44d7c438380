"""The `metadata=` argument: a table whose rows are the samples, and whose columns are fields."""

from __future__ import annotations

import dataclasses
import errno
import itertools
import os
import posixpath
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from minimal_dataset._data.labels import matching, splits
from minimal_dataset._data.labels.folders import has_one_class
from minimal_dataset._data.labels.names import SampleKeys, is_image_name, pair_names
from minimal_dataset._data.metadata import coco, csv, objects, titles
from minimal_dataset._data.metadata.cache import cached
from minimal_dataset._data.metadata.readers import TableFile, read_frame
from minimal_dataset._data.metadata.several import TableFiles
from minimal_dataset._data.metadata.sheet import Sheet
from minimal_dataset._data.metadata.yolo import LabelFolder
from minimal_dataset._data.sources import without_secrets
from minimal_dataset._data.table import Column, Containers, Field, Join, Table, check_names
from minimal_dataset._errors import Error, MissingFileError

_NOTE = re.compile(r"(grand |sub)?totals?\b.*|sum|count|average|mean|gesamt|summe|", re.IGNORECASE)
_MOST_CLASSES = 1 << 20
_Stored = TableFile | TableFiles | LabelFolder


class UnrelatedError(ValueError):
    """The table has no column `file_name`, and was not asked for."""


@dataclasses.dataclass(frozen=True)
class Metadata:
    table: Any  # a TableFile, TableFiles, a LabelFolder or a frame
    key: str | None
    wanted: Collection[str] | None  # the fields that will be read beside the label; None for all
    needs_file_name: bool = False
    crowds: bool = True  # whether COCO's are among the objects

    @property
    def name(self) -> str:
        return self.table.name if isinstance(self.table, _Stored) else "metadata"

    def join(self, base: Table) -> Table:
        join = self._cached(base.cache_folder, base.name, base.identity, lambda: self._match(base))
        return self._finished(base, join)

    def list_files(self, folder: Containers) -> Table:
        """For a folder that cannot be listed."""
        root = without_secrets(folder.urls[0]).rstrip("/") + "/"
        join = self._cached(folder.cache_folder, root, None, lambda: self._list(root))
        return self._finished(Table(dataclasses.replace(folder, listing=bytes(join.listing))), join)

    def _cached(self, folder: str | None, source: str, identity: int | None, make: Any) -> Join:
        version = self.table.version() if isinstance(self.table, _Stored) else 0
        wanted = None if self.wanted is None else sorted(self.wanted)
        try:
            return cached(
                folder,
                (self.name, source, self.key, wanted, self.needs_file_name, self.crowds),
                (version, identity) if version else None,
                make,
            )
        except (Error, UnrelatedError):
            raise
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None

    def _finished(self, base: Table, join: Join) -> Table:
        for field, *_ in join.columns:
            check_names([field.name, *(field.classes or ())], self.name)
        table = base.join(join.rows, join.columns)
        given = [column.field.name for column in join.columns]
        table.metadata, table.labels = self.name, join.labels
        table.annotations, table.categories = join.annotations, list(join.categories)
        table.aliases |= {titles.squeeze(name): name for name in given}
        if join.annotations:
            table.aliases = objects.aliases(given) | table.aliases
        if len(join.labels) == 1:
            table.aliases.setdefault("label", join.labels[0])
        if folders := table.folder_label:
            # Beside a table's own columns, folders are as likely to be parts, or kinds of file.
            is_list = len(given) < 2 + (titles.split_column(given) is not None)
            has_labels = join.labels or join.annotations
            if has_labels or has_one_class(base) or splits.are_several(folders.classes):
                del table.fields["label"]
            elif is_list or self.needs_file_name:
                table.labels = ["label"]
        return table

    def _read(self, is_sample: titles.SampleTest) -> Sheet:
        if isinstance(self.table, TableFile) and self.name.lower().endswith(".json"):
            return coco.read(self.table, is_sample, self.key, self.wanted, self.crowds)
        if isinstance(self.table, TableFile | TableFiles):
            return self.table.read(is_sample, self.key, has_values=False)
        return read_frame(self.table, is_sample, self.key)

    def _match(self, base: Table) -> Join:
        if isinstance(self.table, LabelFolder):
            return self.table.read(base, self.wanted)
        if self.needs_file_name and not self.table.is_like_hugging_face():
            raise UnrelatedError
        samples = matching.samples_of(base)
        folder = os.path.dirname(self.name) or None
        sheet = self._read(is_sample := samples.test())
        self._settle_name_column(sheet, is_sample, samples, folder)
        matching.drop_other_splits(sheet, samples, folder)
        names = list(dict.fromkeys(sheet.names()))
        row_of = matching.rows_of(names, samples, folder)
        matching.check_split(self.name, sheet, row_of, samples)
        rows = array("q", map(row_of.get, sheet.names(), itertools.repeat(-1)))
        del rows[self._drop_notes(sheet, bytes(map((-1).__ne__, rows)), base.name) :]
        is_whole = len(rows) == base.length and rows == array("q", range(base.length))
        return self._with_columns(sheet, None if is_whole else rows)

    def _settle_name_column(
        self, sheet: Sheet, is_sample: titles.SampleTest, samples: SampleKeys, folder: str | None
    ) -> None:
        """Refuses two that name different files, unless one is plainly the samples'."""
        image = titles.titled(sheet.titles, "image")
        is_named = self.key or sheet.title(sheet.name_column).lower() == titles.FILE_NAME
        if is_named and image in (None, sheet.name_column):
            return
        head = csv.head_of(sheet)
        counts = titles.samples_named(head, is_sample)
        likely = {
            i: [row.cell(i) for row in head]
            for i, count in enumerate(counts)
            if 2 * count >= max(counts)
        }
        likely = {
            i: names
            for i, names in likely.items()
            if i == sheet.name_column or any(map(is_image_name, names))
        }
        if len(likely) < 2:
            return
        found = {
            i: list(map(pair_names(names, samples, folder).get, names))
            for i, names in likely.items()
        }
        naming = [column for column, rows in found.items() if set(rows) != {None}]
        if image is not None and image in naming:
            if not is_named:
                sheet.name_column = image
            elif found[image] != found.get(sheet.name_column):
                title = sheet.title(image)
                raise ValueError(
                    f"{title!r} names other files than {sheet.title(sheet.name_column)!r}, whose "
                    f'files would be the field "image"; pass key={title!r}, and name the other '
                    "with md.Image"
                )
            return
        if is_named:
            return
        if naming and (
            sheet.name_column not in naming or titles.MORE_IMAGES.fullmatch(sheet.title(naming[0]))
        ):
            sheet.name_column = naming[0]
        rivals = [
            i
            for i in naming
            if found[i] != found[sheet.name_column]
            and not titles.MORE_IMAGES.fullmatch(sheet.title(i))
        ]
        if rivals:
            first, second = (
                sheet.title(i) or f"column {i + 1}" for i in sorted((sheet.name_column, rivals[0]))
            )
            raise ValueError(
                f"both {first!r} and {second!r} name files; pass key= with that of the samples"
            )

    def _drop_notes(self, sheet: Sheet, has_file: bytes, source: str) -> int:
        """Totals and the like may follow the last sample of a CSV file. Gives how many are left."""
        if (end := has_file.find(0)) < 0:
            return len(has_file)
        first, *_ = names = list(itertools.islice(sheet.names(), end, None))
        has_extensions = is_image_name(next(sheet.names()))
        are_notes = (
            _NOTE.fullmatch(name) or (has_extensions and not re.search(r"\.\w+\Z", name))
            for name in names
        )
        if sheet.separator and end and 1 not in has_file[end:] and all(are_notes):
            sheet.keep(has_file)
            return end
        others = (
            f", nor those of {has_file.count(0) - 1:,} more rows" if has_file.count(0) > 1 else ""
        )
        cause = f"there is no image {first!r} in {source}{others}" if first else "it names no file"
        raise MissingFileError(
            errno.ENOENT, f"{self.name}: {sheet.where(end)}: {cause}; correct or remove the row"
        )

    def _list(self, root: str) -> Join:
        sheet = self._read(is_image_name)
        numbers: dict[str, int] = {}
        paths = (_relative(name, root) for name in sheet.names())
        rows = array(
            "q", (numbers.setdefault(path, len(numbers)) if path else -1 for path in paths)
        )
        del rows[self._drop_notes(sheet, bytes(map((-1).__ne__, rows)), root) :]
        join = self._with_columns(sheet, None if len(numbers) == len(rows) else rows)
        return join._replace(listing=os.fsencode("\0".join(numbers) + "\0"))

    def _with_columns(self, sheet: Sheet, rows: array[int] | None) -> Join:
        matching.check_width(sheet)
        names = _field_names(sheet)
        others = [name for i, name in names.items() if i != sheet.name_column]
        labels = titles.label_titles(others)
        wanted = (
            None
            if self.wanted is None
            else {titles.squeeze(name.partition(".")[0]) for name in (*self.wanted, *sheet.needed)}
        )
        columns = []
        for number, name in names.items():
            images = titles.MORE_IMAGES.fullmatch(name)
            shown = [name, images[1]] if images and images[1] not in names.values() else [name]
            for each in shown:
                is_asked = wanted is None or titles.squeeze(each.partition(".")[0]) in wanted
                if not (is_asked or each in labels):
                    columns.append(
                        Column(Field(each, "unsupported", reason="it was not among fields="))
                    )
                    continue
                made = sheet.columns(number, each, each in labels)
                columns += [self._described(column, each != name) for column in made]
                if each in labels and made[0].field.type == "text":
                    columns[-1] = _with_classes(columns[-1], sheet, number)
        return sheet.completed(Join(rows, columns, labels))

    def _described(self, column: Column, is_image: bool) -> Column:
        field = column.field
        cause = f'its "{field.name}" is empty' if field.is_supported else field.reason
        return column._replace(
            field=field._replace(
                reason=f"{self.name}: {cause}", is_image=is_image or field.is_image
            )
        )


def _relative(name: str, root: str) -> str:
    """The path of an image under the root, or nothing."""
    path = name.removeprefix(root).replace("\\", "/")
    if path.startswith((".", "/")) or "/." in path or "//" in path:
        path = "" if "://" in path else posixpath.normpath(path)
    return (
        path
        if is_image_name(path) and not path.startswith(("/", "../")) and "\0" not in path
        else ""
    )


def _field_names(sheet: Sheet) -> dict[int, str]:
    """A column with no title has its number, from 0, unless it is plainly the label."""
    names = {
        i: sheet.title(i) or (titles.FILE_NAME if i == sheet.name_column else str(i))
        for i in range(sheet.width)
        if not sheet.counts_rows(i)
    } | dict.fromkeys(sheet.untitled_label(), "label")
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise ValueError(f"it has {count} columns called {name!r}; give each its own title")
    # "image" stays the image, whatever column names it.
    return {i: f"{name}_name" if name.lower() == "image" else name for i, name in names.items()}


def _with_classes(column: Column, sheet: Sheet, number: int) -> Column:
    """So that they need not be looked for at each open."""

    def present() -> Iterator[str]:
        return (
            value for chunk in sheet.typed(number, True)() for value in chunk if type(value) is str
        )

    if number in sheet.categories:
        return column._replace(field=column.field._replace(classes=sheet.categories[number]))
    classes: set[str] = set()
    count = sum(1 for _ in map(classes.add, present()))
    if len(classes) > _MOST_CLASSES or matching.are_captions(len(classes), count):
        return column
    return column._replace(field=column.field._replace(classes=sorted(classes)))
