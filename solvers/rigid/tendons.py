"""Tendons: their lengths, their Jacobian, and the forces of their springs, dampers and inertia."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import join, materialize, matmul, take
from ..core.blocks import Blocks
from ..core.pytree import Struct
from ..core.vector import Pose, Quat, Vec3
from ..geometry.shapes import ShapeType
from . import coordinates, sites
from .collision import geom_poses
from .kinematics import Kinematics
from .model import RigidModel
from .sites import column
from .wrapping import wrap


class Paths(Struct):
    """Where the tendons run."""

    length: Array
    jacobian: Array  # (tendons, dofs)


def _weights(model: RigidModel, strands: np.ndarray) -> Array:
    """(tendons, strands): what each of some strands adds to each tendon."""
    assert model.strands is not None, "a model with tendons has their strands"
    specs = model.structure.mechanisms
    owns = np.arange(len(specs.tendons))[:, None] == column(specs.strands, "tendon")[None, strands]
    return jnp.where(owns, model.strands.weight[None, strands], 0.0)


def _fixed_jacobian(model: RigidModel) -> Array:
    joint = column(model.structure.mechanisms.strands, "joint")
    fixed = np.flatnonzero(joint >= 0)
    weights = _weights(model, fixed)
    return matmul(weights, (joint[fixed, None] == model.topology.dof_joint).astype(weights.dtype))


def _lines(
    model: RigidModel, kinematics: Kinematics, ends: tuple[Vec3, Vec3], links: list[np.ndarray]
) -> Array:
    """The rates at which straight pieces lengthen, each between points on two links."""
    start, end = ends
    along = (end - start).direction(Vec3.axis(0, start.x), safe.eps(start.x) ** 2)
    return sites.joint_rows(kinematics, sites.at(end, along), sites.between(model.topology, *links))


def _straight(model: RigidModel, kinematics: Kinematics, rows: np.ndarray) -> Paths:
    strands, points = model.structure.mechanisms.strands, sites.site_poses(model, kinematics.links)
    first, second = column(strands, "first")[rows], column(strands, "second")[rows]
    start, end = take(points.pos, first), take(points.pos, second)
    links = [sites.site_links(model)[own] for own in (first, second)]
    return Paths((end - start).norm(), _lines(model, kinematics, (start, end), links))


def _wrapped(model: RigidModel, kinematics: Kinematics, rows: np.ndarray) -> Paths:
    """A shortest path is stationary, so only its straight ends count in its derivative."""
    structure, points = model.structure, sites.site_poses(model, kinematics.links).pos
    first, second, geom, side, through = (
        column(structure.mechanisms.strands, name)[rows]
        for name in ("first", "second", "geom", "side", "through")
    )
    shape = take(geom_poses(model, kinematics.links), geom)
    start, end, beside = (take(points, np.maximum(own, 0)) for own in (first, second, side))
    local = materialize([shape.inverse().apply(point) for point in (start, end, beside)])
    length, meets, leaves = materialize(
        wrap(
            local[0],
            local[1],
            local[2],
            model.geoms.size[geom, 0],
            is_sphere=np.array([structure.geoms[g].type == ShapeType.SPHERE for g in geom]),
            has_side=side >= 0,
            through=through,
        )
    )
    ends = join([start, shape.apply(leaves)]), join([shape.apply(meets), end])
    on_site, on_geom = sites.site_links(model), structure.geom_links[geom]
    links = [np.append(on_site[first], on_geom), np.append(on_geom, on_site[second])]
    before, after = jnp.split(_lines(model, kinematics, ends, links), 2)
    return Paths(length, before + after)


def _spatial(model: RigidModel, kinematics: Kinematics) -> list[Paths]:
    """What the straight strands add to each tendon, and what the wrapped ones do."""
    strands = model.structure.mechanisms.strands
    spatial, bent = column(strands, "joint") < 0, column(strands, "geom") >= 0
    parts = []
    for measure, mask in ((_straight, spatial & ~bent), (_wrapped, bent)):
        if len(rows := np.flatnonzero(mask)):
            own, weights = measure(model, kinematics, rows), _weights(model, rows)
            parts.append(Paths(matmul(weights, own.length), matmul(weights, own.jacobian)))
    return parts


def paths(model: RigidModel, kinematics: Kinematics, qpos: Array) -> Paths | None:
    if model.tendons is None:
        return None
    fixed = _fixed_jacobian(model)
    whole = Paths(matmul(fixed, coordinates.joint_positions(model.topology, qpos)), fixed)
    for part in _spatial(model, kinematics):
        whole = jax.tree.map(jnp.add, whole, part)
    return whole


def spans(model: RigidModel) -> np.ndarray:
    """(tendons, dofs): which degrees of freedom can change each length."""
    topology, specs = model.topology, model.structure.mechanisms
    mask = np.zeros((len(specs.tendons), topology.n_dofs), bool)
    for strand in specs.strands:
        links = [specs.sites[s].link for s in (strand.first, strand.second) if s >= 0]
        links += [model.structure.geoms[strand.geom].link] if strand.geom >= 0 else []
        moved = topology.moves[links]
        mask[strand.tendon] |= moved.any(axis=0) & ~moved.all(axis=0)
        mask[strand.tendon] |= topology.dof_joint == strand.joint
    return mask


def inertia(model: RigidModel, kinematics: Kinematics) -> Blocks | None:
    """J^T armature J. As in MuJoCo, that does not couple the branches of a tree."""
    topology = model.topology
    if (
        model.tendons is None
        or not column(model.structure.mechanisms.tendons, "has_armature").any()
    ):
        return None
    jacobian = sum((part.jacobian for part in _spatial(model, kinematics)), _fixed_jacobian(model))
    own = topology.partition.outer(jacobian, model.tendons.armature[:, None] * jacobian)
    return own.masked(topology.related)


def inertial_force(
    model: RigidModel, kinematics: Kinematics, qvel: Array, now: Paths | None
) -> Array | float:
    """The joint forces that the armatures need to keep `qvel` constant."""
    specs = model.structure.mechanisms
    rows = np.flatnonzero(
        [s.joint < 0 and specs.tendons[s.tendon].has_armature for s in specs.strands]
    )
    if model.tendons is None or now is None or not len(rows):
        return 0.0
    points, ends = sites.site_poses(model, kinematics.links).pos, []
    for name in ("first", "second"):
        own = column(specs.strands, name)[rows]
        point, links = take(points, own), sites.site_links(model)[own]
        ends.append((point, sites.point_motion(model.topology, kinematics, qvel, links, point)))
    span, motion = jax.tree.map(jnp.subtract, ends[1], ends[0])
    inverse = safe.divide(1.0, span.norm())
    sideways = motion.velocity.reject(span * inverse)
    lengthening = (span.dot(motion.acceleration) + sideways.dot(sideways)) * inverse
    return matmul(model.tendons.armature * matmul(_weights(model, rows), lengthening), now.jacobian)


def stretch(model: RigidModel, length: Array) -> Array:
    """Beyond the lengths at which each spring rests."""
    assert model.tendons is not None, "a length is a tendon's"
    return length - safe.clip(length, *model.tendons.slack.T)


def tension(model: RigidModel, length: Array, rate: Array) -> Array:
    """Of each spring S and damper D together.

    That is S + D, but a cable's is S (1 + c D / sqrt(c^2 S^2 + D^2)), with c = 2 while it lengthens
    and 1 otherwise. It lies between 0 and 3 S, and is 0 while the cable is slack.
    """
    assert model.tendons is not None, "a length is a tendon's"
    x, (k1, k2, k3) = stretch(model, length), model.tendons.stiffness.T
    b1, b2, b3 = model.tendons.damping.T
    spring, damper = x * (k1 + x * (k2 + x * k3)), rate * (b1 + b2 * jnp.abs(rate) + b3 * rate**2)
    cables = column(model.structure.mechanisms.tendons, "is_cable")
    if not cables.any():
        return spring + damper
    c = 1 + (damper > 0).astype(damper.dtype)
    taut = spring * (1 + safe.divide(c * damper, safe.sqrt((c * spring) ** 2 + damper**2)))
    return jnp.where(cables, jnp.where((x > 0) & (spring > 0), taut, 0.0), spring + damper)


def wrenches(model: RigidModel, kinematics: Kinematics, pull: Array) -> tuple[Vec3, Vec3]:
    """The force on each link, and the torque about its origin, of tendons under the tension `pull`.

    Fixed tendons act at joints, and so add nothing.
    """
    links = kinematics.links

    def work(shift: Vec3, turn: Vec3) -> Array:
        moved = kinematics.replace(links=Pose(links.pos + shift, Quat.exp(turn) @ links.quat))
        return -sum((jnp.sum(pull * part.length) for part in _spatial(model, moved)), 0 * pull[0])

    return jax.grad(work, (0, 1))(links.pos * 0.0, links.pos * 0.0)
