"""The layers of docs/architecture.md: each includes only those above it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
LAYERS = ["base", "storage", "format", "image", "order", "loader"]


def includes(folder):
    """(file, what it includes) for all the C under a folder."""
    found = [
        (path, name)
        for path in sorted((ROOT / folder).rglob("*.[ch]"))
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE)
    ]
    assert found
    return found


def reaches(name, layers):
    return ".." in name or name.split("/")[0] in layers


def test_every_folder_of_the_core_is_a_layer():
    assert sorted(path.name for path in (ROOT / "src").iterdir()) == sorted(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_none_below_it(layer):
    below = [*LAYERS[LAYERS.index(layer) + 1 :], "Python.h", "binding.h"]
    assert [pair for pair in includes(f"src/{layer}") if reaches(pair[1], below)] == []


@pytest.mark.parametrize("folder", ["include", "python/binding", "examples"])
def test_the_public_header_is_all_that_its_users_need(folder):
    assert [pair for pair in includes(folder) if reaches(pair[1], LAYERS)] == []
