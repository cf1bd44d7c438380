"""`python -m minimal_dataset`: the `minimal-dataset` command."""

import sys

from minimal_dataset.tools.cli import main

sys.exit(main())
