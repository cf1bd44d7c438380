"""The extension module against its stub, and what it refuses."""

import ast
from array import array
from pathlib import Path

import pytest

from minimal_dataset import _core

STUB = Path(__file__).parents[3] / "python/minimal_dataset/_core.pyi"


def declared(body):
    names = (getattr(node, "name", None) or getattr(node, "target", None) for node in body)
    return [text for name in names if name and (text := getattr(name, "id", name))[0] != "_"]


def test_the_stub_has_the_modules_names_and_members():
    body = ast.parse(STUB.read_text()).body
    assert set(declared(body)) == {name for name in vars(_core) if name[0] != "_"}
    for node in body:
        if isinstance(node, ast.ClassDef) and node.bases:
            assert tuple(declared(node.body)) == getattr(_core, node.name)._fields
        elif isinstance(node, ast.ClassDef):
            methods = {name for name in vars(getattr(_core, node.name)) if name[0] != "_"}
            assert set(declared(node.body)) == methods


def test_numbers_come_as_a_buffer_or_a_sequence():
    for indices in (array("q", [2, ~0, 1]), [2, ~0, 1]):
        assert _core.Order(indices, length=3).draws(0, 9)[0] == [2, ~0, 1]


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"lenght": 3}, KeyError, "no member lenght"),
        ({"remainder": "keep"}, ValueError, "unknown kind: 'keep'"),
        ({"view": _core.Metrics(0)}, TypeError, "expected a minimal_dataset._core.View"),
        ({"length": "3"}, TypeError, "integer"),
        ({"history": [(1,)]}, IndexError, "out of range"),
    ],
)
def test_options_that_do_not_fit_their_struct_are_refused(options, kind, message):
    with pytest.raises(kind, match=message):
        _core.Order(**options)
