"""Questions about poses and motions other than the state's own, asked many at a time.

A value's leading axes broadcast against the state's, from the right. So an unbatched scene takes
(K, n) for K questions, and a batch of N takes (n,), (N, n) or (K, N, n).
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState, check_pair
from ..sim.trees import take
from ..sim.values import as_array, is_traced, require
from ..solvers.core.pytree import Struct, static
from .access import Access


@functools.cache
def bound(fn: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
    """`fn` with its first arguments. It is the same object each time, and so compiles once."""
    return functools.partial(fn, *constants)


class Given(Struct):
    """A checked value."""

    array: Array
    rank: int = static()  # for one question

    @property
    def lead(self) -> tuple[int, ...]:
        return self.array.shape[: self.array.ndim - self.rank]


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _answers(
    fn: Callable[..., Any],
    solver: str,
    lead: tuple[int, ...],
    model: Model,
    state: SimState,
    envs: Array | None,
    values: Any,
) -> Any:
    part, axes = getattr(state, solver), state.status.ndim
    if envs is not None:
        model, part = take(model, envs), jax.tree.map(lambda x: jnp.take(x, envs, axes - 1), part)

    def one(model: Model, part: Any, values: Any) -> Any:
        own = getattr(model, solver)
        return fn(own.replace(gravity=model.gravity) if own.gravity is None else own, part, *values)

    def spread(value: Given) -> Array:
        return jnp.broadcast_to(value.array, lead + value.array.shape[len(value.lead) :])

    mapped: Callable[..., Any] = one
    for depth in range(len(lead)):
        of_model = model._env_axes if axes and not depth else None
        mapped = jax.vmap(mapped, in_axes=(of_model, 0 if depth < axes else None, 0))
    return mapped(model, part, jax.tree.map(spread, values, is_leaf=lambda x: type(x) is Given))


class Query(Access):
    """One such call, on the rigid or the kinematic solver."""

    def __init__(self, entity: Any, envs_idx: Any, state: Any, model: Any) -> None:
        super().__init__(entity._world, entity.desc, envs_idx, state, model)
        check_pair(self.model, self.state)
        self.envs = self._envs(self.state.n_envs)
        own = self.state.status.shape
        self.lead = self._own_lead = own if self.envs is None else (*own[:-1], len(self.envs))

    def span(self, kind: str) -> range:
        """All the entity's rows of a kind."""
        rows = self.rows(kind)
        assert isinstance(rows, range), "all rows of an entity are one run"
        return rows

    def given(
        self, value: Any, shape: tuple[int, ...], what: str, *, scalar: bool = False
    ) -> Given:
        """A user's value for `answer`, checked."""
        array = as_array(value, self.state.time.dtype, what)
        if scalar and array.ndim == 0:
            array = (jnp if is_traced(array) else np).broadcast_to(array, shape)
        result = Given(array, len(shape))
        if array.ndim < len(shape) or array.shape[len(result.lead) :] != shape:
            raise SceneError(f"{what} must end in the shape {shape}, but has {array.shape}.")
        pairs = zip(result.lead[::-1], self.lead[::-1], range(len(self.lead)))
        if any(a not in (1, b) and (b != 1 or k < len(self._own_lead)) for a, b, k in pairs):
            raise SceneError(
                f"{what} has the leading axes {result.lead}, which do not fit {self.lead}, those "
                "of the environments and the other arguments. Put the environments last of them."
            )
        require(array, what)
        self.lead = np.broadcast_shapes(self.lead, result.lead)
        return result

    def given_qpos(self, qpos: Any, what: str) -> Given:
        """`given` for all the entity's joint positions."""
        qs = self.span("qs")
        result = self.given(qpos, (len(qs),), what)
        if not is_traced(result):
            quats = getattr(self.model, self.solver).topology.quaternions[0]
            own = quats[np.isin(quats[:, 0], qs)] - qs.start
            if not result.array[..., own].any(axis=-1).all():
                raise SceneError(
                    f"A quaternion in {what} is all zeros. No rotation is (1, 0, 0, 0)."
                )
        return result

    def answer(self, fn: Callable[..., Any], *values: Any) -> Any:
        """`fn(solver's model, solver's state, *values)` for each question.

        That model has its `gravity` filled in. Each value is a pytree of what `given` returned.
        """
        return _answers(fn, self.solver, self.lead, self.model, self.state, self.envs, values)
