"""The table of solvers. Stepping, the scene and the entities know solvers only through it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ..solvers.fem import state as fem_state
from ..solvers.fem import step as fem_step
from ..solvers.fields.model import FieldsModel, FieldsState
from ..solvers.mpm import state as mpm_state
from ..solvers.mpm import step as mpm_step
from ..solvers.particles import emission
from ..solvers.pbd import state as pbd_state
from ..solvers.pbd import step as pbd_step
from ..solvers.pbd.constraints import KINDS
from ..solvers.rigid import forward, kinematics, state, step
from ..solvers.smoke import state as smoke_state
from ..solvers.smoke import step as smoke_step
from ..solvers.sph import state as sph_state
from ..solvers.sph import step as sph_step
from .sensors import model as sensors

SOLVER_NAMES = ("rigid", "mpm", "fem", "pbd", "sph", "smoke", "kinematic")
"""The fields of `Model` and `SimState` that hold a solver's part, or None."""


class Solver(NamedTuple):
    """Pure functions of one environment, on the solver's own model and state."""

    state_type: type
    derive: Callable[[Any, Array, Array], Any]  # (model, substep, gravity) -> constants of a step
    step: Callable[..., tuple[Any, Array]]  # (model, derived, state, substeps), any planes, pull
    is_sound: Callable[[Any], Array]  # false after a blow-up
    frozen: Callable[[Any], Any]  # the state to keep in place of one that blew up
    rows: Mapping[str, str]  # field -> the kind of row along its first axis; the innermost counts
    motion: tuple[str, ...]  # the fields of its state that a step carries on, for tangents
    march: Any = None  # `step` taken apart, for a solver that can be coupled
    refresh: Callable[[Any, Any], Any] = lambda model, state: state  # recomputes its outputs
    outputs_depend_on: Callable[[Any], Any] = lambda model: ()  # the parameters that this reads


_MATTER = ("E", "nu", "rho", "muscle_direction", "muscle_group")
_SHARED_ROWS = {"actuation": "groups", "friction": "entities"}
_PARTICLE_ROWS = {
    **dict.fromkeys(("pos", "vel", "active", "rho", "attached"), "particles"),
    "emission": "emitters",
}


SOLVERS = {
    "rigid": Solver(
        state_type=state.RigidSolverState,
        motion=("qpos", "qvel", "activation"),
        derive=forward.derive,
        step=step.step,
        is_sound=state.is_sound,
        frozen=state.frozen,
        refresh=kinematics.with_link_poses,
        outputs_depend_on=lambda model: (model.links.pos, model.links.quat, model.joints),
        rows={
            **{kind: kind for kind in ("links", "joints", "dofs", "geoms", "mounts")},
            **{kind: kind for kind in ("actuators", "couplings", "contact_pairs")},
            **dict.fromkeys(("links_pos", "links_quat", "links_wrench"), "links"),
            **dict.fromkeys(("qpos", "qpos0", "qpos_spring"), "qs"),
            **dict.fromkeys(("qvel", "qacc", "dofs_target", "dofs_mode"), "dofs"),
            **{kind: kind for kind in ("sites", "tendons", "strands", "activations", "muscles")},
            **{kind: kind for kind in ("motors", "tendon_couplings", "welds", "foils")},
            **{f"{kind}_active": kind for kind in ("couplings", "tendon_couplings", "welds")},
            "ctrl": "actuators",
            "activation": "activations",
            "principal_axes": "links",
            "mounts0": "mounts",
        },
    ),
    "mpm": Solver(
        state_type=mpm_state.MPMSolverState,
        motion=("pos", "vel", "C", "F", "plastic", "shear"),
        derive=mpm_step.derive,
        step=mpm_step.step,
        march=mpm_step.march,
        is_sound=mpm_state.is_sound,
        frozen=mpm_state.frozen,
        rows={
            **_PARTICLE_ROWS,
            **dict.fromkeys(("C", "F", "plastic", "shear"), "particles"),
            **dict.fromkeys(("pinned", "volume", "radius", *_MATTER), "particles"),
            **dict.fromkeys(("von_mises_yield_stress", "friction_angle", "viscosity"), "particles"),
            **dict.fromkeys(("yield_lower", "yield_higher", "hardening"), "particles"),
            **_SHARED_ROWS,
        },
    ),
    "fem": Solver(
        state_type=fem_state.FEMSolverState,
        motion=("pos", "vel", "support"),
        derive=fem_step.derive,
        step=fem_step.step,
        march=fem_step.march,
        is_sound=fem_state.is_sound,
        frozen=fem_state.frozen,
        rows={
            **dict.fromkeys(("rest_pos", "pos", "vel", "pinned", "target", "support"), "vertices"),
            "attached": "vertices",
            **dict.fromkeys(("tets", "damping", *_MATTER), "elements"),
            **_SHARED_ROWS,
        },
    ),
    "pbd": Solver(
        state_type=pbd_state.PBDSolverState,
        motion=("pos", "vel"),
        derive=pbd_step.derive,
        step=pbd_step.step,
        march=pbd_step.march,
        is_sound=emission.is_sound,
        frozen=pbd_state.frozen,
        rows={
            **_PARTICLE_ROWS,
            **dict.fromkeys(("pinned", "target", "rest_pos", "measure", "radius"), "particles"),
            **dict.fromkeys(("size", "friction", "static_friction", "viscosity"), "particles"),
            **dict.fromkeys(
                ("air_resistance", *(k.compliance for k in KINDS.values())), "particles"
            ),
        },
    ),
    "sph": Solver(
        state_type=sph_state.SPHSolverState,
        motion=("pos", "vel", "density", "pressure"),
        derive=sph_step.derive,
        step=sph_step.step,
        march=sph_step.march,
        is_sound=emission.is_sound,
        frozen=emission.frozen,
        rows=_PARTICLE_ROWS | dict.fromkeys(("density", "pressure", "mu", "gamma"), "particles"),
    ),
    "smoke": Solver(
        state_type=smoke_state.SmokeSolverState,
        motion=("vel", "density"),
        derive=smoke_step.derive,
        step=smoke_step.step,
        is_sound=smoke_state.is_sound,
        frozen=smoke_state.frozen,
        rows={
            **dict.fromkeys(("region", "center", "density", "buoyancy", "decay"), "entities"),
            **dict.fromkeys(("jet_pos", "jet_vel", "jet_rate"), "entities"),
        },
    ),
}
SOLVERS["kinematic"] = SOLVERS["rigid"]._replace(
    motion=(),
    derive=lambda model, dt, gravity: None,
    step=lambda model, _, state, n, pull: (state, jnp.int32(0)),
)


class _Rows(NamedTuple):
    state_type: type
    rows: Mapping[str, str]


_FIELD_ROWS = dict.fromkeys((*FieldsModel.__annotations__, "active"), "fields")
PARTS: dict[str, Solver | _Rows] = {
    **SOLVERS,
    "fields": _Rows(FieldsState, _FIELD_ROWS | {"params": "params"}),
    "sensors": _Rows(sensors.SensorsState, sensors.ROWS),
}
"""All that has rows in a model and a state: the solvers, the force fields and the sensors."""


def row_kind(solver: str, path: tuple[Any, ...]) -> str:
    """What the first axis of the leaf at `path` runs over; "" if it belongs to no entity."""
    rows = PARTS[solver].rows
    return next((rows[key.name] for key in reversed(path) if key.name in rows), "")
