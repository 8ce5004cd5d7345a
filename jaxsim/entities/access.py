"""The one rule of getters, setters and controllers.

Given `state=` or `model=`, an accessor is pure: it reads those, and a setter returns the changed
copy. Given neither, it reads and changes the scene's current values.
"""

import operator
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..description import EntityDescription, FieldDescription, SensorDescription
from ..errors import JaxsimWarning, SceneError
from ..sim.mapping import map_envs
from ..sim.model import Model
from ..sim.rollout import in_callback
from ..sim.solvers import SOLVERS
from ..sim.state import SimState, check_pair
from ..sim.values import as_array, indices, is_traced, require
from .world import World, placed

Rows = int | range | Array | np.ndarray


def _pick(array: Array, rows: Rows, axis: int) -> Array:
    if isinstance(rows, int):
        return lax.index_in_dim(array, rows, axis, keepdims=False)
    if isinstance(rows, range):
        return lax.slice_in_dim(array, rows.start, rows.stop, axis=axis)
    return jnp.take(array, rows, axis=axis)


def assign(array: Array, rows: Rows, value: Any, axis: int = 0) -> Array:
    """`array` with `rows` along `axis` set to `value`."""
    if isinstance(rows, range) and len(rows) == array.shape[axis]:
        return jnp.broadcast_to(jnp.asarray(value, array.dtype), array.shape)
    index = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
    return jnp.asarray(array).at[(*[slice(None)] * axis, index)].set(value)


def shape_of(rows: Rows) -> tuple[int, ...]:
    return () if isinstance(rows, int) else (len(rows),)


def _replaced(tree: Any, path: str, value: Any) -> Any:
    name, _, rest = path.partition(".")
    return tree.replace(**{name: _replaced(getattr(tree, name), rest, value) if rest else value})


class Access:
    """One call of an accessor, on one solver's part of the state or the model."""

    def __init__(
        self,
        world: World,
        owner: EntityDescription | FieldDescription | SensorDescription | str,
        envs_idx: Any,
        state: SimState | None,
        model: Model | None,
    ) -> None:
        """`owner` is an entity, a force field, a sensor, or the name of a solver."""
        self.pure = state is not None or model is not None
        if not self.pure:
            model, state = world.model, world.state
        for given, kind in ((state, SimState), (model, Model)):
            if not isinstance(given, kind | None):
                name = "state" if kind is SimState else "model"
                raise SceneError(f"{name}= takes a {kind.__name__}, not {type(given).__name__}.")
        self._world, self._envs_idx, self._state, self._model = world, envs_idx, state, model
        self.solver = owner if isinstance(owner, str) else owner.solver
        if not isinstance(owner, str):
            layouts = [x.layout.by_name.get(owner.name) for x in (state, model) if x is not None]
            absent = any(layout is None or layout.form != owner.form for layout in layouts)
            if absent or not (self.pure or owner.uid in world.uids):
                raise SceneError(
                    f"Entity {owner.name!r} is not in this build of the scene. If it was added "
                    "later, call scene.rebuild(), and use the new model and state."
                )
            self._layouts = layouts

    @property
    def state(self) -> SimState:
        if self._state is None:
            raise SceneError("This call needs the state too. Pass state= as well as model=.")
        if not self.pure and in_callback.get():
            warnings.warn(
                "Inside a rollout, a call without state= reads the scene's own state, which is the "
                "same at every step. Pass state=state, or read the value before the rollout.",
                JaxsimWarning,
                stacklevel=2,
            )
        return self._state

    @property
    def model(self) -> Model:
        if self._model is None:
            raise SceneError("This call needs the model too. Pass model= as well as state=.")
        return self._model

    @property
    def part(self) -> Any:
        """The solver's own state."""
        return getattr(self.state, self.solver)

    @property
    def outputs(self) -> Any:
        """`part`, for reading outputs such as link poses. A given model recomputes them."""
        if self.pure and self._model is not None:
            return self.compute(SOLVERS[self.solver].refresh)
        return self.part

    def rows(self, kind: str, local: Any = None) -> Rows:
        """The entity's rows of a kind, or those at `local` among them."""
        if self._layouts[0] != self._layouts[-1]:
            check_pair(self.model, self.state)
        assert self._layouts[0] is not None, "checked when the call began"
        rows = self._layouts[0].rows(kind)
        return (
            rows if local is None else rows.start + indices(local, len(rows), f"{kind}_idx_local")
        )

    def row(self, kind: str, local: int) -> int:
        rows = self.rows(kind)
        return int(rows[local])  # type: ignore[index]

    def _envs(self, n_envs: int | None) -> Array | np.ndarray | None:
        if self._envs_idx is None:
            return None
        if n_envs is None:
            raise SceneError("envs_idx needs a batch. Build with n_envs=, or leave envs_idx out.")
        return indices(self._envs_idx, n_envs, "envs_idx")

    def _fit(self, value: Any, dtype: Any, shape: Any, lead: Any, what: str, scalar: bool) -> Any:
        """`value` with `shape`, after some or none of the trailing axes of `lead`."""
        value = as_array(value, dtype, what)
        if value.ndim == 0 and scalar:
            return (jnp if is_traced(value) else np).broadcast_to(value, shape)
        if value.shape not in [lead[k:] + shape for k in range(len(lead) + 1)]:
            batch = f", or {lead + shape} by environment" if lead else ""
            raise SceneError(f"{what} must have shape {shape}{batch}, but has {value.shape}.")
        return value

    def _spread(self, value: Any, shape: Any, lead: Any) -> Array:
        """`value` for every environment. Those outside `envs_idx` get a stand-in, never stored."""
        envs, axis = self._envs(lead[-1] if lead else None), len(lead) - 1
        if envs is None:
            return jnp.broadcast_to(value, lead + shape)
        return assign(jnp.ones(lead + shape, value.dtype), envs, value, axis)

    def _masked(self, lead: Any, new: Array, old: Array) -> Array:
        envs = self._envs(lead[-1] if lead else None)
        if envs is None or new is old:
            return new
        mask = jnp.zeros(lead[-1], bool).at[envs].set(True)
        return jnp.where(mask.reshape(-1, *[1] * (new.ndim - len(lead))), new, old)

    # The state.

    def select(self, array: Array, rows: Rows | None = None) -> Array:
        """Some rows, in the chosen environments, of an array with the state's leading axes."""
        axis, envs = self.state.status.ndim, self._envs(self.state.n_envs)
        array = array if rows is None else _pick(array, rows, axis)
        return array if envs is None else _pick(array, envs, axis - 1)

    def chosen(self, new: Array, old: Array) -> Array:
        """`new` in the chosen environments, and `old` in the rest."""
        return self._masked(self.state.status.shape, new, old)

    def compute(self, fn: Callable[..., Any], *arguments: Any) -> Any:
        """`fn(solver's model, solver's state, *arguments)` in every environment."""
        check_pair(self.model, self.state)
        return map_envs(fn, self.solver, self.model, self.state, *arguments)

    def value(
        self,
        value: Any,
        shape: tuple[int, ...],
        what: str,
        *,
        scalar: bool = False,
        finite: bool = True,
        dtype: Any = None,
    ) -> Array:
        """A user's value for the state, checked, with the state's leading axes.

        Only a value that goes into the scene must be `finite`. Elsewhere failure is data.
        """
        lead, envs = self.state.status.shape, self._envs(self.state.n_envs)
        chosen = lead if envs is None else (*lead[:-1], len(envs))
        value = self._fit(value, dtype or self.state.time.dtype, shape, chosen, what, scalar)
        if finite and not self.pure:
            require(value, what)
        return self._spread(value, shape, lead)

    def assigned(self, field: str, rows: Rows, value: Any) -> Array:
        """A field of the solver's state, with `rows` set in every environment."""
        return assign(getattr(self.part, field), rows, value, self.state.status.ndim)

    def commit(self, part: Any, *, refresh: bool = False) -> Any:
        """Take `part` as the solver's state in the chosen environments."""
        state = self.state
        if refresh:
            check_pair(self.model, state)
            moved = state.replace(**{self.solver: part})
            part = map_envs(SOLVERS[self.solver].refresh, self.solver, self.model, moved)
        part = jax.tree.map(self.chosen, part, self.part)
        state = state.replace(**{self.solver: part})
        if state.status.ndim == 1:
            state = placed(state)
        if self.pure:
            return state
        self._world.set_state(state)
        return None

    # The model.

    def _leaf(self, path: str) -> tuple[Array, bool]:
        """A parameter, and whether it varies by environment."""
        owner, _, name = f"{self.solver}.{path}".rpartition(".")
        group = operator.attrgetter(owner)(self.model)
        leaf = getattr(group, name)
        return leaf, leaf.ndim > group.__dataclass_fields__[name].metadata["rank"]

    def _model_envs(self) -> int | None:
        if self.model.n_envs:
            return self.model.n_envs
        if self._state is not None:
            return self._state.n_envs
        # A model with only shared leaves has no batch size of its own.
        return self._world.n_envs if self._envs_idx is not None else None

    @property
    def n_chosen_envs(self) -> int | None:
        """How many environments a parameter would be set for."""
        n_envs = self._model_envs() or self._world.n_envs
        return n_envs if (envs := self._envs(n_envs)) is None else len(envs)

    def parameter(self, path: str, rows: Rows) -> Array:
        """Rows of a parameter. They have an axis of environments if they vary, or with envs_idx."""
        leaf, batched = self._leaf(path)
        value, envs = _pick(leaf, rows, int(batched)), self._envs(self._model_envs())
        if envs is None:
            return value
        return (
            _pick(value, envs, 0) if batched else jnp.broadcast_to(value, (len(envs), *value.shape))
        )

    def parameter_value(
        self, value: Any, shape: tuple[int, ...], what: str, *, scalar: bool = True, **limits: Any
    ) -> Any:
        """A user's value for a parameter, checked: shared, or one for each chosen environment."""
        value = as_array(value, self.model.dt.dtype, what)
        n_envs = self._model_envs()
        envs = self._envs(n_envs)
        if self.pure and n_envs is None and value.ndim == len(shape) + 1:
            n_envs = len(value)
        lead = () if n_envs is None else (n_envs if envs is None else len(envs),)
        value = self._fit(value, value.dtype, shape, lead, what, scalar)
        require(value, what, **limits)
        return value

    def edit(
        self, paths: tuple[str, ...], fn: Callable[..., tuple[Array, ...]], value: Any, rank: int
    ) -> Any:
        """Replace parameters with `fn(*parameters, value)`, which is written for one environment.

        `fn` may return fewer than it reads. `rank` is that of a shared `value`.
        """
        self._stage(paths, fn, value, rank)
        return self.commit_model()

    def _stage(
        self, paths: tuple[str, ...], fn: Callable[..., tuple[Array, ...]], value: Any, rank: int
    ) -> None:
        leaves, batched = zip(*map(self._leaf, paths))
        if any(batched) or value.ndim > rank or self._envs_idx is not None:
            lead = (self._model_envs() or len(value),)
            value = self._spread(value, value.shape[value.ndim - rank :], lead)
            edited = jax.vmap(fn, in_axes=(*(0 if b else None for b in batched), 0))(*leaves, value)
            results = [self._masked(lead, new, old) for new, old in zip(edited, leaves)]
        else:
            results = list(fn(*leaves, jnp.asarray(value)))
        for path, result in zip(paths, results):
            self._model = _replaced(self.model, f"{self.solver}.{path}", result)

    def stage_parameter(self, path: str, rows: Rows, value: Any, rank: int) -> None:
        """Set rows of a parameter to a `parameter_value`, in a copy that awaits `commit_model`."""
        self._stage((path,), lambda leaf, new: (assign(leaf, rows, new),), value, rank)

    def commit_model(self) -> Any:
        if self.pure:
            return self.model
        self._world.set_model(self.model)
        return None

    def set_parameter(self, path: str, rows: Rows, value: Any, rank: int) -> Any:
        self.stage_parameter(path, rows, value, rank)
        return self.commit_model()
