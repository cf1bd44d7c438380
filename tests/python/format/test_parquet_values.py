"""Every value, as pyarrow reads it, whichever library wrote the file."""

import random

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import minimal_dataset as md
from support import values

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]


def number(kind, draw):
    if kind == "bool":
        return draw.random() < 0.5
    if kind in FLOATS:
        return draw.randint(-2048, 2048) / 16
    bits = int(kind.lstrip("uint"))
    low = 0 if kind[0] == "u" else -(2 ** (bits - 1))
    high = min(low + 2**bits, 2**63) - 1  # scalars become int64
    return draw.choice([low, high, 5, draw.randint(low, high)])


def every_type(rows=150, leave_out=()):
    draw = random.Random(rows)

    def column(make, kind):
        return pa.array([None if draw.random() < 0.1 else make() for _ in range(rows)], kind)

    def text():
        return draw.choice(["", "naïve", "shared/prefix/"]) + "x" * draw.randrange(20)

    columns = {
        "text": column(text, pa.string()),
        "blob": column(lambda: draw.randbytes(draw.randrange(40)), pa.binary()),
        "fixed": column(lambda: draw.randbytes(5), pa.binary(5)),
        "outer": column(lambda: {"inner": {"deep": draw.choice([None, 3])}, "s": text()}, None),
    }
    for name in {"bool", *INTEGERS, *FLOATS} - set(leave_out):
        kind = pa.type_for_alias(name)
        columns[name] = column(lambda name=name: number(name, draw), kind)
        columns[f"{name}_list"] = column(
            lambda name=name: [number(name, draw) for _ in range(draw.randrange(6))], pa.list_(kind)
        )
    return pa.table(dict(sorted(columns.items())))


def flattened(table):
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def check_columns(source, table):
    for name, expected in flattened(table).to_pydict().items():
        dataset = md.ParquetDataset(source, fields=[name], decode=False)
        assert len(dataset) == len(expected)
        assert [values.listed(value) for (value,) in dataset] == expected, name


@pytest.fixture(scope="module")
def table():
    return every_type()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.parquet"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "none", "use_dictionary": False, "write_page_checksum": True},
        {"compression": "gzip", "row_group_size": 33, "data_page_version": "2.0"},
        {"compression": "zstd", "dictionary_pagesize_limit": 50, "write_batch_size": 20},
        {"compression": "lz4", "use_compliant_nested_type": False, "write_page_checksum": True},
        {"use_dictionary": False, "write_page_index": True, "write_batch_size": 1},
        {"compression": "none", "write_page_index": True, "write_batch_size": 1},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_codecs_and_page_forms(table, path, options):
    pq.write_table(table, path, data_page_size=1, **options)
    check_columns(path, table)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("DELTA_BINARY_PACKED", [*INTEGERS, "int16_list", "int64_list"]),
        ("DELTA_LENGTH_BYTE_ARRAY", ["text", "blob"]),
        ("DELTA_BYTE_ARRAY", ["text", "blob", "fixed", "float16"]),
        ("BYTE_STREAM_SPLIT", [*FLOATS, "int32", "int64", "fixed", "float32_list"]),
        ("RLE", ["bool", "bool_list"]),
    ],
)
def test_encodings(table, path, encoding, names, version):
    options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": version}
    pq.write_table(table.select(names), path, **options)
    assert encoding in pq.read_metadata(path).row_group(0).column(0).encodings
    check_columns(path, table.select(names))


def test_required_columns_and_list_elements(path):
    element = pa.field("element", pa.int32(), nullable=False)
    fields = [("n", pa.int64()), ("s", pa.string()), ("tokens", pa.list_(element))]
    schema = pa.schema([pa.field(name, kind, nullable=False) for name, kind in fields])
    table = pa.table({"n": [1, 2, 3], "s": ["a", "", "c"], "tokens": [[1], [], [2, 3]]}, schema)
    pq.write_table(table, path)
    check_columns(path, table)


@pytest.mark.parametrize("compression", ["zstd", "lz4", "uncompressed"])
def test_polars(path, compression):
    table = every_type(leave_out=["float16"])
    polars.from_arrow(table).write_parquet(path, compression=compression, data_page_size=200)
    check_columns(path, table)


@pytest.mark.parametrize("options", ["", ", parquet_version v2, compression zstd"])
def test_duckdb(path, options):
    table = every_type(leave_out=["float16"])
    with duckdb.connect() as database:
        database.register("data", table)
        database.execute(f"copy data to '{path}' (format parquet{options})")
    check_columns(path, table)


def write_with_polars(table, path):
    polars.from_arrow(table).write_parquet(path)


@pytest.mark.parametrize(
    "write",
    [
        pq.write_table,
        lambda *args: pq.write_table(*args, write_page_index=True, compression="zstd"),
        lambda *args: pq.write_table(*args, use_dictionary=False, compression="none"),
        lambda *args: pq.write_table(*args, use_dictionary=False, write_page_index=True),
        write_with_polars,
    ],
    ids=["default", "indexed", "plain", "plain-indexed", "polars"],
)
def test_a_row_group_of_many_blocks(path, write):
    """Each column's pages end at other rows than the blocks do."""
    rows = 12_000
    generator = torch.Generator().manual_seed(0)
    ends = torch.randint(0, 400, (rows + 1,), generator=generator).cumsum(0)
    tokens = torch.randint(0, 50_000, (int(ends[-1]),), generator=generator)
    table = pa.table(
        {
            "tokens": pa.LargeListArray.from_arrays(ends.numpy(), tokens.numpy()),
            "caption": [f"caption {row} " * (row % 30) for row in range(rows)],
            "group": [f"group {row // 700}" for row in range(rows)],
        }
    )
    write(table, path)
    dataset = md.open(path)
    for row in range(0, rows, 23):
        found, *rest = dataset[row]
        assert [found.tolist(), *rest] == [column[row].as_py() for column in table.columns]


def test_a_timestamp_is_its_stored_number(path):
    pq.write_table(pa.table({"at": pa.array([1234], pa.timestamp("ms"))}), path)
    assert md.open(path)[0] == (1234,)


def test_the_apache_test_files(shared_data):
    paths = [path for path in shared_data.glob("parquet/*.parquet") if "corrupt" not in path.name]
    assert paths
    for path in paths:
        values.check_columns(path, pq.read_table(path))


def test_the_apache_file_with_a_wrong_checksum_is_refused(shared_data):
    path = shared_data / "parquet" / "datapage_v1-corrupt-checksum.parquet"
    with pytest.raises(md.FormatError, match=r'checksum\.parquet: column "a".*checksum is wrong'):
        md.open(path)[0]
