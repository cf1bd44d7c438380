"""What each rank runs under torchrun: import_only.py DATA RESULTS

Programs that were written for torch's loader run with it and with ours. Each keeps what it saw.
"""

import functools
import itertools
import json
import os
import sys
from pathlib import Path

import lightning as L
import torch
import torch.distributed as dist
import transformers
from accelerate import Accelerator
from torch.utils import data

import minimal_dataset as md

DATA, RESULTS = sys.argv[1], Path(sys.argv[2])
RANK, SAMPLES, BATCH = int(os.environ["RANK"]), 101, 4
THEIRS = data.DataLoader


def dataset(**options):
    return md.open(DATA, fields=["__index__"], **options)


def ids(batches):
    return [batch[0].tolist() for batch in batches]


class Backwards(data.Sampler):
    def __len__(self):
        return SAMPLES

    def __iter__(self):
        yield from reversed(range(SAMPLES))


def weighted(**options):
    return data.WeightedRandomSampler(range(1, SAMPLES + 1), SAMPLES, False, **options)


ORDERS = {
    "plain": dict,
    "shuffled": lambda: {"shuffle": True},
    "weighted": lambda: {"sampler": weighted()},
    "own": lambda: {"sampler": Backwards()},
}


class Module(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.epochs = [[], []]

    def training_step(self, batch):
        self.epochs[self.current_epoch].append(batch[0].tolist())
        return self.weight * batch[0].sum()

    def predict_step(self, batch):
        return batch[0].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def lightning_trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options = {"enable_checkpointing": "callbacks" in options, **quiet, **options}
    return L.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, **options)


def lightning(make):
    lightning_trainer().fit(module := Module(), make())
    return module.epochs


def lightning_predicting(make):
    return lightning_trainer().predict(Module(), make())


def lightning_resumed(make):
    folder = RESULTS / f"lightning-{type(make()).__module__}"
    saving = L.pytorch.callbacks.ModelCheckpoint(folder, "{epoch}", save_top_k=-1)
    lightning_trainer(callbacks=[saving]).fit(whole := Module(), make())
    lightning_trainer().fit(later := Module(), make(), ckpt_path=folder / "epoch=0.ckpt")
    return [whole.epochs, later.epochs]


def set_up(loader):
    (runner := L.Fabric(accelerator="cpu", devices=2, strategy="ddp")).launch()
    return runner.setup_dataloaders(loader)


def fabric(make):
    loader = set_up(make())
    return [ids(loader), ids(loader)]


def resumed(prepare, asks_the_original):
    """The rest of epoch 1, in a run that goes on and in one that loads its state."""
    original = make_loader(md.DataLoader, "shuffled")
    ids(loader := prepare(original))
    ids(itertools.islice(batches := iter(loader), 3))
    state = (original if asks_the_original else loader).state_dict()
    loader = prepare(original := make_loader(md.DataLoader, "shuffled"))
    (original if asks_the_original else loader).load_state_dict(state)
    return [ids(batches), ids(loader)]


def accelerate(make):
    loader = Accelerator(cpu=True).prepare(make())
    return [ids(loader), ids(loader)]


def accelerate_steps(make):
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=5)
    model, loader = accelerator.prepare(torch.nn.Linear(1, 1), make())
    syncs, gathered = [], []
    for batch in loader:
        with accelerator.accumulate(model):
            syncs.append(accelerator.sync_gradients)
        gathered += accelerator.gather_for_metrics(batch[0]).tolist()
    loader.set_epoch(3)
    whole = ids(loader)
    loader.set_epoch(3)
    rest = accelerator.skip_first_batches(loader, 5)
    return {
        "steps": [len(loader), len(rest), syncs, sorted(gathered)],
        "skipping": [whole, ids(rest)],
        "is ours": isinstance(rest.base_dataloader, md.DataLoader),
    }


class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.seen = []

    def forward(self, ids):
        self.seen.append(ids.tolist())
        return {"loss": super().forward(ids[:, None].float()).mean()}


def hugging_face(make):
    """The trainer makes its own loader."""
    kind = type(make())
    transformers.trainer.DataLoader = kind
    folder = RESULTS / f"trainer-{kind.__module__}"
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=BATCH,
        num_train_epochs=3,
        save_steps=17,
        use_cpu=True,
        disable_tqdm=True,
    )
    runs = []
    for checkpoint in (None, str(folder / "checkpoint-17")):
        rows = [{"ids": i} for i in range(SAMPLES)]
        transformers.Trainer(model := Model(), arguments, train_dataset=rows).train(checkpoint)
        runs.append(model.seen)
        dist.barrier()
    return runs


def refusal(loader):
    try:
        list(loader)
    except ValueError as error:
        return str(error)
    return None


def of_our_own():
    """With `distributed=True`, and no framework."""

    def make(source=None, **options):
        options = {"shuffle": "sampler" not in options, "seed": 0, **options}
        return md.DataLoader(source or dataset(), BATCH, distributed=True, **options)

    peeking, drawing, alone = make(), make(sampler=weighted()), RANK == 0 and make(seed=7)
    if RANK == 0:
        next(iter(peeking)), list(peeking), next(iter(drawing)), next(iter(alone))
    dist.barrier()
    return {
        "peeking": [ids(peeking), ids(peeking)],
        "weighted": [ids(drawing), ids(drawing)],
        "seeds": refusal(make(seed=RANK)),
        "lengths": refusal(make(dataset(max_samples=90 + RANK))),
        "subsets": refusal(make(data.Subset(dataset(), range(RANK, 90 + RANK)))),
        "own sampler": refusal(make(sampler=Backwards())),
        "whole": refusal(md.DataLoader(dataset(), BATCH, True)),
    }


def run(program, order):
    results = {}
    for name, kind in (("theirs", THEIRS), ("ours", md.DataLoader)):
        torch.manual_seed(RANK if order == "shuffled" else 0)
        results[name] = program(functools.partial(make_loader, kind, order))
    return results


def make_loader(kind, order):
    return kind(dataset(), batch_size=BATCH, **ORDERS[order]())


dist.init_process_group("gloo")
jobs = [(program, order) for program in (lightning, fabric, accelerate) for order in ORDERS]
jobs += [(lightning_predicting, "plain"), (lightning_resumed, "shuffled")]
jobs += [(accelerate_steps, "shuffled"), (hugging_face, "plain")]
seen = {"our own": of_our_own()}
seen |= {f"{program.__name__} {order}": run(program, order) for program, order in jobs}
seen["resumed"] = [
    resumed(set_up, False),
    resumed(Accelerator(cpu=True).prepare, False),
    resumed(Accelerator(cpu=True).prepare, True),
]
data.DataLoader = md.DataLoader
seen["replaced"] = ids(data.DataLoader(dataset(), SAMPLES, distributed=False))
(RESULTS / f"{RANK}.json").write_text(json.dumps(seen))
dist.destroy_process_group()
