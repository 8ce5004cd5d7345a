"""Reading and setting how a rigid entity stands and moves."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import indices, is_traced
from ..solvers.core.vector import Quat, Vec3
from ..solvers.rigid import coordinates, queries
from ..solvers.rigid.topology import Topology
from .access import Access, assign, shape_of
from .entity import Entity


@functools.cache
def _for_link(edit: Callable[..., Any], link: int) -> Callable[..., Any]:
    """The same object each time, so that its compilation is reused."""
    return functools.partial(edit, link)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _converted(convert: Callable[[Topology, Array], Array], topology: Topology, x: Array) -> Array:
    mapped = functools.partial(convert, topology)
    for _ in range(x.ndim - 1):
        mapped = jax.vmap(mapped)
    return mapped(x)


def _refuse_zero_quaternions(access: Access, quats: Array) -> None:
    if not access.pure and not is_traced(quats) and not np.asarray(quats).any(axis=-1).all():
        raise SceneError("A quaternion is all zeros. No rotation is (1, 0, 0, 0).")


class RigidMotion(Entity):
    """Joint positions and velocities, and the poses and velocities of links in the world."""

    def get_qpos(
        self,
        qs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """Joint positions. A free joint has position then wxyz, and a ball joint wxyz."""
        access = self._access(envs_idx, state, model)
        return access.select(access.part.qpos, access.rows("qs", qs_idx_local))

    def set_qpos(
        self,
        qpos: Any,
        qs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set joint positions, and with them the link poses. Needs the model."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("qs", qs_idx_local)
        new = access.assigned("qpos", rows, access.value(qpos, shape_of(rows), "qpos"))
        if not access.pure and not is_traced(new):
            quats = access.model.rigid.topology.quaternions[0]  # type: ignore[union-attr]
            _refuse_zero_quaternions(access, new[..., quats])
        return access.commit(access.part.replace(qpos=new), refresh=True)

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

    def _own_dofs(self, dofs_idx_local: Any) -> Any:
        n = self.desc.body.topology.n_dofs
        return range(n) if dofs_idx_local is None else indices(dofs_idx_local, n, "dofs_idx_local")

    def get_dofs_position(
        self,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """One position for each degree of freedom: `qpos`, with rotation vectors for wxyz."""
        qpos = self.get_qpos(None, envs_idx, state=state, model=model)
        position = _converted(coordinates.to_dofs, self.desc.body.topology, qpos)
        return position if dofs_idx_local is None else position[..., self._own_dofs(dofs_idx_local)]

    def set_dofs_position(
        self,
        position: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """The inverse of `get_dofs_position`. Needs the model."""
        access = self._access(envs_idx, state, model)
        topology, dofs = self.desc.body.topology, self._own_dofs(dofs_idx_local)
        value = access.value(position, shape_of(dofs), "position", scalar=True)
        old = self.get_qpos(state=access.state)
        moved = assign(_converted(coordinates.to_dofs, topology, old), dofs, value, old.ndim - 1)
        # Joints that were not named keep their bits.
        joint_of_q = np.repeat(np.arange(len(topology.joint_type)), np.diff(topology.q_start))
        named = jnp.isin(joint_of_q, jnp.asarray(topology.dof_joint)[jnp.asarray(dofs, int)])
        new = jnp.where(named, _converted(coordinates.from_dofs, topology, moved), old)
        qpos = access.assigned("qpos", access.rows("qs"), new)
        return access.commit(access.part.replace(qpos=qpos), refresh=True)

    def get_links_pos(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 3): the origin of each link."""
        access = self._access(envs_idx, state, model)
        return access.select(access.outputs.links_pos, access.rows("links", links_idx_local))

    def get_links_quat(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 4): the orientation of each link, as wxyz."""
        access = self._access(envs_idx, state, model)
        return access.select(access.outputs.links_quat, access.rows("links", links_idx_local))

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

    def get_pos(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The origin of the base link."""
        access = self._access(envs_idx, state, model)
        return access.select(access.outputs.links_pos, access.row("links", self.desc.body.base))

    def set_pos(
        self,
        pos: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Move the base link, fixed or not, and all that hangs on it. Needs the model."""
        access = self._access(envs_idx, state, model)
        move = _for_link(queries.move_root, access.row("links", self.desc.body.base))
        return access.commit(access.compute(move, access.value(pos, (3,), "pos")))

    def get_quat(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The orientation of the base link, as wxyz."""
        access = self._access(envs_idx, state, model)
        return access.select(access.outputs.links_quat, access.row("links", self.desc.body.base))

    def set_quat(
        self,
        quat: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Turn the base link about its origin. Needs the model."""
        access = self._access(envs_idx, state, model)
        turn = _for_link(queries.turn_root, access.row("links", self.desc.body.base))
        value = access.value(quat, (4,), "quat")
        _refuse_zero_quaternions(access, value)
        return access.commit(access.compute(turn, value))

    def _free_base_velocity(
        self, envs_idx: Any, state: SimState | None, model: Model | None
    ) -> Array | None:
        topology, base = self.desc.body.topology, self.desc.body.base
        if base not in topology.free_links:
            return None
        start = topology.dof_start[topology.joint_link.index(base)]
        return self.get_qvel(None, envs_idx, state=state, model=model)[..., start : start + 6]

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
