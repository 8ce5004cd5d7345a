"""The only mutable thing in a simulation: which model and state are current."""

import weakref
from typing import Any

import jax

from ..errors import SceneError
from ..sim.batching import choose_mesh, place
from ..sim.mapping import refreshed
from ..sim.model import Model
from ..sim.solvers import SOLVERS
from ..sim.state import SimState
from ..sim.values import is_traced
from .user_data import Owner, UserData


class World:
    """Shared by a scene and its handles."""

    def __init__(self, scene: Any = None) -> None:
        self.scene = scene
        self.user_data: dict[Owner, UserData] = {}
        self._held: weakref.WeakSet[SimState] = weakref.WeakSet()  # were current in this build
        self._values: tuple[Model, SimState, SimState] | None = None
        self.uids: frozenset[str] = frozenset()  # of the entities in the current build
        self.n_envs: int | None = None  # of that build
        self.destroyed = False

    @property
    def is_built(self) -> bool:
        return self._values is not None

    def require_alive(self) -> None:
        if self.destroyed:
            raise SceneError("This scene was destroyed. Make a new one.")

    def _current(self) -> tuple[Model, SimState, SimState]:
        if self._values is None:
            self.require_alive()
            raise SceneError("The scene is not built. Call scene.build() first.")
        return self._values

    @property
    def model(self) -> Model:
        return self._current()[0]

    @property
    def state(self) -> SimState:
        return self._current()[1]

    @property
    def initial(self) -> SimState:
        return self._current()[2]

    def start(self, model: Model, state: SimState, initial: SimState, uids: frozenset[str]) -> None:
        self._held.clear()
        self.put(model, placed(state), placed(initial))
        self.uids, self.n_envs = uids, state.n_envs

    def destroy(self) -> None:
        self._values, self.destroyed = None, True

    def set_state(self, state: SimState, initial: SimState | None = None) -> None:
        self.put(self.model, state, initial or self.initial)

    def put(self, model: Model, state: SimState, initial: SimState) -> None:
        refuse_tracers(state)
        self._values = (model, state, initial)
        self._held.add(state)

    def take_back(self, state: SimState) -> bool:
        """Make `state` current if it has been before, and so needs no check."""
        model, _, initial = self._current()
        if known := type(state) is SimState and state in self._held:
            self._values = (model, state, initial)
        return known

    def set_model(self, model: Model) -> None:
        """Also bring up to date the outputs, such as link poses, that the change affects."""
        refuse_tracers(model)
        old, *states = self._current()
        for name, _ in model.substeps:
            before, after = (
                jax.tree.leaves(SOLVERS[name].outputs_depend_on(getattr(m, name)))
                for m in (old, model)
            )
            if any(a is not b for a, b in zip(before, after)):
                states = [placed(refreshed(model, state, name)) for state in states]
        refuse_tracers(states)
        self.put(model, *states)


def placed(state: SimState) -> SimState:
    return place(state, choose_mesh(state.n_envs))


def refuse_tracers(tree: object) -> None:
    if is_traced(tree):
        raise SceneError(
            "A traced value cannot be stored in the scene. Under jit, grad or vmap, use js.step, "
            "pass state= or model= to setters, and work with the copies that they return."
        )
