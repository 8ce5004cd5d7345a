"""How far a straight motion of the joints stays clear of everything: conservative advancement.

No sampling of a motion can rule out a thin obstacle, so each stride is one that provably closes
no gap. Let V be the sum, over the degrees of freedom between two geoms, of the most speed that each
now gives a point of them, and W the sum of their rates of turn. As a point travels by D, its levers
grow by at most D, so D <= t (V + W D). A gap g therefore lasts for at least t = g / (V + W g).
"""

from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import matmul, take, where
from ..core.pytree import Static, Struct, static
from ..core.vector import Pose, Vec3
from ..geometry.bounds import Bounds
from ..geometry.shapes import Shapes
from . import collision
from .distances import distances
from .joint_space import Freedom, JointSpace
from .kinematics import Kinematics, forward_kinematics, link_poses
from .model import RigidModel, RigidStructure
from .state import RigidSolverState

NARROW = 2.5e-4
"""A motion ends where it has less than this to spare, in metres, since its strides shrink to it."""

_STRIDE = 0.2  # rad or m; a gap that lasts this far need not be known exactly
_MOST_STRIDES = 20_000


class Movers(Static):
    """What moves in a scene while a path is followed."""

    structure: RigidStructure
    freedom: Freedom
    holder: int  # the link that carries the links in `carried`, or -1
    carried: tuple[int, ...]
    collide: bool

    @cached_property
    def dofs(self) -> np.ndarray:
        return (self.freedom.first_dof + np.flatnonzero(self.freedom.is_moving)).astype(np.int32)

    @cached_property
    def moves(self) -> np.ndarray:
        """[geom, k]: the k-th of `dofs` moves it."""
        links = self.structure.geom_links
        links = np.where(np.isin(links, self.carried), self.holder, links)
        return self.structure.topology.moves[np.ix_(links, self.dofs)]

    @cached_property
    def pairs(self) -> np.ndarray:
        """Those of `structure.pairs` whose distance can change."""
        first, second = self.moves[self.structure.pair_table]
        return np.flatnonzero((first != second).any(axis=1) & self.collide).astype(np.int32)

    @cached_property
    def geoms(self) -> np.ndarray:
        return self.structure.pair_table[:, self.pairs]

    @cached_property
    def is_own(self) -> np.ndarray:
        """Whether a pair is within one tree, whose links may be close by design."""
        first, second = self.structure.topology.link_tree[self.structure.geom_links[self.geoms]]
        return np.asarray(first == second)

    @cached_property
    def parts(self) -> np.ndarray:
        """[side, pair, k]: the k-th of `dofs` moves that geom and not the other."""
        own = self.moves[self.geoms]
        return np.asarray(own & ~own[::-1])


class _Advance(NamedTuple):
    done: Array
    going: Array
    strides: Array


class FreeSpace(Struct):
    movers: Movers = static()
    model: RigidModel
    state: RigidSolverState
    joints: JointSpace
    grasp: Pose | None  # of each link in the holder's frame
    floor: Array  # (pairs,) the distance that each must keep
    beyond_limits: Array  # how far a joint may be

    @staticmethod
    def of(movers: Movers, model: RigidModel, state: RigidSolverState) -> "FreeSpace":
        """What is carried keeps the pose in its holder that it has in `state`."""
        grasp, zero = None, jnp.zeros((), state.qpos.dtype)
        if movers.carried:
            links = link_poses(model, state.qpos, state.mounts)
            grasp = jax.tree.map(lambda c: c[movers.holder], links).inverse() @ links
        joints = JointSpace.of(movers.freedom, model)
        return FreeSpace(
            movers, model, state, joints, grasp, jnp.tile(zero, len(movers.pairs)), zero
        )

    def _placed(self, q: Array) -> tuple[Kinematics, Shapes]:
        qpos = self.state.qpos.at[self.movers.freedom.qs].set(q)
        kinematics = forward_kinematics(self.model, qpos, self.state.mounts)
        links = kinematics.links
        if self.grasp is not None:
            is_carried = np.isin(np.arange(self.model.topology.n_links), self.movers.carried)
            links = where(is_carried, kinematics.link(self.movers.holder) @ self.grasp, links)
        return kinematics, collision.place_geoms(self.model, links)

    def gaps(self, q: Array, needed: Array) -> Array:
        """(pairs,): exact where they are below `needed`."""
        needed = jnp.broadcast_to(needed, self.floor.shape)
        return distances(self.model, self._placed(q)[1], self.movers.pairs, needed)

    def _speeds(self, kinematics: Kinematics, shapes: Shapes, rates: Array) -> tuple[Array, Array]:
        """V and W of each pair."""
        movers, bounds = self.movers, Bounds.of(shapes, self.model.structure.shape_rows)
        axes, origin = take((kinematics.axes, kinematics.dof_origin), movers.dofs)
        axes, origin = jax.tree.map(lambda c: c[None], (axes, origin))
        turns = self.model.topology.dof_is_rotation[movers.dofs].astype(rates.dtype)
        levers = axes.at(Vec3(*(c[:, None] for c in bounds.pos)) - origin).norm()
        levers += (bounds.half.norm() + bounds.radius)[:, None] * turns[None]
        speed = matmul(jnp.sum(jnp.where(movers.parts, levers[movers.geoms], 0.0), axis=0), rates)
        return speed, matmul(movers.parts.any(axis=0).astype(rates.dtype), turns * rates)

    def advance(self, start: Array, end: Array) -> Array:
        """The share of the straight way from `start` to `end` that is sure to be free."""
        joints, movers = self.joints, self.movers
        way, rates = (
            joints.difference(end, start),
            joints.rates(start, end)[movers.freedom.is_moving],
        )
        usual = safe.share_within(jnp.asarray(_STRIDE, way.dtype), safe.sqrt(jnp.sum(way**2)))

        def stride(old: _Advance) -> _Advance:
            q = joints.moved(start, way * old.done)
            # The limits of a ball, or of a joint that follows a curve, may cut a straight way.
            going = joints.excess(q) <= self.beyond_limits
            lasts = jnp.where(joints.is_convex(), 1.0, usual / 8)
            if len(movers.pairs):
                kinematics, shapes = self._placed(q)
                speed, turn = self._speeds(kinematics, shapes, rates)
                needed = self.floor + 2 * NARROW + speed * jnp.minimum(usual, 1 - old.done)
                spare = distances(self.model, shapes, movers.pairs, needed) - self.floor
                going &= jnp.all(spare > NARROW)
                lasts = jnp.minimum(lasts, 1 / jnp.max(speed / jnp.maximum(spare, NARROW) + turn))
            done = jnp.where(going, jnp.minimum(old.done + lasts, 1.0), old.done)
            return _Advance(done, going & (done < 1), old.strides + 1)

        first = _Advance(jnp.zeros_like(usual), usual > 0, jnp.int32(0))
        return lax.while_loop(lambda a: a.going & (a.strides < _MOST_STRIDES), stride, first).done
