import pytest

from support.loading import write_blocks, write_folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("folder"), 101)


@pytest.fixture(scope="session")
def blocks(tmp_path_factory):
    return write_blocks(tmp_path_factory.mktemp("blocks") / "data.parquet", 101)


@pytest.fixture(params=["exact", "window"])
def shuffled(request, folder, blocks):
    """A source of 101 samples, and the loader's arguments for one of the two shuffles."""
    if request.param == "exact":
        return folder, {"shuffle": True, "seed": 7}
    return blocks, {"shuffle": True, "seed": 7, "shuffle_window": 1 << 30}
