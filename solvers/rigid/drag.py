"""The forces of a surrounding medium, by the two models in the Fluid chapter of MuJoCo's manual.

A link is the box that has its mass and inertia, unless it has foils: ellipsoids, which also have
added mass and lift. Both are worked out in their own axes, from their velocity v through the
medium and their spin w.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import add_up, materialize, stack, sum_over, take, total, where
from ..core.blocks import Blocks
from ..core.pytree import with_leaves
from ..core.spatial import Spatial
from ..core.vector import Mat3, Pose, Quat, Vec3
from .kinematics import Kinematics
from .mechanisms import Foils, Medium
from .model import RigidModel
from .sites import column, on_links


def _each(fn: Callable[[Array, Array, Array], Array], r: Vec3) -> Vec3:
    """`fn(r_i, r_j, r_k)` for each axis i."""
    return Vec3(fn(r.x, r.y, r.z), fn(r.y, r.z, r.x), fn(r.z, r.x, r.y))


def _stokes(medium: Medium, radii: Vec3, motion: Spatial) -> Spatial:
    """On the sphere of the mean radius."""
    r, scale = radii.sum() / 3, -np.pi * medium.viscosity
    return Spatial(motion.angular * (8 * scale * r**3), motion.linear * (6 * scale * r))


def _on_box(medium: Medium, half: Vec3, motion: Spatial) -> Spatial:
    squares = jax.tree.map(lambda x: -medium.density * x * jnp.abs(x), motion)
    area = _each(lambda i, j, k: 2 * j * k, half)
    moment = _each(lambda i, j, k: i * (j**4 + k**4) / 2, half)
    quadratic = Spatial(squares.angular.scale(moment), squares.linear.scale(area))
    return quadratic + _stokes(medium, half, motion)


def _on_ellipsoid(medium: Medium, foils: Foils, motion: Spatial) -> Spatial:
    r, w, v = Vec3.of(foils.radii), motion.angular, motion.linear
    (blunt, slender, angular), (kutta, magnus) = foils.drag.T, foils.lift.T
    momentum, spin = Vec3.of(foils.added_mass).scale(v), Vec3.of(foils.added_inertia).scale(w)
    added = Spatial(momentum.cross(v) + spin.cross(w), momentum.cross(w))

    # Areas are in units of the largest section, so that their powers stay within float32.
    sections = _each(lambda i, j, k: np.pi * j * k, r)
    largest, speed = jnp.max(sections.array(), axis=-1), v.norm()
    heading, sections = v * safe.divide(1.0, speed), sections * (1 / largest)
    normal = sections.scale(sections).scale(heading)
    facing = normal.dot(heading)
    shadow = largest * safe.sqrt(safe.divide(normal.dot(normal), facing))
    lift = normal.cross(v).cross(v) * (kutta * shadow * safe.divide(facing, normal.dot(normal)))
    lift += w.cross(v) * (magnus * 4 / 3 * np.pi * r.x * r.y * r.z)
    drag = v * (speed * (blunt * shadow + slender * (largest - shadow)))

    swept = _each(lambda i, j, k: 8 / 15 * np.pi * i * jnp.maximum(j, k) ** 4, r)
    most = jnp.max(swept.array(), axis=-1)
    resisted = _each(lambda i, j, k: (angular * i + slender * (most - i)) / most, swept).scale(w)
    inviscid = added + Spatial(w * (-most * resisted.norm()), lift - drag)
    return inviscid * medium.density + _stokes(medium, r, motion)


def _in_frames(
    medium: Medium, frames: Pose, motion: Spatial, law: Callable[[Spatial], Spatial]
) -> Spatial:
    """`law`, which works in `frames`, on motions and forces about the origin of those."""
    back, wind = frames.quat.inverse(), Vec3.of(medium.wind)
    own = law(
        materialize(Spatial(back.rotate(motion.angular), back.rotate(motion.at(frames.pos) - wind)))
    )
    force = materialize(frames.quat.rotate(own.linear))
    return Spatial(frames.quat.rotate(own.angular) + frames.pos.cross(force), force)


def forces(model: RigidModel, kinematics: Kinematics, velocities: Spatial) -> Spatial:
    """On each link, about its `link_origin`."""
    medium, links, foils = model.medium, model.links, model.foils
    assert medium is not None, "the caller has checked"
    axes = Quat.of(medium.principal_axes).normalized()
    inertia = Mat3.of(links.inertia)
    moments = Vec3(*(axis.dot(inertia @ axis) for axis in axes.matrix()))
    half = _each(lambda i, j, k: safe.sqrt(safe.divide(1.5 * (j + k - i), links.mass)), moments)
    nearby = kinematics.links.replace(pos=kinematics.links.pos - kinematics.link_origin)
    boxes = materialize(nearby @ Pose(Vec3.of(links.com), axes))
    on_boxes = _in_frames(medium, boxes, velocities, lambda own: _on_box(medium, half, own))
    if foils is None:
        return on_boxes
    owner = column(model.structure.mechanisms.foils, "link")
    frames, motion = on_links(nearby, owner, foils.pos, foils.quat), take(velocities, owner)
    on_foils = _in_frames(medium, frames, motion, lambda own: _on_ellipsoid(medium, foils, own))
    owns = np.arange(model.topology.n_links)[:, None] == owner
    return where(owns.any(axis=1), sum_over(owns, on_foils), on_boxes)


def damping(model: RigidModel, kinematics: Kinematics, qvel: Array) -> Blocks:
    """Minus the derivative of the joint forces by `qvel`. Links do not interact: six passes do."""
    topology, velocities = model.topology, kinematics.velocities(model.topology, qvel)

    def response(seed: Array) -> Array:
        direction = with_leaves(velocities, jnp.broadcast_to(seed[:, None], (6, topology.n_links)))
        return -stack(
            jax.jvp(lambda v: forces(model, kinematics, v), (velocities,), (direction,))[1]
        )

    by_link = jax.vmap(response)(jnp.eye(6, dtype=qvel.dtype))  # [cause, effect, link]
    below = add_up(topology.moves.T, by_link.reshape(36, -1)).reshape(6, 6, -1)
    axes, outer = stack(kinematics.axes), topology.partition.outer
    felt, exerted = (
        total(b[k] * axes[k][None] for k in range(6)) for b in (below.swapaxes(0, 1), below)
    )
    lower = np.tril(topology.related)
    return outer(felt, axes).masked(lower) + outer(axes, exerted).masked(lower.T & ~lower)
