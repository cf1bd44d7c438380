"""S3, against MinIO, which checks every signature."""

import datetime
import itertools
import json
import pickle
import sys
import time

import botocore.credentials
import botocore.session
import pytest

import minimal_dataset as md
from minimal_dataset._data.sources import expand
from minimal_dataset._remote.options import Access
from support import shards
from support.servers import KEY, REGION, SECRET, relay, s3_error
from support.shards import epoch, open_raw, read_all


@pytest.fixture
def aws_files(tmp_path, monkeypatch):
    """Writes the config and the credentials file."""
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")  # so AWS itself is out of reach

    def write(config="", credentials=""):
        for variable, text in (("CONFIG", config), ("SHARED_CREDENTIALS", credentials)):
            (tmp_path / variable).write_text(text)
            monkeypatch.setenv(f"AWS_{variable}_FILE", str(tmp_path / variable))

    return write


def session(minio):
    role = {"RoleArn": "arn:minio:iam:::role/any", "RoleSessionName": "test"}
    return minio.client("sts").assume_role(**role)["Credentials"]


@pytest.mark.parametrize("format", shards.WRITERS)
@pytest.mark.parametrize("ending", ["", "/", "/*", "/part-[0-2].*"])
def test_every_format_is_read_by_folder_and_by_pattern(minio, bucket, samples, format, ending):
    assert read_all(f"{bucket}/{format}{ending}", minio.options) == samples


def test_class_folders_are_read_as_on_a_disk(minio, bucket, site, samples):
    dataset = md.ImageFolder(f"{bucket}/tree", decode=False, storage_options=minio.options)
    assert dataset.classes == [f"class {i}" for i in range(4)]
    assert epoch(dataset)[0] == samples[::10]
    local, remote = (
        md.DataLoader(one, 8, shuffle=True, seed=0) for one in (open_raw(site / "tree"), dataset)
    )
    batches = iter(local)
    next(batches)
    remote.load_state_dict(local.state_dict())
    assert shards.drain(remote) == shards.drain(batches)


@pytest.mark.parametrize(
    "pattern",
    [
        "*/*-1.*",
        "**/*.png",
        "tree/**",
        "t*/**/?0001*",
        "{tar,zip}/*",
        "tree/class [!1]/*0.png",
        "t*",
    ],
)
def test_a_pattern_matches_what_it_would_on_a_disk(minio, bucket, site, pattern):
    expected = [path.replace(str(site), bucket) for path in expand(f"{site}/{pattern}").urls]
    assert expand(f"{bucket}/{pattern}", Access(minio.options)).urls == expected


def test_awkward_keys_are_listed_and_read(minio, samples):
    names = ["a b", "a+b", "a%20b", "é猫", "a&b=<c>", "a#b", "x[1]", "q?", "~'\"!(;)@"]
    bucket = minio.new_bucket()
    minio.s3.put_object(Bucket=bucket, Key="da ta+/", Body=b"")
    for name, (image, _) in zip(names, samples, strict=False):
        minio.s3.put_object(Bucket=bucket, Key=f"da ta+/{name}/{name}.png", Body=image)
    dataset = open_raw(f"s3://{bucket}/da ta+", minio.options)
    assert dataset.classes == sorted(names)
    found = {dataset.classes[label]: image for image, label in epoch(dataset)[0]}
    assert found == {name: image for name, (image, _) in zip(names, samples, strict=False)}
    assert read_all(
        f"s3://{bucket}/da ta+/x[1]/x[1].png", minio.options, labels={"x[1].png": 0}
    ) == [samples[6]]


def test_a_listing_of_1001_keys_is_followed_to_its_second_page(minio, samples):
    bucket = minio.new_bucket()
    with md.Writer(f"s3://{bucket}/many", "folder", storage_options=minio.options) as writer:
        for i in range(1001):
            writer.write({"__key__": f"{i:04}", "image": samples[0][0]})
    found = expand(f"s3://{bucket}/many/*/*.png", Access(minio.options)).urls
    assert found == [f"s3://{bucket}/many/images/{i:04}.png" for i in range(1001)]


def test_the_wrong_region_is_corrected_once(minio, bucket, server, samples):
    regions = []

    def respond(request):
        regions.append(request.headers["Authorization"].split("/")[2])
        relay(request, minio.port)

    server.respond = respond
    options = {**minio.options, "endpoint_url": server.url, "region": "us-west-2"}
    assert read_all(f"{bucket}/zip", options) == samples
    assert regions[0] == "us-west-2"
    assert set(regions[1:]) == {REGION}


def test_a_permanent_redirect_names_the_region(minio, bucket, server, samples):
    def respond(request):
        if f"/{REGION}/" in request.headers["Authorization"]:
            relay(request, minio.port)
        else:
            s3_error(request, 301, "PermanentRedirect", headers={"x-amz-bucket-region": REGION})

    server.respond = respond
    assert (
        read_all(f"{bucket}/tar", {"endpoint_url": server.url, "key": KEY, "secret": SECRET})
        == samples
    )


def test_a_region_that_must_be_opted_into_is_asked_for(minio, bucket, server, samples):
    def respond(request):
        if f"/{REGION}/" in request.headers["Authorization"]:
            relay(request, minio.port)
        elif request.command == "HEAD":
            request.answer(400, {"x-amz-bucket-region": REGION})
        else:
            s3_error(request, 400, "IllegalLocationConstraintException")

    server.respond = respond
    options = {"endpoint_url": server.url, "key": KEY, "secret": SECRET}
    assert read_all(f"{bucket}/tar", options) == samples


@pytest.mark.parametrize(
    ("name", "region", "host"),
    [
        ("plain", None, "plain.s3.us-east-1.amazonaws.com"),
        ("with.dot", "eu-west-1", "s3.eu-west-1.amazonaws.com"),
        ("plain", "cn-north-1", "plain.s3.cn-north-1.amazonaws.com.cn"),
        ("plain", "eusc-de-east-1", "plain.s3.eusc-de-east-1.amazonaws.eu"),
    ],
)
def test_aws_hosts_as_a_refusing_proxy_sees_them(
    server, aws_files, monkeypatch, name, region, host
):
    asked = []
    server.respond = lambda request: (asked.append(request.path), request.answer(403))
    monkeypatch.setenv("https_proxy", server.url)
    with pytest.raises(md.StorageError):
        md.open(
            f"s3://{name}/a.tar", storage_options={"anon": True, "region": region, "retries": 0}
        )
    assert asked == [f"{host}:443"]


def test_virtual_host_addresses(minio, bucket, server, samples, aws_files, monkeypatch):
    hosts = set()
    server.respond = lambda request: (
        hosts.add(request.headers["Host"]),
        relay(request, minio.port),
    )
    monkeypatch.setenv("http_proxy", server.url)
    aws_files("[default]\ns3 =\n  addressing_style = virtual\n")
    options = {**minio.options, "endpoint_url": f"http://localhost:{minio.port}"}
    assert read_all(f"{bucket}/parquet/*", options) == samples
    assert hosts == {f"{bucket[5:]}.localhost:{minio.port}"}


def test_settings_come_from_the_variables(minio, bucket, samples, monkeypatch):
    keys = session(minio)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", minio.url + "/")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
    dataset = open_raw(f"{bucket}/tar")
    assert epoch(dataset)[0] == samples
    pickled = pickle.dumps(dataset)
    assert keys["SecretAccessKey"].encode() not in pickled
    assert pickle.loads(pickled)[9] == samples[9]


def test_settings_come_from_a_profile(minio, bucket, samples, aws_files, monkeypatch):
    aws_files(
        f"[profile work]\nregion={REGION}\nservices=own\n"
        f"[services own]\ns3=\n  endpoint_url={minio.url}\n",
        f"[work]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n",
    )
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert read_all(f"{bucket}/tar") == samples
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "wrong")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert read_all(f"{bucket}/tar", {"profile": "work"}) == samples
    with pytest.raises(md.StorageError, match="InvalidAccessKeyId"):
        md.open(f"{bucket}/tar")
    with pytest.raises(ValueError, match='no AWS profile "play"'):
        md.open(f"{bucket}/tar", storage_options={"profile": "play"})


def test_a_malformed_credentials_file_is_not_quoted(aws_files):
    aws_files(credentials="aws_secret_access_key = hunter2\n")
    with pytest.raises(ValueError, match="CREDENTIALS is malformed") as caught:
        md.open("s3://bucket/a.tar")
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None


def test_a_role_is_assumed_through_botocore(minio, bucket, samples, aws_files, monkeypatch):
    aws_files(
        "[default]\nrole_arn = arn:minio:iam:::role/any\nsource_profile = base\n",
        f"[base]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n",
    )
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    monkeypatch.setenv("AWS_DEFAULT_REGION", REGION)
    assert read_all(f"{bucket}/zip") == samples
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    with pytest.raises(md.StorageError, match="pip install botocore"):
        md.open(f"{bucket}/zip")


def test_a_roles_keys_are_kept_when_fetching_them_fails_once(minio, bucket, samples, monkeypatch):
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=60)
    answers = [botocore.credentials.RefreshableCredentials(KEY, SECRET, None, soon, None, "role")]
    monkeypatch.setattr(botocore.credentials.RefreshableCredentials, "_refresh", lambda self: None)
    asked = []

    def get_credentials(self):
        asked.append(self)
        return answers.pop() if answers else None

    monkeypatch.setattr(botocore.session.Session, "get_credentials", get_credentials)
    assert read_all(f"{bucket}/tar", {"endpoint_url": minio.url, "region": REGION}) == samples
    assert len(asked) > 1


def test_the_bundle_of_requests_is_trusted_as_by_botocore(nginx, samples, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(nginx.certificate))
    options = {"endpoint_url": nginx.secure_url, "anon": True}
    assert read_all("s3://tar/part-{0..2}.tar", options) == samples


def test_a_public_bucket_needs_no_credentials(minio, site, samples):
    name = minio.new_bucket(site / "tar")
    options = {"endpoint_url": minio.url}
    with pytest.raises(
        md.StorageError, match=r"403 .*no credentials were used: set AWS_ACCESS_KEY_ID"
    ):
        md.open(f"s3://{name}/part-0.tar", storage_options=options)
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{name}/*",
    }
    minio.s3.put_bucket_policy(
        Bucket=name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    )
    assert read_all(f"s3://{name}/part-{{0..2}}.tar", options) == samples
    assert read_all(f"s3://{name}/part-{{0..2}}.tar", {**options, "anon": True}) == samples


def test_amazon_headers_are_signed(minio, bucket, samples):
    headers = {"X-Amz-Request-Payer": "requester", "x-amz-meta-a": "  two   spaces ", "Other": "1"}
    assert read_all(f"{bucket}/tar", {**minio.options, "headers": headers}) == samples


@pytest.mark.parametrize(
    ("source", "change", "kind", "message"),
    [
        ("{}/tar/missing.tar", {}, FileNotFoundError, r"missing\.tar: HTTP 404 .*NoSuchKey"),
        ("{}/missing/", {}, FileNotFoundError, "missing/: nothing is below it"),
        ("{}/tar/*.zip", {}, FileNotFoundError, r"\*\.zip: no file matches"),
        ("s3://no-such-bucket/a", {}, FileNotFoundError, "NoSuchBucket.*check the bucket's name"),
        ("{}/tar", {"secret": "hunter2"}, md.StorageError, "403 .*check the secret key"),
        ("{}/tar", {"key": "hunter2"}, md.StorageError, "403 .*check the access key"),
        ("{}/tar", {"token": "hunter2"}, md.StorageError, "renew the credentials"),
        ("{}/tar", {"endpoint_url": "minio:9000"}, ValueError, "must look like"),
        ("{}/tar", {"region": "a/b"}, ValueError, "no region's name"),
        ("s3://key:hunter2@bucket/a", {}, ValueError, "give credentials"),
        ("s3://*/a", {}, ValueError, "in the bucket's name"),
    ],
)
def test_a_mistake_fails_at_once_with_its_cause(minio, bucket, source, change, kind, message):
    with pytest.raises(kind, match=message) as caught:
        md.open(source.format(bucket), storage_options={**minio.options, **change})
    assert "hunter2" not in str(caught.value)
    assert "attempts" not in str(caught.value)


def test_an_endpoint_that_is_no_s3_is_named(server):
    server.respond = lambda request: request.answer(200, body=b"<html></html>")
    with pytest.raises(md.StorageError, match="no S3 listing; check the endpoint"):
        md.open("s3://bucket/*.tar", storage_options={"endpoint_url": server.url, "anon": True})


class Expiring:
    """Real session credentials, which a proxy declares expired as AWS would."""

    def __init__(self, minio, server):
        self.issued, self.expired = [], set()
        self.options = {"endpoint_url": server.url, "region": REGION, "credentials": self.issue}
        self._minio = minio
        server.respond = self._respond

    def issue(self):
        self.issued.append(session(self._minio))
        return self.issued[-1]

    def expire(self):
        self.expired.update(keys["SessionToken"] for keys in self.issued)

    def _respond(self, request):
        if (token := request.headers["x-amz-security-token"]) in self.expired:
            s3_error(request, 400, "ExpiredToken", f"The token {token} has expired.")
        else:
            relay(request, self._minio.port)


def test_credentials_that_expire_in_mid_epoch_are_renewed_once(minio, bucket, server, samples):
    keys = Expiring(minio, server)
    dataset = open_raw(f"{bucket}/tar", keys.options)
    loader = md.DataLoader(
        dataset, 8, shuffle=True, shuffle_window=None, memory_budget=1 << 18, seed=0
    )
    batches = iter(loader)
    first = next(batches)
    keys.expire()
    assert sorted(shards.drain([first, *batches])) == sorted(samples)
    assert len(keys.issued) == 2
    assert loader.metrics.summary()["storage"]["retries"] > 0
    shown = repr(
        [dataset, vars(dataset), loader.state_dict(), loader.metrics.summary(), loader.explain()]
    )
    assert not any(
        one[name] in shown for one in keys.issued for name in ("SecretAccessKey", "SessionToken")
    )


def test_a_rewritten_credentials_file_is_read_again(minio, bucket, server, samples, aws_files):
    keys = Expiring(minio, server)
    profile = """[default]
        aws_access_key_id = {AccessKeyId}
        aws_secret_access_key = {SecretAccessKey}
        aws_session_token = {SessionToken}"""
    aws_files(credentials=profile.format(**keys.issue()))
    dataset = open_raw(f"{bucket}/tar", {"endpoint_url": server.url, "retries": 1})
    keys.expire()
    with pytest.raises(md.StorageError, match=r"400 .*\(ExpiredToken\); renew") as caught:
        dataset[0]
    assert keys.issued[0]["SessionToken"][:40] not in str(caught.value)
    aws_files(credentials=profile.format(**keys.issue()))
    assert dataset[0] == samples[0]


def test_credentials_are_renewed_shortly_before_they_expire(minio, bucket, samples):
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=60)
    answers = iter(
        [("wrong", "wrong", None, soon.isoformat()), (KEY, SECRET, None, time.time() + 3600)]
    )
    options = {
        "endpoint_url": minio.url,
        "region": REGION,
        "credentials": lambda: next(answers),
        "retries": 0,
    }
    assert read_all(f"{bucket}/zip/part-0.zip", options) == samples[:80]


def test_a_failing_callback_is_a_storage_error(minio, bucket, server):
    keys, calls = Expiring(minio, server), itertools.count()
    options = {
        **keys.options,
        "retries": 0,
        "credentials": lambda: keys.issue() if next(calls) == 0 else 1 / 0,
    }
    dataset = open_raw(f"{bucket}/tar", options)
    keys.expire()
    with pytest.raises(md.StorageError, match=r"ExpiredToken.*renewing .*ZeroDivisionError"):
        epoch(dataset)
    with pytest.raises(TypeError, match='must return a dict of "key"'):
        md.open(f"{bucket}/tar", storage_options={**keys.options, "credentials": lambda: "key"})
