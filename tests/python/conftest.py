import gc
import os
import signal
import sys
from pathlib import Path

import pytest

# Whatever a test forgets to set, nothing leaves this machine: port 9 of loopback refuses.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    HF_ENDPOINT="http://127.0.0.1:9",
    HF_HUB_OFFLINE="1",
    STORAGE_EMULATOR_HOST="http://127.0.0.1:9",
    FSSPEC_GS_TOKEN="anon",
    NO_GCE_CHECK="true",
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",  # which would call an API that emulators lack
)
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # torch's threads would spin on other tests' cores
# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or each collection would visit all that the tests have imported


@pytest.fixture(scope="session")
def shared_data():
    """Real files from elsewhere, which are not part of the project."""
    folder = os.environ.get("MD_TEST_DATA")
    if not folder:
        pytest.skip("MD_TEST_DATA does not name the folder of real test files")
    return Path(folder).resolve(strict=True)


@pytest.fixture
def oldest_pillow():
    """The environment for a process that imports it."""
    folder = Path(sys.prefix, "oldest-pillow")
    if not (folder.exists() or os.environ.get("MD_REQUIRE_SERVERS")):
        pytest.skip("`make test` installs the oldest Pillow, where it has a wheel")
    path = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
    return os.environ | {"PYTHONPATH": path}


@pytest.fixture(autouse=True)
def _no_classes_of_other_tests():
    """A dataset that waits for the collector would have its classes compared with this test's."""
    if classes := sys.modules.get("minimal_dataset._data.labels.classes"):
        classes._open.clear()


@pytest.fixture(autouse=True, scope="session")
def _own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MD_CACHE_DIR", raising=False)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def install(monkeypatch):
    """`md.install`, which is undone after the test."""
    from torch.utils.data import DataLoader

    from minimal_dataset import _errors, _unchanged

    for name in ("__iter__", "explain", "metrics"):
        monkeypatch.setattr(DataLoader, name, getattr(DataLoader, name, None), raising=False)
    gc.collect()  # a pass that another test left unfinished would log in this one
    _errors.tell_no_gain.cache_clear()
    yield _unchanged.hook.install
    _unchanged.report._accounts.clear()
