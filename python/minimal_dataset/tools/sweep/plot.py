"""A sweep as a picture. It needs matplotlib."""

from __future__ import annotations

import importlib
import importlib.util
import io
from pathlib import Path
from typing import Any

from minimal_dataset._metrics.files import replace_file
from minimal_dataset._metrics.units import count_text
from minimal_dataset.tools.sweep.results import Row

KINDS = (".png", ".svg", ".pdf")
HOW_TO_INSTALL = (
    'plots need matplotlib: pip install matplotlib, or this package with its "plot" extra'
)
_PANELS = {
    "samples_per_second": "Samples a second",
    "speedup": "Speed-up over torch with the same settings",
    "cpu_us_per_sample": "CPU time a sample, µs",
    "memory_mb": "Memory, MB",
}


def is_possible() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def _draw_panel(axes: Any, key: str, rows: list[Row], colours: dict[int, Any]) -> None:
    for workers, colour in colours.items():
        lines = [row.cells() for row in rows if row.setting.workers == workers]
        for name, style in ((key, "-o"), (f"torch_{key}", "--")):
            points = [(line["batch_size"], line[name]) for line in lines if line.get(name)]
            if points:
                label = count_text(workers, "worker") if name == key else None
                axes.plot(*zip(*points, strict=True), style, c=colour, label=label, markersize=3)
    sizes = sorted({row.setting.batch_size for row in rows})
    axes.set(title=_PANELS[key], xlabel="Batch size", xscale="log")
    if key == "speedup":
        axes.set_ylim(bottom=0)
    elif axes.lines:
        ticker = importlib.import_module("matplotlib.ticker")
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:,g}")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    axes.grid(alpha=0.3)


def draw(path: Path, rows: list[Row], cores: int) -> None:
    shade = importlib.import_module("matplotlib").colormaps["viridis"]
    figure = importlib.import_module("matplotlib.figure").Figure((10, 7), layout="constrained")
    counts = sorted({row.setting.workers for row in rows})
    colours = {count: shade(0.9 * i / max(len(counts) - 1, 1)) for i, count in enumerate(counts)}
    panels = figure.subplots(2, 2).flatten()
    for axes, key in zip(panels, _PANELS, strict=True):
        _draw_panel(axes, key, rows, colours)
    figure.suptitle(f"minimal-dataset (solid) and torch (dashed) on {count_text(cores, 'core')}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower())
    replace_file(path, picture.getvalue())
