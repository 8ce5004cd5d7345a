"""From link poses to a buffer of contacts and their Jacobian, whatever the contact law."""

import functools
import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import materialize, matmul, stack, take
from ..core.pytree import Struct
from ..core.spatial import Spatial
from ..core.status import Status, flag
from ..core.vector import Pose, Quat, Vec3
from ..geometry.contact import Contact
from ..geometry.pairs import COLLIDERS, Collider, boxes_overlap
from ..geometry.shapes import Shapes, ShapeType
from .kinematics import Kinematics
from .model import RigidModel, RigidStructure


class Contacts(Struct):
    """A fixed number of slots. A slot is in use where `distance` is negative."""

    pair: Array  # index into `structure.pairs`
    distance: Array  # less the margin
    jacobian: Array  # (3 * slots, dofs): relative velocity along normals, then each tangent


class _Group(NamedTuple):
    """Pairs that share a collider."""

    collider: Collider
    first: np.ndarray
    second: np.ndarray
    pair: np.ndarray


@functools.lru_cache(maxsize=64)
def _groups(structure: RigidStructure) -> list[_Group]:
    rows = [(a, b, i) for i, (a, b) in enumerate(structure.pairs)]
    by_types = itertools.groupby(
        rows, lambda row: (structure.geoms[row[0]].type, structure.geoms[row[1]].type)
    )
    return [_Group(COLLIDERS[k], *np.array(list(group), np.int32).T) for k, group in by_types]


def place_geoms(model: RigidModel, links: Pose) -> Shapes:
    geoms = model.geoms
    owners = take(links, np.array([geom.link for geom in model.structure.geoms], np.int32))
    pose = materialize(owners @ Pose(Vec3.of(geoms.pos), Quat.of(geoms.quat).normalized()))
    return materialize(Shapes(pose.pos, pose.quat.matrix(), Vec3.of(geoms.size)))


def _candidates(model: RigidModel, shapes: Shapes) -> tuple[Array, np.ndarray]:
    """Every slot of every pair, as stacked `Contact`s with margins taken off; and their pairs."""
    specs = model.structure.geoms
    slots, pairs = [], []
    for group in _groups(model.structure):
        margin = model.geoms.margin[group.first] + model.geoms.margin[group.second]
        arguments: list[object] = [take(shapes, group.first), take(shapes, group.second)]
        if specs[group.second[0]].type == ShapeType.MESH:
            arguments += [
                model.geoms.hulls[np.array([specs[g].hull for g in group.second])],
                margin,
            ]
        for contact in group.collider.contacts(*arguments):
            slots.append(stack(contact.replace(distance=contact.distance - margin)))
            pairs.append(group.pair)
    return jnp.concatenate(slots, axis=1), np.concatenate(pairs)


def _jacobian(model: RigidModel, kinematics: Kinematics, contact: Contact, pair: Array) -> Array:
    """Each row is a unit force at the contact, dotted with the axes that move only one side."""
    structure, moves = model.structure, model.topology.moves
    links = np.array([geom.link for geom in structure.geoms])[np.array(structure.pairs)]
    table = jnp.asarray(moves, contact.distance.dtype)
    first, second = jnp.asarray(links.T, jnp.int32)[:, pair]
    side = table[second] - table[first]
    forces = [stack(Spatial(contact.point.cross(d), d)) for d in contact.frame()]
    rows = matmul(jnp.concatenate(forces, axis=1).T, stack(kinematics.world_axes()))
    return (rows.reshape(3, *side.shape) * side[None]).reshape(rows.shape)


def find_contacts(
    model: RigidModel, kinematics: Kinematics, shapes: Shapes
) -> tuple[Contacts, Array]:
    """The deepest `max_contacts` contacts, and a status that tells if any were left out."""
    candidates, pairs = _candidates(model, shapes)
    candidates = lax.optimization_barrier(candidates)
    pair, capacity = jnp.asarray(pairs), model.structure.max_contacts
    overflow: Array | bool = False
    if capacity < len(pairs):
        depth, chosen = lax.top_k(
            -lax.stop_gradient(candidates[0]).astype(jnp.float32), capacity + 1
        )
        overflow, chosen = depth[capacity] > 0, chosen[:capacity]
        candidates, pair = candidates[:, chosen], pair[chosen]
    distance, *rest = jnp.unstack(lax.optimization_barrier(candidates))
    contact = Contact(distance, Vec3(*rest[:3]), Vec3(*rest[3:6]), Vec3(*rest[6:]))
    contacts = Contacts(pair, distance, _jacobian(model, kinematics, contact, pair))
    return contacts, flag(Status.CONTACT_OVERFLOW, overflow)


def watch(model: RigidModel, shapes: Shapes) -> Array:
    """A status that tells if two shapes with no collider may be touching."""
    structure, shapes = model.structure, lax.stop_gradient(shapes)
    capsule = np.array([geom.type == ShapeType.CAPSULE for geom in structure.geoms])
    x, y, z = shapes.size
    bounds = shapes.replace(size=Vec3(x, y, jnp.where(capsule, z + x, z)))
    first, second = np.array(structure.watched_pairs, np.int32).T
    overlap = boxes_overlap(take(bounds, first), take(bounds, second))
    return flag(Status.UNSUPPORTED_CONTACT, jnp.any(overlap))
