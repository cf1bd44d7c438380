import importlib.metadata
import json
import runpy
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minimal_dataset as md
from minimal_dataset.tools import cli
from support.archives import keys, make_tree, picture, samples
from support.stores import CLASSES, FORMATS, pets, store


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        try:
            assert cli.main(list(map(str, arguments))) == status
        except SystemExit as exit:
            assert exit.code == status  # noqa: PT017
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else err if status == 2 else out

    return run


@pytest.fixture
def tree(tmp_path):
    files = {f"{name}/{n}.png": picture(n) for name in ("cat", "dog") for n in range(3)}
    return make_tree(tmp_path / "tree", files)


def test_it_is_a_command_and_a_module(monkeypatch, capsys):
    (script,) = importlib.metadata.entry_points(group="console_scripts", name="minimal-dataset")
    assert script.load() is cli.main
    monkeypatch.setattr(sys, "argv", ["minimal_dataset", "--version"])
    with pytest.raises(SystemExit):
        runpy.run_module("minimal_dataset", run_name="__main__")
    assert capsys.readouterr().out == f"minimal-dataset {md.__version__}\n"


def test_a_mistake_is_one_line_in_the_commands_own_terms(run, tree, tmp_path):
    run("pack", tree, tmp_path / "copy")
    mixed = make_tree(tmp_path / "mixed", dict.fromkeys(["a/1.png", "b/2.png", "c.parquet"], b""))
    for arguments, cause in [
        ([], "COMMAND"),
        (["nonsense"], "invalid choice"),
        (["info", tmp_path / "no\nsuch"], "no\\nsuch: give the path"),
        (["info", tree, "--fields", "caption"], "pass some of those as --fields"),
        (["info", tree, "--storage-option", "anon"], "KEY=VALUE"),
        (["verify", tree, "--labels", tmp_path / "none.csv"], "none.csv"),
        (["pack", tree, tmp_path / "copy"], "or pass --overwrite to replace"),
        (["pack", tree, tmp_path / "other", "--shard-size", "big"], "not a size"),
        (["pack", mixed, tmp_path / "other"], "pass --source-format folder or"),
        (["formats", tree, "--dir", tree / "cat/0.png"], "0.png"),
    ]:
        (line,) = run(*arguments, status=2).splitlines()
        assert line.startswith("minimal-dataset")
        assert cause in line


def test_info_describes_a_dataset(run, tmp_path):
    store(tmp_path, "tar", pets(5), shard_size=4096)
    shards = list(tmp_path.glob("*.tar"))
    facts = run("info", tmp_path, "--json")
    assert [text.split()[::3] for text in facts.pop("first_samples")] == [
        ["(<PNG,", f"{label})"] for _, label in pets(3)
    ]
    assert facts == {
        "format": "tar",
        "samples": 5,
        "files": len(shards),
        "bytes": sum(path.stat().st_size for path in shards),
        "fields": {"image": "image", "label": "int64"},
        "sample": ["image", "label"],
        "classes": CLASSES,
        "open": f"md.open({str(tmp_path)!r})",
        "advice": [],
    }
    assert "3: dog, cat, a fox" in run("info", tmp_path)


def test_info_shows_fields_that_need_a_choice_and_advises_on_pages(run, tmp_path):
    images = [image for image, _ in pets(50, padding=2000)]
    columns = {"img": images, "fine_label": range(50), "coarse_label": range(50)}
    pq.write_table(pa.table({**columns, "\x1b[2J": [["a"]] * 50}), tmp_path / "a.parquet")
    text = run("info", tmp_path)
    assert "more than one field could be the label" in text
    assert "\\x1b[2J: nested list of text" in text
    assert "\x1b" not in text
    (advice,) = run("info", tmp_path, "--fields", "img,fine_label", "--json")["advice"]
    assert "minimal-dataset pack" in advice


@pytest.mark.parametrize(
    ("files", "fields", "classes"),
    [
        ({"val_annotations.txt": b"0.png n02 1 2 3 4\n1.png n01 3 4 5 6"}, "label", ["n01", "n02"]),
        ({"metadata.csv": b"file_name,y\nimages/1.png,b\nimages/0.png,a\n"}, "y", ["a", "b"]),
        ({"masks/0.png": picture(2), "masks/1.png": picture(3)}, "masks", []),
    ],
)
def test_info_gives_a_call_that_opens_the_layout(run, tmp_path, files, fields, classes):
    make_tree(tmp_path, {"images/0.png": picture(0), "images/1.png": picture(1), **files})
    facts = run("info", tmp_path, "--json")
    dataset = eval(facts["open"], {"md": md})
    assert facts["sample"] == list(dataset.fields) == ["image", fields]
    assert facts["classes"] == dataset.classes == classes
    assert facts["samples"] == len(facts["first_samples"]) == len(dataset) == 2


def test_info_shows_nested_values_of_arrow(run, tmp_path):
    table = pa.table({"words": [["a", None]], "objects": [[{"box": [1, 2]}]]})
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table)
    facts = run("info", tmp_path, "--json")
    assert facts["first_samples"] == ["(['a', None], [{'box': [1, 2]}])"]
    assert (facts["format"], facts["fields"]["objects"]) == ("arrow", "list of struct")


def test_verify_lists_every_bad_sample_and_pack_can_skip_them(run, tree, tmp_path):
    assert run("verify", tree) == "6 samples, all good\n"
    make_tree(tree, {"cat/0.png": b"", "cat/1.png": picture(1)[:-20], "dog/2.png": b"<html>"})
    report = run("verify", tree, "--json", status=1)
    assert [(bad["index"], bad["key"], bad["file"]) for bad in report["bad_samples"]] == [
        (index, key, str(tree / key))
        for index, key in [(0, "cat/0.png"), (1, "cat/1.png"), (5, "dog/2.png")]
    ]
    assert "HTML" in run("verify", tree, status=1).splitlines()[2]
    packed = run("pack", tree, tmp_path / "copy", "--skip-bad", "--json")
    assert (packed["samples"], packed["skipped"]) == (3, report["bad_samples"])
    assert keys(tmp_path / "copy") == ["cat/2.png", "dog/0.png", "dog/1.png"]


def test_verify_goes_on_past_a_damaged_container(run, tmp_path, monkeypatch):
    monkeypatch.setattr("minimal_dataset.tools.cli.verify._READ_ALONE", 2)
    rows = [*pets(9, padding=5000), (b"last", 0)]
    shard = store(tmp_path, "parquet", rows) / "part-00000.parquet"
    shard.write_bytes(shard.read_bytes().replace(rows[3][0][-8:], bytes(8)))
    bad = run("verify", tmp_path, "--json", status=1)["bad_samples"]
    assert [sample["index"] for sample in bad] == [3, 9]
    assert "checksum" in bad[0]["cause"]


def test_pack_takes_the_librarys_options(run, tree, tmp_path):
    options = ["--format", "zip", "--shard-size", "0.5KB", "--shuffle", "--seed", 3]
    assert "Packed 6 samples" in run("pack", tree, tmp_path / "a", *options)
    md.pack(tree, tmp_path / "b", "zip", shard_size=512, shuffle=True, seed=3)
    assert (tmp_path / "a/_MANIFEST").read_text() == (tmp_path / "b/_MANIFEST").read_text()
    assert keys(tmp_path / "a") == keys(tmp_path / "b") != keys(tree)
    run("pack", tree, tmp_path / "a", "--overwrite", "--fields", "label", "--max-samples", 4)
    assert samples(tmp_path / "a") == [(0,), (0,), (0,), (1,)]


@pytest.fixture
def quick_formats(run, tmp_path, monkeypatch):
    monkeypatch.setattr("minimal_dataset.tools.cli.formats._SHORTEST_TIMING", 0)
    return lambda *arguments, **options: run(
        "formats", *arguments, "--dir", tmp_path / "work", "--rounds", 1, **options
    )


def test_formats_measures_all_six_and_leaves_nothing(quick_formats, tree, tmp_path):
    results = quick_formats(tree, "--json")["formats"]
    assert list(results) == FORMATS
    for result in results.values():
        assert result["wrong_samples"] == 0
        assert min(result["random_cold"], result["sequential_warm"], result["overhead"]) > 0
    assert list((tmp_path / "work").iterdir()) == []


def test_formats_skips_one_that_cannot_hold_the_fields(quick_formats, tmp_path):
    with md.Writer(tmp_path / "data") as writer:
        for size in (1, 2):
            writer.write({"tokens": [1] * size, "text": "a"})
    *_, tar, folder, reason = quick_formats(
        tmp_path / "data", "--only", "tar", "--only", "folder"
    ).splitlines()[:6]
    assert tar.endswith("right")
    assert folder.endswith("skipped")
    assert "no place for" in reason


def test_formats_notices_wrong_bytes(quick_formats, tree, monkeypatch):
    def pack_and_spoil(source, dest, format):
        md.pack(source, dest, format)
        shard = dest / "part-00000.tar"
        shard.write_bytes(shard.read_bytes().replace(b"IEND", b"IENd", 1))

    monkeypatch.setattr("minimal_dataset.tools.cli.formats.pack", pack_and_spoil)
    assert "1 WRONG" in quick_formats(tree, "--only", "tar", status=1)
