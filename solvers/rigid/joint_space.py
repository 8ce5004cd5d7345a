"""The positions that a search may give the joints of one entity.

Some degrees of freedom are chosen freely within their limits, coupled joints follow those, and the
rest stay. Positions are the entity's own part of `qpos`, and steps are in its tangent space.
"""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.pytree import Static, Struct, static
from . import coordinates
from .model import RigidModel
from .topology import JointType, Topology


class Freedom(Static):
    """Which joints move. Indices count within the entity."""

    topology: Topology
    first_q: int  # of the entity in the solver
    first_dof: int
    chosen: tuple[int, ...]  # degrees of freedom
    followers: tuple[tuple[int, int, int], ...]  # row in `couplings`, joint, leader; leaders first
    limited: bool

    @cached_property
    def is_chosen(self) -> np.ndarray:
        return np.isin(np.arange(self.topology.n_dofs), self.chosen)

    @cached_property
    def is_moving(self) -> np.ndarray:
        """For each degree of freedom: its joint is chosen in whole or in part, or follows."""
        joints = [*self.topology.dof_joint[self.is_chosen], *(j for _, j, _ in self.followers)]
        return np.isin(self.topology.dof_joint, joints)

    @cached_property
    def is_chosen_q(self) -> np.ndarray:
        """The entries of `qpos` that the chosen degrees of freedom change."""
        (qs, dofs), (quats, spins) = self.topology.straight, self.topology.quaternions
        mask = np.zeros(self.topology.n_qs, bool)
        mask[qs], mask[quats] = self.is_chosen[dofs], self.is_chosen[spins].any(axis=1)[:, None]
        return mask

    @cached_property
    def balls(self) -> np.ndarray:
        """(n, 3): the degrees of freedom of each ball joint that moves."""
        is_ball = self.topology.dof_type == JointType.BALL
        return np.flatnonzero(is_ball & self.is_moving).astype(np.int32).reshape(-1, 3)

    @property
    def qs(self) -> slice:
        return slice(self.first_q, self.first_q + self.topology.n_qs)

    @property
    def dofs(self) -> slice:
        return slice(self.first_dof, self.first_dof + self.topology.n_dofs)


class JointSpace(Struct):
    freedom: Freedom = static()
    lower: Array  # (dofs,) infinite but for hinges and slides
    upper: Array
    cones: Array  # (balls,) the largest angle of each
    qpos0: Array
    coefficients: Array  # (couplings, 5) of the whole model

    @staticmethod
    def of(freedom: Freedom, model: RigidModel) -> "JointSpace":
        """The limits of a joint that follows linearly become limits of its leader."""
        topology, limit = freedom.topology, model.dofs.limit[freedom.dofs]
        scalar, qpos0 = topology.dof_is_scalar & freedom.limited, model.joints.qpos0[freedom.qs]
        lower, upper = (
            jnp.where(scalar, limit[:, 0], -jnp.inf),
            jnp.where(scalar, limit[:, 1], jnp.inf),
        )
        for row, *joints in reversed(freedom.followers):
            (own, leader), (y0, x0) = topology.dof_start[joints], qpos0[topology.q_start[joints]]
            offset, slope, *higher = model.couplings.coefficients[row]
            linear = (slope != 0) & jnp.all(jnp.stack(higher) == 0)
            ends = jnp.stack([lower[own], upper[own]])
            mapped = x0 + safe.divide(safe.finite_or(ends, 0.0) - y0 - offset, slope)
            ends = jnp.where(jnp.isfinite(ends), mapped, jnp.where(slope > 0, ends, -ends))
            lower = lower.at[leader].max(jnp.where(linear, jnp.min(ends), -jnp.inf))
            upper = upper.at[leader].min(jnp.where(linear, jnp.max(ends), jnp.inf))
        cones = jnp.where(freedom.limited, limit[freedom.balls[:, 0], 1], jnp.inf)
        return JointSpace(freedom, lower, upper, cones, qpos0, model.couplings.coefficients)

    def positions(self, q: Array) -> Array:
        return coordinates.joint_positions(self.freedom.topology, q)

    def difference(self, q: Array, start: Array) -> Array:
        """(dofs,): the step from `start` to `q`."""
        step = coordinates.difference(self.freedom.topology, q, start)
        return jnp.where(self.freedom.is_moving, step, 0.0)

    def coupled(self, q: Array) -> Array:
        """With each follower where its leader puts it."""
        for row, *joints in self.freedom.followers:
            own, leader = self.freedom.topology.q_start[joints]
            value = jnp.polyval(self.coefficients[row, ::-1], q[leader] - self.qpos0[leader])
            q = q.at[own].set(self.qpos0[own] + value)
        return q

    def moved(self, q: Array, step: Array) -> Array:
        return self.coupled(coordinates.integrate(self.freedom.topology, q, step))

    def rates(self, start: Array, end: Array) -> Array:
        """(dofs,): the most speed of each, on a straight way that takes unit time."""
        topology, rates = self.freedom.topology, jnp.abs(self.difference(end, start))
        reach = jnp.abs(self.positions(start) - self.positions(self.qpos0))
        for row, *joints in self.freedom.followers:
            own, leader = topology.dof_start[joints]
            slopes = jnp.polyder(jnp.abs(self.coefficients[row, ::-1]))
            steepest = jnp.polyval(slopes, reach[leader] + rates[leader])
            rates = rates.at[own].set(steepest * rates[leader])
        return rates

    def _turns(self, position: Array) -> tuple[Array, Array]:
        """The axis (balls, 3) and the angle of each ball joint."""
        rotation = position[self.freedom.balls]
        angle = safe.sqrt(jnp.sum(rotation**2, axis=1))
        return safe.divide(rotation, angle[:, None]), angle

    def excess(self, q: Array) -> Array:
        """How far the worst of the moving joints is beyond its limit, or 0."""
        position = self.positions(q)
        beyond = jnp.maximum(self.lower - position, position - self.upper)
        straight = jnp.max(beyond, where=self.freedom.is_moving, initial=0.0)
        return jnp.max(self._turns(position)[1] - self.cones, initial=straight)

    def is_convex(self) -> Array:
        """Whether a straight way between two positions within the limits always stays in them."""
        curves = self.coefficients[np.array([row for row, _, _ in self.freedom.followers], int), 2:]
        return jnp.all(curves == 0) & jnp.all((self.cones < np.pi / 2) | (self.cones >= np.pi))

    def clamped(self, q: Array) -> Array:
        """The nearest position within the limits of the chosen joints."""
        freedom, position = self.freedom, self.positions(q)
        scalars = np.flatnonzero(freedom.is_chosen & freedom.topology.dof_is_scalar)
        places = freedom.topology.q_start[freedom.topology.dof_joint[scalars]]
        q = q.at[places].set(safe.clip(position, self.lower, self.upper)[scalars])
        axis, angle = self._turns(position)
        back = axis * jnp.where(angle > self.cones, self.cones - angle, 0.0)[:, None]
        return self.moved(q, jnp.zeros_like(position).at[freedom.balls].set(back))

    def _stops(self, q: Array) -> tuple[Array, Array, Array, Array]:
        """Which are on their lower limit, and on their upper; which balls are, and their axes."""
        position = self.positions(q)
        axis, angle = self._turns(position)
        on_cone = angle >= self.cones - 16 * safe.eps(q)
        return position <= self.lower, position >= self.upper, on_cone, axis

    def dragged(self, q: Array, changed: "JointSpace") -> Array:
        """(dofs,): the step that keeps joints on their limits as those become `changed`."""
        (low, high, on_cone, axis), position = self._stops(q), self.positions(q)
        step = jnp.where(low, changed.lower, jnp.where(high, changed.upper, position)) - position
        wider = jnp.where(on_cone, changed.cones, 0.0) - jnp.where(on_cone, self.cones, 0.0)
        step = step.at[self.freedom.balls].add(axis * wider[:, None])
        return jnp.where(self.freedom.is_chosen, step, 0.0)

    def unblocked(self, q: Array, push: Array | None) -> Array:
        """(dofs, dofs): projects a step onto the chosen directions that no limit stops.

        A limit stops those that `push` points through, or with None, all that are on it.
        """
        freedom, (low, high, on_cone, axis) = self.freedom, self._stops(q)
        if push is not None:
            low, high = low & (push < 0), high & (push > 0)
            on_cone &= jnp.sum(axis * push[freedom.balls], axis=1) > 0
        free = (freedom.is_chosen & ~low & ~high).astype(q.dtype)
        outward = jnp.where(on_cone[:, None], axis * free[freedom.balls], 0.0)
        rows, columns = freedom.balls[:, :, None], freedom.balls[:, None]
        return jnp.diag(free).at[rows, columns].add(-outward[:, :, None] * outward[:, None])

    def sample(self, key: Array, q: Array, travel: Array | float) -> Array:
        """A random position. With no limit, a joint turns any way, or slides `travel` from `q`."""
        position = self.positions(q)
        reach = jnp.where(self.freedom.topology.dof_is_rotation, np.pi, travel).astype(q.dtype)
        lower = safe.finite_or(self.lower - position, -reach)
        upper = safe.finite_or(self.upper - position, reach)
        step = jax.random.uniform(key, position.shape, q.dtype, lower, upper)
        return self.clamped(self.moved(q, jnp.where(self.freedom.is_chosen, step, 0.0)))
