"""How the parameters of two geoms combine, whatever the contact law."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.pytree import Struct
from ..geometry.contact import FAR
from .model import RigidModel

T = TypeVar("T")

_MIX_FRICTION: dict[str, Callable[[Array, Array], Array]] = {
    "max": jnp.maximum,
    "min": jnp.minimum,
    "geometric": lambda a, b: safe.sqrt(a * b),
}


class PairParameters(Struct):
    """One entry for each pair of geoms."""

    margin: Array  # -FAR if either is absent
    gap: Array | None
    friction: tuple[Array, ...]  # for each row of a contact after the normal
    law: Any  # what the contact law adds


def precedence(model: RigidModel) -> tuple[np.ndarray, np.ndarray]:
    """Whether the geoms of each pair are of one priority, and if not, which is of the higher."""
    a, b = model.structure.pair_table
    priority = np.array([geom.priority for geom in model.structure.geoms])
    winner: Any = np.where(priority[a] > priority[b], a, b)
    return priority[a] == priority[b], winner


def with_listed(model: RigidModel, mixed: T, listed: Callable[[Any], T]) -> T:
    """`mixed`, but for the pairs that a file lists: those are `listed(model.contact_pairs)`."""
    if model.contact_pairs is None:
        return mixed
    pair = np.array([pair for pair, _ in model.structure.listed_pairs], np.int32)
    rows = np.flatnonzero(pair >= 0)
    return jax.tree.map(
        lambda all_, own: all_.at[pair[rows]].set(own[rows]), mixed, listed(model.contact_pairs)
    )


def mix(model: RigidModel) -> PairParameters:
    structure, geoms = model.structure, model.geoms
    (a, b), (tied, winner) = structure.pair_table, precedence(model)
    borrows = np.array([geom.borrows_friction for geom in structure.geoms])

    def mixed(own: Array | None) -> Array:
        own = jnp.zeros_like(geoms.friction) if own is None else own
        both = jnp.where(
            tied, _MIX_FRICTION[structure.friction_mixing](own[a], own[b]), own[winner]
        )
        return jnp.where(borrows[a] | borrows[b], jnp.maximum(own[a], own[b]), both)

    slide, twist, roll = map(
        mixed, (geoms.friction, geoms.torsional_friction, geoms.rolling_friction)
    )
    rows = with_listed(model, (slide, slide, twist, roll, roll), lambda p: tuple(p.friction.T))
    friction = [jnp.where(structure.pair_condim > k + 1, mu, 0.0) for k, mu in enumerate(rows)]

    margin = with_listed(model, geoms.margin[a] + geoms.margin[b], lambda p: p.margin)
    if geoms.present is not None:
        margin = jnp.where((geoms.present[a] > 0) & (geoms.present[b] > 0), margin, -FAR)
    gap = None
    if geoms.gap is not None:
        gap = with_listed(model, geoms.gap[a] + geoms.gap[b], lambda p: p.gap)
    return PairParameters(margin, gap, tuple(friction[: structure.contact_rows - 1]), None)
