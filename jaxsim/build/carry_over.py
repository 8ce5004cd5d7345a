"""Moving states and parameters from one build of a scene into the next."""

import warnings
from collections.abc import Collection
from typing import Any, TypeVar

import jax
import numpy as np

from ..errors import JaxsimWarning
from ..sim.layout import Layout
from ..sim.model import Model
from ..sim.solvers import PARTS, row_kind
from ..sim.state import SimState
from ..solvers.core.pytree import declarations
from ..solvers.rigid.welds import FREE

T = TypeVar("T", Model, SimState)


def _new_links(old: Layout, new: Layout, names: Collection[str]) -> np.ndarray:
    """The row that each rigid link now has, or -1 if it is gone; and last, -1."""
    rows = [
        new.by_name[entity.name].rows("links")[i] if entity.name in names else -1
        for entity in old.entities
        for i in range(len(entity.rows("links")) if entity.solver == "rigid" else 0)
    ]
    return np.array([*rows, -1], np.int32)


def carry_over(
    old: T, old_default: T | None, new: T, names: Collection[str], n_envs: int | None
) -> T:
    """`new`, with the rows of the named entities taken from `old`.

    A leaf that belongs to no entity, such as time or gravity, is taken from `old` unless it still
    equals `old_default`, what the last build gave it, or is a cache.
    """
    before = dict(jax.tree.leaves_with_path(old))
    defaults = dict(jax.tree.leaves_with_path(old_default))

    def merge(path: tuple[Any, ...], fresh: Any, field: Any) -> Any:
        solver = path[0].name
        kind = row_kind(solver, path) if solver in PARTS else ""
        if path not in before or (field.metadata["role"] == "cache" and not kind):
            return fresh
        kept, rank = np.asarray(before[path]), field.metadata["rank"]
        if [key.name for key in path[1:]] == ["attached", "link"]:
            kept = _new_links(old.layout, new.layout, names)[kept]
        if [key.name for key in path[1:]] == ["dynamic_welds", "pairs"]:
            rows = _new_links(old.layout, new.layout, names)
            moved = np.where(kept < 0, kept, rows[kept.clip(-1)])
            kept = np.where(((moved < 0) & (kept >= 0)).any(-1, keepdims=True), FREE, moved)
        batch = kept.shape[: kept.ndim - rank]
        if batch not in ((), (n_envs,)):
            warnings.warn(
                f"model{jax.tree_util.keystr(path)} had values for {batch[0]} environments, which "
                "do not fit the new batch. It is back at its default; set it again.",
                JaxsimWarning,
                stacklevel=2,
            )
            return fresh
        merged = np.array(np.broadcast_to(fresh, batch + fresh.shape[fresh.ndim - rank :]))
        if kind:
            into, out_of = (np.moveaxis(x, len(batch), 0) for x in (merged, kept))
            for name in (name for name in names if new.layout.by_name[name].solver == solver):
                source, target = (x.layout.by_name[name].rows(kind) for x in (old, new))
                into[target.start : target.stop] = out_of[source.start : source.stop]
        elif kept.shape == merged.shape and not np.array_equal(kept, defaults.get(path, ())):
            merged[...] = kept
        return jax.device_put(merged)

    return jax.tree.map_with_path(merge, new, declarations(new))
