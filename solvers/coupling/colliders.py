"""What a site can meet. Each kind of collider tells its box, and a site's depth in it."""

import abc
import functools
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import gathered, materialize, most_in_batch, stack, where
from ..core.vector import Vec3
from ..geometry.contact import FAR
from ..geometry.triangle import nearest_on_triangle
from .ends import Nodes, OnNodes
from .model import CouplingModel, Watches
from .solids import Solids
from .springs import Touch

_COVER = 1.8  # in radii: a smaller ball stays this far from a larger, so as not to slip between two
_NEIGHBOURS = 0.6  # in sizes: a body does not touch what is this near at rest


def site_ends(model: CouplingModel, site: Array | None = None) -> OnNodes:
    """Some of the sites, or all."""
    sites = model.sites
    ends = OnNodes(tuple(sites.nodes), None if sites.weights is None else tuple(sites.weights))
    return ends if site is None else lax.optimization_barrier(gathered(ends, site))


class Colliders(abc.ABC):
    """Those of one kind, at one moment."""

    def __init__(self, model: CouplingModel, watches: Watches, nodes: Nodes, solids: Any) -> None:
        self.model, self.watches, self.nodes = model, watches, nodes
        self.solids: Solids = solids

    @abc.abstractmethod
    def boxes(self) -> tuple[Vec3, Vec3]:
        """For each watch, the corners of a box beyond which no site touches it."""

    @abc.abstractmethod
    def touch(self, watch: Array, site: Array, side: Array) -> Touch:
        """`side` is what it last answered for the pair, or 0."""

    def gap(self, watch: Array, site: Array) -> Array:
        """No more than the way that is left until they touch."""
        return -self.touch(watch, site, jnp.zeros_like(watch, self.nodes.give.dtype)).depth

    def _of_site(self, watch: Array, site: Array) -> tuple[OnNodes, Vec3, Any]:
        ends, body = site_ends(self.model, site), gathered(self.watches.body, watch)
        return ends, materialize(ends.mean(self.nodes.pos)), gathered(self.model.bodies, body)

    def _rubbing(
        self, ends: OnNodes, body: Any, friction: Array, drag: Any = 0.0
    ) -> tuple[Array, Array]:
        """The larger friction counts, but a liquid has its own against anything."""
        own, own_drag = gathered((self.nodes.friction, self.nodes.drag), ends.index[0])
        return jnp.where((friction > own) & (body.is_liquid == 0), friction, own), own_drag + drag


class Geoms(Colliders):
    def boxes(self) -> tuple[Vec3, Vec3]:
        centre, half = gathered(self.solids.boxes(), self.watches.collider[0])
        radius = gathered(self.model.bodies.radius, self.watches.body)
        half += Vec3(radius, radius, radius)
        return centre - half, centre + half

    def touch(self, watch: Array, site: Array, side: Array) -> Touch:
        (ends, pos, body), geom = (
            self._of_site(watch, site),
            gathered(self.watches.collider[0], watch),
        )
        distance, normal = self.solids.nearest(geom, pos)
        friction, depth = gathered((self.solids.friction, self.solids.depth), geom)
        return Touch(
            ends,
            self.solids.ends(geom, pos),
            body.radius - distance,
            normal,
            side,
            *self._rubbing(ends, body, friction),
            body.size,
            body.radius + depth,
        )


class Balls(Colliders):
    def _reach(self, watch: Array) -> tuple[Array, Array]:
        node, body = gathered((self.watches.collider[0], self.watches.body), watch)
        a, b = (gathered(self.model.bodies.ball, i) for i in (body, self.model.node_body[node]))
        return node, jnp.maximum(a + b, _COVER * jnp.maximum(a, b))

    def boxes(self) -> tuple[Vec3, Vec3]:
        node, reach = self._reach(jnp.arange(len(self.watches.body), dtype=jnp.int32))
        centre, half = gathered(self.nodes.pos, node), Vec3(reach, reach, reach)
        return centre - half, centre + half

    def touch(self, watch: Array, site: Array, side: Array) -> Touch:
        (ends, pos, body), (node, reach) = self._of_site(watch, site), self._reach(watch)
        gap = materialize(pos - gathered(self.nodes.pos, node))
        normal = materialize(gap.direction(Vec3.axis(2, reach), 1e-9))
        theirs, drag = gathered((self.nodes.friction, self.nodes.drag), node)
        friction, drag = self._rubbing(ends, body, theirs, drag)
        is_liquid = gathered(self.model.bodies.is_liquid, self.model.node_body[node]) != 0
        friction = jnp.where(
            is_liquid & ((body.is_liquid == 0) | (theirs > friction)), theirs, friction
        )
        depth, other = reach - normal.dot(gap), OnNodes((node,), None)
        return Touch(ends, other, depth, normal, side, friction, drag, body.size, 0 * reach + FAR)


class Triangles(Colliders):
    """A site that has crossed one is pushed back to the side that it came from."""

    def boxes(self) -> tuple[Vec3, Vec3]:
        corners = [gathered(self.nodes.pos, index) for index in self.watches.collider]
        reach = gathered(self.model.bodies.reach, self.watches.body)
        return (
            Vec3(*(functools.reduce(jnp.minimum, x) - reach for x in zip(*corners))),
            Vec3(*(functools.reduce(jnp.maximum, x) + reach for x in zip(*corners))),
        )

    def _nearest(self, corners: tuple[Array, ...], pos: Vec3, of: Vec3) -> Any:
        return nearest_on_triangle(*materialize([gathered(of, i) - pos for i in corners]))

    def _sides(
        self,
        site: Array,
        side: Array,
        offset: Vec3,
        face: Vec3,
        over: Array,
        reach: Array,
        is_solid: Array,
    ) -> Array:
        """+1 or -1: where each site belongs. One that slides along behind a surface stays wrong."""
        height, aside = offset.dot(face), offset.reject(face)
        known = (side != 0) & (aside.dot(aside) < reach**2 / 4)  # else it may have gone round
        side = jnp.where(known, jnp.sign(side), safe.side(height))
        side, known = lax.optimization_barrier(
            (jnp.where(is_solid & (height > -reach), 1.0, side), known)
        )
        crossed = over & known & (side * height < 0)

        def handed_on() -> Array:
            rows = jnp.where(crossed[None], stack(offset), 0.0).T
            sums = jnp.zeros_like(height, shape=(len(self.model.sites.body), 3))
            through = Vec3.of(gathered(sums.at[site].add(rows, mode="promise_in_bounds"), site))
            alike = (height - through.dot(face)) ** 2 < through.dot(through) / 3
            return jnp.where(alike & ~known & (height != 0), -jnp.sign(height), side)

        any_crossed = most_in_batch(jnp.any(crossed).astype(jnp.int32)) > 0
        return lax.cond(any_crossed, handed_on, lambda: side)

    def gap(self, watch: Array, site: Array) -> Array:
        (ends, pos, body), model = self._of_site(watch, site), self.model
        corners = gathered(tuple(self.watches.collider), watch)
        gap = self._nearest(corners, pos, self.nodes.pos).offset.norm() - body.reach
        if model.rest_pos is None:
            return gap
        rest = Vec3.of(model.rest_pos)
        at_rest = self._nearest(corners, ends.mean(rest), rest).offset.norm()
        own = model.node_body[corners[0]] == gathered(self.watches.body, watch)
        return jnp.where(own & (at_rest < _NEIGHBOURS * body.size), FAR, gap)

    def touch(self, watch: Array, site: Array, side: Array) -> Touch:
        (ends, pos, body), model = self._of_site(watch, site), self.model
        corners = lax.optimization_barrier(gathered(tuple(self.watches.collider), watch))
        weights, offset, face, over = self._nearest(corners, pos, self.nodes.pos)
        is_solid = gathered(model.bodies.is_solid, gathered(model.node_body, corners[0])) != 0
        reach = body.reach
        side = self._sides(*lax.stop_gradient((site, side, offset, face, over, reach)), is_solid)
        normal = materialize(where(over, face * side, offset.direction(face * side, 1e-9)))
        from_behind = safe.clip(-3 * normal.dot(face) * jnp.where(is_solid, 1.0, side), 0.0, 1.0)
        depth = materialize(reach * (1 - from_behind) - normal.dot(offset))
        rubbing = self._rubbing(ends, body, gathered(self.nodes.friction, corners[0]))
        other = OnNodes(corners, tuple(weights))
        deepest = reach + jnp.where(is_solid, 0.8 * (reach + model.structure.skin), reach / 2)
        return Touch(ends, other, depth, normal, side, *rubbing, body.size, deepest)


COLLIDERS: dict[str, type[Colliders]] = {"geoms": Geoms, "triangles": Triangles, "balls": Balls}
