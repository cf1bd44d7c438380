import pytest
import torch

from minimal_dataset.tools.batches import batch_bytes, batch_length

IMAGES = torch.zeros(5, 3, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("batch", "size"),
    [
        ([IMAGES, torch.arange(5)], 55),
        ([[IMAGES, IMAGES], list("abcde")], 30),
        ([{"query": IMAGES, "keys": [IMAGES, IMAGES]}], 45),
        ([[None, *"abcd"]], 0),
    ],
)
def test_a_batch_is_measured_whatever_its_shape(batch, size):
    assert (batch_length(batch), batch_bytes(batch)) == (5, size)
