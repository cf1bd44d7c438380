"""Image and text pairs, as for CLIP: filtered and weighted tar sources, with a tokenizer.

    torchrun --nproc-per-node 2 examples/image_text.py "web/*.tar" "curated/*.tar"

Each sample has a `jpg` and a `txt`, and those from the web a `json` with a `similarity`.
"""

import argparse

import torch
import torch.distributed as dist

import minimal_dataset as md
from minimal_dataset import transforms as T

CONTEXT = 77


def tokenize(sample: dict) -> dict:
    """By bytes. A tokenizer from open_clip or transformers goes here just as well."""
    tokens = list(sample["text"].encode()[:CONTEXT])
    return {**sample, "text": torch.tensor(tokens + [0] * (CONTEXT - len(tokens)))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("web")
    parser.add_argument("curated")
    parser.add_argument("--samples", type=int, default=1_000_000, help="in an epoch")
    parser.add_argument("--batch-size", type=int, default=256)
    arguments = parser.parse_args()
    dist.init_process_group("gloo")

    transform = T.Compose(
        [T.RandomResizedCrop(224, (0.9, 1), interpolation="bicubic"), T.ToTensor()]
    )
    fields = {"image": "jpg", "text": "txt", "source": "__source__"}
    web = md.open(arguments.web, transform, fields=fields)
    curated = md.open(arguments.curated, transform, fields=fields)
    good = web.select(web.column("json.similarity") > 0.28)
    train = md.mix([good, curated], weights=[3, 1], length=arguments.samples).map(tokenize)
    loader = md.DataLoader(
        train, arguments.batch_size, True, distributed=True, seed=0, num_workers=1
    )

    for epoch in range(2):
        loader.set_epoch(epoch)
        counts = torch.zeros(2, dtype=torch.int64)
        for batch in loader:
            counts += batch["source"].bincount(minlength=2)  # a training step goes here
        dist.all_reduce(counts)
        if dist.get_rank() == 0:
            shapes = [list(batch[name].shape[1:]) for name in ("image", "text")]
            print(f"epoch {epoch}: {counts.tolist()} samples of the sources, shaped {shapes}")
    if dist.get_rank() == 0:
        print(loader.explain())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
