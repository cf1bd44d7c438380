"""A COCO file as `metadata=`: its images are the samples, and its annotations their objects."""

import ctypes
import json
import multiprocessing
import pickle
import random
import re
import sys
from pathlib import Path

import pytest
import torch
from pycocotools.coco import COCO
from slow_server import Server

import minimal_dataset as md
from minimal_dataset import _core
from minimal_dataset._data.dataset import reader_of
from minimal_dataset._data.locating import Request
from minimal_dataset._data.outputs import Output, scan
from support.archives import make_tree, picture, samples
from support.values import listed

IMAGES = {f"{i}.png": picture(i) for i in range(8)}
CATEGORIES = [{"id": 3, "name": "cat"}, {"id": 1, "name": "dog"}]
LONG = 15_000  # annotations, which are enough to be kept in the cache
RLE = {"size": [4, 4], "counts": '0]\\"{'}


def annotation(draw, number, image_id):
    def numbers(count):
        return [round(draw.uniform(0, 640), draw.choice((0, 2, 17))) for _ in range(count)]

    is_crowd = draw.random() < 0.2
    return {
        "segmentation": RLE if is_crowd else [numbers(2 * draw.randrange(3, 9))],
        "area": draw.uniform(0, 1e5),
        "iscrowd": int(is_crowd),
        "image_id": image_id,
        "bbox": numbers(4),
        "keypoints": [draw.randrange(3) for _ in range(6)],
        "category_id": draw.choice((1, 3)),
        "id": number,
    }


def document(count=40):
    """Its last image has no objects, and some annotations have no image."""
    draw = random.Random(0)
    images = [
        {"id": 10 * i, "file_name": f"{i}.png", "width": 4, "height": 4, "license": i}
        for i in (5, 0, 7, 2, 3)
    ]
    annotations = [annotation(draw, i, draw.choice((50, 0, 70, 20, 99))) for i in range(count)]
    return {"annotations": annotations, "images": images, "categories": CATEGORIES}


def with_objects(*annotations, ids=(1, 2)):
    images = [{"id": id, "file_name": f"{i}.png"} for i, id in enumerate(ids)]
    return {"images": images, "annotations": list(annotations)}


@pytest.fixture
def root(tmp_path):
    return make_tree(tmp_path / "images", IMAGES)


@pytest.fixture
def save(tmp_path):
    def saved(content, **options):
        text = content if isinstance(content, str) else json.dumps(content, **options)
        (tmp_path / "coco.json").write_text(text)
        return tmp_path / "coco.json"

    return saved


def values(source, path, *fields, **options):
    return [listed(list(row)) for row in samples(source, *fields, metadata=path, **options)]


@pytest.mark.parametrize("indent", [None, 1])
def test_it_agrees_with_pycocotools(root, save, indent):
    path = save(document(), indent=indent)
    keys = ["bbox", "category_id", "iscrowd", "area", "keypoints", "id"]
    fields = ["image", "image_id", "objects.segmentation", *(f"objects.{key}" for key in keys)]
    theirs, ours = COCO(path), values(root, path, *fields)
    assert [row[1] for row in ours] == theirs.getImgIds()
    for image, image_id, segmentation, *columns in ours:
        objects = theirs.loadAnns(theirs.getAnnIds(image_id))
        assert image == IMAGES[theirs.imgs[image_id]["file_name"]]
        assert json.loads(segmentation) == [each["segmentation"] for each in objects]
        assert columns == [[each[key] for each in objects] for key in keys]


def test_numbers_are_those_that_python_reads(root, save):
    draw = random.Random(1)
    texts = ["-0.0", "9007199254740993.0", "1e22", "1e23", "4.9e-324", "1E+400", "-Infinity"]
    for _ in range(3000):
        whole, fraction = (draw.randrange(10 ** draw.randrange(1, 12)) for _ in range(2))
        texts.append(f"{whole}.{fraction}e{draw.randrange(-30, 30)}")
    text = json.dumps(with_objects({"image_id": 1, "n": "?"})).replace(
        '"?"', f"[{','.join(texts)}]"
    )
    assert list(map(repr, values(root, save(text), "n")[0][0][0])) == [
        repr(float(t)) for t in texts
    ]


@pytest.mark.parametrize("has_annotations", [True, False])
def test_an_image_without_objects_has_the_usual_types(root, save, has_annotations):
    content = document() if has_annotations else {"images": document()["images"]}
    *tensors, text = samples(
        root, "bbox", "category", "iscrowd", "area", "segmentation", metadata=save(content)
    )[-1]
    assert [each.dtype for each in tensors] == [torch.float64, *[torch.int64] * 2, torch.float64]
    assert ([len(each) for each in tensors], text) == ([0] * 4, "[]")


def test_other_names_and_keys(root, save):
    first = {"image_id": 1, "id": 8, "category_id": 3.0, "width": 5, "attributes": {"seen": True}}
    second = {"image_id": 1, "id": 9, "category_id": "4", "iscrowd": True, "caption": 'a "b"'}
    content = with_objects(first, second)
    content["images"][0] |= {"width": 640, "image_id": "own"}
    expected = {
        "id": 1,
        "annotations.id": [8, 9],
        "width": 640,
        "objects.width": [5, None],
        "category_id": [3, 4],
        "annotations.category": [3, 4],
        "iscrowd": [0, 1],
        "caption": [None, 'a "b"'],
        "objects.attributes.seen": [True, None],
        "objects.bbox": [None, None],
    }
    assert values(root, save(content), *expected)[0] == list(expected.values())


def test_an_id_is_one_however_it_is_written(root, save):
    ids = (1, 1.0, "1", "é", 2, "01")
    objects = ({"image_id": id, "category_id": i} for i, id in enumerate(ids))
    path = save(with_objects(*objects, ids=("1", "é", 2.0)))
    assert values(root, path, "category") == [[[0, 1, 2]], [[3]], [[4]]]


def test_a_key_is_read_when_it_is_asked_for(root, save):
    dataset = md.open(root, metadata=save(content := document()), fields=["image", "bbox"])
    fields = reader_of(dataset).table.fields
    assert [name for name in fields if fields[name].is_supported] == [
        *("image", "image_id", "file_name", "width", "height"),
        *("objects.bbox", "objects.category", "objects.iscrowd"),
    ]
    assert dataset.column("license").tolist() == [5, 0, 7, 2, 3]
    areas = [each["area"] for each in content["annotations"] if each["image_id"] == 0]
    assert dataset.column("area")[1].tolist() == areas
    assert Request(save(content)).open(root).fields["objects.area"].is_supported


def test_crowds_can_be_left_out(root, save, tmp_path):
    path = save(content := document(LONG))
    for crowds in (True, False):
        table = Request(path, None, ["objects.id"], crowds=crowds).open(root, cache_dir=tmp_path)
        kept = [each for each in content["annotations"] if crowds or not each["iscrowd"]]
        ours = scan(table, Output.as_stored("objects.id"), 1)[0]
        assert ours.tolist() == [each["id"] for each in kept if each["image_id"] == 50]


def test_what_the_table_says_of_itself_lasts(tmp_path, save):
    root = make_tree(tmp_path / "images", {f"c{i % 2}/{i}.png": picture(i) for i in range(8)})
    path = save(document(LONG))
    first, again = (Request(path, None, []).open(root, cache_dir=tmp_path) for _ in range(2))
    assert len(list(tmp_path.glob("index/*.table1.index"))) == 1
    for table in (first, again, again.join(None), pickle.loads(pickle.dumps(again))):
        assert (table.annotations, table.metadata) == ("coco", str(path))
        assert table.categories == ["N/A", "dog", "N/A", "cat"]
        assert "label" not in table.fields
    for id in (-1, 10**9, "n01", None):
        path = save(document() | {"categories": [{"id": id, "name": "a"}]})
        assert Request(path, None, []).open(root).categories == []


def test_rows_of_another_split_take_their_objects_along(tmp_path, save):
    root = make_tree(tmp_path / "val", {"1.png": picture(1)})
    content = with_objects({"image_id": 1, "category_id": 5}, {"image_id": 2, "category_id": 6})
    for image, split in zip(content["images"], ("train", "val"), strict=True):
        image["split"] = split
    assert values(root, save(content), "image", "category") == [[picture(1), [6]]]


@pytest.mark.parametrize("count", [1, 2])
def test_json_lines_with_images_are_no_coco(root, save, count):
    row = json.dumps({"images": [{"id": 1}], "file_name": "3.png", "n": 4})
    assert values(root, save("\n".join([row] * count)), "image", "n") == [[picture(3), 4]] * count


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(document())[:-40], "cut short"),
        ('{"images": [\n{"id": 1,}]}', "malformed, at line 2, byte 22"),
        ('{"images": []} x', "malformed"),
        ('{"images": ' + "[" * 1000, "nesting limit"),
        ({"annotations": [], "categories": []}, 'no list of "images"'),
        ({"images": [], "annotations": {}}, '"annotations" are no list'),
        ({"images": []}, "no rows"),
        ({"images": [{"file_name": "1.png"}]}, 'item 1 of "images" has no "id"'),
        (with_objects(ids=(1, 2, "1")), 'items 1 and 3 of "images" both have the id "1"'),
        (with_objects({"image_id": 1}, 7), 'item 2 of "annotations" is not a JSON object'),
        (with_objects({"id": 1}), 'item 1 of "annotations" has no "image_id"'),
        (with_objects({"image_id": "a"}), 'item 1 of "annotations" has the image_id "a"'),
        (with_objects(dict.fromkeys(map(str, range(300)))), "over 256 keys"),
        (with_objects(ids=range(9)), "item 9 of \"images\": there is no image '8.png'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_error_names_the_file_and_the_cause(root, save, content, cause):
    with pytest.raises((ValueError, FileNotFoundError), match=rf"coco\.json: .*{cause}"):
        md.open(root, metadata=save(content))


def test_on_a_web_server_the_file_lists_the_images(root, save, tmp_path):
    fields = ("image", "bbox", "segmentation")
    expected = values(root, save(document()), *fields)
    with Server(tmp_path) as server:
        assert values(f"{server.url}/images", f"{server.url}/coco.json", *fields) == expected


def anonymous_bytes():
    ctypes.CDLL(None).malloc_trim(0)  # how much freed memory malloc keeps depends on earlier tests
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def test_ranks_parse_it_once_and_share_its_memory(root, save, tmp_path, monkeypatch):
    count, polygon = 40_000, json.dumps([[123.25] * 120])
    objects = ({"image_id": 1 + i % 2, "segmentation": "?"} for i in range(count))
    path = save(json.dumps(with_objects(*objects)).replace('"?"', polygon))
    context = multiprocessing.get_context("fork")
    start, results, calls = context.Barrier(3), context.Queue(), context.Value("i")

    def read_coco(*arguments, real=_core.read_coco):
        with calls.get_lock():
            calls.value += 1
        return real(*arguments)

    def rank():
        start.wait()
        before = anonymous_bytes(), sys.getallocatedblocks()
        dataset = md.open(root, metadata=path, fields=["segmentation"], cache_dir=tmp_path)
        grown = anonymous_bytes() - before[0], sys.getallocatedblocks() - before[1]
        is_mapped = f"{tmp_path}/index/" in Path("/proc/self/maps").read_text()
        results.put((*grown, dataset[0][0].count(polygon), is_mapped))

    monkeypatch.setattr(_core, "read_coco", read_coco)
    ranks = [context.Process(target=rank, daemon=True) for _ in range(3)]
    for each in ranks:
        each.start()
    for memory, blocks, polygons, is_mapped in [results.get(timeout=120) for _ in ranks]:
        assert memory < path.stat().st_size / 3
        assert blocks < count / 4
        assert (polygons, is_mapped) == (count / 2, True)
    for each in ranks:
        each.join()
    assert calls.value == 1
