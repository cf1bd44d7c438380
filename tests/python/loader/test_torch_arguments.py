import itertools
import threading
import traceback

import pytest
import torch
from torch.utils import data

import minimal_dataset as md
from minimal_dataset._loading import user_sampler
from support.loading import column, epoch_of, plain


class Records(data.Dataset):
    def __len__(self):
        return 101

    def __getitem__(self, index):
        if index == 77_777:
            raise KeyError("no such record")
        return {
            "x": torch.full((2,), index % 101),
            "name": f"n{index % 101}",
            "y": (index % 101, 0.5),
        }


def reverse(samples):
    return samples[::-1]


@pytest.fixture(params=["core", "core inline", "python", "processes", "threads"])
def kind(request, folder):
    """A dataset of 101 samples, and the arguments that choose each way of running it."""
    if request.param.startswith("core"):
        return md.open(folder), {"num_workers": 0} if "inline" in request.param else {}
    options = {"processes": {"num_workers": 1}, "threads": {"thread_safe": True, "num_workers": 3}}
    return Records(), options.get(request.param, {})


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"batch_size": 16},
        {"batch_size": 16, "drop_last": True},
        {"batch_size": 200},
        {"batch_size": 200, "drop_last": True},
        {"batch_size": None},
        {"batch_size": None, "collate_fn": len},
        {"batch_size": 7, "collate_fn": reverse},
        {"batch_size": 2, "sampler": [3, 3, -1, 0, 9]},
        {"batch_size": 2, "sampler": [3, 3, -1, 0, 9], "drop_last": True},
        {"sampler": []},
        {"batch_sampler": [[1], [5, 4, 3], [1, 1]]},
    ],
    ids=" ".join,
)
def test_batches_and_lengths_are_torchs(kind, arguments):
    dataset, options = kind
    ours, theirs = (
        md.DataLoader(dataset, **arguments, **options),
        data.DataLoader(dataset, **arguments),
    )
    assert epoch_of(ours) == epoch_of(theirs)
    assert len(ours) == len(theirs)
    assert (ours.batch_size, ours.drop_last) == (theirs.batch_size, theirs.drop_last)
    assert list(ours.sampler) == list(theirs.sampler)
    assert list(ours.batch_sampler or ()) == list(theirs.batch_sampler or ())


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 0},
        {"batch_size": 1.5},
        {"batch_size": None, "drop_last": True},
        {"shuffle": True, "sampler": [0]},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_sampler": [[0]], "shuffle": True},
        {"num_workers": -1},
        {"timeout": -1},
        {"num_workers": 0, "prefetch_factor": 2},
        {"num_workers": 0, "persistent_workers": True},
        {"num_workers": 1, "multiprocessing_context": "thread"},
    ],
    ids=" ".join,
)
def test_wrong_arguments_get_torchs_errors(folder, arguments):
    with pytest.raises(ValueError) as theirs:  # noqa: PT011
        data.DataLoader([0], **arguments)
    with pytest.raises(ValueError) as ours:  # noqa: PT011
        md.DataLoader(md.open(folder), **arguments)
    assert str(ours.value) == str(theirs.value)


@pytest.mark.parametrize(
    "arguments",
    [
        {"on_error": "skip"},
        {"max_errors": -1},
        {"memory_budget": "1GB"},
        {"shuffle_window": "big"},
        {"shuffle_window": 0},
        {"memory_format": "channels_last"},
        {"seed": 0.5},
        {"collate_fn": 3},
        {"num_workers": "2"},
    ],
    ids=" ".join,
)
def test_our_own_wrong_arguments_are_named(arguments):
    with pytest.raises((ValueError, TypeError), match=next(iter(arguments))):
        md.DataLoader([0], **arguments)


def test_what_is_no_dataset_is_refused():
    with pytest.raises(TypeError, match="no __getitem__"):
        md.DataLoader(iter([1]))
    with pytest.raises(TypeError, match=r"md\.open"):
        md.DataLoader("photos/")


def test_attributes_are_fixed_or_followed_as_under_torch(kind):
    dataset, options = kind
    ours, theirs = md.DataLoader(dataset, 4, **options), data.DataLoader(dataset, 4)
    next(iter(ours))
    for loader in (ours, theirs):
        with pytest.raises(ValueError, match="batch_size attribute should not be set"):
            loader.batch_size = 2
        loader.collate_fn, loader.num_workers, loader.batch_sampler.batch_size = reverse, 0, 50
    assert epoch_of(ours) == epoch_of(theirs)
    assert (len(ours), ours.num_workers) == (3, 0)
    assert "calling thread" in ours.explain()


def test_a_subclass_may_wrap_the_batch_sampler_as_timm_does():
    class Repeated:
        def __init__(self, sampler):
            self.sampler = sampler

        def __iter__(self):
            while True:
                yield from self.sampler

    loader = md.DataLoader(range(20), 20, shuffle=True)
    loader._DataLoader__initialized = False
    loader.batch_sampler = Repeated(loader.batch_sampler)
    first, second = (batch.tolist() for batch in itertools.islice(loader, 2))
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second


def test_a_samplers_length_is_never_asked_in_a_pass(kind):
    class Touchy(list):
        def __len__(self):
            raise AssertionError

    dataset, options = kind
    loader = md.DataLoader(dataset, batch_sampler=Touchy([[0], [1, 2]]), **options)
    batches = iter(loader)
    for is_last in (False, True):
        next(batches)
        assert loader.state_dict()["finished"] == is_last


def test_the_seed_comes_from_the_generator_or_else_the_global_one():
    def order(global_seed, own_seed=None):
        torch.manual_seed(global_seed)
        generator = None if own_seed is None else torch.Generator().manual_seed(own_seed)
        return next(iter(md.DataLoader(range(50), 50, True, generator=generator))).tolist()

    assert order(1) == order(1) != order(2)
    assert order(1, 5) == order(2, 5) != order(2, 6)


def test_a_random_sampler_draws_as_it_does_under_torch(kind):
    dataset, options = kind

    def epochs(make, **more):
        generator = torch.Generator().manual_seed(0)
        sampler = data.WeightedRandomSampler(torch.arange(101.0), 30, generator=generator)
        loader = make(dataset, 8, sampler=sampler, **more)
        return epoch_of(loader), epoch_of(loader)

    assert epochs(md.DataLoader, **options) == epochs(data.DataLoader)


def test_an_endless_sampler_goes_on_across_segments(folder, monkeypatch):
    monkeypatch.setattr(user_sampler, "SEGMENT_INDICES", 10)
    dataset = md.open(folder, fields=("image", "__index__"))
    loader = md.DataLoader(dataset, 4, sampler=itertools.cycle(range(7)))
    assert column(itertools.islice(loader, 50), 1) == [i % 7 for i in range(200)]


def test_a_wrong_index_fails_when_its_batch_is_due(folder):
    batches = iter(md.DataLoader(md.open(folder), 2, sampler=[0, 1, 2, 101]))
    assert len(next(batches)[0]) == 2
    with pytest.raises(IndexError, match="101"):
        next(batches)


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}, {"thread_safe": True}], ids=str)
def test_a_python_error_keeps_its_type_and_traceback(options):
    loader = md.DataLoader(Records(), 2, sampler=[0, 1, 2, 77_777, 4], **options)
    batches = iter(loader)
    next(batches)
    with pytest.raises(KeyError) as caught:
        next(batches)
    assert "in __getitem__" in "".join(traceback.format_exception(caught.value))
    assert next(batches)["name"] == ["n4"]
    assert loader.state_dict()["taken"] == 5
    loader.close()


class Whereabouts:
    mark = None

    def __len__(self):
        return 4

    def __getitem__(self, index):
        info = data.get_worker_info()
        place = "process" if info else threading.current_thread().name
        return place, str(self.mark), torch.get_num_threads()


def mark_worker(number):
    data.get_worker_info().dataset.mark = f"worker {number}"


@pytest.mark.parametrize(
    ("options", "place", "mark"),
    [
        ({}, None, "None"),
        ({"num_workers": 1}, "process", "worker 0"),
        ({"num_workers": 1, "persistent_workers": True}, "process", "worker 0"),
        ({"num_workers": 2, "thread_safe": True}, "md-python", "None"),
    ],
)
def test_a_python_dataset_runs_on_threads_only_when_asked(options, place, mark):
    threads = torch.get_num_threads()
    loader = md.DataLoader(Whereabouts(), None, worker_init_fn=mark_worker, **options)
    expected = [place, mark, 1] if place else [threading.current_thread().name, mark, threads]
    assert [list(loader), list(loader)] == [[expected] * 4] * 2
    assert torch.get_num_threads() == threads


def test_a_dataset_that_fetches_several_samples_at_once_is_asked_so():
    class Bulk(Records):
        def __getitems__(self, indices):
            return [-index for index in indices]

    for options in ({}, {"thread_safe": True}):
        assert torch.cat(list(md.DataLoader(Bulk(), 50, **options))).tolist() == list(
            range(0, -101, -1)
        )


def test_the_sampler_works_on_its_own_and_under_either_loader(folder):
    dataset = md.open(folder, fields=("__index__", "__valid__", "image"))

    def sampler():
        return md.LockFreeSampler(dataset, seed=3, rank=3, world_size=4)

    theirs, ours = (
        data.DataLoader(dataset, 8, sampler=sampler()),
        md.DataLoader(dataset, 8, sampler=sampler()),
    )
    first, second = list(theirs), list(theirs)
    assert column(first, 0) != column(second, 0)
    assert column(first, 1) == [True] * 25 + [False]
    assert plain([first, second]) == [epoch_of(ours), epoch_of(ours)]


def test_the_samplers_attributes_can_be_read_and_assigned():
    dataset = range(10)
    sampler = md.LockFreeSampler(dataset, seed=0, rank=2, world_size=3)
    assert (sampler.data_source, sampler.shuffle, sampler.pad) == (dataset, True, True)
    sampler.shuffle, sampler.drop_last = False, True
    assert list(sampler) == [2, 5, 8]
    assert not hasattr(sampler, "anything_else")


@pytest.mark.parametrize("override", [{"seed": 9}, {"rank": 2}, {"world_size": 4}])
def test_a_subclass_of_the_sampler_may_override_its_seed_and_ranks(override):
    ((name, value),) = override.items()
    subclass = type("Own", (md.LockFreeSampler,), {name: property(lambda _: value)})
    dataset, arguments = range(30), {"seed": 0, "rank": 1, "world_size": 3}
    expected = md.LockFreeSampler(dataset, **arguments | override)
    epochs = [list(expected), list(expected)]
    sampler = subclass(dataset, **arguments)
    assert len(sampler) == len(expected)
    assert [list(sampler), list(sampler)] == epochs
    loader = md.DataLoader(dataset, None, sampler=subclass(dataset, **arguments))
    assert [list(loader), list(loader)] == epochs


def test_what_getitems_returns_reaches_collate_fn_untouched():
    class Collating(Records):
        def __getitems__(self, indices):
            return [torch.tensor(indices), "more"]

    arguments = {"batch_size": 32, "collate_fn": reverse}
    ours = md.DataLoader(Collating(), **arguments, num_workers=3, thread_safe=True)
    assert epoch_of(ours) == epoch_of(data.DataLoader(Collating(), **arguments))


def test_a_worker_init_fn_reaches_the_dataset_when_samples_are_replaced():
    options = {"num_workers": 1, "worker_init_fn": mark_worker, "on_error": "replace"}
    assert next(iter(md.DataLoader(Whereabouts(), None, **options)))[1] == "worker 0"


def test_a_given_sampler_of_ours_does_not_silently_override_the_ranks():
    dataset = [1, 2]
    with pytest.raises(ValueError, match="to the LockFreeSampler"):
        md.DataLoader(dataset, sampler=md.LockFreeSampler(dataset), distributed=True)


def test_a_batch_can_be_detached_in_place(folder):
    images, _ = next(iter(md.DataLoader(md.open(folder), 2)))
    assert images.detach_() is images
