"""The layers of docs/architecture.md: each uses only those before it, and no files form a cycle."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "python/minimal_dataset"
C_LAYERS = ["base", "storage", "format", "image", "field", "order", "loader"]
# "" is the modules at the top of the package.
PYTHON_LAYERS = ["", "transforms", "_remote", "_data", "_store", "_metrics", "_loading", "tools"]

INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
# A function with a body, or a variable with a value, that other files can link to.
DEFINITION = re.compile(
    r"^(?!.*static|typedef|[A-Z\d_]+ )\w[\w *]*?\b(\w+)(?:\([^;{]*\) \{|(?:\[\w*\])* =)",
    re.MULTILINE,
)


def c_files(*folders):
    return [path for folder in folders for path in sorted((ROOT / folder).rglob("*.[ch]"))]


def c_uses(paths):
    """What each file includes or calls, whichever header declared it. x.c and x.h are one, "x"."""
    code = {path: COMMENT_OR_STRING.sub("", path.read_text()) for path in paths}
    homes = {name: path for path in paths for name in DEFINITION.findall(code[path])}
    uses = {path.with_suffix(""): set() for path in paths}
    for path in paths:
        used = {
            folder / name
            for name in INCLUDE.findall(path.read_text())
            for folder in (path.parent, ROOT / "src")
        }
        if path.suffix == ".c" or "static inline" in code[path]:
            bodies = re.sub(r"^\w[^;{}]*;", "", code[path], flags=re.MULTILINE)
            used |= {homes.get(name) for name in re.findall(r"(?<![.>\w])\w+", bodies)}
        uses[path.with_suffix("")] |= {other.with_suffix("") for other in used if other in code}
    return {unit: used - {unit} for unit, used in uses.items()}


def python_uses(package):
    """What each module imports, inside functions and for types too."""

    def module(name):
        path = package.parent / name.replace(".", "/")
        return next(
            (p for p in (path.with_suffix(".py"), path / "__init__.py") if p.exists()), None
        )

    def imports(node):
        if isinstance(node, ast.Import):
            return [module(alias.name) for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [alias.name for alias in node.names if alias.name != "_core"]
            return [module(f"{node.module}.{name}") or module(node.module) for name in names]
        return []

    return {
        path: {used for node in ast.walk(ast.parse(path.read_text())) for used in imports(node)}
        - {None}
        for path in package.rglob("*.py")
    }


def upward(uses, root, layers):
    def layer(path):
        return layers.index("/".join(path.relative_to(root).parent.parts[:1]))

    return sorted(
        f"{path.relative_to(root)} uses {used.relative_to(root)}"
        for path in uses
        for used in uses[path]
        if layer(used) > layer(path)
    )


def cycle(uses):
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return " uses ".join(f"{path.parent.name}/{path.name}" for path in error.args[1][::-1])
    return None


def test_c_calls_only_earlier_layers():
    assert upward(c_uses(c_files("src")), ROOT / "src", C_LAYERS) == []


@pytest.mark.parametrize("folder", [*(f"src/{layer}" for layer in C_LAYERS), "python/binding"])
def test_c_files_form_no_cycle(folder):
    assert cycle(c_uses(c_files(folder))) is None


def test_python_imports_only_earlier_layers():
    uses = python_uses(PACKAGE)
    del uses[PACKAGE / "__init__.py"], uses[PACKAGE / "__main__.py"]
    assert upward(uses, PACKAGE, PYTHON_LAYERS) == []


def test_python_files_form_no_cycle():
    assert cycle(python_uses(PACKAGE)) is None
