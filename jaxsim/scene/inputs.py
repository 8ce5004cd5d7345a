"""Checks on what is handed to a scene, made before anything in it changes."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..description import SceneDescription
from ..entities.world import placed, refuse_tracers
from ..errors import SceneError
from ..options import DISPLAY_GROUPS
from ..sim.model import Model, check_values
from ..sim.state import SimState, check_pair, describe_batch
from ..sim.values import as_array, require
from ..sim.values import count as count
from ..solvers.core.pytree import declarations, same_structure


def grid(n_envs: int, spacing: Any, per_row: int | None, centred: bool) -> np.ndarray:
    """(n_envs, 3): where each environment is drawn."""
    spacing = as_array(spacing, float, "env_spacing")
    if spacing.shape != (2,):
        raise SceneError(
            f"env_spacing must be two numbers, x and y, but has shape {spacing.shape}."
        )
    require(spacing, "env_spacing")
    n = max(n_envs, 1)
    per_row = math.isqrt(n - 1) + 1 if per_row is None else count(per_row, "n_envs_per_row", 1)
    row, column = np.divmod(np.arange(n), per_row)
    offsets = np.stack([row * spacing[0], column * spacing[1], np.zeros(n)], axis=1)
    return offsets - (offsets.max(axis=0) + offsets.min(axis=0)) / 2 if centred else offsets


def _leaf_difference(state: SimState, current: SimState) -> str:
    new, old = (
        [(jnp.shape(x), getattr(x, "dtype", None)) for x in jax.tree.leaves(s)]
        for s in (state, current)
    )
    if new == old:
        return ""
    if len(new) != len(old):
        return f"has {len(new)} arrays, not {len(old)}"
    names = (jax.tree_util.keystr(path)[1:] for path, _ in jax.tree.leaves_with_path(current))
    name, found, wanted = next(row for row in zip(names, new, old) if row[1] != row[2])
    return f"has {name} of shape {found[0]} and type {found[1]}, not {wanted[0]} and {wanted[1]}"


def checked_state(state: Any, current: SimState) -> SimState:
    """`state`, if it can take the place of `current`. It is copied only if it lies elsewhere."""
    if not isinstance(state, SimState):
        raise SceneError(f"Expected a SimState from get_state(), but got {type(state).__name__}.")
    if state.layout != current.layout:
        problem = current.layout.difference(state.layout)
    elif state.status.ndim > 1:
        problem = f"is a stack of states, with leading axes {state.status.shape}"
    elif state.n_envs != current.n_envs:
        problem = (
            f"has {describe_batch(state.n_envs)} (n_envs), not {describe_batch(current.n_envs)}"
        )
    elif state.time.dtype != current.time.dtype:
        problem = f"is {state.time.dtype}, not {current.time.dtype}"
    elif not (problem := _leaf_difference(state, current)):
        refuse_tracers(state)
        at_home = getattr(state.status, "sharding", None) == current.status.sharding
        return state if at_home else placed(jax.device_put(state))
    raise SceneError(f"This state does not fit the scene: it {problem}. Use one from a like scene.")


def checked_model(model: Any, current: Model, state: SimState) -> Model:
    """`model` with the dtypes of `current`, if it can take its place."""
    check_pair(model, state)
    refuse_tracers(model)
    if not same_structure(model, current):
        raise SceneError("This model has other shapes or options. Start from scene.model.")

    def fitted(path: tuple[Any, ...], new: Any, old: Any, field: Any) -> Any:
        shape = old.shape[old.ndim - field.metadata["rank"] :]
        if shape not in (np.shape(new), np.shape(new)[1:]):
            name = jax.tree_util.keystr(path)
            raise SceneError(f"model{name} must have shape {shape}, but has {np.shape(new)}.")
        exact = isinstance(new, jax.Array) and new.dtype == old.dtype and not new.weak_type
        return new if exact else jnp.asarray(np.asarray(new, old.dtype))

    result = jax.tree.map_with_path(fitted, model, current, declarations(current))
    check_values(result)
    require(result.dt, "model.dt", sign="positive")
    unchanged = all(a is b for a, b in zip(jax.tree.leaves(result), jax.tree.leaves(model)))
    return model if unchanged else result


def _unplaced(body: Any) -> dict[str, Any]:
    return {name: value for name, value in body if name not in ("pos", "quat", "points")}


def description_difference(ours: SceneDescription, theirs: SceneDescription) -> str:
    """How two scenes with the same entity names differ, or "". Places don't count."""
    found = [
        f"{type(own).__name__}({name}={getattr(other, name)!r})"
        for (group, own), (_, other) in zip(ours.options, theirs.options)
        for name, value in own
        if group not in DISPLAY_GROUPS and value != getattr(other, name)
    ]
    found += [
        f"another {a.name!r}"
        for a, b in zip(ours.entities, theirs.entities)
        if _unplaced(a.body) != _unplaced(b.body)
    ]
    return f"it has {', '.join(found[:8])}" if found else ""
