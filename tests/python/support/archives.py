"""Folders, tars and zips made from {name: bytes}, and the samples that we read from them."""

import io
import tarfile
import zipfile

from PIL import Image

import minimal_dataset as md


def picture(shade, kind="PNG"):
    stream = io.BytesIO()
    Image.new("RGB", (4, 4), (shade,) * 3).save(stream, kind, lossless=True)
    return stream.getvalue()


def named(*names):
    """Files that each hold their own name."""
    return {name: name.encode() for name in names}


def pairs(files):
    return files.items() if isinstance(files, dict) else files


def make_tree(root, files):
    for name, data in pairs(files):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def make_tar(path, files, mode="w", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode, **options) as archive:
        for name, data in pairs(files):
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def make_zip(path, files, compression=zipfile.ZIP_STORED):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in pairs(files):
            archive.writestr(name, data)
    return path


def samples(source, *fields, **options):
    dataset = md.open(source, fields=fields or None, decode=False, **options)
    return [tuple(dataset[i]) for i in range(len(dataset))]


def keys(source, **options):
    return [key for (key,) in samples(source, "__key__", **options)]
