"""Handles on the solvers of a scene, and on the simulator that holds them."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..entities.access import Access
from ..entities.entity import Entity, get_rows, set_rows
from ..entities.world import World
from ..errors import SceneError
from ..sim.model import Model
from ..sim.solvers import SOLVER_NAMES
from ..sim.state import SimState
from .welds import Welding


class SolverHandle:
    """One solver's entities, and its part of the state."""

    def __init__(self, name: str, world: World, entities: Sequence[Entity]) -> None:
        self.name, self._world, self._entities = name, world, entities

    def __repr__(self) -> str:
        return f"<{self.name} solver with {self.n_entities} entities>"

    @property
    def entities(self) -> list[Entity]:
        return [
            e for e in self._entities if ("tool" if e.desc.is_tool else e.desc.solver) == self.name
        ]

    @property
    def n_entities(self) -> int:
        return len(self.entities)

    @property
    def is_active(self) -> bool:
        """Whether it has any entity."""
        return bool(self.entities)

    def get_state(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Any:
        """The solver's own state, or None if it is not in use."""
        access = Access(self._world, self.name, envs_idx, state, model)
        return access.part if envs_idx is None else jax.tree.map(access.select, access.part)

    def set_state(
        self,
        solver_state: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Put back what `get_state` gave. Other solvers, and time, are left alone."""
        access = Access(self._world, self.name, envs_idx, state, model)
        if type(solver_state) is not type(access.part):
            raise SceneError(
                f"The {self.name} solver's state is {type(access.part).__name__}, but got "
                f"{type(solver_state).__name__}. Pass what its get_state() returned."
            )

        def checked(path: tuple[Any, ...], leaf: Any, new: Any) -> Any:
            shape = leaf.shape[access.state.status.ndim :]
            return access.value(new, shape, path[-1].name, dtype=leaf.dtype)

        return access.commit(jax.tree.map_with_path(checked, access.part, solver_state))


class RigidSolverHandle(SolverHandle, Welding):
    """The rigid solver."""


class ToolSolverHandle(SolverHandle):
    """The tools. Their state is their rows of the rigid solver's, which holds them too."""

    def _rows(self, access: Access, kind: str) -> np.ndarray:
        """Those of the tools that are in the state's build."""
        built = access.state.layout.by_name
        own = [built[tool.name] for tool in self.entities if tool.name in built]
        return np.array([row for tool in own for row in tool.rows(kind)], np.int32)

    def get_state(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Any:
        """A `RigidSolverState` of the tools alone, or None if there are none."""
        access = Access(self._world, "rigid", envs_idx, state, model)
        rows = functools.partial(self._rows, access)
        return get_rows(access, rows) if len(rows("links")) else None

    def set_state(
        self,
        solver_state: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Put back what `get_state` gave. Other entities, and time, are left alone."""
        access = Access(self._world, "rigid", envs_idx, state, model)
        rows = functools.partial(self._rows, access)
        if len(rows("links")):
            return set_rows(access, rows, solver_state)
        if solver_state is not None:
            raise SceneError("This build has no tools, so their state is None. Add a Tool first.")
        return access.commit(access.part)


def _solver(name: str) -> Any:
    return property(lambda self: self._solvers[name], doc=f"The {name} solver, in use or not.")


class HasSolvers:
    """The attributes that `Scene` and `scene.sim` share."""

    _solvers: dict[str, SolverHandle]

    rigid_solver = _solver("rigid")
    mpm_solver = _solver("mpm")
    fem_solver = _solver("fem")
    pbd_solver = _solver("pbd")
    sph_solver = _solver("sph")
    sf_solver = _solver("smoke")
    kinematic_solver = _solver("kinematic")
    tool_solver = _solver("tool")

    @property
    def solvers(self) -> list[SolverHandle]:
        return list(self._solvers.values())

    @property
    def active_solvers(self) -> list[SolverHandle]:
        """Those that have entities."""
        return [solver for solver in self.solvers if solver.is_active]


class Simulator(HasSolvers):
    """`scene.sim`."""

    def __init__(self, world: World, entities: Sequence[Entity]) -> None:
        self._world = world
        self._solvers = {name: SolverHandle(name, world, entities) for name in SOLVER_NAMES}
        self._solvers["rigid"] = RigidSolverHandle("rigid", world, entities)
        self._solvers["tool"] = ToolSolverHandle("tool", world, entities)

    @property
    def cur_step_global(self) -> int:
        """The count of steps in the state; in a batch, that of the environment that has most."""
        return int(np.max(np.asarray(self._world.state.steps))) if self._world.is_built else 0

    def get_state(self) -> SimState:
        """The same as `Scene.get_state`."""
        return self._world.state
