"""Reading and setting how a rigid entity moves."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core.vector import Quat, Vec3
from ..solvers.rigid import queries
from .access import shape_of
from .rigid_pose import BasePose, JointPositions


class LinkVelocities(BasePose):
    """The velocities of links in the world."""

    def get_links_vel(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 3): the velocity of each link's origin. Needs the model."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("links", links_idx_local)
        return access.select(access.compute(queries.link_velocities), rows)[..., :3]

    def get_links_ang(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 3): the angular velocity of each link, in world axes. Needs the model."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("links", links_idx_local)
        return access.select(access.compute(queries.link_velocities), rows)[..., 3:]

    def _free_base_velocity(
        self, envs_idx: Any, state: SimState | None, model: Model | None
    ) -> Array | None:
        topology, base = self.desc.body.topology, self.desc.body.base
        if base not in topology.free_links:
            return None
        start = topology.dof_start[topology.joint_link.index(base)]
        access = self._access(envs_idx, state, model)
        return access.select(access.part.qvel, access.rows("dofs"))[..., start : start + 6]

    def get_vel(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The velocity of the base link's origin. Needs the model, unless the base is free."""
        if (free := self._free_base_velocity(envs_idx, state, model)) is not None:
            return free[..., :3]
        return self.get_links_vel(None, envs_idx, state=state, model=model)[
            ..., self.desc.body.base, :
        ]

    def get_ang(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The base link's angular velocity in world axes. Needs the model, unless it is free."""
        if (free := self._free_base_velocity(envs_idx, state, model)) is not None:
            quat = Quat.of(self.get_quat(envs_idx, state=state, model=model))
            return quat.rotate(Vec3.of(free[..., 3:])).array()
        return self.get_links_ang(None, envs_idx, state=state, model=model)[
            ..., self.desc.body.base, :
        ]


class RigidMotion(JointPositions, LinkVelocities):
    """Joint velocities, and where the mass is."""

    def get_qvel(
        self,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """Joint velocities. A free joint has world linear, then body angular velocity."""
        access = self._access(envs_idx, state, model)
        return access.select(access.part.qvel, access.rows("dofs", dofs_idx_local))

    def set_qvel(
        self,
        qvel: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set joint velocities."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("dofs", dofs_idx_local)
        new = access.assigned("qvel", rows, access.value(qvel, shape_of(rows), "qvel", scalar=True))
        return access.commit(access.part.replace(qvel=new))

    get_dofs_velocity = get_qvel
    set_dofs_velocity = set_qvel

    def get_com(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The centre of mass of all links, in the world. Needs the model."""
        access = self._access(envs_idx, state, model)
        rows = access.select(access.compute(queries.link_centres), access.rows("links"))
        centres, masses = rows[..., :3], rows[..., 3:]
        weights = jnp.where(masses.sum(axis=-2, keepdims=True) > 0, masses, 1.0)
        return (weights * centres).sum(axis=-2) / weights.sum(axis=-2)

    def get_mass_mat(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """(dofs, dofs): the joint-space inertia, armature included. Needs the model."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("dofs")
        assert isinstance(rows, range), "all rows of an entity are one run"
        return access.select(access.compute(queries.mass_matrix), rows)[..., rows.start : rows.stop]
