"""torchvision's CocoDetection and VOCSegmentation, with only the loader changed."""

import shutil

import pytest
import torch
from torchvision import datasets, tv_tensors
from torchvision import transforms as v1
from torchvision.transforms import v2

import minimal_dataset as md
from support.annotated import assert_same, transposed, unchanged


def coco_dataset(coco, steps=(), keys=None, kind=datasets.CocoDetection):
    transforms = v2.Compose(steps) if steps else None
    plain = kind(coco.folder, coco.file, transforms=transforms)
    return datasets.wrap_dataset_for_transforms_v2(plain, keys)


def assert_as_under_torch(dataset, is_in_c=True, **options):
    loader = md.DataLoader(dataset, **options)
    assert ("In Python: the dataset" not in loader.explain()) == is_in_c
    options["num_workers"] = 0
    assert_same(list(loader), list(torch.utils.data.DataLoader(dataset, **options)), types=True)
    return loader.explain()


SIZES = [
    v2.RandomHorizontalFlip(1),
    v2.Pad(3, {tv_tensors.Mask: 2, "others": 0}),
    v2.Resize((57, 33)),
]
TO_FLOAT = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
TO_CENTRES = v2.ConvertBoundingBoxFormat("CXCYWH")


@pytest.mark.parametrize("keys", [None, "all", ["masks", "iscrowd"]])
@pytest.mark.parametrize(
    "steps",
    [
        [],
        SIZES,
        [*SIZES, v2.PILToTensor()],
        [TO_CENTRES, *SIZES, *TO_FLOAT, v2.ConvertBoundingBoxFormat("XYWH")],
        [v2.RandomRotation((20, 20)), *TO_FLOAT, v2.ToPureTensor()],
    ],
)
def test_coco_gives_the_values_and_types_that_it_does_under_torch(coco, steps, keys):
    dataset = coco_dataset(coco, steps, keys)
    text = assert_as_under_torch(dataset, batch_size=3, num_workers=2, collate_fn=transposed)
    assert "copies nothing" in text


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "last",
    [
        [v2.SanitizeBoundingBoxes(6)],
        [v2.SanitizeBoundingBoxes(6, labels_getter=lambda sample: None)],
        [unchanged, v2.SanitizeBoundingBoxes(6)],
        [v2.ToPureTensor(), v2.RandomVerticalFlip(1)],
    ],
)
def test_steps_after_ours_mean_what_they_do_under_torch(coco, last, workers):
    dataset = coco_dataset(coco, [v2.CenterCrop(40), *TO_FLOAT, *last], "all")
    del dataset.ids[1]
    assert_as_under_torch(dataset, batch_size=3, num_workers=workers, collate_fn=list)


@pytest.mark.parametrize("size", [None, 1])
def test_coco_is_collated_as_under_torch(coco, size):
    assert_as_under_torch(coco_dataset(coco, TO_FLOAT), batch_size=size)


@pytest.mark.parametrize(
    "last", [[], [v2.RandomIoUCrop()], [unchanged, v2.SanitizeBoundingBoxes()]]
)
def test_where_no_objects_would_fail_there_are_empty_tensors(coco, last):
    collate_fn = (lambda samples: samples[1]) if last else md.PadCollate()
    loader = md.DataLoader(coco_dataset(coco, [*TO_FLOAT, *last]), 8, collate_fn=collate_fn)
    ((_, target),) = loader
    shapes = [(target[key] if last else target[key][1]).shape for key in ("boxes", "labels")]
    assert shapes == [(0, 4), (0,)]


class Preset:
    def __init__(self):
        self.transforms = v2.Compose(SIZES)

    def __call__(self, img, target):
        """As in torchvision's references."""
        return self.transforms(img, target)


class Swapping(Preset):
    def __call__(self, img, target):
        return self.transforms(target, img)


@pytest.mark.parametrize("kind", [Preset, Swapping])
def test_an_object_that_only_calls_its_steps_is_seen_through(coco, kind):
    plain = datasets.CocoDetection(coco.folder, coco.file, transforms=kind())
    dataset = datasets.wrap_dataset_for_transforms_v2(plain)
    assert_as_under_torch(dataset, kind is Preset, batch_size=3, collate_fn=transposed)


def test_changes_between_epochs_are_seen(coco):
    dataset = coco_dataset(coco, SIZES)
    loader = md.DataLoader(dataset, 8, collate_fn=transposed)
    list(loader)
    dataset.ids.reverse()
    dataset.coco.anns[0]["bbox"][2] = 1.5
    dataset.transforms.transforms = SIZES[:1]
    assert_same(next(iter(loader)), transposed([dataset[i] for i in range(8)]), types=True)


def test_code_that_may_differ_runs_as_it_is(coco):
    class Filtered(datasets.CocoDetection):
        def _load_target(self, id):
            return super()._load_target(id)[:1]

    patched = coco_dataset(coco)
    patched._dataset._load_target = lambda id: []
    alone = datasets.CocoDetection(coco.folder, coco.file, transform=v2.Resize(9))
    for dataset in (
        coco_dataset(coco, kind=Filtered),
        coco_dataset(coco, [unchanged]),
        datasets.CocoDetection(coco.folder, coco.file),
        datasets.wrap_dataset_for_transforms_v2(alone),
        patched,
    ):
        assert_as_under_torch(dataset, is_in_c=False, batch_size=8, collate_fn=transposed)


@pytest.fixture(scope="module")
def voc(coco, tmp_path_factory):
    root = tmp_path_factory.mktemp("voc")
    year = root / "VOCdevkit/VOC2012"
    shutil.copytree(coco.root / "masks", year / "SegmentationClass")
    for folder in ("JPEGImages", "ImageSets/Segmentation"):
        (year / folder).mkdir(parents=True)
    for i in range(8):
        coco.sample(i)[0].save(year / f"JPEGImages/{i}.jpg")
    (year / "ImageSets/Segmentation/train.txt").write_text("5\n0\n3\n7\n")
    return root


@pytest.mark.parametrize("collate_fn", [None, transposed])
@pytest.mark.parametrize("last", [[], [v2.ToPureTensor()], [unchanged]])
def test_wrapped_voc_gives_what_it_does_under_torch(voc, last, collate_fn):
    types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
    steps = [*SIZES, v2.ToImage(), v2.ToDtype(types, scale=True), v2.Normalize([0.5], [0.2]), *last]
    plain = datasets.VOCSegmentation(voc, transforms=v2.Compose(steps))
    dataset = datasets.wrap_dataset_for_transforms_v2(plain)
    text = assert_as_under_torch(dataset, batch_size=3, num_workers=1, collate_fn=collate_fn)
    assert ("In Python" in text) == (last == [unchanged] or collate_fn is not None)


def test_plain_voc_has_its_images_made_in_c(voc):
    image = v1.Compose([v1.Resize((20, 30)), v1.ToTensor()])
    target = v1.Compose([v1.Resize((20, 30), v1.InterpolationMode.NEAREST), v1.PILToTensor()])
    dataset = datasets.VOCSegmentation(voc, transform=image, target_transform=target)
    assert_as_under_torch(dataset, batch_size=3)
    assert_as_under_torch(datasets.VOCSegmentation(voc, transform=image), batch_size=None)
    joint = datasets.VOCSegmentation(voc, transforms=v2.Compose([v2.Resize(9), v2.PILToTensor()]))
    assert "wrap_dataset_for_transforms_v2" in assert_as_under_torch(joint, is_in_c=False)
