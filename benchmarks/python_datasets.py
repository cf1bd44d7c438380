"""Our loader against torch's, on datasets written in Python, with only the import changed."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import inputs
from harness import CORES, Contender, race
from loaders import machine
from pipelines import PIPELINES

_SLOW_SHARE = 4  # ten crops of an image take so long that a part of the photographs will do


def _make(name: str, folder: Path, is_ours: bool, workers: int) -> Iterable[Any]:
    if is_ours:
        from minimal_dataset import DataLoader
    else:
        from torch.utils.data import DataLoader

    warnings.filterwarnings("ignore", "This DataLoader will create")
    return PIPELINES[name](folder, functools.partial(DataLoader, num_workers=workers))


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--pipelines", nargs="+", choices=PIPELINES, default=list(PIPELINES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--samples", type=int, default=inputs.PHOTOS)
    parser.add_argument("--workers", type=int, nargs="+", default=[CORES, CORES + 1, 2 * CORES])
    arguments = parser.parse_args()

    print(machine())
    for name in arguments.pipelines:
        count = arguments.samples // (_SLOW_SHARE if name.startswith("dino") else 1)
        folder = inputs.usual_forms(arguments.images, arguments.scratch, count)
        contenders = [
            Contender(title, functools.partial(_make, name, folder, is_ours), arguments.workers)
            for title, is_ours in (("minimal-dataset", True), ("torch", False))
        ]
        print(f"\n### {name}\n", flush=True)
        race(contenders, arguments.rounds)


if __name__ == "__main__":
    main()
