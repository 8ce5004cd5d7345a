"""The sites, tendons, activations, equalities and keyframes of a rigid entity."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..assets.rotations import multiply, to_matrix
from ..description import RigidBodies
from ..description.mechanisms import Keyframe
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.rigid import queries, readings
from ..solvers.rigid.model import RigidModel
from ..solvers.rigid.state import RigidSolverState
from ..solvers.rigid.topology import JointType
from .access import Access, Rows, shape_of
from .entity import Entity, Part, find
from .query import bound


class RigidSite(Part):
    """A named frame on a link. Its getters need the model."""

    kind = "sites"

    def get_pos(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(readings.site_poses), self._row(access))[..., :3]

    def get_quat(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(readings.site_poses), self._row(access))[..., 3:]


class RigidTendon(Part):
    """A length that depends on the joints. Its getters need the model."""

    kind = "tendons"

    def get_length(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(readings.tendon_motions), self._row(access))[..., 0]

    def get_velocity(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The rate at which it lengthens."""
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(readings.tendon_motions), self._row(access))[..., 1]


class RigidEquality(Part):
    """A weld, or a coupling of joints or of tendons, that the entity's file gives."""

    def __init__(self, entity: Any, kind: str, idx_local: int) -> None:
        self.kind = kind
        super().__init__(entity, idx_local)

    def __reduce__(self) -> tuple[Any, ...]:
        return _equality_of, (self.entity, self.entity.equalities.index(self))

    def get_active(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        access = self._access(envs_idx, state, model)
        return access.select(getattr(access.part, f"{self.kind}_active"), self._row(access)) != 0

    def set_active(
        self,
        active: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Switch it on or off. A weld pulls its links to where the file has them."""
        access, field = self._access(envs_idx, state, model), f"{self.kind}_active"
        value = access.value(active, (), "active", dtype=bool).astype(np.int32)
        new = access.assigned(field, self._row(access), value)
        return access.commit(access.part.replace(**{field: new}))


def _equality_of(entity: Any, index: int) -> Any:
    return entity.equalities[index]


def _in_world(body: RigidBodies, pos: Any, quat: Any) -> np.ndarray:
    return np.append(body.pos + to_matrix(body.quat) @ pos, multiply(body.quat, quat))


def _placed(body: RigidBodies, key: Keyframe) -> tuple[np.ndarray, np.ndarray]:
    """Its positions and velocities, with those of free joints taken into the world's frame."""
    qpos, qvel, topology = np.array(key.qpos), np.array(key.qvel), body.topology
    for joint in topology.joints_of_type(JointType.FREE):
        q, dof = topology.q_start[joint], topology.dof_start[joint]
        qpos[q : q + 7] = _in_world(body, qpos[q : q + 3], qpos[q + 3 : q + 7])
        qvel[dof : dof + 3] = to_matrix(body.quat) @ qvel[dof : dof + 3]
    return qpos, qvel


def _put_roots(
    links: tuple[int, ...], model: RigidModel, state: RigidSolverState, poses: Array
) -> RigidSolverState:
    for link, pose in zip(links, poses):
        turned = queries.turn_root(link, model, state, pose[3:])
        state = queries.move_root(link, model, turned, pose[:3])
    return state


class RigidMechanisms(Entity):
    """What an MJCF file has beside its joints."""

    @functools.cached_property
    def sites(self) -> list[RigidSite]:
        return [RigidSite(self, i) for i in range(len(self.desc.body.sites))]

    @functools.cached_property
    def tendons(self) -> list[RigidTendon]:
        return [RigidTendon(self, i) for i in range(len(self.desc.body.tendons))]

    @functools.cached_property
    def equalities(self) -> list[RigidEquality]:
        return [
            RigidEquality(self, kind, i)
            for kind in ("couplings", "tendon_couplings", "welds")
            for i in range(len(getattr(self.desc.body, kind)))
        ]

    @property
    def keyframe_names(self) -> list[str]:
        return [key.name for key in self.desc.body.keyframes]

    @property
    def n_activations(self) -> int:
        return len(self.desc.body.activations)

    def get_site(self, name: str) -> RigidSite:
        return find(self.sites, name, "site", f"entity {self.name!r}")

    def get_tendon(self, name: str) -> RigidTendon:
        return find(self.tendons, name, "tendon", f"entity {self.name!r}")

    def get_equality(self, name: str) -> RigidEquality:
        return find(self.equalities, name, "equality", f"entity {self.name!r}")

    def _activation_rows(self, access: Access, activations_idx_local: Any) -> Rows:
        if not self.n_activations:
            raise SceneError(
                f"No actuator of entity {self.name!r} has dynamics, so it has no activations. Use "
                "control_actuators, or give an actuator a dyntype in the file."
            )
        return access.rows("activations", activations_idx_local)

    def get_activations(
        self,
        activations_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """The states of the actuators that have dynamics, in the order of MuJoCo's `act`."""
        access = self._access(envs_idx, state, model)
        rows = self._activation_rows(access, activations_idx_local)
        return access.select(access.part.activation, rows)

    def set_activations(
        self,
        activation: Any,
        activations_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        rows = self._activation_rows(access, activations_idx_local)
        value = access.value(activation, shape_of(rows), "activation", scalar=True)
        new = access.assigned("activation", rows, value)
        return access.commit(access.part.replace(activation=new))

    def set_keyframe(
        self,
        name: str,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Take the positions, velocities, controls, activations and mocap poses of a <key>.

        They are placed by the morph's pose. Time is left alone. Needs the model.
        """
        body, access = self.desc.body, self._access(envs_idx, state, model)
        key = find(body.keyframes, name, "keyframe", f"entity {self.name!r}")
        qpos, qvel = _placed(body, key)
        fields = {"qpos": ("qs", qpos), "qvel": ("dofs", qvel), "ctrl": ("actuators", key.ctrl)}
        fields["activation"] = "activations", key.activation
        dtype = access.state.time.dtype
        part = access.part.replace(
            **{
                field: access.assigned(field, access.rows(kind), np.array(values, dtype))
                for field, (kind, values) in fields.items()
                if len(values)
            }
        )
        if key.mocap:
            links = tuple(access.row("links", link) for link, _, _ in key.mocap)
            poses = np.array([_in_world(body, pos, quat) for _, pos, quat in key.mocap], dtype)
            spread = jnp.broadcast_to(poses, access.state.status.shape + poses.shape)
            part = part.replace(mounts=access.compute(bound(_put_roots, links), spread).mounts)
        return access.commit(part, refresh=True)
