import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision
from torchvision import transforms as V1

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.loading import (
    column,
    cropping,
    epoch_of,
    jpeg,
    open_cropped,
    plain,
    start_python,
)

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def evaluation(library):
    steps = [library.Resize(256), library.CenterCrop(224), library.ToTensor()]
    return library.Compose([*steps, library.Normalize(MEAN, STD)])


def test_the_photos_come_out_as_torchvisions_from_a_folder_and_from_parquet(shared_data, tmp_path):
    theirs = torchvision.datasets.ImageFolder(shared_data / "photos", evaluation(V1))
    images = [{"bytes": open(path, "rb").read(), "path": path} for path, _ in theirs.samples]  # noqa: SIM115
    pq.write_table(
        pa.table({"image": images, "label": theirs.targets}), tmp_path / "photos.parquet"
    )
    folder = md.ImageFolder(shared_data / "photos", evaluation(T))
    parquet = md.ParquetDataset(tmp_path / "photos.parquet", evaluation(T))
    loaders = [
        torch.utils.data.DataLoader(theirs, 64),
        *(md.DataLoader(d, 64) for d in (folder, parquet)),
    ]
    for (expected, labels), *ours in zip(*loaders, strict=True):
        for batch in ours:
            levels = (batch[0] - expected).abs() * torch.tensor(STD).view(3, 1, 1) * 255
            assert levels.max() < 1.001
            assert levels.mean() < 0.05
            assert torch.equal(batch[1], labels)


def test_workers_and_prefetch_never_change_a_batch(shuffled):
    source, options = shuffled
    runs = []
    for workers, prefetch in [(0, None), (1, 1), (2, None), (32, 7)]:
        loader = md.DataLoader(
            open_cropped(source), 16, num_workers=workers, prefetch_factor=prefetch, **options
        )
        runs.append([epoch_of(loader), epoch_of(loader)])
    assert runs[1:] == runs[:1] * 3
    assert runs[0][0] != runs[0][1]


def test_every_cpu_tier_gives_the_same_bytes(shared_data):
    program = """
        import hashlib, os, sys, torch, minimal_dataset as md
        from minimal_dataset import _core, transforms as T
        steps = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor(),
                 T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
        for tier in ("c", "avx2", "avx512"):
            if os.fork():  # the tier is chosen once in a process
                assert os.wait()[1] == 0
                continue
            os.environ["MD_CPU"], digest = tier, hashlib.sha256()
            dataset = md.open(sys.argv[1], T.Compose(steps))
            for images, _ in md.DataLoader(dataset, 50, shuffle=True, seed=0):
                digest.update(images.numpy())
            print(_core.cpu_name(), digest.hexdigest(), flush=True)
            os._exit(0)
    """
    environment = {name: value for name, value in os.environ.items() if name != "MD_CPU"}
    output, _ = start_python(program, shared_data / "photos", env=environment).communicate()
    tiers, digests = zip(*(line.split() for line in output.splitlines()), strict=True)
    assert len(tiers) == 3
    assert tiers[0] == "c"
    assert len(set(digests)) == 1


def test_a_shuffle_keeps_each_image_with_its_label(shuffled):
    source, options = shuffled
    dataset = md.open(source, fields=("image", "label", "__index__"))
    batches = list(md.DataLoader(dataset, 16, **options))
    assert sorted(column(batches, 2)) == list(range(101)) != column(batches, 2)
    for images, labels, indices in batches:
        for image, label, index in zip(images, labels, indices.tolist(), strict=True):
            assert torch.equal(image, dataset[index][0])
            assert label == index * 3 // 101


def test_order_and_crops_are_pinned(folder):
    """Saved states rest on these. A change needs a new order version."""
    images, indices, _ = next(iter(md.DataLoader(open_cropped(folder), 8, shuffle=True, seed=1)))
    assert indices.tolist() == [17, 87, 7, 12, 63, 21, 91, 3]
    # Loosely, since the images themselves come from whichever JPEG encoder Pillow has.
    assert images[:, 0, 0, 0].tolist() == pytest.approx(
        [0.56, 0.68, 0.4, 0.8, 0.46, 0.73, 0.79, 0.72], abs=0.02
    )


def test_channels_last_holds_the_same_values(folder):
    dataset = open_cropped(folder)
    usual = md.DataLoader(dataset, 16, seed=0)
    loader = md.DataLoader(dataset, 16, seed=0, memory_format=torch.channels_last)
    batches = list(loader)
    assert all(batch[0].is_contiguous(memory_format=torch.channels_last) for batch in batches)
    assert plain(batches) == epoch_of(usual)
    assert next(iter(usual))[0].is_contiguous()


def test_kept_batches_and_slices_stay_intact(folder):
    dataset = md.open(folder, image_size=(64, 64))  # large enough for their memory to be reused
    expected = [images.clone() for images, _ in md.DataLoader(dataset, 4)]
    loader = md.DataLoader(dataset, 4)
    whole = list(loader)
    corners = [images[1:, 0, :2] for images, _ in loader]
    for images, _ in loader:
        images.zero_()
    loader.close()
    del loader
    for clone, (images, _), corner in zip(expected, whole, corners, strict=True):
        assert torch.equal(images, clone)
        assert torch.equal(corner, clone[1:, 0, :2])


def test_crops_differ_by_sample_rank_and_epoch(tmp_path):
    pq.write_table(pa.table({"image": [jpeg(0, (400, 300))] * 64}), tmp_path / "same.parquet")
    dataset = md.open(tmp_path / "same.parquet", cropping())
    for order in ({"rank": 0, "world_size": 2}, {"sampler": [5] * 32, "world_size": 2}):
        crops = set()
        for rank in range(2):
            loader = md.DataLoader(dataset, 8, seed=0, **{**order, "rank": rank})
            for _ in range(2):
                crops |= {image.numpy().tobytes() for (images,) in loader for image in images}
        assert len(crops) == 128


def test_images_of_different_sizes_say_what_to_do(tmp_path):
    images = [jpeg(0, (10, 20)), jpeg(1, (30, 20))]
    pq.write_table(pa.table({"image": images}), tmp_path / "mixed.parquet")
    dataset = md.open(tmp_path / "mixed.parquet")
    with pytest.raises(RuntimeError, match=r"\[3, 20, 10\].*\[3, 20, 30\].*image_size="):
        next(iter(md.DataLoader(dataset, 2)))
    samples = next(iter(md.DataLoader(dataset, 2, collate_fn=list)))
    assert [image.shape[2] for (image,) in samples] == [10, 30]


def test_numbers_batch_to_tensors_and_text_to_lists(tmp_path):
    columns = {
        "small": pa.array([1, -1], pa.int8()),
        "real": pa.array([0.5, 1.5], pa.float32()),
        "flag": [True, False],
        "tokens": pa.array([[1, 2], [3, 4]], pa.list_(pa.int32())),
        "text": ["a", "é"],
        "blob": [b"", b"\0"],
    }
    pq.write_table(pa.table(columns), tmp_path / "kinds.parquet")
    dataset = md.open(tmp_path / "kinds.parquet")
    tensors = [
        torch.tensor([1, -1]),
        torch.tensor([0.5, 1.5]),
        torch.tensor([True, False]),
        torch.tensor([[1, 2], [3, 4]], dtype=torch.int32),
    ]
    assert epoch_of(md.DataLoader(dataset, 2)) == [[*plain(tensors), ["a", "é"], [b"", b"\0"]]]
    assert plain(next(iter(torch.utils.data.DataLoader(dataset, 2)))[:4]) == plain(tensors)
