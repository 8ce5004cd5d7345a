"""Handles on the links, joints and visual shapes of a rigid entity."""

from __future__ import annotations

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core.vector import Quat, Vec3
from ..solvers.rigid import queries
from ..solvers.rigid.topology import JointType
from .access import Access
from .entity import Part
from .rigid_geom import RigidGeom
from .rigid_parameters import scale_mass, set_friction
from .root_link import RootLink


class KinematicJoint(Part):
    """A joint that has a position. Pass its indices to the entity's setters."""

    kind = "joints"

    @property
    def type(self) -> JointType:
        return JointType(self.desc.type)

    @property
    def n_qs(self) -> int:
        return self.type.n_qs

    @property
    def n_dofs(self) -> int:
        return self.type.n_dofs

    @property
    def link(self) -> Any:
        """The link that the joint moves."""
        return self.entity.links[self.desc.link]

    @property
    def qs_idx_local(self) -> list[int]:
        """Its entries in the entity's `qpos`."""
        start = int(self.entity.desc.body.topology.q_start[self.idx_local])
        return list(range(start, start + self.n_qs))

    @property
    def dofs_idx_local(self) -> list[int]:
        """Its entries in the entity's `qvel`."""
        start = int(self.entity.desc.body.topology.dof_start[self.idx_local])
        return list(range(start, start + self.n_dofs))

    def get_qpos(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """Its part of `qpos`."""
        access = self._access(envs_idx, state, model)
        return access.select(access.part.qpos, access.rows("qs", self.qs_idx_local))


class RigidJoint(KinematicJoint):
    """A joint. Pass its indices to the entity's setters and controllers."""

    def get_qvel(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """Its part of `qvel`."""
        access = self._access(envs_idx, state, model)
        return access.select(access.part.qvel, access.rows("dofs", self.dofs_idx_local))


class RigidVisGeom(Part):
    """A visual shape. Its `desc` has its pose on the link, its triangles and its textures."""

    kind = "vgeoms"

    @property
    def link(self) -> Any:
        return self.entity.links[self.desc.link]


class PosedLink(Part):
    """What the links of rigid entities, tools and ghosts have in common."""

    kind = "links"

    @property
    def parent(self) -> Self | None:
        body, scene = self.entity.desc.body, self.entity.scene
        if body.mount is not None and self.idx_local == body.base and scene is not None:
            return scene.get_entity(body.mount.entity).get_link(body.mount.link)
        return self.entity.links[self.desc.parent] if self.desc.parent >= 0 else None

    @property
    def vgeoms(self) -> list[RigidVisGeom]:
        return [vgeom for vgeom in self.entity.vgeoms if vgeom.desc.link == self.idx_local]

    def get_pos(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The origin, in the world."""
        access = self._access(envs_idx, state, model)
        return access.select(access.outputs.links_pos, self._row(access))

    def get_quat(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The orientation in the world, as wxyz."""
        access = self._access(envs_idx, state, model)
        return access.select(access.outputs.links_quat, self._row(access))


class KinematicLink(PosedLink):
    """A link that hangs on its parent, by joints or by none."""

    @property
    def joints(self) -> list[Any]:
        """The joints between this link and its parent; none if it is fixed to it."""
        return [joint for joint in self.entity.joints if joint.desc.link == self.idx_local]

    def get_offset(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """Where the origin is in the parent's frame, with the joints at their reference."""
        access = self._access(envs_idx, state, model)
        return access.parameter("links.pos", self._row(access))

    def set_offset(
        self,
        offset: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Move the link, and all that hangs on it, within its parent."""
        access = self._access(envs_idx, state, model)
        if self.idx_local in self.entity.desc.body.topology.free_links:
            raise SceneError(f"Link {self.name!r} is free, so it has no offset. Set its qpos.")
        value = access.parameter_value(offset, (3,), "offset", scalar=False)
        return access.set_parameter("links.pos", self._row(access), value, 1)


class SolidLink(PosedLink):
    """A link that moves and touches. A tool's has no more than this."""

    @property
    def geoms(self) -> list[RigidGeom]:
        return [geom for geom in self.entity.geoms if geom.desc.link == self.idx_local]

    def get_vel(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The velocity of the origin. Needs the model."""
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(queries.link_velocities), self._row(access))[..., :3]

    def get_ang(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The angular velocity, in world axes. Needs the model."""
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(queries.link_velocities), self._row(access))[..., 3:]

    def set_friction(
        self,
        friction: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Give all geoms of this link one friction."""
        access = self._access(envs_idx, state, model)
        geoms = access.rows("geoms", [geom.idx_local for geom in self.geoms])
        return set_friction(access, geoms, friction)


class RigidLink(KinematicLink, SolidLink, RootLink):
    """A link with a mass. Links on fixed joints are links too."""

    def get_com(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The centre of mass, in the world. Needs the model."""
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(queries.link_centres), self._row(access))[..., :3]

    def get_mass(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The mass of this link alone."""
        access = self._access(envs_idx, state, model)
        return access.parameter("links.mass", self._row(access))

    def set_mass(
        self,
        mass: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set the mass, and scale the inertia with it."""
        access = self._access(envs_idx, state, model)
        row = self._row(access)
        return scale_mass(access, range(row, row + 1), mass)

    def get_inertia(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """(3, 3): about the centre of mass, in the link's axes."""
        access = self._access(envs_idx, state, model)
        return access.parameter("links.inertia", self._row(access))

    def _in_world(self, access: Access, vector: Any, what: str, local: bool) -> Array:
        value = access.value(vector, (3,), what, finite=False)
        if local:
            quat = Quat.of(access.outputs.links_quat[..., self._row(access), :])
            value = quat.rotate(Vec3.of(value)).array()
        return value

    def _push(self, access: Access, force: Array, torque: Array) -> Any:
        wrench = jnp.concatenate([force, torque], axis=-1)
        total = access.part.links_wrench.at[..., self._row(access), :].add(wrench)
        return access.commit(access.part.replace(links_wrench=total))

    def apply_external_force(
        self,
        force: Any,
        envs_idx: Any = None,
        *,
        pos: Any = None,
        local: bool = False,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Add a force for the next step.

        Args:
            force: In world axes, or the link's if `local`.
            envs_idx: The environments to push in.
            pos: The point in the world where it acts, which needs the model. By default, the
                centre of mass.
            local: See `force`.
            state: The state to change, in place of the scene's.
            model: The model that goes with it.
        """
        access = self._access(envs_idx, state, model)
        force = self._in_world(access, force, "force", local)
        if pos is None:
            return self._push(access, force, jnp.zeros_like(force))
        centre = access.compute(queries.link_centres)[..., self._row(access), :3]
        return self._push(access, force, jnp.cross(access.value(pos, (3,), "pos") - centre, force))

    def apply_external_torque(
        self,
        torque: Any,
        envs_idx: Any = None,
        *,
        local: bool = False,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Add a torque for the next step, in world axes, or the link's if `local`."""
        access = self._access(envs_idx, state, model)
        torque = self._in_world(access, torque, "torque", local)
        return self._push(access, jnp.zeros_like(torque), torque)
