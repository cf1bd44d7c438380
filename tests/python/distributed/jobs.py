"""What each rank runs under torchrun: jobs.py DATA RESULTS NAME:ACTION...

One launch does several things, since starting a rank takes longer than any of them.
"""

import json
import os
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import minimal_dataset as md
from minimal_dataset import transforms as T

DATA, RESULTS = sys.argv[1], Path(sys.argv[2])
RANK, WORLD_SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
EPOCHS, STOP_STEP = 2, 3


def make_loader():
    transform = T.Compose([T.RandomResizedCrop(4), T.RandomHorizontalFlip(), T.ToTensor()])
    dataset = md.open(DATA, transform, fields=("image", "label", "__index__", "__valid__"))
    return md.DataLoader(dataset, 4, shuffle=True, seed=1, distributed=True)


def make_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 3))


def note(name, epoch, batch):
    """Keeps the valid indices of a batch that was trained on."""
    with open(RESULTS / f"{name}.{RANK}.jsonl", "a") as file:
        print(json.dumps([epoch, batch[2][batch[3]].tolist()]), file=file)


def keep_weights(name, model):
    if RANK == 0:
        torch.save([p.detach() for p in model.parameters()], RESULTS / f"{name}.weights")


def plain(name, action, checkpoint=None):
    # Otherwise DDP regroups its gradients after a process's first step, and three ranks then add
    # them in another order.
    model = torch.nn.parallel.DistributedDataParallel(make_model(), find_unused_parameters=True)
    loader = make_loader()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    parts = [model, optimizer, loader]
    if action == "resume":
        for part, state in zip(parts, torch.load(RESULTS / f"{checkpoint}.pt"), strict=True):
            part.load_state_dict(state)
    for epoch in range(loader.sampler.epoch, EPOCHS):
        loader.set_epoch(epoch)
        for step, batch in enumerate(loader, 1):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch[0]), batch[1]).backward()
            optimizer.step()
            note(name, epoch, batch)
            if action == "kill" and step == STOP_STEP:
                if RANK == 0:
                    torch.save([part.state_dict() for part in parts], RESULTS / f"{name}.pt")
                dist.barrier()
                os.kill(os.getpid(), signal.SIGKILL)
    keep_weights(name, model)


def accelerate(name, action, checkpoint=None):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    model = make_model()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    model, optimizer, loader = accelerator.prepare(model, optimizer, make_loader())
    accelerator.register_for_checkpointing(loader)
    if action == "resume":
        accelerator.load_state(RESULTS / checkpoint, map_location="cpu")
    for epoch in range(loader.sampler.epoch, EPOCHS):
        for step, batch in enumerate(loader, 1):
            optimizer.zero_grad()
            accelerator.backward(torch.nn.functional.cross_entropy(model(batch[0]), batch[1]))
            optimizer.step()
            note(name, epoch, batch)
            if action == "save" and (epoch, step) == (0, STOP_STEP):
                accelerator.save_state(RESULTS / name)
    keep_weights(name, model)


def lightning(name, action, checkpoint=None):
    import lightning as L

    class Module(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = make_model()

        def training_step(self, batch):
            note(name, self.current_epoch, batch)
            return torch.nn.functional.cross_entropy(self.model(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1, momentum=0.9)

    saving = {"dirpath": RESULTS / name, "save_top_k": -1, "filename": "{step}"}
    callbacks = [
        L.pytorch.callbacks.ModelCheckpoint(**saving, every_n_train_steps=STOP_STEP),
        L.pytorch.callbacks.ModelCheckpoint(**{**saving, "filename": "{epoch}"}, every_n_epochs=1),
    ]
    trainer = L.Trainer(
        accelerator="cpu",
        devices=WORLD_SIZE,
        strategy="ddp",
        max_epochs=EPOCHS,
        callbacks=callbacks,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    module = Module()
    trainer.fit(module, make_loader(), ckpt_path=checkpoint and RESULTS / checkpoint)
    keep_weights(name, module)


dist.init_process_group("gloo")
for job in sys.argv[3:]:
    kind, *arguments = job.split(":")
    {"plain": plain, "accelerate": accelerate, "lightning": lightning}[kind](*arguments)
    dist.barrier()
dist.destroy_process_group()
