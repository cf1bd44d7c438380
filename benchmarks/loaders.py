"""minimal-dataset beside other loaders, on the same files and cores."""

from __future__ import annotations

import functools
import importlib.metadata
import re
from pathlib import Path

import annotated
import contenders
import inputs
from harness import CORES, Contender, race
from workloads import WORKLOADS, Workload

_USUAL = ("ours", "avx2", "pillow", "v2", "dali", "spdl")
_ALSO = {
    "train": ("32", "stock"),
    "tiny": ("32",),
    "detection": ("stock",),
    "segmentation": ("stock",),
}
_PACKAGES = ("torch", "torchvision", "pillow", "nvidia-dali-cuda120", "spdl")


def _contenders(workload: Workload, folder: Path) -> dict[str, Contender]:
    def of(make: object, **options: object) -> functools.partial[object]:
        return functools.partial(make, workload, folder, **options)

    module = annotated if workload.is_annotated else contenders
    decoder = "ToImage" if workload.is_annotated else "decode_image"
    found = {
        "ours": Contender("minimal-dataset", of(module.ours), [CORES]),
        "32": Contender("minimal-dataset, 32 workers", of(module.ours), [32]),
        "avx2": Contender(
            "minimal-dataset, AVX2", of(module.ours), [CORES], {"MD_CPU": "avx2"}, "With AVX2"
        ),
        "stock": Contender(
            "minimal-dataset, torchvision's classes", of(module.ours_on_stock_classes), [CORES]
        ),
        "pillow": Contender("torch, Pillow", of(module.torch_with_pillow)),
        "v2": Contender(f"torch, {decoder} and v2", of(module.torch_with_v2)),
    }
    if not workload.is_annotated:
        found["threads"] = Contender("Python dataset, our threads", of(contenders.ours_on_threads))
        found["spdl"] = Contender("SPDL", of(contenders.spdl))
    if workload.recipe in contenders.DALI_RECIPES:
        found["dali"] = Contender("DALI on the CPU", of(module.dali))
    return found


def machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpu)
    vectors = next((f" with {name}" for name in ("avx512f", "avx2") if name in cpu), "")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _PACKAGES)
    return f"{CORES} cores of {model[1] if model else 'an unnamed CPU'}{vectors}; {versions}"


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    names = list(_contenders(WORKLOADS["train"], Path()))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=names, help="the first is compared")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--samples", type=int, help="fewer than the usual, for a quick look")
    arguments = parser.parse_args()

    print(machine())
    for name in arguments.workloads:
        workload = WORKLOADS[name]
        count = [arguments.samples] if arguments.samples else []
        folder = getattr(inputs, workload.inputs)(arguments.images, arguments.scratch, *count)
        known = _contenders(workload, folder)
        wanted = arguments.contenders or (*_USUAL, *_ALSO.get(name, ()))
        print(f"\n### {name}\n", flush=True)
        race([known[key] for key in wanted if key in known], arguments.rounds)


if __name__ == "__main__":
    main()
