"""Every convex shape in one form: a polytope, plus an ellipsoid, plus a ball.

A box or a hull is a polytope alone. A capsule is a segment plus a ball, and a cylinder a segment
plus a disc, which is a flat ellipsoid. The kind of shape is then data, and one compiled program
serves every pair. The ball is left out of all that follows, and its radius taken off at the end.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import first_largest, largest, materialize, where
from ..core.compaction import each_wanted
from ..core.linalg import keep
from ..core.pytree import Struct, static
from ..core.vector import Mat3, Vec3
from .shapes import Polytopes, ShapeType

T = TypeVar("T")


def per_side(vector: Vec3) -> Vec3:
    """A normal from the first shape to the second, as the outward direction of each."""
    return Vec3(*(jnp.stack([c, -c], axis=-2) for c in vector))


def side(vector: Vec3, k: int) -> Vec3:
    return Vec3(*(c[..., k, :] for c in vector))


def across(points: Vec3) -> Vec3:
    """From the point on the first shape to that on the second."""
    return side(points, 1) - side(points, 0)


class Convex(Struct):
    """Both shapes of some pairs. Components are (2, pairs), after any leading axes."""

    curved: bool = static()  # whether any may have an ellipsoid
    pos: Vec3
    frame: Mat3  # takes the shape of size 1 to the world; it may shear
    radius: Array
    rows: Array
    polytopes: Polytopes

    def is_a(self, *kinds: ShapeType) -> Array:
        return jnp.any(jnp.stack([self.rows == kind.value for kind in kinds]), axis=0)

    def moved(self, shift: Vec3) -> "Convex":
        """With the second shape shifted."""
        return self.replace(pos=self.pos + Vec3(*(jnp.stack([0 * c, c]) for c in shift)))

    @property
    def _axis(self) -> int:
        """Of the vertices or faces, in a search."""
        return -1 if self.polytopes.are_long else 0

    def _table(self, table: Array, axis: int) -> Vec3:
        table = lax.stop_gradient(table)
        if axis == 0:
            return Vec3(*lax.optimization_barrier(jnp.moveaxis(table, 0, -1)[:, :, self.rows]))
        return Vec3(*jnp.unstack(lax.optimization_barrier(table[self.rows]), axis=-2))

    def _beside_table(self, tree: T) -> T:
        return tree if self._axis == 0 else jax.tree.map(lambda c: c[..., None], tree)

    def vertices(self) -> Vec3:
        """At a size of 1, for `support` and `separation`."""
        return self._table(self.polytopes.vertices, self._axis)

    def vertex(self, index: Array) -> Vec3:
        return self.polytopes.vertex(self.rows, index)

    def _turned(self, normals: Vec3) -> Vec3:
        turned = self.frame.cofactor() @ normals
        square = turned.dot(turned)
        return turned * jnp.where(square > 0, lax.rsqrt(jnp.where(square > 0, square, 1.0)), 0.0)

    def largest_normals(self, count: int) -> Vec3:
        """Of the largest faces, in the world, along a first axis. Zero if a shape has no face."""
        return materialize(self._turned(self._table(self.polytopes.normals[..., :count], 0)))

    def facing(self, normal: Vec3) -> Array:
        """The face of each shape that looks most nearly at the other."""
        stretch, outward = self._beside_table(
            materialize((self.frame.cofactor(), per_side(normal)))
        )
        turned = stretch @ self._table(self.polytopes.normals, self._axis)
        along = turned.dot(outward)
        return first_largest(safe.divide(along * jnp.abs(along), turned.dot(turned)), self._axis)

    def normal(self, face: Array) -> Vec3:
        return self._turned(Vec3.of(jnp.asarray(self.polytopes.normals)[self.rows, :, face]))

    def outline(self, face: Array) -> Vec3:
        """The corners of a face at a size of 1, along a first axis."""
        corners = jnp.asarray(self.polytopes.faces)[self.rows, face]
        return Vec3.of(jnp.moveaxis(corners, -2, 0))

    def place(self, unit: Vec3) -> Vec3:
        return self.pos + self.frame @ unit

    def bulged(self, unit: Vec3, outward: Vec3) -> Vec3:
        """A point of the polytope plus the ellipsoid's farthest point, both at a size of 1."""
        if not self.curved:
            return unit
        x, y, z = self.frame.transpose() @ outward
        local = Vec3(x, y, jnp.where(self.is_a(ShapeType.ELLIPSOID), z, 0.0))
        # Along a cylinder's axis the whole disc is farthest, and its centre stands for it.
        least = 0.01 * safe.eps(x) * self.frame.x.dot(self.frame.x)
        least = jnp.where(self.is_a(ShapeType.CYLINDER), least, 0.0)
        square = local.dot(local)
        has = self.is_a(ShapeType.ELLIPSOID, ShapeType.CYLINDER) & (square > least)
        return where(has, unit + local * lax.rsqrt(jnp.where(has, square, 1.0)), unit)

    def support(self, vertices: Vec3, normal: Vec3) -> tuple[Array, Vec3]:
        """The vertex of each that reaches farthest towards the other, and `across` the two."""
        outward = per_side(normal)
        index = first_largest(self._heights(vertices, self._local(outward)), self._axis)
        return index, materialize(across(self.place(self.bulged(self.vertex(index), outward))))

    def separation(self, vertices: Vec3, normal: Vec3) -> Array:
        """Along `normal`. It is the same as from `support`, for much less work."""
        outward = per_side(normal)
        local = self._local(outward)
        if self._axis == 0:
            reach = largest(lambda some: self._heights(some, local), vertices)
        else:
            reach = jnp.max(lax.optimization_barrier(self._heights(vertices, local)), axis=-1)
        reach += self.bulged(local * 0.0, outward).dot(local)
        return normal.dot(across(self.pos)) - reach[..., 0, :] - reach[..., 1, :]

    def _local(self, outward: Vec3) -> Vec3:
        return materialize(self.frame.transpose() @ outward)

    def _heights(self, vertices: Vec3, directions: Vec3) -> Array:
        """With the axis of the vertices, and those of the directions."""
        spare = range(1, directions.x.ndim - 1) if self._axis == 0 else ()
        vertices = Vec3(*(lax.expand_dims(c, spare) for c in vertices))
        return vertices.dot(self._beside_table(directions))

    def each(self, search: Callable[..., T], wanted: Array, blank: T, *given: Any) -> T:
        """`search(shapes, *given)`, kept and constant. Pairs not `wanted` may get `blank`."""
        shapes, given = lax.stop_gradient((self, given))
        if not self.polytopes.are_long:
            return keep(search(shapes, *given))
        return each_wanted(
            lambda polytopes, own, *given: search(own.replace(polytopes=polytopes), *given),
            wanted,
            lax.stop_gradient(blank),
            shapes.polytopes,
            shapes.replace(polytopes=None),
            *given,
        )
