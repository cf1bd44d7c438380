import re

import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.ops import box_convert
from torchvision.transforms.functional import normalize, pil_to_tensor, to_pil_image

import minimal_dataset as md
from support.profiling import Page, train

IMAGES = (torch.zeros(3, 20, 40), torch.ones(3, 50, 10))
BOXES = [torch.tensor([[4.0, 5, 14, 20], [0, 0, 40, 10]]), torch.zeros(0, 4)]


class Frames(Page):
    """For each image, the style of its frame, and of each box and keypoint in it."""

    def __init__(self, text):
        self.frames = []
        super().__init__(text)

    def handle_starttag(self, tag, attributes):
        super().handle_starttag(tag, attributes)
        kind = dict(attributes).get("class")
        style = dict(re.findall("([^:;]+):([^;]+)", dict(attributes).get("style", "")))
        if kind == "frame":
            self.frames.append({"box": [], "keypoint": [], **style})
        elif kind in ("box", "keypoint"):
            self.frames[-1][kind].append(style)

    def percents(self, kind):
        return [
            [[float(value[:-1]) for value in mark.values() if "%" in value] for mark in frame[kind]]
            for frame in self.frames
        ]


@pytest.fixture
def metrics(dataset):
    loader = md.DataLoader(dataset, 8, num_workers=2)
    train(loader, 0.003)
    return loader.metrics


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "prepare",
    [
        lambda images: images,
        lambda images: (images / 255).contiguous(memory_format=torch.channels_last),
        lambda images: normalize(images / 255, [0.4], [0.2]),
    ],
)
def test_the_sheet_shows_the_pixels(metrics, channels, prepare):
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (30, channels, 9, 14), dtype=torch.uint8, generator=generator)
    page = Page(metrics.html(prepare(images), torch.arange(100, 130)))
    assert torch.equal(torch.stack([pil_to_tensor(image) for image in page.images]), images[:24])
    assert "123" in page.texts


def test_it_has_each_part_and_needs_nothing_else(metrics):
    text = metrics.html(torch.full((1, 3, 1000, 10), float("nan")), ["<script>é\udcff\n"])
    page = Page(text)
    assert text.isascii()
    assert metrics.report().splitlines()[0] in page.texts
    assert {"Time by stage", "Staging queue", "Batch queue", "Workers"} <= set(page.texts)
    assert "<script>é\\udcff\\n" in page.texts
    assert not page.tags & {"script", "link"}
    assert page.images[0].size == (3, 256)


def test_before_a_batch_and_for_a_foreign_loader():
    loader = md.monitor([1, 2])
    assert "No batch has been delivered yet." in Page(loader.metrics.html()).texts
    train(loader)
    assert "Training waits" in Page(loader.metrics.html()).texts


def test_what_is_no_batch_of_images_is_refused(metrics):
    with pytest.raises(ValueError, match=r"not \(3, 8, 8\)"):
        metrics.html(torch.zeros(3, 8, 8))
    with pytest.raises(TypeError, match="not dict"):
        metrics.html({"image": IMAGES[0]})
    with pytest.raises(TypeError, match=r"images\[1\] must be a tensor, not Image"):
        metrics.html([IMAGES[0], Image.new("RGB", (8, 8))])


def test_images_of_unequal_sizes_are_stretched_alike_and_keep_their_aspects(metrics):
    page = Frames(metrics.html([IMAGES[0] - 1, tv_tensors.Image(torch.full((3, 1000, 10), 2.0))]))
    assert [image.getcolors() for image in page.images] == [[(800, (0,) * 3)], [(768, (255,) * 3)]]
    assert [frame["aspect-ratio"] for frame in page.frames] == ["40/20", "10/1000"]
    assert any(
        text.startswith("3 x 20–1000 x 10–40, float32, from -1 to 2.") for text in page.texts
    )


@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh"])
def test_boxes_lie_in_one_place_however_they_are_given(metrics, box_format):
    boxes = [box_convert(each, "xyxy", box_format) for each in BOXES]
    shares = [each / torch.tensor([40, 20, 40, 20]) for each in boxes]
    own = [tv_tensors.BoundingBoxes(b, format=box_format, canvas_size=(20, 40)) for b in boxes]
    for text in (
        metrics.html(IMAGES, boxes=boxes, box_format=box_format),
        metrics.html(IMAGES, boxes=shares, box_format=box_format, normalized=True),
        metrics.html(IMAGES, boxes=own),
        metrics.html(IMAGES, boxes=[each.tolist() for each in boxes], box_format=box_format),
    ):
        assert Frames(text).percents("box") == [[[10, 25, 25, 75], [0, 0, 100, 50]], []]


def test_labels_are_text_at_their_boxes(metrics):
    text = metrics.html(IMAGES, boxes=BOXES, labels=[["<script>é", 0], []])
    assert Page(text).texts[-3:-1] == ["<script>é", "0"]
    assert "script" not in Page(text).tags
    boxes = [torch.tensor([[float("nan")] * 4, [0, 0, 4, 4]]), BOXES[1]]
    page = Frames(metrics.html(IMAGES, boxes=boxes, labels=[torch.tensor([701, 702]), ()]))
    assert page.percents("box") == [[[0, 0, 10, 20]], []]
    assert {"701", "702"} & set(page.texts) == {"702"}


def test_keypoints_have_the_colour_of_their_box(metrics):
    points = torch.tensor([[[4, 5], [float("nan"), 0]], [[40, 0], [20, 10]]])
    page = Frames(metrics.html(IMAGES, boxes=BOXES, keypoints=[points, torch.tensor([[5, 5]])]))
    assert page.percents("keypoint") == [[[10, 25], [100, 0], [50, 50]], [[50, 10]]]
    first, second = (box["--tint"] for box in page.frames[0]["box"])
    assert first != second
    assert [point["--tint"] for point in page.frames[0]["keypoint"]] == [first, second, second]
    page = Frames(metrics.html(IMAGES, keypoints=[torch.tensor([[[4, 5, 2], [8, 5, 0]]])] * 2))
    assert page.percents("keypoint")[0] == [[10, 25]]


@pytest.mark.parametrize(
    "prepare",
    [
        lambda mask: mask[None],
        lambda mask: [tv_tensors.Mask(mask[None])],
        lambda mask: [mask.to(torch.uint16)],
        lambda mask: [torch.stack([mask >= number for number in (1, 2, 3)])],
    ],
)
def test_a_mask_is_tinted_by_number_and_scaled_as_pillow_scales_it(metrics, prepare):
    generator = torch.Generator().manual_seed(0)
    mask = torch.randint(4, (384, 768), dtype=torch.uint8, generator=generator)
    image, tint = Page(metrics.html(torch.zeros(1, 3, 384, 768), masks=prepare(mask))).images
    numbers = pil_to_tensor(to_pil_image(mask).resize(image.size, Image.NEAREST))[0]
    tint = pil_to_tensor(tint)
    assert torch.equal(tint[3] == 0, numbers == 0)
    assert [tint[:, numbers == number].unique(dim=1).shape[1] for number in range(4)] == [1] * 4
    assert tint.flatten(1).unique(dim=1).shape[1] == 4


def test_a_class_has_one_tint_in_all_images_and_no_instances_have_none(metrics):
    masks = [torch.full((20, 40), 7), torch.arange(50)[:, None].expand(50, 10)]
    _, first, _, second = Page(metrics.html(IMAGES, masks=masks)).images
    assert first.getpixel((0, 0)) == second.getpixel((0, 7)) != second.getpixel((0, 8))
    empty = Page(metrics.html(IMAGES[:1], masks=[torch.zeros(0, 20, 40)])).images[1]
    assert empty.getcolors() == [(800, (0, 0, 0, 0))]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"images": []}, "images is empty"),
        (
            {"images": [torch.zeros(1, 3, 8, 8)]},
            "images[0] must be of shape (3 or 1, H, W), not (1,",
        ),
        ({"images": [IMAGES[0], IMAGES[1][:1]]}, "images[1] must have the channels and dtype"),
        ({"images": None, "boxes": BOXES}, "are drawn over images"),
        ({"boxes": BOXES[:1]}, "boxes must have one entry for each of 2 images, not 1"),
        ({"masks": torch.zeros(3, 20, 40)}, "masks must have one entry for each of 2 images"),
        ({"boxes": BOXES[0]}, "boxes[0] must be of shape (N, 4), not (4,)"),
        ({"boxes": BOXES, "box_format": "yxyx"}, "box_format must be one of"),
        (
            {"boxes": BOXES, "labels": [[1], []]},
            "labels[0] must have one label for each of 2 boxes",
        ),
        ({"boxes": BOXES, "labels": ["ox", ""]}, "labels[0] must have one label"),
        ({"labels": [1, 2]}, "pass boxes=, or show them as captions="),
        ({"masks": torch.zeros(2, 20, 40)}, "masks[1] must be of shape (50, 10) or (N, 50, 10)"),
        ({"keypoints": torch.zeros(2, 1, 17, 4)}, "keypoints[0] must be of shape (N, K, 2)"),
    ],
)
def test_what_does_not_fit_the_images_is_refused(metrics, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        metrics.html(**{"images": IMAGES, **arguments})
