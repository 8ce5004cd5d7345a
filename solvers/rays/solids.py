"""Planes, spheres, capsules, ellipsoids, cylinders and boxes, met exactly."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import gathered, materialize, where
from ..core.pytree import Struct, static, with_leaves
from ..core.vector import Mat3, Vec3
from ..geometry.shapes import ShapeType
from . import primitives, tree
from .hit import Hit
from .primitives import MISS, Rays
from .tree import Found

_FEW = 24  # up to this many are each tried against every ray


class Placed(Struct):
    pos: Vec3
    axes: Mat3 | None  # None for spheres that need no frame
    size: Vec3
    kind: Array  # a `ShapeType`, or -1 if it is absent; a float, so that all fit one table

    def local(self, rays: Rays) -> Rays:
        offset = rays.origin - self.pos
        if self.axes is None:
            return rays._replace(origin=offset)
        back = self.axes.transpose()
        return rays._replace(origin=back @ offset, direction=back @ rays.direction)

    def distance(self, kinds: tuple[ShapeType, ...], rays: Rays) -> Array:
        t = primitives.solid(kinds, self.kind, self.local(rays), self.size)
        return jnp.where(self.kind < 0, MISS, t)

    def reach(self) -> Vec3:
        """Along the world's axes."""
        x, y, z = self.size
        if self.axes is None:
            return self.size
        half = Vec3(x, y, z + jnp.where(self.kind == ShapeType.CAPSULE.value, x, 0.0))
        return jax.tree.map(jnp.abs, self.axes) @ half


class Solids(Struct):
    runs: tuple[tuple[ShapeType, int], ...] = static()  # the kinds and their counts, in order
    shapes: Placed
    label: Array
    nodes: Array | None  # with a tree, the shapes are in its order instead

    @staticmethod
    def of(runs: tuple[tuple[ShapeType, int], ...], shapes: Placed, label: Array) -> "Solids":
        """Planes are endless, so they and any shapes beside them get no tree."""
        if len(label) <= _FEW or ShapeType.PLANE in dict(runs):
            return Solids(runs, shapes, label, None)
        order = tree.morton_order(lax.stop_gradient(shapes.pos.array()), shapes.kind >= 0)
        shapes, label = lax.optimization_barrier(gathered((shapes, label), order))
        still = lax.stop_gradient(shapes)
        reach = where(still.kind < 0, Vec3(-MISS, -MISS, -MISS), still.reach())  # type: ignore[arg-type]
        corners = (still.pos - reach).array(), (still.pos + reach).array()
        return Solids(runs, shapes, label, tree.nodes_of(jnp, *corners, tree.leaf_size(len(label))))

    @property
    def kinds(self) -> tuple[ShapeType, ...]:
        return tuple(dict(self.runs))

    def only(self, shown: Array) -> "Solids":
        kind = jnp.where(gathered(shown, self.label), self.shapes.kind, -1.0)
        return self.replace(shapes=self.shapes.replace(kind=kind))

    def _one_by_one(self, rays: Rays) -> Found:
        found, start = Found(rays.far, jnp.full_like(rays.far, -1, jnp.int32)), 0
        for kind, count in self.runs:

            def nearer(i: Array, found: Found, kind: ShapeType = kind) -> Found:
                t = lax.optimization_barrier(gathered(self.shapes, i).distance((kind,), rays))
                return tree.nearest_of([t], i, found)

            found = lax.fori_loop(jnp.int32(start), jnp.int32(start + count), nearer, found)
            start += count
        return found

    def _by_tree(self, nodes: Array, rays: Rays, any_will_do: bool) -> Found:
        n, size = len(self.label), tree.leaf_size(len(self.label))
        columns = jnp.stack(jax.tree.leaves(self.shapes), axis=1)
        table = jnp.pad(columns, ((0, -n % size), (0, 0)), constant_values=-1)
        table = lax.optimization_barrier(table.reshape(-1, size, columns.shape[1]))

        def walk(rays: Rays) -> Found:
            def test(leaf: Array, found: Found) -> Found:
                rows = lax.optimization_barrier(gathered(table, leaf))
                shapes = with_leaves(self.shapes, jnp.unstack(rows, axis=2))
                wide = jax.tree.map(lambda x: x[:, None], rays)
                t = lax.optimization_barrier(shapes.distance(self.kinds, wide))
                return tree.nearest_of(list(jnp.unstack(t, axis=1)), size * leaf, found)

            return tree.walk(nodes, 0, tree.first_leaf(len(table)), rays, test, any_will_do)

        none = Found(rays.far, jnp.full_like(rays.far, -1, jnp.int32))
        return tree.among(tree.passes(rays, *tree.bounds(nodes[1])), walk, none, rays)

    def search(self, rays: Rays, any_will_do: bool) -> tuple[Found, Array]:
        nodes = self.nodes
        found = self._one_by_one(rays) if nodes is None else self._by_tree(nodes, rays, any_will_do)
        return found, found.item

    def touch(self, rays: Rays, found: Found, detail: Array) -> Hit:
        own: Any
        own, label = gathered((self.shapes, self.label), found.item)
        local = own.local(rays)
        local = Rays(*materialize((local.origin, local.direction)), rays.near, rays.far)
        t = lax.optimization_barrier(primitives.solid(self.kinds, own.kind, local, own.size))
        t = jnp.where(t < MISS, t, found.t)  # at the very rim, rounding may differ from the search
        point = materialize(local.at(t))
        normal = materialize(primitives.solid_normal(self.kinds, own.kind, point, own.size))
        return Hit.plain(t, label, normal if own.axes is None else own.axes @ normal, point)
