"""A list of labels gives what a clean one would, or an error that names the cause."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from minimal_dataset._data.labels import matching
from minimal_dataset._data.labels.names import SampleKeys
from minimal_dataset._data.metadata.readers import TableFile
from minimal_dataset._remote.options import Access

KEYS = ["a/001.jpg", "a/café 2.jpg", "b/x.3.png"]
CLEAN = "file,label\na/001.jpg,3\na/café 2.jpg,-1\nb/x.3.png,12\n"
INDICES = ["0", "1", "2"]


def match_labels(labels, keys):
    return matching.match_labels(labels, SampleKeys(keys, [("/data/set",)] * len(keys)), len(keys))


@pytest.fixture
def read(tmp_path):
    def read(content, keys=KEYS):
        path = tmp_path / "labels.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return match_labels(TableFile.named(path, Access(None)), keys)

    return read


def column(*cells, separator=","):
    return "\n".join(separator.join(row) for row in zip(KEYS, cells, strict=True))


SAVED = {
    "clean": CLEAN,
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")},
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "blank rows and columns": "\n,,\n" + CLEAN.replace("\n", ",,\n\n,,,\n"),
    "titles and a total": "sep=,\nMy labels,,\nExported,1\n\n" + CLEAN + "Total,14\n",
    "no header": CLEAN.partition("\n")[2],
    "unusual titles": CLEAN.replace("file,label", "Datei,Klasse"),
    "two files joined": CLEAN + CLEAN,
    "another split first": "c/9.jpg,5\n" + CLEAN.partition("\n")[2],
    "no extensions": CLEAN.replace(".jpg", "").replace(".png", ""),
    "no folders": CLEAN.replace("a/", "").replace("b/", ""),
    "absolute paths": CLEAN.replace("\na/", "\nC:\\set\\a\\").replace("\nb/", "\n/set/b/"),
    "upper case": CLEAN.upper(),
    "zeros lost": CLEAN.replace("a/001.jpg", "1"),
    "zeros kept by a formula": CLEAN.replace("a/001.jpg", '="001"'),
    "pandas": ",Datei,Klasse\n0,a/001.jpg,3\n1,a/café 2.jpg,-1\n2,b/x.3.png,12\n",
    "more columns": 'Class ID,note,path\n3,"x\ny",001.jpg\n-1,,café 2.jpg\n12,z,x.3.png\n',
    "spaces": 'a/001.jpg  3\n"a/café 2.jpg" -1\nb/x.3.png 12\n',
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_labels(read, content):
    assert repr(read(content)) == "[3, -1, 12]"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (column("1", "2.5", "1e-3"), [1.0, 2.5, 0.001]),
        (column("1", "2,5", "\u22120,125", separator=";"), [1.0, 2.5, -0.125]),
        (column("1.250", "2.500", "3.125"), [1.25, 2.5, 3.125]),
        (column("TRUE", "false", ""), [1, 0, None]),
        (column("007", "NA", "#N/A"), [7, None, None]),
        (column("none", '"tench, Tinca"', "7up"), ["none", "tench, Tinca", "7up"]),
        (column("y", "target", "label"), ["y", "target", "label"]),
        (column("A", "7", "B"), ["A", "7", "B"]),
    ],
)
def test_a_column_has_one_type(read, content, expected):
    assert repr(read(content)) == repr(expected)


@pytest.mark.parametrize(
    "content",
    [
        "2,0\n0,1\n1,2\n",
        "label,index\n0,2\n1,0\n2,1\n",
        ",id,digit\n0,2,0\n1,0,1\n2,1,2\n",
        "id;digit\n2.0;0\n0.0;1\n1.0;2\n",
    ],
)
def test_labels_and_row_numbers_are_not_taken_for_numeric_keys(read, content):
    assert read(content, INDICES) == [1, 2, 0]


def test_a_name_goes_to_its_closest_sample_alone(read):
    keys = ["1.jpg", "01.jpg", "1.png", "old/1.jpg", "val/2.jpg", "3"]
    assert read("1.jpg,5\ntrain/2.jpg,6\n3.jpg,7\n", keys) == [5, None, None, None, None, 7]


@pytest.mark.parametrize(
    ("content", "keys", "cause"),
    [
        ("", KEYS, "it is empty"),
        ("file,label\n", KEYS, "no row with a name and a label"),
        ("3\n4\n5\n", KEYS, "one column"),
        (b"PK\x03\x04\x14\0\x06\0\x08\0\x9c", KEYS, 'save the file as "CSV UTF-8"'),
        *((CLEAN.encode(name), KEYS, "CSV UTF-8") for name in ("cp1252", "utf-16", "utf-32")),
        (CLEAN.replace("é", "e").encode("utf-16-le"), KEYS, "CSV UTF-8"),
        (column("猫", "犬", "鳥類").replace("é", "e").encode("shift-jis"), KEYS, "is not UTF-8"),
        ("x.jpg,1\ny.jpg,2\n", KEYS, "keys like 'a/001.jpg', but it has"),
        (CLEAN + "001.jpg,4\n" + "a/001.jpg,5\n", KEYS, "3 on line 2, and 5 on line 6"),
        ("1.jpg,0\n", ["cat/1.jpg", "dog/1.jpg"], "could be sample 0 ('cat/1.jpg') or 1"),
        ("a/1.jpg,0\n1.jpg,1\n", ["a/1.jpg", "b/1.jpg"], "'1.jpg' could be"),
        ("set/1.jpg,0\n1.jpg,1\n", ["1.jpg"], "0 on line 1, and 1 on line 2"),
        ("1.jpg,0\n", ["001.jpg"], "names none"),
        ("1,0\n007,1\n", ["001.jpg", "7.jpg"], "names none"),
        ("a.old,0\n", ["a"], "names none"),
        (",file,label\n0,x.jpg,1\n1,y.jpg,2\n", INDICES, "keys like '0', but it has 'x.jpg'"),
        ("x,0\n", ["x", "x"], "could be sample 0 ('x') or 1 ('x')"),
        ("id,label\n1,7\n2,8\n3,9\n", INDICES, "counts the samples from 1"),
        ("a,b\n0,1\n1,2\n2,0\n", INDICES, "both column 1 and column 2"),
        ("file,age,sex\na/001.jpg,3,f\n", KEYS, "any of 'age', 'sex'"),
        ("file,label\na/001.jpg,tench, Tinca\n", KEYS, "line 2 has 3 values under 2 titles"),
        (column("cat", '"dog', "eel"), KEYS, "line 2 opens a quote"),
        (column("1", "1O", "2"), KEYS, "line 2: '1O' is not a plain number"),
        (column("5%", "6%", "7%"), KEYS, "line 1: '5%' is not a plain number"),
        (column("1", '"1,2"', "2"), KEYS, "line 2: '1,2' is not a plain number"),
        (column("1", "1.200", "2", separator=";"), KEYS, "fraction or thousands"),
        (column("1", "1,200", "2", separator="\t"), KEYS, "fraction or thousands"),
        (column("1", "2", str(2**63)), KEYS, "on line 3 does not fit"),
        (column("cat", "\x1b[1mcat", "dog"), KEYS, "control character"),
    ],
)
def test_what_would_be_a_guess_is_refused(read, content, keys, cause):
    with pytest.raises(ValueError, match=rf"labels\.csv: .*{re.escape(cause)}"):
        read(content, keys)


def test_a_mapping_takes_paths_numbers_and_scalars():
    labels = {Path("a/001.jpg"): np.int64(3), b"x.3": torch.tensor(4), "other": "unused"}
    assert repr(match_labels(labels, KEYS)) == "[3, None, 4]"
    assert repr(match_labels({0: 1, np.int8(1): 0.5, 2: np.nan}, INDICES)) == "[1.0, 0.5, None]"
    assert match_labels({0: "7", 1: np.str_("8"), 2: None}, INDICES) == ["7", "8", None]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [({0: 1, 1: "cat"}, "mixes text and numbers"), ({0: [1]}, "is list"), ({}, "names none")],
)
def test_a_bad_mapping_is_refused(labels, cause):
    with pytest.raises(ValueError, match=f"^labels: .*{cause}"):
        match_labels(labels, INDICES)
