"""Which fields make a sample: finding the image and the label."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from minimal_dataset import _core
from minimal_dataset._data.outputs import VIRTUAL, glimpse
from minimal_dataset._data.table import Field, Table
from minimal_dataset._errors import warn

_IMAGE_NAMES = frozenset(
    {"image", "img", "images", "photo", "picture", "jpg", "jpeg", "png", "webp"}
    | {"image_bytes", "img_bytes", "image_data"}
)
_LABEL_NAMES = frozenset(
    {"label", "labels", "target", "y", "cls", "class", "category", "fine_label", "coarse_label"}
    | {"label_id", "class_id", "class_idx", "class_index", "class_label", "category_id"}
)


class Choice(NamedTuple):
    names: list[str]  # of stored fields, virtual ones, and the label that `labels=` gives
    images: list[int]  # indices into `names`
    label: int | None


def _short_name(field: Field) -> str:
    return field.name.removesuffix(".bytes").rpartition(".")[2].lower()


def _listed(fields: Iterable[Field]) -> str:
    return ", ".join(field.name.removesuffix(".bytes") for field in fields)


def _is_known_image(field: Field) -> bool:
    return field.type == "bytes" and (field.is_image or _short_name(field) in _IMAGE_NAMES)


def _holds_images(table: Table, field: Field) -> bool:
    if field.type != "bytes" or field.name in VIRTUAL:  # whose name hides what is stored
        return False
    values = glimpse(table, [field.name], False)[0] or glimpse(table, [field.name], True)[0]
    return any(map(_core.image_kind, values))


def is_image(table: Table, field: Field) -> bool:
    return _is_known_image(field) or _holds_images(table, field)


def _is_label(table: Table, field: Field) -> bool:
    is_usual = _short_name(field) in _LABEL_NAMES and not is_image(table, field)
    return is_usual or (field.is_integer and bool(field.classes))


def _image_candidates(table: Table) -> list[Field]:
    known = [
        field
        for field in table.fields.values()
        if _is_known_image(field) or (_short_name(field) in _LABEL_NAMES and is_image(table, field))
    ]
    if table.format in ("tar", "zip") and table.fields.get("image") in known:
        return [table.fields["image"]]  # it stands for each sample's only image
    if any(map(_is_known_image, known)):
        return known
    return [field for field in table.fields.values() if _holds_images(table, field)]


def label_candidates(table: Table) -> list[Field]:
    found = [field for field in table.fields.values() if _is_label(table, field)]
    # Beside other members, folders are the last resort, and one alone may only name the shard.
    folders = table.folder_label
    if folders and len(table.fields) > 2 and (len(found) > 1 or len(folders.classes) < 2):
        found.remove(folders)
    return [field for field in found if "." not in field.name] or found


def _only(table: Table, what: str, candidates: Sequence[Field]) -> list[str]:
    if len(candidates) > 1:
        raise ValueError(
            f"{table.name}: more than one field could be the {what}: {_listed(candidates)}; "
            f"pass fields= to choose among {_listed(table.fields.values())}"
        )
    return [field.name for field in candidates]


def _all_fields(table: Table, has_given_labels: bool) -> Choice:
    fields = [field for field in table.fields.values() if field.is_supported]
    if not fields:
        return Choice(list(table.fields), [], None)  # for the core to refuse by name
    if left_out := [field for field in table.fields.values() if not field.is_supported]:
        warn(
            f"{table.name}: left out, as they cannot be read: {_listed(left_out)}; "
            "pass fields= to silence this"
        )
    names = [field.name for field in fields]
    if has_given_labels:
        names += [] if "label" in names else ["label"]
        return Choice(names, [], names.index("label"))
    labels = [field for field in label_candidates(table) if field.is_supported]
    return Choice(names, [], names.index(labels[0].name) if len(labels) == 1 else None)


def _by_default(table: Table, has_given_labels: bool) -> Choice:
    image = _only(table, "image", _image_candidates(table))
    if not image:
        return _all_fields(table, has_given_labels)
    label = ["label"] if has_given_labels else _only(table, "label", label_candidates(table))
    return Choice(image + label, [0], 1 if label else None)


def _stored_name(table: Table, name: str) -> str:
    for candidate in (name, f"{name}.bytes"):
        if candidate in table.fields or candidate in VIRTUAL:
            return candidate
    raise ValueError(
        f'{table.name}: no field "{name}"; it has {_listed(table.fields.values())}; '
        "pass some of those as fields="
    )


def choose(
    table: Table, fields: str | Sequence[str] | None, has_given_labels: bool, has_classes: bool
) -> Choice:
    if fields is None:
        return _by_default(table, has_given_labels)
    names = [fields] if isinstance(fields, str) else fields
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"fields must be a list or tuple of names, not {fields!r}")
    if has_given_labels and "label" not in names:
        raise ValueError('with labels=, fields= must name "label"')
    given = names.index("label") if has_given_labels else None
    names = [name if i == given else _stored_name(table, name) for i, name in enumerate(names)]
    stored = {
        i: table.fields[name] for i, name in enumerate(names) if i != given and name not in VIRTUAL
    }
    images = [i for i, field in stored.items() if is_image(table, field)]
    labels = [given] if has_given_labels else [i for i in stored if _is_label(table, stored[i])]
    # Text that is not plainly a label, such as a caption, has to stay text.
    if not labels and has_classes:
        labels = [i for i, field in stored.items() if field.type == "text" or field.is_integer]
    return Choice(names, images, labels[0] if labels else None)
