"""Image datasets as they are published, and as we write them."""

import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import minimal_dataset as md

CLASSES = ["zebra", 'a "quoted" naïve name', "cat"]
FEATURES = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": CLASSES}}


def png(shade):
    stream = io.BytesIO()
    Image.new("RGB", (4, 3), (shade, 1, 2)).save(stream, "PNG")
    return stream.getvalue()


def hub_table(images, labels):
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    metadata = {"huggingface": json.dumps({"info": {"features": FEATURES}})}
    return pa.table({"image": pa.array(images, kind), "label": labels}, metadata=metadata)


def shades_and_labels(dataset):
    return [
        (int(image[0, 0, 0]), label)
        for image, label in map(dataset.__getitem__, range(len(dataset)))
    ]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.parquet"


@pytest.fixture
def offline_datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    import datasets

    assert datasets.config.HF_HUB_OFFLINE
    return datasets


def test_a_hub_file_needs_no_arguments(path):
    images = [{"bytes": png(7), "path": "a.png"}, {"path": "b.png"}, None, {"bytes": png(9)}]
    pq.write_table(hub_table(images, [2, 0, 1, -1]), path)
    dataset = md.open(path)
    assert (dataset.format, dataset.classes, dataset.targets) == ("parquet", CLASSES, [2, 0, 1, -1])
    assert [(int(dataset[i][0][0, 0, 0]), dataset[i][1]) for i in (0, 3)] == [(7, 2), (9, -1)]
    for index, key in [(1, "b.png"), (2, "2")]:
        with pytest.raises(md.SampleError, match=r"No such file|null") as caught:
            dataset[index]
        assert (caught.value.index, caught.value.key, caught.value.file) == (index, key, str(path))


def test_what_the_datasets_library_writes(path, offline_datasets):
    features = offline_datasets.Features.from_dict(
        {"scan": FEATURES["image"], "kind": FEATURES["label"]}
    )
    columns = {"scan": [{"bytes": png(i), "path": None} for i in range(3)], "kind": [2, 1, 0]}
    offline_datasets.Dataset.from_dict(columns, features).to_parquet(path)
    dataset = md.open(path)
    assert dataset.classes == CLASSES
    assert shades_and_labels(dataset) == [(0, 2), (1, 1), (2, 0)]


@pytest.mark.parametrize("metadata", ["", "{", "[]", '{"info": {"features": {"label": 3}}}'])
def test_senseless_hub_metadata_is_ignored(path, metadata):
    table = hub_table([{"bytes": png(1)}], [5]).replace_schema_metadata({"huggingface": metadata})
    pq.write_table(table, path)
    assert (md.open(path).classes, shades_and_labels(md.open(path))) == ([], [(1, 5)])


def test_other_column_names_and_text_labels(path):
    columns = {"jpg": [png(0), png(1)], "fine_label": ["n02", "n01"], "__key__": ["x/0", "x/1"]}
    pq.write_table(pa.table(columns), path)
    dataset = md.open(path, classes=["n01", "n02"])
    assert shades_and_labels(dataset) == [(0, 1), (1, 0)]
    assert md.open(path, fields=["__key__"])[1] == ("x/1",)

    pq.write_table(pa.table({**columns, "coarse_label": [0, 0]}), path)
    with pytest.raises(ValueError, match="fine_label, coarse_label"):
        md.open(path)


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [([10, 9, 10], None, [10, 9, 10]), (["b/c d", "a=%", "b/c d"], ["a=%", "b/c d"], [1, 0, 1])],
)
def test_partition_folders_are_fields(tmp_path, labels, classes, expected):
    table = pa.table({"image": [png(i) for i in range(3)], "label": labels})
    pq.write_to_dataset(table, tmp_path, partition_cols=["label"])
    for ignored in ("_SUCCESS", "_common_metadata", ".part-0.parquet.crc"):
        (tmp_path / ignored).write_bytes(b"PAR1")
    dataset = md.open(tmp_path, classes=classes)
    assert sorted(shades_and_labels(dataset)) == list(enumerate(expected))


def test_files_with_no_rows_or_columns_in_another_order(tmp_path):
    table = pa.table({"image": [png(0), png(1)], "label": [4, 5]})
    pq.write_table(table[:1], tmp_path / "0.parquet")
    pq.write_table(table[:0], tmp_path / "1.parquet")
    pq.write_table(table[1:].select(["label", "image"]), tmp_path / "2.parquet")
    assert shades_and_labels(md.open(tmp_path)) == [(0, 4), (1, 5)]


@pytest.fixture(scope="module")
def photos():
    """26 MB of distinct bytes that do not compress."""
    draw = random.Random(0)
    images = [{"bytes": draw.randbytes(draw.randint(4_000, 12_000))} for _ in range(3300)]
    return hub_table(images, [row % 3 for row in range(len(images))])


LAYOUTS = {
    "one dictionary a group": {"row_group_size": 1400, "write_batch_size": 1400},
    "dictionary, then plain": {"write_batch_size": 50},
    "plain with an index": {
        "compression": "none",
        "use_dictionary": False,
        "write_page_index": True,
        "write_batch_size": 50,
    },
    "pyarrow's defaults": {},
}


@pytest.mark.parametrize("options", LAYOUTS.values(), ids=LAYOUTS)
def test_a_shuffled_epoch_reads_each_page_once(photos, path, options):
    pq.write_table(photos, path, **options)
    dataset = md.open(path, fields=["image", "label", "__index__"], decode=False)
    loader = md.DataLoader(dataset, 100, shuffle=True, seed=0, shuffle_window=16 << 20)
    seen = {}
    for images, labels, indices in loader:
        seen.update(zip(indices.tolist(), zip(images, labels.tolist(), strict=True), strict=True))
    rows = photos.to_pylist()
    assert seen == {i: (row["image"]["bytes"], row["label"]) for i, row in enumerate(rows)}
    storage = loader.metrics.summary()["storage"]
    assert 0.95 < storage["bytes"] / path.stat().st_size < 1.02
    assert storage["requests"] <= 10


def test_columns_that_are_not_asked_for_are_not_read(photos, path):
    pq.write_table(photos, path, row_group_size=500)
    loader = md.DataLoader(md.open(path, fields=["label"]), len(photos))
    assert [batch[0].tolist() for batch in loader] == [photos["label"].to_pylist()]
    assert loader.metrics.summary()["storage"]["bytes"] < 2000


def test_a_damaged_page_names_the_file_the_column_and_the_byte(photos, path):
    pq.write_table(photos[:200], path, row_group_size=100, write_page_checksum=True)
    start = pq.read_metadata(path).row_group(1).column(0).dictionary_page_offset
    contents = bytearray(path.read_bytes())
    contents[start + 5000] ^= 1
    path.write_bytes(contents)
    place = f'data.parquet: column "image.bytes", the page at byte {start}: its checksum'
    with pytest.raises(md.FormatError, match=place):
        list(md.DataLoader(md.open(path, decode=False), 10, on_error="replace"))
    path.write_bytes(contents[:-1])
    with pytest.raises(md.FormatError, match=r"data\.parquet: truncated"):
        md.open(path)
