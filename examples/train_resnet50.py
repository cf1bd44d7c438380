"""Trains ResNet-50, with checkpoints that resume in mid-epoch, and exact validation.

    python examples/train_resnet50.py TRAIN VAL --checkpoint run.pt
    torchrun --nproc-per-node 8 examples/train_resnet50.py TRAIN VAL --checkpoint run.pt

TRAIN and VAL are datasets in any format, local or remote. To try it on a CPU, add
`--model resnet18 --image-size 32 --batch-size 16 --epochs 1`. torchvision supplies the model.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torchvision
from torch import nn

import minimal_dataset as md
from minimal_dataset import transforms as T

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train")
    parser.add_argument("val")
    parser.add_argument("--model", default="resnet50", help="any of torchvision's")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--batch-size", type=int, default=256, help="on each rank")
    parser.add_argument("--epochs", type=int, default=90)
    parser.add_argument("--lr", type=float, default=0.1, help="for 256 samples a step")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--checkpoint", type=Path, help="resumed from, if it exists")
    parser.add_argument("--checkpoint-steps", type=int, default=1000)
    parser.add_argument(
        "--baseline",
        action="store_true",
        help="train through torch's loader and Pillow instead; TRAIN must be an image folder",
    )
    arguments = parser.parse_args()
    if arguments.baseline and arguments.checkpoint:
        parser.error("torch's loader cannot resume, so --baseline takes no --checkpoint")
    return arguments


def join_group() -> torch.device:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def is_first_rank() -> bool:
    return not dist.is_initialized() or dist.get_rank() == 0


def training_transform(library: Any, size: int) -> Any:
    steps = [library.RandomResizedCrop(size), library.RandomHorizontalFlip()]
    return library.Compose([*steps, library.ToTensor(), library.Normalize(MEAN, STD)])


def our_loader(dataset: Any, arguments: Any, device: torch.device, **options: Any) -> Any:
    return md.DataLoader(
        dataset,
        arguments.batch_size,
        num_workers=arguments.workers,
        distributed=True,  # with no launcher there is one rank
        seed=0,
        device=device,
        memory_format=torch.channels_last,
        **options,
    )


def baseline_loader(arguments: Any, device: torch.device) -> Any:
    transform = training_transform(torchvision.transforms, arguments.image_size)
    dataset = torchvision.datasets.ImageFolder(arguments.train, transform)
    loader = torch.utils.data.DataLoader(
        dataset,
        arguments.batch_size,
        sampler=md.LockFreeSampler(dataset, seed=0, distributed=True),
        num_workers=4 if arguments.workers is None else arguments.workers,
        pin_memory=device.type == "cuda",
        drop_last=True,
    )
    return md.monitor(loader)  # the same batches, with metrics


def make_loaders(arguments: Any, device: torch.device) -> tuple[Any, Any, list[str]]:
    size = arguments.image_size
    train = md.open(arguments.train, training_transform(T, size))
    steps = [T.Resize(size * 8 // 7), T.CenterCrop(size), T.ToTensor(), T.Normalize(MEAN, STD)]
    # With the training set's classes, labels agree even if this split lacks one.
    val = md.open(arguments.val, T.Compose(steps), classes=train.classes or None)
    return (
        baseline_loader(arguments, device)
        if arguments.baseline
        else our_loader(train, arguments, device, shuffle=True, drop_last=True),
        our_loader(val, arguments, device, pad=False),  # each sample exactly once
        train.classes or [str(label) for label in range(max(train.targets) + 1)],
    )


def save(path: Path | None, epoch: int, parts: dict[str, Any]) -> None:
    """Every rank's loader has the same state, so one file serves any number of ranks."""
    if path and is_first_rank():
        temp = path.with_name(path.name + ".tmp")
        torch.save({"epoch": epoch, **{k: part.state_dict() for k, part in parts.items()}}, temp)
        temp.replace(path)


def resume(path: Path | None, parts: dict[str, Any]) -> int:
    """Returns the epoch to go on with."""
    if not path or not path.exists():
        return 0
    checkpoint = torch.load(path, map_location="cpu")
    for name, part in parts.items():
        part.load_state_dict(checkpoint[name])
    return int(checkpoint["epoch"])


@torch.no_grad()
def validate(model: nn.Module, loader: Any, device: torch.device) -> tuple[int, int]:
    """Ranks may take unequal steps here, so `model` must not be the DDP wrapper."""
    model.eval()
    for buffer in model.buffers() if dist.is_initialized() else ():
        dist.broadcast(buffer, 0)  # the statistics that the checkpoint holds
    counts = torch.zeros(2, dtype=torch.int64, device=device)
    for images, labels in loader:
        counts[0] += (model(images).argmax(1) == labels).sum()
        counts[1] += len(labels)
    if dist.is_initialized():
        dist.all_reduce(counts)
    return int(counts[0]), int(counts[1])


def main() -> None:
    arguments, device = parse_arguments(), join_group()
    train_loader, val_loader, classes = make_loaders(arguments, device)
    torch.manual_seed(0)
    model = torchvision.models.get_model(arguments.model, num_classes=len(classes))
    model = model.to(device, memory_format=torch.channels_last)
    trained = nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model
    samples = arguments.batch_size * (dist.get_world_size() if dist.is_initialized() else 1)
    optimizer = torch.optim.SGD(
        model.parameters(), arguments.lr * samples / 256, momentum=0.9, weight_decay=1e-4
    )
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, step_size=30)
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "loader": train_loader}

    for epoch in range(resume(arguments.checkpoint, parts), arguments.epochs):
        train_loader.sampler.set_epoch(epoch)
        model.train()
        for step, (images, labels) in enumerate(train_loader, 1):
            images, labels = (x.to(device, non_blocking=True) for x in (images, labels))
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                loss = nn.functional.cross_entropy(trained(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step % arguments.checkpoint_steps == 0:
                save(arguments.checkpoint, epoch, parts)
        schedule.step()
        right, total = validate(model, val_loader, device)
        save(arguments.checkpoint, epoch + 1, parts)
        if is_first_rank():
            print(f"Epoch {epoch}: {right:,} of {total:,} right ({right / total:.2%})")
            print(train_loader.metrics.report(), flush=True)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
