import pytest

import minimal_dataset as md
from support.profiling import write_noise


@pytest.fixture(scope="session")
def small_images(tmp_path_factory):
    return write_noise(tmp_path_factory.mktemp("small"), 64)


@pytest.fixture
def dataset(small_images):
    return md.open(small_images)
