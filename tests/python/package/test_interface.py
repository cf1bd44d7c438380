"""Programs are written against interface.txt, so a released line may only gain optional arguments.

After such an addition, rewrite the file with: python THIS_FILE
"""

import argparse
import enum
import inspect
import re
from pathlib import Path
from queue import Queue

from torch.nn import Module
from torch.utils.data import Dataset, Sampler

import minimal_dataset as md
from minimal_dataset.tools import cli

ROOT = Path(__file__).parents[3]
PINNED = Path(__file__).with_name("interface.txt")
BASES = (md.BaseDataset, Dataset, Sampler, Module, Queue, md.Error, OSError, ValueError, Warning)


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    text = str(found.replace(parameters=bare, return_annotation=found.empty))
    return re.sub(r" at 0x\w+", "", text)


def is_ours(kind):
    return kind.__module__.startswith("minimal_dataset")


def describe_class(name, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in kind)
        return
    yield from (f"{name} is a {base.__name__}" for base in BASES if base in kind.__mro__[1:])
    own = {
        key: value
        for base in filter(is_ours, reversed(kind.__mro__))
        for key, value in vars(base).items()
    }
    if "__init__" in own:
        yield name + signature(own["__init__"])
    for key, value in sorted(own.items()):
        if not key.startswith("_") and key not in ("extra_repr", "forward"):
            yield f"{name}.{key}" + (signature(value) if inspect.isfunction(value) else "")


def python_lines():
    for prefix, module in (("md", md), ("md.transforms", md.transforms)):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value):
                yield from describe_class(f"{prefix}.{name}", value)
            elif inspect.isfunction(value):
                yield f"{prefix}.{name}{signature(value)}"


def command_lines():
    actions = cli._parser()._actions
    (commands,) = [action for action in actions if isinstance(action, argparse._SubParsersAction)]
    for name, parser in commands.choices.items():
        flags = sorted(flag for action in parser._actions for flag in action.option_strings)
        yield f"minimal-dataset {name} {' '.join(flags)}"


def c_lines():
    header = (ROOT / "include/minimal_dataset.h").read_text()
    for declaration in re.findall(r"^MD_API (.*?);", header, re.MULTILINE | re.DOTALL):
        yield " ".join(declaration.split())


def interface():
    return [*python_lines(), *command_lines(), *c_lines()]


def test_names_and_signatures_are_the_pinned_ones():
    assert interface() == PINNED.read_text().splitlines()


def test_the_package_shows_nothing_else():
    for module, also in ((md, {"tools"}), (md.transforms, set())):
        assert {name for name in vars(module) if name[0] != "_"} == {*module.__all__, *also}


def test_the_manual_has_every_name():
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in md.__all__ if f"md.{name}" not in reference] == []
    transforms = (ROOT / "docs/transforms.md").read_text()
    assert [name for name in md.transforms.__all__ if f"`{name}" not in transforms] == []


if __name__ == "__main__":
    PINNED.write_text("\n".join(interface()) + "\n")
