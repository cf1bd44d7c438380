"""Which steps run in C, and what the others are given."""

import copy
import pickle

import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

import minimal_dataset as md
from minimal_dataset import _core
from minimal_dataset import transforms as T
from minimal_dataset.transforms._chain import Chain
from minimal_dataset.transforms._compile import compile_transform
from support.pictures import MEAN, STD, assert_equal, assert_within, in_c, to_tensor, v1, v2

LANCZOS = v1.InterpolationMode.LANCZOS


@pytest.fixture
def dataset(tmp_path, picture):
    (tmp_path / "class").mkdir()
    picture.save(tmp_path / "class" / "0.png")
    return md.ImageFolder(tmp_path)


class Mirrored(v1.Resize):
    def forward(self, image):
        return v1.functional.hflip(super().forward(image))


class MirroredCompose(v2.Compose):
    def forward(self, image):
        return v1.functional.hflip(super().forward(image))


class Brighter(T.ColorJitter):
    def __init__(self):
        super().__init__((1.5, 1.5))


def changed(transform, **attributes):
    vars(transform).update(attributes)
    return transform


def hooked(transform):
    transform.register_forward_hook(lambda module, inputs, output: v1.functional.vflip(output))
    return transform


ONLY_INVERT = {"Invert": (lambda *sizes: None, False)}


IN_PYTHON = {
    "Python code": [lambda image: image.rotate(90)],
    "not implemented in C": [v1.ElasticTransform(0.0)],
    "subclass of Resize": [Mirrored(20)],
    "subclass of Compose": [MirroredCompose([v2.Resize(20)])],
    "subclass of ColorJitter": [Brighter()],
    "a hook": [hooked(v2.Resize(20))],
    "replaced method": [changed(v1.RandomCrop(9), get_params=lambda *_: (1, 2, 9, 9))],
    "Lanczos": [v2.PILToTensor(), v2.Resize(20, LANCZOS)],
    "nearest-exact": [v1.PILToTensor(), v2.Resize(20, v2.InterpolationMode.NEAREST_EXACT)],
    "negative padding": [v1.Pad((-3, 2))],
    "torch.float64": [v2.ToImage(), v2.ToDtype(torch.float64, True)],
    "takes uint8 or float32": [v2.ToImage(), v2.ToDtype(torch.bfloat16, True), v2.RandomInvert(1)],
    "holds Pad: negative": [v1.RandomApply([v1.Pad(1), v1.Pad(-1)], 1)],
    "holds <lambda>: it is Python": [v2.RandomChoice([lambda image: image.rotate(90)])],
    "cannot be in a group": [v1.RandomApply([v1.Grayscale()], 1)],
    "only some of the time": [v1.RandomApply([v1.ToTensor()], 1)],
    "table of operations": [changed(v2.RandAugment(1), _AUGMENTATION_SPACE=ONLY_INVERT)],
    "ratio was changed": [changed(v2.RandomResizedCrop(9, (1, 1), (9, 9)), ratio=(8, 8))],
    "one for each channel": [v1.Grayscale(), v1.ToTensor(), v2.Normalize(MEAN, STD)],
}


@pytest.mark.parametrize(("reason", "steps"), IN_PYTHON.items(), ids=list(IN_PYTHON))
def test_what_c_does_not_reproduce_runs_in_python(dataset, picture, reason, steps):
    dataset.transform = T.Compose([v1.CenterCrop(40), *steps, v2.CenterCrop(8)])
    pipeline = compile_transform(dataset.transform, False)
    assert (len(pipeline.native_steps), len(pipeline.python_steps)) == (len(steps), 2)
    loader = md.DataLoader(dataset, num_workers=1)
    assert reason in " ".join(loader.explain().split())
    expected = dataset.transform(picture)
    assert_equal(to_tensor(dataset[0][0]), expected)
    assert_equal(to_tensor(next(iter(loader))[0][0]), expected)


@pytest.mark.parametrize(
    ("steps", "kind", "detail"),
    [
        ([], Image.Image, "RGB"),
        ([v1.Resize(20), v2.ToDtype(torch.float32)], Image.Image, "RGB"),
        ([T.Grayscale()], Image.Image, "L"),
        ([v1.PILToTensor()], torch.Tensor, torch.uint8),
        ([T.ToImage(), T.ToDtype(torch.float16)], torch.Tensor, torch.float16),
        ([v2.ToImage(), v2.RandomApply([v2.Resize(20)])], tv_tensors.Image, torch.uint8),
        ([v2.ToImage(), v2.ToPureTensor()], torch.Tensor, torch.uint8),
        ([v2.ToImage(), v1.Resize(20)], torch.Tensor, torch.uint8),
    ],
)
def test_a_python_step_gets_the_type_that_it_would_have(dataset, picture, steps, kind, detail):
    seen = []

    def look(image):
        seen.append((type(image), image.mode if kind is Image.Image else image.dtype))
        return image

    dataset.transform = T.Compose([*steps, look])
    dataset[0]
    dataset.transform(picture)
    assert seen == [(kind, detail)] * 2


@pytest.mark.parametrize(
    "steps",
    [
        [v1.Normalize(MEAN, STD)],
        [v1.ToTensor(), v1.ToTensor()],
        [v1.RandomErasing(1)],
        [v1.ToTensor(), v1.RandomSolarize(128, 1)],
        [v1.ToTensor(), v1.RandomEqualize(1)],
        [v1.RandomPosterize(0, 1)],
        [v1.Grayscale(2)],
        [v2.ToImage(), v2.RandomRotation(9, v2.InterpolationMode.BICUBIC)],
    ],
    ids=lambda steps: type(steps[-1]).__name__,
)
def test_what_torchvision_refuses_at_its_call_fails_in_its_own_words(dataset, picture, steps):
    dataset.transform = v1.Compose(steps)
    with pytest.raises((TypeError, ValueError, AttributeError)) as expected:
        dataset.transform(picture)
    with pytest.raises(expected.type) as actual:
        dataset[0]
    assert str(actual.value) == str(expected.value)


def test_a_class_that_was_patched_runs_in_python(monkeypatch):
    monkeypatch.setattr(v1.Resize, "forward", lambda self, image: image)
    assert compile_transform(v1.Resize(9), False).python_steps == ("Resize",)


def test_containers_of_any_library_are_opened(picture, png):
    inner = torch.nn.Sequential(v1.Resize(30), torch.nn.Identity())
    transform = v1.Compose([v2.Compose([inner, T.Compose([])]), T.CenterCrop(20)])
    assert_within(in_c(transform)(png), transform(picture), 1)


def test_a_changed_attribute_takes_effect(dataset):
    dataset.transform = v2.Resize((8, 8))
    dataset[0]
    dataset.transform.size = [5, 6]
    assert dataset[0][0].shape == (3, 5, 6)


def test_a_list_is_not_a_transform():
    with pytest.raises(TypeError, match="put the steps in a Compose"):
        compile_transform([T.ToTensor()], False)


def test_the_binding_refuses_a_step_that_it_cannot_read():
    with pytest.raises(KeyError, match="no member colour"):
        _core.Transform([{"kind": "pad", "colour": 1}], False)
    with pytest.raises(ValueError, match="unknown kind"):
        _core.Transform([{"kind": "swirl"}], False)
    with pytest.raises(TypeError):
        _core.Transform([{"kind": "pad", "padding": (1, 2, 3, 4, 5)}], False)


def test_a_size_past_an_int_is_left_to_python():
    assert compile_transform(T.Resize(1 << 40), False).python_reason == "a size is too large"


def test_only_random_steps_make_a_pipeline_random():
    fixed = [
        T.Resize(9),
        T.RandomHorizontalFlip(1),
        T.GaussianBlur(3, 1.0),
        T.RandomRotation((5, 5)),
    ]
    assert not compile_transform(T.Compose(fixed), False).is_random
    for step in [T.RandomCrop(3), T.RandomGrayscale(), T.GaussianBlur(3), T.RandAugment()]:
        assert compile_transform(step, False).is_random


ARGUMENTS = {
    **dict.fromkeys(["CenterCrop", "GaussianBlur", "Pad", "RandomAffine", "RandomCrop"], (9,)),
    **dict.fromkeys(["RandomResizedCrop", "RandomRotation", "RandomSolarize", "Resize"], (9,)),
    **dict.fromkeys(["Compose", "RandomApply", "RandomChoice"], ([T.Pad(1)],)),
    "Normalize": (MEAN, STD),
    "ToDtype": (torch.float32,),
    **dict.fromkeys(["RandomResize", "RandomShortestSize"], (9, 20)),
    "ScaleJitter": ((9, 20),),
    "ConvertBoundingBoxFormat": ("XYWH",),
}


@pytest.mark.filterwarnings("ignore:The transform `ToTensor")
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in T.__all__
        if not name.endswith(("Mode", "Policy", "Views", "Bucket", "_sizes"))
    ],
)
def test_each_class_has_the_defaults_of_v2_and_survives_pickling(name):
    def steps_of(library):
        transform = getattr(library, name)(*ARGUMENTS.get(name, ()))
        if library is T:
            assert repr(transform).startswith(f"{name}(")
            transform = pickle.loads(pickle.dumps(copy.deepcopy(transform)))
        start = Chain(annotations=frozenset({"boxes", "mask"}))
        before = [T.ToTensor()] if name == "Normalize" else []
        pipeline = compile_transform(T.Compose([*before, transform]), False, start=start)
        assert pipeline.python_reason is None
        return pipeline.signature

    assert steps_of(T) == steps_of(v2)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Resize", [(1, 2, 3)]),
        ("Resize", ["9"]),
        ("Resize", [0]),
        ("Resize", [None]),
        ("Resize", [9, "sharp"]),
        ("Resize", [9, 2, 9]),
        ("Resize", [(9, 9), 2, 20]),
        ("CenterCrop", [(1, 2, 3)]),
        ("RandomCrop", [9, (1, 2, 3)]),
        ("RandomCrop", [9, 1, False, "red"]),
        ("RandomCrop", [9, 1, False, 0, "wrap"]),
        ("RandomResizedCrop", [9, 0.5]),
        ("RandomResizedCrop", [9, (0.9, 0.1)]),
        ("RandomHorizontalFlip", [1.5]),
        ("Pad", [None]),
        ("Pad", [1.5]),
        ("Normalize", [MEAN, (1, 0, 1)]),
        ("ToDtype", ["float32"]),
        ("Compose", [T.ToTensor()]),
        ("RandomApply", [[]]),
        ("RandomApply", [[T.Pad(1)], -0.1]),
        ("RandomChoice", [[T.Pad(1)], [1, 2]]),
        ("RandomChoice", [[T.Pad(1)], [0]]),
        ("RandomChoice", [[T.Pad(1), T.Pad(2)], [2, -1]]),
        ("ColorJitter", [-0.1]),
        ("ColorJitter", [(2, 1)]),
        ("ColorJitter", [(1, 2, 3)]),
        ("ColorJitter", [0, 0, 0, 0.6]),
        ("Grayscale", [2]),
        ("RandomGrayscale", [2]),
        ("GaussianBlur", [4]),
        ("GaussianBlur", [-3]),
        ("GaussianBlur", [3, 0]),
        ("GaussianBlur", [3, (2, 1)]),
        ("RandomSolarize", ["half"]),
        ("RandomRotation", [-5]),
        ("RandomRotation", [(9, 1)]),
        ("RandomRotation", [5, LANCZOS]),
        ("RandomRotation", [5, 0, False, (1,)]),
        ("RandomRotation", [5, 0, False, None, (1, 2)]),
        ("RandomAffine", [5, (0.1, 2)]),
        ("RandomAffine", [5, 0.1]),
        ("RandomAffine", [5, None, (0, 1)]),
        ("RandomAffine", [5, None, None, (1, 2, 3)]),
        ("RandomErasing", [1, (0.5, 2)]),
        ("RandomErasing", [1, (0.1, 0.2), 1]),
        ("RandomErasing", [1, (0.1, 0.2), (1, 2), "noise"]),
        ("RandomErasing", [1, (0.1, 0.2), (1, 2), (1, 2)]),
        ("RandAugment", [-1]),
        ("RandAugment", [9, 31]),
        ("RandAugment", [9, 1.5]),
        ("TrivialAugmentWide", [0]),
        ("TrivialAugmentWide", [31, 0, "grey"]),
        ("AutoAugment", ["mnist"]),
    ],
)
@pytest.mark.filterwarnings("ignore:Scale and ratio")
def test_what_torchvision_rejects_is_rejected_when_it_is_made(name, arguments):
    def use_torchvisions():
        transform = getattr(v2, name)(*arguments)
        for _ in range(20):
            transform(torch.rand(3, 20, 20))

    with pytest.raises((TypeError, ValueError, RuntimeError, LookupError, ArithmeticError)):
        use_torchvisions()
    with pytest.raises((TypeError, ValueError)):
        getattr(T, name)(*arguments)
