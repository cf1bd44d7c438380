"""The layers of the architecture: each uses only those before it, and no files form a cycle."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

from support.archives import make_tree

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "python/minimal_dataset"
C_LAYERS = ["base", "storage", "format", "image", "field", "order", "loader"]
# "" is the modules at the top of the package.
PYTHON_LAYERS = [
    "",
    "_deferred",
    "transforms",
    "_remote",
    "_data",
    "_store",
    "_metrics",
    "_loading",
    "_unchanged",
    "tools",
]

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


def includes(folder):
    """(file, what it includes) for all the C under a folder."""
    found = [(path, name) for path in c_files(folder) for name in INCLUDE.findall(path.read_text())]
    assert found
    return found


def reaches(name, layers):
    return ".." in name or name.split("/")[0] in layers


def test_every_folder_of_the_core_is_a_layer():
    assert sorted(path.name for path in (ROOT / "src").iterdir()) == sorted(C_LAYERS)


@pytest.mark.parametrize("layer", C_LAYERS)
def test_a_layer_includes_none_after_it(layer):
    later = [*C_LAYERS[C_LAYERS.index(layer) + 1 :], "Python.h", "binding.h"]
    assert [pair for pair in includes(f"src/{layer}") if reaches(pair[1], later)] == []


@pytest.mark.parametrize("folder", ["include", "python/binding", "examples"])
def test_the_public_header_is_all_that_its_users_need(folder):
    assert [pair for pair in includes(folder) if reaches(pair[1], C_LAYERS)] == []


def test_the_loader_leaves_images_to_their_field_decoder():
    assert [pair for pair in includes("src/loader") if reaches(pair[1], ["image"])] == []
    code = "".join(COMMENT_OR_STRING.sub("", path.read_text()) for path in c_files("src/loader"))
    assert re.findall(r"\w*(?:image|jpeg|variant)\w*", code, re.IGNORECASE) == []


def test_no_two_c_types_share_a_name():
    code = "".join(path.read_text() for path in c_files("include", "src"))
    names = re.findall(r"^(?:typedef )?(?:struct|enum|union) (md_\w+) \{", code, re.MULTILINE)
    assert len(names) > 100
    assert {name for name in names if names.count(name) > 1} == set()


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


def test_a_call_with_no_include_is_seen(tmp_path):
    files = {
        "base/a.c": "int md_a(void) {\n    return md_b(); /* md_c() */\n}\n",
        "image/b.c": "int md_b(void) {\n    return md_a();\n}\n",
        "image/c.c": "int md_c(void) {\n    return 0;\n}\n",
    }
    make_tree(tmp_path, {name: text.encode() for name, text in files.items()})
    uses = c_uses(sorted(tmp_path.rglob("*.c")))
    assert upward(uses, tmp_path, C_LAYERS) == ["base/a uses image/b"]
    assert cycle(uses) == "base/a uses image/b uses base/a"


def test_an_import_inside_a_function_is_seen(tmp_path):
    files = {"p/a.py": b"def f():\n    from p.tools import b\n", "p/tools/b.py": b"import p.a\n"}
    make_tree(tmp_path, files)
    uses = python_uses(tmp_path / "p")
    assert upward(uses, tmp_path / "p", PYTHON_LAYERS) == ["a.py uses tools/b.py"]
    assert cycle(uses)
