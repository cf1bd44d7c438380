"""torchvision's own datasets as parts that the core reads, where it gives what they would."""

from __future__ import annotations

import dataclasses
import io
import itertools
import os
import sys
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minimal_dataset import _pillow
from minimal_dataset._data import nesting
from minimal_dataset._data.folder import IMAGE_AND_LABEL, read_samples, same_samples
from minimal_dataset._data.joint import as_tv_tensor
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.part import OnlyPythonError, Part, Reader
from minimal_dataset._data.table import Column, Field, Table
from minimal_dataset.transforms._chain import Chain
from minimal_dataset.transforms._compile import Pipeline, compile_transform
from minimal_dataset.transforms._groups import apply_all

Readers = dict[int, tuple[Any, Reader]]  # by the dataset's id, each after what it was made of

_WRAPPERS = "torchvision.tv_tensors._dataset_wrapper"
_AS_PILLOW = IMAGE_AND_LABEL[0]._replace(mode="clipped")
_ANNOTATED = _AS_PILLOW._replace(annotated="upright")  # as it is decoded, which turns no JPEG
_LOADING = ("__getitem__", "__len__", "_load_image", "_load_target")
_NEED_BOXES = frozenset({"RandomIoUCrop", "SanitizeBoundingBoxes"})
_MASK_HEADER_BYTES = 1 << 16

# In the order of a target's keys.
_COCO_OUTPUTS = {
    "boxes": Output(
        "bbox", "boxes", "unchecked", per_object=True, stored=("xywh", False), given=("xyxy", False)
    ),
    "masks": Output("segmentation", "instances", per_object=True),
    "labels": Output("category_id", per_object=True, item_type="int64"),
}
_COCO_KEYS = ("image_id", "boxes", "labels")  # by default
_COCO_LISTS = ("segmentation", "area", "iscrowd", "bbox", "category_id")  # which stay as they are


def _check_code(dataset: Any, *functions: Any) -> None:
    code = (*functions, *(getattr(dataset, name) for name in _LOADING if hasattr(dataset, name)))
    if not all(str(getattr(each, "__module__", "")).startswith("torchvision.") for each in code):
        raise OnlyPythonError("torchvision's loading code has been replaced")
    if getattr(sys.modules.get("PIL.ImageFile"), "LOAD_TRUNCATED_IMAGES", False):
        raise OnlyPythonError("Pillow is set to load truncated images, which the core refuses")


def _image_pipeline(transform: Any, is_shown: bool) -> Pipeline:
    pipeline = compile_transform(transform, False, keeps_pillow=is_shown)
    if is_shown and pipeline.ends_as_pillow:
        raise OnlyPythonError("its samples are Pillow images, which your code would expect")
    return pipeline


def _folder_part(dataset: Any, is_shown: bool, readers: Readers) -> Part:
    module = sys.modules["torchvision.datasets.folder"]
    if type(dataset) not in (module.ImageFolder, module.DatasetFolder):
        raise OnlyPythonError(f"{type(dataset).__name__} is a subclass, and may behave differently")
    is_pillow = sys.modules["torchvision"].get_image_backend() == "PIL"
    if dataset.loader is not module.pil_loader and not (
        dataset.loader is module.default_loader and is_pillow
    ):
        raise OnlyPythonError("it has a loader of its own")
    _check_code(dataset, module.pil_loader, module.default_loader)
    pipeline, samples = _image_pipeline(dataset.transform, is_shown), list(dataset.samples)
    known = readers.get(id(dataset))
    if not known or not same_samples(known[0], samples):
        outputs = (_AS_PILLOW, IMAGE_AND_LABEL[1])
        known = readers[id(dataset)] = (samples, read_samples(samples, outputs))
    return Part(known[1], pipeline, 1, dataset.target_transform)


def _column(name: str, type: str, values: Iterable[bytes]) -> Column:
    parts = list(values)
    return Column(
        Field(name, type), b"".join(parts), array("q", itertools.accumulate(map(len, parts)))
    )


def _reader(
    dataset: Any, paths: list[Any], columns: list[Column], outputs: list[Output], readers: Readers
) -> Reader:
    """The same one, for as long as the data is."""
    made_of = (paths, [(c.field.name, hash(c.data), c.ends) for c in columns])
    if (known := readers.get(id(dataset))) is None or known[0] != made_of:
        table = Table.of_images([(path, 0) for path in paths]).join(None, columns)
        known = readers[id(dataset)] = (made_of, Reader(table, outputs, len(paths)))
    return known[1].with_outputs(outputs)


def _joint_pipeline(wrapper: Any, annotations: Iterable[str]) -> Pipeline:
    if type(wrapper.transforms).__name__ == "StandardTransform":
        raise OnlyPythonError("its transform is for the image alone; pass it as transforms=")
    start = Chain(annotations=frozenset(annotations), is_stock=True)
    pipeline = compile_transform(wrapper.transforms, False, start=start)
    if pipeline.joint_steps and not pipeline.native_steps:
        reason = f"{pipeline.python_steps[0]}, is not in C: {pipeline.python_reason}"
        raise OnlyPythonError(f"its first step, {reason}")
    return pipeline


@dataclasses.dataclass(frozen=True)
class _Wrapped:
    """Gives a sample the types that torchvision's wrapper would, and then its Python steps."""

    outputs: Sequence[Output]
    pipeline: Pipeline

    def _target(self, index: int, annotations: list[Any]) -> Any:
        return annotations[0]

    def __call__(self, index: int, values: Sequence[Any]) -> Any:
        size, chain = tuple(values[0].shape[-2:]), self.pipeline.chain
        image, *others = (
            as_tv_tensor(*pair, size, chain) for pair in zip(self.outputs, values, strict=True)
        )
        return apply_all(self.pipeline.joint_steps, image, self._target(index, others))


@dataclasses.dataclass(frozen=True)
class _WrappedCoco(_Wrapped):
    dataset: Any
    keys: Sequence[str]
    is_always_whole: bool

    def _target(self, index: int, annotations: list[Any]) -> dict[str, Any]:
        """With no objects, torchvision's has only the id."""
        image_id = self.dataset.ids[index]
        objects = self.dataset._load_target(image_id)
        if not objects and not self.is_always_whole:
            return {"image_id": image_id}
        own = dict(
            zip((key for key in _COCO_OUTPUTS if key in self.keys), annotations, strict=True)
        )
        lists = {k: [o[k] for o in objects if k in o] for k in _COCO_LISTS if k in self.keys}
        return ({"image_id": image_id} if "image_id" in self.keys else {}) | own | lists


def _compact(key: str, values: list[Any]) -> Any:
    """As arrays where they are well formed, since those are encoded far more quickly."""
    try:
        if key == "segmentation":
            return [[array("d", p) for p in v] if type(v) is list else v for v in values]
        numbers = list(itertools.chain.from_iterable(values)) if key == "bbox" else values
        is_whole = key != "bbox" or set(map(len, values)) <= {4}
        return (
            array("q" if set(map(type, numbers)) <= {int} else "d", numbers) if is_whole else values
        )
    except TypeError:
        return values


def _coco_part(wrapper: Any, is_padded: bool, readers: Readers) -> Part:
    dataset, keys = wrapper._dataset, wrapper._target_keys
    keys = (
        [*_COCO_KEYS, "masks", *_COCO_LISTS]
        if keys == "all"
        else list(_COCO_KEYS if keys is None else keys)
    )
    outputs = [output for key, output in _COCO_OUTPUTS.items() if key in keys]
    pipeline = _joint_pipeline(
        wrapper, ["mask" if key == "masks" else key for key in keys] or ["image_id"]
    )
    try:
        names = (dataset.coco.loadImgs(image_id)[0]["file_name"] for image_id in dataset.ids)
        paths = [os.path.join(dataset.root, name) for name in names]
        targets, columns = list(map(dataset._load_target, dataset.ids)), []
        for key in (str(output.field) for output in outputs):
            values = (_compact(key, [each.get(key) for each in target]) for target in targets)
            columns.append(_column(key, "nested", map(nesting.encode, values)))
        reader = _reader(dataset, paths, columns, [_ANNOTATED, *outputs], readers)
    except (LookupError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise OnlyPythonError(f"its annotations are not as COCO's are: {error!r}") from None
    needs_boxes = not _NEED_BOXES.isdisjoint((*pipeline.native_steps, *pipeline.python_steps))
    joint = _WrappedCoco([_ANNOTATED, *outputs], pipeline, dataset, keys, is_padded or needs_boxes)
    return Part(reader, pipeline, None, None, joint=joint)


def _voc_reader(dataset: Any, outputs: list[Output], readers: Readers) -> Reader:
    if len(dataset.images) != len(dataset.masks):
        raise OnlyPythonError("it has not a mask for each image")
    masks = _column("mask", "text", map(os.fsencode, dataset.masks))
    return _reader(dataset, list(dataset.images), [masks], outputs, readers)


def _wrapped_voc_part(wrapper: Any, is_shown: bool, readers: Readers) -> Part:
    dataset, pipeline = wrapper._dataset, _joint_pipeline(wrapper, ["mask"])
    for path in filter(os.path.isfile, dataset.masks[:1]):
        with open(path, "rb") as file:
            if _pillow.mode_of(file.read(_MASK_HEADER_BYTES)) not in ("P", "L"):
                raise OnlyPythonError("its masks are neither paletted nor grey")
    outputs = [_ANNOTATED, Output("mask", "mask", "channel", root="")]
    joint = _Wrapped(outputs, pipeline) if is_shown or pipeline.joint_steps else None
    return Part(_voc_reader(dataset, outputs, readers), pipeline, None, None, joint=joint)


@dataclasses.dataclass(frozen=True)
class _OpenMask:
    transform: Callable[[Any], Any] | None

    def __call__(self, data: bytes) -> Any:
        mask = _pillow.require("a mask").Image.open(io.BytesIO(data))
        return self.transform(mask) if self.transform else mask


def _voc_part(dataset: Any, is_shown: bool, readers: Readers) -> Part:
    """Its target is a Pillow image, with its palette."""
    steps = dataset.transforms
    if steps is not None and type(steps).__module__ != "torchvision.datasets.vision":
        raise OnlyPythonError(
            "its transforms take the mask for a picture, until wrap_dataset_for_transforms_v2 says "
            "what it is"
        )
    pipeline = _image_pipeline(steps and steps.transform, is_shown)
    reader = _voc_reader(dataset, [_AS_PILLOW, Output("mask", "file", root="")], readers)
    return Part(reader, pipeline, 1, _OpenMask(steps and steps.target_transform))


def stock_part(dataset: Any, is_shown: bool, is_padded: bool, readers: Readers) -> Part | None:
    """None if it is none of those datasets. It may raise OnlyPythonError."""
    if not (datasets := sys.modules.get("torchvision.datasets")):
        return None
    wrapper = getattr(sys.modules.get(_WRAPPERS), "VisionDatasetTVTensorWrapper", ())
    if isinstance(dataset, datasets.DatasetFolder):
        return _folder_part(dataset, is_shown, readers)
    if not isinstance(dataset, datasets.CocoDetection | datasets.VOCSegmentation):
        return None
    inner = dataset._dataset if isinstance(dataset, wrapper) else dataset
    if type(inner) not in (datasets.CocoDetection, datasets.VOCSegmentation):
        raise OnlyPythonError(f"{type(inner).__name__} is a subclass, and may behave differently")
    _check_code(inner, dataset.__getitem__, getattr(dataset, "_wrapper", inner.__len__))
    is_coco = type(inner) is datasets.CocoDetection
    if inner is dataset and not is_coco:
        return _voc_part(dataset, is_shown, readers)
    if inner is dataset or inner.transforms is not None:
        raise OnlyPythonError("its transforms do not come after wrap_dataset_for_transforms_v2")
    return (
        _coco_part(dataset, is_padded, readers)
        if is_coco
        else _wrapped_voc_part(dataset, is_shown, readers)
    )
