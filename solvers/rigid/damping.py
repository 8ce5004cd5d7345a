"""D, minus the derivative of the smooth forces by velocity, as each integrator takes it."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import matmul
from ..core.blocks import Blocks
from . import drag, dynamics, springs, tendons, transmissions
from .actuators import Actuation
from .kinematics import Kinematics
from .model import RigidModel
from .topology import Topology

EXPLICIT = ("symplectic", "rk4")
"""The integrators for which D is zero."""


def _in_one_branch(topology: Topology, spans: np.ndarray, slope: Array) -> Array:
    return jnp.where((spans @ ~topology.related & spans).any(axis=1), 0.0, slope)


def viscous(
    model: RigidModel, qvel: Array, paths: tendons.Paths | None, actuation: Actuation | None
) -> Blocks:
    """The symmetric part: that of the joints, and unless under "euler" of actuators and tendons.

    As in MuJoCo, one that reaches into two branches of a tree, or two trees, stays explicit.
    """
    topology, kind = model.topology, model.structure.integrator
    rows, slopes = [jnp.zeros((0, topology.n_dofs), qvel.dtype)], [qvel[:0]]
    if kind.startswith("implicit") and actuation is not None:
        rows = [actuation.moment]
        slopes = [_in_one_branch(topology, transmissions.spans(model), actuation.damping)]
    if kind.startswith("implicit") and paths is not None:
        rate, tension = matmul(paths.jacobian, qvel), partial(tendons.tension, model, paths.length)
        rows.append(paths.jacobian)
        _, slope = jax.jvp(tension, (rate,), (jnp.ones_like(rate),))
        slopes.append(_in_one_branch(topology, tendons.spans(model), slope))
    jacobian, slope = jnp.concatenate(rows), jnp.concatenate(slopes)
    shared = topology.partition.outer(jacobian, slope[:, None] * jacobian)
    return shared if kind in EXPLICIT else shared.add_diagonal(springs.joint_damping(model, qvel))


def _pattern(topology: Topology, everywhere: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which entries of dc/dv are implicit, and a pass for each column; -1 where none is needed.

    Unless `everywhere`, they are those of free bodies with no joints below. These do not interact,
    so three passes serve them all.
    """
    related = topology.related
    if everywhere:
        return related, topology.partition.place
    spins = topology.dof_is_loose & topology.dof_is_rotation
    return related & spins[None], np.where(spins, topology.dof_place - 3, -1)


def _gyroscopic(
    model: RigidModel, kinematics: Kinematics, bodies: dynamics.Bodies, qvel: Array
) -> Blocks | None:
    """Of lone free bodies under "implicitfast", and of all Coriolis forces under "implicit"."""
    topology, kind = model.topology, model.structure.integrator
    entries, passes = _pattern(topology, everywhere=kind == "implicit")
    if not entries.any():
        return None

    def bias(v: Array) -> Array:
        forces = dynamics.inertial_forces(topology, kinematics, bodies, v)
        return dynamics.to_joints(topology, kinematics, forces)

    seeds = jnp.asarray(np.arange(passes.max() + 1)[:, None] == passes[None], qvel.dtype)
    columns = jax.vmap(lambda seed: jax.jvp(bias, (qvel,), (seed,))[1])(seeds)
    return topology.partition.outer(columns, seeds).masked(entries)


def of_links(
    model: RigidModel, kinematics: Kinematics, bodies: dynamics.Bodies, qvel: Array
) -> Blocks | None:
    """The part that need not be symmetric: that of gyroscopic forces, and of the medium."""
    kind = model.structure.integrator
    if not kind.startswith("implicit"):
        return None
    spin = _gyroscopic(model, kinematics, bodies, qvel)
    if model.medium is None:
        return spin
    fluid = drag.damping(model, kinematics, qvel)
    if kind == "implicitfast":  # symmetric, but for lone free bodies
        shared = ~(model.topology.dof_is_loose[:, None] & model.topology.dof_is_loose[None])
        fluid += (fluid.transpose() + fluid * -1.0).masked(shared) * 0.5
    return fluid if spin is None else fluid + spin
