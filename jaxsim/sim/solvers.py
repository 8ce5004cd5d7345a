"""The table of solvers. Stepping, the scene and the entities know solvers only through it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jax import Array

from ..solvers.rigid import forward, kinematics, state, step

SOLVER_NAMES = ("rigid", "mpm", "fem", "pbd", "sph", "smoke")
"""The fields of `Model` and `SimState` that hold a solver's part, or None."""


class Solver(NamedTuple):
    """Pure functions of one environment, on the solver's own model and state."""

    state_type: type
    derive: Callable[[Any, Array, Array], Any]  # (model, substep, gravity) -> constants of a step
    step: Callable[[Any, Any, Any, int], tuple[Any, Array]]  # (model, derived, state, substeps)
    is_sound: Callable[[Any], Array]  # false after a blow-up
    frozen: Callable[[Any], Any]  # the state to keep in place of one that blew up
    refresh: Callable[[Any, Any], Any]  # (model, state) -> state with its outputs recomputed
    outputs_depend_on: Callable[[Any], Any]  # the parameters that `refresh` reads
    rows: Mapping[str, str]  # field -> the kind of row along its first axis; the innermost counts


SOLVERS = {
    "rigid": Solver(
        state_type=state.RigidSolverState,
        derive=forward.derive,
        step=step.step,
        is_sound=state.is_sound,
        frozen=state.frozen,
        refresh=kinematics.with_link_poses,
        outputs_depend_on=lambda model: (model.links.pos, model.links.quat, model.joints),
        rows={
            **{kind: kind for kind in ("links", "joints", "dofs", "geoms", "mounts")},
            **{kind: kind for kind in ("actuators", "couplings")},
            **dict.fromkeys(("links_pos", "links_quat", "links_wrench"), "links"),
            **dict.fromkeys(("qpos", "qpos0", "qpos_spring"), "qs"),
            **dict.fromkeys(("qvel", "qacc", "dofs_target", "dofs_mode"), "dofs"),
            "ctrl": "actuators",
            "hulls": "",
        },
    ),
}


def row_kind(solver: str, path: tuple[Any, ...]) -> str:
    """What the first axis of the leaf at `path` runs over; "" if it belongs to no entity."""
    rows = SOLVERS[solver].rows
    return next((rows[key.name] for key in reversed(path) if key.name in rows), "")
