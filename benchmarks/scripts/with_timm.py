"""As timm's train.py loads, with RandAugment."""

import job
import timm.data
import timm.utils
import torch

timm.utils.random_seed(0)
dataset = timm.data.create_dataset("", str(job.FOLDER.with_suffix("")), is_training=True)
loader = timm.data.create_loader(
    dataset,
    (3, 224, 224),
    job.BATCH_SIZE,
    is_training=True,
    auto_augment="rand-m9-mstd0.5-inc1",
    num_workers=job.WORKERS,
    device=torch.device("cpu"),
)
model = job.Model()
job.train(model, torch.optim.SGD(model.parameters(), 0.01), loader)
job.finish()
