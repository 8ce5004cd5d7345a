"""A handle on cloth, a rope, a soft solid, liquid or grains."""

from typing import Any, ClassVar

import numpy as np
from jax import Array

from ..assets.tetrahedra import surface_of
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.pbd import queries
from .access import Access, shape_of
from .deformable_motion import point_accessors
from .material import HasFriction
from .particles import PinnableParticles


class PBDEntity(PinnableParticles, HasFriction):
    """A fixed particle moves straight to its target during each step."""

    _QUERIES: ClassVar[Any] = queries
    FRESH: ClassVar[Any] = {"pinned": 0}

    get_particles_target = point_accessors("target", "where it is held, if it is fixed", (3,))[0]

    def _rest_volumes(self, access: Access) -> Array:
        return access.parameter("measure", access.rows("particles"))

    @property
    def surface_triangles(self) -> np.ndarray:
        """(n, 3): the particles of each face of cloth, or of each outer face of a solid."""
        body = self.desc.body
        faces = surface_of(body.tets.array) if hasattr(body, "tets") else getattr(body, "cells", ())
        if np.shape(faces)[1:] != (3,):
            raise SceneError(f"Entity {self.name!r} has no faces. Only Cloth and Elastic have.")
        return np.asarray(faces)

    def set_particles_pos(
        self,
        values: Any,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Put particles somewhere at once. Fixed ones are then held there."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("particles", particles_idx_local)
        value = access.value(values, (*shape_of(rows), 3), "pos")
        moved = {name: access.assigned(name, rows, value) for name in ("pos", "target")}
        return access.commit(access.part.replace(**moved))

    def set_particles_active(
        self,
        values: Any,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Switch particles of liquid, or loose ones, on or off."""
        if not hasattr(self.desc.body, "spacing"):
            raise SceneError(
                f"The particles of {self.name!r} are tied together, and cannot be switched off. "
                "To hold them, use fix_particles."
            )
        return super().set_particles_active(
            values, particles_idx_local, envs_idx, state=state, model=model
        )

    def fix_particles(
        self,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        target_poss: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Hold particles at targets, by default where they are."""
        return self._pin(self._access(envs_idx, state, model), particles_idx_local, target_poss)

    def set_particles_target(
        self,
        target_poss: Any,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Move the targets of fixed particles. One that is released keeps the speed that it had."""
        access = self._access(envs_idx, state, model)
        return self._retarget(access, particles_idx_local, target_poss, "fix_particles")
