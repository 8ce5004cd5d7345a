"""Particles and vertices that are held to rigid links."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.continuum.march import Attached
from ..solvers.core.vector import Pose, Vec3
from .access import Access, assign
from .deformable_motion import DeformableMotion
from .entity import Part


class Attachable(DeformableMotion):
    def _attached(self, access: Access) -> Attached:
        if access.part.attached is None:
            raise SceneError(
                f"The scene has no room to attach {self.name!r}: it touches no rigid shape but "
                "planes, or attachments are off. Give the scene a rigid entity and "
                "CouplerOptions(attachments=True)."
            )
        return access.part.attached

    def attach_particles(
        self,
        link: Any,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Tie particles or vertices to a link, where they now are. The link feels their pull.

        They touch no rigid shape but planes until they are detached.
        """
        access = self._access(envs_idx, state, model)
        if not isinstance(link, Part) or link.kind != "links" or link.entity.desc.solver != "rigid":
            raise SceneError(
                f"link takes a link of a rigid entity or a tool, such as robot.get_link(name) or "
                f"box.base_link, but got {link!r}."
            )
        if link.entity.scene is not self.scene:
            raise SceneError(f"{link!r} is of another scene. Use one from that of {self.name!r}.")
        if self.desc.is_emitter:
            raise SceneError(f"{self.name!r} uses its particles again, so they cannot be attached.")
        old, rows = self._attached(access), access.rows(self._POINTS, particles_idx_local)
        rigid, axis = link._access(None, state, model), access.state.status.ndim
        row, poses = link._row(rigid), rigid.outputs
        pose = Pose.of(
            poses.links_pos[..., row : row + 1, :], poses.links_quat[..., row : row + 1, :]
        )
        anchor = pose.inverse().apply(
            Vec3.of(jnp.take(access.part.pos, jnp.asarray(rows), axis=-2))
        )
        new = Attached(
            assign(old.link, rows, np.int32(row), axis),
            assign(old.anchor, rows, anchor.array(), axis),
        )
        pinned = access.assigned("pinned", rows, np.int32(0))
        return access.commit(access.part.replace(attached=new, pinned=pinned))

    def detach_particles(
        self,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Let go of attached particles or vertices. They keep the speed that they had."""
        access = self._access(envs_idx, state, model)
        old, rows = self._attached(access), access.rows(self._POINTS, particles_idx_local)
        new = old.replace(link=assign(old.link, rows, np.int32(-1), access.state.status.ndim))
        return access.commit(access.part.replace(attached=new))

    def get_particles_link(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The `idx` of the link that each is attached to, or -1."""
        access = self._access(envs_idx, state, model)
        return access.select(self._attached(access).link, access.rows(self._POINTS))
