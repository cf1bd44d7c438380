"""WebDataset, with its own WebLoader."""

import job
import torch
import webdataset

shards = sorted(map(str, job.FOLDER.glob("*.tar")))
dataset = (
    webdataset.WebDataset(shards, shardshuffle=False)
    .compose(webdataset.detshuffle(100, 50))
    .decode("pil")
    .to_tuple("jpg;jpeg;png", "txt")
    .map_tuple(job.TRANSFORM, len)
)
loader = webdataset.WebLoader(dataset, batch_size=job.BATCH_SIZE, num_workers=job.WORKERS)
model = job.Model()
job.train(model, torch.optim.SGD(model.parameters(), 0.01), loader)
job.finish()
