"""Whether a pretrained ResNet-18 sees the same images through our loader as through torch's.

It needs timm, which downloads the weights: pip install timm
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import inputs
import timm
import torch
import torchvision
from workloads import MEAN, STD

import minimal_dataset as md


def _transform(library: Any, mode: str) -> Any:
    resize = library.Resize(256, library.InterpolationMode(mode))
    steps = [resize, library.CenterCrop(224), library.ToTensor(), library.Normalize(MEAN, STD)]
    return library.Compose(steps)


@torch.no_grad()
def _scores(model: torch.nn.Module, loader: Iterable[Any]) -> torch.Tensor:
    return torch.cat([model(images) for images, _ in loader])


def main() -> None:
    folder = inputs.argument_parser(__doc__).parse_args().images
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    for mode in ("bilinear", "bicubic"):
        stock = torchvision.datasets.ImageFolder(folder, _transform(torchvision.transforms, mode))
        theirs = _scores(model, torch.utils.data.DataLoader(stock, 50))
        ours = _scores(model, md.DataLoader(md.open(folder, _transform(md.transforms, mode)), 50))
        same = int((ours.argmax(1) == theirs.argmax(1)).sum())
        difference = float((ours - theirs).abs().max())
        print(f"{mode}: the same class for {same} of {len(ours)}; scores differ by {difference:g}")


if __name__ == "__main__":
    main()
