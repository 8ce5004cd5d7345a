"""Reading and setting how links and joints stand."""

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
from ..solvers.rigid import coordinates, queries
from ..solvers.rigid.topology import Topology
from .access import Access, assign, shape_of
from .entity import Entity
from .query import bound


@functools.partial(jax.jit, static_argnums=(0, 1))
def _converted(convert: Callable[[Topology, Array], Array], topology: Topology, x: Array) -> Array:
    mapped = functools.partial(convert, topology)
    for _ in range(x.ndim - 1):
        mapped = jax.vmap(mapped)
    return mapped(x)


def refuse_zero_quaternions(access: Access, quats: Array) -> None:
    if not access.pure and not is_traced(quats) and not np.asarray(quats).any(axis=-1).all():
        raise SceneError("A quaternion is all zeros. No rotation is (1, 0, 0, 0).")


class BasePose(Entity):
    """The poses of links in the world."""

    _turn = staticmethod(queries.turn_root)

    def _root(self, access: Access) -> int:
        if (mount := self.desc.body.mount) is not None:
            raise SceneError(
                f"Entity {self.name!r} is attached to {mount.entity!r}, and goes where that goes. "
                "Move that, or use base_link.set_offset."
            )
        return access.row("links", self.desc.body.base)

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
        move = bound(queries.move_root, self._root(access))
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
        turn = bound(self._turn, self._root(access))
        value = access.value(quat, (4,), "quat")
        refuse_zero_quaternions(access, value)
        return access.commit(access.compute(turn, value))


class JointPositions(BasePose):
    """Joint positions, which the poses of links follow."""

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
            quats = getattr(access.model, access.solver).topology.quaternions[0]
            refuse_zero_quaternions(access, new[..., quats])
        return access.commit(access.part.replace(qpos=new), refresh=True)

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
