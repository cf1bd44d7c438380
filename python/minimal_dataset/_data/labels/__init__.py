"""Labels, stored or given with `labels=`, and the classes and the splits that they belong to."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

Label = int | float | str | None
Labels = str | os.PathLike[str] | Mapping[Any, Any] | Sequence[Any]  # or an array
