"""The loaders of contenders.py, for detection and segmentation."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from contenders import dali_loader, our_loader, torch_loader
from inputs import VOC_YEAR
from workloads import (
    ANNOTATED_BATCH_SIZE,
    DETECTION_SIDE,
    IGNORED,
    MEAN,
    SEGMENTATION_SIDE,
    SHORTER_SIDES,
    STD,
    Workload,
)


def _columns(batch: list[Any]) -> tuple[Any, ...]:
    return tuple(zip(*batch, strict=True))


def _batching(workload: Workload) -> dict[str, Any]:
    collate_fn = _columns if workload.name == "detection" else None
    return {"batch_size": ANNOTATED_BATCH_SIZE, "collate_fn": collate_fn}


def ours(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    import minimal_dataset as md

    transform = workload.transform(md.transforms, md)
    if workload.name == "detection":
        fields = ["image", {"boxes": md.Boxes("objects.bbox"), "labels": "objects.category"}]
        data = md.open(
            folder / "images", transform, metadata=folder / "instances.json", fields=fields
        )
    else:
        fields = ["image", md.Mask("SegmentationClass")]
        data = md.open(folder / VOC_YEAR / "JPEGImages", transform, fields=fields)
    return our_loader(data, workers, **_batching(workload))


def _stock_dataset(workload: Workload, folder: Path, on_tensors: bool = False) -> Any:
    from torchvision import datasets, tv_tensors
    from torchvision.transforms import v2

    transform = workload.transform(v2, tv_tensors)
    if on_tensors:
        transform = v2.Compose([v2.ToImage(), *transform.transforms])
    if workload.name == "segmentation":
        voc = datasets.VOCSegmentation(folder, transforms=transform)
        return datasets.wrap_dataset_for_transforms_v2(voc)
    with contextlib.redirect_stdout(None):  # pycocotools prints its progress
        coco = datasets.CocoDetection(
            folder / "images", str(folder / "instances.json"), transforms=transform
        )
    return datasets.wrap_dataset_for_transforms_v2(coco, target_keys=("boxes", "labels"))


def ours_on_stock_classes(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    return our_loader(_stock_dataset(workload, folder), workers, **_batching(workload))


def torch_with_pillow(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    return torch_loader(_stock_dataset(workload, folder), workers, **_batching(workload))


def torch_with_v2(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    dataset = _stock_dataset(workload, folder, on_tensors=True)
    return torch_loader(dataset, workers, **_batching(workload))


def _dali_detection(folder: Path) -> tuple[Any, ...]:
    """Its colour twist is one linear map. It swaps no channels, and keeps boxes under a pixel."""
    from nvidia.dali import fn, types

    def half_the_time(low: float, high: float, otherwise: float = 1.0) -> Any:
        change = fn.random.uniform(range=[low, high]) - otherwise
        return otherwise + fn.random.coin_flip() * change

    encoded, boxes, labels = fn.readers.coco(
        file_root=str(folder / "images"),
        annotations_file=str(folder / "instances.json"),
        ltrb=True,
        ratio=True,
        avoid_class_remapping=True,
        shuffle_after_epoch=True,
    )
    images = fn.color_twist(
        fn.decoders.image(encoded, adjust_orientation=False),
        brightness=half_the_time(0.875, 1.125),
        contrast=half_the_time(0.5, 1.5),
        saturation=half_the_time(0.5, 1.5),
        hue=half_the_time(-18, 18, otherwise=0.0),
    )
    zoom, place = half_the_time(1, 4), fn.random.uniform(range=[0, 1], shape=[2])
    corner, size, boxes, labels = fn.random_bbox_crop(
        fn.bbox_paste(boxes, ltrb=True, ratio=zoom, paste_x=place[0], paste_y=place[1]),
        labels,
        input_shape=fn.peek_image_shape(encoded, adjust_orientation=False, dtype=types.INT32)[:2],
        shape_layout="HW",
        bbox_layout="xyXY",
        scaling=[0.3, 1.0],
        aspect_ratio=[0.5, 2.0],
        thresholds=[0.0, 0.1, 0.3, 0.5, 0.7, 0.9],
        all_boxes_above_threshold=False,
        num_attempts=40,
    )
    # One padded slice zooms out and crops, which is quicker than filling a canvas with `paste`.
    corner = corner * zoom - place * (zoom - 1)
    images = fn.slice(images, corner, size * zoom, out_of_bounds_policy="pad")
    images = fn.resize(images, size=[DETECTION_SIDE, DETECTION_SIDE])
    flip = fn.random.coin_flip()
    images = fn.crop_mirror_normalize(images, mirror=flip, std=255.0)
    return images, fn.bb_flip(boxes, ltrb=True, horizontal=flip) * DETECTION_SIDE, labels


def _dali_segmentation(folder: Path) -> tuple[Any, ...]:
    """It reads grey copies of the masks, since its decoder gives a palette's colours."""
    from nvidia.dali import fn, math, types

    encoded, encoded_masks = (
        fn.readers.file(files=sorted(map(str, part.iterdir())), shuffle_after_epoch=True)[0]
        for part in (folder / VOC_YEAR / "JPEGImages", folder / VOC_YEAR / "SegmentationClassRaw")
    )
    shape = fn.peek_image_shape(encoded, adjust_orientation=False, dtype=types.FLOAT)[:2]
    size = math.floor(shape * fn.random.uniform(range=SHORTER_SIDES) / fn.reductions.min(shape))
    place = {name: fn.random.uniform(range=[0, 1]) for name in ("crop_pos_x", "crop_pos_y")}
    # The fused step resizes only what the crop keeps, but cannot pad.
    resize = functools.partial(
        fn.resize_crop_mirror,
        size=size,
        crop=math.min(size, float(SEGMENTATION_SIDE)),
        mirror=fn.random.coin_flip(),
        **place,
    )
    pad = {"crop": [SEGMENTATION_SIDE] * 2, "out_of_bounds_policy": "pad", **place}
    images = fn.crop_mirror_normalize(
        resize(fn.decoders.image(encoded, adjust_orientation=False)),
        mean=[255 * m for m in MEAN],
        std=[255 * s for s in STD],
        fill_values=[-m / s for m, s in zip(MEAN, STD, strict=True)],
        **pad,
    )
    masks = fn.decoders.image(encoded_masks, output_type=types.GRAY)
    masks = resize(masks, interp_type=types.INTERP_NN, antialias=False)
    return images, fn.cast(fn.crop(masks, fill_values=IGNORED, **pad), dtype=types.INT64)


def dali(workload: Workload, folder: Path, workers: int) -> Iterable[Any]:
    if workload.name == "detection":
        outputs, images = _dali_detection, folder / "images"
    else:
        outputs, images = _dali_segmentation, folder / VOC_YEAR / "JPEGImages"
    samples = len(list(images.iterdir()))
    return dali_loader(functools.partial(outputs, folder), samples, workers, ANNOTATED_BATCH_SIZE)
