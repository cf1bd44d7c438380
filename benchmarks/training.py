"""A real model on the GPU, fed `train` by our loader, by torch's, and by no loader at all.

Run it under `taskset` to give the GPU fewer cores.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import contenders
import inputs
import torch
import torchvision
from harness import CORES, Contender, race
from workloads import WORKLOADS

_BATCH_SIZE = 256


@functools.cache
def _learner(name: str) -> tuple[torch.nn.Module, torch.optim.Optimizer]:
    model = torchvision.models.get_model(name).to("cuda", memory_format=torch.channels_last)
    return model, torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)


def _steps(name: str, loader: Iterable[Any]) -> Iterator[Any]:
    """Each has ended on the GPU when it is yielded, or the last would not be timed."""
    model, optimizer = _learner(name)
    for batch in loader:
        images, labels = (tensor.to("cuda", non_blocking=True) for tensor in batch)
        with torch.autocast("cuda", torch.bfloat16):
            logits = model(images.contiguous(memory_format=torch.channels_last))
            loss = torch.nn.functional.cross_entropy(logits, labels % logits.shape[1])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        yield batch


def _ours(folder: Path, workers: int) -> Iterable[Any]:
    options = {"batch_size": _BATCH_SIZE, "device": "cuda", "memory_format": torch.channels_last}
    return contenders.our_loader(contenders.our_dataset(folder), workers, **options)


def _torchs(folder: Path, workers: int) -> Iterable[Any]:
    options = {"batch_size": _BATCH_SIZE, "pin_memory": True}
    return contenders.torch_with_pillow(WORKLOADS["train"], folder, workers, **options)


def _unchanged(folder: Path, workers: int) -> Iterable[Any]:
    import minimal_dataset as md

    md.install()
    return _torchs(folder, workers)


@functools.cache
def _on_the_gpu(folder: Path, workers: int) -> Iterable[Any]:
    loader = _ours(folder, workers)
    return [next(iter(loader))] * len(loader)


def _training(name: str, make: Any, folder: Path, workers: int) -> Iterable[Any]:
    return _steps(name, make(folder, workers))


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--model", default="resnet50", help="any of torchvision's")
    parser.add_argument("--batches", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    folder = inputs.photos(arguments.images, arguments.scratch, arguments.batches * _BATCH_SIZE)
    ways = {
        "minimal-dataset": _ours,
        "torch, after md.install()": _unchanged,
        "torch, Pillow": _torchs,
        "One batch that stays on the GPU": _on_the_gpu,
    }
    print(f"{arguments.model} on {torch.cuda.get_device_name()}, with {CORES} cores")
    runners = [
        Contender(way, functools.partial(_training, arguments.model, make, folder), [CORES])
        for way, make in ways.items()
    ]
    race(runners, arguments.rounds)


if __name__ == "__main__":
    main()
