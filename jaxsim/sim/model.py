"""`Model`: the structure of a scene and all its physical numbers."""

from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..solvers.core.pytree import Struct, array, declarations, static, with_leaves
from ..solvers.coupling.cover import SmokeObstacles
from ..solvers.coupling.model import CouplingModel
from ..solvers.fem.model import FEMModel
from ..solvers.fields.model import FieldsModel
from ..solvers.mpm.model import MPMModel
from ..solvers.pbd.model import PBDModel
from ..solvers.rigid.model import RigidModel
from ..solvers.smoke.model import SmokeModel
from ..solvers.sph.model import SPHModel
from .layout import Layout
from .sensors.model import SensorsModel
from .solvers import SOLVER_NAMES
from .values import as_array, is_traced, require


class Model(Struct):
    """Every leaf takes `grad` and `vmap`, and is shared or has a leading axis of environments."""

    layout: Layout = static()
    substeps: tuple[tuple[str, int], ...] = static()  # of each solver in use
    planes: tuple[tuple[str, tuple[int, ...]], ...] = static()  # the geoms that each soft one meets
    dt: Array = array(0, nonnegative=True)  # s
    gravity: Array = array(1)  # (3,) m/s^2
    rigid: RigidModel | None = None
    mpm: MPMModel | None = None
    fem: FEMModel | None = None
    pbd: PBDModel | None = None
    sph: SPHModel | None = None
    smoke: SmokeModel | None = None
    kinematic: RigidModel | None = None
    fields: FieldsModel | None = None
    sensors: SensorsModel | None = None
    coupling: CouplingModel | None = None
    smoke_obstacles: SmokeObstacles | None = None

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. `gravity` replaces any that a solver has of its own."""
        for name, shape, sign in (("dt", (), "positive"), ("gravity", (3,), "")):
            if name in changes:
                value = as_array(changes[name], self.dt.dtype, name)
                if shape not in (value.shape, value.shape[1:]):
                    raise SceneError(
                        f"{name} must have shape {shape}, or one more axis in front for "
                        f"environments, but has {value.shape}."
                    )
                require(value, name, sign=sign)
                changes[name] = jnp.asarray(value)
        for name in SOLVER_NAMES if "gravity" in changes else ():
            part = changes.get(name, getattr(self, name))
            if getattr(part, "gravity", None) is not None:
                changes[name] = part.replace(gravity=changes["gravity"])
        return super().replace(**changes)

    @cached_property
    def _batched(self) -> tuple[bool, ...]:
        """Whether each leaf has an axis of environments: its rank exceeds its declared one."""
        leaves, fields = jax.tree.leaves(self), jax.tree.leaves(declarations(self))
        return tuple(jnp.ndim(x) > field.metadata["rank"] for x, field in zip(leaves, fields))

    @property
    def _env_axes(self) -> Any:
        """`in_axes` for `jax.vmap`: 0 for the leaves that vary by environment, else None."""
        return with_leaves(self, [0 if b else None for b in self._batched])

    @cached_property
    def n_envs(self) -> int | None:
        """How many environments the leaves have, or None if all are shared."""
        sizes = {len(x) for x, batched in zip(jax.tree.leaves(self), self._batched) if batched}
        if len(sizes) > 1:
            raise SceneError(f"The model mixes parameters for {sorted(sizes)} environments.")
        return sizes.pop() if sizes else None


def limits_of(field: Any) -> dict[str, Any]:
    """The arguments of `require` for a declared field."""
    sign = "non-negative" if field.metadata["nonnegative"] else ""
    return {"sign": sign, **{name: field.metadata[name] for name in ("unbounded", "between")}}


def check_values(model: Model) -> None:
    """Refuse a model with a non-finite parameter, or a negative one where that is unphysical."""
    fields = jax.tree.leaves(declarations(model))
    for (path, leaf), field in zip(jax.tree.leaves_with_path(model), fields):
        name = f"model{jax.tree_util.keystr(path)}"
        require(leaf, name, **limits_of(field))
        if field.metadata["semidefinite"] and not is_traced(leaf):
            moments = np.linalg.eigvalsh(np.asarray(leaf, float))
            if np.any(moments[..., 0] < -1e-5 * np.abs(moments[..., -1])):
                raise SceneError(
                    f"{name} must have no negative eigenvalue, but has {moments.min():g}."
                )
