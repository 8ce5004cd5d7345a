"""From link poses to a buffer of contacts and their Jacobian, whatever the contact law."""

import functools
import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import join, materialize, matmul, stack, take
from ..core.linalg import keep
from ..core.pytree import Struct
from ..core.spatial import Spatial
from ..core.status import Status, flag
from ..core.vector import Pose, Quat, Vec3
from ..geometry.contact import FAR, Contact
from ..geometry.pairs import COLLIDERS, Collider, boxes_overlap
from ..geometry.shapes import Shapes, ShapeType
from .kinematics import Kinematics
from .model import RigidModel, RigidStructure


class Contacts(Struct):
    """A fixed number of slots. A slot is in use where `distance` is negative."""

    pair: Array  # index into `structure.pairs`
    geometry: Contact
    jacobian: Array  # (3 * slots, dofs): relative velocity along normals, then each tangent

    @property
    def distance(self) -> Array:
        """Less the margin."""
        return self.geometry.distance


class _Group(NamedTuple):
    """Pairs that share a collider."""

    collider: Collider
    first: np.ndarray
    second: np.ndarray
    pair: np.ndarray


@functools.lru_cache(maxsize=64)
def _groups(structure: RigidStructure) -> list[_Group]:
    rows = [(a, b, i) for i, (a, b) in enumerate(structure.pairs)]
    types = [geom.type for geom in structure.geoms]
    runs = itertools.groupby(rows, lambda row: COLLIDERS[types[row[0]], types[row[1]]][0])
    return [_Group(collider, *np.array(list(run), np.int32).T) for collider, run in runs]


def _compact(active: Array, capacity: int) -> tuple[Array, Array, Array]:
    """The first `capacity` active items, which slots they fill, and whether there are more."""
    rank = jnp.cumsum(active, dtype=jnp.int32)
    slot = jnp.where(active, rank - 1, capacity)
    items = jnp.arange(len(active), dtype=jnp.int32)
    chosen = keep(jnp.full(capacity, -1, jnp.int32).at[slot].set(items, mode="drop"))
    return jnp.maximum(chosen, 0), chosen >= 0, rank[-1] > capacity


def geom_poses(model: RigidModel, links: Pose) -> Pose:
    geoms = model.geoms
    owners = take(links, np.array([geom.link for geom in model.structure.geoms], np.int32))
    return materialize(owners @ Pose(Vec3.of(geoms.pos), Quat.of(geoms.quat).normalized()))


def place_geoms(model: RigidModel, links: Pose) -> Shapes:
    pose = geom_poses(model, links)
    return materialize(Shapes(pose.pos, pose.quat.matrix(), Vec3.of(model.geoms.size)))


def _narrow_phase(
    model: RigidModel, shapes: Shapes, group: _Group
) -> tuple[list[Contact], Array, Array]:
    """The slots of a group, with margins taken off; their pairs; and whether some did not fit."""
    specs, capacity, collider = model.structure.geoms, model.structure.max_contacts, group.collider
    view = collider.view(shapes, np.array([geom.type for geom in specs]))
    margin = model.geoms.margin[group.first] + model.geoms.margin[group.second]
    first, second, pair = jnp.asarray(group[1:])
    overflow = jnp.bool_(False)
    if collider.separation is not None and len(pair) > 2 * capacity:
        # Only pairs that touch go on, so only they cost anything in the backward pass.
        still = lax.stop_gradient(view)
        near = collider.separation(take(still, group.first), take(still, group.second)) < margin
        chosen, filled, overflow = _compact(near, capacity)
        first, second, pair = jnp.asarray(group[1:])[:, chosen]
        margin = jnp.where(filled, margin[chosen], -FAR)
    arguments = [take(view, first), take(view, second)]
    if specs[group.second[0]].type == ShapeType.MESH:
        arguments += [model.geoms.hulls[np.array([specs[g].hull for g in group.second])], margin]
    slots = [c.replace(distance=c.distance - margin) for c in collider.contacts(*arguments)]
    return slots, jnp.tile(pair, len(slots)), overflow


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
    """Up to `max_contacts` contacts, and a status that tells if any were left out."""
    slots, pairs, overflows = zip(
        *(_narrow_phase(model, shapes, g) for g in _groups(model.structure))
    )
    contact = join([slot for group in slots for slot in group])
    pair, overflow = jnp.concatenate(pairs), jnp.any(jnp.stack(overflows))
    if len(pair) > model.structure.max_contacts:
        chosen, filled, more = _compact(contact.distance < 0, model.structure.max_contacts)
        contact, pair, overflow = (
            take(contact, chosen).only_where(filled),
            pair[chosen],
            overflow | more,
        )
    contacts = Contacts(pair, contact, _jacobian(model, kinematics, contact, pair))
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
