"""The handle on a tool: a shape that keeps the velocity it is given."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ..description import EntityDescription
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState, check_pair
from ..solvers.core.vector import Quat, Vec3
from ..solvers.rigid import tools
from .access import Access, assign
from .entity import find
from .rigid import HasVariants
from .rigid_contact import RigidContact
from .rigid_geom import RigidGeom
from .rigid_motion import LinkVelocities
from .rigid_parameters import RigidFriction
from .rigid_parts import RigidVisGeom, SolidLink
from .rigid_pose import refuse_zero_quaternions
from .world import World


class ToolGeom(RigidGeom):
    """A shape of a tool. It has no mass to keep."""

    def set_size(  # type: ignore[override]
        self,
        size: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Resize the shape about its centre."""
        return super().set_size(size, envs_idx, state=state, model=model)


def _pose(access: Access) -> tuple[Array, Quat]:
    """From `qpos`, in every environment."""
    start, qpos = access.row("qs", 0), access.part.qpos
    return qpos[..., start : start + 3], Quat.of(qpos[..., start + 3 : start + 7]).normalized()


def _drive(access: Access, vel: Array | None, spin: Array | None) -> Any:
    """Set whichever are given of the velocity in the world, and the spin in the tool's axes."""
    first, qvel = access.row("dofs", 0), access.part.qvel
    for start, value in ((first, vel), (first + 3, spin)):
        if value is not None:
            qvel = assign(qvel, range(start, start + 3), value, qvel.ndim - 1)
    return access.commit(access.part.replace(qvel=qvel))


class ToolEntity(LinkVelocities, RigidFriction, RigidContact, HasVariants):
    """It pushes, and is not pushed. `set_pos` and `set_quat` jump, and keep its velocities."""

    _turn = staticmethod(tools.turn)

    def __init__(self, world: World, desc: EntityDescription) -> None:
        super().__init__(world, desc)
        self.base_link = SolidLink(self, 0)
        self.links = [self.base_link]
        self.geoms = [ToolGeom(self, i) for i in range(len(desc.body.geoms))]
        self.vgeoms = [RigidVisGeom(self, i) for i in range(len(desc.body.vgeoms))]
        self.n_links, self.n_geoms = len(self.links), len(self.geoms)

    def get_link(self, name: str) -> SolidLink:
        return find(self.links, name, "link", f"entity {self.name!r}")

    def get_geom(self, name: str) -> ToolGeom:
        return find(self.geoms, name, "geom", f"entity {self.name!r}")

    def set_velocity(
        self,
        vel: Any = None,
        ang: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set the velocity of its origin, its angular velocity about that, or both.

        They are in world axes, and stay until they are changed.
        """
        access = self._access(envs_idx, state, model)
        if vel is None and ang is None:
            raise SceneError("Give vel=, ang= or both. To stop the tool, pass (0, 0, 0) for each.")
        linear = None if vel is None else access.value(vel, (3,), "vel")
        spin = None
        if ang is not None:
            in_world = Vec3.of(access.value(ang, (3,), "ang"))
            spin = _pose(access)[1].inverse().rotate(in_world).array()
        return _drive(access, linear, spin)

    def move_to(
        self,
        pos: Any = None,
        quat: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set the velocities with which it arrives at the end of the next step. Needs the model.

        It turns the short way round. The velocities stay, so it goes on unless it is told again.
        One that is not named is left as it is.
        """
        access = self._access(envs_idx, state, model)
        if pos is None and quat is None:
            raise SceneError("Give pos=, quat= or both, for the tool to move to.")
        check_pair(access.model, access.state)
        dt = jnp.broadcast_to(access.model.dt, access.state.status.shape)[..., None]
        here, turned = _pose(access)
        linear = None if pos is None else (access.value(pos, (3,), "pos") - here) / dt
        spin = None
        if quat is not None:
            goal = access.value(quat, (4,), "quat")
            refuse_zero_quaternions(access, goal)
            spin = (turned.inverse() @ Quat.of(goal).normalized()).log().array() / dt
        return _drive(access, linear, spin)
