import collections
import ctypes
import dataclasses
import functools
import threading
import time
import weakref
from unittest import mock

import pytest
import torch
from PIL import Image

import minimal_dataset as md
from minimal_dataset import transforms as T
from minimal_dataset._loading.engines import device, pinning
from support.loading import jpeg, needs_gpu, plain

Pair = collections.namedtuple("Pair", "image name")


@dataclasses.dataclass(frozen=True)
class Boxed:
    label: torch.Tensor


def test_device_reaches_every_tensor_and_keeps_the_containers(folder):
    def collate(samples):
        images, labels = torch.utils.data.default_collate(samples)
        return {"pair": Pair(images, "text"), "boxed": [Boxed(labels)], "count": 3}

    batch = next(iter(md.DataLoader(md.open(folder), 4, collate_fn=collate, device="meta")))
    assert (batch["pair"].image.device.type, batch["pair"].name) == ("meta", "text")
    assert batch["boxed"][0].label.device.type == "meta"
    assert batch["count"] == 3


@needs_gpu
@pytest.mark.parametrize(
    "collate_fn", [None, lambda samples: torch.utils.data.default_collate(samples)]
)
def test_pinned_batches_dropped_while_their_copies_are_queued(folder, collate_fn):
    dataset = md.open(folder, image_size=(128, 128))
    expected = [images for images, _ in md.DataLoader(dataset, 4)]
    copies = []
    torch.cuda._sleep(1_000_000_000)  # holds every copy back
    for images, labels in md.DataLoader(dataset, 4, pin_memory=True, collate_fn=collate_fn):
        assert images.is_pinned()
        assert labels.is_pinned()
        copies.append(images.to("cuda", non_blocking=True))
    assert all(map(torch.equal, expected, (copy.cpu() for copy in copies)))


@needs_gpu
def test_batches_on_the_gpu_stay_intact_while_slow_kernels_read_them(folder):
    dataset = md.open(folder, image_size=(128, 128))
    expected = list(md.DataLoader(dataset, 4))
    loader = md.DataLoader(dataset, 4, device="cuda", memory_format=torch.channels_last)
    clones = []
    for step, (images, labels) in enumerate(loader, 1):
        assert images.is_cuda
        assert images.is_contiguous(memory_format=torch.channels_last)
        assert loader.state_dict()["batches"] == step
        torch.cuda._sleep(20_000_000)
        clones.append([images.clone(), labels.clone()])
    assert plain(clones) == plain(expected)


@needs_gpu
@pytest.mark.parametrize("pin_memory", [False, True])
@pytest.mark.parametrize("options", [{}, {"persistent_workers": True}, {"thread_safe": True}])
def test_a_python_dataset_reaches_a_busy_gpu_intact(pin_memory, options):
    """Workers reuse their memory, and are forked while CUDA is in use."""
    images = torch.rand(96, 3, 128, 128)
    options = {"num_workers": 2, "pin_memory": pin_memory, "device": "cuda", **options}
    loader = md.DataLoader(list(images), 4, **options)
    for _ in range(3):
        with torch.cuda.stream(device._side_stream(torch.cuda.current_device())):
            torch.cuda._sleep(500_000_000)
        assert torch.equal(torch.cat(list(loader)).cpu(), images)


def test_an_object_with_its_own_to_is_asked_and_a_failed_copy_is_tried_again():
    failures = [torch.OutOfMemoryError()]

    class Own:
        def __init__(self, samples):
            self.samples = samples

        def to(self, device):
            if self.samples == [2, 3] and failures:
                raise failures.pop()
            return self.samples, device.type

    batches = iter(md.DataLoader(range(4), 2, collate_fn=Own, device="meta"))
    assert next(batches) == ([0, 1], "meta")
    with pytest.raises(torch.OutOfMemoryError):
        next(batches)
    assert list(batches) == [([2, 3], "meta")]


class HostAllocator:
    """Like torch's for pinned memory: it rounds up to a power of two, and frees nothing."""

    def __init__(self):
        self.total, self.spare, self.live = 0, collections.Counter(), {}

    def allocate(self, size):
        block = 1 << (size - 1).bit_length()
        self.total += block * (self.spare[block] == 0 and block > 1024)  # labels aside
        self.spare[block] = max(self.spare[block] - 1, 0)
        memory = (ctypes.c_char * size)()
        self.live[address := ctypes.addressof(memory)] = block
        weakref.finalize(memory, lambda: self.spare.update([self.live.pop(address)]))
        return torch.frombuffer(memory, dtype=torch.uint8)

    def pin(self, tensor):
        if tensor.data_ptr() in self.live:
            return tensor
        return self.allocate(tensor.nbytes).view(tensor.dtype).view(tensor.shape).copy_(tensor)


@pytest.fixture
def pinned(monkeypatch):
    allocator = HostAllocator()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(pinning, "allocate", allocator.allocate)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: allocator.pin(tensor))
    return allocator


@pytest.mark.parametrize("varied", ["images", "batches", "epochs"])
def test_pinned_memory_stays_within_a_few_batches_whatever_their_shapes(tmp_path, pinned, varied):
    (tmp_path / "a").mkdir()
    for i in range(120):
        (tmp_path / f"a/{i}.jpg").write_bytes(jpeg(i, (100 + i, 64)))
    dataset = md.open(tmp_path, None if varied == "images" else T.Resize((64, 64)))
    sizes = {"batch_sampler": [range(20 + i * 7 % 44) for i in range(60)]}
    options = sizes if varied == "batches" else {}
    loader, plain_loader = (
        md.DataLoader(dataset, num_workers=2, pin_memory=pins, **options) for pins in (True, False)
    )
    largest = 0
    for epoch in range(3):
        if varied == "epochs":
            dataset.transform = T.Resize((64, 40 + 12 * epoch))
        for (images, _), (expected, _) in zip(loader, plain_loader, strict=True):
            assert images.data_ptr() in pinned.live
            assert torch.equal(images, expected)
            largest = max(largest, 1 << (images.nbytes - 1).bit_length())
    assert pinned.total <= (12 if varied == "epochs" else 8) * largest


def test_the_memory_of_a_pass_that_was_slow_to_stop_is_freed_later(tmp_path, pinned, monkeypatch):
    stuck, go_on = threading.Event(), threading.Event()
    (tmp_path / "a").mkdir()
    for i in range(12):
        Image.new("RGB", (64, 64)).save(tmp_path / f"a/{i:02}.{'bmp' if i == 7 else 'png'}")

    def slow_open(*arguments, open=Image.open, **options):
        stuck.set()
        go_on.wait()
        return open(*arguments, **options)

    monkeypatch.setattr(Image, "open", slow_open)
    batches = iter(md.DataLoader(md.open(tmp_path), pin_memory=True))
    for _ in range(6):
        next(batches)
    stuck.wait()
    del batches
    assert pinned.live  # a worker may yet write to it
    go_on.set()
    deadline = time.monotonic() + 60
    while pinned.live and time.monotonic() < deadline:
        list(md.DataLoader(md.open(tmp_path, max_samples=1)))
    assert not pinned.live


def test_every_pass_and_loader_copies_on_one_stream(pinned, monkeypatch):
    cuda = mock.MagicMock(spec=torch.cuda)
    cuda.current_device.return_value = 0
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(device, "_side_stream", functools.cache(device._side_stream.__wrapped__))
    for name in ("cuda", "cuda:0", "cuda:1"):
        loader = md.DataLoader(["a", "b"], device=name)
        assert [list(loader) for _ in range(3)] == [[["a"], ["b"]]] * 3
    assert [call.args[0].index for call in cuda.Stream.call_args_list] == [0, 1]


def test_a_gpu_whose_driver_is_too_old_is_no_gpu(folder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", is_available := mock.Mock(return_value=False))
    pinning_loader = md.DataLoader(md.open(folder), 64, pin_memory=True)
    copying_loader = md.DataLoader(md.open(folder), 64, device="cuda")
    is_available.assert_not_called()  # which would keep ranks that are forked later from CUDA
    with pytest.warns(md.DataWarning, match="no GPU"):
        assert len(list(pinning_loader)) == 2
    with pytest.raises(ValueError, match="needs a GPU"):
        list(copying_loader)
