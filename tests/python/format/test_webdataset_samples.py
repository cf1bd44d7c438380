import io
import json
import random
import tarfile

import numpy as np
import pytest
import torch
import webdataset

import minimal_dataset as md
from support.archives import keys, make_tar, make_zip, named, picture, samples

either_archive = pytest.mark.parametrize("make", [make_tar, make_zip])


@pytest.mark.parametrize("flavour", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_samples_are_those_of_the_webdataset_library(tmp_path, flavour):
    depth = 3 if flavour == tarfile.USTAR_FORMAT else 7
    draw = random.Random(flavour)
    files = {"__meta__": b"", "no-extension": b""}
    for number, key in enumerate(["p/22.0/1", "é/猫", ("x" * 49 + "/") * depth + "k", "plain"]):
        members = [("cls", b"%d" % number), ("1.png", draw.randbytes(512)), ("BIN", b"")]
        files.update((f"{key}.{field}", data) for field, data in draw.sample(members, 3))
    path = make_tar(tmp_path / "a.tar", files, format=flavour)
    with path.open("rb") as stream:
        members = webdataset.tariterators.tar_file_expander([{"url": "", "stream": stream}])
        theirs = list(webdataset.tariterators.group_by_keys(members))
    assert len(theirs) == 4
    assert samples(path, "__key__", "1.png", "cls", "bin") == [
        (s["__key__"], s["1.png"], int(s["cls"]), s["bin"]) for s in theirs
    ]


def test_what_its_writer_stores_comes_back_typed(tmp_path):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    document = {"label": 3, "box": {"w": 0.5}, "ok": True, "name": "é\n", "ids": [1, 2], "a.b": 7}
    with (tmp_path / "a.tar").open("wb") as stream, webdataset.TarWriter(stream) as writer:
        writer.write({"__key__": "k", "cls": -1, "txt": "猫", "npy": array, "json": document})
    names = ["json.label", "json.box.w", "json.ok", "json.name", "json.a.b"]
    assert samples(tmp_path / "a.tar", "cls", "txt", *names) == [(-1, "猫", 3, 0.5, True, "é\n", 7)]
    ((tensor, ids, text),) = samples(tmp_path / "a.tar", "npy", "json.ids", "json")
    assert torch.equal(tensor, torch.from_numpy(array))
    assert ids.tolist() == [1, 2]
    assert json.loads(text) == document


@either_archive
def test_members_far_apart_make_whole_samples(tmp_path, make):
    files = {f"{i}.jpg": bytes([i]) * 30_000 for i in range(9)}
    files.update({f"{i}.cls": b"%d\n" % i for i in reversed(range(9))})
    assert samples(make(tmp_path / "a", files)) == [(bytes([i]) * 30_000, i) for i in range(9)]


def test_one_key_twice_is_two_samples(tmp_path):
    paths = [make_tar(tmp_path / f"{i}.tar", {"k.jpg": b"x", "k.cls": b"%d" % i}) for i in range(2)]
    assert samples(paths) == [(b"x", 0), (b"x", 1)]
    (tmp_path / "joined").write_bytes(b"".join(path.read_bytes() for path in paths))
    with pytest.warns(UserWarning, match="end marker"):
        assert samples(tmp_path / "joined") == [(b"x", 0), (b"x", 1)]


@either_archive
def test_mixed_image_kinds_all_reach_the_default_fields(tmp_path, make):
    shards = [["PNG", "JPEG", "WEBP"], ["WEBP"], ["JPEG"]]
    paths, shade = [], 0
    for kinds in shards:
        files = {}
        for kind in kinds:
            shade += 10
            files.update({f"{shade}.{kind}": picture(shade, kind), f"{shade}.cls": b"%d" % shade})
        paths.append(make(tmp_path / f"shard{shade}", files))
    ((images, labels),) = md.DataLoader(md.open(paths), batch_size=5)
    assert images[:, 0, 0, 0].tolist() == labels.tolist() == [10, 20, 30, 40, 50]


def test_two_images_a_sample_must_be_chosen_from(tmp_path):
    path = make_tar(tmp_path / "a.tar", named("set/1.input.png", "set/1.mask.png"))
    with pytest.raises(ValueError, match=r"input\.png.*mask\.png"):
        md.open(path)
    assert samples(path, "__key__", "mask.png") == [("set/1", b"set/1.mask.png")]


def test_a_json_key_is_the_default_label(tmp_path):
    files = {"README.md": b"", "a.jpg": b"x", "a.json": b'{"label": 4}'}
    assert samples(make_tar(tmp_path / "a.tar", files)) == [(b"x", 4)]


def test_json_types_are_those_of_most_samples(tmp_path):
    documents = ['{"n": null, "x": 1}', '{"n": 1, "x": 1.5, "tags": ["a"]}']
    documents += ['{"n": 1, "x": 2}'] * 40 + ['{"n": "?"}', '{"n": 1', "{}"]
    path = make_tar(tmp_path / "a.tar", {f"{i}.json": d.encode() for i, d in enumerate(documents)})
    x = md.open(path, fields=["json.x"])
    assert [repr(x[i][0]) for i in (0, 1, 41)] == ["1.0", "1.5", "2.0"]
    n = md.open(path, fields=["json.n"])
    for index, cause in [(42, "not a 64-bit integer"), (43, "not valid JSON")]:
        with pytest.raises(md.SampleError, match=cause):
            n[index]
    assert n[44] == (None,)
    assert md.open(path, fields=["json.tags"])[1] == (["a"],)


@pytest.mark.parametrize("text", [b"", b"cat", b"1.0", b"1 2", b"-", b"9223372036854775808"])
def test_a_label_that_is_no_integer_spoils_its_sample_alone(tmp_path, text):
    files = {"a.cls": text, "b.cls": b" -9223372036854775808\r\n"}
    dataset = md.open(make_tar(tmp_path / "a.tar", files), fields=["cls"])
    with pytest.raises(md.SampleError, match="integer"):
        dataset[0]
    assert dataset[1] == (-(2**63),)


def test_links_lead_to_members_and_never_out(tmp_path):
    (tmp_path / "outside.bin").write_bytes(b"outside")
    links = [("hard", tarfile.LNKTYPE, "d/a.bin"), ("soft", tarfile.SYMTYPE, "../d/hard.bin")]
    links += [("out", tarfile.SYMTYPE, str(tmp_path / "outside.bin"))]
    links += [("up", tarfile.SYMTYPE, "../../d/a.bin"), ("loop", tarfile.SYMTYPE, "loop.bin")]
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        info = tarfile.TarInfo("d/a.bin")
        info.size = 6
        archive.addfile(info, io.BytesIO(b"inside"))
        for name, kind, target in links:
            info = tarfile.TarInfo(f"d/{name}.bin")
            info.type, info.linkname = kind, target
            archive.addfile(info)
    dataset = md.open(tmp_path / "a.tar", fields=["bin"])
    assert [dataset[i] for i in range(3)] == [(b"inside",)] * 3
    for index in range(3, 6):
        with pytest.raises(md.SampleError, match="link"):
            dataset[index]


@either_archive
def test_declared_fields_have_a_version(tmp_path, make):
    label = {"name": "kind", "type": "int64", "member": "cls", "classes": ["z", "a b"]}
    declared = {"minimal_dataset_fields": 1, "key_suffix": "", "fields": [label]}
    dataset = md.open(
        make(tmp_path / "a", {"a.cls": b"1", "__fields__": json.dumps(declared).encode()})
    )
    assert (dataset.fields, dataset.classes) == (("kind",), ["z", "a b"])
    for text, cause in [(b'{"minimal_dataset_fields": 2}', "newer"), (b"{", "damaged")]:
        with pytest.raises(md.FormatError, match=cause):
            md.open(make(tmp_path / cause, {"a.cls": b"1", "__fields__": text}))


@either_archive
def test_an_empty_shard_adds_nothing_but_one_of_strangers_is_refused(tmp_path, make):
    ending = make.__name__[-3:]
    paths = [make(tmp_path / f"a.{ending}", {}), make(tmp_path / f"b.{ending}", named("k.txt"))]
    assert keys(paths) == ["k"]
    with pytest.raises(md.FormatError, match=r"KEY\.FIELD"):
        md.open(make(tmp_path / "c", named("0001", "0002")))


@either_archive
@pytest.mark.parametrize("fields", [("png", "txt"), ("left.png", "right.png"), ("jpg", "jpg.txt")])
@pytest.mark.parametrize(
    "stems",
    [
        [*"abcdefg", "shot 10.15.01", "shot 10.15.02", "v1.5 pic", "Mr.Bean"],
        [*"abcdefg", "a.1", "b.old"],
    ],
)
def test_a_name_with_dots_keeps_its_members_together(tmp_path, make, stems, fields):
    if fields != ("png", "txt"):  # there a.1.left.png is a field of the sample a
        stems = stems[2:]
    path = make(tmp_path / "a", named(*(f"{stem}.{field}" for stem in stems for field in fields)))
    assert keys(path) == stems
    for field in fields:
        values = [v.encode() if isinstance(v, str) else v for (v,) in samples(path, field)]
        assert values == [f"{stem}.{field}".encode() for stem in stems]


@pytest.mark.parametrize(
    "stems",
    [
        [f"{kind}.{i}" for kind in ("cat", "dog") for i in range(5)],
        [f"img.{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"],
        [f"p{i}_jpg.rf.{i * 7919:x}" for i in range(1100)],
    ],
)
def test_names_that_all_have_dots_keep_their_captions(tmp_path, stems):
    path = make_tar(tmp_path / "a", named(*(f"{s}.{end}" for s in stems for end in ("jpg", "txt"))))
    assert samples(path, "image", "txt") == [(f"{s}.jpg".encode(), f"{s}.txt") for s in stems]


def test_a_field_that_few_samples_have_is_no_part_of_a_name(tmp_path):
    files = named(*(f"{i}.{end}" for i in range(9) for end in ("jpg", "txt")), "4.mask.png")
    dataset = md.open(make_tar(tmp_path / "a", files), fields=["mask.png", "txt"], decode=False)
    assert (len(dataset), dataset[4]) == (9, (b"4.mask.png", "4.txt"))
