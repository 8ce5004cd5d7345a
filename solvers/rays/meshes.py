"""Triangle meshes. Each has a tree in its own frame, and any number of copies in the world."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import first_largest, gathered, materialize, where
from ..core.pytree import Struct, array, static
from ..core.vector import Mat3, Vec3
from . import primitives, tree
from .hit import Hit
from .primitives import MISS, Rays, inverse
from .tree import LEAF, Found


class Forest(Struct):
    """The trees and triangles of several meshes, one after another."""

    nodes: Array = array(2, role="cache")
    triangles: Array = array(2, role="cache")  # (n, 9) a corner, and the two edges from it
    piece: Array = array(1, role="cache")  # what each adds to its copy's label
    normals: Array | None = array(2, role="cache", default=None)  # (n, 9) of the corners
    uv: Array | None = array(2, role="cache", default=None)  # (n, 6)
    colors: Array | None = array(2, role="cache", default=None)  # (n, 9)


def edges_of(xp: Any, corners: Any) -> Any:
    """Rows of `Forest.triangles`, from (n, 3, 3) corners."""
    return xp.concatenate([corners[:, :1], corners[:, 1:] - corners[:, :1]], axis=1).reshape(-1, 9)


def _vectors(rows: Array) -> list[Vec3]:
    return [Vec3(*(rows[..., i + k] for k in range(3))) for i in range(0, rows.shape[-1], 3)]


class Meshes(Struct):
    """All arrays but the forest's have a row for each copy."""

    is_mixed: bool = static()  # whether a copy's triangles are of several entities
    forest: Forest
    pos: Vec3
    back: Mat3  # from the world's axes to the mesh's own, scale included
    starts: Array  # (copies, 3) its first node, its `first_leaf`, and where its leaves start
    label: Array
    present: Array

    def only(self, shown: Array) -> "Meshes":
        if not self.is_mixed:
            return self.replace(present=self.present & gathered(shown, self.label))
        own, kept = self.forest, gathered(shown, self.label + self.forest.piece)[:, None]
        return self.replace(forest=own.replace(triangles=jnp.where(kept, own.triangles, 0.0)))

    def _local(self, rays: Rays, copy: Any) -> Rays:
        pos, back = gathered((self.pos, self.back), copy)
        return rays._replace(origin=back @ (rays.origin - pos), direction=back @ rays.direction)

    def _reach(self, low: Vec3, high: Vec3) -> tuple[Vec3, Vec3]:
        """A box in the world round all copies."""
        forth = self.back.inverse()
        centre = self.pos + forth @ ((low + high) * 0.5)
        half = jax.tree.map(jnp.abs, forth) @ ((high - low) * 0.501)
        return (
            jax.tree.map(lambda x: jnp.min(jnp.where(self.present, x, MISS)), centre - half),
            jax.tree.map(lambda x: jnp.max(jnp.where(self.present, x, -MISS)), centre + half),
        )

    def search(self, rays: Rays, any_will_do: bool) -> tuple[Found, Array]:
        """Each ray walks the copies whose boxes it passes, from the nearest on."""
        nodes, leaves = self.forest.nodes, self.forest.triangles.reshape(-1, 9 * LEAF)
        low, high = materialize(tree.bounds(nodes[self.starts[:, 0] + 1]))
        copies = jnp.arange(len(self.label), dtype=jnp.int32)[:, None]

        def through_copies(rays: Rays) -> tuple[Found, Array]:
            wide = self._local(jax.tree.map(lambda x: x[None], rays), copies)
            slowness = Vec3(*map(inverse, wide.direction))
            enter, leave = primitives.box(*gathered((low, high), copies), wide.origin, slowness)
            enter = jnp.maximum(enter, wide.near)
            entries = jnp.where((enter <= leave * 1.00001) & self.present[:, None], enter, MISS)

            def ahead(entries: Array, found: Found) -> Array:
                wanted = jnp.min(entries, axis=0) < found.t
                return wanted & (found.item < 0) if any_will_do else wanted

            def next_copy(carry: tuple[Array, Found, Array]) -> tuple[Array, Found, Array]:
                entries, found, chosen = carry
                copy = first_largest(-entries, 0)
                far = jnp.where(ahead(entries, found), found.t, -MISS)
                local = lax.optimization_barrier(self._local(rays._replace(far=far), copy))
                root, first, start = lax.optimization_barrier(tuple(self.starts[copy].T))

                def test(leaf: Array, found: Found) -> Found:
                    parts = _vectors(lax.optimization_barrier(gathered(leaves, start + leaf)))
                    t = [primitives.triangle(local, *parts[3 * k :][:3]) for k in range(LEAF)]
                    t = lax.optimization_barrier(t)
                    return tree.nearest_of(t, LEAF * (start + leaf), found)

                new = tree.walk(nodes, root, first, local, test, any_will_do)
                entries = jnp.where(copies == copy[None], MISS, entries)
                return entries, *where(new.item < 0, (found, chosen), (new, copy))

            none = jnp.full_like(rays.far, -1, jnp.int32)
            start = (entries, Found(rays.far, none), none)
            return lax.while_loop(lambda c: jnp.any(ahead(*c[:2])), next_copy, start)[1:]

        none = jnp.full_like(rays.far, -1, jnp.int32)
        wanted = tree.passes(rays, *materialize(self._reach(low, high)))
        return tree.among(wanted, through_copies, (Found(rays.far, none), none), rays)

    def touch(self, rays: Rays, found: Found, detail: Array) -> Hit:
        own = lax.optimization_barrier(gathered(self.forest.replace(nodes=None), found.item))
        corner, first, second = _vectors(own.triangles)
        crossing = primitives.through_plane(self._local(rays, detail), corner, first, second)
        t, u, v = materialize(crossing)
        t, u, v = jnp.where(t < MISS, t, found.t), jnp.clip(u, 0, 1), jnp.clip(v, 0, 1)
        back, label = gathered((self.back, self.label), detail)
        up = Vec3.axis(2, t)

        def in_world(normal: Vec3) -> Vec3:
            unit = materialize(normal.direction(up, 1e-15))
            return materialize((back.transpose() @ unit).direction(up, 1e-15))

        def mixed(a: Any, b: Any, c: Any) -> Any:
            return a * (1 - u - v) + b * u + c * v

        hit = Hit.plain(t, label + own.piece, in_world(first.cross(second)), up * 0.0)
        if own.normals is not None:
            hit = hit._replace(smooth=in_world(mixed(*_vectors(own.normals))))
        if own.uv is not None:
            place = [mixed(*(own.uv[:, 2 * i + k] for i in range(3))) for k in range(2)]
            hit = hit._replace(place=Vec3(place[0], place[1], 0 * t))
        return hit if own.colors is None else hit._replace(tint=mixed(*_vectors(own.colors)))
