"""Real robot files, read from the packages that hold them. See `corpus.txt`."""

import importlib.metadata
from pathlib import Path

FOLDER = Path(__file__).parent.parent / ".venv-corpus"


def files_of(package, *suffixes):
    """By their paths in the package. There are none if it is not installed."""
    found = [
        *importlib.metadata.distributions(name=package, path=[str(FOLDER)]),
        *importlib.metadata.distributions(name=package),
    ]
    listed = found[0].files if found else []
    return {str(f): Path(f.locate()) for f in sorted(listed) if f.suffix.lower() in suffixes}
