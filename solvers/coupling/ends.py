"""The two ends of a spring: on nodes, or on a rigid link. Each tells how it moves and yields.

A body that many springs act on is shared out among them (Tonge, Benevolenski and Voroshilov, 2012).
So together they are never too stiff for it, however light it is.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from ..core.arrays import gathered, stack, total
from ..core.pytree import Struct
from ..core.vector import Vec3
from .links import Links

T = TypeVar("T")


class Nodes(Struct):
    """Of all coupled solvers, at one moment."""

    pos: Vec3
    vel: Vec3
    give: Array  # its solver's substep squared over its mass; 0 if it is pinned
    friction: Array
    drag: Array  # N s/m, against a wall with no slip


class Tally(NamedTuple):
    """Sums over springs, with the quantities along the last axis."""

    nodes: Array
    links: Array

    @staticmethod
    def zeros(nodes: Nodes, links: Links | None, shape: tuple[tuple[int, ...], ...]) -> "Tally":
        counts = len(nodes.give), 0 if links is None else len(links.tree)
        return Tally(*(jnp.zeros_like(nodes.give, shape=(n, *s)) for n, s in zip(counts, shape)))


def _added(sums: Array, index: Array, values: Array) -> Array:
    return sums.at[index].add(values, mode="promise_in_bounds")


class OnNodes(Struct):
    index: tuple[Array, ...]
    weights: tuple[Array, ...] | None

    def mean(self, values: T) -> T:
        if self.weights is None:
            return gathered(values, self.index[0])
        terms = list(zip(self.index, self.weights))
        return jax.tree.map(lambda x: total(gathered(x, i) * w for i, w in terms), values)

    def _spread(self, sums: Array, values: Array) -> Array:
        """`values` has the springs along its last axis."""
        if self.weights is None:
            return _added(sums, self.index[0], values.T)
        shares = [values * lax.broadcast_to_rank(w, values.ndim) for w in self.weights]
        return _added(sums, jnp.concatenate(self.index), jnp.concatenate(shares, axis=-1).T)

    def velocity(self, nodes: Nodes) -> Vec3:
        return self.mean(nodes.vel)

    def count(self, counts: Tally, acting: Array) -> Tally:
        return counts._replace(nodes=self._spread(counts.nodes, acting))

    def give(self, nodes: Nodes, counts: Tally) -> Array:
        weights: tuple[ArrayLike, ...] = self.weights or (1.0,)
        rows = [gathered((nodes.give, counts.nodes), i) for i in self.index]
        return total(give * count * w for (give, count), w in zip(rows, weights))

    def receive(self, loads: Tally, force: Vec3) -> Tally:
        return loads._replace(nodes=self._spread(loads.nodes, stack(force)))


class OnLinks(Struct):
    links: Links
    index: Array
    point: Vec3
    mobility: Array | None  # as `Nodes.give`; None if no link yields

    def _arm(self) -> Vec3:
        return self.point - gathered(self.links.com, self.index)

    def velocity(self, nodes: Nodes | None = None) -> Vec3:
        vel, ang = gathered((self.links.vel, self.links.ang), self.index)
        return vel + ang.cross(self._arm())

    def count(self, counts: Tally, acting: Array) -> Tally:
        if self.mobility is None:
            return counts
        return counts._replace(links=_added(counts.links, self.index, acting))

    def give(self, nodes: Nodes, counts: Tally) -> Array:
        if self.mobility is None:
            return jnp.zeros_like(self.point.x)
        tree = self.links.tree
        shared = _added(jnp.zeros_like(counts.links), tree, counts.links)[tree]
        return self.mobility * gathered(shared, self.index)

    def receive(self, loads: Tally, force: Vec3) -> Tally:
        wrench = stack((force, self._arm().cross(force))).T
        return loads._replace(links=_added(loads.links, self.index, wrench))
