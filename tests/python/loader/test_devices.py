import collections
import dataclasses

import pytest
import torch

import minimal_dataset as md
from support.loading import plain

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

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
