"""The files that we write, as other libraries read them."""

import io
import json
import random

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

import minimal_dataset as md

CLASSES = ["zebra", 'a "quoted"\nnaïve name\\', "cat"]
COUNT = 30


def picture(index):
    stream = io.BytesIO()
    Image.frombytes("RGB", (230, 230), random.Random(index).randbytes(230 * 230 * 3)).save(
        stream, "PNG", compress_level=0
    )
    return stream.getvalue()


@pytest.fixture(scope="module")
def samples():
    return [
        {
            "image": picture(i),
            "label": i % 3,
            "caption": None if i % 4 == 1 else "é" * i,
            "weight": i / 4,
            "is_even": i % 2 == 0,
            "tokens": None if i == 5 else list(range(-1, i % 7 * 9 - 1)),
            "__key__": f"folder/{i}.png",
        }
        for i in range(COUNT, 0, -1)
    ]


@pytest.fixture(scope="module")
def path(tmp_path_factory, samples):
    folder = tmp_path_factory.mktemp("written") / "data"
    with md.Writer(folder, classes=CLASSES) as writer:
        for sample in samples:
            writer.write(sample)
    (file,) = folder.glob("*.parquet")
    return file


def as_stored(samples):
    return [{**sample, "image": {"bytes": sample["image"], "path": None}} for sample in samples]


def test_pyarrow_reads_it_and_finds_its_checksums_right(path, samples, tmp_path):
    assert pq.read_table(path, page_checksum_verification=True).to_pylist() == as_stored(samples)
    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups == 2
    assert metadata.row_group(1).column(0).has_offset_index
    assert json.loads(metadata.metadata[b"minimal_dataset"])["layout"] == 1

    contents = bytearray(path.read_bytes())
    contents[1000] ^= 1
    with pytest.raises(OSError, match="CRC"):
        pq.read_table(pa.BufferReader(contents), page_checksum_verification=True)


def test_duckdb_reads_it(path, samples):
    with duckdb.connect() as database:
        rows = database.execute("select * from read_parquet(?)", [str(path)]).fetchall()
    assert rows == [tuple(sample.values()) for sample in as_stored(samples)]


def test_polars_reads_it(path, samples):
    assert polars.read_parquet(path).to_dicts() == as_stored(samples)


def test_the_datasets_library_opens_its_folder_as_images(path, samples, tmp_path):
    import datasets

    assert datasets.config.HF_HUB_OFFLINE
    loaded = datasets.load_dataset(str(path.parent), split="train", cache_dir=str(tmp_path))
    assert (len(loaded), loaded.features["label"].names) == (COUNT, CLASSES)
    for index in (0, COUNT - 1):
        expected = Image.open(io.BytesIO(samples[index]["image"]))
        assert loaded[index]["image"].tobytes() == expected.tobytes()
        assert loaded[index]["label"] == samples[index]["label"]


@pytest.mark.parametrize(
    "kind", ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
)
def test_lists_keep_their_type(tmp_path, kind):
    table = pa.table({"row": pa.array([[1, 0, 100] * 9, [], None, [0]], pa.list_(pa.int64()))})
    table = table.cast(pa.schema({"row": pa.list_(pa.type_for_alias(kind))}))
    pq.write_table(table, tmp_path / "source.parquet")
    md.pack(tmp_path / "source.parquet", tmp_path / "packed")
    (file,) = (tmp_path / "packed").glob("*.parquet")
    assert pq.read_table(file, columns=["row"])["row"].equals(table["row"])
    assert md.open(file)[0][0].dtype == getattr(torch, kind)


def test_a_copy_by_another_tool_or_of_a_later_layout_is_ordinary_parquet(path, samples, tmp_path):
    pq.write_table(pq.read_table(path).select([6, 1, 0]), tmp_path / "rewritten.parquet")
    later = path.read_bytes().replace(b'{"layout":1,"columns"', b'{"layout":2,"unknown"')
    (tmp_path / "later.parquet").write_bytes(later)
    for copy in tmp_path.iterdir():
        dataset = md.open(copy, fields=["image.bytes", "label", "__key__"], decode=False)
        assert dataset.classes == CLASSES
        assert dataset[7] == tuple(samples[7][name] for name in ("image", "label", "__key__"))
