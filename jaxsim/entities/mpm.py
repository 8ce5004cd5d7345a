"""A handle on a body of particles."""

from typing import Any, ClassVar

import numpy as np
from jax import Array

from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.mpm import queries
from .access import Access
from .deformable_material import DeformableMaterial
from .deformable_motion import point_accessors


class MPMEntity(DeformableMaterial):
    """A particle that is not active stays as it is, and has no effect on the others."""

    _POINTS = _CELLS = "particles"
    _QUERIES: ClassVar[Any] = queries

    get_particles_active, set_particles_active = point_accessors(
        "active", "whether it is switched on", (), bool
    )
    get_particles_pinned = point_accessors("pinned", "whether it is pinned", (), bool)[0]

    def _rest_volumes(self, access: Access) -> Array:
        return access.parameter("volume", access.rows("particles"))

    def fix_particles(
        self,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Stop particles, and pin them. Given a velocity later, they keep it whatever pulls."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("particles", particles_idx_local)
        pinned, vel = access.assigned("pinned", rows, np.int32(1)), access.assigned("vel", rows, 0)
        return access.commit(access.part.replace(pinned=pinned, vel=vel))

    def release_particles(
        self,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        rows = access.rows("particles", particles_idx_local)
        return access.commit(
            access.part.replace(pinned=access.assigned("pinned", rows, np.int32(0)))
        )
