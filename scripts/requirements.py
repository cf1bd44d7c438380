"""Prints the requirements of one group in pyproject.toml, a line each.

The group is "build", "run", an extra, or a dependency group.
"""

import sys
import tomllib
from pathlib import Path

config = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
project = config["project"]
groups = {
    "build": [*config["build-system"]["requires"], "meson", "ninja"],
    "run": [],
    **project["optional-dependencies"],
    **config["dependency-groups"],
}
name = sys.argv[1]
# torch is resolved with the rest, since torchvision accepts only one version of it.
print("\n".join(groups[name] + ([] if name in ("build", "wheel") else project["dependencies"])))
