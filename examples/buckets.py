"""Captioned images in aspect buckets, with the size and crop that SDXL is conditioned on.

    torchrun --nproc-per-node 2 examples/buckets.py FOLDER

Each image has a `.txt` file beside it.
"""

import argparse

import torch
import torch.distributed as dist

import minimal_dataset as md
from minimal_dataset import transforms as T


def conditioning(batch: dict) -> torch.Tensor:
    """The original size, the crop's corner in the resized image, and the target size."""
    target = torch.tensor(batch["pixels"].shape[-2:]).expand_as(batch["size"])
    corner = batch["crop"][:, :2] * target / batch["crop"][:, 2:]
    return torch.cat([batch["size"], corner.round().long(), target], dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--side", type=int, default=1024, help="of the square bucket")
    parser.add_argument("--batch-size", type=int, default=8)
    arguments = parser.parse_args()
    dist.init_process_group("gloo")

    resize = T.ResizeToBucket(T.bucket_sizes(arguments.side**2, arguments.side // 16), "lanczos")
    transform = T.Compose([resize, T.ToTensor(), T.Normalize([0.5], [0.5])])
    fields = {"pixels": "image", "caption": "txt", "size": "__size__", "crop": "__crop__"}
    data = md.open(arguments.folder, transform, fields=fields, exif_rotate=True)
    loader = md.DataLoader(data, arguments.batch_size, shuffle=True, distributed=True, seed=0)

    for step, batch in enumerate(loader):  # a training step goes here
        first = {"caption": batch["caption"][0], "time_ids": conditioning(batch)[0].tolist()}
        dist.all_gather_object(ranks := [None] * dist.get_world_size(), first)
        if dist.get_rank() == 0:
            print(f"step {step}: {ranks}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
