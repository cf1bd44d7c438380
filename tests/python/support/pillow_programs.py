"""Random programs of Pillow calls, and all that can be seen of their results.

As a script, it compares them under our loader and torch's, with whichever Pillow is on the path.
"""

import copy
import hashlib
import io
import pickle
import random
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFile, ImageFilter, ImageOps
from torchvision.transforms import functional as v1
from torchvision.transforms.v2 import functional as v2


def photograph(draw):
    size = draw.choice([(draw.randint(1, 20), draw.randint(1, 20))] + 7 * [None])
    size = size or (draw.randint(49, 150), draw.randint(49, 150))
    side = draw.choice([3, 12, 60])
    return Image.frombytes("RGB", (side, side), draw.randbytes(3 * side * side)).resize(size)


def encode(draw):
    image, file = photograph(draw), io.BytesIO()
    kind = draw.choice(["PNG", "L", "L", "CMYK", "progressive"] + 12 * ["RGB"])
    if kind == "PNG":
        image.convert(draw.choice(["RGB", "RGB", "RGBA", "P", "L"])).save(file, "PNG")
        return file.getvalue()
    exif = Image.Exif()
    exif[0x0112] = draw.randint(1, 8)
    options = draw.choice(
        [{}, {}, {"exif": exif}, {"optimize": True}, {"restart_marker_blocks": draw.randint(1, 9)}]
    )
    options |= {"quality": draw.choice([30, 80, 100]), "subsampling": draw.randrange(3)}
    image = image.convert(kind) if kind in ("L", "CMYK") else image
    image.save(file, "JPEG", progressive=kind == "progressive", **options)
    return file.getvalue()


def damage(data, draw):
    """Half of it is in the header, and half after."""
    scan = max(data.find(b"\xff\xda"), 1) + 14
    at = (
        draw.randrange(scan)
        if draw.random() < 0.4
        else draw.randint(min(scan, len(data)), len(data))
    )
    marker = bytes([0xFF, draw.choice([0xD9, 0xD0, 0xD3, 0xC4, 0xDA, 0xD8, 0x01, 0xFF, 0x5A])])
    return draw.choice(
        [
            data[:at],
            data[:at] + b"\xff\xd9",
            data[:at] + draw.randbytes(1) + data[at + 1 :],
            data[:at] + draw.randbytes(1) + data[at + 1 :],
            data[:at] + draw.randbytes(30).replace(b"\xff", b"") + data[at + 30 :],
            data[:at] + data[at + draw.randint(1, 99) :],
            data[:at] + marker + data[at:],
            data[:-2] + marker,
            data + draw.randbytes(9),
        ]
    )


def box(image, draw):
    if draw.random() < 0.15:  # perhaps outside, empty or upside down
        return tuple(draw.uniform(-9, side + 9) for side in image.size * 2)
    left, top = (draw.randrange(max(side // 3, 1)) for side in image.size)
    return (
        left,
        top,
        draw.randint(left, image.width),
        draw.randint(top + 1, max(image.height, top + 1)),
    )


def size(draw):
    usual = draw.randint(40, 130), draw.randint(40, 130)
    odd = [(1, 1), (draw.randint(0, 9), 200), list(usual), tuple(np.array(usual)), (50.0, 50)]
    return draw.choice(odd + 20 * [usual])


def fill(draw):
    return draw.choice([None, 7, (124, 116, 104), (1, 2, 3, 4), "teal"])


def matrix(draw):
    return [each + draw.choice([0, draw.uniform(-0.4, 0.4)]) * reach for each, reach in MATRIX]


MATRIX = [(1, 1), (0, 1), (0, 50), (0, 1), (1, 1), (0, 50)]


def set_pixel(image, draw):
    pixels = image.load()
    later = image.copy()
    pixels[0, 0] = pixels[image.width // 2, image.height // 2]
    return later


def close(image, _):
    image.close()


def leave(image, _):
    with image:
        pass


class Doubled(ImageFilter.MultibandFilter):
    def filter(self, image):
        return image.chop_add(image)


def other_like(image, draw):
    return photograph(draw).resize(image.size).convert(image.mode)


GEOMETRY = [
    lambda i, d: i.convert("RGB"),
    lambda i, d: i.crop(box(i, d)),
    lambda i, d: i.resize(size(d), d.randrange(6)),
    lambda i, d: i.transpose(d.randrange(7)),
]
FASTER = [
    lambda i, d: i.copy(),
    lambda i, d: i.load() and None,
    lambda i, d: ImageOps.exif_transpose(i, in_place=d.random() < 0.5),
    lambda i, d: i.rotate(
        d.choice([90, d.uniform(-40, 40)]), d.choice([0, 2, 3]), d.random() < 0.3, fillcolor=fill(d)
    ),
    lambda i, d: i.transform(
        size(d), Image.AFFINE, matrix(d), d.choice([0, 2, 3]), fillcolor=fill(d)
    ),
    lambda i, d: i.filter(d.choice([ImageFilter.SMOOTH, ImageFilter.DETAIL, Doubled])),
    lambda i, d: i.filter(
        ImageFilter.GaussianBlur(d.choice([0, 1, d.uniform(0, 3), d.uniform(0, 20), (1, 2)]))
    ),
    lambda i, d: Image.blend(
        i, d.choice([i, other_like(i, d)]), d.choice([0, 1, d.uniform(-1, 2), d.uniform(-600, 600)])
    ),
    lambda i, d: getattr(ImageEnhance, d.choice(["Color", "Contrast", "Brightness", "Sharpness"]))(
        i
    ).enhance(d.uniform(0, 2)),
    lambda i, d: i.convert("HSV"),
    lambda i, d: v1.adjust_hue(i, d.uniform(0, 0.5)),
    lambda i, d: d.choice([v1, v2]).gaussian_blur(
        i.resize((100, 40)), [5, 9], [d.uniform(0.1, 2)] * 2
    ),
    lambda i, d: np.array(i),
    lambda i, d: np.asarray(i),
    lambda i, d: v1.normalize(v1.to_tensor(i), [0.4, 0.5, d.random()], (0.2, 0.3, d.random())),
    lambda i, d: v2.normalize(
        v2.to_dtype(v2.to_image(i), scale=True), [0.4, 0.5, 0.6], [0.2, 0.3, d.random()]
    ),
]
OTHERS = [
    lambda i, d: i.convert(d.choice(["L", "RGBA", "RGBX", "P", "1", "YCbCr", "F", None, "none"])),
    lambda i, d: i.convert("L", (0.3, 0.3, 0.3, 0)),
    lambda i, d: i.resize(
        size(d), d.choice([None, 2, 9]), d.choice([None, box(i, d)]), d.choice([None, 1.0])
    ),
    lambda i, d: i.transform(size(d), Image.EXTENT, box(i, d), 2),
    lambda i, d: i.transform(size(d), Image.PERSPECTIVE, [*matrix(d), 0.001, 0], 3),
    lambda i, d: i.transpose(d.choice([7, "up"])),
    lambda i, d: i.thumbnail((d.randint(5, 80), 70)),
    lambda i, d: i.draft(d.choice(["L", "RGB", None]), (30, 30)) and None,
    lambda i, d: i.reduce(2),
    lambda i, d: i.point(lambda value: value // 2),
    lambda i, d: d.choice([ImageOps.autocontrast, ImageOps.equalize, ImageOps.mirror])(i),
    lambda i, d: ImageOps.fit(i, (50, 60)),
    lambda i, d: ImageOps.expand(i, 3),
    lambda i, d: ImageChops.difference(other_like(i, d), i),
    lambda i, d: i.paste(other_like(i, d).crop((0, 0, 9, 9)), (2, 2)),
    lambda i, d: (other := other_like(i, d)).paste(i, (3, 3)) or other,
    lambda i, d: ImageDraw.Draw(i).line((0, 0, 40, 30), "white"),
    lambda i, d: i.putpixel((0, 0), 9),
    lambda i, d: i.putalpha(99),
    lambda i, d: i.split()[-1],
    lambda i, d: (i.getpixel((0, 0)), i.histogram(), i.getbbox(), i.getextrema(), i.getcolors(999)),
    lambda i, d: i.info.update(transparency=0),
    lambda i, d: (i == i.copy(), i.copy() == i.copy(), i.copy() == other_like(i, d)),
    lambda i, d: d.choice([copy.copy, copy.deepcopy])(i),
    lambda i, d: pickle.loads(pickle.dumps(i)),
    lambda i, d: i.save(file := io.BytesIO(), "BMP") or file.getvalue(),
    lambda i, d: i.verify(),
    lambda i, d: i.seek(d.randrange(2)),
    set_pixel,
    close,
    leave,
]


def digest(data):
    return hashlib.md5(data).hexdigest()


def attributes(image):
    """What can be seen without pixels."""
    names = ("mode", "size", "format", "readonly", "tile", "filename", "layer")
    seen = {name: repr(getattr(image, name, None)) for name in names}
    return type(image), seen, repr(image.info), getattr(image, "fp", 0) is None


def describe(value):
    if isinstance(value, Image.Image):
        return attributes(value)
    if isinstance(value, torch.Tensor):
        return type(value), value.stride(), describe(value.numpy())
    if isinstance(value, np.ndarray):
        return value.shape, value.strides, value.flags.writeable, digest(value.tobytes())
    return digest(repr(value).encode())


def pixels(image, draw):
    """By each of the ways out. One shows the unused byte too."""
    ways = [lambda: image.tobytes("raw", "RGBX" if image.mode == "RGB" else image.mode)]
    ways += draw.sample([image.tobytes, lambda: np.array(image).tobytes()], draw.randrange(2))
    return [digest(way()) for way in reversed(ways)], dict(image.getexif()), attributes(image)


def attempt(log, call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = call(*arguments)
            log.append(describe(value))
        except Exception as error:
            value = None
            log.append((type(error), re.sub(r"0x\w+", "", str(error))))
    log += [str(each.message) for each in caught if each.category is not ResourceWarning]
    return value


def run(seed, folder):
    draw, log = random.Random(seed), []
    data = encode(draw)
    data = damage(data, draw) if draw.random() < 0.4 else data
    (path := Path(folder, f"{seed}.jpg")).write_bytes(data)
    ImageFile.LOAD_TRUNCATED_IMAGES = draw.random() < 0.15
    Image.MAX_IMAGE_PIXELS = draw.choice([4000, None] + 20 * [1 << 26])
    with open(path, "rb") as file:
        source = draw.choice([path, file, io.BytesIO(data)])
        if (first := attempt(log, Image.open, source)) is None or first.width * first.height > 1e6:
            return log
        images = [first]
        for _ in range(draw.randint(1, 9)):
            image = draw.choice(images) if draw.random() < 0.3 else images[-1]
            call = draw.choice(draw.choice([GEOMETRY] * 4 + [FASTER] * 3 + [OTHERS]))
            if isinstance(result := attempt(log, call, image, draw), Image.Image):
                images += [result] if min(result.size) else []  # on which old Pillows crash
            if draw.random() < 0.1:
                file.close()
                path.unlink(missing_ok=True)
    path.unlink(missing_ok=True)
    for image in draw.sample(images, len(images)):
        attempt(log, pixels, image, draw)
    return log


class Programs:
    def __init__(self, seeds, folder):
        self.seeds, self.folder = seeds, folder

    def __len__(self):
        return len(self.seeds)

    def __getitem__(self, index):
        return run(self.seeds[index], self.folder)


def compare(seeds, folder):
    """Gives our loader's summary of what it deferred."""
    import minimal_dataset as md

    options = {"batch_size": 50, "collate_fn": list, "num_workers": 1}
    ours = md.DataLoader(Programs(seeds, folder), **options)
    theirs = torch.utils.data.DataLoader(Programs(seeds, folder), **options)
    logs = [[log for batch in loader for log in batch] for loader in (ours, theirs)]
    for seed, actual, expected in zip(seeds, *logs, strict=True):
        for step, pair in enumerate(zip(actual, expected, strict=False)):
            assert pair[0] == pair[1], (seed, step, *pair)
        assert len(actual) == len(expected), seed
    return ours.metrics.summary()["deferred"]


if __name__ == "__main__":
    import json

    summary = compare(range(int(sys.argv[1]), int(sys.argv[2])), sys.argv[3])
    print(json.dumps({"pillow": Image.__version__, **summary}))
