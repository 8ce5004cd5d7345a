"""The contacts of a state and their forces, for reading."""

import jax.numpy as jnp
from jax import Array

from ..core.pytree import Struct
from . import collision
from .forward import CONTACT_LAWS, Derived, forward
from .model import RigidModel
from .state import RigidSolverState


class ContactReport(Struct):
    """One row for each slot of the contact buffer. Vectors are in the world."""

    active: Array
    geoms: Array  # (slots, 2)
    point: Array  # (slots, 3) midway between the surfaces
    normal: Array  # (slots, 3) from the first geom to the second
    depth: Array  # of the overlap, m; negative within the margin
    force: Array  # (slots, 3) on the second geom, N


def report(model: RigidModel, derived: Derived, state: RigidSolverState) -> ContactReport:
    """The forces are those that a step from `state` starts with. The model must have pairs."""
    motion = forward(model, derived, state)
    shapes = collision.place_geoms(model, motion.kinematics.links)
    contacts, _ = collision.find_contacts(model, motion.kinematics, shapes)
    law = CONTACT_LAWS[model.structure.contact_model]
    term = law.penalty(model, derived.pairs, contacts, state.qvel)
    amounts = -term.gradient(term.project(motion.qacc) - term.target)
    axes = jnp.stack([axis.array() for axis in contacts.geometry.frame()])
    geoms = jnp.asarray(model.structure.pairs, jnp.int32)[contacts.pair]
    return ContactReport(
        active=contacts.distance < 0,
        geoms=geoms,
        point=contacts.geometry.point.array(),
        normal=axes[0],
        depth=-contacts.distance - model.geoms.margin[geoms].sum(axis=1),
        force=jnp.sum(amounts[:, :, None] * axes, axis=0),
    )
