"""Contacts of a plane with each convex shape. Each function returns a fixed number of slots."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, where
from ..core.compaction import each_wanted
from ..core.vector import Vec3
from .contact import FAR, Contact
from .shapes import Polytopes, ShapePairs, Shapes, breadth
from .spanning import spanning


def _touch(plane: Shapes, centre: Vec3, radius: Array | float = 0.0) -> Contact:
    """The contact of a ball, or with no radius, of a point."""
    normal = plane.axes.z
    distance = normal.dot(centre - plane.pos) - radius
    return Contact(distance, centre - normal * (radius + distance / 2), normal, normal * 0.0)


def sphere(pairs: ShapePairs) -> Contact:
    plane, b = pairs.a, pairs.b
    return Contact.slots(_touch(plane, b.pos, b.size.x))


def capsule(pairs: ShapePairs) -> Contact:
    """One contact at each end, with friction aligned to the axis."""
    plane, b = pairs.a, pairs.b
    half = b.axes.z * b.size.z
    ends = (b.pos + half, b.pos - half)
    return Contact.slots(*(_touch(plane, end, b.size.x).replace(tangent=b.axes.z) for end in ends))


def ellipsoid(pairs: ShapePairs) -> Contact:
    """The lowest point of the unit ball, stretched by the size."""
    plane, b = pairs.a, pairs.b
    up = (b.axes.transpose() @ plane.axes.z).scale(b.size)
    return Contact.slots(_touch(plane, b.pos - b.axes @ (up.scale(b.size) * lax.rsqrt(up.dot(up)))))


def box(pairs: ShapePairs) -> Contact:
    """The lower end of each diagonal, which holds every corner that overlaps.

    For a thin box at a tilt those are all at one end. Looking ahead, the other end matters too, so
    there it is the corners of the lowest face.
    """
    plane, b = pairs.a, pairs.b
    x, y, z = (axis * half for axis, half in zip(b.axes, b.size))
    if pairs.sweep is None:
        diagonals = (z + x + y, z + x - y, z - x + y, z - x - y)
        corners = [where(d.dot(plane.axes.z) > 0, -d, d) for d in diagonals]
    else:
        i, j, k = (jnp.abs(axis.dot(plane.axes.z)) for axis in b.axes)
        down, u, v = where((k >= i) & (k >= j), (z, x, y), where(i > j, (x, y, z), (y, z, x)))
        down, u, v = materialize((where(down.dot(plane.axes.z) > 0, -down, down), u, v))
        corners = [down + u + v, down + u - v, down - u + v, down - u - v]
    return Contact.slots(*(_touch(plane, b.pos + corner) for corner in corners))


def cylinder(pairs: ShapePairs) -> Contact:
    """The lowest point of each rim, and two more that make a triangle on the lower rim."""
    plane, b = pairs.a, pairs.b
    normal, radius = plane.axes.z, b.size.x
    axis = where(b.axes.z.dot(normal) > 0, -b.axes.z, b.axes.z)
    # Working in the cylinder's own x and y keeps the direction on the rim however small the tilt.
    downhill = -(b.axes.x * b.axes.x.dot(normal) + b.axes.y * b.axes.y.dot(normal))
    radial = materialize(downhill.direction(b.axes.x, 0.1 * safe.eps(radius) ** 0.5) * radius)
    lower, upper = b.pos + axis * b.size.z, b.pos - axis * b.size.z
    back, side = lower - radial * 0.5, radial.cross(axis) * (math.sqrt(3) / 2)
    return Contact.slots(
        *(_touch(plane, p) for p in (lower + radial, upper + radial, back + side, back - side))
    )


def _lowest(
    polytopes: Polytopes, rows: Array, b: Shapes, up: Vec3, reach: Array, *, ahead: bool
) -> tuple[Array, Array]:
    """The vertices to use, and which are of use. The plane is through the origin."""
    points = materialize(b.axes @ polytopes.all_vertices(rows).scale(b.size))
    heights = up.dot(b.pos + points)
    given = (points, heights, heights < reach, up, breadth(b.size))
    chosen, usable = spanning(*given)
    if not ahead:
        return chosen, usable
    near, found_near = spanning(*given, rounded=True)
    twice = jnp.any((near[1:, None] == chosen[None]) & usable[None], axis=1)
    return jnp.concatenate([chosen, near[1:]]), jnp.concatenate([usable, found_near[1:] & ~twice])


def hull(pairs: ShapePairs) -> Contact:
    """Four vertices that span those within reach. Looking ahead, also three around the lowest."""
    plane, b, rows, polytopes = pairs.a, pairs.b, jnp.asarray(pairs.rows[1]), pairs.polytopes
    assert polytopes is not None, "a model with hulls has the tables"
    lowest = functools.partial(_lowest, ahead=pairs.sweep is not None)
    given = lax.stop_gradient((polytopes, rows, b.moved(-plane.pos), plane.axes.z, pairs.reach))
    if polytopes.are_long:
        blank = jnp.zeros_like(rows, shape=(4 if pairs.sweep is None else 7, len(rows)))
        chosen, usable = each_wanted(lowest, pairs.reach > -FAR / 2, (blank, blank > 0), *given)
    else:
        chosen, usable = lowest(*given)
    unit = materialize(polytopes.vertex(rows, chosen))
    found = _touch(plane, b.pos + b.axes @ unit.scale(b.size))
    return jax.tree.map(lambda x: jnp.broadcast_to(x, chosen.shape), found).only_where(usable)
