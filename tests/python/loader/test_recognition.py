import pytest
import torch
from PIL import Image, ImageFile, ImageOps
from torch.utils import data
from torchvision import datasets
from torchvision import transforms as V1
from torchvision.transforms import v2 as V2

import minimal_dataset as md
from minimal_dataset._data.resolve import Resolver
from support.loading import column, epoch_of, write_wide_rows


def stock(folder, **options):
    transform = V1.Compose([V1.CenterCrop(16), V1.ToTensor()])
    return datasets.ImageFolder(folder, **{"transform": transform, **options})


def check(dataset, in_python=None, **arguments):
    """The batches are torch's, and explain() names what runs in Python, if anything."""
    loader = md.DataLoader(dataset, 16, **arguments)
    assert epoch_of(loader) == epoch_of(data.DataLoader(dataset, 16, **arguments))
    lines = [line for line in loader.explain().splitlines() if line.startswith("In Python")]
    assert any(in_python in line for line in lines) if in_python else lines == []
    return loader


def test_torchvisions_classes_run_in_c(folder):
    loader = check(stock(folder))
    assert loader.metrics.summary()["stages"]["decode"]["count"] == 101
    check(stock(folder, transform=V2.Compose([V2.ToImage(), V2.ToDtype(torch.float32, True)])))


def test_subsets_splits_and_concatenations_run_in_c(folder, blocks):
    ours = md.open(
        blocks, V1.Compose([V1.Resize((16, 16), V1.InterpolationMode.NEAREST), V1.ToTensor()])
    )
    train, _ = data.random_split(stock(folder), [0.7, 0.3])
    mixed = data.ConcatDataset([train, ours, data.Subset(ours, torch.tensor([5, -1, 5]))])
    for dataset in (train, stock(folder) + ours, mixed, data.Subset(mixed, range(60, 175, 3))):
        check(dataset)
    assert list(md.DataLoader(data.Subset(ours, []))) == []
    with pytest.raises(IndexError, match="Subset"):
        md.DataLoader(data.Subset(ours, [101]))


def test_a_split_keeps_the_block_order(tmp_path):
    path = write_wide_rows(tmp_path / "a.parquet", [0] * 8192, 16384, 256)
    part, _ = data.random_split(md.open(path, fields=("id", "blob")), [0.8, 0.2])
    loader = md.DataLoader(part, 64, shuffle=True, memory_budget=32 << 20)
    assert sorted(column(loader, 0)) == sorted(part.indices)
    assert loader.metrics.summary()["storage"]["bytes"] < 1.1 * path.stat().st_size


@pytest.mark.parametrize("make", [datasets.ImageFolder, md.ImageFolder])
def test_samples_and_transform_are_read_as_they_stand_at_iter(folder, make):
    dataset = make(folder, V1.PILToTensor())
    loader = check(dataset)
    dataset.samples = dataset.samples[::7]
    dataset.samples[0] = (dataset.samples[3][0], 42)
    dataset.transform = V1.Compose([V1.CenterCrop(4), V1.ToTensor()])
    assert len(loader) == 1
    assert epoch_of(loader) == epoch_of(data.DataLoader(dataset, 16))
    assert column(loader, 1)[0] == 42
    dataset.samples[1] = (dataset.samples[1][0], 0.5)
    dataset.samples[:] = dataset.samples[1:2]
    check(dataset, "integer")


def grey(path):
    return Image.open(path).convert("L")


def test_what_is_not_the_plain_thing_runs_in_python(folder, monkeypatch):
    class Theirs(datasets.ImageFolder):
        pass

    class Ours(md.ImageFolder):
        def __getitem__(self, index):
            return super().__getitem__(index)[0], index

    class Doubled(data.Subset):
        def __getitem__(self, index):
            return 2 * index

        def __getitems__(self, indices):
            return [2 * index for index in indices]

    check(Theirs(folder, V1.ToTensor()), "subclass")
    check(Ours(folder), "subclass")
    check(Doubled(stock(folder), [1, 2]), "Doubled")
    check(stock(folder, loader=grey), "loader")
    check(md.ImageFolder(folder, V1.ToTensor(), loader=grey), "loader")
    check(stock(folder) + stock(folder, target_transform=abs), "different Python steps")
    check(stock(folder, transform=None), "Pillow", collate_fn=lambda batch: batch[0][0].size)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    check(stock(folder), "truncated")


@pytest.mark.parametrize("workers", [0, 2])
def test_python_steps_follow_those_in_c(folder, workers):
    def rotate(image):
        return image.rotate(90)

    transform = V1.Compose([V1.CenterCrop(16), rotate, V1.ToTensor()])
    loader = check(stock(folder, transform=transform), "rotate, ToTensor", num_workers=workers)
    assert "decode, CenterCrop" in loader.explain()
    check(
        stock(folder, target_transform=lambda y: {"y": y}), "target_transform", num_workers=workers
    )
    pair = V1.Compose([V1.ToTensor(), lambda image: [image, -image]])
    check(stock(folder, transform=pair), "<lambda>", num_workers=workers)


def test_a_python_steps_error_is_the_users_own_in_either_mode(folder):
    def broken(image):
        raise ZeroDivisionError

    for on_error in ("raise", "replace"):
        with pytest.raises(ZeroDivisionError) as caught:
            list(md.DataLoader(md.open(folder, broken), 4, on_error=on_error))
        assert caught.traceback[-1].name == "broken"


def test_a_first_step_in_python_sees_the_images_metadata(tmp_path):
    (tmp_path / "class").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation
    Image.linear_gradient("L").resize((8, 4)).save(tmp_path / "class/turned.jpg", exif=exif)
    transform = V1.Compose([ImageOps.exif_transpose, V1.ToTensor()])
    for options in ({}, {"collate_fn": list}):
        check(stock(tmp_path, transform=transform), "exif_transpose", **options)
    image, label = md.open(tmp_path, transform)[0]
    assert (image.shape, label) == ((3, 8, 4), 0)


def test_a_patched_torchvision_runs_in_python(folder, monkeypatch):
    monkeypatch.setattr(datasets.folder, "pil_loader", grey)
    check(stock(folder), "replaced")


def test_padding_is_marked_through_subsets_that_run_in_python(folder):
    fields = ("label", "__valid__", "image")
    parts = [md.open(folder, fields=fields, target_transform=step) for step in (None, abs)]
    dataset = data.Subset(data.ConcatDataset(parts), range(1, 202, 2))
    loaders = [md.DataLoader(dataset, 8, rank=rank, world_size=4) for rank in range(4)]
    assert "different Python steps" in loaders[0].explain()
    flags = [flag for loader in loaders for flag in column(loader, 1)]
    assert (len(flags), sum(flags)) == (104, 101)


def test_the_resolver_lists_members_and_gives_a_reason_until_it_is_gone(folder):
    first, second = md.open(folder), md.open(folder, target_transform=str)
    resolver = Resolver(data.Subset(data.ConcatDataset([first, second]), [0, 150]))
    assert resolver.native is None
    assert resolver.python_reason == "its parts have different Python steps"
    first.target_transform = str
    resolver.resolve(shows_samples=False)
    assert (resolver.members, resolver.python_reason) == ([first, second], "")
    assert resolver.native.python_columns == [1]
