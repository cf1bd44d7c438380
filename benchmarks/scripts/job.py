"""What these scripts share. None of them knows of minimal-dataset.

Each takes a folder from `inputs.usual_forms`, a batch size and a number of workers. It trains a
model that costs almost nothing for an epoch, and prints its steps as a line of JSON.
"""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torchvision import transforms

FOLDER, BATCH_SIZE, WORKERS = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
CLASSES = 1000
TRANSFORM = transforms.Compose(
    [
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
)
_steps: list[dict[str, Any]] = []


class Model(torch.nn.Linear):
    def __init__(self) -> None:
        super().__init__(3 * 8 * 8, CLASSES)

    def forward(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        pixels = torch.nn.functional.dropout(images[:, :, ::28, ::28].flatten(1), 0.1)
        return note(torch.nn.functional.cross_entropy(super().forward(pixels), labels), labels)


def note(loss: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    _steps.append({"loss": loss.item(), "labels": labels.tolist(), "time": time.perf_counter()})
    return loss


def train(model: Any, optimizer: Any, loader: Any) -> None:
    for images, labels in loader:
        model(images, labels).backward()
        optimizer.step()
        optimizer.zero_grad()


def finish() -> None:
    if os.environ.get("LOCAL_RANK", "0") == "0":
        print(f"\n{json.dumps(_steps)}", flush=True)


torch.set_num_threads(1)
torch.manual_seed(0)
