"""The robot files of installed packages."""

import importlib.metadata
from pathlib import Path

from ..errors import SceneError


def require_package(name: str) -> importlib.metadata.Distribution:
    try:
        return importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        raise SceneError(f"This needs the package {name}. Run: pip install {name}") from None


def package_file(package: str, name: str) -> Path:
    for file in require_package(package).files or ():
        if file.name == name:
            return Path(str(file.locate()))
    raise SceneError(f"{package} has no file {name}. Run: pip install --upgrade {package}")
