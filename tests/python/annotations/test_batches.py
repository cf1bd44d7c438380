"""Batches of annotated samples, and Python's part in them."""

import os

import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import minimal_dataset as md
from minimal_dataset import transforms as T
from minimal_dataset._loading.transposing import only_transposes
from support.annotated import TARGET, assert_same, transposed, unchanged

FIELDS = {
    "image": "image",
    "classes": md.Mask("masks"),
    "shape": "__shape__",
    "id": "image_id",
    "area": "objects.area",
    **TARGET,
}
RAGGED = ("area", *TARGET)


def padded(tensor, size, fill):
    height, width = tensor.shape[-2:]
    return torch.nn.functional.pad(tensor, (0, size[1] - width, 0, size[0] - height), value=fill)


def collated(samples, multiple=1, fill=0, mask_fill=255):
    size = (
        (torch.stack([s["shape"] for s in samples]).amax(0) + multiple - 1) // multiple * multiple
    )
    batch = {key: [sample[key] for sample in samples] for key in FIELDS}
    for key, value in (("image", fill), ("classes", mask_fill), ("masks", 0)):
        batch[key] = [padded(each, size.tolist(), value) for each in batch[key]]
    stack = torch.utils.data.default_collate
    return {key: values if key in RAGGED else stack(values) for key, values in batch.items()}


WAYS = {
    "in C": lambda coco, steps: coco.open(T.Compose(steps), FIELDS),
    "a step": lambda coco, steps: coco.open(T.Compose([*steps[:1], unchanged, *steps[1:]]), FIELDS),
    "a first step": lambda coco, steps: coco.open(T.Compose([unchanged, *steps]), FIELDS),
    "a map": lambda coco, steps: coco.open(T.Compose(steps), FIELDS).map(unchanged),
}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("way", WAYS)
def test_what_is_ragged_batches_to_lists(coco, way, workers):
    steps = [T.CenterCrop(40), T.SanitizeBoundingBoxes(6), T.Resize((200, 180)), T.ToImage()]
    samples = list(WAYS["in C"](coco, steps))
    assert 0 < sum(len(each["boxes"]) for each in samples) < len(coco.annotations)
    (batch,) = md.DataLoader(WAYS[way](coco, steps), 8, num_workers=workers)
    expected = collated(samples)
    assert_same(batch, expected)
    assert [type(each) for each in batch.values()] == [type(each) for each in expected.values()]
    assert [batch[key][1].shape for key in TARGET] == [(0, 4), (0,), (0, 200, 180), (0, 4, 2)]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("way", [*WAYS, "torch"])
def test_pad_collate_pads_images_and_masks(coco, way, layout):
    steps = [T.RandomHorizontalFlip(1), T.ToImage(), T.ToDtype(torch.float32, scale=True)]
    dataset, pad = WAYS.get(way, WAYS["in C"])(coco, steps), md.PadCollate(32, -1.5, 77)
    if way == "torch":
        loader = torch.utils.data.DataLoader(dataset, 3, collate_fn=pad)
    else:
        loader = md.DataLoader(dataset, 3, collate_fn=pad, memory_format=layout)
        assert ("In Python" in loader.explain()) == (way != "in C")
    samples = list(WAYS["in C"](coco, steps))
    for start, batch in zip((0, 3, 6), loader, strict=True):
        assert_same(batch, collated(samples[start : start + 3], 32, -1.5, 77), atol=1e-5)
        assert way == "torch" or batch["image"].is_contiguous(memory_format=layout)


@pytest.mark.parametrize("steps", [[], [unchanged], [lambda image: image.resize((7, 5))]])
def test_images_alone_are_padded_too(coco, steps):
    dataset = md.open(coco.folder, T.Compose(steps), fields=["image", "__shape__"])
    ((images, shapes),) = md.DataLoader(dataset, 8, collate_fn=md.PadCollate(fill=9))
    assert shapes.tolist() == [list(image.shape[1:]) for image, _ in dataset]
    assert_same(images, torch.stack([padded(i, shapes.amax(0).tolist(), 9) for i, _ in dataset]))


@pytest.mark.parametrize("way", ["in C", "a map"])
def test_a_fill_that_the_type_cannot_hold_is_refused(coco, way):
    loader = md.DataLoader(WAYS[way](coco, []), 2, collate_fn=md.PadCollate(mask_fill=-100))
    with pytest.raises(ValueError, match="uint8 cannot be padded with -100"):
        next(iter(loader))


def test_groups_by_aspect_keep_the_padding_small(coco):
    dataset = coco.open(T.Resize(30), FIELDS)
    height, width = dataset.column("__size__").T

    def pixels(**options):
        loader = md.DataLoader(dataset, 4, collate_fn=md.PadCollate(), **options)
        return sum(batch["image"].numel() for batch in loader)

    assert pixels(group_by=width > height) < pixels()


def test_the_usual_collate_fn_gets_the_cores_own_tensors(coco):
    dataset = coco.open()
    loader = md.DataLoader(dataset, 8, num_workers=2, collate_fn=transposed)
    ((images, targets),) = loader
    assert "copies nothing" in loader.explain()
    assert not any(image.is_shared() or image.untyped_storage().resizable() for image in images)
    assert_same((images, targets), transposed(dataset), types=True)


def test_any_other_collate_fn_runs_in_the_workers(coco):
    (pid,) = md.DataLoader(coco.open(), 8, num_workers=1, collate_fn=lambda _: os.getpid())
    assert pid != os.getpid()
    assert only_transposes(lambda x: tuple(zip(*x, strict=True)))
    assert not only_transposes(lambda x: tuple(zip(*x[1:], strict=True)))
    assert not only_transposes(eval("lambda x: tuple(zip(*x))", {"zip": print}))


@pytest.mark.parametrize("library", [T, v2], ids=["ours", "v2"])
def test_a_python_step_gets_tv_tensors(coco, library):
    seen = []

    def look(*sample):
        seen.append(sample)
        return sample

    def steps(t):
        resize = t.Resize((30, 40), t.InterpolationMode.NEAREST)
        pad = t.Pad(2, {tv_tensors.Mask: 3, "others": 5})
        to_float = t.ToDtype({tv_tensors.Image: torch.float32, "others": None}, scale=True)
        before = [resize, t.ConvertBoundingBoxFormat("XYWH")]
        return t.Compose([*before, look, t.RandomApply([pad], 1), t.ToImage(), to_float])

    result = coco.open(steps(library))[0]
    assert_same(result, steps(v2)(*coco.sample(0)), types=True)
    assert_same(seen[0], seen[1], types=True)


def test_normalized_boxes_reach_a_python_step_in_pixels(coco):
    fields = ["image", md.Boxes("objects.bbox", "cxcywh", normalized=True)]
    results = [
        coco.open(T.Compose([*first, T.Pad(9)]), fields)[0][1] for first in ([], [unchanged])
    ]
    boxes = v2.Compose([v2.Pad(9), v2.ConvertBoundingBoxFormat("CXCYWH")])(
        coco.sample(0)[1]["boxes"]
    )
    assert_same(results, [boxes / torch.tensor(boxes.canvas_size[::-1] * 2)] * 2, atol=1e-5)


def test_what_a_step_adds_to_the_objects_is_dropped_and_listed_with_them(coco):
    def add_numbers(image, target):
        return image, target | {"numbers": torch.arange(len(target["boxes"]))}

    steps = [T.CenterCrop(40), add_numbers, v2.SanitizeBoundingBoxes(6)]
    ((_, batch),) = md.DataLoader(coco.open(T.Compose(steps)), 8)
    for index, numbers in enumerate(batch["numbers"]):
        whole = coco.open(steps[0])[index][1]
        assert_same({k: batch[k][index] for k in TARGET}, {k: whole[k][numbers] for k in TARGET})


def test_lists_of_the_same_struct_are_dropped_wherever_they_stand(coco):
    steps = T.Compose([T.CenterCrop(40), T.SanitizeBoundingBoxes(6)])
    fields = ["objects.id", {"pixels": "image"}, [md.Boxes("objects.bbox")], [TARGET["masks"]]]
    counts = [(len(n), len(b), len(m)) for n, _, (b,), (m,) in coco.open(steps, fields)]
    numbers, boxes, masks = zip(*counts, strict=True)
    assert numbers == boxes == masks
    assert 0 < sum(numbers) < len(coco.annotations)


def test_an_error_of_a_python_step_names_the_sample(coco):
    with pytest.raises(TypeError, match=r"0\.png.*gets the whole sample"):
        coco.open(lambda image: image)[0]


def test_a_seed_gives_the_same_batches_with_any_workers_and_after_resuming(coco):
    steps = [T.RandomPhotometricDistort(), T.RandomZoomOut(), T.RandomIoUCrop()]
    dataset = coco.open(T.Compose([*steps, T.SanitizeBoundingBoxes()]), FIELDS)

    def loader(workers):
        return md.DataLoader(
            dataset, 2, True, num_workers=workers, collate_fn=md.PadCollate(), seed=3
        )

    first, later = loader(0), loader(3)
    batches = iter(first)
    next(batches)
    later.load_state_dict(first.state_dict())
    assert_same(list(later), list(batches), atol=0)


def test_sources_of_different_forms_mix_in_c(coco, tmp_path):
    md.pack(coco.open(), tmp_path / "packed")
    target = {"boxes": md.Boxes("objects.bbox", stored_format="xywh"), "labels": "objects.category"}
    fields = ["image", target]
    sources = [coco.open(fields=fields), md.open(tmp_path / "packed", fields=fields)]
    mixture = md.mix([sources[0].select([0, 2]), sources[1]])
    loader = md.DataLoader(mixture, 10, collate_fn=md.PadCollate())
    assert "In Python" not in loader.explain()
    boxes = [each.tolist() for each in next(iter(loader))[1]["boxes"]]
    assert sorted(boxes) == sorted(mixture[i][1]["boxes"].tolist() for i in range(10))


def test_our_steps_mean_the_same_after_a_python_step(coco):
    types = T.ToDtype({md.Image: torch.float32, md.Mask: torch.int64}, scale=True)
    steps = [T.Pad(2, (9, 8, 7)), T.Pad(1, {md.Mask: 4}), T.ToImage(), types]
    assert_same(coco.open(T.Compose([unchanged, *steps]))[0], coco.open(T.Compose(steps))[0])


def test_every_image_takes_a_step_that_c_has_for_only_some(coco):
    steps = T.Compose([T.ToImage(), T.ToDtype(torch.float32), T.Normalize([0.5] * 3, [1] * 3)])
    steps = T.Compose([steps, T.RandomHorizontalFlip(1)])
    _, grey, _ = coco.open(steps, ["image", md.Image("image", "L"), TARGET])[0]
    assert_same(grey, steps(coco.sample(0)[0].convert("L")))


def test_a_list_of_images_goes_through_a_python_step_too(coco):
    table = {"file_name": ["0.png"], "more_file_names": [["0.png"] * 2], "box": [[[1, 1, 5, 5]]]}
    steps, fields = T.Compose([unchanged, T.Pad(2)]), ["image", "more", [md.Boxes("box")]]
    (((image,), (more,), _),) = md.DataLoader(
        md.open(coco.folder, steps, metadata=table, fields=fields)
    )
    assert_same(more, [image] * 2)


def test_what_a_map_has_made_something_else_is_collated_as_by_torch(coco):
    dataset = coco.open(T.Resize((9, 9)), ["image", md.Mask("masks"), TARGET["boxes"]])
    changed = dataset.map(lambda s: (s[0], {"mask": s[1].numpy()}, len(s[2])))
    expected = torch.utils.data.default_collate([changed[i] for i in range(8)])
    assert_same(next(iter(md.DataLoader(changed, 8))), expected, types=True)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("has_boxes", [False, True])
def test_pad_collates_guesses_do_not_depend_on_the_number_of_objects(count, has_boxes):
    def sample(side):
        boxes = {"boxes": torch.ones(count, 4)} if has_boxes else {}
        image, classes = torch.ones(3, side, side), torch.ones(1, side, side, dtype=torch.uint8)
        return image, image + 1, classes, {"masks": torch.ones(count, side, side), **boxes}

    first, second, classes, target = md.PadCollate(fill=7)([sample(5), sample(6)])
    assert [each[0, 0, -1, -1] for each in (first, second, classes)] == [7, 7, 255]
    assert type(target["masks"]) is list
    assert target["masks"][0][0, -1, -1] == 0
