"""Lower bounds on the distances within pairs of geoms, which are exact where that matters.

Unlike contacts, they have no buffer that could fill, and they cover pairs that are far apart.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import take
from ..core.compaction import select
from ..geometry import height_field, rounded, solid
from ..geometry.bounds import Bounds, clearance
from ..geometry.contact import FAR
from ..geometry.pairs import COLLIDERS
from ..geometry.separation import separate
from ..geometry.shapes import ShapePairs, Shapes, breadth
from .model import PairGroup, RigidModel

_AT_ONCE = 4  # pairs of solids


def _between_solids(
    model: RigidModel, shapes: Shapes, geoms: np.ndarray, needed: Array, curved: bool
) -> Array:
    """By bounding boxes; then by the shapes, a few at a time, where that is too little."""
    rows, polytopes = jnp.asarray(model.structure.shape_rows), model.polytopes
    assert polytopes is not None, "a model with such pairs has the tables"
    bounds = Bounds.of(shapes, rows)
    rough = clearance(take(bounds, geoms[0]), take(bounds, geoms[1]), None)

    def refine(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        gaps, waiting = carry
        items, filled, _ = select(waiting, min(_AT_ONCE, len(gaps)))
        own = jnp.asarray(geoms)[:, items]
        both = take(shapes, own)
        both = both.moved(-jax.tree.map(lambda c: c[:1], both.pos))
        convex = solid.as_convex(both, rows[own], polytopes, curved)
        size, reach = jnp.min(breadth(both.size), axis=0), jnp.where(filled, needed[items], -FAR)
        found = jnp.where(filled, separate(convex, size, reach).distance, -FAR)
        return gaps.at[items].max(found), waiting.at[items].min(~filled)

    return lax.while_loop(lambda carry: jnp.any(carry[1]), refine, (rough, rough < needed))[0]


def _of_group(
    model: RigidModel, shapes: Shapes, group: PairGroup, which: np.ndarray, needed: Array
) -> Array:
    structure = model.structure
    geoms = structure.pair_table[:, which]
    if group.collider in ("flat", "curved"):
        return _between_solids(model, shapes, geoms, needed, group.collider == "curved")
    (a, b), rows = (take(shapes, own) for own in geoms), structure.shape_rows[geoms]
    if group.collider == "rounded":
        return rounded.separation(rounded.segments(a, rows[0]), rounded.segments(b, rows[1]))
    if group.collider == "plane-mesh":  # its contacts may pass over the lowest vertex by a little
        assert model.polytopes is not None, "a model with hulls has the tables"
        vertices = b.axes @ model.polytopes.all_vertices(rows[1]).scale(b.size)
        return jnp.min(a.axes.z.dot(b.pos - a.pos + vertices), axis=0)
    pairs = ShapePairs(a, b, rows, jnp.full_like(needed, FAR), None, model.polytopes)
    if not group.windows:
        return jnp.min(COLLIDERS[group.collider].contacts(pairs).distance, axis=0)
    windows = np.array(group.windows, np.int32)[which - group.start].T
    return height_field.least_gaps(pairs, model.heights_of(geoms[0, 0]), windows)


def distances(model: RigidModel, shapes: Shapes, pairs: np.ndarray, needed: Array) -> Array:
    """For some of `structure.pairs`, in order. Those below `needed` are exact, but on terrain."""
    parts = []
    with jax.numpy_rank_promotion("allow"):  # geometry broadcasts over slots, sides and vertices
        for group in model.structure.groups:
            first, last = np.searchsorted(pairs, (group.start, group.stop))
            if first < last:
                parts.append(_of_group(model, shapes, group, pairs[first:last], needed[first:last]))
    gaps = jnp.concatenate(parts)
    if model.geoms.present is None:
        return gaps
    present = model.geoms.present[model.structure.pair_table[:, pairs]] > 0
    return jnp.where(jnp.all(present, axis=0), gaps, FAR)
