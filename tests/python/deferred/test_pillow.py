"""Pillow's work in worker processes: the same results as without us, and where it is done."""

import io
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image, ImageFilter
from torch.utils import data
from torchvision import transforms as v1

import minimal_dataset as md
from minimal_dataset import _pillow
from minimal_dataset._deferred import checks, proxy, recipe
from support import pillow_programs
from support.loading import epoch_of, jpeg, start_python, write_blocks, write_folder
from support.pictures import MEAN, STD, draw, encode

PHOTO = encode(draw(160, 120), "JPEG")
WORK = {"crop", "transpose", "grey", "affine", "hsv", "smooth", "blur", "blend", "to_tensor"}
WORK |= {"normalize", *proxy.FILTERS.values()}


class Calls:
    def __init__(self, function, count=1):
        self.function, self.count = function, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.function()


def in_worker(function, count=1, **options):
    """Its results, and what was deferred."""
    loader = md.DataLoader(Calls(function, count), None, num_workers=1, collate_fn=list, **options)
    return list(loader), loader.metrics.summary()["deferred"]


def opened():
    return Image.open(io.BytesIO(PHOTO)).convert("RGB")


def crop():
    return [np.array(opened().crop((9, 9, 99, 99)).resize((64, 64))).tobytes()]


def check_coverage(summary):
    assert summary["left_off"] == []
    assert summary["images"] > 300
    assert summary["not_deferred"]["irregular JPEG"] > 30
    assert set(summary["calls"]) >= WORK


def test_random_programs_give_the_same_pixels_attributes_and_errors(tmp_path):
    check_coverage(pillow_programs.compare(range(1500), tmp_path))


def test_they_do_on_the_oldest_pillow_too(tmp_path, oldest_pillow):
    command = [sys.executable, pillow_programs.__file__, "1500", "3000", tmp_path]
    summary = json.loads(subprocess.check_output(command, env=oldest_pillow))
    assert summary["pillow"] == "{}.{}.0".format(*checks.OLDEST_PILLOW)
    check_coverage(summary)


def test_real_photographs_and_odd_files_are_the_same(shared_data):
    files = [
        *sorted(shared_data.glob("photos/*/*"))[::6],
        *sorted(shared_data.glob("odd-images/*")),
    ]

    def read():
        log = []
        for file in files:
            pillow_programs.attempt(log, lambda f=file: np.array(v1.CenterCrop(99)(Image.open(f))))
        return [repr(each) for each in log]

    results, deferred = in_worker(read)
    assert results == [read()]
    assert deferred["images"] > 40


def test_every_colour_goes_to_and_from_hsv_as_in_pillow():
    def convert():
        colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(-1, 4)[:, :3].tobytes()
        pairs = (("RGB", "HSV"), ("HSV", "RGB"))
        images = (Image.frombytes(a, (4096, 4096), colours).convert(b) for a, b in pairs)
        return [pillow_programs.digest(image.tobytes()) for image in images]

    results, deferred = in_worker(convert)
    assert (results, deferred["calls"]) == ([convert()], {"hsv": 2})


def test_the_report_and_explain_say_what_was_deferred_and_what_ended_it():
    def work():
        opened().point(lambda value: value)
        Image.open(io.BytesIO(encode(draw()))).load()
        return crop()

    loader = md.DataLoader(Calls(work, 3), num_workers=1)
    assert "Deferred:  Pillow's work" in loader.explain()
    list(loader)
    assert loader.metrics.summary()["deferred"] == {
        "images": 6,
        "not_deferred": {"PNG": 3},
        "ended_by": {"Image.point": 3, "Image.tobytes": 3},
        "calls": {"crop": 3, "bicubic": 3},
        "left_off": [],
    }
    for text in (loader.explain(), str(loader.metrics.report())):
        assert "6 of 9 images; pixels first needed by Image.point (3)" in text


def hooked():
    functions = (Image.Image.im.fget, Image.Image.tobytes, v1.functional.to_tensor)
    return [type(opened()._im).__name__, *(each.__code__.co_filename for each in functions)]


@pytest.mark.parametrize(
    "options",
    [{"num_workers": 1, "defer_images": False}, {"num_workers": 1, "thread_safe": True}, {}],
    ids=str,
)
def test_nothing_is_changed_outside_workers_or_when_it_is_turned_off(options):
    before = hooked()
    assert in_worker(hooked)[0] != [before]
    loader = md.DataLoader(Calls(hooked), None, **options)
    assert list(loader) == [before] == [hooked()]
    assert "Deferred:  nothing" in loader.explain()


def test_work_that_the_installed_pillow_does_another_way_is_left_to_it(monkeypatch):
    monkeypatch.setattr(_pillow, "version", lambda: (12 + (Image.__version__ < "13"), 0))
    results, deferred = in_worker(crop)
    assert results == [crop()]
    assert "bicubic" in deferred["left_off"]
    assert deferred["calls"] == {"crop": 1}


def test_hooks_that_break_a_call_are_all_taken_out(monkeypatch):
    before = hooked()
    monkeypatch.delattr(proxy.Proxy, "transform")  # as if Pillow had renamed it
    results, deferred = in_worker(lambda: hooked() + crop())
    assert (results, deferred["left_off"]) == ([before + crop()], ["all"])


def test_a_users_own_replacements_still_run(monkeypatch):
    resize, to_tensor = Image.Image.resize, v1.functional.to_tensor
    monkeypatch.setattr(Image.Image, "resize", lambda image, size, *_: resize(image, size, 0))
    monkeypatch.setattr(v1.functional, "to_tensor", lambda image: to_tensor(image) * 2)

    def work():
        return [v1.ToTensor()(opened().resize((50, 50), 3)).tolist()]

    assert in_worker(work)[0] == [work()]


def test_transforms_can_be_scripted_in_a_worker():
    def work():
        steps = torch.nn.Sequential(v1.GaussianBlur(3, 1.0), v1.Normalize(MEAN, STD))
        return [torch.jit.script(steps)(v1.ToTensor()(opened())).tolist()]

    assert in_worker(work)[0] == [work()]


def test_an_image_leaves_a_worker_as_a_plain_one():
    ((image,),), _ = in_worker(lambda: [opened().filter(ImageFilter.SMOOTH).crop((0, 0, 9, 9))])
    assert image == opened().filter(ImageFilter.SMOOTH).crop((0, 0, 9, 9))


def test_small_images_that_are_kept_hold_only_so_many_large_ones(monkeypatch):
    monkeypatch.setattr(recipe, "_MOST_HELD", recipe.Source.held + 10 * 160 * 120)
    kept = []

    def work():
        kept.append(Image.open(io.BytesIO(PHOTO)).resize((8, 8)))
        return [type(kept[-1]._im).__name__]

    results, deferred = in_worker(work, 30)
    assert results == [["Proxy"]] * 10 + [["ImagingCore"]] * 20
    assert deferred["ended_by"] == {"the memory limit": 20}


def test_an_image_that_is_used_often_is_decoded_twice_even_past_that_limit(monkeypatch):
    def work():
        image, render, sources = opened(), recipe.Source.render, []
        monkeypatch.setattr(recipe, "_MOST_HELD", 0)
        recipe.Source.render = lambda s, *more: sources.append(s.is_encoded) or render(s, *more)
        for left in range(9):
            image.crop((left, 0, 50, 50)).tobytes()
        return [sum(sources)]

    assert in_worker(work)[0] == [[2]]


def edit_on_threads():
    image = Image.open(io.BytesIO(encode(draw(1500, 1500), "JPEG"))).convert("RGB")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda k: image.paste("red", (10 * k, 0, 10 * k + 10, 10)), range(4)))
    return image.crop((0, 0, 40, 10)).getcolors()


def fail_once():
    class Flaky(io.BytesIO):
        def read(self, size=-1):
            if size > 9999 and not vars(self).get("has_failed"):
                self.has_failed = True
                raise TimeoutError
            return super().read(size)

    return Image.open(Flaky(PHOTO)).convert("RGB")


def delegate():
    class Wrapper(Image.Image):
        def __init__(self, image):
            self.image = image

        def __getattr__(self, name):
            return getattr(self.image, name)

    return np.array(Wrapper(opened()))


def warn_once():
    exif = b"Exif\0\0II*\0\x08\0\0\0\x09\0"
    return np.array(Image.open(io.BytesIO(encode(draw(), "JPEG", exif=exif)[:-300] + b"\xff\xd9")))


def pickle_functions(functions=(v1.functional.to_tensor, v1.functional.normalize)):
    return pickle.dumps(functions)


def normalize_under_vmap():
    images = torch.arange(96.0).view(2, 4, 4, 3).permute(0, 3, 1, 2)
    return torch.vmap(v1.Normalize(MEAN, STD))(images)


@pytest.mark.parametrize(
    "call",
    [edit_on_threads, fail_once, delegate, warn_once, pickle_functions, normalize_under_vmap],
)
def test_unusual_uses_are_as_without_us(call):
    def work():
        pillow_programs.attempt(log := [], call)
        return [repr(log)]

    assert in_worker(work, 3)[0] == [work()] * 3


def test_a_spawned_worker_that_has_not_imported_pillow_defers(tmp_path):
    program = """
        import operator, sys, minimal_dataset as md
        dataset = md.open(sys.argv[1], operator.attrgetter("width"))
        options = dict(num_workers=1, multiprocessing_context="spawn")
        print(*(int(width) for width, _ in md.DataLoader(dataset, **options)))
    """
    assert start_python(program, write_folder(tmp_path, 3)).communicate()[0] == "40 40 40\n"


def own_crop(image):
    left = int(torch.randint(8, ()))
    return v1.ToTensor()(image.crop((left, 0, left + 30, 30)).resize((9, 9))) + len(image.info)


@pytest.mark.parametrize("kind", ["folder", "parquet", "torchvision"])
def test_our_own_datasets_defer_for_a_transform_that_begins_in_python(tmp_path, kind):
    if kind == "parquet":
        dataset = md.open(write_blocks(tmp_path / "data.parquet", 20), own_crop)
    else:
        write_folder(tmp_path, 20)
        draw(40, 32).save(tmp_path / "class0/other.png")
        draw(40, 32).convert("L").save(tmp_path / "class0/grey.jpg")
        dataset = (md.open if kind == "folder" else torchvision.datasets.ImageFolder)(
            tmp_path, own_crop
        )
    loader = md.DataLoader(dataset, 4, num_workers=2, seed=0)
    assert epoch_of(loader) == epoch_of(md.DataLoader(dataset, 4, seed=0))
    summary = loader.metrics.summary()["deferred"]
    assert summary["ended_by"] == {"to_tensor": 20 + (kind != "parquet")}
    assert "In C:      read" in loader.explain()


def test_their_bad_samples_and_turned_images_are_as_without_workers(tmp_path):
    write_folder(tmp_path, 20)
    (tmp_path / "class0/0001.jpg").write_bytes(jpeg(1, (400, 300))[:-900] + b"\xff\xd9")
    exif = Image.Exif()
    exif[0x0112] = 6
    draw(40, 40).save(tmp_path / "class0/turned.jpg", exif=exif)
    dataset = md.open(tmp_path, own_crop, exif_rotate=True)
    with pytest.raises(md.SampleError, match=r"0001\.jpg"):
        list(md.DataLoader(dataset, 4, num_workers=1))
    with pytest.warns(md.DataWarning, match="replaced"):
        epochs = [
            epoch_of(md.DataLoader(dataset, 4, num_workers=n, seed=0, on_error="replace"))
            for n in (0, 1)
        ]
    assert epochs[0] == epochs[1]


@pytest.mark.parametrize("last", [np.array, lambda image: image])
def test_a_collate_fn_leaves_torchvisions_folder_to_the_core(tmp_path, last):
    views = md.transforms.Views(v1.CenterCrop(9), v1.Compose([v1.Resize(8), last]))

    def collate(samples):
        return [(type(view).__name__, np.array(view).tobytes()) for s in samples for view in s[0]]

    for transform in (views, lambda image: [last(image.resize((5, 5)))]):
        dataset = torchvision.datasets.ImageFolder(write_folder(tmp_path, 6), transform)
        loader = md.DataLoader(dataset, 4, collate_fn=collate)
        assert "In C:      read, decode" in loader.explain()
        assert list(loader) == list(data.DataLoader(dataset, 4, collate_fn=collate))
