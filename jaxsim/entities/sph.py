"""A handle on a body of liquid."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.sph import queries
from .access import Access
from .deformable_motion import point_accessors
from .particles import Particulate


class SPHEntity(Particulate):
    """Its density and pressure are those of the last substep, whatever was set since."""

    _QUERIES: ClassVar[Any] = queries
    FRESH: ClassVar[Any] = {"pressure": 0}

    get_particles_density = point_accessors(
        "density", "its density in kg/m^3, which reads low within a kernel of the surface", ()
    )[0]

    def _rest_volumes(self, access: Access) -> Array:
        return jnp.asarray(self.desc.body.volume, access.model.dt.dtype)

    def get_particles_pressure(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The pressure at each particle, in Pa: the mean over its kernel."""
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(queries.pressures), access.rows("particles"))
