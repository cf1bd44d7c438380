"""`train` with torch's loader, with no change, with one import and with md.open, as a chart."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import contenders
import inputs
from harness import Contender, race
from loaders import machine
from tables import median_rate
from workloads import WORKLOADS

_WAYS = ("torch's loader", "No change", "One import", "md.open")
_JOBS = ("Your own Dataset, with Pillow and a CSV file", "torchvision's ImageFolder")
_CHART = Path(__file__).parents[1] / "docs/gains.png"


def _make(way: str, job: str, folder: Path, workers: int) -> Iterable[Any]:
    import pipelines
    from torchvision import datasets, transforms

    photos, is_csv = folder.with_suffix(""), job == _JOBS[0]
    transform = WORKLOADS["train"].transform(transforms, transforms.ToTensor())
    if way != _WAYS[0]:
        import minimal_dataset as md
    if way == "No change":
        md.install()
    if way == "md.open":
        dataset = md.open(photos, transform, metadata=folder / "labels.csv" if is_csv else None)
    elif is_csv:
        dataset = pipelines.CsvDataset(folder, transform)
    else:
        dataset = datasets.ImageFolder(photos, transform)
    make = contenders.torch_loader if way in _WAYS[:2] else contenders.our_loader
    return make(dataset, workers)


def _draw(rates: dict[str, list[float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 2.3), layout="constrained")
    for axes, job in zip(figure.subplots(1, 2, sharex=True, sharey=True), rates, strict=True):
        bars = axes.barh(_WAYS, rates[job], color=["#9aa0a6", *["#2a6fbb"] * 3])
        axes.bar_label(bars, [f"{rate / rates[job][0]:.1f}×" for rate in rates[job]], padding=3)
        axes.set(title=job, xlabel="Images a second", ylim=(3.6, -0.6), xmargin=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, default=_CHART)
    arguments = parser.parse_args()
    folder, rates = inputs.usual_forms(arguments.images, arguments.scratch, inputs.PHOTOS), {}
    print(machine())
    for job in _JOBS:
        print(f"\n### {job}\n", flush=True)
        ways = [Contender(way, functools.partial(_make, way, job, folder)) for way in _WAYS]
        rates[job] = list(map(median_rate, race(ways[::-1], arguments.rounds)))[::-1]
    _draw(rates, arguments.chart)


if __name__ == "__main__":
    main()
