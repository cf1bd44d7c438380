"""Lightning on two ranks, which it starts itself, with torchvision's ImageFolder."""

from typing import Any

import job
import lightning
import torch
from torchvision.datasets import ImageFolder


class Module(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.model = job.Model()

    def train_dataloader(self) -> Any:
        dataset = ImageFolder(job.FOLDER.with_suffix(""), job.TRANSFORM)
        return torch.utils.data.DataLoader(
            dataset, job.BATCH_SIZE, shuffle=True, num_workers=job.WORKERS
        )

    def training_step(self, batch: Any) -> Any:
        return self.model(*batch)

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), 0.01)


lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, barebones=True).fit(
    Module()
)
job.finish()
