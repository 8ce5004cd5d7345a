"""All force fields together, as one solver feels them during one step."""

import dataclasses
from types import SimpleNamespace

import jax.numpy as jnp
from jax import Array

from ..core.arrays import materialize, where
from ..core.pytree import Struct, static
from ..core.vector import Vec3
from .laws import LAWS, Points
from .model import FieldsModel, FieldsState

_IDS_OF_A_SOLVER = 2**28


class Pull(Struct):
    solver: int = static()
    model: FieldsModel
    state: FieldsState
    time: Array  # at the middle of the step
    steps: Array
    dt: Array  # of the solver's substep

    def _field(self, i: int) -> SimpleNamespace:
        m = self.model
        columns = {
            f.name: getattr(m, f.name) for f in dataclasses.fields(m) if "rank" in f.metadata
        }
        params, first = columns.pop("params"), sum(m.n_params[:i])
        return SimpleNamespace(
            function=m.functions[i],
            params=[params[first : first + m.n_params[i]]] if m.n_params[i] else [],
            **{name: column[i] for name, column in columns.items() if column is not None},
        )

    def at(self, pos: Vec3, vel: Vec3, ids: Array | None = None) -> Vec3:
        """The acceleration of points. `ids` tell them apart, if they are not the whole solver."""
        ids = jnp.arange(len(pos.x), dtype=jnp.int32) if ids is None else ids
        ids += self.solver * _IDS_OF_A_SOLVER
        points, summed = Points(pos, vel, ids, self.time, self.steps, self.dt), pos * 0.0
        for i, kind in enumerate(self.model.kinds):
            summed = where(
                self.state.active[i], summed + LAWS[kind](self._field(i), points), summed
            )
        return materialize(summed)


def with_pull(gravity: Vec3, pull: Pull | None, pos: Vec3, vel: Vec3) -> Vec3:
    return gravity if pull is None else gravity + pull.at(pos, vel)
