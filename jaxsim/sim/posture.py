"""The links and points of all solvers, counted one after another, as figures are placed by them."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ..solvers.core.vector import Vec3
from ..solvers.rays.figures import Posture
from ..solvers.rigid.kinematics import identity_poses
from ..solvers.rigid.model import Geoms
from .layout import Layout
from .model import Model
from .state import SimState

_LINKED = ("rigid", "kinematic")
_POINTS = {"mpm": "particles", "fem": "vertices", "pbd": "particles", "sph": "particles"}


def _rows(layout: Layout, name: str, kinds: dict[str, str]) -> range:
    own, order = layout.by_name[name], list(kinds)
    earlier = [e for e in layout.entities if e.solver in order[: order.index(own.solver)]]
    start, rows = sum(len(e.rows(kinds[e.solver])) for e in earlier), own.rows(kinds[own.solver])
    return range(start + rows.start, start + rows.stop)


def first_link(layout: Layout, name: str) -> int:
    return _rows(layout, name, dict.fromkeys(_LINKED, "links")).start


def point_rows(layout: Layout, name: str) -> range:
    return _rows(layout, name, _POINTS)


def geom_table(model: Model) -> Array:
    """`Posture.geoms`. It has an axis of environments if the geoms differ among them."""
    return _geom_table(model.rigid and model.rigid.geoms, model.dt)


@jax.jit
def _geom_table(own: Geoms | None, like: Array) -> Array:
    spare = jnp.ones((1, 11), like.dtype)
    if own is None:
        return spare
    present = jnp.ones_like(own.size[..., :1]) if own.present is None else own.present[..., None]
    columns = (own.pos, own.quat, own.size, present)
    lead = max((x.shape[:-2] for x in columns), key=len)
    table = jnp.concatenate([jnp.broadcast_to(x, lead + x.shape[-2:]) for x in columns], axis=-1)
    return jnp.concatenate([table, jnp.broadcast_to(spare, (*lead, 1, 11))], axis=-2)


def posture_of(state: SimState, geoms: Array) -> Posture:
    """Of one environment."""
    dtype = state.time.dtype
    linked: list[Any] = [part for name in _LINKED if (part := getattr(state, name))]
    soft: list[Any] = [part for name in _POINTS if (part := getattr(state, name))]
    links = [jnp.concatenate([part.links_pos, part.links_quat], axis=1) for part in linked]
    points = jnp.concatenate([jnp.zeros((0, 3), dtype), *(part.pos for part in soft)])
    active = [getattr(part, "active", jnp.ones(len(part.pos), jnp.int32)) != 0 for part in soft]
    return Posture(
        jnp.concatenate([*links, identity_poses(1, dtype)]),
        geoms,
        Vec3.of(points),
        jnp.concatenate([jnp.zeros(0, bool), *active]),
    )
