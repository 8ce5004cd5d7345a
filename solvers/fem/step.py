"""One step of the FEM solver, for one environment."""

import jax.numpy as jnp
from jax import Array, lax

from ..continuum.entities import fibres_of, spread
from ..continuum.march import March, Points, stepping
from ..continuum.planes import Planes
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..fields.pull import Pull, with_pull
from . import explicit, implicit
from .elements import Elements, elements_of
from .model import FEMModel
from .motion import Motion, Setting
from .state import FEMSolverState

_TOUCHING = 1e-4  # m


class Derived(Struct):
    dt: Array
    gravity: Array
    elements: Elements
    status: Array


def derive(model: FEMModel, dt: Array, gravity: Array) -> Derived:
    elements = elements_of(model)
    too_long = model.structure.integrator == "explicit" and (
        dt > lax.stop_gradient(elements).longest_explicit_step()
    )
    gravity = gravity if model.gravity is None else model.gravity
    return Derived(dt, gravity, elements, flag(Status.UNSTABLE, too_long))


def march(
    model: FEMModel,
    derived: Derived,
    state: FEMSolverState,
    substeps: int,
    planes: Planes,
    pull: Pull | None = None,
) -> March:
    """The way through `substeps` times `derived.dt`."""
    structure, pinned = model.structure, state.pinned != 0
    setting = Setting(
        structure=structure,
        dt=derived.dt,
        gravity=Vec3.of(derived.gravity),
        elements=derived.elements,
        fibres=fibres_of(model, structure.n_elements, state.actuation),
        planes=planes.with_walls(structure.bounds),
        friction=spread(model.friction, structure.n_vertices),
        pinned=pinned,
        pinned_vel=Vec3.of((state.target - state.pos) / (substeps * derived.dt)),
    )
    integrator = explicit if structure.integrator == "explicit" else implicit
    start = Motion(
        Vec3.of(state.pos), Vec3.of(state.vel), Vec3.of(state.support), state.pinned[0] * 0
    )

    def substep(motion: Motion, outer: Vec3 | None) -> tuple[Motion, Vec3]:
        gravity = with_pull(setting.gravity, pull, motion.pos, motion.vel)
        gravity = gravity if outer is None else gravity + outer
        return integrator.substep(setting.replace(gravity=gravity), motion)

    def finish(end: Motion) -> tuple[FEMSolverState, Array]:
        pos = jnp.where(pinned[:, None], state.target, end.pos.array())
        moved = state.replace(pos=pos, vel=end.vel.array(), support=end.support.array())
        return moved, end.status | derived.status

    mass = derived.elements.mass
    points = Points(mass, jnp.ones_like(pinned), ~pinned, setting.friction, jnp.zeros_like(mass))
    return March(
        start, substep, lambda m: (m.pos, m.vel), finish, points, setting.planes, _TOUCHING
    )


step = stepping(march)
