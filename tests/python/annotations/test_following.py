"""Boxes, masks and keypoints through each step, against torchvision's v2 with the same draws.

The draws are read off four points that go through the steps too.
"""

import copy
import os
import random

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.functional import _get_perspective_coeffs
from torchvision.transforms.v2.functional._geometry import _affine_grid

import minimal_dataset as md
from minimal_dataset import transforms as ours
from support.annotated import TARGET, assert_same
from support.distributions import assert_same_numbers, assert_same_outcomes
from support.pictures import draw, encode, levels_apart

PROBES = [[[0.0, 0.0], [40.0, 0.0], [40.0, 40.0], [0.0, 40.0]]]
FILL = {tv_tensors.Mask: 9, "others": (10, 120, 250)}
SEEDS = int(os.environ.get("MD_TEST_SEEDS", 60))

STEPS = {
    "resize": lambda t: t.Resize((51, 77)),
    "shrink": lambda t: t.Resize(23, max_size=30),
    "exact": lambda t: t.Resize((33, 100), t.InterpolationMode.NEAREST_EXACT),
    "center_crop": lambda t: t.CenterCrop((37, 75)),
    "pad": lambda t: t.Pad((1, 2, 3, 14), {**FILL}),
    "no_pad": lambda t: t.Pad(0),
    "crop": lambda t: t.RandomCrop((60, 35), 2, pad_if_needed=True, fill={tv_tensors.Mask: 255}),
    "resized_crop": lambda t: t.RandomResizedCrop((45, 50), scale=(0.3, 1)),
    "flip": lambda t: t.RandomHorizontalFlip(1),
    "flop": lambda t: t.RandomVerticalFlip(1),
    "rotate": lambda t: t.RandomRotation((17, 17), fill={**FILL}),
    "turn_about": lambda t: t.RandomRotation((-30, -30), center=(10, 20)),
    "expand": lambda t: t.RandomRotation((41, 41), expand=True, fill=3),
    "quarter": lambda t: t.RandomRotation((90, 90), expand=True),
    "affine": lambda t: t.RandomAffine((8, 8), (0.2, 0.1), (1.25, 1.25), (5, 5, -9, -9), fill=7),
    "zoom": lambda t: t.RandomAffine((0, 0), scale=(0.5, 0.5)),
    "perspective": lambda t: t.RandomPerspective(0.4, 1, fill={**FILL}),
    "random_resize": lambda t: t.RandomResize(30, 70),
    "shortest": lambda t: t.RandomShortestSize([32, 48, 64], 70),
    "jitter": lambda t: t.ScaleJitter((60, 50), (0.5, 1.5)),
    "zoom_out": lambda t: t.RandomZoomOut({**FILL}, (1, 2), 1),
    "iou_crop": lambda t: t.RandomIoUCrop(),
    "sanitize": lambda t: t.SanitizeBoundingBoxes(4, 30),
    "clamp": lambda t: t.ClampBoundingBoxes(),
    "xywh": lambda t: t.ConvertBoundingBoxFormat("XYWH"),
    "cxcywh": lambda t: t.ConvertBoundingBoxFormat("CXCYWH"),
    "colour": lambda t: t.ColorJitter(brightness=(0.5, 0.5)),
}
WARPS = ("rotate", "turn_about", "expand", "affine", "zoom", "perspective")


def _has_plain_grid():
    """On some CPUs torch fuses these products, which moves a position by its last bit."""
    theta = torch.tensor([[[0.83, 0.31, 1.7], [-0.29, 0.91, 0.3]]])
    row, x = theta[0, 0] / 32, torch.arange(64) - 31.5
    expected = x * row[0] + x[:, None] * row[1] + row[2]
    return torch.equal(_affine_grid(theta, 64, 64, 64, 64)[0, ..., 0], expected)


@pytest.fixture(scope="module")
def probed(coco):
    objects = [coco.objects(i) for i in range(len(coco.images))]
    columns = {
        "file_name": [image["file_name"] for image in coco.images],
        "bbox": [[list(map(float, each["bbox"])) for each in own] for own in objects],
        "label": [[each["category_id"] for each in own] for own in objects],
        "outline": [[each["segmentation"] for each in own] for own in objects],
        "points": [[each["keypoints"] for each in own] for own in objects],
        "probe": [PROBES] * len(objects),
        "nothing": [[[0, 0, 1, 1]]] * len(objects),
        "map": [f"masks/{i}.png" for i in range(len(objects))],
    }
    target = {
        "boxes": md.Boxes("bbox", stored_format="xywh"),
        "labels": "label",
        "masks": md.Mask("outline"),
        "keypoints": md.Keypoints("points", dims=3),
    }
    fields = ["image", target, md.Mask("map"), [md.Boxes("nothing"), md.Keypoints("probe")]]
    return md.open(coco.folder, metadata=columns, fields=fields, image_root=coco.root)


def _corners(before, after, width, height):
    moves = _get_perspective_coeffs(after.tolist(), before.tolist())
    matrix = torch.tensor([*moves, 1.0], dtype=torch.float64).view(3, 3)
    starts = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
    ends = torch.tensor([[*start, 1.0] for start in starts], dtype=torch.float64) @ matrix.T
    return starts, (ends[:, :2] / ends[:, 2:]).round().int().tolist()


def _draws(step, sample, before, after, size):
    """torchvision's parameters for what took the probes from `before` to `after`."""
    name, (width, height) = type(step).__name__, sample[0].size
    own = step.make_params([sample[0], sample[1]["boxes"]]) if name != "RandomIoUCrop" else {}
    left, top = (before[0] - after[0]).round().int().tolist()
    if name in ("RandomResize", "RandomShortestSize", "ScaleJitter"):
        return {"size": [min(size)] if name == "RandomResize" else size}
    if name == "RandomCrop":
        return own | {"left": left + own["padding"][0], "top": top + own["padding"][1]}
    if name == "RandomZoomOut":
        return {"padding": [-left, -top, size[1] - width + left, size[0] - height + top]}
    if name == "RandomResizedCrop":
        zoom = (before.amax(0) - before.amin(0)) / (after.amax(0) - after.amin(0))
        corner, sides = before[0] - after[0] * zoom, zoom * torch.tensor(size[::-1])
        numbers = torch.cat([corner, sides]).round().int().tolist()
        return dict(zip(("left", "top", "width", "height"), numbers, strict=True))
    if name == "RandomAffine":
        points = tv_tensors.KeyPoints(before, canvas_size=(height, width))
        unshifted = step.transform(points, own | {"translate": (0, 0)})
        return own | {"translate": (after[0] - unshifted[0]).round().int().tolist()}
    if name == "RandomPerspective":
        return {"coefficients": _get_perspective_coeffs(*_corners(before, after, width, height))}
    if name == "RandomIoUCrop" and size != [height, width]:
        boxes = v2.functional.convert_bounding_box_format(sample[1]["boxes"], new_format="XYXY")
        x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).T
        within = (left < x) & (x < left + size[1]) & (top < y) & (y < top + size[0])
        assert within.any()
        crop = {"top": top, "left": left, "height": size[0], "width": size[1]}
        return crop | {"is_within_crop_area": within}
    return own


def _under_torchvision(step, sample, draws):
    if isinstance(step, v2.SanitizeBoundingBoxes):
        image, target, classes = sample
        numbered = target | {"labels": torch.arange(len(target["labels"]))}
        kept = step(image, numbered)[1]
        points = tv_tensors.wrap(target["keypoints"][kept["labels"]], like=target["keypoints"])
        return (
            image,
            kept | {"labels": target["labels"][kept["labels"]], "keypoints": points},
            classes,
        )
    fixed = copy.copy(step)
    fixed.make_params = lambda _: draws
    return fixed(*sample)


def _check_chain(coco, probed, library, names, index, seed):
    sample = (
        *coco.sample(index),
        tv_tensors.Mask(np.array(Image.open(coco.root / f"masks/{index}.png"))),
    )
    before = torch.tensor(PROBES[0])
    # torchvision's canvas for expanded boxes is not always their image's, so none may stick out.
    names = [each for name in names for each in (["clamp", name] if name == "expand" else [name])]
    for count, name in enumerate(names, 1):
        probed.transform = library.Compose([STEPS[each](library) for each in names[:count]])
        assert not probed._part().joint
        torch.manual_seed(seed)
        image, target, classes, (_, (after,)) = probed[index]
        step = STEPS[name](v2)
        sample = _under_torchvision(
            step, sample, _draws(step, sample, before, after, [*image.shape[1:]])
        )
        for key in ("boxes", "keypoints"):  # torchvision forgets this of what is empty
            sample[1][key].canvas_size = tuple(image.shape[1:])
        before, masks = after, [(target["masks"], sample[1]["masks"]), (classes, sample[2])]
        has_ties = name in WARPS and not _has_plain_grid()
        for own, theirs in masks if has_ties else ():
            assert (own != theirs).sum() <= own.numel() // 200
            theirs.copy_(own)
        assert_same((target, classes), sample[1:])
        # A perspective's last bits decide where Pillow cuts a value off.
        assert levels_apart(image, sample[0]).max() <= 2 * ("perspective" in names[:count])


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("library", [ours, v2], ids=["ours", "v2"])
def test_each_step_moves_them_as_torchvision_does(coco, probed, library, name):
    for index in range(len(probed)):
        _check_chain(coco, probed, library, [name], index, seed=index)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_chain_of_steps_does(coco, probed, seed):
    chance = random.Random(seed)
    names = chance.sample(list(STEPS), 5)
    _check_chain(coco, probed, chance.choice([ours, v2]), names, seed % len(probed), seed)


def test_fills_after_a_warp_stay_apart(coco, probed):
    _check_chain(coco, probed, ours, ["jitter", "expand", "shrink", "zoom_out", "crop"], 3, 195)


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_a_mask_is_padded_in_its_images_way(coco, mode):
    step = v2.Pad((3, 5, 7, 2), padding_mode=mode)
    mask = md.open(coco.folder, step, fields=["image", md.Mask("masks")])[0][1]
    assert_same(mask, step(tv_tensors.Mask(Image.open(coco.root / "masks/0.png")))[0])


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.float32, torch.bool, None])
@pytest.mark.parametrize("library", [ours, v2], ids=["ours", "v2"])
def test_types_go_by_the_kind_of_field(coco, library, dtype):
    def steps(t):
        types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: dtype, "others": None}
        return t.Compose([t.ToImage(), t.Resize((20, 30)), t.ToDtype(types, scale=True)])

    dataset = coco.open(steps(library))
    assert "In Python" not in md.DataLoader(dataset).explain()
    assert_same(dataset[0], steps(v2)(*coco.sample(0)))


def test_our_classes_stand_for_torchvisions_types(coco):
    pad = ours.Pad(2, {md.Mask: -100, md.Image: (1, 2, 3)})
    types = ours.ToDtype({md.Image: torch.float32, md.Mask: torch.int64})
    steps = ours.Compose([pad, ours.ToImage(), types])
    image, mask = md.open(coco.folder, steps, fields=["image", md.Mask("masks")])[0]
    assert (image[:, 0, 0].tolist(), mask[0, 0], mask.dtype) == ([1, 2, 3], -100, torch.int64)
    with pytest.raises(ValueError, match="uint8 cannot hold the fill -100"):
        md.open(coco.folder, pad, fields=["image", md.Mask("masks")])[0]


def test_a_colour_fills_no_mask_and_colour_changes_none(coco):
    steps = ours.Compose([ours.Pad(2, (9, 9, 9)), ours.RandomPhotometricDistort(p=1)])
    mask = md.open(coco.folder, steps, fields=["image", md.Mask("masks")])[0][1]
    assert np.array_equal(mask, np.pad(Image.open(coco.root / "masks/0.png"), 2))


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_a_tensors_perspective_is_torchvisions(coco, probed, mode, dtype):
    before = [v2.ToImage(), v2.ToDtype(dtype, scale=True)]
    step = v2.RandomPerspective(0.5, 1, v2.InterpolationMode(mode), fill=1)
    probed.transform = v2.Compose([*before, step])
    torch.manual_seed(0)
    image, *_, (_, (after,)) = probed[0]
    sample = coco.sample(0)
    draws = _draws(step, sample, torch.tensor(PROBES[0]), after, None)
    apart = levels_apart(image, step.transform(v2.Compose(before)(sample[0]), draws))
    assert (apart > 1).float().mean() <= (0.002 if mode == "nearest" else 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda t: t.RandomResize(10, 40),
        lambda t: t.RandomShortestSize([12, 20, 30], 36),
        lambda t: t.ScaleJitter((40, 20), (0.4, 2)),
        lambda t: t.RandomZoomOut(side_range=(1, 2.5)),
        lambda t: t.RandomIoUCrop(),
        lambda t: t.RandomIoUCrop(0.5, 0.8, 0.9, 1.5, [0.1, 0.3, 1], trials=2),
        lambda t: t.RandomPerspective(0.6, 0.7),
    ],
)
def test_draws_have_torchvisions_distributions(coco, make):
    def numbers(image, target):
        size = v2.functional.get_size(image)
        return [*size, *target["boxes"].flatten().tolist(), *target["keypoints"][0, 0].tolist()]

    fields = ["image", {key: TARGET[key] for key in ("boxes", "keypoints")}]
    dataset, (image, target), step = coco.open(make(ours), fields), coco.sample(0), make(v2)
    target = {key: target[key] for key in fields[1]}
    torch.manual_seed(0)
    theirs = [numbers(*step(image, target)) for _ in range(600)]
    loader = md.DataLoader(dataset, None, sampler=[0] * 3000, seed=0)
    assert_same_numbers(np.round([numbers(*each) for each in loader], 2), np.round(theirs, 2))


@pytest.mark.parametrize("library", [ours, v2], ids=["ours", "v2"])
def test_photometric_distortion_gives_torchvisions_pixels_as_often(tmp_path, library):
    def make(t):
        return t.RandomPhotometricDistort((1.4, 1.4), (1.6, 1.6), (0.4, 0.4), (0.2, 0.2), p=0.6)

    (tmp_path / "a.png").write_bytes(encode(image := draw(8, 8)))
    loader = md.DataLoader(md.open(tmp_path, make(library)), 100, sampler=[0] * 2500, seed=0)
    own = [each.numpy().tobytes() for (batch,) in loader for each in batch]
    torch.manual_seed(0)
    step = v2.Compose([make(v2), v2.PILToTensor()])
    theirs = [step(image).contiguous().numpy().tobytes() for _ in own]
    assert_same_outcomes(own, theirs)
    assert len(set(own) - set(theirs)) < 8  # of 132, of which some are rare


def test_an_iou_crop_ends_where_no_crop_can_satisfy_it(coco):
    dataset = coco.open(ours.RandomIoUCrop(0.05, 0.06, sampler_options=[0.99]))
    for index in (0, 1):
        assert_same(dataset[index], coco.sample(index))


def test_the_crop_and_a_second_image_go_by_the_same_boxes(coco):
    steps = ours.Compose([ours.RandomIoUCrop(sampler_options=[0]), ours.SanitizeBoundingBoxes()])
    samples = []
    for fields in ([TARGET, "image"], [TARGET, "image", "__crop__", md.Image("image", "L")]):
        torch.manual_seed(0)
        samples.append(coco.open(steps, fields)[0])
    _, image, crop, grey = samples[1]
    whole = coco.sample(0)[0]
    assert grey.shape[1:] == image.shape[1:] != whole.size[::-1]
    assert_same(image, v2.functional.crop(whole, *crop.tolist()))
    assert_same(samples[1][:2], samples[0])
