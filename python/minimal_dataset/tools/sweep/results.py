"""A sweep's rows, their CSV file, and the setting that they recommend."""

from __future__ import annotations

import csv
import io
import math
from pathlib import Path
from typing import Any, NamedTuple

from minimal_dataset._metrics.files import replace_file
from minimal_dataset._metrics.units import printable
from minimal_dataset.tools.sweep.trial import Figures, Setting

_VERSION = 1
_AS_GOOD = 0.95  # of the best speed
_TORCH_FIGURES = [f"torch_{name}" for name in Figures._fields]
_COLUMNS = [*Setting._fields, *Figures._fields, *_TORCH_FIGURES, "speedup", "note"]
_DIFFERENCES = {
    "version": "another version of minimal-dataset",
    "cores": "another number of cores",
    "torch_dataset": "another dataset for torch's loader",
    "workload": "other data, or another --transform, --size or --seconds",
}


class Setup(NamedTuple):
    """What must be the same for rows to be compared. None of it is text of the user's."""

    cores: int
    torch_dataset: str
    workload: str  # a hash of the data, the transform and the length of a trial
    version: int = _VERSION


class Row(NamedTuple):
    setting: Setting
    ours: Figures | None
    torch: Figures | None
    note: str = ""  # why figures are missing; it begins with the loader's name

    @property
    def speedup(self) -> float | None:
        if self.ours is None or self.torch is None:
            return None
        return self.ours.samples_per_second / self.torch.samples_per_second

    def cells(self) -> dict[str, Any]:
        missing = (None,) * len(Figures._fields)
        figures = (*(self.ours or missing), *(self.torch or missing), self.speedup)
        rounded = (None if figure is None else round(figure, 3) for figure in figures)
        return dict(zip(_COLUMNS, (*self.setting, *rounded, printable(self.note)), strict=True))


def write(path: Path, setup: Setup, rows: dict[Setting, Row]) -> None:
    text, shared = io.StringIO(), setup._asdict()
    writer = csv.DictWriter(text, [*_COLUMNS, *shared], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows[setting].cells() | shared for setting in sorted(rows))
    replace_file(path, text.getvalue().encode())


def _figures(cells: dict[str, str], names: Any) -> Figures | None:
    if not any(cells[name] for name in names):
        return None
    figures = Figures(*(float(cells[name]) for name in names))
    if not all(0 <= figure < math.inf for figure in figures) or not figures.samples_per_second:
        raise ValueError("a figure is out of range")
    return figures


def _row(cells: dict[str, str]) -> Row:
    setting = Setting(*(int(cells[name]) for name in Setting._fields))
    ours, theirs = _figures(cells, Figures._fields), _figures(cells, _TORCH_FIGURES)
    return Row(setting, ours, theirs, cells["note"])


def read(path: Path, setup: Setup) -> dict[Setting, Row]:
    """The rows so far. A file of anything else is refused, so that it is never overwritten."""
    data = path.read_bytes() if path.exists() else b""
    shared, way_out = setup._asdict(), "delete it, or name another with --output"
    try:
        reader = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
        if data and reader.fieldnames != [*_COLUMNS, *shared]:
            raise ValueError("it has other columns")
        lines = list(reader)
        rows = list(map(_row, lines))
    except (ValueError, TypeError, csv.Error) as error:
        raise ValueError(f"{path}: it is not a sweep's file ({error}); {way_out}") from None
    for name, value in shared.items():
        if any(line[name] != str(value) for line in lines):
            what = _DIFFERENCES[name]
            raise ValueError(f"{path}: it holds a sweep with {what}; {way_out}")
    return {row.setting: row for row in rows}


def recommend(rows: list[Row]) -> Row | None:
    """The fewest workers, and then the smallest batch, that come close to the best speed."""
    speeds = {row: row.ours.samples_per_second for row in rows if row.ours}
    good = [row for row, speed in speeds.items() if speed >= _AS_GOOD * max(speeds.values())]
    return min(good, key=lambda row: row.setting[::-1], default=None)
