"""Contact of particles with planes: a damped spring, and a second one for friction that sticks.

It acts on particles, not on the grid, so a plane is where it is said to be, at any tilt, and the
motion is continuous in its pose. The springs are as stiff as a substep allows with room to spare:
a column of height H sinks by 4 g H dt^2 over the spacing of particles.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..continuum.planes import Planes
from ..core import safe
from ..core.arrays import materialize
from ..core.vector import Mat3, Vec3

_STIFFNESS = 0.25  # of a spring, in units of a particle's mass over dt^2
_DAMPING = 0.5  # in units of its mass over dt
_DEEPEST = 0.5  # in cells: a particle that is further in is pushed no harder


class Kick(NamedTuple):
    """For each unit of a particle's mass."""

    impulse: Vec3
    moment: Mat3  # the normal impulse times its arm, which reaches the particle's rim
    shear: Vec3  # the new stretch of friction's spring


def kick(
    planes: Planes,
    pos: Vec3,
    vel: Vec3,
    shear: Vec3,
    radius: Array,
    friction: Array,
    spacing: float,
    dt: Array,
) -> Kick:
    zero = jnp.zeros_like(radius)
    push, limit, moment = Vec3(zero, zero, zero), zero, Mat3.isotropic(zero)
    sizes = []
    for plane in planes:
        overlap = jnp.minimum(radius - plane.distance(pos), _DEEPEST * spacing)
        size = overlap * (_STIFFNESS / dt) - _DAMPING * vel.dot(plane.normal)
        sizes.append(jnp.maximum(size, 0))
    for plane, size in zip(planes, materialize(sizes)):
        push, limit = push + plane.normal * size, limit + plane.friction_with(friction) * size
        moment += Mat3.outer(plane.normal, plane.normal) * size
    push, limit = materialize((push, limit))
    normal = materialize(push * safe.divide(1.0, push.norm()))
    shear = materialize((shear + vel * dt).reject(normal))
    drag = materialize(shear * (_STIFFNESS / dt) + vel.reject(normal) * _DAMPING)
    held, kept = materialize(
        (
            safe.share_within(limit, drag.norm()),
            safe.share_within(limit * (dt / _STIFFNESS), shear.norm()),
        )
    )
    return Kick(push - drag * held, moment * -radius, shear * kept)
