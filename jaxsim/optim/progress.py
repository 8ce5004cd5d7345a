"""Progress bars."""

import sys
from typing import Any


def bar(total: int | None, label: str, wanted: bool) -> Any:
    """It shows in a terminal or a notebook, and stays out of logs."""
    from tqdm import tqdm

    in_notebook = hasattr(getattr(sys.modules.get("IPython"), "get_ipython", bool)(), "kernel")
    shown = wanted and (in_notebook or sys.stderr.isatty())
    return tqdm(total=total, desc=label, disable=not shown, postfix="compiling")
