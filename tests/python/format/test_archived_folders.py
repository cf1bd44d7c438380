import shutil
import subprocess

import pytest

import minimal_dataset as md
from support.archives import keys, make_tar, make_tree, make_zip, named, samples

FIELDS = ("__key__", "image", "label")
LONG = "long" * 30
FILES = named(
    *("dog/b.png", "dog/a.JPG", "cat/x/1.jpg", "cat/z.jpg", "cat-2/1.jpg", f"é/{LONG}.jpg"),
    *("README.txt", "labels.csv", "cat/._z.jpg", "__MACOSX/cat/z.jpg", "dog/.DS_Store"),
)


def assert_reads_as(archive, folder):
    assert samples(archive, *FIELDS) == samples(folder, *FIELDS)
    assert md.open(archive).classes == md.open(folder).classes


@pytest.mark.parametrize("make", [make_tar, make_zip])
@pytest.mark.parametrize("wrapper", ["", "./", "pets/", "/home/me/pets/"])
def test_class_folders_read_as_the_unpacked_folder(tmp_path, make, wrapper):
    archive = make(tmp_path / "pets", {wrapper + name: data for name, data in FILES.items()})
    assert_reads_as(archive, make_tree(tmp_path / "tree", FILES))


@pytest.mark.parametrize(
    "command",
    [
        "tar --format=gnu -cf ../a.out .",
        "tar --format=oldgnu -b 256 -cf ../a.out *",
        "tar --format=posix -C .. -cf ../a.out tree",
        "zip -qry ../a.out .",
        "zip -qr -fz ../a.out .",
        "zip -qr - . | cat > ../a.out",
    ],
)
def test_archives_made_by_the_usual_programs(tmp_path, command):
    if not shutil.which(command[:3]):
        pytest.skip(f"{command[:3]} is not installed")
    root = make_tree(tmp_path / "tree", FILES)
    (root / "empty").mkdir()
    (root / "dog/soft.jpg").symlink_to(f"../é/{LONG}.jpg")
    (root / "dog/hard.jpg").hardlink_to(root / f"é/{LONG}.jpg")
    subprocess.run(command, shell=True, cwd=root, check=True)
    assert_reads_as(tmp_path / "a.out", root)


@pytest.mark.parametrize("count", [2, 40, 1100])
def test_dots_in_file_names_do_not_make_fields(tmp_path, count):
    files = named(*(f"{kind}/{kind}.{i}.jpg" for kind in ("cat", "dog") for i in range(count)))
    assert keys(make_zip(tmp_path / "a.zip", files)) == sorted(files)


@pytest.mark.parametrize(
    "names", [["{}.0", "{}.1"], ["a.v1", "a.v2"], ["a", "a.1"], ["at 1.05.01", "at 1.05.02"]]
)
def test_nor_do_they_where_every_class_has_the_same_few(tmp_path, names):
    files = named(*(f"{kind}/{name.format(kind)}.jpg" for kind in "abcde" for name in names))
    assert_reads_as(make_zip(tmp_path / "a.zip", files), make_tree(tmp_path / "tree", files))


def test_a_later_member_replaces_one_of_its_name(tmp_path):
    files = [("cat/1.jpg", b"old"), ("dog/1.jpg", b"dog"), ("cat/1.jpg", b"new")]
    assert samples(make_tar(tmp_path / "a.tar", files)) == [(b"new", 0), (b"dog", 1)]


def test_imagenets_tar_of_class_tars(tmp_path):
    inner = {name: named(f"{name}_9.JPEG", f"{name}_10.JPEG") for name in ("n02", "n01", "n03")}
    outer = {}
    for name, files in inner.items():
        make_tree(tmp_path / "tree" / name, files)
        outer[f"{name}.tar"] = make_tar(tmp_path / "inner.tar", files).read_bytes()
    assert_reads_as(make_tar(tmp_path / "train.tar", outer), tmp_path / "tree")
    outer["n01.tar"] = outer["n01.tar"][:1024]
    with pytest.raises(md.FormatError, match=r"truncated.*n01/n01_9\.JPEG"):
        md.open(make_tar(tmp_path / "cut.tar", outer))


def test_a_link_to_a_folder_is_not_dropped_in_silence(tmp_path):
    root = make_tree(tmp_path / "tree", named("cat/1.jpg", "dog/1.jpg"))
    (root / "fox").symlink_to("dog")
    archive = shutil.make_archive(tmp_path / "a", "tar", root)
    with pytest.warns(UserWarning, match="fox"):
        assert keys(archive) == ["cat/1.jpg", "dog/1.jpg"]


@pytest.mark.parametrize("make", [make_tar, make_zip])
@pytest.mark.parametrize("wrapper", ["", "pets/"])
@pytest.mark.parametrize("ending", ["xml", "txt", "json", "jpg.json"])
def test_annotations_beside_the_images_change_nothing(tmp_path, make, wrapper, ending):
    stems = [f"{kind}/{name}" for name in (10, 9, "v1.5 a", *"abc") for kind in ("dog", "cat")]
    files = named(*(f"{stem}.{end}" for stem in stems for end in (ending, "jpg")))
    files |= named("cat/9.png", "dog/bare.jpg", "cat/notes.txt", "classes.txt")
    archive = make(tmp_path / "pets", {wrapper + name: data for name, data in files.items()})
    assert_reads_as(archive, folder := make_tree(tmp_path / "tree", files))
    md.pack(archive, tmp_path / "copy")
    assert samples(archive) == samples(folder) == samples(tmp_path / "copy")
    notes = dict(samples(archive, "__key__", ending))
    assert notes["dog/bare.jpg"] is None
    assert notes["cat/v1.5 a.jpg"] in (name := f"cat/v1.5 a.{ending}", name.encode())


def test_an_archive_for_each_class_and_a_folder_for_each_shard(tmp_path):
    dog, cat = (make_zip(tmp_path / k, named(f"{k}/b.jpg", f"{k}/b.txt")) for k in ("dog", "cat"))
    assert samples([dog, cat]) == [(b"dog/b.jpg", 1), (b"cat/b.jpg", 0)]
    assert samples(dog) == [(b"dog/b.jpg",)]


@pytest.mark.parametrize(
    ("ending", "text"), [("cls", b"7"), ("json", b'{"label": 7}'), ("json", b'{"class_id": 7}')]
)
def test_a_samples_own_label_comes_before_its_folder(tmp_path, ending, text):
    files = {
        f"{kind}/0.{end}": data for kind in "ab" for end, data in (("jpg", b""), (ending, text))
    }
    md.pack(archive := make_tar(tmp_path / "a.tar", files), tmp_path / "copy")
    assert samples(archive) == samples(tmp_path / "copy") == [(b"", 7)] * 2
