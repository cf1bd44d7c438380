"""pack and Writer on S3. botocore is the witness of what is there."""

import itertools
import os
import random
import signal

import pytest

import minimal_dataset as md
from support import shards
from support.servers import relay, s3_error
from support.shards import read_all

FORMATS = [*shards.WRITERS, "folder"]


@pytest.fixture
def name(minio):
    return minio.new_bucket()


@pytest.fixture
def proxied(minio, server):
    """Options that lead through `server`."""
    server.respond = lambda request: relay(request, minio.port)
    return {**minio.options, "endpoint_url": server.url, "retries": 1}


def fill(writer, samples):
    for image, label in samples:
        writer.write({"image": image, "label": label})


def write(dest, samples, options, format="tar", **more):
    with md.Writer(dest, format, storage_options=options, **more) as writer:
        fill(writer, samples)


def write_large(writer, megabytes):
    noise = random.Random(0)
    for _ in range(megabytes):
        writer.write({"blob": noise.randbytes(1 << 20)})


def uploads(minio, name, key):
    return minio.s3.list_multipart_uploads(Bucket=name, Prefix=key).get("Uploads", [])


@pytest.mark.parametrize("format", FORMATS)
def test_a_pack_has_the_files_that_a_local_one_has(minio, name, site, samples, tmp_path, format):
    for dest in (tmp_path / "local", f"s3://{name}/a b+"):
        md.pack(site / "tree", dest, format, shard_size=60_000, storage_options=minio.options)
    local = {
        f"a b+/{path.relative_to(tmp_path / 'local')}": path
        for path in tmp_path.glob("local/**/*")
        if path.is_file()
    }
    assert sorted(minio.keys(name)) == sorted(local)
    for key, path in local.items():
        assert minio.s3.get_object(Bucket=name, Key=key)["Body"].read() == path.read_bytes()
    assert read_all(f"s3://{name}/a b+", minio.options) == samples[::10]


@pytest.mark.parametrize("format", FORMATS)
def test_a_pack_opens_from_its_folder_on_a_plain_web_server(nginx, site, samples, tmp_path, format):
    md.pack(site / "tree", tmp_path / "a b", format, shard_size=60_000)
    for path in tmp_path.rglob("*"):
        os.utime(path, (1e9, 1e9))
    (site / "packed").symlink_to(tmp_path)
    try:
        for ending in ("a b", "a%20b/", "a b?sig=1"):
            assert read_all(f"{nginx.url}/packed/{ending}") == samples[::10]
    finally:
        (site / "packed").unlink()


def test_a_large_file_goes_in_parts_despite_faults(minio, name, server, proxied, tmp_path):
    faults = {
        "PUT partNumber=2": [lambda request: s3_error(request, 503, "SlowDown")],
        "PUT partNumber=3": [lambda request: relay(request, minio.port, deliver=False)],
        "POST uploadId": [
            lambda request: s3_error(request, 200, "InternalError"),
            lambda request: relay(request, minio.port, deliver=False),
        ],
    }

    def respond(request):
        asked = f"{request.command} {request.path.partition('?')[2]}"
        left = next((left for start, left in faults.items() if asked.startswith(start)), None)
        left.pop(0)(request) if left else relay(request, minio.port)

    server.respond = respond
    for dest in (tmp_path / "local", f"s3://{name}"):
        with md.Writer(dest, "msgpack", storage_options={**proxied, "retries": 3}) as writer:
            write_large(writer, 17)
    assert not any(faults.values())
    stored = minio.s3.get_object(Bucket=name, Key="part-00000.msgpack")
    assert stored["ETag"].endswith('-3"')
    assert stored["Body"].read() == (tmp_path / "local/part-00000.msgpack").read_bytes()


@pytest.mark.parametrize("format", ["tar", "folder"])
def test_overwriting_switches_at_once_and_spares_other_files(minio, name, samples, format):
    dest = f"s3://{name}/data"
    write(dest, samples[:8], minio.options, format)
    minio.s3.put_object(Bucket=name, Key="data/README", Body=b"mine")
    minio.s3.put_object(Bucket=name, Key="data-2/part-00000.tar", Body=b"mine")
    earlier = minio.keys(name)
    with pytest.raises(md.StorageError, match="already holds a dataset"):
        write(dest, samples[8:12], minio.options, format)
    with md.Writer(dest, format, overwrite=True, storage_options=minio.options) as writer:
        fill(writer, samples[8:16])
        assert read_all(dest, minio.options) == samples[:8]
    assert read_all(dest, minio.options) == samples[8:16]
    assert len(minio.keys(name)) == len(earlier)
    assert set(minio.keys(name)) & set(earlier) == {
        "data/README",
        "data/_MANIFEST",
        "data-2/part-00000.tar",
    }


def test_files_that_no_pack_wrote_are_not_overwritten(minio, name, samples):
    minio.s3.put_object(Bucket=name, Key="data/part-00000.tar", Body=b"mine")
    with pytest.raises(md.StorageError, match="which no pack wrote"):
        write(f"s3://{name}/data", samples[:4], minio.options, overwrite=True)
    assert minio.keys(name) == ["data/part-00000.tar"]


def test_a_refused_part_leaves_nothing(minio, name, server, proxied):
    def respond(request):
        is_refused = "00001" in request.path and "partNumber=2" in request.path
        s3_error(request, 403, "AccessDenied") if is_refused else relay(request, minio.port)

    server.respond = respond
    with (
        pytest.raises(md.StorageError, match=r"part-00001\.tar: HTTP 403"),
        md.Writer(f"s3://{name}", "tar", shard_size=10 << 20, storage_options=proxied) as writer,
    ):
        write_large(writer, 18)
    assert minio.keys(name) == []
    assert uploads(minio, name, "part-00001.tar") == []


@pytest.mark.parametrize("has_earlier", [False, True])
def test_a_connection_lost_at_any_request_leaves_a_whole_dataset_or_an_error(
    minio, server, proxied, samples, has_earlier
):
    name, old, new = minio.new_bucket(), samples[:3], samples[3:6]
    outcomes = []
    for last in itertools.count():
        dest, numbers = f"s3://{name}/{last}", itertools.count()
        if has_earlier:
            write(dest, old, minio.options, shard_size=1)

        def respond(request, last=last, numbers=numbers):
            number = next(numbers)
            relay(request, minio.port, deliver=number < last) if number <= last else s3_error(
                request, 501, "Gone"
            )

        server.respond = respond
        try:
            write(dest, new, {**proxied, "retries": 0}, shard_size=1, overwrite=True)
        except md.StorageError:
            pass
        else:
            break
        for source in (dest, f"{dest}/*.tar"):
            try:
                outcomes.append(read_all(source, minio.options))
            except md.Error:
                outcomes.append(None)
                assert not has_earlier or "*" in source
        write(dest, new, minio.options, shard_size=1, overwrite=True)
        assert read_all(f"{dest}/*.tar", minio.options) == new
    assert all(outcome in (old, new, None) for outcome in outcomes)
    assert new in outcomes
    assert None in outcomes


def test_what_a_killed_pack_left_is_refused_and_then_replaced(minio, name, samples):
    if (child := os.fork()) == 0:
        try:
            with md.Writer(
                f"s3://{name}", "tar", shard_size=18 << 20, storage_options=minio.options
            ) as writer:
                write_large(writer, 34)
                os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    assert minio.keys(name) == ["_INCOMPLETE", "part-00000.tar"]
    assert uploads(minio, name, "part-00001.tar")
    for source in (f"s3://{name}", f"s3://{name}/part-*"):
        with pytest.raises(md.FormatError, match="has not finished"):
            md.open(source, storage_options=minio.options)
    with pytest.raises(md.StorageError, match="holds an unfinished pack"):
        write(f"s3://{name}", samples[:4], minio.options)
    write(f"s3://{name}", samples[:4], minio.options, overwrite=True)
    assert read_all(f"s3://{name}/*.tar", minio.options) == samples[:4]
    assert uploads(minio, name, "part-00001.tar") == []


def test_a_pack_that_was_taken_over_fails_and_harms_nothing(minio, name, samples):
    def overtaken():
        with md.Writer(f"s3://{name}", "tar", storage_options=minio.options) as slow:
            fill(slow, samples[:4])
            write(f"s3://{name}", samples[4:8], minio.options, overwrite=True)

    with pytest.raises(md.StorageError, match="another pack"):
        overtaken()
    assert read_all(f"s3://{name}/*.tar", minio.options) == samples[4:8]


def test_of_two_packs_that_start_together_one_gives_way(minio, name, server, proxied, samples):
    def respond(request):
        if request.headers["If-None-Match"]:
            minio.s3.put_object(Bucket=name, Key="_INCOMPLETE", Body=b"the other")
        relay(request, minio.port)

    server.respond = respond
    with pytest.raises(md.StorageError, match="another pack"):
        write(f"s3://{name}", samples[:4], proxied)
    assert minio.keys(name) == ["_INCOMPLETE"]


@pytest.mark.parametrize("status", [400, 501])
def test_a_store_without_conditional_writes_is_written_to(
    minio, name, server, proxied, samples, status
):
    def respond(request):
        is_refused = request.headers["If-None-Match"]
        s3_error(request, status, "NotImplemented") if is_refused else relay(request, minio.port)

    server.respond = respond
    write(f"s3://{name}", samples[:4], proxied)
    assert read_all(f"s3://{name}", minio.options) == samples[:4]


def test_every_upload_has_the_checksum_that_object_lock_wants(minio, name, server, proxied):
    def respond(request):
        is_refused = request.command == "PUT" and not request.headers["Content-MD5"]
        s3_error(request, 400, "InvalidRequest") if is_refused else relay(request, minio.port)

    server.respond = respond  # and MinIO checks each sum
    with md.Writer(f"s3://{name}", "msgpack", storage_options=proxied) as writer:
        write_large(writer, 10)
    assert len(md.open(f"s3://{name}", storage_options=proxied)) == 10


def test_a_missing_bucket_fails_before_any_sample(minio):
    with pytest.raises(FileNotFoundError, match="NoSuchBucket"):
        md.Writer("s3://no-such-bucket/data", storage_options=minio.options)
