"""hf://, against a stand-in for the Hub."""

import huggingface_hub.constants
import pytest

import minimal_dataset as md
from support import shards
from support.servers import Hub
from support.shards import epoch, open_raw, read_all

ROOT = "hf://datasets/owner/name"


@pytest.fixture
def hub(server, other_server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    return Hub(server, other_server)


@pytest.mark.parametrize("format", shards.WRITERS)
@pytest.mark.parametrize("source", ["{}", "{}/", "**/*.{}"])
def test_folders_and_patterns_are_listed_page_by_page(hub, samples, format, source):
    assert read_all(f"{ROOT}/{source.format(format)}") == samples


def test_class_folders_are_read(hub, samples):
    assert read_all(f"{ROOT}/tree") == samples[::10]


def test_a_whole_repository_is_a_source(scratch_server, other_server, samples):
    shards.write_shards(scratch_server.folder / "data", "parquet", samples, 3)
    (scratch_server.folder / "README.md").write_text("A card")
    other_server.folder = scratch_server.folder
    Hub(scratch_server, other_server)
    assert read_all(ROOT, {"endpoint_url": scratch_server.url}) == samples


@pytest.mark.parametrize(
    ("written", "revision"),
    [
        ("v1.0", "v1.0"),
        ("refs/convert/parquet", "refs/convert/parquet"),
        ("~parquet", "refs/convert/parquet"),
        ("refs%2Fpr%2F7", "refs/pr/7"),
    ],
)
def test_a_revision_follows_the_name(server, other_server, samples, written, revision):
    Hub(server, other_server, revision=revision)
    assert read_all(f"{ROOT}@{written}/zip/*", {"endpoint_url": server.url}) == samples


def test_a_file_is_resolved_once_and_again_when_its_address_expires(hub, samples):
    dataset = open_raw(f"{ROOT}/tar/part-{{0..2}}.tar")
    assert hub.resolved.count("/tar/part-2.tar") == 1
    hub.resolved.clear()
    found, traffic = epoch(dataset, shuffle=True, shuffle_window=None)
    assert sorted(found) == sorted(samples)
    assert traffic["requests"] >= len(samples)
    assert hub.resolved == []
    hub.signature += 1
    assert [dataset[i] for i in range(5)] == samples[:5]
    assert hub.resolved == ["/tar/part-0.tar"]
    hub.signature += 1
    assert epoch(dataset, shuffle=True, shuffle_window=None)[0] == found


def test_many_class_folders_are_listed_together(scratch_server, other_server, samples):
    classes = [(image, number) for number, (image, _) in enumerate(samples[:100], 100)]
    shards.write_tree(scratch_server.folder / "train", classes)
    other_server.folder = scratch_server.folder
    hub = Hub(scratch_server, other_server)
    hub.PAGE = 1000
    found = read_all(f"{ROOT}/train", {"endpoint_url": scratch_server.url})
    assert found == [(image, number - 100) for image, number in classes]
    assert len(hub.listed) < 10


def test_a_login_that_expires_is_renewed(hub, samples, monkeypatch):
    hub.token = "hf_first"
    monkeypatch.setattr(huggingface_hub, "get_token", lambda: hub.token)
    monkeypatch.setenv("HF_TOKEN_PATH", huggingface_hub.constants.HF_TOKEN_PATH)
    dataset = open_raw(f"{ROOT}/tar")
    hub.token = "hf_second"
    hub.signature += 1
    assert epoch(dataset)[0] == samples


def test_a_token_that_prints_masked_is_sent_whole(hub, samples):
    class Secret(str):
        def __str__(self):
            return "***"

    hub.token = "hf_hunter2"
    assert read_all(f"{ROOT}/tar", {"token": Secret(hub.token)}) == samples


def test_the_token_goes_to_the_hub_alone(hub, samples, monkeypatch, tmp_path):
    hub.token = "hf_hunter2"
    with pytest.raises(md.StorageError, match=r"401 .*Invalid username.*needs HF_TOKEN"):
        md.open(f"{ROOT}/tar")
    assert read_all(f"{ROOT}/tar", {"token": hub.token}) == samples
    (tmp_path / "token").write_text(hub.token + "\n")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    assert read_all(f"{ROOT}/tar/*") == samples
    monkeypatch.setenv("HF_TOKEN", "hf_hunter2_revoked")
    with pytest.raises(md.StorageError, match="that the token may read it") as caught:
        md.open(f"{ROOT}/tar")
    assert "hunter2" not in str(caught.value)
    assert hub.tokens_at_store == {None}


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        (f"{ROOT}/missing", FileNotFoundError, "missing: HTTP 404 .*Entry not found"),
        (f"{ROOT}/tar/*.zip", FileNotFoundError, "no file matches"),
        ("hf://owner/name/a.tar", ValueError, "write it as hf://datasets/OWNER/NAME/PATH"),
        ("hf://datasets/owner", ValueError, "write it as"),
    ],
)
def test_a_mistake_is_named(hub, source, kind, message):
    with pytest.raises(kind, match=message):
        md.open(source)
