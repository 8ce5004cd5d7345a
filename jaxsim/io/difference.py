"""Where two states differ."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import SceneError, listing
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import is_traced
from .arrays import Leaf, leaves_of, named
from .payloads import same_bits


class Difference(NamedTuple):
    """One field of one entity whose bits differ."""

    entity: str | None  # None for a field of the whole scene, such as time
    field: str
    max_abs: float  # infinite if only one side is NaN, or if the two cannot be compared
    count: int  # type: ignore[assignment]  # of entries that differ
    envs: tuple[int, ...] = ()  # in which they do
    note: str = ""  # how the structure differs, if it does

    def __str__(self) -> str:
        place = self.field if self.entity is None else f"{self.entity!r} {self.field}".rstrip()
        if self.note:
            return f"{place}: {self.note}"
        where = f", in environments {listing(self.envs)}" if self.envs else ""
        return f"{place}: differs by up to {self.max_abs:.3g} in {self.count} entries{where}"


class StateDiff(list[Difference]):
    """A list that is empty, and so false, when two states are equal. It prints as a report."""

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or "The states are equal."


def _compared(entity: str | None, leaf: Leaf, a: np.ndarray, b: np.ndarray) -> Difference:
    field = leaf.field if entity or not leaf.solver else f"{leaf.solver}.{leaf.field}"
    if a.shape != b.shape:
        return Difference(entity, field, np.inf, 0, note=f"has the shapes {a.shape} and {b.shape}")
    with np.errstate(invalid="ignore"):
        x, y = a.astype(float), b.astype(float)
        gap = np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0.0, np.abs(x - y))
    gap = np.where(np.isnan(gap), np.inf, gap)
    most = float(gap.max(initial=0))
    if a.dtype != b.dtype:
        note = f"is {a.dtype} and {b.dtype}, and differs by up to {most:.3g}"
        return Difference(entity, field, most, int(np.count_nonzero(gap)), note=note)
    differs = a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")
    axis = a.ndim - leaf.rank - 1
    envs = np.unique(np.nonzero(differs)[axis]).tolist() if axis >= 0 else []
    return Difference(entity, field, most, int(differs.sum()), tuple(envs))


def _differences(a: Any, b: Any) -> Iterator[Difference]:
    ours, theirs = a.layout.by_name, b.layout.by_name
    alike = [name for name in ours if name in theirs and ours[name].form == theirs[name].form]
    for name in (name for name in ours | theirs if name not in alike):
        side = "first" if name in ours else "second"
        note = (
            "has another structure" if name in ours and name in theirs else f"is only in the {side}"
        )
        yield Difference(name, "", np.inf, 0, note=note)
    if [name for name in theirs if name in alike] != alike:
        yield Difference(None, "entities", np.inf, 0, note="are in another order")
    first, second = named(a), named(b)
    for leaf in {leaf.name: leaf for leaf in leaves_of(a) + leaves_of(b)}.values():
        if leaf.name not in first or leaf.name not in second:
            if not leaf.rows:
                yield Difference(None, leaf.name, np.inf, 0, note="is in only one of them")
            continue
        x, y = first[leaf.name], second[leaf.name]
        if same_bits(x, y) and a.layout == b.layout:
            continue
        owners = [name for name in alike if ours[name].solver == leaf.solver]
        for name in owners if leaf.rows else [None]:
            p, q = (
                array if name is None else array.take(rows[name].rows(leaf.rows), -leaf.rank)
                for array, rows in ((x, ours), (y, theirs))
            )
            if not same_bits(p, q):
                yield _compared(name, leaf, p, q)


def state_diff(a: SimState | Model, b: SimState | Model) -> StateDiff:
    """Which entities and fields of two states differ, and by how much. Two models work too.

    Bits are compared, so 0.0 and -0.0 differ, by 0. Entities are matched by name.
    """
    if not isinstance(a, SimState | Model) or type(a) is not type(b):
        raise SceneError(
            f"state_diff takes two states, but got {type(a).__name__} and {type(b).__name__}."
        )
    if is_traced((a, b)):
        raise SceneError("state_diff cannot run under jit or vmap. Return the states first.")
    return StateDiff(_differences(a, b))
