"""Pictures for the tests, and running a transform on one in C and in torchvision."""

import io
import types
import warnings

import numpy as np
import torch
import torchvision.transforms as v1
from PIL import Image
from torchvision.transforms import v2

from minimal_dataset import transforms as ours
from minimal_dataset.transforms._compile import compile_transform

LIBRARIES = {"ours": ours, "v1": v1, "v2": v2}
FORMS = ("pillow", "uint8", "float32")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def draw(width=61, height=47, seed=0):
    """Slopes of colour under noise, with a grey patch and a hard edge; short of black and white."""
    y, x = np.mgrid[:height, :width]
    slopes = np.stack([x / width, y / height, (np.sin(x / 5 + y / 7) + 1) / 2], axis=-1)
    pixels = 20 + 160 * slopes + np.random.default_rng(seed).integers(0, 50, slopes.shape)
    pixels[: height // 4, : width // 4] = pixels[: height // 4, : width // 4, :1]
    pixels[height // 2 :, width // 2 : width // 2 + 3] = (235, 12, 240)
    return Image.fromarray(pixels.astype(np.uint8))


def encode(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def to_tensor(image):
    if isinstance(image, torch.Tensor):
        return image.as_subclass(torch.Tensor)
    return v2.functional.pil_to_tensor(image)


def pillow_decode(data):
    with warnings.catch_warnings(action="ignore"):  # of broken EXIF, and of palettes
        return Image.open(io.BytesIO(data)).convert("RGB")


def in_c(transform, *, exif_rotate=False, channels_last=False):
    """A function from an encoded image and a key to a tensor. No step may be left to Python."""
    pipeline = compile_transform(transform, exif_rotate)
    assert pipeline.python_reason is None

    def run(data, key=0):
        elements, dtype, shape = pipeline.native.apply(data, key, channels_last)
        return torch.frombuffer(elements, dtype=getattr(torch, dtype)).view(shape)

    return run


def on_form(library, form, *steps):
    """The steps, after whatever makes a Pillow image that form."""
    conversion = [] if form == "pillow" else [library.PILToTensor()]
    if form == "float32":
        conversion = [v1.ToTensor() if library is v2 else library.ToTensor()]
    return library.Compose([*conversion, *steps] or [torch.nn.Identity()])


def reference_for(library):
    return v2 if library is ours else library


def modes(library):
    """Its interpolation modes, by their text."""
    return types.SimpleNamespace(**{mode.value: mode for mode in library.InterpolationMode})


def levels_apart(actual, expected):
    """Element by element. A float image's level is 1/255."""
    expected = to_tensor(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    difference = (actual.double() - expected.double()).abs()
    return difference * 255 if actual.is_floating_point() else difference


def assert_within(actual, expected, levels, mean=0.05):
    difference = levels_apart(actual, expected)
    assert difference.max() <= levels
    assert difference.mean() < mean


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, to_tensor(expected), rtol=0, atol=0)
