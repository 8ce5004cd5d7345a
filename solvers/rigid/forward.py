"""Forward dynamics: from a state to its acceleration."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import matmul
from ..core.blocks import Blocks
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..fields.pull import Pull
from . import (
    actuators,
    collision,
    coulomb_law,
    damping,
    drag,
    drives,
    dynamics,
    joint_constraints,
    mujoco_law,
    newton,
    noslip,
    pair_parameters,
    penalties,
    springs,
    tendons,
    welds,
)
from .contact_jacobian import jacobian
from .contact_law import Situation, Solution
from .inverse_inertia import InverseInertia, inverse_inertia
from .kinematics import Kinematics, forward_kinematics
from .model import RigidModel
from .restitution import TOUCHING
from .sites import column
from .state import RigidSolverState
from .transmissions import Stance, Touches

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
    inverse: InverseInertia | None = None  # for welds and rated speeds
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
    actuation: actuators.Actuation | None


def _shortest(model: RigidModel, dt: Array) -> Array:
    """The step that bounds the time constants of soft constraints."""
    return dt if model.structure.safe_softness else 0 * dt


def _has_welds(model: RigidModel) -> bool:
    return model.welds is not None or model.weld_softness is not None


def derive(model: RigidModel, dt: Array, gravity: Array) -> Derived:
    derived = Derived(dt, gravity if model.gravity is None else model.gravity)
    if not model.topology.n_dofs:
        return derived
    inverse, shortest = inverse_inertia(model), _shortest(model, dt)
    derived = derived.replace(joints=joint_constraints.derive(model, inverse, shortest))
    if _has_welds(model) or model.dofs.rated_speed is not None:
        derived = derived.replace(inverse=inverse)
    if not model.structure.pairs:
        return derived
    pairs, law = pair_parameters.mix(model), CONTACT_LAWS[model.structure.contact_model]
    mobility = None if model.gradient_reach is None else coulomb_law.mobility(model, inverse)
    pairs = pairs.replace(law=law.derive(model, pairs, inverse, shortest))
    return derived.replace(pairs=pairs, mobility=mobility)


def budget(model: RigidModel, like: Array) -> newton.Budget:
    iterations, tolerance = model.structure.iterations, model.structure.tolerance
    return newton.Budget(iterations or MAX_ITERATIONS, tolerance or TOLERANCE[like.dtype.name])


def _collide(
    model: RigidModel, derived: Derived, state: RigidSolverState, kinematics: Kinematics
) -> tuple[Situation | None, Array]:
    if (pairs := derived.pairs) is None:
        return None, jnp.int32(0)
    law = CONTACT_LAWS[model.structure.contact_model]
    horizon = law.horizon(model, pairs, kinematics, state.qvel, derived.dt)
    shapes = collision.place_geoms(model, kinematics.links)
    contacts, status = collision.find_contacts(model, shapes, pairs.margin, horizon)
    rows = jacobian(model, kinematics, contacts, model.structure.contact_rows)
    return Situation(state, derived.dt, derived.gravity, pairs, contacts, rows, shapes), status


def _touches(model: RigidModel, now: Situation | None) -> Touches | None:
    structure = model.structure
    if now is None or "adhesion" not in column(structure.mechanisms.actuators, "transmission"):
        return None
    contacts, gap = now.contacts, now.pairs.gap
    reach = TOUCHING * structure.is_impulsive if gap is None else gap[contacts.pair]
    links, near = jnp.asarray(structure.geom_links)[contacts.geoms], contacts.distance < reach
    return Touches(links, contacts.filled & near, now.jacobian, structure.contact_rows)


def _from_links(
    model: RigidModel,
    derived: Derived,
    state: RigidSolverState,
    kinematics: Kinematics,
    bodies: dynamics.Bodies,
) -> Array:
    """The joint forces of gravity, fields, external forces, the medium and the links' inertia."""
    topology, gravity = model.topology, Vec3.of(derived.gravity)
    if derived.pull is not None:
        speeds = kinematics.velocities(topology, state.qvel).at(bodies.com)
        gravity += derived.pull.at(bodies.com + kinematics.link_origin, speeds)
    on_links = dynamics.applied_forces(bodies, gravity, state.links_wrench)
    on_links -= dynamics.inertial_forces(topology, kinematics, bodies, state.qvel)
    if model.medium is not None:
        on_links += drag.forces(model, kinematics, kinematics.velocities(topology, state.qvel))
    return dynamics.to_joints(topology, kinematics, on_links)


def _driven(
    model: RigidModel, lift: Array | None, actuation: actuators.Actuation | None
) -> tuple[Array | float, actuators.Actuation | None]:
    """The joint forces of actuators and `gravcomp`; and the former, where their joints respond."""
    topology, own = model.topology, np.isin(model.topology.dof_joint, model.structure.self_lifting)
    total: Any = 0.0 if actuation is None else matmul(actuation.force, actuation.moment)
    if lift is None and actuation is None:
        return 0.0, None
    lift = jnp.zeros(topology.n_dofs, model.dofs.kp.dtype) if lift is None else lift
    total, responds = drives.saturate(
        total + jnp.where(own, lift, 0.0), model.dofs.actuator_force_range
    )
    if actuation is not None:
        joint = column(model.structure.mechanisms.actuators, "joint")
        responds = responds[topology.dof_start[joint.clip(0)]] | (joint < 0)
        actuation = actuation._replace(damping=jnp.where(responds, actuation.damping, 0.0))
    return total + jnp.where(own, 0.0, lift), actuation


def _constraints(
    model: RigidModel, derived: Derived, state: RigidSolverState, stance: Stance
) -> list[penalties.DofRows | penalties.DenseRows]:
    assert derived.joints is not None, "a model with no joints is never solved"
    terms = joint_constraints.penalties(model, derived.joints, state, stance.tendons)
    inverse, h = derived.inverse, derived.dt
    if inverse is not None and model.dofs.rated_speed is not None:
        terms.append(drives.governors(model, state, h, 1 / inverse.dofs))
    if inverse is not None and _has_welds(model):
        terms.append(welds.rows(model, inverse, stance.kinematics, state, _shortest(model, h)))
    return terms


def forward(model: RigidModel, derived: Derived, state: RigidSolverState) -> Motion:
    structure, h = model.structure, derived.dt
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    bodies = dynamics.place_bodies(model, kinematics)
    mass = dynamics.mass_matrix(model, kinematics, bodies)
    now, status = _collide(model, derived, state, kinematics)
    paths = tendons.paths(model, kinematics, state.qpos)
    stance = Stance(state.qpos, kinematics, paths, _touches(model, now))

    # RK4 wants the instantaneous acceleration, so there the controllers do not look ahead.
    force, servos = drives.controllers(model, state, h * float(structure.integrator != "rk4"))
    force += _from_links(model, derived, state, kinematics, bodies)
    force += springs.force(model, state, paths)
    force -= tendons.inertial_force(model, kinematics, state.qvel, paths)
    actuation = actuators.actuate(model, state, stance, h) if len(state.ctrl) else None
    lift = dynamics.gravity_compensation(model, kinematics, bodies, derived.gravity)
    driven, actuation = _driven(model, lift, actuation)
    force += driven

    viscous = damping.viscous(model, state.qvel, paths, actuation)
    if structure.is_impulsive:
        # Damping goes in before the solve. Afterwards, it would reopen what contact had stopped.
        mass += viscous * h
        if (rest := damping.of_links(model, kinematics, bodies, state.qvel)) is not None:
            force -= h * (rest @ (mass + rest * h).solve(force, symmetric=False))

    terms = penalties.merged([servos, *_constraints(model, derived, state, stance)])
    problem, allowed = newton.Problem(mass, force, terms), budget(model, state.qvel)
    if now is None:
        qacc, unfinished = newton.solve(problem, newton.Start(state.qacc), allowed)
        solution = Solution(qacc, qacc, unfinished, None, None)
    else:
        solution = CONTACT_LAWS[structure.contact_model].solve(model, problem, now, allowed)
    if structure.noslip_iterations and derived.joints is not None:
        frictions = joint_constraints.frictions(model, derived.joints, state.qvel, paths)
        solution = noslip.refine(solution, mass, frictions, structure.noslip_iterations, allowed)
    if structure.iterations is None:
        status |= flag(Status.NOT_CONVERGED, solution.unfinished > 0)
    mass = servos.add_hessian(mass, servos.curvature(servos.project(solution.qacc) - servos.target))
    contacts = None if now is None else now.contacts
    return Motion(solution, status, mass, viscous, kinematics, bodies, contacts, actuation)
