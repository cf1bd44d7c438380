"""The aarch64 instructions that an image takes, counted under qemu. It is no timing."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

import inputs
from tables import print_header, print_row

_PROGRAM = Path(__file__).parents[1] / "build/aarch64/benchmarks/apply_recipe"
_ROWS = (("train", "photos"), ("eval", "photos"), ("train", "progressive"), ("effects", "photos"))
_PATHS = {
    "libjpeg-turbo, plain C": {"MD_JPEG": "libjpeg", "MD_CPU": "c"},
    "libjpeg-turbo, NEON": {"MD_JPEG": "libjpeg", "MD_CPU": "neon"},
    "Ours, NEON": {"MD_JPEG": "own", "MD_CPU": "neon"},
}


def count_instructions(recipe: str, files: list[Path], settings: dict[str, str]) -> int:
    """qemu lists a block's instructions when it translates it, and names it each time it runs."""
    command = ["qemu-aarch64", "-d", "in_asm,exec,nochain", _PROGRAM, recipe, *files]
    sizes: dict[bytes, int] = {}
    total = listed = 0
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | settings) as qemu:
        for line in qemu.stderr or ():
            if line.startswith(b"Trace"):
                if listed:
                    sizes[line], listed = listed, 0
                total += sizes[line]
            listed += line.startswith(b"0x")
    if qemu.returncode or not total:
        raise SystemExit(f"{_PROGRAM} failed under qemu")
    return total


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--samples", type=int, default=12)
    arguments = parser.parse_args()
    print_header(" | ".join(["Recipe", "Files", *_PATHS]), text_columns=2)
    for recipe, kind in _ROWS:
        folder = getattr(inputs, kind)(arguments.images, arguments.scratch, arguments.samples)
        files = inputs.originals(folder)
        counts = (
            count_instructions(recipe, files, each) - count_instructions(recipe, [], each)
            for each in _PATHS.values()
        )
        print_row(f"`{recipe}`", kind, *(f"{count / len(files) / 1e6:.1f}" for count in counts))


if __name__ == "__main__":
    main()
