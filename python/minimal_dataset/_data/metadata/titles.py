"""What a table's columns are, by their titles and by the samples that they name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

SampleTest = Callable[[str], bool]  # whether a cell may be the name of a sample

FILE_NAME = "file_name"
MORE_IMAGES = re.compile(r"(.+)_file_names?")  # as `datasets` has them
_NAME_TITLES = re.compile(
    r"(image|img|file|sample|photo)?(name|path|file|id|key|index|idx)?|fname|relativepath"
)
_SPLIT_TITLES = ("split", "set", "subset", "dataset", "partition", "phase", "usage")
_FILE_TITLE = re.compile(r"file|name|path|key|image|img|photo")
# The first of these that a column's title fits decides.
_LABEL_TITLES = (
    re.compile(r"labels?"),
    re.compile(r"(label|class|category)(es|name|id|idx|index)?|targets?|cls|y"),
)
_TOP_ROWS = 100


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def squeeze(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def is_name_title(title: str) -> bool:
    return bool(squeeze(title) and _NAME_TITLES.fullmatch(squeeze(title)))


def is_label_title(title: str) -> bool:
    return any(pattern.fullmatch(squeeze(title)) for pattern in _LABEL_TITLES)


def is_row_number_title(title: str) -> bool:
    """As pandas and R write it."""
    return not title or title.startswith("Unnamed: ")


def is_file_title(title: str) -> bool:
    """Numbers under any other may be those of rows."""
    return bool(_FILE_TITLE.search(title.lower()))


def split_column(titles: Sequence[str]) -> int | None:
    return next((i for i, title in enumerate(titles) if squeeze(title) in _SPLIT_TITLES), None)


def label_titles(titles: Iterable[str]) -> list[str]:
    """Those that are the likeliest."""
    squeezed = {title: squeeze(title) for title in titles}
    fitting = ([t for t in squeezed if pattern.fullmatch(squeezed[t])] for pattern in _LABEL_TITLES)
    return next(filter(None, fitting), [])


def samples_named(rows: list[Row], is_sample: SampleTest) -> list[int]:
    """For each column, about how many samples it names."""
    columns: list[set[str]] = [set() for _ in range(max((len(r.cells) for r in rows), default=1))]
    for row in rows:
        for column, cell in zip(columns, row.cells, strict=False):
            column.add(cell)
    return [sum(map(is_sample, column)) for column in columns]


def titled(titles: Sequence[str], key: str) -> int | None:
    """The column of that title, in any letter case."""
    found = (
        i for fold in (str, str.lower) for i, title in enumerate(titles) if fold(title) == fold(key)
    )
    return next(found, None)


def find_name_column(
    titles: Sequence[str], rows: list[Row], is_sample: SampleTest, key: str | None
) -> int:
    """Labels and row numbers look like names too, where the samples' keys are numbers."""
    if (named := titled(titles, key or FILE_NAME)) is not None:
        return named
    if key:
        raise ValueError(
            f'it has no column "{key}" for key=; it has {", ".join(titles) or "no titles"}'
        )
    header, top = Row(0, list(titles)), rows[:_TOP_ROWS]

    def rank(column: int) -> tuple[bool, bool, bool]:
        title = header.cell(column)
        is_text = any(row.cell(column).strip("0123456789.-") for row in top)
        return is_text, is_name_title(title), not is_row_number_title(title)

    def may_hold_names(column: int) -> bool:
        """Plain numbers may only where no earlier column is text, and none has a name's title."""
        if is_label_title(header.cell(column)) or any(rank(column)[:2]):
            return not is_label_title(header.cell(column))
        return not (any(map(is_name_title, titles)) or any(rank(i)[0] for i in range(column)))

    counts = [
        count and count * may_hold_names(i)
        for i, count in enumerate(samples_named(rows, is_sample))
    ]
    most = max(counts)
    likely = [column for column, count in enumerate(counts) if 2 * count >= most]
    best = max(likely, key=lambda column: (rank(column), counts[column]))
    for other in likely:
        is_rival = rank(other) == rank(best) and not rank(best)[0] and counts[other] > 0
        if titles and is_rival and any(row.cell(other) != row.cell(best) for row in rows):
            raise ValueError(
                f"both column {min(best, other) + 1} and column {max(best, other) + 1} could "
                "number the samples; remove one, call the labels' column 'label', or pass key="
            )
    return best
