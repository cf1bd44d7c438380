"""LMDBs and MessagePack files, as their usual libraries write them."""

import io

import lmdb
import msgpack
import numpy as np
from PIL import Image


def encoded_image(number, kind="PNG", side=None):
    """Noise, in such sizes that an LMDB keeps some in its leaves and some in overflow pages."""
    side = side or (4, 40, 9)[number % 3]
    pixels = np.random.default_rng(number).integers(0, 256, (side, side + 1, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def write_lmdb(path, items, database=None, integerkey=False, dupsort=False, **options):
    """Adds the items in one transaction. Keys that are text are encoded."""
    with lmdb.open(str(path), map_size=1 << 28, max_dbs=4, sync=False, **options) as environment:
        tree = database and environment.open_db(database, integerkey=integerkey, dupsort=dupsort)
        with environment.begin(db=tree, write=True) as transaction:
            for key, value in items.items() if isinstance(items, dict) else items:
                transaction.put(key.encode() if isinstance(key, str) else key, value)
    return path


def write_msgpack(path, records, **options):
    path.write_bytes(b"".join(msgpack.packb(record, **options) for record in records))
    return path


def samples_of(dataset):
    return [dataset[index] for index in range(len(dataset))]
