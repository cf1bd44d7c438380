"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torchvision.transforms import v2

import minimal_dataset as md
from minimal_dataset.tools import cli
from support.annotated import Coco
from support.archives import make_tar, make_tree
from support.loading import jpeg, write_blocks, write_folder
from support.records import write_lmdb, write_msgpack
from support.servers import Minio

ROOT = Path(__file__).parents[3]
PAGES = {
    str(path.relative_to(ROOT)): path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
# These take minutes, and have tests of their own.
ONLY_PARSED = ("calibrate", "sweep")
SCRIPT = """
import torch, torchvision
dataset = torchvision.datasets.ImageFolder("photos", torchvision.transforms.ToTensor())
if __name__ == "__main__":
    list(torch.utils.data.DataLoader(dataset))
"""
DELAYS = """{"format": "minimal-dataset delays", "version": 1, "steps": [{"gpu": "H100",
    "model": "vit_b_16", "optimizer": "adam", "precision": "bf16", "image_size": 224,
    "batch_size": 16, "step_ms": 7.0}]}"""


BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Whatever the examples open."""
    root = tmp_path_factory.mktemp("manual")
    for name in ("photos", "val", "imagenet/train"):
        write_folder(root / name, 6)
    make_tree(root, {"train/a.jpg": jpeg(0), "labels.csv": b"file,label\na.jpg,pug\n"})
    make_tree(root, {"fold0.csv": b"file,breed,age,weight\na.jpg,pug,3,7.5\n"})
    datasets.Dataset.from_dict({"image": [jpeg(0)]}).save_to_disk(root / "saved")
    make_tar(root / "shards/0.tar", {"000001.jpg": jpeg(1), "000002.jpg": jpeg(2)})
    write_msgpack(root / "shards/0.msgpack", [{"ids": [1, 2], "meta": {"score": 0.5}}])
    pair = {"0.jpg": jpeg(0), "0.txt": b"a pug", "0.json": b'{"similarity": 0.3, "width": 300}'}
    for name in ("web", "curated"):
        make_tar(root / name / "0.tar", pair)
    make_tree(root / "captioned", pair)
    for name in ("data", "corpus", "lsun"):
        (root / name).mkdir()
    write_blocks(root / "data/train-0.parquet", 6)
    write_blocks(root / "imagenet/train-0.parquet", 6)
    corpus = pa.table({"input_ids": [[1, 2]], "meta": [{"source": "web"}]})
    pq.write_table(corpus, root / "corpus/0.parquet")
    write_lmdb(root / "lsun/bedroom_train_lmdb", {"a": jpeg(0)})
    Coco(root / "coco", count=3)
    (root / "train.py").write_text(SCRIPT)
    (root / "all.json").write_text(DELAYS)
    return root


def readers_names():
    """What a page takes its reader to have already."""
    transform = md.transforms.Compose([md.transforms.Resize((8, 8)), md.transforms.ToTensor()])
    train = md.open("imagenet/train", transform)
    return {
        "md": md,
        "torch": torch,
        "v2": v2,
        "default_collate": torch.utils.data.default_collate,
        "transform": transform,
        "dataset": train,
        "train": train,
        "loader": md.DataLoader(train, 3),
        "model": torch.nn.Linear(1, 1),
        "tokenize": lambda sample: sample,
        "epoch": 0,
        "epochs": 2,
        "rows": [(Path("train/a.jpg"), "dog", "A pug")],
    }


def examples(page):
    """Its Python, and the arguments of its commands, in order."""
    for language, code in BLOCK.findall(PAGES[page].read_text()):
        if language == "python":
            yield code
        for line in code.splitlines() if language in ("sh", "console") else ():
            words = shlex.split(re.sub(r"\[.*?\]", "", line.removeprefix("$ ")), comments=True)
            if words[:1] == ["minimal-dataset"]:
                yield words[1:]


def run_command(words):
    if words[0] == "run":
        command = [sys.executable, "-m", "minimal_dataset", *words]
        assert "In C:" in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    elif words[0] in ONLY_PARSED:
        assert callable(cli._parser().parse_args(words).run)
    else:
        assert cli.main(words) == 0


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("page", [page for page in PAGES if list(examples(page))])
def test_the_examples_run(page, files, tmp_path, monkeypatch, request, install):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("MD_LIMITS", "")
    monkeypatch.setattr(sys, "path", [*sys.path])
    limits, names = md.get_limits(), readers_names()
    request.addfinalizer(lambda: md.set_limits(**limits))

    def local(text):
        if "s3://bucket" in text:
            text = text.replace("s3://bucket", request.getfixturevalue("bucket"))
        return text.replace("/scratch", str(tmp_path))

    for example in examples(page):
        if isinstance(example, str):
            exec(compile(local(example), page, "exec"), names)
        else:
            run_command(list(map(local, example)))
    for value in names.values():
        if isinstance(value, md.BaseDataset):
            assert len(value[len(value) - 1]) == len(value._shape or value.fields)


@pytest.fixture
def bucket(files, tmp_path_factory, monkeypatch):
    minio = Minio(tmp_path_factory.mktemp("minio"))
    with minio.run():
        monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.options["key"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.options["secret"])
        monkeypatch.setenv("AWS_REGION", minio.options["region"])
        for name in ("AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN", "AWS_PROFILE"):
            monkeypatch.delenv(name, raising=False)
        yield f"s3://{minio.new_bucket(files)}"


def test_the_site_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    job = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert job.returncode == 0, job.stderr
    assert (tmp_path / "recipes/csv/index.html").exists()


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md"])
def test_links_outside_the_site_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.+?)\)", (ROOT / page).read_text()):
        name, _, anchor = link.partition("#")
        target = ROOT / (name or page)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_every_page():
    readme = PAGES["README.md"].read_text()
    assert [page for page in list(PAGES)[1:] if f"({page}" not in readme] == []
