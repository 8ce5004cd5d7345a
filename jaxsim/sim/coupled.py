"""What each solver has around it during a step, and the step of those that touch each other."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..solvers.continuum.march import Attached, March
from ..solvers.continuum.planes import Planes
from ..solvers.core.checkpointing import repeat
from ..solvers.coupling import step as coupling
from ..solvers.coupling.cover import cover
from ..solvers.coupling.planes import borne, planes_of
from ..solvers.fields.pull import Pull
from .model import Model
from .solvers import SOLVER_NAMES, SOLVERS
from .state import SimState


def planes_for(solver: str, model: Model, state: SimState) -> Planes:
    geoms = dict(model.planes)[solver]
    if model.rigid is None or state.rigid is None or not geoms:
        return Planes.none(model.dt.dtype)
    return planes_of(model.rigid, state.rigid, geoms)


def pull_on(solver: str, model: Model, state: SimState) -> Pull | None:
    """The force fields, as a solver feels them in the step from `state`."""
    if model.fields is None or state.fields is None:
        return None
    middle, substep = state.time + model.dt / 2, model.dt / dict(model.substeps)[solver]
    return Pull(
        SOLVER_NAMES.index(solver), model.fields, state.fields, middle, state.steps, substep
    )


def arguments(solver: str, model: Model, derived: dict[str, Any], state: SimState) -> list[Any]:
    """Of a solver's `step` or `march`."""
    own = [getattr(model, solver), derived[solver], getattr(state, solver)]
    around: list[Any] = [planes_for(solver, model, state)] if solver in dict(model.planes) else []
    around.append(pull_on(solver, model, state))
    if solver == "smoke" and model.smoke_obstacles and model.rigid and state.rigid:
        around.append(functools.partial(cover, model.smoke_obstacles, model.rigid, state.rigid))
    return [*own, dict(model.substeps)[solver], *around]


def _attached(parts: list[Any]) -> Attached | None:
    own = [getattr(part, "attached", None) for part in parts]
    if not any(own):
        return None
    none = [Attached(jnp.full(len(part.pos), -1, jnp.int32), 0 * part.pos) for part in parts]
    return jax.tree.map(lambda *x: jnp.concatenate(x), *(a or b for a, b in zip(own, none)))


def _march(solver: str, model: Model, derived: dict[str, Any], state: SimState) -> March:
    return SOLVERS[solver].march(*arguments(solver, model, derived, state))


def step_coupled(
    model: Model, derived: dict[str, Any], state: SimState, observers: coupling.Observers
) -> coupling.Outcome:
    assert model.coupling is not None and state.coupling is not None, "the caller has checked"
    names, rigid = model.coupling.structure.solvers, None
    marches = {name: _march(name, model, derived, state) for name in names}
    if model.coupling.structure.meets_rigid:
        own, constants, before, _, pull = arguments("rigid", model, derived, state)
        rigid = coupling.Rigid(
            own, before, lambda s: SOLVERS["rigid"].step(own, constants, s, 1, pull)
        )
    attached = _attached([getattr(state, name) for name in names])
    given = (marches, rigid, attached, dict(model.substeps), model.dt, observers)
    return coupling.step(model.coupling, state.coupling, *given)


def _mean_alone(march: March, substeps: int, observe: Any) -> Array:
    def substep(carry: tuple[Any, Array]) -> tuple[Any, Array]:
        moved, held = march.substep(carry[0], None)
        return moved, carry[1] + observe(march.motion(moved)[0], held) / substeps

    pos = march.motion(march.start)[0]
    return repeat(substep, (march.start, 0 * observe(pos, pos * 0.0)), substeps)[1]


def soft_wrench(model: Model, derived: dict[str, Any], state: SimState) -> Array:
    """(links, 6): what soft material does to each link, as a mean over the step from `state`.

    The torque on a plane is left out.
    """
    assert model.rigid is not None and state.rigid is not None, "the caller has checked"
    planes = {name: geoms for name, geoms in model.planes if geoms and SOLVERS[name].march}
    marches = {name: _march(name, model, derived, state) for name in planes}
    observers = {
        name: functools.partial(borne, len(planes[name]), marches[name]) for name in planes
    }
    wrench, forces = jnp.zeros_like(state.rigid.links_wrench), {}
    if model.coupling is not None:
        found = step_coupled(model, derived, state, observers)
        forces = found.observed
        wrench = found.wrench if model.coupling.structure.meets_rigid else wrench
    for name, geoms in planes.items():
        if name not in forces:
            forces[name] = _mean_alone(marches[name], dict(model.substeps)[name], observers[name])
        wrench = wrench.at[model.rigid.structure.geom_links[np.array(geoms)], :3].add(forces[name])
    return wrench
