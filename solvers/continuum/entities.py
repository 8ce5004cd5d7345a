"""Several entities in one solver's arrays. Indices in a model count within their entity."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.vector import Vec3
from .elasticity import Fibres


def spread(values: Array | np.ndarray, counts: Sequence[int]) -> Array:
    """One value for each entity, repeated for each of its rows."""
    values = jnp.asarray(values)
    return jnp.concatenate([jnp.broadcast_to(values[i], (n,)) for i, n in enumerate(counts)])


def first_rows(sizes: Sequence[int], counts: Sequence[int]) -> Array:
    """For each of `counts` rows, where its entity's `sizes` rows of another kind begin."""
    return spread(np.cumsum([0, *sizes[:-1]], dtype=np.int32), counts)


def fibres_of(model: Any, counts: Sequence[int], actuation: Array) -> Fibres | None:
    """The muscle of an MPM or FEM model, whose entities have `counts` particles or elements."""
    if model.muscle_direction is None:
        return None
    group = model.muscle_group + first_rows(model.structure.n_groups, counts)
    return Fibres(Vec3.of(model.muscle_direction), model.E * actuation.at[group].get(mode="clip"))
