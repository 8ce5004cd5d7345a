"""The equation of motion of some joints, M(q) a + c(q, v) = f, solved for either side.

It is that of the trees alone, with gravity and armature: no contact, limit or drive has a part.
Other joints have the state's position and velocity, and no acceleration. `model.gravity` is set.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core.linalg import solve_definite
from ..core.spatial import Spatial
from ..core.vector import Vec3
from . import dynamics, springs, tendons
from .kinematics import forward_kinematics
from .model import RigidModel
from .state import RigidSolverState


class Rows(NamedTuple):
    """The part of the solver's arrays that a call is about."""

    links: range
    qs: range
    dofs: range
    tendons: range


def _of(array: Array, rows: range) -> Array:
    return array[rows.start : rows.stop]


def _with(array: Array, rows: range, values: Array | None) -> Array:
    return array if values is None else array.at[rows.start : rows.stop].set(values)


def _at(
    rows: Rows, state: RigidSolverState, qpos: Array | None, qvel: Array | None
) -> RigidSolverState:
    return state.replace(
        qpos=_with(state.qpos, rows.qs, qpos), qvel=_with(state.qvel, rows.dofs, qvel)
    )


def _gravity(model: RigidModel) -> Vec3:
    assert model.gravity is not None, "the caller fills in the scene's"
    return Vec3.of(model.gravity)


def inverse(
    rows: Rows,
    passive: bool,
    model: RigidModel,
    state: RigidSolverState,
    qacc: Array,
    qpos: Array | None,
    qvel: Array | None,
) -> Array:
    """f by recursive Newton-Euler; if `passive`, less what springs and dampers give."""
    topology, state = model.topology, _at(rows, state, qpos, qvel)
    qacc = _with(jnp.zeros_like(state.qvel), rows.dofs, qacc)
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    bodies = dynamics.place_bodies(model, kinematics)
    speeding = kinematics.velocities(topology, qacc)
    needed = bodies.inertia @ Spatial(speeding.angular, speeding.linear - _gravity(model))
    needed += dynamics.inertial_forces(topology, kinematics, bodies, state.qvel)
    force = dynamics.to_joints(topology, kinematics, needed) + model.dofs.armature * qacc
    paths = tendons.paths(model, kinematics, state.qpos)
    force += tendons.inertial_force(model, kinematics, state.qvel, paths)
    if (rotors := tendons.inertia(model, kinematics)) is not None:
        force += rotors @ qacc
    return _of(force - springs.force(model, state, paths) if passive else force, rows.dofs)


def forward(
    rows: Rows,
    passive: bool,
    model: RigidModel,
    state: RigidSolverState,
    force: Array,
    qpos: Array | None,
    qvel: Array | None,
) -> Array:
    """a = M^-1 (f - c), which undoes `inverse`."""
    state, own = _at(rows, state, qpos, qvel), slice(rows.dofs.start, rows.dofs.stop)
    bias = inverse(rows, passive, model, state, jnp.zeros_like(force), None, None)
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    mass = dynamics.mass_matrix(model, kinematics, dynamics.place_bodies(model, kinematics))
    return solve_definite(mass.array()[own, own], force - bias)


def kinetic_energy(rows: Rows, model: RigidModel, state: RigidSolverState) -> Array:
    """Of the links, and of the rotors that armature stands for."""
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    motion = kinematics.velocities(model.topology, state.qvel)
    of_links = motion.dot(dynamics.place_bodies(model, kinematics).inertia @ motion)
    of_rotors = model.dofs.armature * state.qvel**2
    if (rotors := tendons.inertia(model, kinematics)) is not None:
        of_rotors += state.qvel * (rotors @ state.qvel)
    return (jnp.sum(_of(of_links, rows.links)) + jnp.sum(_of(of_rotors, rows.dofs))) / 2


def potential_energy(rows: Rows, model: RigidModel, state: RigidSolverState) -> Array:
    """Of gravity, from the world's origin, and of the springs in joints and tendons."""
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    centres = kinematics.links.apply(Vec3.of(model.links.com))
    total = -jnp.sum(_of(model.links.mass * centres.dot(_gravity(model)), rows.links))
    if (paths := tendons.paths(model, kinematics, state.qpos)) is not None:
        total += jnp.sum(_of(springs.tendon_energy(model, paths.length), rows.tendons))
    return total + jnp.sum(_of(springs.joint_energy(model, state.qpos), rows.dofs))
