"""Writes the files beside this script, which the C tests read and damage."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
FEATURES = """{"info": {"features": {
    "image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["a", "b"]}}}}"""


def small_table(rows=40):
    draw = random.Random(0)

    def column(make, kind=None):
        return pa.array([None if row % 7 == 3 else make(row) for row in range(rows)], kind)

    columns = {
        "image": column(lambda row: {"bytes": draw.randbytes(row), "path": f"a/{row}.jpg"}),
        "label": column(lambda row: row % 2),
        "flag": column(lambda row: row % 3 == 0),
        "score": column(lambda row: row / 4, pa.float32()),
        "code": column(lambda row: draw.randbytes(3), pa.binary(3)),
        "tokens": column(lambda row: list(range(row % 5)), pa.list_(pa.int16())),
        "tags": column(lambda row: ["unsupported"]),
    }
    return pa.table(columns, metadata={"huggingface": FEATURES})


def write(name, table, **options):
    pq.write_table(table, HERE / f"{name}.parquet", write_statistics=False, **options)


def main():
    small = small_table()
    paged = {"data_page_size": 1, "write_batch_size": 16, "store_schema": False}
    for codec in ("snappy", "gzip", "zstd", "lz4"):
        write(codec, small, compression=codec, row_group_size=25, store_schema=False)
    write("dictionary", small, compression="none")
    boxes = [[{"box": [1.5] * row, "name": "a"}, None][:row] for row in range(3)]
    nested = small[:3].append_column("objects", [boxes])
    write("nested", nested, compression="none", store_schema=False)
    with pa.ipc.new_file(HERE / "nested.arrow", nested.schema) as writer:
        writer.write_table(nested, 2)
    paged |= {"compression": "none", "use_dictionary": False}
    encodings = {
        "image.bytes": "DELTA_LENGTH_BYTE_ARRAY",
        "image.path": "DELTA_BYTE_ARRAY",
        "label": "DELTA_BINARY_PACKED",
        "score": "BYTE_STREAM_SPLIT",
        "code": "BYTE_STREAM_SPLIT",
        "tokens.list.element": "DELTA_BINARY_PACKED",
    }
    write("delta", small, column_encoding=encodings, data_page_version="2.0", **paged)
    paged |= {"write_batch_size": 1, "write_page_index": True}
    write("row_pages", small[:12], **paged)
    write("image_pages", small[:12].select(["image", "label"]), **paged)

    # These expand to enough that their pages are looked for.
    rows = range(24)
    large = {"compression": "zstd", "data_page_size": 1, "write_batch_size": 4}
    blobs = pa.table({"blob": [bytes([row]) * 180_000 for row in rows], "label": list(rows)})
    write("walked", blobs, store_schema=False, **large)
    write("indexed", blobs, store_schema=False, write_page_index=True, **large)


if __name__ == "__main__":
    main()
