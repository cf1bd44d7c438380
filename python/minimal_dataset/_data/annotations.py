"""Boxes, masks and keypoints among a sample's fields: their outputs, and the objects' lists."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import torch

from minimal_dataset._data.fields import Choice, glimpsed, item_type
from minimal_dataset._data.outputs import Output, glimpse
from minimal_dataset._data.shapes import Boxes, Fields, Keypoints, Leaf, Mask, Shape, spelled_out
from minimal_dataset._data.table import Table, shown_name

# The format of a source's boxes, and whether its coordinates are normalized.
_COORDINATES = {"coco": ("xywh", False), "yolo": ("cxcywh", True)}


def default_fields(table: Table, decode: bool = True) -> Fields:
    """Where a file of annotations is the table. They are what torchvision's detectors take."""
    boxes = Boxes("objects.bbox") if decode else "objects.bbox"
    target: dict[str, Fields] = {"boxes": boxes, "labels": "objects.category"}
    return ["image", target | ({"image_id": "image_id"} if "image_id" in table.fields else {})]


def _stored(table: Table, output: Output) -> tuple[str, bool] | None:
    is_own = output.field in table.given and str(output.field).startswith("objects.")
    return _COORDINATES.get(table.annotations or "") if is_own else None


def _texts(table: Table, output: Output) -> list[str]:
    return glimpsed(table, Output.as_stored(str(output.field)))


def _mask(table: Table, output: Output, leaf: Mask) -> Output:
    field, stored = table.fields[str(output.field)], _stored(table, output)
    if field.type == "npy" or field.shape:
        raise ValueError(
            f'{table.name}: "{leaf.name}" holds arrays, and md.Mask takes images, polygons or run '
            "lengths; store the masks as PNG"
        )
    is_file = field.type == "bytes" or (field.type == "text" and not stored)
    if is_file and field.type == "text" and not field.is_image:
        is_file = not any(text.lstrip().startswith(("[", "{")) for text in _texts(table, output))
    return output._replace(kind="mask" if is_file else "instances", stored=stored)


def _boxes(table: Table, output: Output, leaf: Boxes) -> Output:
    given = (leaf.format, leaf.normalized)
    format, is_normalized = _stored(table, output) or given
    is_normalized = is_normalized if leaf.stored_normalized is None else leaf.stored_normalized
    return output._replace(
        kind="boxes", stored=(leaf.stored_format or format, is_normalized), given=given
    )


def _keypoints(table: Table, output: Output, leaf: Keypoints) -> Output:
    stored = _stored(table, output)
    size = leaf.dims or (3 if stored and table.annotations == "coco" else None)
    values = (v for spread in (False, True) for v in glimpse(table, [output], spread)[0])
    shape = next((v.shape for v in values if isinstance(v, torch.Tensor) and v.numel()), [0])
    return output._replace(
        kind="keypoints",
        mode="visibility" if leaf.visibility else None,
        stored=stored or ("xyxy", leaf.normalized),
        given=("xyxy", leaf.normalized),
        point_size=size,
        point_count=shape[1] if len(shape) == 3 else shape[-1] // (size or 2 + shape[-1] % 2),
    )


def _containers(shape: Shape) -> Iterator[list[int]]:
    """The columns that lie side by side, in each tuple and dict."""
    if not isinstance(shape, int):
        parts = list(shape.values()) if isinstance(shape, dict) else shape
        yield [part for part in parts if isinstance(part, int)]
        for part in parts:
            yield from _containers(part)


def _path(output: Output) -> str:
    return ".".join(filter(None, (output.field, output.member)))


def _holds_lists(table: Table, output: Output) -> bool:
    field = table.fields.get(output.field or "")
    if not field or output.kind or field.shape:
        return False
    if output.member:
        return any(isinstance(v, list | torch.Tensor) for v in glimpse(table, [output], True)[0])
    if field.type == "text":
        texts = [text.strip() for text in _texts(table, output)]
        return bool(texts) and all(text[:1] + text[-1:] == "[]" for text in texts)
    return bool(field.is_list) or field.type in ("nested", "npy")


def _mark_objects(table: Table, outputs: list[Output], shape: Shape) -> None:
    """The first boxes are the objects. Others, with what lies beside them, are only listed."""
    boxes = [i for i, output in enumerate(outputs) if output.kind == "boxes"]
    lists = [i for i, output in enumerate(outputs) if _holds_lists(table, output)]
    marks: dict[int, bool] = {}
    for columns in _containers(shape):
        if ragged := [i for i in columns if outputs[i].is_ragged]:
            are_objects = set(boxes).isdisjoint(columns) or boxes[0] in columns
            marks |= dict.fromkeys([*ragged, *(i for i in columns if i in lists)], are_objects)
    parents = {_path(outputs[i]).rpartition(".")[0] for i in marks if marks[i]} - {"", "json"}
    kin = {i: True for i in lists if _path(outputs[i]).rpartition(".")[0] in parents}
    for i, per_object in (kin | marks).items():
        output = outputs[i]._replace(is_listed=True)
        if i in lists and table.fields[str(output.field)].type == "text":
            values = glimpsed(table, output)
            if all(getattr(value, "ndim", 0) == 1 for value in values):
                output = output._replace(item_type=item_type(values))
        outputs[i] = output._replace(per_object=per_object)


def annotate(table: Table, choice: Choice, leaves: Sequence[Leaf], shape: Shape | None) -> Choice:
    """Completes the outputs of annotations. The objects' labels are not the sample's label."""
    outputs = choice.outputs
    for i, leaf in enumerate(leaves):
        if isinstance(leaf, Mask):
            outputs[i] = _mask(table, outputs[i], leaf)._replace(item_type=None)
        elif isinstance(leaf, Boxes):
            outputs[i] = _boxes(table, outputs[i], leaf)._replace(item_type=None)
        elif isinstance(leaf, Keypoints):
            outputs[i] = _keypoints(table, outputs[i], leaf)._replace(item_type=None)
    _mark_objects(table, outputs, spelled_out(shape, len(outputs)))
    for i, output in enumerate(outputs):
        if output.is_annotation:
            source = f"{table.metadata}: " if table.metadata and output.field in table.given else ""
            outputs[i] = output._replace(title=f'{source}"{shown_name(_path(output))}"')
    is_lost = choice.label is not None and outputs[choice.label].is_annotation
    return choice._replace(label=None) if is_lost else choice


def annotated_image(table: Table, outputs: Sequence[Output]) -> int | None:
    """The first that takes the dataset's transform, or else the first. None if none is needed."""
    if not any(output.is_annotation or output.kind == "shape" for output in outputs):
        return None
    images = [i for i, output in enumerate(outputs) if output.kind in ("image", "pixels")]
    first = min(images, key=lambda i: bool(outputs[i].salt), default=None)
    if first is None or table.fields[str(outputs[first].field)].type == "nested":
        raise ValueError(
            f'{table.name}: boxes, masks, keypoints and "__shape__" need one decoded image to '
            "follow; check fields= and decode=. For their stored values, give their bare names"
        )
    return first


def object_classes(table: Table, outputs: Sequence[Output]) -> list[str]:
    """The names that the source has for the objects' labels."""
    fields = (table.fields[str(output.field)] for output in outputs if output.per_object)
    return table.categories or next(filter(None, (field.classes for field in fields)), [])


def size_fields(table: Table) -> tuple[str, str] | None:
    """Those in which COCO says what size each image had when it was annotated."""
    fields = map(table.fields.get, names := ("height", "width"))
    are_numbers = all(each and each.type in ("int64", "float64") for each in fields)
    return names if table.annotations == "coco" and are_numbers else None
