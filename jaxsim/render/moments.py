"""What pictures need of a state, with any leading axes: postures, cameras' poses and contacts."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..sim.contacts import rigid_contacts
from ..sim.model import Model
from ..sim.posture import posture_of
from ..sim.state import SimState
from ..solvers.core import safe
from ..solvers.core.arrays import matmul
from ..solvers.core.pytree import Struct, static
from ..solvers.core.vector import Pose, Vec3
from ..solvers.rays.figures import Posture
from .lens import look_at, transform_of
from .picture import Arrows
from .scenery import Scenery

_WEIGHT = 0.15  # m of arrow for an entity's weight


def over_leading_axes(fn: Callable[..., Any], rank: int) -> Callable[..., Any]:
    for _ in range(rank):
        fn = jax.vmap(fn)
    return fn


def spread(value: Array, lead: tuple[int, ...], rank: int) -> Array:
    return jnp.broadcast_to(value, lead + value.shape[value.ndim - rank :])


@jax.jit
def postures(state: SimState, geoms: Array) -> Posture:
    lead = state.status.shape
    return over_leading_axes(posture_of, len(lead))(state, spread(geoms, lead, 2))


class Rig(Struct):
    """How a camera is held: at its `view`, on a link, or moving along with a target."""

    link: int | None = static()  # that it rides on, or follows
    points: range | None = static()  # whose mean it follows
    keeps_orientation: bool = static()
    view: Array
    offset: Array | None  # from the link that it rides on
    start: Array | None  # where the target was for `view`
    fixed: Array | None  # coordinates that it keeps, and NaN for the others


@functools.partial(jax.jit, static_argnums=(0, 1))
def targets(link: int | None, points: range | None, posture: Posture) -> Array:
    if points is None:
        return posture.links[..., link, :3]
    own = slice(points.start, points.stop)
    active, pos = posture.active[..., own, None], posture.points.array()[..., own, :]
    return safe.divide(jnp.sum(pos * active, axis=-2), jnp.sum(active, axis=-2, dtype=pos.dtype))


@jax.jit
def transforms(rig: Rig, posture: Posture, target: Array | None) -> Array:
    """(..., 4, 4) from the camera to the world."""

    def one(view: Array, links: Array, target: Array | None) -> Array:
        if rig.offset is not None:
            pose = Pose.of(links[rig.link, :3], links[rig.link, 3:])
            return matmul(transform_of(pose.quat.normalized().matrix(), pose.pos), rig.offset)
        if target is None or rig.start is None or rig.fixed is None:
            return look_at(view)
        pos = jnp.where(jnp.isnan(rig.fixed), view[0] + target - rig.start, rig.fixed)
        lookat = pos + view[1] - view[0] if rig.keeps_orientation else target
        return look_at(jnp.stack([pos, lookat, view[2]]))

    lead = posture.links.shape[:-2]
    return over_leading_axes(one, len(lead))(spread(rig.view, lead, 2), posture.links, target)


def contact_arrows(scenery: Scenery, model: Model, state: SimState) -> Arrows | None:
    """The forces on the entities that have `visualize_contact`, from where they act."""
    shown = [entity for entity in scenery.entities if entity.visualize_contact]
    if not shown or model.rigid is None or not model.rigid.structure.pairs:
        return None
    scales = np.zeros((2, len(model.rigid.structure.geoms)), scenery.dtype)
    for entity in shown:
        weight = 9.81 * (sum(link.mass for link in entity.body.links) or 1.0)
        width = 0.04 * np.median([np.median(geom.size) or 0.1 for geom in entity.body.geoms])
        length = scenery.options.vis.contact_force_scale or _WEIGHT / weight
        scales[:, scenery.layout.by_name[entity.name].rows("geoms")] = [[length], [width]]
    return _arrows(rigid_contacts(model, state)[0], scales, np.int32(scenery.contact_label))


@jax.jit
def _arrows(report: Any, scales: Array, label: Array) -> Arrows:
    (a, b), (wide_a, wide_b) = (jnp.unstack(own[report.geoms], axis=-1) for own in scales)
    way = report.force * jnp.where(b > 0, b, -a)[..., None]
    radius = jnp.where(report.active & (Vec3.of(way).norm() > 0), jnp.maximum(wide_a, wide_b), 0.0)
    return Arrows(report.point, report.point + way, radius, jnp.full(radius.shape, label))
