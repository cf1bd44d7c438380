"""How many requests a Parquet file takes, when each one is slow."""

import contextlib
import random
import re

import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from slow_server import Server

import minimal_dataset as md
from minimal_dataset.tools import cli

PAGES = 24
IMAGE_BYTES = 80_000


@pytest.fixture(scope="module")
def table():
    draw = random.Random(0)
    images = [draw.randbytes(IMAGE_BYTES) for _ in range(PAGES * 10)]
    return pa.table({"image": images, "label": [row % 3 for row in range(len(images))]})


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


def write_pages(table, path, **options):
    pq.write_table(table, path, write_batch_size=10, data_page_size=1, **options)


def count_header_reads(server, table, cache):
    """The short reads among the images, in opening the file and reading it all."""
    ranges = []

    def respond(request):
        if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or ""):
            ranges.append(range(int(asked[1]), int(asked[2])))
        request.send_file()

    server.respond = respond
    dataset = md.open(f"{server.url}/a.parquet", decode=False, cache_dir=cache, cache_size=0)
    with contextlib.closing(md.DataLoader(dataset, len(table))) as loader:
        ((images, labels),) = loader
    assert {"image": list(images), "label": labels.tolist()} == table.to_pydict()
    return sum(len(span) < 5000 and 100 < span.start < len(table) * IMAGE_BYTES for span in ranges)


@pytest.mark.parametrize("writer", ["pyarrow", "polars"])
def test_an_offset_index_stands_in_for_the_page_headers(table, served, tmp_path, writer):
    if writer == "polars":
        polars.from_arrow(table).write_parquet(served / "a.parquet")
    else:
        write_pages(table, served / "a.parquet", write_page_index=True)
    with Server(served) as server:
        assert count_header_reads(server, table, tmp_path) == 0


def test_page_headers_are_read_once_for_each_version_of_a_file(table, served, tmp_path):
    with Server(served) as server:
        for version in (table, table[3:]):
            write_pages(version, served / "a.parquet")
            assert count_header_reads(server, version, tmp_path) > PAGES // 2
            assert count_header_reads(server, version, tmp_path) == 0
        assert cli.main(["cache", "--cache-dir", str(tmp_path), "--clear"]) == 0
        assert count_header_reads(server, version, tmp_path) > PAGES // 2
