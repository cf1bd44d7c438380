"""Imports the named modules in order, and checks that all three libraries then decode alike."""

import importlib
import sys
from pathlib import Path


def main():
    for name in sys.argv[1:]:
        importlib.import_module(name)
    import torch
    from PIL import Image
    from torchvision import io
    from torchvision.transforms.functional import pil_to_tensor

    import minimal_dataset as md

    assert Path(md.__file__).with_name("licences").is_dir(), "this is not the wheel"
    picture = Image.merge("RGB", [Image.effect_noise((97, 61), 50) for _ in range(3)])
    kinds = {"a.jpg": {}, "b.jpg": {"progressive": True}, "c.png": {}, "d.webp": {}}
    for name, options in kinds.items():
        picture.save(name, **options)
        expected = pil_to_tensor(Image.open(name))
        assert torch.equal(md.open(name)[0][0], expected), name
        assert torch.equal(io.decode_image(name), expected), name


if __name__ == "__main__":
    main()
