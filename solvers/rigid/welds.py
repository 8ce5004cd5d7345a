"""Welds: a frame on one link held to a frame on another, by six soft rows.

Three are the gap between the frames. Three are the vector part u of the quaternion (w, u) that
turns the second to the first, times `torque_scale`. With d the relative spin in the second frame,

    u' = (w d + d x u) / 2,   w' = -d . u / 2

The targets allow for the acceleration that the rows have at a constant `qvel`, so that a fast
linkage stays closed.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import join, matmul, stack
from ..core.spatial import Spatial
from ..core.vector import Pose, Vec3
from . import sites
from .inverse_inertia import InverseInertia
from .kinematics import Kinematics, identity_poses, with_link_poses
from .mechanisms import Welds
from .model import RigidModel
from .penalties import DenseRows
from .softness import response
from .state import DynamicWelds, RigidSolverState

FREE = -2
"""Both links of a slot that holds no weld."""


def _all_welds(model: RigidModel, state: RigidSolverState) -> tuple[Welds, Array, Array]:
    """Those of the files and those made at run time; (2, welds), their links; and which hold."""
    parts = []
    if model.welds is not None and state.welds_active is not None:
        links = jnp.asarray(np.array(model.structure.mechanisms.welds, np.int32))
        parts.append((model.welds, links, state.welds_active != 0))
    if (made := state.dynamic_welds) is not None and model.weld_softness is not None:
        count, pose = len(made.pairs), made.pose
        origin = identity_poses(count, pose.dtype)
        softness = jax.tree.map(lambda x: jnp.repeat(x, count, axis=0), model.weld_softness)
        frames = origin[:, :3], origin[:, 3:], pose[:, :3], pose[:, 3:]
        own = Welds(*frames, jnp.ones(count, pose.dtype), softness)
        parts.append((own, jnp.maximum(made.pairs, -1), made.pairs[:, 0] != FREE))
    welds, links, holds = jax.tree.map(lambda *x: jnp.concatenate(x), *parts)
    return welds, links.T, holds


def _compliance(inverse: InverseInertia, welds: Welds, links: Array) -> Array:
    """(6, welds). The floor is for a link that turns about its own centre of mass."""
    linear, angular = (jnp.pad(x, (0, 1))[links] for x in (inverse.linear, inverse.angular))
    arms = jnp.sum(jnp.stack([welds.first_pos, welds.second_pos]) ** 2, axis=-1)
    linear = jnp.maximum(linear, safe.eps(linear) ** 0.5 * angular * arms)
    return jnp.repeat(jnp.stack([linear[0] + linear[1], angular[0] + angular[1]]), 3, axis=0)


def rows(
    model: RigidModel,
    inverse: InverseInertia,
    kinematics: Kinematics,
    state: RigidSolverState,
    shortest: Array,
) -> DenseRows:
    """`shortest` is the step that bounds their time constants."""
    topology, (welds, links, holds) = model.topology, _all_welds(model, state)
    first = sites.on_links(kinematics.links, links[0], welds.first_pos, welds.first_quat)
    second = sites.on_links(kinematics.links, links[1], welds.second_pos, welds.second_quat)
    a, b = (
        sites.point_motion(topology, kinematics, state.qvel, own, frame.pos)
        for own, frame in zip(links, (first, second))
    )
    back, scale = second.quat.inverse(), welds.torque_scale
    turn = back @ first.quat
    w, u, d = turn.w, turn.xyz, back.rotate(a.spin - b.spin)
    d_rate = back.rotate(a.spin_rate - b.spin_rate - b.spin.cross(a.spin))
    bending = d * (-d.dot(u) / 2) + d.cross(d * w + d.cross(u)) * 0.5 + d_rate * w + d_rate.cross(u)
    error = stack((first.pos - second.pos, u * scale))
    drift = stack((a.acceleration - b.acceleration, bending * (scale / 2)))

    axes = [Vec3.axis(k, scale) for k in range(3)]
    torques = [second.quat.rotate(e * w + u.cross(e)) * (scale / 2) for e in axes]

    def side(frame: Pose, own: Array) -> Array:
        wrenches = [sites.at(frame.pos, e) for e in axes] + [Spatial(t, t * 0.0) for t in torques]
        share = jnp.tile(sites.movers(topology, own), (6, 1))
        return sites.joint_rows(kinematics, join(wrenches), share)

    jacobian = side(first, links[0]) - side(second, links[1])
    softness = jax.tree.map(lambda x: jnp.tile(x, (6, 1)), welds.softness)
    spring = response(softness, _compliance(inverse, welds, links).ravel(), shortest)
    impedance = spring.impedance(jnp.tile(safe.sqrt(jnp.sum(error**2, axis=0)), 6))
    target = -spring.damping * matmul(jacobian, state.qvel)
    target -= spring.stiffness * impedance * error.ravel() + drift.ravel()
    weight = jnp.where(jnp.tile(holds, 6), spring.weight(impedance), 0.0)
    return DenseRows.equalities(target, weight, jacobian)


def _holding(made: DynamicWelds, pair: Array) -> Array:
    return jnp.all(jnp.sort(made.pairs, axis=-1) == jnp.sort(pair)[..., None, :], axis=-1)


def add(model: RigidModel, state: RigidSolverState, pair: Array) -> tuple[RigidSolverState, Array]:
    """Weld two links as they stand, and tell if there was no room. A welded pair is left as is."""
    made, now = state.dynamic_welds, with_link_poses(model, state)
    assert made is not None, "the caller has checked"
    origin = identity_poses(2, made.pose.dtype)
    poses = sites.on_links(
        Pose.of(now.links_pos, now.links_quat), pair, origin[:, :3], origin[:, 3:]
    )
    first, second = (jax.tree.map(lambda c, k=k: c[k], poses) for k in range(2))
    relative = second.inverse() @ first
    free, wanted = made.pairs[:, 0] == FREE, ~jnp.any(_holding(made, pair))
    slot = (free & wanted & (jnp.cumsum(free) == 1))[:, None]
    pose = jnp.concatenate([relative.pos.array(), relative.quat.array()])
    made = DynamicWelds(
        jnp.where(slot, pair[None], made.pairs), jnp.where(slot, pose[None], made.pose)
    )
    return state.replace(dynamic_welds=made), wanted & ~jnp.any(free)


def delete(state: RigidSolverState, pair: Array) -> RigidSolverState:
    """The state and the pair may have leading axes."""
    made = state.dynamic_welds
    assert made is not None, "the caller has checked"
    pairs = jnp.where(_holding(made, pair)[..., None], FREE, made.pairs)
    return state.replace(dynamic_welds=made.replace(pairs=pairs))
