"""From link poses to a buffer of contacts, whatever the contact law."""

import itertools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import (
    join,
    materialize,
    most_in_batch,
    one_by_one,
    packed,
    take,
    taker,
    unpacked,
)
from ..core.checkpointing import recomputed
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Pose, Quat, Vec3
from ..geometry import height_field
from ..geometry.contact import FAR, Contact
from ..geometry.pairs import COLLIDERS, CURVED
from ..geometry.shapes import ShapePairs, Shapes
from .broad_phase import Horizon, nearby, over_planes
from .model import PairGroup, RigidModel

NO_KEY = np.iinfo(np.int32).max

_LANES, _MOST_PARTS = 8, 8  # a part of a buffer of pairs is a multiple of a vector register


class Contacts(Struct):
    """A fixed number of slots. Distances are those of this moment, less the margin."""

    pair: Array  # index into `structure.pairs`
    key: Array  # names the contact from step to step; ascending, and `NO_KEY` in empty slots
    geoms: Array  # (2, slots)
    geometry: Contact

    @property
    def distance(self) -> Array:
        return self.geometry.distance

    @property
    def filled(self) -> Array:
        return self.key != NO_KEY

    def ends(self) -> Vec3:
        """(2, slots): where on each geom the contact acts."""
        found = self.geometry
        if found.shift is None:
            return Vec3(*(jnp.stack([c, c]) for c in found.point))
        gap = jnp.where(self.filled, found.distance, 0.0) + found.normal.dot(found.shift)
        half = found.normal * (gap / 2)
        ends = (found.point - half, found.point + half - found.shift)
        return materialize(jax.tree.map(lambda *c: jnp.stack(c), *ends))


def geom_poses(model: RigidModel, links: Pose) -> Pose:
    geoms, owners = model.geoms, take(links, model.structure.geom_links)
    return materialize(owners @ Pose(Vec3.of(geoms.pos), Quat.of(geoms.quat).normalized()))


def place_geoms(model: RigidModel, links: Pose) -> Shapes:
    pose = geom_poses(model, links)
    return materialize(Shapes(pose.pos, pose.quat.matrix(), Vec3.of(model.geoms.size)))


def _table(values: np.ndarray) -> Array:
    """A long table that XLA must not fold into the code that reads it, which takes it seconds."""
    return (
        lax.optimization_barrier(jnp.asarray(values)) if values.size > 1024 else jnp.asarray(values)
    )


def _on_terrain(model: RigidModel, group: PairGroup, pairs: ShapePairs) -> tuple[Contact, Array]:
    structure = model.structure
    own = structure.pairs[group.start : group.stop]
    heights = model.heights_of(own[0][0])
    curved = any(structure.geoms[b].type in CURVED for _, b in own)
    windows = np.array(group.windows, np.int32).T
    return height_field.contacts(pairs, heights, windows, group.capacity, curved=curved)


def _of_filled(collide: Callable[[Array, Array], Contact], filled: Array, *given: Array) -> Contact:
    """`collide(*given)` on a buffer of pairs, a part at a time, passing over the empty parts."""
    n = len(filled)
    size = min(n, _LANES * math.ceil(n / (_LANES * _MOST_PARTS)))
    count = math.ceil(n / size)
    if not one_by_one():
        return collide(*given)

    def parts(x: Array) -> Array:
        x = jnp.concatenate([x, jnp.repeat(x[..., -1:], count * size - n, axis=-1)], axis=-1)
        return jnp.moveaxis(x.reshape(*x.shape[:-1], count, size), -2, 0)

    inputs, used = tuple(map(parts, given)), most_in_batch(jnp.sum(filled, dtype=jnp.int32))
    collide = jax.jit(collide)  # so that it is traced once
    like = jax.eval_shape(collide, *(x[0] for x in inputs))

    def nothing(*own: Array) -> list[Array]:
        zero = jnp.broadcast_to(jnp.zeros_like(own[-1]), like.distance.shape)
        blank = jax.tree.map(lambda _: zero, like)
        return packed(blank.replace(distance=zero + FAR, normal=Vec3.axis(2, zero)))

    # Or else a backward pass would store hundreds of small arrays for each part, even if empty.
    something = recomputed(lambda *own: packed(collide(*own)))
    groups = lax.map(
        lambda x: lax.cond(x[0] < used, something, nothing, *x[1]),
        (size * jnp.arange(count, dtype=jnp.int32), inputs),
    )
    rows = (jnp.moveaxis(g, 0, -2).reshape(*g.shape[1:-1], -1)[..., :n] for g in groups)
    return unpacked(like, rows)


def _narrow_phase(
    model: RigidModel, shapes: Shapes, margins: Array, horizon: Horizon, group: PairGroup
) -> tuple[Contact, Array, Array]:
    """A group's contacts as (slots, pairs); each pair's place in it; and if some did not fit."""
    structure, own = model.structure, slice(group.start, group.stop)
    geoms, margin, rows = _table(structure.pair_table[:, own]), margins[own], structure.shape_rows
    place, overflow = jnp.arange(len(margin), dtype=jnp.int32), jnp.bool_(False)
    shapes_of = taker(shapes)

    def paired(geoms: Array, margin: Array) -> ShapePairs:
        first, second = geoms
        sweep = horizon.sweep(first, second)
        reach = margin + horizon.swing(first, second) + (horizon.distances or (0.0,))[-1]
        reach += 0.0 if sweep is None else sweep.norm()
        a, b, kinds = shapes_of(first), shapes_of(second), jnp.asarray(rows)[geoms]
        return ShapePairs(a, b, kinds, lax.stop_gradient(reach), sweep, model.polytopes)

    def collide(geoms: Array, margin: Array) -> Contact:
        return COLLIDERS[group.collider].contacts(paired(geoms, margin))

    if group.windows:
        found, overflow = _on_terrain(model, group, paired(geoms, margin))
    elif group.collider == "plane-mesh" and one_by_one():
        place, filled, _ = over_planes(lax.stop_gradient(paired(geoms, margin)))
        geoms, margin = geoms[:, place], jnp.where(filled, margin[place], -FAR)
        found = _of_filled(collide, filled, geoms, margin)
    elif len(margin) <= group.capacity:
        found = collide(geoms, margin)
    else:
        rounded = group.collider == "rounded"
        place, filled, overflow = nearby(
            shapes, rows, geoms, margin, horizon, group.capacity, all_rounded=rounded
        )
        geoms, margin = geoms[:, place], jnp.where(filled, margin[place], -FAR)
        found = collide(geoms, margin) if rounded else _of_filled(collide, filled, geoms, margin)
    found = found.replace(distance=found.distance - margin)
    if horizon.moves is not None:
        shift = found.normal * 0.0 if found.shift is None else found.shift
        found = found.replace(distance=found.distance - found.normal.dot(shift), shift=shift)
    return found, place, overflow


def _gaps_ahead(contact: Contact, geoms: Array, shapes: Shapes, horizon: Horizon) -> Array:
    """The less of each distance now, and at the end of the step if nothing acts."""
    if horizon.moves is None:
        return contact.distance
    shift, turn, centre = take((horizon.moves.shift, horizon.moves.turn, shapes.pos), geoms)
    first, second = contact.normal.dot(shift + turn.cross(contact.point - centre))
    return contact.distance + jnp.minimum(second - first, 0.0)


def find_contacts(
    model: RigidModel, shapes: Shapes, margins: Array, horizon: Horizon
) -> tuple[Contacts, Array]:
    """Up to `max_contacts` contacts, and a status that tells if a needed one was left out."""
    structure, groups = model.structure, model.structure.groups
    with jax.numpy_rank_promotion("allow"):  # geometry broadcasts over slots, sides and vertices
        found, places, overflows = zip(
            *(_narrow_phase(model, shapes, margins, horizon, group) for group in groups)
        )
        slots = [len(contact.distance) for contact in found]
        counts = [group.stop - group.start for group in groups]
        bases = itertools.accumulate((s * n for s, n in zip(slots, counts)), initial=0)
        key = jnp.concatenate(
            [
                (base + n * jnp.arange(s, dtype=jnp.int32)[:, None] + place).ravel()
                for base, s, n, place in zip(bases, slots, counts, places)
            ]
        )
        pair = jnp.concatenate([jnp.tile(g.start + p, s) for g, p, s in zip(groups, places, slots)])
        contact = join([jax.tree.map(jnp.ravel, contact) for contact in found])
        table = _table(structure.pair_table)
        gaps = lax.stop_gradient(_gaps_ahead(contact, table[:, pair], shapes, horizon))
    chosen = horizon.select(gaps, structure.max_contacts)
    pair, key = pair[chosen.items], jnp.where(chosen.filled, key[chosen.items], NO_KEY)
    contact = take(contact, chosen.items).only_where(chosen.filled)
    overflow = jnp.any(jnp.stack([*overflows, chosen.overflow]))
    return Contacts(pair, key, table[:, pair], contact), flag(Status.CONTACT_OVERFLOW, overflow)
