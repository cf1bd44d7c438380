"""From a user's source to one table: its files, and whatever lies beside them."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import itertools
import os
from collections.abc import Sequence
from typing import Any

from minimal_dataset._data import img2dataset, sources
from minimal_dataset._data.companions import with_companions
from minimal_dataset._data.labels import splits
from minimal_dataset._data.labels.folders import has_one_class
from minimal_dataset._data.memory import open_in_memory
from minimal_dataset._data.metadata.joining import Metadata, UnrelatedError
from minimal_dataset._data.metadata.readers import TableFile, is_frame
from minimal_dataset._data.metadata.several import TableFiles
from minimal_dataset._data.metadata.yolo import LabelFolder, is_folder
from minimal_dataset._data.outputs import VIRTUAL
from minimal_dataset._data.table import Containers, Table, tables_of
from minimal_dataset._errors import FormatError, StorageError, warn

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_TEXT_TABLES = (".csv", ".tsv", ".jsonl")


def _beside(folder: str, name: str) -> str:
    path, mark, query = folder.partition("?") if sources.is_url(folder) else (folder, "", "")
    return f"{path.rstrip('/')}/{name}{mark}{query}"


def _cannot_be_listed(files: Containers, error: Exception) -> bool:
    url, *others = files.urls
    path = url.partition("?")[0].partition("://")[2].partition("/")[2]
    if others or "." in path.rpartition("/")[2]:
        return False
    code = getattr(error, "errno", None)
    is_web = url.lower().startswith(("http://", "https://"))
    return sources.is_url(url) and (
        code == errno.EACCES
        or (is_web and (code == errno.ENOENT or isinstance(error, FormatError)))
    )


def _own_tables(table: Table) -> TableFile | TableFiles | None:
    """That at the top of each folder; or else those in one folder's classes, if all have some."""
    urls, access = table.sources, table.containers.access
    classes = table.folder_label.classes if table.folder_label else []
    listed = map(tables_of, table.files if table.format == "folder" or len(classes) > 1 else ())
    found = [[n for n in names if os.path.basename(n).lower() in _METADATA] for names in listed]
    if table.format != "folder" and any(found):
        raise ValueError(
            f"{table.name}: its {max(found)[0]} is not read inside an archive; unpack that and "
            "pass it as metadata=, or pass metadata=False to label by folder"
        )
    if table.format != "folder" or len(found) != len(urls) or not all(found):
        return None
    chosen = [[name for name in names if "/" not in name] for names in found]
    if len(urls) == 1 and not chosen[0]:
        covered = {name.partition("/")[0] for name in found[0]} >= set(classes)
        folders = [os.path.dirname(name) for name in found[0]]
        chosen = found if covered and not splits.are_several(folders) else chosen
    if not all(chosen):
        return None
    files = [
        TableFile(_beside(url, n), access)
        for url, names in zip(urls, chosen, strict=True)
        for n in sorted(names)
    ]
    for first, second in itertools.pairwise(file.name for file in files):
        if os.path.dirname(first) == os.path.dirname(second):
            names = " and ".join(map(os.path.basename, (first, second)))
            raise ValueError(f"{os.path.dirname(first)}: it has {names}; choose with metadata=")
    if len(files) == 1 and "/" not in chosen[0][0]:
        return files[0]
    return TableFiles(files, f"{table.name}/" if len(urls) == 1 else "")


@dataclasses.dataclass(frozen=True)
class Request:
    """What a dataset's arguments say of its table."""

    metadata: Any = None  # False for none, and None to look for it
    key: str | None = None
    fields: Sequence[str] | None = None  # the names that are asked for; None for every field
    crowds: bool = True

    @property
    def has_metadata(self) -> bool:
        return self.metadata is not None and self.metadata is not False

    def _metadata(self, table: Any, needs_file_name: bool = False) -> Metadata:
        return Metadata(table, self.key, self.fields, needs_file_name, self.crowds)

    def _given(self, files: Containers) -> Metadata:
        if is_frame(self.metadata):
            return self._metadata(self.metadata)
        if not isinstance(self.metadata, str | bytes | os.PathLike):
            raise TypeError(
                "metadata must be the path of a table or of YOLO labels, a frame or a mapping of "
                f"columns, not {type(self.metadata).__name__}"
            )
        name = os.fsdecode(self.metadata)
        file = TableFile.named(name, files.access)
        if len(files.urls) == 1 and file.url.endswith(f"/{name}") and not os.path.lexists(file.url):
            inside = TableFile(_beside(files.urls[0], name), files.access)
            file = inside if sources.is_url(inside.url) or os.path.lexists(inside.url) else file
        return self._metadata(LabelFolder(file) if is_folder(file) else file)

    def open(self, source: Any, **options: Any) -> Table:
        """`options` are those of `Containers.of`."""
        if (table := open_in_memory(source)) is not None:
            return self._given(table.containers).join(table) if self.has_metadata else table
        files = Containers.of(source, **options)
        is_one = sources.is_one_name(source) and len(files.urls) == 1
        if (
            self.metadata is None
            and is_one
            and not files.format
            and files.urls[0].lower().endswith(_TEXT_TABLES)
        ):
            folder = dataclasses.replace(files, urls=[os.path.dirname(files.urls[0]) + "/"])
            return self._with_metadata(
                folder, self._metadata(TableFile(files.urls[0], files.access))
            )
        if self.has_metadata:
            return self._with_metadata(files, self._given(files))
        if self.metadata is None and files.images != "torchvision":
            return self._with_any_metadata(files)
        return self._completed(Table(files), None)

    def _with_metadata(
        self, files: Containers, metadata: Metadata, table: Table | None = None
    ) -> Table:
        try:
            table = table or Table(dataclasses.replace(files, images="all"))
        except (StorageError, FormatError) as error:
            if isinstance(metadata.table, LabelFolder) or not _cannot_be_listed(files, error):
                raise
            return _rooted(metadata.list_files(files))
        return self._completed(table, metadata)

    def _with_any_metadata(self, files: Containers) -> Table:
        """It is looked for by name only where no listing shows it."""
        notices: list[str] = []
        try:
            table = Table(files, files(notices))
        except (StorageError, ValueError) as error:
            may_be_tree = _cannot_be_listed(files, error) or 'format="folder"' in str(error)
            for name in _METADATA if may_be_tree and len(files.urls) == 1 else ():
                file = TableFile(_beside(files.urls[0], name), files.access)
                with contextlib.suppress(UnrelatedError):
                    if file.exists():
                        return self._with_metadata(
                            files, self._metadata(file, not _cannot_be_listed(files, error))
                        )
            raise
        if found := _own_tables(table):
            has_classes = not has_one_class(table) and bool(table.folder_label)
            with contextlib.suppress(UnrelatedError):
                metadata = self._metadata(found, has_classes or isinstance(found, TableFiles))
                return self._with_metadata(files, metadata, None if notices else table)
        for text in notices:
            warn(text)
        return self._completed(table, None)

    def _completed(self, table: Table, metadata: Metadata | None) -> Table:
        def joined(base: Table) -> Table:
            return base if metadata is None else _rooted(metadata.join(base))

        if table.format != "folder" or table.is_packed:
            return joined(img2dataset.without_failures(table))
        folders = table.folder_label.classes if table.folder_label else []
        is_img2dataset = table.containers.images != "torchvision" and any(
            f"{name}.parquet" in table.tables for name in folders
        )
        if self.fields is not None and not is_img2dataset:
            plain = joined(table)
            if all(name in VIRTUAL or plain.find(name) for name in self.fields):
                return plain
        table = table.reopened(has_sidecars=True)
        if is_img2dataset:  # whose folders are shards
            del table.fields["label"]
        return joined(with_companions(table, self.fields or ()))


def _rooted(table: Table) -> Table:
    """The paths in its columns start where its own images lie."""
    if table.format == "folder" and table.image_root is None:
        table.image_root = table.name
    return table
