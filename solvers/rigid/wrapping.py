"""The shortest path between two points, around or through a sphere or an endless cylinder.

The path bends in one plane: that of its ends and the sphere's centre, or the cylinder's cross
section. There its ends lie at radii r0 and r1, an angle apart. It leaves the circle of radius R
along tangents, which take up acos(R / r) of that angle at each end, and lies on the circle for the
rest, if any is left. Unrolled, a path on a cylinder is straight, so it rises at an even rate.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import where
from ..core.vector import Vec3

_HALVINGS = 26  # and then a step of Newton's, which doubles the digits


def _angle(y: Array, x: Array) -> Array:
    return jnp.arctan2(y, jnp.where((x == 0) & (y == 0), 1.0, x))


def _short_way(angle: Array) -> Array:
    return angle - 2 * np.pi * jnp.round(angle / (2 * np.pi))


def _chord(r: Array, radius: Array, angle: Array) -> Array:
    """The distance between points at two radii, `angle` apart."""
    return safe.sqrt((r - radius) ** 2 + 4 * r * radius * jnp.sin(angle / 2) ** 2)


def _reflection(r0: Array, r1: Array, radius: Array, apart: Array) -> Array:
    """The angle, between 0 and `apart`, of the point on the circle that is nearest both ends."""

    def slopes(angle: Array, r0: Array, r1: Array, radius: Array, apart: Array) -> list[Array]:
        """The first and second derivatives of the two distances' sum, over the radius."""
        first = second = 0 * angle
        for r, own in ((r0, angle), (r1, angle - apart)):
            inverse = safe.divide(1.0, _chord(r, radius, own))
            pull = r * jnp.sin(own) * inverse
            first, second = first + pull, second + (r * jnp.cos(own) - radius * pull**2) * inverse
        return [first, second]

    still = lax.stop_gradient((r0, r1, radius, apart))

    def halve(_: Array, search: tuple[Array, Array]) -> tuple[Array, Array]:
        angle, step = search
        return angle - jnp.sign(slopes(angle, *still)[0]) * step, step / 2

    angle = lax.fori_loop(0, _HALVINGS, halve, (still[3] / 2, jnp.abs(still[3]) / 4))[0]
    return angle - safe.divide(*slopes(angle, r0, r1, radius, apart))


def wrap(
    start: Vec3,
    end: Vec3,
    side: Vec3,
    radius: Array,
    *,
    is_sphere: np.ndarray,
    has_side: np.ndarray,
    through: np.ndarray,
) -> tuple[Array, Vec3, Vec3]:
    """The length, and where the path meets and leaves the shape, all in the shape's frame.

    Both points of a straight path are its middle.
    """
    z, tiny = Vec3.axis(2, radius), safe.eps(radius) ** 2
    outward = where(is_sphere, start, start.reject(z)).direction(Vec3.axis(0, radius), tiny)
    normal = outward.cross(end).direction(outward.perpendiculars()[0], tiny)
    normal = where(is_sphere, normal, z)
    across = normal.cross(outward)

    x, y = end.dot(outward), end.dot(across)
    r0, r1, apart = start.dot(outward), safe.sqrt(x * x + y * y), _angle(y, x)
    toward = _angle(side.dot(across), side.dot(outward))
    apart = jnp.where(has_side & ~through, toward + _short_way(apart - toward), apart)

    tangents = [safe.sqrt(jnp.maximum(r * r - radius * radius, 0.0)) for r in (r0, r1)]
    lead, trail = (_angle(tangent, radius) for tangent in tangents)
    arc, sense = jnp.abs(apart) - lead - trail, jnp.sign(apart)
    bends = (r0 > radius) & (r1 > radius) & ((arc > 0) != through)
    meets, leaves = sense * lead, apart - sense * trail
    lengths = [tangents[0], radius * arc, tangents[1]]
    if through.any():
        touch = _reflection(r0, r1, radius, apart)
        inner = [_chord(r0, radius, touch), 0 * arc, _chord(r1, radius, apart - touch)]
        meets, leaves, lengths = where(through, (touch, touch, inner), (meets, leaves, lengths))

    flat = lengths[0] + lengths[1] + lengths[2]
    base, rise = start.dot(normal), (end - start).dot(normal)

    def on_shape(angle: Array, along: Array) -> Vec3:
        height = base + rise * safe.divide(along, flat)
        point = (outward * jnp.cos(angle) + across * jnp.sin(angle)) * radius + normal * height
        return where(bends, point, (start + end) * 0.5)

    length = jnp.where(bends, safe.sqrt(flat * flat + rise * rise), (end - start).norm())
    return length, on_shape(meets, lengths[0]), on_shape(leaves, flat - lengths[2])
