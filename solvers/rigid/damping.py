"""D, minus the derivative of the smooth forces by velocity, as each integrator takes it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.blocks import Blocks
from . import dynamics
from .kinematics import Kinematics
from .model import RigidModel
from .topology import JointType, Topology


def viscous(model: RigidModel, of_actuators: Blocks) -> Blocks:
    """The symmetric part: that of the joints, and unless under "euler" of the actuators."""
    if model.structure.integrator == "euler":
        of_actuators = jax.tree.map(jnp.zeros_like, of_actuators)
    return of_actuators.add_diagonal(model.dofs.damping)


def _pattern(topology: Topology, everywhere: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which entries of dc/dv are implicit, and a pass for each column; -1 where none is needed.

    Unless `everywhere`, they are those of free bodies with no joints below. These do not interact,
    so three passes serve them all.
    """
    related = topology.moves[topology.dof_link] | topology.moves[topology.dof_link].T
    if everywhere:
        return related, topology.partition.place
    alone = (topology.dof_type == JointType.FREE) & (related.sum(axis=1) == 6)
    spins = alone & topology.dof_is_rotation
    return related & spins[None], np.where(spins, topology.dof_place - 3, -1)


def gyroscopic(
    model: RigidModel, kinematics: Kinematics, bodies: dynamics.Bodies, qvel: Array
) -> Blocks | None:
    """Of lone free bodies under "implicitfast", and of all Coriolis forces under "implicit"."""
    topology, kind = model.topology, model.structure.integrator
    entries, passes = _pattern(topology, everywhere=kind == "implicit")
    if kind == "euler" or not entries.any():
        return None

    def bias(v: Array) -> Array:
        forces = dynamics.inertial_forces(topology, kinematics, bodies, v)
        return dynamics.to_joints(topology, kinematics, forces)

    seeds = jnp.asarray(np.arange(passes.max() + 1)[:, None] == passes[None], qvel.dtype)
    columns = jax.vmap(lambda seed: jax.jvp(bias, (qvel,), (seed,))[1])(seeds)
    return topology.partition.outer(columns, seeds).masked(entries)
