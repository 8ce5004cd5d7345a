"""A handle on a force field. Its accessors follow the rule in `access.py`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..description import FieldDescription
from ..errors import SceneError, suggestion
from ..force_fields import Custom, ForceField
from ..sim.model import Model, limits_of
from ..sim.state import SimState
from ..sim.values import is_traced
from ..solvers.fields.model import FieldsModel
from .access import Access
from .member import Member, checked_seed


def check_field(field: Any) -> None:
    if not isinstance(field, ForceField) or not hasattr(field, "_law"):
        raise SceneError(f"Expected one of js.force_fields, such as Wind(); got {field!r}.")
    if not isinstance(field, Custom):
        return
    shapes = [(3,), (3,), (), *[(len(field.params),)] * bool(field.params)]
    examples = [jax.ShapeDtypeStruct(shape, jnp.result_type(float)) for shape in shapes]
    wanted = f"func(pos, vel, t{', params' * bool(field.params)}) must give 3 numbers, in JAX"
    try:
        result = jax.eval_shape(lambda *x: jnp.asarray(field.func(*x)), *examples)
    except Exception as error:  # the user's own code
        raise SceneError(f"{wanted}, but raised {type(error).__name__}: {error}") from error
    if result.shape != (3,):
        raise SceneError(f"{wanted}, but gave the shape {result.shape}.")


def _field_of(scene: Any, name: str) -> Any:
    return scene.get_force_field(name)


class ForceFieldHandle(Member[FieldDescription]):
    """Whether it is on is state, and its numbers are parameters."""

    def __repr__(self) -> str:
        return f"<{type(self.field).__name__} field {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _field_of, (self._world.scene, self.name)

    @property
    def field(self) -> ForceField:
        """As it was added."""
        return self.desc.field

    def _rows(self, access: Access, name: str = "") -> Any:
        return access.rows("params") if name == "params" else access.row("fields", 0)

    def get_active(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        access = self._access(envs_idx, state, model)
        return access.select(access.part.active, self._rows(access)) != 0

    def set_active(
        self,
        active: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Switch it on or off. `active` may be traced, or have a value for each environment."""
        access = self._access(envs_idx, state, model)
        value = access.value(active, (), "active", dtype=bool).astype(np.int32)
        changed = access.assigned("active", self._rows(access), value)
        return access.commit(access.part.replace(active=changed))

    def activate(self, envs_idx: Any = None, **pure: Any) -> Any:
        return self.set_active(True, envs_idx, **pure)

    def deactivate(self, envs_idx: Any = None, **pure: Any) -> Any:
        return self.set_active(False, envs_idx, **pure)

    def get_parameters(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> dict[str, Array]:
        """Its numbers by name."""
        access = self._access(envs_idx, state, model)
        return {x: access.parameter(x, self._rows(access, x)) for x in self.field._parameters}

    def set_parameters(
        self,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
        **values: Any,
    ) -> Any:
        """Change numbers such as `strength=`, for all environments or for each."""
        access, own = self._access(envs_idx, state, model), self.field._parameters
        for name, given in values.items():
            if name not in own:
                raise SceneError(f"{self!r} has no number {name!r}. {suggestion(name, own)}")
            shape = np.shape(own[name])
            limits = limits_of(FieldsModel.__dataclass_fields__[name])
            value = access.parameter_value(given, shape, name, scalar=not shape, **limits)
            if name == "direction" and not is_traced(value) and not value.any(axis=-1).all():
                raise SceneError("direction must not be zero. To stop a field, deactivate it.")
            if name == "seed":
                value = checked_seed(given)
            access.stage_parameter(name, self._rows(access, name), value, len(shape))
        return access.commit_model()
