"""From joint rates to the relative motion at each contact, and from its forces back.

A contact has 3, 4 or 6 rows: along the normal and the two tangents, and then about them.
"""

import abc
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import (
    add_up,
    at,
    materialize,
    matmul,
    one_by_one,
    outer,
    stack,
    sum_over,
    take,
    total,
)
from ..core.blocks import Blocks
from ..core.compaction import used_length
from ..core.pytree import Struct, static
from ..core.spatial import Spatial
from ..core.vector import Mat3, Vec3
from . import dynamics
from .collision import Contacts
from .kinematics import Kinematics
from .model import RigidModel
from .topology import Topology

Apply = Callable[[Any, Array], Array]
"""Each contact's own matrix, given by its coefficients, times (rows, contacts, ...)."""


class ContactJacobian(Struct, abc.ABC):
    @abc.abstractmethod
    def project(self, rates: Array) -> Array:
        """J v, as (rows, contacts)."""

    @abc.abstractmethod
    def lift(self, forces: Array) -> Array:
        """J^T f."""

    @abc.abstractmethod
    def leverage(self) -> Array:
        """The length of each normal row, up to 1: how fast a unit of joint speed opens its gap."""

    @abc.abstractmethod
    def among(self, index: Array | slice) -> Self:
        """For some of the contacts."""

    @abc.abstractmethod
    def add_product(self, matrix: Blocks, apply: Apply, coefficients: Any, used: Array) -> Blocks:
        """matrix + the blocks of J^T C J, where C is zero for contacts that are not `used`."""


class DenseJacobian(ContactJacobian):
    """For a scene of few joints, as one matrix."""

    rows: Array  # (rows, contacts, dofs)

    def project(self, rates: Array) -> Array:
        return matmul(self.rows.reshape(-1, len(rates)), rates).reshape(self.rows.shape[:2])

    def lift(self, forces: Array) -> Array:
        return matmul(forces.ravel(), self.rows.reshape(forces.size, -1))

    def leverage(self) -> Array:
        return safe.sqrt(jnp.minimum(jnp.sum(self.rows[0] ** 2, axis=-1), 1.0))

    def among(self, index: Array | slice) -> Self:
        return self.replace(rows=self.rows[:, index])

    def add_product(self, matrix: Blocks, apply: Apply, coefficients: Any, used: Array) -> Blocks:
        if not one_by_one():
            weighted = apply(jax.tree.map(lambda c: c[:, None], coefficients), self.rows)
            flat = (x.reshape(-1, x.shape[-1]) for x in (self.rows, weighted))
            return matrix + matrix.partition.outer(*flat)

        def add(k: Array, matrix: Blocks) -> Blocks:
            rows = at(self.rows, k, 1)[:, None]
            weighted = apply(jax.tree.map(lambda c: at(c, k)[None, None], coefficients), rows)
            rows, weighted = lax.optimization_barrier((rows[:, 0], weighted[:, 0]))
            return matrix + matrix.partition.outer(rows, weighted)

        # Contacts fill the buffer from the front, and mostly leave the rest empty.
        return lax.fori_loop(jnp.int32(0), used_length(used), add, matrix)


def _unit_forces(frame: Mat3, arm: Vec3, n_rows: int) -> list[Spatial]:
    """The spatial force of each row, acting at `arm`."""
    forces = [Spatial(arm.cross(axis), axis) for axis in frame]
    return [*forces, *(Spatial(axis, axis * 0.0) for axis in frame)][:n_rows]


class LinkJacobian(ContactJacobian):
    """For many separate bodies, by way of the motion of each link. No matrix is made."""

    topology: Topology = static()
    n_rows: int = static()
    axes: Spatial
    links: Array  # (2, contacts)
    arms: Vec3  # (2, contacts), from the origin of each link's tree
    frame: Mat3

    def project(self, rates: Array) -> Array:
        motion = take(sum_over(self.topology.moves, self.axes * rates), self.links)
        relative = Spatial(motion.angular, motion.at(self.arms))
        relative = jax.tree.map(lambda c: c[1] - c[0], relative)
        rows = [
            axis.dot(part) for part in (relative.linear, relative.angular) for axis in self.frame
        ]
        return stack(rows[: self.n_rows])

    def leverage(self) -> Array:
        """Loose bodies are left out of the rows, since any contact moves them in full."""
        moves, loose = self.topology.moves, self.topology.dof_is_loose
        if loose.all():
            return jnp.ones_like(self.frame.x.x)
        axes = stack(self.axes)[:, ~loose]
        moved = jnp.asarray(moves[:, ~loose].astype(axes.dtype))[self.links]
        normal = Vec3(*(jnp.stack([c, c]) for c in self.frame.x))
        forces = stack(Spatial(self.arms.cross(normal), normal)).reshape(6, -1)
        first, second = outer(forces, axes).reshape(moved.shape) * moved
        square = jnp.minimum(jnp.sum((second - first) ** 2, axis=-1), 1.0)
        on_loose = jnp.any(jnp.asarray(moves[:, loose].any(axis=1))[self.links], axis=0)
        return safe.sqrt(jnp.where(on_loose, 1.0, square))

    def among(self, index: Array | slice) -> Self:
        links, arms = jax.tree.map(lambda x: x[:, index], (self.links, self.arms))
        return self.replace(links=links, arms=materialize(arms), frame=take(self.frame, index))

    def _onto_links(self, rows: Array) -> Array:
        """The sums of (k, 2, contacts) over each link."""
        sums = jnp.zeros((self.topology.n_links, len(rows)), rows.dtype)
        updates = rows.reshape(len(rows), -1).T
        return sums.at[self.links.ravel()].add(updates, mode="promise_in_bounds").T

    def lift(self, forces: Array) -> Array:
        rows = [*forces, *[0 * forces[0]] * (6 - self.n_rows)]
        wrench = Spatial(self.frame @ Vec3(*rows[3:]), self.frame @ Vec3(*rows[:3]))
        wrench = jax.tree.map(lambda c: jnp.stack([-c, c]), materialize(wrench))
        sums = self._onto_links(
            stack((wrench.angular + self.arms.cross(wrench.linear), wrench.linear))
        )
        on_links = Spatial(Vec3(*sums[:3]), Vec3(*sums[3:]))
        return self.axes.dot(sum_over(self.topology.moves.T, on_links))

    def add_product(self, matrix: Blocks, apply: Apply, coefficients: Any, used: Array) -> Blocks:
        """Each end adds to its link's inertia. That overstates a tree's contact with itself."""
        frame = jax.tree.map(lambda c: jnp.stack([c, c]), self.frame)
        forces = jnp.stack([stack(f) for f in _unit_forces(frame, self.arms, self.n_rows)])
        weighted = apply(jax.tree.map(lambda c: c[None, None], coefficients), forces)
        weighted = lax.optimization_barrier(weighted)
        upper = np.triu_indices(6)
        products = total(f[upper[0]] * w[upper[1]] for f, w in zip(forces, weighted))
        below = add_up(self.topology.moves.T, self._onto_links(products))
        entry, axes = np.zeros((6, 6), np.int32), stack(self.axes)
        entry[upper] = entry[upper[::-1]] = np.arange(len(upper[0]))
        momenta = lax.optimization_barrier(total(below[entry[k]] * axes[k][None] for k in range(6)))
        return matrix + dynamics.composite(self.topology, momenta, axes)


def jacobian(
    model: RigidModel, kinematics: Kinematics, contacts: Contacts, n_rows: int
) -> ContactJacobian:
    topology, found = model.topology, contacts.geometry
    links, frame = jnp.asarray(model.structure.geom_links)[contacts.geoms], found.frame()
    if not topology.partition.is_whole:
        arms = materialize(contacts.ends() - take(kinematics.link_origin, links))
        return LinkJacobian(topology, n_rows, kinematics.axes, links, arms, materialize(frame))

    # Each row is a unit force at the contact, dotted with the axes that move only one side.
    axes = stack(kinematics.world_axes())
    moves = jnp.asarray(topology.moves.astype(np.dtype(axes.dtype)))

    def rows(point: Vec3, moved: Array) -> Array:
        forces = jnp.concatenate([stack(f) for f in _unit_forces(frame, point, n_rows)], axis=1)
        return outer(forces, axes).reshape(n_rows, *moved.shape) * moved[None]

    if found.shift is None:
        return DenseJacobian(rows(found.point, moves[links[1]] - moves[links[0]]))
    first, second = jax.vmap(rows)(contacts.ends(), moves[links])
    return DenseJacobian(second - first)
