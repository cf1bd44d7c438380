import zlib
from collections import Counter

import lightning
import pyarrow as pa
import pytest
import torch
from torch.utils.data import RandomSampler, TensorDataset

import minimal_dataset as md
from support.loading import column, write_folder, write_wide_rows

WORDS = ["a", "b", None, "a", "a", "b", "a"]


@pytest.fixture
def data():
    return md.open(pa.table({"id": range(7), "word": WORDS}), fields=["id"])


def test_without_a_shuffle_a_batch_comes_when_it_is_full(data):
    loader = md.DataLoader(data, 2, group_by="word")
    batches = [[0, 3], [1, 5], [4, 6], [2]]
    assert [ids.tolist() for (ids,) in loader] == list(loader.batch_sampler) == batches
    assert (len(loader), len(loader.batch_sampler), len(loader.sampler)) == (4, 4, 7)
    assert list(loader.sampler) == [0, 3, 1, 5, 4, 6, 2]
    assert "Groups:    3 groups, by group_by" in loader.explain()


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"thread_safe": True}])
def test_a_dataset_written_in_python_is_grouped_too(options):
    ids = torch.arange(50)
    loader = md.DataLoader(TensorDataset(ids), 4, True, group_by=(ids % 3) << 40, **options)
    batches = list(loader)
    assert sorted(column(batches, 0)) == ids.tolist()
    assert [len((own % 3).unique()) for (own,) in batches] == [1] * 14


def test_groups_that_are_all_dropped_leave_an_empty_epoch(data):
    for dataset, keys in ((data, range(7)), (data.select([]), [])):
        loader = md.DataLoader(dataset, 2, group_by=keys, drop_last=True)
        assert (len(loader), list(loader), list(loader)) == (0, [], [])


@pytest.mark.parametrize("python_step", [None, "loader"])
def test_a_bad_sample_is_replaced_from_its_own_group(tmp_path, python_step):
    (write_folder(tmp_path, 60, classes=10) / "class0/0001.jpg").write_bytes(b"no image")
    data = md.ImageFolder(tmp_path, loader=md.read_image if python_step else None)
    loader = md.DataLoader(data, 3, True, group_by=data.targets, on_error="replace")
    with pytest.warns(md.DataWarning, match="0001.jpg"):
        assert [len(labels.unique()) for _, labels in loader] == [1] * 20


def test_a_rank_that_has_peeked_stays_in_step():
    ids = torch.arange(96)
    options = {"seed": 0, "world_size": 2, "group_by": ids % 4}
    loaders = [md.DataLoader(TensorDataset(ids), 4, True, rank=r, **options) for r in (0, 1)]
    next(iter(loaders[0]))
    next(iter(loaders[0]))
    epochs = [[torch.tensor(column(loader, 0)) for loader in loaders] for _ in range(2)]
    for first, second in epochs:
        assert torch.equal(first % 4, second % 4)
        assert torch.equal(torch.cat([first, second]).sort().values, ids)
    assert not torch.equal(epochs[0][0], epochs[1][0])


@pytest.mark.parametrize("bad", [[8], [8, 9]])
def test_a_rare_groups_replacement_may_be_another_ranks(tmp_path, bad):
    write_folder(tmp_path, 10, classes=1)
    for number in bad:
        (tmp_path / f"class0/{number:04}.jpg").write_bytes(b"no image")
    data = md.open(tmp_path, fields=["image", "__index__"])
    options = {"group_by": [0] * 8 + [1] * 2, "on_error": "replace", "world_size": 2, "seed": 0}
    with pytest.warns(md.DataWarning, match="it was replaced"):
        ranks = [column(md.DataLoader(data, 4, rank=rank, **options), 1) for rank in (0, 1)]
    assert [own[-1] == 9 for own in ranks] == [bad == [8]] * 2


def test_the_state_of_a_rank_that_ends_early_leaves_the_others_their_rest(data):
    options = {"group_by": [0] * 7, "pad": False, "world_size": 2, "seed": 0}
    loaders = [md.DataLoader(data, 3, rank=rank, **options) for rank in (0, 1)]
    next(iter(loaders[1]))
    loaders[0].load_state_dict(loaders[1].state_dict())
    assert column(loaders[0], 0) == [6]


def test_a_mixtures_short_batches_are_spread_over_its_epoch():
    data = TensorDataset(torch.arange(1000))
    keys = torch.cat([torch.zeros(960).long(), torch.arange(40)] * 2)
    sizes = [
        len(ids) for (ids,) in md.DataLoader(md.mix([data, data]), 8, True, seed=0, group_by=keys)
    ]
    assert 10 < sum(size < 8 for size in sizes[: len(sizes) // 2]) < 30


@pytest.mark.filterwarnings("ignore")
def test_lightning_runs_every_step_of_a_mixture_whose_epochs_differ():
    counts = Counter()

    class Counting(lightning.LightningModule):
        def training_step(self, batch):
            counts[self.current_epoch, "samples"] += len(batch[0])

        def validation_step(self, batch):
            counts[self.current_epoch, "checks"] += 1

        def configure_optimizers(self):
            return None

    data = TensorDataset(torch.arange(100))
    loader = md.DataLoader(
        md.mix([data], length=30), 4, True, seed=0, group_by=torch.arange(100) % 7
    )
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=6, num_sanity_val_steps=0, **quiet)
    trainer.fit(Counting(), loader, md.DataLoader(data, 100))
    assert list(counts.values()) == [30, 1] * 6


def test_the_orders_of_mixtures_and_groups_are_pinned(tmp_path):
    """Saved states rest on them."""
    path = write_wide_rows(tmp_path / "a.parquet", [0] * 600, 100_000, 45)
    data = md.open(path, fields=["id", "blob"])
    options = {"seed": 1, "rank": 1, "world_size": 2, "shuffle_window": 30 << 20}
    mixture, keys = md.mix([data, data.select(range(50))], [2, 1], 900), torch.arange(650) ** 2 % 7
    loaders = [
        md.DataLoader(mixture, 4, True, **options),
        md.DataLoader(data, 4, True, group_by=keys[:600], **options),
        md.DataLoader(mixture, 4, True, group_by=keys, **options),
    ]
    checksums = [zlib.crc32(repr(list(each.sampler)).encode()) for each in loaders]
    assert checksums == [2501015273, 3077445202, 1714180421]


def test_what_cannot_be_grouped_is_refused(data):
    with pytest.raises(ValueError, match="group_by has 2 keys for the 7 samples"):
        md.DataLoader(data, group_by=[0, 1])
    with pytest.raises(TypeError, match="group_by takes a flat list or array of integers"):
        md.DataLoader(data, group_by=torch.rand(7))
    with pytest.raises(ValueError, match=r"given a sampler.*pass distributed=True"):
        md.DataLoader(data, sampler=RandomSampler(data), group_by=range(7))
    with pytest.raises(ValueError, match="an iterable dataset, whose order group_by= cannot"):
        md.DataLoader(torch.utils.data.ChainDataset([]), group_by=[])
    endless = md.mix([data, data], length=10**12)
    with pytest.raises(ValueError, match="14 samples of the mixture's sources, end to end"):
        md.DataLoader(endless, group_by=range(7))
    with pytest.raises(ValueError, match="length can be up to 100,000,000"):
        md.DataLoader(endless, group_by="__source__")
