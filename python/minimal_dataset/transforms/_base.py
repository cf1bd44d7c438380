"""The base classes of our transforms."""

from __future__ import annotations

import enum
from typing import Any

import torch

from minimal_dataset import _core, _pillow
from minimal_dataset.transforms import _eager, _samples
from minimal_dataset.transforms._chain import (
    TRANSLATORS,
    Chain,
    Form,
    Library,
    Step,
    library_name,
    library_of,
)


class Transform(torch.nn.Module):
    _takes_samples = False  # in `forward`, and not images alone

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        is_ours = library_of(type(self)) and not self._takes_samples
        if is_ours and _samples.is_sample(inputs):
            return _samples.as_v2(self)(*inputs)
        return super().__call__(*inputs, **named)

    def extra_repr(self) -> str:
        settings = (item for item in vars(self).items() if item[0][0] != "_")
        return ", ".join(
            f"{name}={value if isinstance(value, enum.Enum) else repr(value)}"
            for name, value in settings
            if name != "training"
        )


def _run(steps: tuple[Step, ...], image: torch.Tensor, is_tensor: bool, key: int) -> torch.Tensor:
    channels, height, width = image.shape
    pixels, shape = _pillow.interleave(image), (height, width, channels)
    is_float = image.dtype != torch.uint8
    result = _core.apply_steps([*map(dict, steps)], pixels, is_float, shape, is_tensor, key)
    return torch.frombuffer(result.buffer, dtype=image.dtype).view(result.shape)


class NativeTransform(Transform):
    """Runs in C even when it is called from Python, with one draw from torch's generator."""

    def _steps_for(self, chain: Chain) -> tuple[Step, ...]:
        TRANSLATORS[library_name(self)](self, Library.OURS, chain)
        return tuple(chain.steps)

    def forward(self, image: Any) -> Any:
        name, key = type(self).__name__, int(torch.empty((), dtype=torch.int64).random_())
        if not _eager.is_tensor(image):
            if image.mode not in ("RGB", "L"):
                raise TypeError(f"{name} takes an RGB or L image, not {image.mode}; convert it")
            pixels = _pillow.to_tensor(image)
            steps = self._steps_for(Chain(channels=len(pixels)))
            return _pillow.from_tensor(_run(steps, pixels, False, key))
        is_known = image.dtype == torch.uint8 or image.is_floating_point()
        if not is_known or image.dim() < 3 or image.shape[-3] not in (1, 3) or not image.numel():
            raise TypeError(
                f"{name} takes a uint8 or float tensor of shape [..., 1 or 3, H, W], "
                f"not {image.dtype} of shape {list(image.shape)}"
            )
        dtype = torch.float32 if image.is_floating_point() else torch.uint8
        steps = self._steps_for(Chain(form=Form.TENSOR, dtype=dtype, channels=image.shape[-3]))
        images = image.detach().to("cpu", dtype).reshape(-1, *image.shape[-3:])
        results = torch.stack([_run(steps, each, True, key) for each in images])
        return results.view(*image.shape[:-3], *results.shape[1:]).to(image.device, image.dtype)
