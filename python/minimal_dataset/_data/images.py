"""How each of a dataset's images is decoded and transformed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from minimal_dataset._data import annotations as annotating
from minimal_dataset._data import shapes
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.part import Reader
from minimal_dataset._data.table import Table
from minimal_dataset.transforms._chain import Chain
from minimal_dataset.transforms._compile import Pipeline, compile_transform

_WITHOUT_STEPS = ("RGBA", "L16")  # the modes that the core decodes, but does not transform
_ODD_MODE = "the core transforms no RGBA or L16 image"


def decoded(output: Output, column: int, image: shapes.Image) -> Output:
    salt = None if image.transform is None else column + 1
    if image.mode in _WITHOUT_STEPS:
        return output._replace(kind="pixels", mode=image.mode, salt=salt)
    return output._replace(kind="image", salt=salt)


def check_crop(table: Table, pipeline: Pipeline) -> None:
    if pipeline.views:
        raise ValueError(f'{table.name}: an image with Views has no one "__crop__"')
    if pipeline.python_steps:
        raise ValueError(
            f'{table.name}: "__crop__" cannot follow {pipeline.python_steps[0]}, which runs in '
            f"Python ({pipeline.python_reason}); if it moves no pixel, do it in dataset.map"
        )


def own_pipelines(
    reader: Reader,
    asked: Mapping[int, shapes.Image],
    transform: Callable[[Any], Any] | None,
    shared: Pipeline,
    start: Chain,
    leading: int | None,
) -> dict[int, Pipeline]:
    """Of the images that cannot take the dataset's as it is, which is `shared`."""
    images = {i: asked.get(i) or shapes.Image("") for i in reader.images}
    sharing = [i for i, image in images.items() if image.transform is None]

    def compiled(column: int, python_reason: str | None = None) -> Pipeline:
        image = images[column]
        return compile_transform(
            transform if column in sharing else image.transform,
            shared.exif_rotate,
            mode=image.mode,
            python_reason=_ODD_MODE if image.mode in _WITHOUT_STEPS else python_reason,
            start=start if column in sharing or column == leading else None,
        )

    own = {
        i: compiled(i)
        for i, image in images.items()
        if i not in sharing or image.mode != "RGB" or i in reader.image_lists
    }
    # Python cannot repeat the core's random choices, so then it makes them for all.
    if shared.is_random and any(images[i].mode in _WITHOUT_STEPS for i in sharing):
        return own | {i: compiled(i, _ODD_MODE) for i in sharing}
    if len({len(own.get(i, shared).joint_steps) for i in sharing}) > 1:
        return own | {i: compiled(i, "C cannot take all the images as far") for i in sharing}
    return own


def with_leading(
    reader: Reader, column: int, pipeline: Pipeline, annotated: str | None, exif_rotate: bool | None
) -> Reader:
    """Tells the core which image the annotations follow, and how they lie on it."""
    table, outputs = reader.table, list(reader.outputs)
    if pipeline.views:
        raise ValueError(f'{table.name}: an image with Views has no one "__shape__"')
    if annotated == "upright" and not pipeline.exif_rotate:
        raise ValueError('annotated="upright" needs upright images; leave out exif_rotate=False')
    if not pipeline.chain.annotations or exif_rotate is False:
        lie = "upright"  # as it is decoded, turned or not
    else:  # `datasets` turns images, and leaves their annotations as they are
        lie = "upright" if exif_rotate is None and pipeline.exif_rotate else "unknown"
    image = outputs[column]._replace(annotated=annotated or lie)
    if pipeline.chain.annotations and (sides := annotating.size_fields(table)):
        image = image._replace(size_fields=sides, title=table.metadata)
    outputs[column] = image
    return reader.with_outputs(outputs)
