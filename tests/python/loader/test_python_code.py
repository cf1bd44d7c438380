"""Where the user's Python runs, what it draws, and what becomes of its errors."""

import collections
import os
import random
import threading
import traceback

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torch.utils import data
from torchvision import transforms as tv

import minimal_dataset as md
from support.loading import column, epoch_of, open_cropped, plain

PLACES = [{}, {"num_workers": 0}, {"num_workers": 2}, {"num_workers": 2, "thread_safe": True}]
everywhere = pytest.mark.parametrize("options", PLACES, ids=str)


def whereabouts(_):
    return f"{os.getpid()} {threading.current_thread().name}"


def draws():
    return torch.rand(1).item(), random.random(), np.random.rand()


def noisy(image):
    return image + sum(draws())


def noisy_collate(samples):
    return data.default_collate(samples), torch.tensor(draws())


class Noise(data.Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return torch.tensor(draws()), index


@pytest.mark.parametrize("hook", ["transform", "target_transform", "collate_fn"])
@everywhere
def test_python_runs_where_it_would_under_torch_unless_it_is_thread_safe(folder, hook, options):
    if hook == "collate_fn":
        loader = md.DataLoader(md.open(folder), 8, collate_fn=whereabouts, **options)
        places = set(loader)
    else:
        loader = md.DataLoader(md.open(folder, **{hook: whereabouts}), 8, **options)
        places = {place for batch in loader for place in batch[hook != "transform"]}
    if options.get("thread_safe"):
        assert places == {f"{os.getpid()} md-python"}
    elif options.get("num_workers"):
        assert len(places) == 2
        assert not any(place.startswith(f"{os.getpid()} ") for place in places)
        assert "worker processes" in loader.explain()
    else:
        assert places == {whereabouts(None)}


@pytest.mark.parametrize("workers", [None, 2])
def test_a_lookup_by_seek_and_read_gives_every_label(tmp_path, workers):
    (tmp_path / "rows").write_bytes(b"".join(b"%-4096d" % i for i in range(2048)))
    with md.Writer(tmp_path / "data") as writer:
        for row in range(2048):
            writer.write({"label": row})
    files = []

    def look_up(row):
        files[:] = files or [(tmp_path / "rows").open("rb", buffering=0)]
        files[0].seek(row * 4096)
        return int(files[0].read(4096) or -1)

    dataset = md.open(tmp_path / "data", target_transform=look_up)
    assert column(md.DataLoader(dataset, 64, num_workers=workers), 0) == list(range(2048))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_get_the_cores_own_crops_and_a_block_shuffle(blocks, context):
    dataset = open_cropped(blocks)
    options = {"shuffle": True, "seed": 1, "shuffle_window": 1 << 30}
    expected = epoch_of(md.DataLoader(dataset, 16, **options))
    dataset.transform.transforms.append(torch.clone)
    loader = md.DataLoader(dataset, 16, num_workers=1, multiprocessing_context=context, **options)
    assert epoch_of(loader) == expected


def test_a_worker_knows_the_dataset_and_persists_until_the_steps_change(folder):
    def describe(_):
        info = data.get_worker_info()
        return f"{os.getpid()} {info.dataset is dataset} {info.dataset.mark}"

    def mark(number):
        data.get_worker_info().dataset.mark = number

    dataset = md.open(folder, target_transform=describe)
    loader = md.DataLoader(dataset, 50, num_workers=1, worker_init_fn=mark, persistent_workers=True)
    stale = iter(loader)
    next(stale)
    (said,) = {text for _ in range(2) for _, texts in loader for text in texts}
    assert said.endswith(" True 0")
    with pytest.raises(RuntimeError, match="later pass"):
        next(stale)
    dataset.target_transform = str
    assert next(iter(loader))[1][0] == "0"


@pytest.mark.parametrize("sampler", [None, [5, 5, 3, 9, 1, 0, 7] * 3])
@pytest.mark.parametrize("kind", ["steps", "python"])
def test_a_seed_repeats_python_and_leaves_the_loop_alone(folder, kind, sampler):
    dataset = Noise()
    if kind == "steps":
        dataset = md.open(folder, tv.Compose([tv.Resize(2), tv.ToTensor(), noisy]), max_samples=24)

    def make(seed=3, **options):
        return md.DataLoader(
            dataset, 4, sampler=sampler, collate_fn=noisy_collate, seed=seed, **options
        )

    def seed_loop():
        torch.manual_seed(0), random.seed(0), np.random.seed(0)

    def run(loader):
        seed_loop()
        return [(plain(batch), draws()) for _ in range(2) for batch in loader]

    first = run(make())
    assert first == run(make(num_workers=0)) == run(make(num_workers=2)) != run(make(seed=4))
    seed_loop()
    assert [own for _, own in first] == [draws() for _ in first]
    noise = [value for (_, (_, _, values)), _ in first for value in values]
    assert len({round(value, 6) for value in noise}) == len(noise)

    stopped, resumed = make(), make(num_workers=1)
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert epoch_of(resumed) == [batch for batch, _ in first[1:6]]


def test_a_seed_gives_each_sample_epoch_and_rank_its_own_draws():
    loaders = [md.DataLoader(Noise(), 4, seed=0, rank=rank, world_size=2) for rank in range(2)]
    values = [v for loader in loaders * 2 for noise, _ in loader for v in noise.flatten().tolist()]
    assert len(set(values)) == len(values) == 2 * 24 * 3


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", ["steps", "python"])
def test_without_a_seed_python_draws_what_it_does_under_torch(folder, kind, workers):
    dataset = Noise()
    if kind == "steps":
        dataset = torchvision.datasets.ImageFolder(folder, tv.Compose([tv.ToTensor(), noisy]))

    def run(make):
        loader = make(dataset, 8, sampler=data.RandomSampler(range(24)), num_workers=workers)
        torch.manual_seed(0), random.seed(0), np.random.seed(0)
        return epoch_of(loader), epoch_of(loader), draws()

    assert run(md.DataLoader) == run(data.DataLoader)


def flipped_by(draw):
    return lambda image: image.transpose(Image.FLIP_LEFT_RIGHT) if draw() < 0.5 else image


@pytest.mark.parametrize("options", [*PLACES, {"seed": 0}, None], ids=str)
def test_the_images_of_a_sample_get_the_same_draws_in_python(tmp_path, options):
    noise = Image.frombytes("RGB", (8, 8), random.Random(0).randbytes(192))
    with md.Writer(tmp_path / "pairs") as writer:
        for _ in range(64):
            writer.write({"left": noise, "label": 0, "right": noise})
    steps = [flipped_by(random.random), tv.RandomCrop(6), flipped_by(np.random.rand)]
    own = torch.Generator()
    steps += map(flipped_by, (random.Random(0).random, np.random.default_rng(0).random))
    steps += [flipped_by(lambda: torch.rand((), generator=own)), tv.ToTensor()]
    dataset = md.open(
        tmp_path / "pairs",
        tv.Compose([tv.RandomVerticalFlip(), *steps]),
        fields=["left", "label", "right"],
        target_transform=lambda _: random.random(),
    )
    if options is None:
        left, _, right = data.default_collate(list(dataset))
    else:
        left, _, right = next(iter(md.DataLoader(dataset, 64, **options)))
    assert torch.equal(left, right)
    assert len(left.unique(dim=0)) > 16


@everywhere
@pytest.mark.parametrize("on_error", ["raise", "replace"])
@pytest.mark.parametrize("hook", ["dataset", "step", "collate_fn"])
def test_failing_storage_under_python_loses_no_batch(folder, tmp_path, hook, on_error, options):
    def fail_twice(index):
        for attempt in range(2 * (index == 40)):
            if not (marker := tmp_path / str(attempt)).exists():
                marker.touch()
                raise md.StorageError("a passing fault")
        return index

    class Wrapper(data.Subset):
        __getitems__ = None

        def __getitem__(self, index):
            return self.dataset[fail_twice(index)]

    def collate(samples):
        return data.default_collate([(x.add_(1), fail_twice(i)) for x, i in samples])

    steps = tv.Compose([tv.PILToTensor(), lambda image: image.add_(1)])
    dataset = md.open(folder, steps, fields=["image", "label"], labels=list(range(101)))
    expected, arguments = epoch_of(md.DataLoader(dataset, 16)), {}
    if hook == "dataset":
        dataset = Wrapper(dataset, range(101))
    elif hook == "step":
        dataset.target_transform = fail_twice
    else:
        dataset.transform, arguments = None, {"collate_fn": collate}
    loader = md.DataLoader(dataset, 16, on_error=on_error, **arguments, **options)
    batches = iter(loader)
    seen = [next(batches), next(batches)]
    for _ in range(2):
        with pytest.raises(md.StorageError, match="passing"):
            next(batches)
        assert loader.state_dict()["batches"] == 2
    assert plain([*seen, *batches]) == expected


def test_ctrl_c_in_a_step_loses_no_batch(folder):
    interrupts = [KeyboardInterrupt]

    def step(label):
        if interrupts:
            raise interrupts.pop()
        return label

    batches = iter(md.DataLoader(md.open(folder, target_transform=step), 50))
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert [len(labels) for _, labels in batches] == [50, 50, 1]


@pytest.mark.parametrize("options", [*PLACES, None], ids=str)
def test_an_error_in_a_step_keeps_its_type_and_names_its_sample(folder, options):
    known = {i: i for i in range(101) if i != 70}
    dataset = md.open(folder, labels=list(range(101)), target_transform=known.__getitem__)
    nested = data.Subset(data.ConcatDataset([data.Subset(dataset, [1]), dataset]), [0, 9, 71, 2])
    with pytest.raises(KeyError) as caught:
        list(nested if options is None else md.DataLoader(nested, 2, **options))
    text = "".join(traceback.format_exception(caught.value))
    assert f"{folder}/class2/0070.jpg: sample 70 (class2/0070.jpg)" in text


@everywhere
def test_an_error_in_a_dataset_or_in_collation_names_its_samples(options):
    with pytest.raises(KeyError, match="sample 7 of dict"):
        list(md.DataLoader({3: 0}, sampler=[3, 7], **options))
    with pytest.raises(TypeError, match=r"samples \[2, 3\]"):
        list(md.DataLoader([0, 1, None, None], 2, **options))


@everywhere
def test_a_stop_iteration_does_not_end_the_epoch(folder, options):
    def stop(_):
        raise StopIteration

    for dataset, collate in ((md.open(folder, target_transform=stop), None), (range(9), stop)):
        with pytest.raises(RuntimeError, match=r"raised StopIteration.*sample"):
            list(md.DataLoader(dataset, collate_fn=collate, **options))


@everywhere
def test_a_python_datasets_replacements_come_from_the_sampler(options):
    dataset = {i: i for i in range(100) if i % 10}
    loader = md.DataLoader(dataset, 1, sampler=range(50), on_error="replace", **options)
    with pytest.warns(md.DataWarning, match="replaced"):
        assert set(torch.cat(list(loader)).tolist()) == {i for i in range(50) if i % 10}


def test_threads_that_share_an_iterator_get_each_sample_once(folder):
    for _ in range(20):
        batches, counts = iter(md.DataLoader(open_cropped(folder), 2)), []
        threads = [
            threading.Thread(target=lambda b=batches, c=counts: c.extend(column(b, 1)))
            for _ in range(3)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert collections.Counter(counts) == collections.Counter(range(101))
