"""Each loader, set up for speed as its documentation advises.

A library is imported inside its function, so that a process holds only the one that it runs.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from workloads import BATCH_SIZE, MEAN, STD, WORKLOADS, Workload

DALI_RECIPES = ("train", "eval", "thumb", "tiny", "detection", "segmentation")
_USUAL = {"batch_size": BATCH_SIZE, "shuffle": True}


def our_dataset(source: Path | str, workload: Workload = WORKLOADS["train"], **options: Any) -> Any:
    import minimal_dataset as md

    return md.open(source, workload.transform(md.transforms, md.transforms.ToTensor()), **options)


def our_loader(dataset: Any, workers: int | None = None, **options: Any) -> Any:
    import minimal_dataset as md

    return md.DataLoader(dataset, num_workers=workers, **_USUAL | options)


def ours(workload: Workload, source: Path | str, workers: int) -> Iterable[Any]:
    return our_loader(our_dataset(source, workload), workers)


def _stock_dataset(workload: Workload, folder: Path) -> Any:
    from torchvision import datasets, transforms

    return datasets.ImageFolder(folder, workload.transform(transforms, transforms.ToTensor()))


def ours_on_stock_classes(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    return our_loader(_stock_dataset(workload, folder), workers)


class _PythonOnly:
    """Hides a dataset, so that it cannot be recognised."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Any:
        return self._dataset[index]


def ours_on_threads(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    return our_loader(_PythonOnly(_stock_dataset(workload, folder)), workers, thread_safe=True)


def torch_loader(dataset: Any, workers: int, **options: Any) -> Iterable[Any]:
    from torch.utils.data import DataLoader

    warnings.filterwarnings("ignore", "This DataLoader will create")
    return DataLoader(dataset, num_workers=workers, **_USUAL | options)


def torch_with_pillow(
    workload: Workload, folder: Path, workers: int, **options: Any
) -> Iterable[Any]:
    return torch_loader(_stock_dataset(workload, folder), workers, **options)


def _v2_dataset(workload: Workload, folder: Path) -> Any:
    import torch
    from torchvision import datasets, io
    from torchvision.transforms import v2

    warnings.filterwarnings("ignore", "The image decoding and encoding capabilities")
    transform = workload.transform(v2, v2.ToDtype(torch.float32, scale=True))
    decode = functools.partial(io.decode_image, mode=io.ImageReadMode.RGB)
    return datasets.ImageFolder(folder, transform, loader=decode)


def torch_with_v2(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    return torch_loader(_v2_dataset(workload, folder), workers)


def spdl(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    """Its threads run torchvision's decoder and transforms, which beat its FFmpeg ones on JPEG."""
    import torch
    from spdl.pipeline import PipelineBuilder

    torch.set_num_threads(1)
    dataset = _v2_dataset(workload, folder)
    pipeline = (
        PipelineBuilder()
        .add_source(torch.randperm(len(dataset)).tolist())
        .pipe(dataset.__getitem__, concurrency=workers)
        .aggregate(BATCH_SIZE)
        .pipe(torch.utils.data.default_collate)
        .add_sink(2)
        .build(num_threads=workers)
    )

    def epoch() -> Iterator[Any]:
        with pipeline.auto_stop():
            yield from pipeline

    return epoch()


def _dali_images(name: str, encoded: Any) -> Any:
    from nvidia.dali import fn, types

    options: dict[str, Any] = {"mean": [255 * m for m in MEAN], "std": [255 * s for s in STD]}
    resize = functools.partial(fn.resize, interp_type=types.INTERP_LINEAR, antialias=True)
    if name == "train":
        images = fn.decoders.image_random_crop(
            encoded, random_area=[0.08, 1.0], random_aspect_ratio=[3 / 4, 4 / 3], num_attempts=10
        )
        images = resize(images, size=[224, 224])
    else:
        images = fn.decoders.image(encoded)
    if name in ("train", "tiny"):
        options["mirror"] = fn.random.coin_flip()
    if name == "eval":
        images, options["crop"] = resize(images, resize_shorter=256), (224, 224)
    if name == "thumb":
        images, options = resize(images, size=[64, 64]), {"std": 255.0}
    return fn.crop_mirror_normalize(images, dtype=types.FLOAT, output_layout="CHW", **options)


def dali_loader(
    outputs: Callable[[], tuple[Any, ...]], samples: int, workers: int, batch_size: int = BATCH_SIZE
) -> Iterable[Any]:
    """On the CPU. Its batches become tensors without a copy."""
    import torch
    from nvidia.dali import Pipeline

    pipeline = Pipeline(batch_size=batch_size, num_threads=workers, device_id=None)
    with pipeline:
        pipeline.set_outputs(*outputs())
    pipeline.build()

    def tensors(output: Any) -> Any:
        if output.is_dense_tensor():
            return torch.from_dlpack(output.as_tensor())
        return [torch.from_dlpack(sample) for sample in output]

    def epoch() -> Iterator[list[Any]]:
        for left in range(samples, 0, -batch_size):
            yield [tensors(output)[:left] for output in pipeline.run()]

    return epoch()


def dali(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    from nvidia.dali import fn

    def outputs() -> tuple[Any, Any]:
        encoded, labels = fn.readers.file(file_root=str(folder), shuffle_after_epoch=True)
        return _dali_images(workload.recipe, encoded), labels

    return dali_loader(outputs, len(list(folder.glob("*/*"))), workers)
