import os

import pytest
from slow_server import Server

from support import shards
from support.servers import Minio, Nginx


@pytest.fixture(autouse=True, scope="package")
def _no_outside_settings(tmp_path_factory):
    """Neither the developer's credentials nor their proxy."""
    nowhere = str(tmp_path_factory.mktemp("home") / "nothing")
    kept = ("AWS_EC2_METADATA_DISABLED", "AWS_ENDPOINT_URL", "HF_ENDPOINT", "HF_HUB_OFFLINE")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            is_ours = name.startswith(("AWS_", "HF_", "HUGGING_", "SSL_CERT", "CURL_", "REQUESTS_"))
            if (is_ours and name not in kept) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "HF_HOME"):
            patch.setenv(name, nowhere)
        yield


@pytest.fixture(scope="package")
def samples():
    return shards.make_samples(240)


@pytest.fixture(scope="package")
def site(tmp_path_factory, samples):
    """The samples as three shards of each format, and the first of each class as a tree."""
    folder = tmp_path_factory.mktemp("site")
    for format in shards.WRITERS:
        shards.write_shards(folder / format, format, samples, 3)
    shards.write_tree(folder / "tree", samples[::10])
    return folder


@pytest.fixture
def server(site):
    with Server(site) as running:
        yield running


@pytest.fixture
def other_server(site):
    with Server(site) as running:
        yield running


@pytest.fixture
def scratch_server(tmp_path):
    """Serves an empty folder."""
    (tmp_path / "served").mkdir()
    with Server(tmp_path / "served") as running:
        yield running


@pytest.fixture(scope="package")
def nginx(tmp_path_factory, site, _no_outside_settings):
    made = Nginx(tmp_path_factory.mktemp("nginx"), site)
    with made.run():
        yield made


@pytest.fixture(scope="package")
def minio(tmp_path_factory, _no_outside_settings):
    made = Minio(tmp_path_factory.mktemp("minio"))
    with made.run():
        yield made


@pytest.fixture(scope="package")
def bucket(minio, site):
    """The URL of a copy of the site."""
    return f"s3://{minio.new_bucket(site)}"
