"""Accelerate, on the ranks that its launcher starts, with a dataset of the user's own."""

import csv
from typing import Any

import job
import torch
from accelerate import Accelerator
from PIL import Image


class Photos(torch.utils.data.Dataset[Any]):
    def __init__(self) -> None:
        with open(job.FOLDER / "labels.csv", newline="") as file:
            self.rows = list(csv.DictReader(file))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        row = self.rows[index]
        return job.TRANSFORM(Image.open(row["path"]).convert("RGB")), int(row["label"])


accelerator, model = Accelerator(cpu=True), job.Model()
loader = torch.utils.data.DataLoader(Photos(), job.BATCH_SIZE, True, num_workers=job.WORKERS)
job.train(*accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.01), loader))
job.finish()
accelerator.end_training()
