"""Shards that are opened when they are reached."""

import os
import pickle
import shutil

import pytest
import torch
from slow_server import Server

import minimal_dataset as md
from minimal_dataset.tools import cli
from support import shards
from support.loading import column, write_wide_rows
from support.servers import relay
from support.shards import epoch, open_raw, read_all

COUNT = 120
FORMATS = ["parquet", "tar", "zip", "msgpack"]
every_format = pytest.mark.parametrize("format", FORMATS)


def pack(dest, format, rows, **options):
    """Two samples in a shard."""
    with md.Writer(dest, format, shard_size=20_000, **options) as writer:
        for image, label in rows:
            writer.write({"image": image, "label": label})


@pytest.fixture(scope="module")
def many(tmp_path_factory, samples):
    folder = tmp_path_factory.mktemp("many")
    for format in FORMATS:
        pack(folder / f"packed-{format}", format, samples)
        assert len(os.listdir(folder / f"packed-{format}")) > 100
        shards.write_shards(folder / format, format, samples, COUNT)
    return folder


@pytest.fixture
def server(many):
    """It notes the names that are asked for."""
    with Server(many) as running:
        running.names = []
        running.respond = lambda request: (running.names.append(request.name), request.send_file())
        yield running


def foreign(root, format):
    return f"{root}/{format}/part-{{0..{COUNT - 1}}}.{format}"


def numbered(source, **options):
    return md.open(source, fields=["image", "__index__"], decode=False, **options)


@every_format
def test_a_pack_opens_from_its_manifest(server, samples, tmp_path, format):
    dataset = open_raw(f"{server.url}/packed-{format}", cache_dir=tmp_path)
    assert len(dataset) == len(samples)
    assert len(server.names) < 15
    assert dataset[201] == samples[201]
    assert len(set(server.names)) <= 4
    assert epoch(dataset)[0] == samples
    assert pickle.loads(pickle.dumps(dataset))[77] == samples[77]


@every_format
def test_other_shards_are_counted_once_for_a_machine(server, samples, tmp_path, format):
    source = foreign(server.url, format)
    assert len(open_raw(source, cache_dir=tmp_path)) == len(samples)
    server.names.clear()
    dataset = open_raw(source, cache_dir=tmp_path)
    assert len(server.names) < 10
    assert epoch(dataset)[0] == samples


@pytest.mark.parametrize("source", ["", "/*.tar", "/part-{0..119}.tar"])
def test_they_open_again_from_one_listing(minio, many, samples, server, tmp_path, source):
    name = minio.new_bucket(many / "tar")
    server.respond = lambda request: (server.names.append(request.path), relay(request, minio.port))
    options = {**minio.options, "endpoint_url": server.url}
    open_raw(f"s3://{name}{source}", options, cache_dir=tmp_path)
    server.names.clear()
    open_raw(f"s3://{name}{source}", options, cache_dir=tmp_path)
    assert len(server.names) < 10

    shards.write_tar(tmp_path / "new.tar", samples[:5])
    minio.s3.put_object(Bucket=name, Key="part-57.tar", Body=(tmp_path / "new.tar").read_bytes())
    found = read_all(f"s3://{name}{source}", options, cache_dir=tmp_path)
    assert sorted(found) == sorted(samples[:114] + samples[:5] + samples[116:])


@every_format
@pytest.mark.parametrize("is_packed", [False, True])
def test_ranks_share_the_shards_out_and_resume_in_other_numbers(server, format, is_packed):
    source = f"{server.url}/packed-{format}" if is_packed else foreign(server.url, format)
    numbered(source)

    def loader(rank, world_size):
        options = {"rank": rank, "world_size": world_size, "shuffle_window": 1 << 20}
        return md.DataLoader(numbered(source), 5, shuffle=True, seed=1, **options)

    seen = []
    for rank in range(8):
        server.names.clear()
        first = loader(rank, 8)
        batches = iter(first)
        seen += column([next(batches), next(batches), next(batches)], 1)
        state, rest = first.state_dict(), column(batches, 1)
        assert len(set(server.names)) < COUNT / 2
        again = loader(rank, 8)
        again.load_state_dict(state)
        assert column(again, 1) == rest
    for rank in range(3):
        later = loader(rank, 3)
        later.load_state_dict(state)
        seen += column(later, 1)
    assert sorted(seen) == list(range(240))


@every_format
def test_subsets_mixtures_and_labels_are_right(server, many, samples, format):
    dataset = open_raw(f"{server.url}/packed-{format}")
    assert list(dataset.targets) == [label for _, label in samples]
    subset = torch.utils.data.Subset(dataset, range(0, 240, 3))
    assert sorted(epoch(subset, shuffle=True)[0]) == sorted(samples[::3])
    both = dataset + open_raw(foreign(many, format))
    assert sorted(epoch(both, shuffle=True)[0]) == sorted(samples * 2)
    mixed = epoch(md.mix([dataset, subset], [1, 1]), shuffle=True)[0]
    assert len(mixed) > 100
    assert set(mixed) <= set(samples)


def test_compressed_pages_are_found_once_for_a_machine(scratch_server, tmp_path):
    for number in range(70):
        rows = range(number * 8, number * 8 + 8)
        write_wide_rows(scratch_server.folder / f"{number}.parquet", rows, 2 << 20, 2)

    def first_rows():
        source, before = f"{scratch_server.url}/{{0..69}}.parquet", dict(scratch_server.totals)
        dataset = md.open(source, fields=["blob", "label"], decode=False, cache_dir=tmp_path / "c")
        loader = md.DataLoader(dataset, 2, shuffle=True, seed=0, rank=3, world_size=70)
        return column(loader, 1), scratch_server.totals["requests"] - before["requests"]

    rows, _ = first_rows()
    again, requests = first_rows()
    assert again == rows
    assert len(set(rows)) == 8
    assert requests < 40


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("kind", ["tar", "parquet", "packed-tar", "packed-parquet"])
@pytest.mark.parametrize("change", ["has gone", "changed", "changed since"])
def test_a_shard_that_has_gone_or_changed_is_an_error_when_it_is_reached(
    scratch_server, many, samples, tmp_path, is_remote, kind, change
):
    folder = shutil.copytree(many / kind, scratch_server.folder / kind)
    root = scratch_server.url if is_remote else scratch_server.folder
    source = f"{root}/{kind}" if "packed" in kind else foreign(root, kind)
    open_raw(source, cache_dir=tmp_path)
    dataset = open_raw(source, cache_dir=tmp_path)
    victim, other = (next(folder.glob(f"part-*{number}.*")) for number in (101, 102))
    victim.unlink() if change == "has gone" else shutil.copy(other, victim)
    if change == "changed since":
        os.truncate(victim, 1000)
    found = []
    with pytest.raises(md.StorageError, match=f"{victim.name}: .*{change}"):  # noqa: PT012
        for batch in md.DataLoader(dataset, 4, on_error="replace"):
            found += shards.drain([batch])
    assert found == samples[:200]


@every_format
def test_a_pack_that_is_replaced_by_one_of_its_shape_is_noticed(scratch_server, samples, format):
    pack(scratch_server.folder / "a", format, samples[:40])
    dataset = open_raw(f"{scratch_server.url}/a")
    shutil.rmtree(scratch_server.folder / "a")
    pack(scratch_server.folder / "a", format, samples[:21] + samples[22:41])
    with pytest.raises(md.StorageError, match="changed"):
        dataset[21]


def test_a_change_that_a_web_server_did_not_list_is_learnt(scratch_server, many, samples, tmp_path):
    shutil.copytree(many / "tar", scratch_server.folder / "tar")
    source = foreign(scratch_server.url, "tar")
    open_raw(source, cache_dir=tmp_path)
    shards.write_tar(scratch_server.folder / "tar/part-1.tar", samples[:3])
    with pytest.raises(md.StorageError, match=r"part-1\.tar: .*changed.*open the dataset again"):
        read_all(source, cache_dir=tmp_path)
    assert read_all(source, cache_dir=tmp_path) == samples[:2] + samples[:3] + samples[4:]


@pytest.mark.parametrize("is_remote", [False, True])
@every_format
def test_a_saved_index_spares_other_machines_the_scan(
    server, minio, samples, tmp_path, format, is_remote
):
    source = foreign(server.url, format)
    saved = f"s3://{minio.new_bucket()}/index" if is_remote else str(tmp_path / "index")
    options = [f"--storage-option={name}={value}" for name, value in minio.options.items()]
    assert cli.main(["index", source, saved, f"--cache-dir={tmp_path / 'one'}", *options]) == 0
    server.names.clear()
    dataset = open_raw(source, minio.options, cache_dir=tmp_path / "two", index=saved)
    assert len(server.names) < 10
    assert epoch(dataset)[0] == samples
    assert cli.main(["index", source, saved, *options]) == 2
    assert cli.main(["index", source, saved, "--overwrite", *options]) == 0


def test_an_index_never_replaces_a_pack(tmp_path, samples):
    pack(tmp_path / "a", "tar", samples[:6])
    assert cli.main(["index", str(tmp_path / "a"), str(tmp_path / "a"), "--overwrite"]) == 2
    assert read_all(tmp_path / "a") == samples[:6]


@every_format
def test_other_data_has_another_manifest(tmp_path, format):
    """Caches go by its version, which on S3 is a hash of it."""
    for name in "ab":
        pack(tmp_path / name, format, [(bytes(9000) + name.encode(), 0)])
    assert (tmp_path / "a/_MANIFEST").read_bytes() != (tmp_path / "b/_MANIFEST").read_bytes()


def test_a_saved_index_of_other_data_is_not_believed(scratch_server, samples, tmp_path):
    shards.write_shards(scratch_server.folder, "tar", samples[:40], 10)
    source = f"{scratch_server.url}/part-{{0..9}}.tar"
    assert cli.main(["index", source, str(tmp_path / "index")]) == 0
    shards.write_shards(scratch_server.folder, "tar", samples[100:130], 10)
    with pytest.warns(md.DataWarning, match="is for other files, or they have changed"):
        found = read_all(source, cache_dir=tmp_path / "c", index=tmp_path / "index")
    assert found == samples[100:130]
    with pytest.raises(ValueError, match="no saved index"):
        md.open(source, index=tmp_path / "c")


def test_ranks_map_one_copy_of_an_index(tmp_path):
    shards.write_shards(tmp_path / "data", "tar", [(b"x", 0)] * 3000, 1)
    dataset = open_raw(tmp_path / "data", cache_dir=tmp_path / "cache")
    with open("/proc/self/maps") as maps:
        assert str(tmp_path / "cache/index") in maps.read()
    assert len(dataset) == 3000


def test_shards_are_closed_behind_a_reader(scratch_server):
    with md.Writer(scratch_server.folder / "a", "msgpack", shard_size=1) as writer:
        for number in range(700):
            writer.write({"id": number})
    dataset = md.open(f"{scratch_server.url}/a")
    for index in range(700):  # a loader would read them in no fixed order
        assert dataset[index] == (index,)
    for index, requests in ((699, 0), (100, 1), (100, 0)):  # its index holds the integer
        before = scratch_server.totals["requests"]
        assert dataset[index] == (index,)
        assert scratch_server.totals["requests"] - before == requests
    dataset = md.open(f"{scratch_server.url}/a")
    assert column(md.DataLoader(dataset, 10, sampler=range(700)), 0) == list(range(700))
    before = scratch_server.totals["requests"]
    assert [dataset[index] for index in range(100)] == [(index,) for index in range(100)]
    assert scratch_server.totals["requests"] > before


def test_odd_keys_and_fields_are_listed_as_they_are_read(tmp_path, samples):
    keys = ["a b", "é.猫", "x/y.z.png", "50%", ".hidden", "_under"] * 2
    rows = [
        {"__key__": f"{number}/{key}", "image": samples[0][0], "tags": ["a"], "Note": None}
        | ({"Note": "x", "more": None} if number % 5 == 4 else {"more": {"a": 1}})
        for number, key in enumerate(keys)
    ]
    for format in FORMATS:
        found = []
        for size in (1, 1 << 30):
            with md.Writer(tmp_path / f"{format}{size}", format, shard_size=size) as writer:
                for row in rows:
                    writer.write(row)
            dataset = md.open(tmp_path / f"{format}{size}", fields=["__key__", "tags"])
            found.append([dataset[i] for i in range(len(dataset))])
        assert found[0] == found[1]
