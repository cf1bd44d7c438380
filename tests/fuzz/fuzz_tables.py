"""libFuzzer on the tables of `metadata=` and `labels=`. An input's first byte chooses its kind.

A table may be refused, by an error that names it. One that opens must give every field of every
sample, or a SampleError.
"""

import contextlib
import gc
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import torch  # noqa: F401, so that it is not instrumented
from PIL import Image

with atheris.instrument_imports(include=["minimal_dataset"]):
    import minimal_dataset as md
    from minimal_dataset._data.dataset import reader_of
    from minimal_dataset._data.metadata.readers import TableFile

KINDS = (("metadata", "csv"), ("metadata", "jsonl"), ("labels", "csv"), ("labels", "jsonl"))
FOLDER = tempfile.TemporaryDirectory()
IMAGES = Path(FOLDER.name, "train")


def read(data):
    argument, ending = KINDS[sum(data[:1]) % len(KINDS)]
    table = Path(FOLDER.name, f"table.{ending}")
    table.write_bytes(data[1:])
    options = {argument: table, "decode": False, "cache_dir": Path(FOLDER.name, "cache")}
    try:
        dataset = md.open(IMAGES, **options)
        fields = reader_of(dataset).table.fields.values()
        whole = md.open(IMAGES, fields=[f.name for f in fields if f.is_supported], **options)
    except (ValueError, FileNotFoundError) as error:
        if FOLDER.name not in str(error):
            raise
        return
    for index in range(len(whole)):
        with contextlib.suppress(md.SampleError):
            dataset[index], whole[index]


if __name__ == "__main__":
    IMAGES.mkdir()
    for name in ("a", "b", "7", "c d"):
        Image.new("RGB", (2, 2)).save(IMAGES / f"{name}.png")
    warnings.simplefilter("ignore", md.DataWarning)
    TableFile.version = lambda self: 0  # the real one waits until a new file's time is past
    gc.freeze()
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
