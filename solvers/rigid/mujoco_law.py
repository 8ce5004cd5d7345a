"""The "mujoco" contact law: soft contact with a convex friction cone."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import matmul, take, where
from ..core.pytree import Struct
from . import softness
from .collision import Contacts
from .inverse_inertia import InverseInertia
from .model import RigidModel
from .penalties import EllipticCones, Penalty, PyramidalCones
from .softness import Response

_MIX_FRICTION: dict[str, Callable[[Array, Array], Array]] = {
    "max": jnp.maximum,
    "min": jnp.minimum,
    "geometric": lambda a, b: safe.sqrt(a * b),
}
_MIX_SOFTNESS = {"average": softness.average, "series": softness.series}


class PairParameters(Struct):
    """One entry for each pair of geoms."""

    friction: Array
    response: Response


def derive(model: RigidModel, inverse: InverseInertia, dt: Array) -> PairParameters:
    """Mix the parameters of the two geoms of each pair."""
    structure, geoms = model.structure, model.geoms
    a, b = np.array(structure.pairs).T
    priority, frictional, borrows, link = (
        np.array([getattr(geom, name) for geom in structure.geoms])
        for name in ("priority", "frictional", "borrows_friction", "link")
    )
    tied = priority[a] == priority[b]
    winner: Any = np.where(priority[a] > priority[b], a, b)

    def soft(index: np.ndarray) -> softness.Softness:
        return jax.tree.map(lambda rows: rows[index], geoms.softness)

    mixed = _MIX_SOFTNESS[structure.softness_mixing](soft(a), soft(b))
    frictions = geoms.friction[a], geoms.friction[b]
    friction = jnp.where(
        tied, _MIX_FRICTION[structure.friction_mixing](*frictions), geoms.friction[winner]
    )
    friction = jnp.where(borrows[a] | borrows[b], jnp.maximum(*frictions), friction)
    rough = np.where(tied, frictional[a] | frictional[b], frictional[winner])
    friction = jnp.where(rough, friction, 0.0)

    # MuJoCo's compliance vanishes for a wheel on a fixed axle, and for a pyramid with no friction.
    # These floors keep the Hessian within what the precision can factorise.
    least = safe.eps(friction) ** 0.5
    by_turning = inverse.angular[link] * jnp.max(geoms.size, axis=1) ** 2
    by_geom = jnp.maximum(inverse.linear[link], least * by_turning)
    compliance = by_geom[a] + by_geom[b]
    if structure.cone == "pyramidal":
        square = jnp.maximum(friction**2, least)
        # Without friction the four edges coincide, and share the weight of one row.
        compliance *= jnp.where(rough, 2 * square * (1 + friction**2) / model.impratio, 4.0)
    chosen = where(tied[:, None], mixed, soft(winner))
    return PairParameters(friction, softness.response(chosen, compliance, dt))


def penalty(model: RigidModel, pairs: PairParameters, contacts: Contacts, qvel: Array) -> Penalty:
    own = take(pairs, contacts.pair)
    active = contacts.distance < 0
    normal, *tangents = matmul(contacts.jacobian, qvel).reshape(3, -1)
    target, weight = own.response.at(jnp.where(active, contacts.distance, 0.0), normal)
    targets = jnp.stack([target, *(-own.response.damping * slip for slip in tangents)])
    terms = (targets, contacts.jacobian, jnp.where(active, weight, 0.0), own.friction)
    if model.structure.cone == "pyramidal":
        return PyramidalCones(*terms)
    return EllipticCones(*terms, model.impratio)
