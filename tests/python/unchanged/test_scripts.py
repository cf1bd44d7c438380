"""Real libraries' scripts train under `minimal-dataset run`, as under `python`."""

import re

import inputs
import pytest
import unchanged

from support.loading import jpeg

COUNT = 48


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("scripts")
    for number in range(COUNT):
        (root / f"images/{number % 12}").mkdir(parents=True, exist_ok=True)
        (root / f"images/{number % 12}/{number}.jpg").write_bytes(jpeg(number, (120, 90)))
    return inputs.usual_forms(root / "images", root, COUNT)


@pytest.mark.parametrize("name", unchanged.RANKS)
def test_it_trains_on_the_same_batches(folder, name):
    theirs, ours = (unchanged.run(name, folder, 4, 1, is_ours) for is_ours in (False, True))
    assert len(ours.steps) == COUNT // 4 // ours.ranks
    assert ours.each("labels") == theirs.each("labels")
    (in_c,) = re.findall(r"^  In C: +(.*)", ours.errors, re.MULTILINE)
    if name == "lightning":  # whose transforms run in C, with draws of their own
        assert in_c.startswith("read, decode, RandomResizedCrop")
    else:
        assert in_c.startswith("Pillow's work")
        assert ours.each("loss") == theirs.each("loss")
    assert "gains" not in ours.errors
