"""After `md.install()`, a program gets from torch's loaders what it got before."""

import copy
import gc
import itertools
import pickle
import random
import weakref

import numpy as np
import pytest
import timm.data.loader
import torch
from PIL import Image
from torch.utils import data
from torchvision import datasets
from torchvision import transforms as v1
from torchvision.transforms import v2

import minimal_dataset as md
from support.loading import epoch_of, needs_gpu, plain, write_folder

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
any_workers = pytest.mark.parametrize("workers", [0, 2])
COUNT = 14


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("photos"), COUNT)


@pytest.fixture
def same(install, caplog):
    """Runs a program before and after. The global generator must end alike, too."""

    def outcome(program):
        torch.manual_seed(1), random.seed(1), np.random.seed(1)
        return program(), torch.rand(1).item()

    def compare(program):
        theirs = outcome(program)
        install()
        assert outcome(program) == theirs
        assert "refuses" not in caplog.text
        return theirs[0]

    return compare


def stock(photos, *steps):
    return datasets.ImageFolder(photos, v1.Compose([v1.CenterCrop(6), *steps, v1.ToTensor()]))


class Own(data.Dataset):
    def __init__(self, photos):
        self.paths = sorted(photos.glob("*/*.jpg"))

    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        image = v1.RandomResizedCrop(6)(Image.open(self.paths[index]))
        return v1.ToTensor()(image), random.random(), np.random.rand(), str(type(index))


class Stream(data.IterableDataset):
    def __len__(self):
        raise RuntimeError("nobody has asked")

    def __iter__(self):
        return (torch.rand(()) for _ in range(7))


class Eager(data.Sampler):
    """It draws as soon as it is called, which torch does twice when it starts workers."""

    def __iter__(self):
        return iter(torch.randperm(COUNT).split(3))


every_dataset = pytest.mark.parametrize("make", [stock, Own])
ORDERS = {
    "shuffled": lambda: {"shuffle": True, "batch_size": 4, "drop_last": True},
    "generator": lambda: {"shuffle": True, "generator": torch.Generator().manual_seed(3)},
    "unbatched": lambda: {"shuffle": True, "batch_size": None},
    "weighted": lambda: {"sampler": data.WeightedRandomSampler([1] * COUNT, 9), "batch_size": 2},
    "eager": lambda: {"batch_sampler": Eager()},
}


@any_workers
@every_dataset
@pytest.mark.parametrize("order", ORDERS)
def test_the_batches_and_the_draws_are_torchs(same, photos, make, order, workers):
    def program():
        loader = data.DataLoader(make(photos), num_workers=workers, **ORDERS[order]())
        return epoch_of(loader), epoch_of(loader)

    assert same(program)[0]


@pytest.mark.parametrize("make", [stock, Own, lambda _: Stream()])
def test_persistent_workers_are_seeded_once(same, photos, make):
    def program():
        options = {"num_workers": 2, "persistent_workers": True, "prefetch_factor": 3}
        loader = data.DataLoader(make(photos), 3, make in (stock, Own), **options)
        return [epoch_of(loader) for _ in range(3)]

    first, second, _ = same(program)
    assert first != second


def test_a_program_may_end_its_persistent_workers(same, photos):
    def program():
        loader = data.DataLoader(Own(photos), 3, num_workers=1, persistent_workers=True)
        first, (worker,) = epoch_of(loader), loader._iterator._workers
        loader._iterator._shutdown_workers()
        loader._iterator = None
        return first, epoch_of(loader), worker.is_alive()

    assert not same(program)[2]


def test_a_worker_init_fn_may_change_the_dataset_that_it_closes_over(same, photos):
    def program():
        def change(number):
            dataset.target_transform = float

        dataset = stock(photos)
        return epoch_of(data.DataLoader(dataset, 7, num_workers=1, worker_init_fn=change))

    assert same(program)[0][1][0] == torch.float64


def test_the_work_is_done_in_c(install, photos):
    loaders = [data.DataLoader(make(photos), 4, num_workers=1) for make in (stock, Own)]
    install(), install()
    for loader in loaders:
        list(loader)
    native, deferred = (loader.metrics.summary() for loader in loaders)
    assert native["jpeg"]["own"] + native["jpeg"]["libjpeg"] == deferred["deferred"]["images"] == 14
    assert "read, decode, CenterCrop" in loaders[0].explain()


def test_random_steps_in_c_follow_the_global_generator(install, photos):
    install()
    loader = data.DataLoader(datasets.ImageFolder(photos, md.transforms.RandomCrop(4)), COUNT)
    torch.manual_seed(0)
    first, saved, second = epoch_of(loader), torch.get_rng_state(), epoch_of(loader)
    torch.set_rng_state(saved)
    assert first != second == epoch_of(copy.deepcopy(loader))


@any_workers
@every_dataset
def test_a_subclass_with_one_endless_iterator(same, photos, make, workers):
    def program():
        loader = timm.data.loader.MultiEpochsDataLoader(make(photos), 4, num_workers=workers)
        return [epoch_of(loader) for _ in range(3)]

    assert len(same(program)[2]) == 4


def test_a_subclass_keeps_its_own_names_and_iterator(install, photos, caplog):
    class Odd(data.DataLoader):
        def __init__(self, dataset, seed):
            super().__init__(dataset, 2, num_workers=1, collate_fn=self.collate)
            self.seed = self.metrics = seed

        def collate(self, samples):
            return [self.metrics] * len(samples)

    class Other(data.DataLoader):
        def _get_iterator(self):
            return iter("ab")

    install()
    loader = Odd(stock(photos), "mine")
    assert list(loader) == [["mine"] * 2] * 7
    alive = weakref.ref(loader)
    del loader
    gc.collect()
    assert alive() is None
    assert list(Other(range(3))) == ["a", "b"]
    assert "gains nothing, since Other has an iterator of its own" in caplog.text


def test_without_workers_a_change_shows_in_the_next_batch(same, photos):
    def program():
        batches = iter(data.DataLoader(dataset := stock(photos), 2, shuffle=True))
        seen = [next(batches)]
        dataset.transform.transforms[0].size = (4, 4)
        seen.append(next(batches))
        dataset.samples[:] = [(path, 9) for path, _ in dataset.samples]
        seen.append(next(batches))
        dataset.target_transform = str
        return plain([[image, list(label)] for image, label in (*seen, *batches)])

    assert len(same(program)) == 7


@any_workers
def test_two_passes_at_once(same, photos, workers):
    def program():
        loader = data.DataLoader(stock(photos), 4, shuffle=True, num_workers=workers)
        return epoch_of(zip(loader, loader, strict=True)), len(iter(loader))

    assert same(program)[1] == 4


@any_workers
def test_a_bad_file_gives_pillows_error_and_the_loop_can_go_on(same, tmp_path, workers):
    write_folder(tmp_path, 6)
    (tmp_path / "class1/0002.jpg").write_bytes(b"no image")
    dataset = stock(tmp_path)
    (tmp_path / "class2/0004.jpg").unlink()

    def program():
        batches, seen = iter(data.DataLoader(dataset, num_workers=workers)), []
        for _ in range(7):
            try:
                seen.append(plain(next(batches)))
            except (OSError, StopIteration) as error:
                seen.append(type(error).__name__)
        return seen

    assert same(program)[2::2] == ["UnidentifiedImageError", "FileNotFoundError", "StopIteration"]


def test_an_image_past_our_limit_is_left_to_pillow(same, photos, request, monkeypatch):
    monkeypatch.setenv("MD_LIMITS", "")
    limits = md.get_limits()
    request.addfinalizer(lambda: md.set_limits(**limits))
    md.set_limits(pixels=100)
    assert len(same(lambda: epoch_of(data.DataLoader(stock(photos), 7)))) == 2


def set_target(number):
    data.get_worker_info().dataset.target_transform = float


class Doubling(Own):
    def __getitems__(self, indices):
        return list(indices * 2)


def in_v2(photos):
    return datasets.ImageFolder(photos, v2.Compose([v2.ToImage(), v2.Resize((4, 4))]))


class Stopping(Own):
    def __getitem__(self, index):
        return next(itertools.islice(range(3), index, None))


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (stock, {"worker_init_fn": set_target}),
        (stock, {"batch_sampler": [[], [1, 2], [], [3], []], "collate_fn": list}),
        (Own, {"batch_sampler": [[], [1, 2], [], [3], []], "collate_fn": list}),
        (Stopping, {}),
        (lambda photos: data.Subset(stock(photos), []), {}),
        (Doubling, {"batch_sampler": np.arange(8).reshape(2, 4)}),
        (in_v2, {"batch_size": 2, "collate_fn": lambda batch: str(type(batch[0][0]))}),
        (lambda _: {"a": 1, "b": 2}, {"sampler": "ba", "pin_memory": True}),
        (lambda _: torch.eye(4), {"sampler": [[0, 1], [], [3]], "batch_size": None}),
    ],
)
@pytest.mark.filterwarnings("ignore:'pin_memory'")
def test_unusual_programs(same, photos, make, options):
    same(lambda: epoch_of(data.DataLoader(make(photos), num_workers=1, **options)))


@pytest.mark.parametrize("rank", ["1", "first"])
def test_every_rank_may_load_everything(same, photos, monkeypatch, rank):
    monkeypatch.setenv("RANK", rank)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(md._machine, "group_size", lambda: 2)
    assert len(same(lambda: epoch_of(data.DataLoader(stock(photos), shuffle=True)))) == COUNT


def test_a_loader_pickles_with_nothing_of_ours(install, photos):
    install()
    batches = epoch_of(loader := data.DataLoader(stock(photos), 4))
    assert b"minimal_dataset." not in pickle.dumps(loader)
    assert epoch_of(pickle.loads(pickle.dumps(loader))) == batches


@pytest.mark.parametrize(
    ("kind", "workers", "words"),
    [
        (data.DataLoader, 0, "gains nothing, since range is written in Python, and it has no wo"),
        (md.DataLoader, 0, "gains no speed, since range is written in Python, and it has no wo"),
        (data.DataLoader, 1, "gains little, since none of its work could be done in C"),
    ],
)
def test_a_loader_that_gains_nothing_says_so_once(install, caplog, kind, workers, words):
    install()
    for _ in range(3):
        assert len(list(kind(range(6), num_workers=workers))) == 6
    (message,) = caplog.messages
    assert words in message


def test_a_mixture_is_not_cut_to_its_first_epoch_in_silence(install, photos):
    mixture = md.mix([md.open(photos)] * 2, [1, 3]).map(len)
    for prepare in (list, install):
        prepare()
        with pytest.raises(ValueError, match="every epoch would have the same 7 of the 14 samples"):
            list(data.DataLoader(mixture))
    with pytest.warns(md.DataWarning, match="first epoch alone"):
        assert len(list(data.DataLoader(data.ConcatDataset([mixture])))) == 28


@needs_gpu
@any_workers
@pytest.mark.parametrize("make", [stock, Own])
def test_batches_are_pinned_as_before(same, photos, make, workers):
    def program():
        loader = data.DataLoader(make(photos), 2, True, num_workers=workers, pin_memory=True)
        return [(batch[0].is_pinned(), plain(batch)) for batch in loader]

    assert all(is_pinned for is_pinned, _ in same(program))


@needs_gpu
def test_timm_prefetches_the_same_batches_to_the_gpu(same, photos):
    def program():
        dataset = timm.data.create_dataset("", str(photos))
        options = {"is_training": True, "num_workers": 2, "pin_memory": True}
        loader = timm.data.create_loader(dataset, (3, 16, 16), 2, **options)
        return [(batch[0].is_cuda, plain(batch)) for _ in range(2) for batch in loader]

    assert all(is_cuda for is_cuda, _ in same(program))
