"""Keeping the lists of near pairs, and acting on them at a cost that follows their length."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import gathered, most_in_batch, separately
from ..core.checkpointing import recomputed
from ..core.status import Status, flag
from ..core.vector import Vec3
from . import search, springs
from .colliders import COLLIDERS, Colliders, site_ends
from .ends import Nodes
from .links import Links
from .model import KINDS, CouplingModel, CouplingState, Pairs
from .solids import Solids
from .springs import Acted

T = TypeVar("T")

_SHORTEST = 128
_CELL = 1.5  # in sizes


def on_front(fn: Callable[[int], T], count: Array, capacity: int, least: int | None = None) -> T:
    """`fn(n)`, for the least of a few lengths n that holds `count`."""
    short = min(max(capacity // 25, _SHORTEST), capacity)
    middle = [round((short * capacity) ** 0.5)] if capacity > 8 * short else []
    lengths = [short, *middle, capacity] if capacity > 2 * short else [capacity]
    lengths = lengths if least is None else [least, *lengths[-2:]]
    if len(lengths) == 1:
        return fn(capacity)
    chosen = jnp.sum(count > np.array(lengths[:-1], np.int32), dtype=jnp.int32)
    ways = [recomputed(functools.partial(fn, n)) for n in lengths]
    return lax.switch(most_in_batch(chosen), ways)


def colliders_of(model: CouplingModel, nodes: Nodes, solids: Solids | None) -> dict[str, Colliders]:
    used = (kind for kind in KINDS if getattr(model, kind) is not None)
    return {kind: COLLIDERS[kind](model, getattr(model, kind), nodes, solids) for kind in used}


def _searched(
    model: CouplingModel,
    old: CouplingState,
    nodes: Nodes,
    solids: Any,
    present: Array,
    loose: Array,
) -> tuple[Array, dict[str, tuple[Array, Array, Array]]]:
    """The sites' ranks, and for each list its count, its index, and the slots that pairs had."""
    sites, skin = site_ends(model), model.structure.skin
    cell, margin = _CELL * model.bodies.size, Vec3(skin, skin, skin)  # type: ignore[arg-type]
    order = search.Sorted.of(sites.mean(nodes.pos), model.sites.body, present[sites.index[0]], cell)
    found = {}
    for kind, colliders in colliders_of(model, nodes, solids).items():
        before, watches, (low, high) = getattr(old, kind), colliders.watches, colliders.boxes()
        exists = (solids.present if kind == "geoms" else present)[watches.collider[0]]
        box = low - margin, (high + margin).replace(x=jnp.where(exists, high.x + skin, -jnp.inf))

        def is_near(
            watch: Array, site: Array, own: Colliders = colliders, kind: str = kind
        ) -> Array:
            near = own.gap(watch, site) < skin
            return near & loose[gathered(sites.index[0], site)] if kind == "geoms" else near

        new = search.find(order, watches.body, box, is_near, before.index.shape[1])
        found[kind] = (*new, search.recall(new, (before.count, before.index), old.rank))
    return order.rank, found


def renewed(
    model: CouplingModel,
    old: CouplingState,
    nodes: Nodes,
    solids: Solids | None,
    present: Array,
    loose: Array,
) -> tuple[CouplingState, Array]:
    """Lists of all pairs within a skin of touching, whose springs go on; and the status.

    Only nodes that are `loose`, and so not attached to a link, meet geoms.
    """
    given = lax.stop_gradient((model, old, nodes, solids, present, loose))
    rank, found = separately(_searched, *given)
    lists, full = {}, jnp.bool_(False)
    for kind, (count, index, slots) in found.items():
        kept = getattr(old, kind).springs.at[:, slots].get(mode="clip")
        lists[kind] = Pairs(
            jnp.minimum(count, len(slots)), index, jnp.where(slots[None] < 0, 0.0, kept)
        )
        full |= count > len(slots)
    return old.replace(rank=rank, **lists), flag(Status.COUPLING_OVERFLOW, full)


def act(colliders: Colliders, links: Links | None, pairs: Pairs, dt: Array) -> Acted:
    def on_first(n: int) -> Acted:
        (watch, site), own = pairs.index[:, :n], pairs.springs[:, :n]
        filled, touch = (
            jnp.arange(n, dtype=jnp.int32) < pairs.count,
            colliders.touch(watch, site, own[4]),
        )
        acted = springs.contact(colliders.nodes, links, touch, filled, own, dt)
        return acted._replace(
            springs=lax.dynamic_update_slice(pairs.springs, acted.springs, (0, 0))
        )

    return on_front(on_first, pairs.count, pairs.index.shape[1])
