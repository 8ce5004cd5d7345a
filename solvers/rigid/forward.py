"""Forward dynamics: from a state to its acceleration."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..fields.pull import Pull
from . import collision, drives, dynamics, joint_constraints, mujoco_law, newton
from .inverse_inertia import InverseInertia, inverse_inertia
from .kinematics import Kinematics, forward_kinematics
from .model import RigidModel
from .penalties import DofRows, Penalty
from .state import RigidSolverState

MAX_ITERATIONS = 100
"""The cap on Newton iterations when none is given. Reaching this one is reported."""

TOLERANCE = {"float32": 1e-5, "float64": 1e-12}


class ContactLaw(NamedTuple):
    """A law mixes parameters for each pair of geoms, and turns contacts into a convex term."""

    derive: Callable[[RigidModel, InverseInertia, Array], Any]
    penalty: Callable[[RigidModel, Any, collision.Contacts, Array], Penalty]


CONTACT_LAWS = {"mujoco": ContactLaw(mujoco_law.derive, mujoco_law.penalty)}


class Derived(Struct):
    """What a step needs that depends on the model alone."""

    dt: Array
    gravity: Array
    joints: joint_constraints.JointResponses | None
    pairs: Any
    pull: Pull | None = None  # the step's force fields, which `derive` leaves out


class Motion(Struct):
    """The acceleration, and what the implicit integrators need to correct it."""

    qacc: Array
    status: Array
    mass: Array  # with what the unsaturated controllers add to it
    actuator_damping: Array
    kinematics: Kinematics
    bodies: dynamics.Bodies


def derive(model: RigidModel, dt: Array, gravity: Array) -> Derived:
    gravity = gravity if model.gravity is None else model.gravity
    if not model.topology.n_dofs:
        return Derived(dt, gravity, None, None)
    inverse = inverse_inertia(model)
    law = CONTACT_LAWS[model.structure.contact_model]
    pairs = law.derive(model, inverse, dt) if model.structure.pairs else None
    return Derived(dt, gravity, joint_constraints.derive(model, inverse.dofs, dt), pairs)


def _constraints(
    model: RigidModel,
    derived: Derived,
    state: RigidSolverState,
    kinematics: Kinematics,
    servos: DofRows,
) -> tuple[tuple[Penalty, ...], Array]:
    structure, status = model.structure, jnp.int32(0)
    assert derived.joints is not None, "a model with no joints is never solved"
    penalties = joint_constraints.penalties(model, derived.joints, state, servos)
    if structure.pairs or structure.watched_pairs:
        shapes = collision.place_geoms(model, kinematics.links)
    if structure.pairs:
        contacts, status = collision.find_contacts(model, kinematics, shapes)
        law = CONTACT_LAWS[structure.contact_model]
        penalties.append(law.penalty(model, derived.pairs, contacts, state.qvel))
    if structure.watched_pairs:
        status |= collision.watch(model, shapes)
    return tuple(penalties), status


def forward(model: RigidModel, derived: Derived, state: RigidSolverState) -> Motion:
    structure, topology = model.structure, model.topology
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    bodies = dynamics.place_bodies(model, kinematics)
    mass = dynamics.mass_matrix(model, kinematics, bodies)

    gravity = Vec3.of(derived.gravity)
    if derived.pull is not None:
        speeds = kinematics.velocities(topology, state.qvel).at(bodies.com)
        gravity += derived.pull.at(bodies.com + kinematics.link_origin, speeds)
    on_links = dynamics.applied_forces(bodies, gravity, state.links_wrench)
    on_links -= dynamics.inertial_forces(topology, kinematics, bodies, state.qvel)
    # RK4 wants the instantaneous acceleration, so there the controllers do not look ahead.
    lookahead = derived.dt * (0.0 if structure.integrator == "rk4" else 1.0)
    control_force, servos = drives.controllers(model, state, lookahead)
    actuators = drives.actuators(model, state)
    force = dynamics.to_joints(topology, kinematics, on_links) + drives.passive_force(model, state)
    force += control_force + actuators.force

    penalties, status = _constraints(model, derived, state, kinematics, servos)
    qacc, unfinished = newton.solve(
        newton.Problem(mass, force, penalties),
        state.qacc,
        structure.iterations or MAX_ITERATIONS,
        structure.tolerance or TOLERANCE[force.dtype.name],
    )
    if structure.iterations is None:
        status |= flag(Status.NOT_CONVERGED, unfinished > 0)
    mass = servos.add_hessian(mass, servos.project(qacc) - servos.target)
    return Motion(qacc, status, mass, actuators.damping, kinematics, bodies)
