"""Writes the fuzzers' first inputs, with each format's usual library, into FOLDER/TARGET/."""

import gzip
import io
import json
import pickle
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import lmdb
import msgpack
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from support.values import nested_table

TESTS = Path(__file__).parent.parent
PACKED = TESTS / "python/store/packed/0.1.0"
DOCUMENT = json.dumps(
    {"label": 3, "a": {"b": [1.5, -2e3], "c": "\U0001f600\n"}, "d": None}
).encode()
ARRAY = np.arange(6, dtype=">i2").reshape(2, 3).T


def picture(format, mode="RGB", **options):
    file = io.BytesIO()
    Image.linear_gradient("L").resize((17, 9)).convert(mode).save(file, format, **options)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


PNG = picture("PNG")
RECORD = {"image": PNG, "label": "cat", "meta": {"score": 0.5, "ids": [1, 2], "ok": True}}
DATUM = b"\x08\x03\x10\x01\x18\x02\x22\x06abcdef\x28\x07\x35\x00\x00\x80\x3f"
MEMBER_LISTS = [
    {"a.png": PNG, "a.cls": b"1", "a.json": DOCUMENT, "b.png": PNG, "b.npy": npy(ARRAY)},
    {"top/cat/1.png": PNG, "top/dog/" + "\xe9" * 70 + ".png": PNG, "__MACOSX/._1.png": b""},
]


def tar_of(members, format):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=format) as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
        link = tarfile.TarInfo("top/cat/2.png")
        link.type, link.linkname = tarfile.SYMTYPE, "1.png"
        archive.addfile(link)
    return file.getvalue().rstrip(b"\0") + bytes(1500)


def tars():
    for members in MEMBER_LISTS:
        yield from (tar_of(members, format) for format in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT))
    plain = tar_of(MEMBER_LISTS[0], tarfile.USTAR_FORMAT)
    yield from (gzip.compress(plain), tar_of({"cat.tar": tar_of({"1.png": PNG}, 0)}, 0))


def zips():
    for zipfile.ZIP64_LIMIT in (1 << 31, 1):
        for members, compression in zip(MEMBER_LISTS, (0, zipfile.ZIP_DEFLATED), strict=True):
            file = io.BytesIO()
            with zipfile.ZipFile(file, "w", compression) as archive:
                for name, contents in members.items():
                    with archive.open(name, "w", force_zip64=zipfile.ZIP64_LIMIT == 1) as member:
                        member.write(contents)
            yield file.getvalue()


def lmdbs():
    for items in (
        {b"a": PNG, b"b": PNG * 60},
        {b"0": DATUM, b"1": DATUM},
        {b"0": msgpack.packb(RECORD), b"1": msgpack.packb(RECORD)},
        {
            b"0": pickle.dumps((PNG, 1)),
            b"__keys__": pickle.dumps([b"0"]),
            b"__len__": pickle.dumps(1),
        },
        {b"image-1": PNG, b"label-1": b"7", b"num-samples": b"1"},
        {b"%03d" % number: PNG for number in range(60)},
    ):
        with tempfile.TemporaryDirectory() as folder:
            with lmdb.open(folder) as opened, opened.begin(write=True) as transaction:
                transaction.cursor().putmulti(items.items())
            yield Path(folder, "data.mdb").read_bytes()


def msgpacks():
    array = {b"nd": True, b"type": "<i2", b"kind": b"", b"shape": [2], b"data": bytes(4)}
    for records in ([RECORD] * 2, [[PNG, 1]] * 2, [[RECORD] * 2], [{"x": array}]):
        yield b"".join(map(msgpack.packb, records))


def values():
    pickles = [pickle.dumps((RECORD, ARRAY, np.int64(1)), protocol) for protocol in (2, 4, 5)]
    snappy = pa.compress(DOCUMENT * 9, "snappy", asbytes=True)
    kinds = [DOCUMENT], [npy(ARRAY)], [snappy], list(msgpacks()), pickles, [DATUM], pickles
    for number, kind in enumerate(kinds):
        yield from (bytes([number]) + value for value in kind)


def nested_tables():
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((4, 2, 3), np.float32))
    words = pa.array(["a", None, "b", "a"]).dictionary_encode()
    times = pa.array([1, None, 3, 4], pa.timestamp("us"))
    features = {"image": {"_type": "Image"}, "grid": {"_type": "Array2D", "shape": [None, 1]}}
    columns = {"image": [{"bytes": PNG, "path": "a.png"}] * 4, "grid": [[[1], [2]]] * 4}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    yield pa.table({**columns, "tensor": tensor, "words": words, "at": times}, metadata=metadata)
    yield from (nested_table(4, seed, 3) for seed in range(8))


def parquets():
    yield from (path.read_bytes() for path in TESTS.glob("c/format/*/*.parquet"))
    for number, table in enumerate(nested_tables()):
        options = {"compression": "brotli" if number == 1 else "none", "write_statistics": False}
        options |= {"use_dictionary": number % 2 == 1, "store_schema": number == 0}
        pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True, **options)
        yield file.getvalue()


def arrows():
    for number, table in enumerate(nested_tables()):
        options = pa.ipc.IpcWriteOptions(compression={1: "lz4", 2: "zstd"}.get(number))
        new = pa.ipc.new_file if number % 2 else pa.ipc.new_stream
        with new(file := io.BytesIO(), table.schema, options=options) as writer:
            writer.write_table(table, 3)
        yield file.getvalue()
        yield polars.from_arrow(table).write_ipc_stream(None).getvalue()


def tables():
    texts = (
        'file_name,label,score,note\na.png,cat,0.5,"x, ""y"""\nb.png,dog,NA,\n\nTotal,,1e3,\n',
        '\ufeffPets\r\n\r\nid;class;split;w\r\n="007";1;train;1,5\r\nA;0;val;1.200\r\n',
        "train/c d.png 3\n../train/7.png -1\n",
        "\timage\tmask_file_name\ty\n0\ta\tb.png\ttrue\n1\tb\ta.png\tfalse\n",
    )
    row = {"file_name": "a.png", "label": 1, "o": {"box": [[1, 2.5]], "w": ["x", None]}, "n": [1]}
    rows = [row, {"file_name": "b.png", "label": 2, "o": None, "x_file_names": ["7.png"]}]
    for choice in (0, 2):
        yield from (bytes([choice]) + text.encode() for text in texts)
        for text in (json.dumps(rows), "\n".join(map(json.dumps, rows))):
            yield bytes([choice + 1]) + text.encode()


def annotations():
    plain = {"id": 1, "image_id": 7, "category_id": 2, "bbox": [1, 2.5, 3, 4e1], "area": 1.5}
    objects = [
        plain | {"segmentation": [[0, 0, 1, 1.5, 2, 0]], "keypoints": [1, 2, 2], "o": {"a": True}},
        plain
        | {"image_id": "\u00e9", "iscrowd": 1, "segmentation": {"counts": "0[\\", "size": []}},
        {"image_id": 7.0, "category": "cat", "caption": "a cat", "bbox": None},
    ]
    listed = [{"id": 7, "file_name": "a.png"}, {"id": "\u00e9"}, {"id": "8"}]
    document = {"images": listed, "annotations": objects, "categories": [{"id": 2, "name": "a"}]}
    for choice, indent in enumerate((None, 1)):
        yield bytes([choice]) + json.dumps(document, indent=indent).encode()
    texts = (
        "0 .5 0.5 5e-1 0.25\n1.0 0 0 1 0 1 1 0 1 # a square\n\f2 0 0 1 0 1 1\n",
        "\ufeffclass;x;y;w;h\r\n3;0,5;0,5;0,1;0,1\r\n\f1,0.5,0.5,1,1,0.2,0.3,2\n",
    )
    yield from (bytes([choice]) + text.encode() for choice in (2, 3, 4) for text in texts)


def objects():
    runs = [{"size": [32, 32], "counts": counts} for counts in ([5, 40, 979], "5X1cn0")]
    values = (
        [[[1, 2, 20, 9.5], [0, 0, 0.5, 1]], [3, 4, 9, 9]],
        [[[1, 2, 2, 3, 4, 0, 5, 6, 1]], [[[1, 2], [0.5, 0.25]]]],
        [[[[1, 1, 30, 4.5, 9, 40], [0, 0, 0.5, 0, 0.5, 1]], *runs, [1, 1, 9, 1, 5, 5]]],
    )
    for kind, own in enumerate(values):
        for key, value in enumerate(own):
            yield bytes([kind, key]) + json.dumps(value).encode()
            yield bytes([kind + 4, key + 5]) + msgpack.packb(value)
        np.save(file := io.BytesIO(), array := np.arange(8, dtype="f4").reshape(2, 4))
        yield from (bytes([kind + 8, 1]) + file.getvalue(), bytes([kind + 12, 2]) + array.tobytes())
    for key, mode in enumerate(("1", "L", "P", "LA", "RGB", "I;16")):
        Image.new(mode, (32, 32)).save(file := io.BytesIO(), "PNG")
        yield bytes([3, key]) + file.getvalue()


def images():
    exif = Image.Exif()
    exif[0x0112] = 6
    for format in ("JPEG", "PNG", "WEBP"):
        yield picture(format, exif=exif)
    yield from (picture("PNG", mode) for mode in ("1", "P", "LA", "RGBA", "I;16"))
    yield from (picture("JPEG", mode, progressive=True) for mode in ("L", "CMYK"))
    yield from (picture("WEBP", "RGBA", lossless=True), picture("BMP"), picture("GIF"))


def answers():
    def part(first, last):
        return f'HTTP/1.1 206\nETag: "1"\nContent-Range: bytes {first}-{last}/9\n\n' + "x" * (
            last + 1 - first
        )

    def whole(body, header=""):
        return f"HTTP/1.1 200 OK\nContent-Length: {len(body)}\n{header}\n{body}"

    def listing(more):
        return whole(
            f"<ListBucketResult><IsTruncated>{more}</IsTruncated><EncodingType>url</EncodingType>"
            "<NextContinuationToken>&amp;&#x41;</NextContinuationToken><CommonPrefixes><Prefix>a/b/"
            "</Prefix></CommonPrefixes><Contents><Key>a/%20+</Key><Size>1</Size></Contents>"
            "</ListBucketResult>"
        )

    error = "HTTP/1.1 400\n\n<Error><Code>ExpiredToken</Code><Region>eu-west-1</Region></Error>"
    wait = 'HTTP/1.1 429\nRateLimit: "a";r=0;t=5\nRetry-After: Fri, 25 Dec 2026 00:00:00 GMT\n\n'
    moved = "HTTP/1.1 302\nLocation: ../b?c=d\nx-amz-bucket-region: us-west-2\n\n"
    page = '[{"type": "file", "path": "a/b", "size": 1}]'
    missing, empty = "HTTP/1.1 404\n\n", whole("<ListBucketResult></ListBucketResult>")
    marker = whole("minimal-dataset unfinished pack, version 1: 0\npart-00000.parquet\n")
    uploads = whole("<Upload><Key>a/part-00000.parquet</Key><UploadId>1</UploadId></Upload>")
    scripts = (
        [listing("true"), listing("false")],
        [whole(page, 'Link: </next>; rel="next"\n'), whole(page)],
        [moved, part(0, 0), wait, part(2, 3), part(4, 5), whole("123456789")],
        [error, whole("abc")],
        [missing, missing, empty, *[whole("")] * 9],
        [missing, marker, empty, marker, uploads, *[marker] * 9],
    )
    for choice in range(10):
        yield from (bytes([choice]) + "\f".join(script).encode() for script in scripts)


def main(folder):
    makers = {"tar": tars(), "zip": zips(), "lmdb": lmdbs(), "msgpack": msgpacks()}
    makers |= {"parquet": parquets(), "arrow": arrows(), "tables": tables()}
    makers |= {"value": values(), "image": images(), "server": answers()}
    makers |= {"annotations": annotations(), "objects": objects()}
    for target, seeds in makers.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        ours = [path.read_bytes() for path in PACKED.glob(f"{target}/[!_]*")]
        for number, seed in enumerate([*seeds, *ours]):
            (folder / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
