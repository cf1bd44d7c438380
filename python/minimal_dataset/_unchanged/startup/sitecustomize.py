"""Python runs this at its start, since `minimal-dataset run` puts this folder on PYTHONPATH.

It imports neither torch nor the package, as a script may first set variables that torch reads.
"""

import functools
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any


def _take_over(loader_class: Any) -> None:
    original = loader_class.__iter__

    @functools.cache
    def chosen() -> Any:
        try:
            return importlib.import_module("minimal_dataset._unchanged.hook").iterate
        except ImportError as error:  # as in a child that is another Python
            print(f"minimal-dataset: loaders are left to torch, since {error}", file=sys.stderr)
            return original

    loader_class.__iter__ = lambda loader: chosen()(loader)


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        is_wanted = name == "torch.utils.data.dataloader"
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if is_wanted else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_prepare(module: ModuleType) -> None:
                execute(module)
                _take_over(module.DataLoader)

            spec.loader.exec_module = execute_and_prepare
        return spec


sys.meta_path.insert(0, _Finder())
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
if _hidden := importlib.machinery.PathFinder.find_spec(__name__):  # the system's own
    sys.modules[__name__] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])  # type: ignore[union-attr]
