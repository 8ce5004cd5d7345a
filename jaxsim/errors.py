"""Errors and warnings. Each message names a cause and a remedy."""

import difflib
from collections.abc import Iterable


class JaxsimError(Exception):
    """The base of all errors that jaxsim raises."""


class SceneError(JaxsimError, ValueError):
    """A bad option, value or name, or a call made at the wrong time."""


class AssetError(JaxsimError):
    """A robot or mesh file is missing or malformed, or uses a feature that is not supported."""


class SimulationError(JaxsimError):
    """A step failed in one or more environments."""


class SerializationError(JaxsimError):
    """A saved scene or state cannot be written or read."""


class JaxsimWarning(UserWarning):
    """Something will run, but probably not as meant."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    words = [repr(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return (", ".join(words[:most]) or "none") + more


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.4)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"The choices are: {listing(names)}."
