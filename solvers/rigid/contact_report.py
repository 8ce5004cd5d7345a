"""The contacts of a state and their forces, for reading."""

import jax.numpy as jnp
from jax import Array

from ..core.pytree import Struct
from ..core.vector import Vec3
from .forward import Derived, Motion


class ContactReport(Struct):
    """One row for each slot of the contact buffer. Vectors are in the world."""

    active: Array
    geoms: Array  # (slots, 2)
    point: Array  # (slots, 3) midway between the surfaces
    normal: Array  # (slots, 3) from the first geom to the second
    depth: Array  # of the overlap, m; negative across a gap
    force: Array  # (slots, 3) on the second geom, N
    torque: Array  # (slots, 3) of torsional and rolling friction on the second geom, N m


def report(derived: Derived, motion: Motion) -> ContactReport:
    """The forces are those of the step that `motion` begins. The model must have pairs."""
    pairs = derived.pairs
    contacts, amounts = motion.contacts, motion.solution.forces
    assert contacts is not None and amounts is not None and pairs is not None, "it has pairs"
    frame, rows = contacts.geometry.frame(), [*amounts, *[0 * amounts[0]] * (6 - len(amounts))]
    within = 0.0 if pairs.gap is None else pairs.gap[contacts.pair]
    active = (contacts.distance < within) | (amounts[0] > 0)

    def vectors(vector: Vec3) -> Array:
        return jnp.where(active[:, None], vector.array(), 0.0)

    return ContactReport(
        active=active,
        geoms=contacts.geoms.T,
        point=vectors(Vec3(*(jnp.mean(c, axis=0) for c in contacts.ends()))),
        normal=vectors(frame.x),
        depth=jnp.where(active, -contacts.distance - pairs.margin[contacts.pair], 0.0),
        force=vectors(frame @ Vec3(*rows[:3])),
        torque=vectors(frame @ Vec3(*rows[3:])),
    )
