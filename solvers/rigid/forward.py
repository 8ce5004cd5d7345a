"""Forward dynamics: from a state to its acceleration."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ..core.blocks import Blocks
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..fields.pull import Pull
from . import (
    collision,
    coulomb_law,
    damping,
    drives,
    dynamics,
    joint_constraints,
    mujoco_law,
    newton,
    pair_parameters,
)
from .contact_jacobian import jacobian
from .contact_law import Situation, Solution
from .inverse_inertia import inverse_inertia
from .kinematics import Kinematics, forward_kinematics
from .model import RigidModel
from .state import RigidSolverState

MAX_ITERATIONS = 100
"""The cap on Newton iterations when none is given. Reaching this one is reported."""

TOLERANCE = {"float32": 1e-5, "float64": 1e-12}

CONTACT_LAWS: dict[str, Any] = {"mujoco": mujoco_law, "coulomb": coulomb_law}
"""For each, a module with `derive`, `horizon` and `solve`."""


class Derived(Struct):
    """What a step needs that depends on the model alone."""

    dt: Array
    gravity: Array
    joints: joint_constraints.JointResponses | None = None
    pairs: pair_parameters.PairParameters | None = None
    mobility: Array | None = None  # of each pair, for gradients before touch
    pull: Pull | None = None  # the step's force fields, which `derive` leaves out


class Motion(Struct):
    """The acceleration, and what the integrators and the readers of contact need beside it."""

    solution: Solution
    status: Array
    mass: Blocks  # with what the unsaturated controllers add to it
    damping: Blocks  # the symmetric part
    kinematics: Kinematics
    bodies: dynamics.Bodies
    contacts: collision.Contacts | None


def derive(model: RigidModel, dt: Array, gravity: Array) -> Derived:
    derived = Derived(dt, gravity if model.gravity is None else model.gravity)
    if not model.topology.n_dofs:
        return derived
    inverse = inverse_inertia(model)
    derived = derived.replace(joints=joint_constraints.derive(model, inverse.dofs, dt))
    if not model.structure.pairs:
        return derived
    pairs, law = pair_parameters.mix(model), CONTACT_LAWS[model.structure.contact_model]
    mobility = None if model.gradient_reach is None else coulomb_law.mobility(model, inverse)
    pairs = pairs.replace(law=law.derive(model, pairs, inverse, dt))
    return derived.replace(pairs=pairs, mobility=mobility)


def budget(model: RigidModel, like: Array) -> newton.Budget:
    iterations, tolerance = model.structure.iterations, model.structure.tolerance
    return newton.Budget(iterations or MAX_ITERATIONS, tolerance or TOLERANCE[like.dtype.name])


def _with_contact(
    model: RigidModel,
    derived: Derived,
    state: RigidSolverState,
    kinematics: Kinematics,
    problem: newton.Problem,
) -> tuple[Solution, collision.Contacts | None, Array]:
    allowed, pairs = budget(model, state.qvel), derived.pairs
    if pairs is None:
        qacc, unfinished = newton.solve(problem, newton.Start(state.qacc), allowed)
        return Solution(qacc, qacc, unfinished, None, None), None, jnp.int32(0)
    law = CONTACT_LAWS[model.structure.contact_model]
    horizon = law.horizon(model, pairs, kinematics, state.qvel, derived.dt)
    shapes = collision.place_geoms(model, kinematics.links)
    contacts, status = collision.find_contacts(model, shapes, pairs.margin, horizon)
    rows = jacobian(model, kinematics, contacts, model.structure.contact_rows)
    now = Situation(state, derived.dt, derived.gravity, pairs, contacts, rows)
    return law.solve(model, problem, now, allowed), contacts, status


def forward(model: RigidModel, derived: Derived, state: RigidSolverState) -> Motion:
    structure, topology, h = model.structure, model.topology, derived.dt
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
    lookahead = h * (0.0 if structure.integrator == "rk4" else 1.0)
    control_force, servos = drives.controllers(model, state, lookahead)
    actuators = drives.actuators(model, state)
    force = dynamics.to_joints(topology, kinematics, on_links) + drives.passive_force(model, state)
    force += control_force + actuators.force

    viscous = damping.viscous(model, actuators.damping)
    if structure.is_impulsive:
        # Damping goes in before the solve. Afterwards, it would reopen what contact had stopped.
        mass += viscous * h
        if (spin := damping.gyroscopic(model, kinematics, bodies, state.qvel)) is not None:
            force -= h * (spin @ (mass + spin * h).solve(force, symmetric=False))

    assert derived.joints is not None, "a model with no joints is never solved"
    penalties = tuple(joint_constraints.penalties(model, derived.joints, state, servos))
    problem = newton.Problem(mass, force, penalties)
    solution, contacts, status = _with_contact(model, derived, state, kinematics, problem)
    if structure.iterations is None:
        status |= flag(Status.NOT_CONVERGED, solution.unfinished > 0)
    mass = servos.add_hessian(mass, servos.curvature(servos.project(solution.qacc) - servos.target))
    return Motion(solution, status, mass, viscous, kinematics, bodies, contacts)
