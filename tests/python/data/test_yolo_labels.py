"""A folder of YOLO labels as `metadata=`: a file for each image, and a line for each object."""

import pickle
import random

import pytest
import torch
from slow_server import Server

import minimal_dataset as md
from minimal_dataset._data.dataset import reader_of
from support.archives import make_tar, make_tree, picture, samples
from support.servers import Hub, Minio
from support.values import listed

BOXES = "0 0.5 0.25 0.125 1\n12 0.75 0.5 0.5 0.25\n"
EXPECTED = [[0, 12], [[0.5, 0.25, 0.125, 1], [0.75, 0.5, 0.5, 0.25]]]
NONE = [[], []]
TRIANGLE, POSE = "1 0 0 1 0 0.5 0.5\n", "1 0.5 0.5 1 1 0.25 0.75 2\n"


def values(source, labels, *fields, **options):
    rows = samples(source, *(fields or ("category", "bbox")), metadata=labels, **options)
    return [listed(list(row)) for row in rows]


def tree(root, files):
    """Each is an image, or the text of labels."""
    return make_tree(
        root, {name: picture(0) if text is None else text.encode() for name, text in files.items()}
    )


@pytest.fixture
def labelled(tmp_path):
    """The folders of an image for each text, and of those."""

    def make(*texts):
        files = {f"labels/{i:02}.txt": text for i, text in enumerate(texts)}
        tree(tmp_path, files | {f"images/{i:02}.png": None for i in range(len(texts))})
        return tmp_path / "images", tmp_path / "labels"

    return make


def random_lines(length):
    draw = random.Random(0)
    return [
        [
            [draw.randrange(80), *(round(draw.random(), draw.choice((6, 17))) for _ in range(n))]
            for n in (length(draw) for _ in range(draw.randrange(4)))
        ]
        for _ in range(12)
    ]


def as_texts(files):
    return ["".join(" ".join(map(str, line)) + "\n" for line in lines) for lines in files]


def test_polygons_and_boxes_agree_with_python(labelled):
    files = random_lines(lambda draw: 2 * draw.randrange(2, 8))

    def bounds(numbers):
        xs, ys = numbers[::2], numbers[1::2]
        left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
        return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]

    expected = [
        [
            [line[0] for line in lines],
            [bounds(line[1:]) if len(line) > 5 else line[1:] for line in lines],
            [[line[1:]] if len(line) > 5 else None for line in lines],
        ]
        for lines in files
    ]
    folders = labelled(*as_texts(files))
    assert values(*folders, "category", "bbox", "objects.segmentation") == expected
    assert values(*folders) == [row[:2] for row in expected]


@pytest.mark.parametrize("count", [4 + 2 * 3, 4 + 3 * 17])
def test_poses_agree_with_python(labelled, count):
    files = random_lines(lambda _: count)
    folders = labelled(*as_texts(files))
    expected = [[[line[1:5] for line in lines], [line[5:] for line in lines]] for lines in files]
    assert values(*folders, "bbox", "keypoints") == expected
    if count % 2:
        assert values(*folders, "bbox") == [row[:1] for row in expected]


def test_lines_that_allow_two_readings_need_a_field_that_decides(labelled):
    even = "1 0 0 1 0 1 1 0.5 1 0 1\n"
    folders = labelled(even * 30, TRIANGLE)
    with pytest.raises(ValueError, match=r'labels/: .* 10 numbers .* ask for "objects\.segm'):
        values(*folders)
    assert values(*folders, "bbox", "segmentation")[1][0] == [[0.5, 0.25, 1, 0.5]]
    with pytest.raises(ValueError, match="8 numbers"):  # an oriented box, or a pose of two points
        values(*labelled("1 0 0 1 0 1 1 0 1", ""))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + BOXES.replace("\n", "\r\n"),
        BOXES.replace("\n", "\r").replace(" ", "\t"),
        BOXES.replace(" ", ","),
        BOXES.replace(" ", ", "),
        BOXES.replace(".", ","),
        BOXES.replace(".", ",").replace(" ", ";"),
        BOXES.replace(" ", " \xa0").replace("\n", " \n\n  ").strip(),
        "# made in 2024\n" + BOXES.replace("\n", " # 0.5\n"),
        "Image 17\nclass x y w h\n" + BOXES,
        "0.0 .5 2.5e-1 +0.125 1.\n1.2E1 0.750 5e-1 .5 .25",
    ],
)
def test_as_people_save_them(labelled, text):
    assert values(*labelled(text, "class,x,y,w,h\n")) == [EXPECTED, NONE]


@pytest.mark.parametrize(
    ("good", "text", "cause"),
    [
        (BOXES, BOXES + "1 0.5 0.5 0.5", "line 3: it has 3 numbers"),
        (BOXES, "1 0.5 0.5 0.5 0.5 0.9", "line 1: it has 5 numbers"),
        (BOXES, "cat 0.5 0.5 0.5 0.5\n" + BOXES, 'line 1: "cat" is no class'),
        (BOXES, "\r\n\r\nNot found", 'line 3: "Not" is no class'),
        (BOXES, BOXES + "end", 'line 3: "end" is no class'),
        (BOXES, "-1 0.5 0.5 0.5 0.5", 'line 1: "-1" is no class'),
        (BOXES, "0.5 0.5 0.5 0.5 1", 'line 1: "0.5" is no class'),
        (BOXES, "1 320 240 50 50", 'line 1: "320" .* pixels'),
        (BOXES, "1 0.5 nan 0.5 0.5", 'line 1: "nan" is not a number'),
        (BOXES, "\0".join(BOXES), "it has zero bytes"),
        (TRIANGLE + BOXES, TRIANGLE + POSE, "line 2: .* no polygon"),
        (POSE * 2, TRIANGLE, "line 1: .* unlike the other lines"),
    ],
)
def test_a_malformed_line_is_a_bad_sample_that_names_it(labelled, good, text, cause):
    images, labels = labelled(good, text)
    for field in ("category", "bbox"):
        dataset = pickle.loads(pickle.dumps(md.open(images, metadata=labels, fields=[field])))
        assert len(dataset[0][0]) == good.count("\n")
        with pytest.raises(md.SampleError, match=rf"labels/01\.txt: {cause}"):
            dataset[1]


@pytest.mark.parametrize(
    ("source", "labels", "image", "text"),
    [
        ("images", "labels", "images/a/b.1.png", "labels/a/b.1.txt"),
        ("", "labels", "images/a/b.png", "labels/a/b.txt"),
        ("", "", "a/images/b.png", "a/labels/b.txt"),
        ("", "", "images/b.png", "images/b.txt"),
        ("set", "set", "set/b.png", "set/b.txt"),
        ("images", "labels [1]", "images/A/é.PNG", "labels [1]/a/E\u0301.TXT"),
    ],
)
def test_where_an_images_labels_lie(tmp_path, source, labels, image, text):
    root = tree(tmp_path / "data", {image: None, text: BOXES, image.replace(".", "z."): None})
    assert sorted(values(root / source, root / labels)) == [NONE, EXPECTED]


def test_a_file_is_not_lent_to_an_image_of_another_letter_case(tmp_path):
    tree(tmp_path, {"images/A.png": None, "images/a.png": None, "labels/a.txt": BOXES})
    (tmp_path / "labels/loop").symlink_to(tmp_path / "labels")
    assert values(tmp_path / "images", tmp_path / "labels") == [NONE, EXPECTED]


def test_images_in_a_tar_and_in_class_folders(tmp_path):
    images = {"a/1.png": picture(1), "b/2.png": picture(2)}
    labels = tree(tmp_path / "labels", {"b/2.txt": BOXES})
    for source in (make_tar(tmp_path / "a.tar", images), make_tree(tmp_path / "images", images)):
        dataset = md.open(source, metadata=labels, fields=["category", "bbox"])
        table = reader_of(dataset).table
        assert (table.annotations, table.metadata, table.categories) == ("yolo", str(labels), [])
        assert "label" not in table.fields
        assert [each.dtype for each in dataset[0]] == [torch.int64, torch.float64]
        assert [listed(list(dataset[i])) for i in range(2)] == [NONE, EXPECTED]


def test_a_folder_with_no_labels_is_an_error(tmp_path):
    tree(tmp_path, {"images/a.png": None, "labels/b.txt": BOXES})
    with pytest.raises(FileNotFoundError, match=r"labels: no image has .* would be in 'a\.txt'"):
        md.open(tmp_path / "images", metadata=tmp_path / "labels")


def test_many_labels_are_kept_until_a_file_changes(labelled, tmp_path, monkeypatch):
    folders, options = labelled(BOXES, BOXES * 6000), {"cache_dir": tmp_path / "cache"}
    assert values(*folders, "category", **options)[0] == [[0, 12]]
    with monkeypatch.context() as patch:
        patch.delattr("minimal_dataset._core.read_yolo")
        assert values(*folders, "category", **options)[0] == [[0, 12]]
    (folders[1] / "00.txt").write_text(BOXES.replace("12 ", "13 "))
    assert values(*folders, "category", **options)[0] == [[0, 13]]


def test_on_a_web_server_and_the_hub(tmp_path):
    root = tree(tmp_path / "local", {"images/a b.png": None, "images/c.png": None})
    site = tree(tmp_path / "site", {"labels/a b.txt": BOXES, "table": "file_name,n\nc.png,3"})
    with Server(site) as server, Server(site) as store:
        for url in (f"{server.url}/labels", f"{server.url}/labels/?token=1"):
            assert values(root, url) == [EXPECTED, NONE]
        assert values(root, f"{server.url}/table", "n") == [[3]]
        with pytest.raises(FileNotFoundError, match="other: no image has YOLO labels"):
            values(root, f"{server.url}/other")
        Hub(server, store)
        (site / "labels/a b.txt").rename(site / "labels/A B.txt")
        url, options = "hf://datasets/owner/name/labels", {"endpoint_url": server.url, "token": "a"}
        assert values(root, url, storage_options=options) == [EXPECTED, NONE]


def test_on_s3(labelled, tmp_path, tmp_path_factory):
    labelled(BOXES, "")
    minio = Minio(tmp_path_factory.mktemp("minio"))
    with minio.run():
        url = f"s3://{minio.new_bucket(tmp_path)}"
        for source, labels in [(f"{url}/images", f"{url}/labels"), (url, "labels")]:
            assert values(source, labels, storage_options=minio.options) == [EXPECTED, NONE]
