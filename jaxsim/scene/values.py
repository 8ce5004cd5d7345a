"""Setting the arrays of a model or a state by their names."""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import SceneError, suggestion
from ..io.arrays import leaves_of
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import as_array
from ..solvers.core.pytree import with_leaves

T = TypeVar("T", Model, SimState)


def fields_of(tree: Model | SimState, entity: str | None) -> dict[str, tuple[int, Any]]:
    """By name: the place of a leaf in `tree`, and the index of the entity's rows in that leaf."""
    leaves = list(enumerate(leaves_of(tree)))
    if entity is None:
        return {f"{x.solver}.{x.field}".lstrip("."): (i, ...) for i, x in leaves if not x.rows}
    if entity not in tree.layout.by_name:
        raise SceneError(
            f"There is no entity {entity!r}. {suggestion(entity, tree.layout.by_name)}"
        )
    own = tree.layout.by_name[entity]
    return {
        x.field: (i, (..., slice(rows.start, rows.stop), *[slice(None)] * (x.rank - 1)))
        for i, x in leaves
        if x.rows and x.solver == own.solver
        for rows in [own.rows(x.rows)]
    }


def with_values(tree: T, values: Mapping[str, Any], *, entity: str | None = None) -> T:
    """A copy of a model or a state with some arrays replaced, and nothing else.

    Unlike a setter, it changes nothing that follows from them. `export_script` writes calls to it.

    Args:
        tree: A model or a state.
        values: Arrays by the names that `state_diff` reports, such as "qpos" or "links.mass". Each
            is for one environment, or has an axis of environments in front.
        entity: The name of the entity whose rows these are. None is for the fields of the whole
            scene, such as "time" and "gravity".
    """
    if not isinstance(tree, Model | SimState):
        raise SceneError(f"with_values takes a Model or a SimState, not {type(tree).__name__}.")
    fields, leaves = fields_of(tree, entity), jax.tree.leaves(tree)
    for name, given in values.items():
        if name not in fields:
            owner = "the scene" if entity is None else f"entity {entity!r}"
            raise SceneError(f"There is no field {name!r} of {owner}. {suggestion(name, fields)}")
        i, rows = fields[name]
        old: Any = jnp.asarray(leaves[i])
        rank = leaves_of(tree)[i].rank
        value = as_array(given, old.dtype, name)
        if isinstance(tree, Model) and old.ndim == rank and value.ndim == rank + 1:
            old = jnp.broadcast_to(old, (len(value), *old.shape))
        shape = np.broadcast_to(0, old.shape)[rows].shape
        if value.shape not in (shape, shape[len(shape) - rank :]):
            raise SceneError(f"{name} must have shape {shape}, but has {value.shape}.")
        leaves[i] = old.at[rows].set(value)
    return with_leaves(tree, leaves)
