"""Image transforms with torchvision's names, arguments and results.

Given to a dataset, they describe steps that run in C. They can also be called on a Pillow image
or a tensor, and then draw from torch's global generator.
"""

from minimal_dataset.transforms._arguments import InterpolationMode
from minimal_dataset.transforms._autoaugment import AutoAugmentPolicy
from minimal_dataset.transforms._boxes import (
    ClampBoundingBoxes,
    ConvertBoundingBoxFormat,
    RandomIoUCrop,
    SanitizeBoundingBoxes,
)
from minimal_dataset.transforms._buckets import ResizeToBucket, bucket_sizes
from minimal_dataset.transforms._conversions import (
    Normalize,
    PILToTensor,
    ToDtype,
    ToImage,
    ToTensor,
)
from minimal_dataset.transforms._effects import (
    ColorJitter,
    GaussianBlur,
    Grayscale,
    RandomErasing,
    RandomGrayscale,
    RandomPhotometricDistort,
    RandomSolarize,
)
from minimal_dataset.transforms._groups import Compose, RandomApply, RandomChoice, Views
from minimal_dataset.transforms._policies import AutoAugment, RandAugment, TrivialAugmentWide
from minimal_dataset.transforms._scales import (
    RandomResize,
    RandomShortestSize,
    RandomZoomOut,
    ScaleJitter,
)
from minimal_dataset.transforms._sizes import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
)
from minimal_dataset.transforms._warps import RandomAffine, RandomPerspective, RandomRotation

__all__ = [
    "AutoAugment",
    "AutoAugmentPolicy",
    "CenterCrop",
    "ClampBoundingBoxes",
    "ColorJitter",
    "Compose",
    "ConvertBoundingBoxFormat",
    "GaussianBlur",
    "Grayscale",
    "InterpolationMode",
    "Normalize",
    "PILToTensor",
    "Pad",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomIoUCrop",
    "RandomPerspective",
    "RandomPhotometricDistort",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomShortestSize",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "Resize",
    "ResizeToBucket",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "TrivialAugmentWide",
    "Views",
    "bucket_sizes",
]

# Pickles then hold the public names, which outlive any move between modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
