"""The material of a deformable entity, and its muscles."""

import abc
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError, suggestion
from ..sim.model import Model, limits_of
from ..sim.state import SimState
from ..sim.values import as_array, is_traced, require
from .access import Access, shape_of
from .deformable_motion import DeformableMotion


class DeformableMaterial(DeformableMotion):
    def _names(self) -> list[str]:
        return list(getattr(self.material, "parameters"))  # noqa: B009

    def _rows_of(self, access: Access, name: str) -> Any:
        return access.row("entities", 0) if name == "friction" else access.rows(self._CELLS)

    def get_material(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> dict[str, Array]:
        """The material's numbers by name: one for each cell, and a single `friction`."""
        access = self._access(envs_idx, state, model)
        return {name: access.parameter(name, self._rows_of(access, name)) for name in self._names()}

    def _by_cell(self, access: Access, value: Any, name: str, count: int) -> Any:
        """Widen one number for each environment to one for each of its cells."""
        value = as_array(value, access.model.dt.dtype, name)
        by_env = value.ndim == 1 and len(value) != count and len(value) == access.n_chosen_envs
        if by_env or (value.ndim == 2 and value.shape[1] == 1):
            return (jnp if is_traced(value) else np).repeat(value.reshape(-1, 1), count, axis=1)
        return value

    def set_material(
        self,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
        **values: Any,
    ) -> Any:
        """Change numbers of the material, such as `E=`. All are set, or none.

        Each is one number, one for each cell, or has shape (n_envs, 1) or (n_envs, cells). One for
        each environment may leave out its last axis, unless there are as many cells.
        """
        access = self._access(envs_idx, state, model)
        for name, value in values.items():
            if name not in self._names():
                hint = suggestion(name, self._names())
                if name == "damping" and access.solver == "fem":
                    hint = "Give the material damping= when you add it; 0 will do."
                raise SceneError(f"The material of {self.name!r} has no number {name!r}. {hint}")
            rows = self._rows_of(access, name)
            shape = shape_of(rows)
            value = self._by_cell(access, value, name, *shape) if shape else value
            field = getattr(access.model, access.solver).__dataclass_fields__[name]
            value = access.parameter_value(value, shape, name, **limits_of(field))
            access.stage_parameter(name, rows, value, len(shape))
        return access.commit_model()

    def get_friction(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        return self.get_material(envs_idx, state=state, model=model)["friction"]

    def set_friction(
        self,
        friction: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        return self.set_material(envs_idx, state=state, model=model, friction=friction)

    @abc.abstractmethod
    def _rest_volumes(self, access: Access) -> Array: ...

    def get_mass(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """In kg. It is a parameter, so it counts particles that are switched off."""
        access = self._access(envs_idx, state, model)
        rho, volumes = access.parameter("rho", access.rows(self._CELLS)), self._rest_volumes(access)
        return jnp.sum(jnp.multiply(*jnp.broadcast_arrays(rho, volumes)), axis=-1)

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
