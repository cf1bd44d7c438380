"""Which fields make a sample: finding the image and the label, and the outputs that give them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core
from minimal_dataset._data.outputs import MEASURES, VIRTUAL, Output, glimpse, innermost
from minimal_dataset._data.shapes import Image, Leaf, Mask, Named, Stack
from minimal_dataset._data.table import Field, Table, shown_name
from minimal_dataset._errors import warn

FIELDS_ADVICE = "; pass some of those as fields="

_IMAGE_NAMES = frozenset(
    {"image", "img", "images", "photo", "picture", "jpg", "jpeg", "png", "webp"}
    | {"image_bytes", "img_bytes", "image_data"}
)
_LABEL_NAMES = frozenset(
    {"label", "labels", "target", "y", "cls", "class", "category", "fine_label", "coarse_label"}
    | {"label_id", "class_id", "class_idx", "class_index", "class_label", "category_id"}
)


class Choice(NamedTuple):
    names: list[str]  # as a dataset shows them
    outputs: list[Output]  # with each image as a "file"
    label: int | None  # an index into those


def _short_name(field: Field) -> str:
    return shown_name(field.name).rpartition(".")[2].lower()


def _listed(fields: Iterable[Field]) -> str:
    return ", ".join(dict.fromkeys(shown_name(field.name) for field in fields))


def _is_known_image(field: Field) -> bool:
    return bool(field.is_image) or (field.type == "bytes" and _short_name(field) in _IMAGE_NAMES)


def glimpsed(table: Table, output: Output) -> list[Any]:
    looks = (list(innermost(glimpse(table, [output], spread)[0])) for spread in (False, True))
    return next(filter(None, looks), [])


def _holds_images(table: Table, field: Field) -> bool:
    may_be_list = field.type == "nested" and (
        field.item_type in ("bytes", "unsupported") or f"{field.name}.bytes" in table.fields
    )
    if (
        not (field.type == "bytes" or may_be_list) or field.name in VIRTUAL
    ):  # which hides what is stored
        return False
    return _are_images(glimpsed(table, Output.as_stored(field.name)))


def _are_images(values: list[Any]) -> bool:
    files = (value.get("bytes") if isinstance(value, dict) else value for value in values)
    return any(isinstance(file, bytes) and _core.image_kind(file) for file in files)


def is_image(table: Table, field: Field) -> bool:
    return _is_known_image(field) or _holds_images(table, field)


def _is_label(table: Table, field: Field) -> bool:
    is_usual = _short_name(field) in _LABEL_NAMES or field.name in (table.labels or ())
    is_usual = is_usual and not field.is_redundant and not is_image(table, field)
    return is_usual or (field.is_integer and bool(field.classes))


def _image_candidates(table: Table) -> list[Field]:
    if table.is_tree and (image := table.fields.get("image")) and _is_known_image(image):
        return [image]  # it stands for each sample's only image
    fields = table.own_fields
    singles = [field for field in fields if field.type == "bytes"]
    known = [
        field
        for field in singles
        if _is_known_image(field) or (_short_name(field) in _LABEL_NAMES and is_image(table, field))
    ]
    if any(map(_is_known_image, known)):
        return known
    found = [field for field in singles if _holds_images(table, field)]
    return found or [field for field in fields if field.is_image]


def label_candidates(table: Table) -> list[Field]:
    if table.labels:
        return [table.fields[name] for name in table.labels]
    found = [field for field in table.fields.values() if _is_label(table, field)]
    # Beside other members, folders are the last resort, and one alone may only name the shard.
    folders = table.folder_label
    if folders and table.metadata:
        found.remove(folders)
    elif folders and table.format == "folder":
        return [folders]
    elif folders and len(table.fields) > 2 and (len(found) > 1 or len(folders.classes) < 2):
        found.remove(folders)
    return [field for field in found if "." not in field.name] or found


def _only(table: Table, what: str, candidates: Sequence[Field]) -> list[Field]:
    if len(candidates) > 1:
        raise ValueError(
            f"{table.metadata or table.name}: more than one field could be the {what}: "
            f"{_listed(candidates)}; pass fields= to choose among {_listed(table.fields.values())}"
        )
    return list(candidates)


def image_output(table: Table, field: Field) -> Output:
    """Where the bytes are null, the file is read that the path beside them names."""
    path = table.fields.get(shown_name(field.name) + ".path")
    has_path = (
        field.name.endswith(".bytes") and field.type == "bytes" and path and path.type == "text"
    )
    return Output(
        field.name, "file", fallback=path.name if path and has_path else None, root=table.image_root
    )


def _shown(fields: Sequence[Field]) -> list[str]:
    return [shown_name(field.name) for field in fields]


def _all_fields(table: Table, has_given_labels: bool) -> Choice:
    fields = [field for field in table.own_fields if field.is_supported]
    if not fields:  # for the core to refuse by name
        return Choice(list(table.fields), list(map(Output.as_stored, table.fields)), None)
    if left_out := [field for field in table.own_fields if not field.is_supported]:
        warn(
            f"{table.name}: left out, as they cannot be read: {_listed(left_out)}; "
            "pass fields= to silence this"
        )
    labels = [table.fields["label"]] if has_given_labels else label_candidates(table)
    labels = [field for field in labels if field in fields]
    outputs = [Output.as_stored(field.name) for field in fields]
    return Choice(_shown(fields), outputs, fields.index(labels[0]) if len(labels) == 1 else None)


def _by_default(table: Table, has_given_labels: bool) -> Choice:
    image = _only(table, "image", _image_candidates(table))
    if not image:
        return _all_fields(table, has_given_labels)
    label = (
        [table.fields["label"]]
        if has_given_labels
        else _only(table, "label", label_candidates(table))
    )
    outputs = [image_output(table, image[0]), *(Output.as_stored(field.name) for field in label)]
    return Choice(_shown(image + label), outputs, 1 if label else None)


def _fail_unknown(table: Table, name: str) -> ValueError:
    return ValueError(
        f'{table.metadata or table.name}: no field "{name}"; '
        f"it has {_listed(table.fields.values())}{FIELDS_ADVICE}"
    )


def _member(table: Table, name: str, is_image: bool) -> Output:
    """Of the dicts in a field whose container does not list their keys."""
    ends = (i for i in reversed(range(len(name))) if name[i] == ".")
    owner = next(filter(None, (table.find(name[:end]) for end in ends)), None)
    if not owner or owner.type != "nested" or owner.item_type != "unsupported":
        raise _fail_unknown(table, name)
    output = Output.as_stored(owner.name)._replace(member=name[len(owner.name) + 1 :])
    if not (values := glimpsed(table, output)) and (
        dicts := glimpsed(table, output._replace(member=None))
    ):
        keys = dict.fromkeys(
            itertools.chain.from_iterable(each for each in dicts if isinstance(each, dict))
        )
        if output.member and output.member.partition(".")[0] not in keys:
            raise ValueError(
                f'{table.metadata or table.name}: no field "{name}"; '
                f'"{owner.name}" has {", ".join(map(str, keys)) or "no members"}'
            )
    if is_image or _are_images(values):
        return image_output(table, owner)._replace(member=output.member)
    return output._replace(item_type=item_type(values))


def item_type(values: list[Any]) -> str | None:
    """So that a sample's list is a tensor of the usual type even if it is empty, or all whole."""
    if not values or not all(isinstance(value, torch.Tensor) for value in values):
        return None
    return (
        "float64"
        if any(value.dtype is torch.float64 for value in values)
        else str(values[0].dtype).removeprefix("torch.")
    )


def output_for(table: Table, leaf: Leaf) -> Output:
    if isinstance(leaf, Stack):
        fields = [table.find(name) for name in leaf.names]
        if None in fields:
            raise _fail_unknown(table, leaf.names[fields.index(None)])
        return Output(kind="array", stacked=tuple(field.name for field in fields if field))
    name = leaf.name if isinstance(leaf, Named) else leaf
    if name == "__shape__":
        return Output("__index__", "shape")
    if name in VIRTUAL and not isinstance(leaf, Named):
        return Output(name)
    if not (field := table.find(name)):
        return _member(table, name, isinstance(leaf, Image))
    may_be_file = isinstance(leaf, Mask) and field.type in ("bytes", "text")
    if isinstance(leaf, Image) or may_be_file or is_image(table, field):
        return image_output(table, field)
    output = Output.as_stored(field.name)
    if field.type == "nested" and field.item_type == "unsupported":
        return output._replace(item_type=item_type(glimpsed(table, output)))
    return output


def measured_image(table: Table, outputs: Sequence[Output]) -> Output:
    """The one that "__size__" is about: the first among those, or else the table's."""
    if images := [each for each in outputs if each.kind in ("file", "image", "pixels")]:
        return images[0]
    if not (fields := _only(table, "image", _image_candidates(table))):
        raise ValueError(
            f"{table.name}: a size needs an image, and there is none among "
            f"{_listed(table.fields.values())}; name one with md.Image in fields="
        )
    return image_output(table, fields[0])


def _name_of(leaf: Leaf) -> str:
    name = (
        "+".join(leaf.names)
        if isinstance(leaf, Stack)
        else leaf.name
        if isinstance(leaf, Named)
        else leaf
    )
    return shown_name(name)


def choose(
    table: Table, leaves: Sequence[Leaf] | None, has_given_labels: bool, has_classes: bool
) -> Choice:
    """With given labels, the table has them as its field "label"."""
    if leaves is None:
        return _by_default(table, has_given_labels)
    if has_given_labels and "label" not in leaves:
        raise ValueError('with labels=, fields= must name "label"')
    outputs = [output_for(table, leaf) for leaf in leaves]
    pictures = [o for o, leaf in zip(outputs, leaves, strict=True) if not isinstance(leaf, Mask)]
    for i, output in enumerate(outputs):
        if kind := MEASURES.get(output.field or ""):
            outputs[i] = measured_image(table, pictures)._replace(kind=kind)
    stored = {
        i: table.fields[each.field]
        for i, each in enumerate(outputs)
        if each.field and each.allows_null and not each.member
    }
    labels = (
        [leaves.index("label")]
        if has_given_labels
        else [i for i in stored if _is_label(table, stored[i])]
    )
    # Text that is not plainly a label, such as a caption, has to stay text.
    if not labels and has_classes:
        labels = [i for i, field in stored.items() if field.type == "text" or field.is_integer]
    labels += (i for i, output in enumerate(outputs) if output.stacked)
    return Choice(list(map(_name_of, leaves)), outputs, labels[0] if labels else None)
