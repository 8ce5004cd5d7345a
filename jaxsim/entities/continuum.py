"""What MPM and FEM entities share: stress, strain and muscle."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import as_array, is_traced, require
from .access import Access, shape_of
from .deformable_motion import DeformableMotion
from .material import HasFriction


def _reader(query: str, meaning: str, *, total: bool = False) -> Any:
    def get(
        self: "Continuum",
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        access = self._access(envs_idx, state, model)
        values = access.compute(getattr(self._QUERIES, query))
        own = access.select(values, access.rows(self._CELLS))
        return own.sum(axis=-1) if total else own

    get.__doc__ = meaning
    return get


class Continuum(DeformableMotion, HasFriction):
    get_stress = _reader("stresses", "The Cauchy stress of each cell, (n, 3, 3), in Pa.")
    get_deformation_gradient = _reader("deformations", "The elastic F of each cell, (n, 3, 3).")
    get_volume = _reader("volumes", "The current volume, in m^3.", total=True)
    get_elastic_energy = _reader("energies", "The stored energy, in J.", total=True)

    @property
    def n_groups(self) -> int:
        """Of muscle; 0 for a passive material."""
        return int(self.desc.body.n_groups)

    def _muscle(self, envs_idx: Any, state: SimState | None, model: Model | None) -> Access:
        if not self.n_groups:
            raise SceneError(
                f"Entity {self.name!r} has no muscle. Add it with materials."
                f"{self.desc.solver.upper()}.Muscle."
            )
        return self._access(envs_idx, state, model)

    def get_muscle(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> tuple[Array, Array]:
        """The group of each cell, and the direction of its fibres."""
        access = self._muscle(envs_idx, state, model)
        rows = access.rows(self._CELLS)
        return access.parameter("muscle_group", rows), access.parameter("muscle_direction", rows)

    def set_muscle(
        self,
        muscle_group: Any = None,
        muscle_direction: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Lay out the muscle.

        Args:
            muscle_group: For each cell, an integer below `n_groups`.
            muscle_direction: One vector, or one for each cell, in the world as the entity was
                added. Its length is ignored, except that zero makes a cell passive.
        """
        access = self._muscle(envs_idx, state, model)
        rows = access.rows(self._CELLS)
        if muscle_group is not None:
            group = access.parameter_value(muscle_group, shape_of(rows), "muscle_group")
            if not is_traced(group) and not np.isin(group, np.arange(self.n_groups)).all():
                raise SceneError(
                    f"muscle_group must be integers from 0 to {self.n_groups - 1}. For more, "
                    "raise the material's n_groups=."
                )
            access.stage_parameter("muscle_group", rows, group.astype(np.int32), 1)
        if muscle_direction is not None:
            shape, what = (*shape_of(rows), 3), "muscle_direction"
            direction = as_array(muscle_direction, access.model.dt.dtype, what)
            require(direction, what)
            direction = jnp.broadcast_to(direction, shape) if direction.shape == (3,) else direction
            direction = access.parameter_value(direction, shape, what, scalar=False)
            square = jnp.sum(direction**2, axis=-1, keepdims=True)
            unit = direction / jnp.sqrt(jnp.where(square > 0, square, 1.0))
            access.stage_parameter(what, rows, unit, 2)
        return access.commit_model()

    def get_actuation(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        access = self._muscle(envs_idx, state, model)
        return access.select(access.part.actuation, access.rows("groups"))

    def set_actuation(
        self,
        actuation: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """For each group, about the share by which a free fibre shortens. It stays set."""
        access = self._muscle(envs_idx, state, model)
        rows = access.rows("groups")
        value = access.value(actuation, shape_of(rows), "actuation", scalar=True, finite=False)
        return access.commit(
            access.part.replace(actuation=access.assigned("actuation", rows, value))
        )
