"""Data and training loops with a known slow part."""

import base64
import contextlib
import html.parser
import io
import random
import resource
import time

from PIL import Image

from minimal_dataset.tools.cli import main


def write_noise(root, count, side=16, name="{:04}.jpg", folder="noise"):
    """Copies of one JPEG of noise, which is slow to decode for its size."""
    paths = [root / folder / name.format(number) for number in range(count)]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    noise = Image.frombytes("RGB", (side, side), random.Random(0).randbytes(3 * side * side))
    noise.save(paths[0], "JPEG", quality=95)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    return root


def train(loader, step_seconds=0.0):
    """One pass. Returns the share of it that a stopwatch around `next` saw."""
    start = time.perf_counter()
    batches = iter(loader)
    waited = time.perf_counter() - start
    while True:
        asked = time.perf_counter()
        batch = next(batches, None)
        now = time.perf_counter()
        waited += now - asked
        if batch is None:
            return waited / (now - start)
        if step_seconds:
            time.sleep(step_seconds)


class Slow:
    """A dataset written in Python, and a transform."""

    def __init__(self, seconds, length=32):
        self.seconds, self.length = seconds, length

    def __len__(self):
        return self.length

    def __call__(self, value):
        time.sleep(self.seconds)
        return value

    __getitem__ = __call__


@contextlib.contextmanager
def disk_with_room_for(size):
    """A write past that size of any file fails, after a part of it may have been written."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


class Page(html.parser.HTMLParser):
    """What a browser would make of it: its tags, its texts, and its images."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.images = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not any(name.startswith("on") or name == "href" for name, _ in attributes)
        if source := dict(attributes).get("src"):
            assert source.startswith("data:image/png;base64,")
            self.images.append(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))))

    def handle_data(self, data):
        self.texts.append(data)


def command(capsys, *arguments):
    """The status, the output and the errors of `minimal-dataset`."""
    try:
        status = main(list(map(str, arguments)))
    except SystemExit as leaving:
        status = leaving.code
    return status, *capsys.readouterr()


def refusal(capsys, *arguments):
    status, output, errors = command(capsys, *arguments)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    return errors
