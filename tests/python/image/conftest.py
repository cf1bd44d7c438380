import random

import pytest
import torch

from support import pictures


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    """On small images, torch's threads cost far more than they save."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.default_generator.manual_seed(0)
    random.seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=pictures.LIBRARIES)
def library(request):
    return pictures.LIBRARIES[request.param]


@pytest.fixture(params=pictures.FORMS)
def form(request):
    return request.param


@pytest.fixture(scope="session")
def picture():
    return pictures.draw()


@pytest.fixture(scope="session")
def png(picture):
    return pictures.encode(picture)


@pytest.fixture(scope="session")
def photos(shared_data):
    paths = sorted((shared_data / "photos").glob("*/*"))
    assert paths
    return [path.read_bytes() for path in paths]


@pytest.fixture
def results(library, form, picture, png):
    """From a function that makes a step of any library: what we give, each way, and torchvision."""

    def run(make):
        transform = pictures.on_form(library, form, make(library))
        ways = [pictures.in_c(transform)(png)]
        if library is pictures.ours:
            ways.append(pictures.to_tensor(transform(picture)))
        reference = pictures.reference_for(library)
        return ways, pictures.on_form(reference, form, make(reference))(picture)

    return run
