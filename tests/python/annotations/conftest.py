import pytest

from support.annotated import Coco


@pytest.fixture(scope="session")
def coco(tmp_path_factory):
    return Coco(tmp_path_factory.mktemp("coco"))


@pytest.fixture
def own_coco(tmp_path):
    """One that a test may change."""
    return Coco(tmp_path / "coco", count=4)
