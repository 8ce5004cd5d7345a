"""A handle on a body of particles."""

from typing import Any, ClassVar

import numpy as np
from jax import Array

from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.mpm import queries
from .access import Access
from .continuum import Continuum
from .particles import PinnableParticles


class MPMEntity(Continuum, PinnableParticles):
    """Its cells are its particles."""

    _QUERIES: ClassVar[Any] = queries
    FRESH: ClassVar[Any] = {"F": np.eye(3), "C": 0, "plastic": 0, "shear": 0, "pinned": 0}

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
