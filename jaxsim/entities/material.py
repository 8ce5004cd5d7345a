"""The numbers of a material that flows or changes shape."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError, suggestion
from ..sim.model import Model, limits_of
from ..sim.solvers import SOLVERS
from ..sim.state import SimState
from ..sim.values import as_array, is_traced
from .access import Access, shape_of
from .entity import Entity


class HasMaterial(Entity):
    def _names(self) -> list[str]:
        return list(getattr(self.material, "_parameters"))  # noqa: B009

    def _rows_of(self, access: Access, name: str) -> Any:
        kind = SOLVERS[access.solver].rows[name]
        return access.row(kind, 0) if kind == "entities" else access.rows(kind)

    def get_material(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> dict[str, Array]:
        """The material's numbers by name: one for each cell, or else one for the entity."""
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
                if getattr(self.material, name, 0) is None and name in SOLVERS[access.solver].rows:
                    hint = f"Give the material {name}= when you add it; 0 will do."
                raise SceneError(f"The material of {self.name!r} has no number {name!r}. {hint}")
            rows = self._rows_of(access, name)
            shape = shape_of(rows)
            value = self._by_cell(access, value, name, *shape) if shape else value
            field = getattr(access.model, access.solver).__dataclass_fields__[name]
            value = access.parameter_value(value, shape, name, **limits_of(field))
            access.stage_parameter(name, rows, value, len(shape))
        return access.commit_model()


class HasFriction(HasMaterial):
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
