"""A handle on one kind of smoke, and on the air that all kinds share."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import as_array, require
from ..solvers.smoke import queries
from ..solvers.smoke.grid import at_faces
from .access import Access
from .material import HasMaterial


class Jet(NamedTuple):
    pos: Array
    vel: Array
    rate: Array


def _reader(query: Any, meaning: str, *, own: bool) -> Any:
    def get(
        self: "SmokeEntity",
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(query), self._row(access) if own else None)

    get.__doc__ = meaning
    return get


class SmokeEntity(HasMaterial):
    """Fields are arrays over the cells, indexed by x, y and z."""

    get_com = _reader(queries.centres, "The centre of its smoke.", own=True)
    get_amount = _reader(queries.amounts, "Its density summed over the volume, m^3.", own=True)
    get_velocity = _reader(queries.velocities, "Of the air, (nx, ny, nz, 3).", own=False)
    get_divergence = _reader(queries.divergences, "Of the air, (nx, ny, nz), in 1/s.", own=False)

    def _row(self, access: Access) -> int:
        return access.row("entities", 0)

    @property
    def cell_centers(self) -> np.ndarray:
        """(nx, ny, nz, 3)."""
        self._world.require_alive()
        options = self.scene.options.smoke
        shares = (np.moveaxis(np.indices(options.shape), 0, -1) + 0.5) / options.shape
        return np.asarray(options.lower_bound + shares * -np.subtract(*options.bounds))

    def get_density(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """(nx, ny, nz)."""
        access = self._access(envs_idx, state, model)
        return access.select(access.part.density, self._row(access))

    def set_density(
        self,
        density: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """One number, or one for each cell."""
        access = self._access(envs_idx, state, model)
        require(as_array(density, float, "density"), "density", sign="non-negative")
        value = access.value(density, access.part.density.shape[-3:], "density", scalar=True)
        changed = access.assigned("density", self._row(access), value)
        return access.commit(access.part.replace(density=changed))

    def set_velocity(
        self,
        vel: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Of the air, at each cell's centre. The next step takes out any divergence."""
        access = self._access(envs_idx, state, model)
        shape = access.part.vel.shape[-3:]
        cells = access.value(vel, (*shape, 3), "vel", scalar=True)
        faces = jnp.stack([at_faces(cells[..., k], k) for k in range(3)], axis=-4)
        return access.commit(access.part.replace(vel=jnp.where(np.indices(shape), faces, 0.0)))

    def get_jet(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Jet:
        access = self._access(envs_idx, state, model)
        leaves = (getattr(access.part, f"jet_{name}") for name in Jet._fields)
        return Jet(*(access.select(leaf, self._row(access)) for leaf in leaves))

    def set_jet(
        self,
        pos: Any = None,
        vel: Any = None,
        rate: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Change the jet, which has the shape of the entity's morph. It stays as it is set.

        Args:
            pos: Of its centre.
            vel: That it gives the air, in the world.
            rate: How quickly it does so, in 1/s. With 0 it is off, as it starts unless the
                material has `jet_vel`.
        """
        access, changes = self._access(envs_idx, state, model), {}
        if rate is not None:
            require(as_array(rate, float, "rate"), "rate", sign="non-negative")
        for name, given, shape in (("pos", pos, (3,)), ("vel", vel, (3,)), ("rate", rate, ())):
            if given is not None:
                value = access.value(given, shape, name, finite=False)
                changes[f"jet_{name}"] = access.assigned(f"jet_{name}", self._row(access), value)
        return access.commit(access.part.replace(**changes))
