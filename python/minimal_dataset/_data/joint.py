"""Python steps that take a whole sample, with its annotations as torchvision's `tv_tensors`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from minimal_dataset import _pillow
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.shapes import Shape, arrange
from minimal_dataset.transforms import _eager
from minimal_dataset.transforms._chain import Chain, Form, library_of
from minimal_dataset.transforms._compile import Pipeline
from minimal_dataset.transforms._groups import apply_all
from minimal_dataset.transforms._samples import torchvision, tv_name


def as_tv_tensor(output: Output, value: Any, size: tuple[int, int], chain: Chain) -> Any:
    """In the type that the chain's steps would leave it in, under torchvision."""
    types = torchvision("tv_tensors")
    if output.kind in ("image", "pixels") and not output.salt:
        if not isinstance(value, torch.Tensor):  # a list of images
            return value and [as_tv_tensor(output, each, size, chain) for each in value]
        if chain.form is Form.PILLOW:
            return _pillow.from_tensor(value)
        return types.Image(value) if chain.form is Form.TV_IMAGE else value
    if chain.is_pure:
        return value
    if output.kind == "boxes" and output.given:
        format = chain.box_format or output.given[0]
        return types.BoundingBoxes(value, format=format.upper(), canvas_size=size)
    if output.kind == "keypoints":
        return types.KeyPoints(value, canvas_size=size)
    return types.Mask(value) if output.kind in ("mask", "instances") else value


def _taken(value: Any, kept: torch.Tensor, count: int) -> Any:
    if isinstance(value, dict):
        return {key: _taken(each, kept, count) for key, each in value.items()}
    if isinstance(value, list) and len(value) == count:
        return [value[i] for i in kept.tolist()]
    if not isinstance(value, torch.Tensor) or value.shape[:1] != (count,):
        return value
    if tv_name(value):
        return torchvision("tv_tensors").wrap(value[kept], like=value)
    return value[kept]


@dataclasses.dataclass(frozen=True)
class JointSteps:
    """For a dataset of ours. It also finishes what depends on the size of the steps' result."""

    outputs: Sequence[Output]
    shape: Shape
    pipeline: Pipeline

    def __post_init__(self) -> None:
        if any(output.mode == "visibility" for output in self.outputs):
            raise ValueError(
                f"{self.pipeline.python_steps[0]} would run in Python, where keypoints cannot have "
                "visibility=True; do its work in dataset.map"
            )

    def _changed(self, change: Callable[[Output, Any], Any], sample: Any, shape: Shape) -> Any:
        """What a step has added beside the objects' fields counts as one of them."""
        if isinstance(shape, int):
            return change(self.outputs[shape], sample)
        if isinstance(shape, dict) and isinstance(sample, Mapping):
            own = (self.outputs[part] for part in shape.values() if isinstance(part, int))
            added = Output(per_object=any(output.per_object for output in own))
            return {
                key: self._changed(change, each, shape[key])
                if key in shape
                else change(added, each)
                for key, each in sample.items()
            }
        if isinstance(sample, tuple | list) and len(sample) == len(shape):
            parts = shape.values() if isinstance(shape, dict) else shape
            return tuple(self._changed(change, *pair) for pair in zip(sample, parts, strict=True))
        return sample

    def _find(self, is_wanted: Callable[[Output], Any], sample: Any, what: str) -> Any:
        found: list[Any] = []
        self._changed(lambda o, v: found.append(v) if is_wanted(o) else None, sample, self.shape)
        if not found:
            raise ValueError(f"a step has moved the sample's {what}; do that in dataset.map")
        return found[0]

    def _sanitized(self, step: Any, sample: Any) -> Any:
        """torchvision's step would leave the keypoints, and all but one list of labels."""
        boxes = self._find(lambda output: output.kind == "boxes", sample, "boxes")
        sanitize = torchvision("transforms.v2").SanitizeBoundingBoxes(step.min_size, step.min_area)
        kept = sanitize(boxes, torch.arange(len(boxes)))[1]
        return self._changed(
            lambda output, value: _taken(value, kept, len(boxes)) if output.per_object else value,
            sample,
            self.shape,
        )

    def _check_counts(self, sample: Any) -> None:
        counts: dict[str, int] = {}

        def count(output: Output, value: Any) -> None:
            if output.per_object and output.field and isinstance(value, list | torch.Tensor):
                counts[output.member or output.field] = len(value)

        self._changed(count, sample, self.shape)
        if len(set(counts.values())) > 1:
            raise ValueError(
                f"Python steps have left the objects' fields with different lengths, {counts}; "
                "SanitizeBoundingBoxes drops an object from them all if it stands in no group"
            )

    def _finished(self, output: Output, value: Any, sample: Any) -> Any:
        if output.kind in ("image", "pixels") and isinstance(value, list):
            return [self._finished(output, each, sample) for each in value]
        if _pillow.is_image(value):
            return _pillow.to_tensor(value)
        if output.kind != "shape" and not (output.given and output.given[1]):
            return value
        size = torch.tensor(_eager.size(self._find(lambda o: o.annotated, sample, "image")))
        return size if output.kind == "shape" else value / size.flip(0).repeat(value.shape[-1] // 2)

    def __call__(self, index: int, values: Sequence[Any]) -> Any:
        if steps := self.pipeline.joint_steps:
            chain = self.pipeline.chain
            if chain.form is Form.TENSOR and not chain.is_pure:  # so that no label is taken for it
                chain = dataclasses.replace(chain, form=Form.TV_IMAGE)
            pairs = list(zip(self.outputs, values, strict=True))
            size = next(_eager.size(value) for output, value in pairs if output.annotated)
            values = [
                as_tv_tensor(
                    output._replace(salt=None) if output.annotated else output, value, size, chain
                )
                for output, value in pairs
            ]
        sample = arrange(self.shape, values, tuple)
        for step in steps:
            if library_of(type(step)) and type(step).__name__ == "SanitizeBoundingBoxes":
                sample = self._sanitized(step, sample)
            else:
                sample = apply_all([step], *([sample] if isinstance(self.shape, dict) else sample))
        self._check_counts(sample)
        return self._changed(lambda o, value: self._finished(o, value, sample), sample, self.shape)
