"""How each actuator's force reaches the joints: its length, and its moments on them.

| transmission | acts |
|---|---|
| "joint" | along the degrees of freedom of a joint |
| "parent" | the same, but a ball or free joint's axis is fixed in its parent |
| "tendon" | along a tendon |
| "site" | as a wrench in a site's frame, or between it and a reference site, in that one's frame |
| "gimbal" | as a torque between a site and a reference, in the frame of the site |
| "crank" | along the z axis of the reference site, through a rod to the site |
| "adhesion" | along the normals of a link's contacts, which share it evenly |
| "none" | nowhere: the row is a further input of another |
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import matmul, take, where
from ..core.spatial import Spatial
from ..core.vector import Quat, Vec3
from . import coordinates, sites, tendons
from .contact_jacobian import ContactJacobian
from .kinematics import Kinematics
from .model import RigidModel
from .sites import column
from .tendons import Paths


class Touches(NamedTuple):
    """The contacts that adhesion can pull on."""

    links: Array  # (2, slots)
    within_reach: Array
    jacobian: ContactJacobian
    n_rows: int


class Stance(NamedTuple):
    """What lengths and moments depend on."""

    qpos: Array
    kinematics: Kinematics
    tendons: Paths | None
    touches: Touches | None


def _field(model: RigidModel, name: str, rows: np.ndarray) -> np.ndarray:
    return column(model.structure.mechanisms.actuators, name)[rows]


def _joint(model: RigidModel, now: Stance, rows: np.ndarray) -> tuple[Array, Array]:
    topology = model.topology
    on_joint = _field(model, "joint", rows)[:, None] == topology.dof_joint[None]
    moment = jnp.where(on_joint, model.actuators.gear[rows][:, topology.dof_place], 0.0)
    return matmul(coordinates.joint_positions(topology, now.qpos), moment.T), moment


def _parent(model: RigidModel, now: Stance, rows: np.ndarray) -> tuple[Array, Array]:
    """A rotation leaves its own vector alone, so the length is that of "joint"."""
    length, moment = _joint(model, now, rows)
    quats, spins = model.topology.quaternions
    back = Quat.of(now.qpos[quats][None]).normalized().inverse()
    return length, moment.at[:, spins].set(back.rotate(Vec3.of(moment[:, spins])).array())


def _tendon(model: RigidModel, now: Stance, rows: np.ndarray) -> tuple[Array, Array]:
    assert now.tendons is not None, "an actuator's tendon is in the model"
    gear, own = model.actuators.gear[rows, 0], _field(model, "tendon", rows)
    return gear * now.tendons.length[own], gear[:, None] * now.tendons.jacobian[own]


def _site(model: RigidModel, now: Stance, rows: np.ndarray) -> tuple[Array, Array]:
    """Joints that move both sites take no part."""
    gear, poses = model.actuators.gear[rows], sites.site_poses(model, now.kinematics.links)
    own, other = _field(model, "site", rows), _field(model, "reference", rows)
    site, reference = take(poses, own), take(poses, np.where(other < 0, own, other))
    along, about = Vec3.of(gear[:, :3]), Vec3.of(gear[:, 3:])
    relative = reference.inverse() @ site
    length = jnp.where(other < 0, 0.0, relative.pos.dot(along) + relative.quat.log().dot(about))

    frame = where(_field(model, "transmission", rows) == "gimbal", site.quat, reference.quat)
    force, torque = frame.rotate(along), frame.rotate(about)
    links = sites.site_links(model)
    share = sites.between(model.topology, np.where(other < 0, -1, links[other]), links[own])
    action, reaction = (
        sites.joint_rows(now.kinematics, sites.at(pose.pos, force, torque), share == sign)
        for pose, sign in ((site, 1), (reference, -1))
    )
    return length, action - reaction


def _crank(model: RigidModel, now: Stance, rows: np.ndarray) -> tuple[Array, Array]:
    """Where the rod cannot reach the slider's axis, it is taken to stand square to it."""
    assert model.actuators.rod is not None, "a model with a crank has its rod"
    poses, links = sites.site_poses(model, now.kinematics.links), sites.site_links(model)
    own, other = _field(model, "site", rows), _field(model, "reference", rows)
    pin, slider = take(poses.pos, own), take(poses, other)
    span, axis = pin - slider.pos, slider.quat.matrix().z
    aside = span.reject(axis)
    reach = safe.sqrt(model.actuators.rod[rows] ** 2 - aside.dot(aside))
    gear = model.actuators.gear[rows, 0]
    push: Spatial = sites.at(pin, (axis + aside * safe.divide(1.0, reach)) * gear)
    share = sites.between(model.topology, links[other], links[own])
    return gear * (span.dot(axis) - reach), sites.joint_rows(now.kinematics, push, share)


def _none(model: RigidModel, now: Stance, rows: np.ndarray) -> tuple[Array, Array]:
    zeros = jnp.zeros((len(rows), model.topology.n_dofs), now.qpos.dtype)
    return zeros[:, 0], zeros


def _adhesion(model: RigidModel, now: Stance, rows: np.ndarray) -> tuple[Array, Array]:
    length, moment = _none(model, now, rows)
    if (touches := now.touches) is None:
        return length, moment
    own = jnp.any(touches.links[None] == _field(model, "link", rows)[:, None, None], axis=1)
    pulls = (own & touches.within_reach[None]).astype(length.dtype)
    pulls = -safe.divide(pulls, jnp.sum(pulls, axis=1, keepdims=True))
    forces = jnp.pad(pulls[:, None], ((0, 0), (0, touches.n_rows - 1), (0, 0)))
    return length, jax.vmap(touches.jacobian.lift)(forces)


_KINDS = {
    _joint: ("joint",),
    _parent: ("parent",),
    _tendon: ("tendon",),
    _site: ("site", "gimbal"),
    _crank: ("crank",),
    _adhesion: ("adhesion",),
    _none: ("none",),
}


def spans(model: RigidModel) -> np.ndarray:
    """(actuators, dofs): which degrees of freedom each reaches through a tendon or its sites."""
    specs, moves = model.structure.mechanisms, model.topology.moves
    mask, of_tendons = np.zeros((len(specs.actuators), moves.shape[1]), bool), tendons.spans(model)
    for row, own in zip(mask, specs.actuators):
        for site in (own.site, own.reference):
            row ^= site >= 0 and moves[specs.sites[site].link]
        row |= own.tendon >= 0 and of_tendons[own.tendon]
    return mask


def transmit(model: RigidModel, now: Stance) -> tuple[Array, Array]:
    """The length of each actuator, and (actuators, dofs), the joint forces of a unit force."""
    kinds = column(model.structure.mechanisms.actuators, "transmission")
    groups = {fn: np.flatnonzero(np.isin(kinds, names)) for fn, names in _KINDS.items()}
    parts = [fn(model, now, rows) for fn, rows in groups.items() if len(rows)]
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate(list(groups.values())))
    length, moment = (jnp.concatenate(own)[order] for own in zip(*parts))
    return length, moment
