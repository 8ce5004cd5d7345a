"""Finding the particles near each particle, with a hashed cell list.

Particles are ordered by the hash of their cell. The hash is linear, so a line of cells along one
axis is a run of that order, and all candidates lie in nine runs. Each is tested 32 at a time into
the bits of a word, and the list is read off the bits. Cells have no capacity and space has no
bounds: a crowded cell only takes more rounds.
"""

import itertools
import math
from functools import cached_property
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import materialize
from ..core.pytree import Static
from ..core.vector import Vec3
from .tiles import each_tile, tiled

_BITS = 32
_SLICES = 2  # of a cell along a run, which is then 2.5 cells long and not 3
_FARTHEST = 2.0**24  # cells


class Search(Static):
    reach: float  # the most distance at which particles interact, m
    skin: float  # how much further the list looks, m
    capacity: int  # neighbours of one particle
    periods: tuple[float, ...] = (0.0, 0.0, 0.0)  # 0 for an open axis; else at least 3 `radius`

    @property
    def radius(self) -> float:
        return self.reach + self.skin

    def nearest(self, gap: Vec3) -> Vec3:
        """The shortest of the periodic images of a difference of positions."""
        return Vec3(
            *(x - p * jnp.round(x * (1 / p)) if p else x for x, p in zip(gap, self.periods))
        )


class _Hash(Static):
    search: Search
    size: int  # a power of two

    @cached_property
    def counts(self) -> list[int]:
        """Of cells in each period."""
        return [int(period / self.search.radius + 1e-9) for period in self.search.periods]

    @cached_property
    def along(self) -> int | None:
        """The axis of runs. One cannot wrap round, so in a wholly periodic box each is a cell."""
        return max((k for k in range(3) if not self.counts[k]), default=None)

    @property
    def margin(self) -> int:
        return 0 if self.along is None else _SLICES

    @cached_property
    def offsets(self) -> np.ndarray:
        """(runs, 3)."""
        steps = [(0,) if k == self.along else (-1, 0, 1) for k in range(3)]
        return np.array(list(itertools.product(*steps)), np.int32)

    @cached_property
    def strides(self) -> list[int]:
        """Irrational shares of the table spread cells evenly. No particle's runs may overlap."""
        apart = [
            [0] if k == self.along else [s * d for d in (0, 1, 2, *wraps) for s in (1, -1)]
            for k, n in enumerate(self.counts)
            for wraps in [(n - 1, n - 2) if n else ()]
        ]
        gaps = np.array([gap for gap in itertools.product(*apart) if any(gap)])
        for attempt in itertools.count(1):
            strides = (attempt * np.array([0.7548777, 0.5698403, 0.4142136]) % 1 * self.size) // 1
            keys = gaps @ strides % self.size
            if np.minimum(keys, self.size - keys).min() > 2 * self.margin:
                return [1 if k == self.along else int(s) for k, s in enumerate(strides)]
        raise AssertionError("the count never ends")

    def cells(self, pos: Vec3) -> list[Array]:
        widths = [
            period / n if n else self.search.radius / (_SLICES if k == self.along else 1)
            for k, (period, n) in enumerate(zip(self.search.periods, self.counts))
        ]
        scaled = (jnp.clip(x * (1 / w), -_FARTHEST, _FARTHEST) for x, w in zip(pos, widths))
        return materialize([jnp.floor(x).astype(jnp.int32) for x in scaled])

    def key(self, cells: Any) -> Array:
        parts = ((c % n if n else c) * s for c, n, s in zip(cells, self.counts, self.strides))
        return sum(parts, jnp.int32(0)) & (self.size - 1)


class _Runs(NamedTuple):
    """Of the particles of one tile, as (runs, particles)."""

    start: Array
    length: Array


def _nth_bit(word: Array, n: Array) -> Array:
    """The place of the set bit that has `n` below it, by bisection."""
    place = jnp.zeros_like(n)
    for width in (16, 8, 4, 2, 1):
        below = lax.population_count(word & ((1 << width) - 1))
        above = n >= below
        word = jnp.where(above, word >> width, word)
        n, place = jnp.where(above, n - below, n), jnp.where(above, place + width, place)
    return place


def _append(places: Array, count: Array, words: Array, starts: Array) -> tuple[Array, Array]:
    """Add to each particle's `places` those that the bits of `words` mark, after `starts`."""
    slot = jnp.arange(len(places), dtype=jnp.int32)[:, None]
    sizes = lax.population_count(words)
    befores = lax.optimization_barrier(count[None] + jnp.cumsum(sizes, axis=0) - sizes)
    chosen = [x[:1] for x in (words, starts, befores)]
    for i in range(1, len(words)):
        later = [x[i : i + 1] for x in (words, starts, befores)]
        chosen = [jnp.where(slot >= later[2], a, b) for a, b in zip(later, chosen)]
    word, start, before = lax.optimization_barrier(chosen)
    places = jnp.where(slot >= count[None], start + _nth_bit(word, slot - before), places)
    return places, befores[-1] + sizes[-1]


def find(search: Search, pos: Vec3, group: Array, reach: Array | None) -> tuple[Array, Array]:
    """(tiles, capacity, TILE): each particle's neighbours, then itself to fill up; and overflow.

    Args:
        search: Its sizes.
        pos: Of each particle.
        group: Only particles of one group are neighbours, and those of a negative one have none.
        reach: Of each particle, at most the search's. The larger of a pair counts. If it is None,
            all have the search's, and there is only one group.
    """
    n = len(group)
    table = _Hash(search, max(2 ** math.ceil(math.log2(2 * n)), 4096))
    cells, ids = table.cells(pos), jnp.arange(n, dtype=jnp.int32)
    keys = jnp.where(group < 0, table.size, table.key(cells))
    order = lax.sort((keys, ids), num_keys=1, is_stable=True)[1]
    counts = jnp.zeros_like(keys, shape=table.size + 2).at[keys + 1].add(1)
    firsts = jnp.cumsum(counts)
    total = firsts[table.size]

    # A run may wrap round the end of the table, so the order is a ring, laid out twice.
    words = 1 + (search.capacity > _BITS and table.along is not None)
    ring = order[jnp.arange(2 * (n + words * _BITS), dtype=jnp.int32) % jnp.maximum(total, 1)]
    columns = [*pos] if reach is None else [*pos, reach, group.astype(reach.dtype)]
    candidates = lax.optimization_barrier([column[ring] for column in columns])
    rank = jnp.zeros_like(ids).at[order].set(ids, unique_indices=True)
    bit = np.arange(_BITS, dtype=np.int32)[None, None]

    def runs_of(cells: list[Array], group: Array) -> _Runs:
        key = table.key([c[None] + table.offsets[:, k, None] for k, c in enumerate(cells)])
        low, high = ((key + d) & (table.size - 1) for d in (-table.margin, table.margin))
        start, stop = firsts[low], firsts[high + 1] + jnp.where(high < low, total, 0)
        length = jnp.where(group[None] < 0, 0, stop - start)
        shifts = np.arange(words, dtype=np.int32)[:, None, None] * _BITS
        rows = (start[None] + shifts, length[None] - shifts)
        return lax.optimization_barrier(_Runs(*(x.reshape(-1, len(group)) for x in rows)))

    def hits(own: list[Array], rank: Array, runs: _Runs) -> Array:
        windows = lax.GatherDimensionNumbers((2,), (), (0,))
        starts = runs.start[..., None]
        others = [lax.gather(c, starts, windows, (_BITS,), mode="clip") for c in candidates]
        own = [x[None, :, None] for x in own]
        gap = search.nearest(Vec3(*own[:3]) - Vec3(*others[:3]))
        radius = search.radius if reach is None else jnp.maximum(own[3], others[3]) + search.skin
        near = gap.dot(gap) < radius**2
        near = near if reach is None else near & (own[4] == others[4])
        found = lax.reduce_or(jnp.where(near, np.int32(1) << bit, 0), (2,))
        itself = rank[None] - runs.start
        itself = jnp.where(itself < 0, itself + total, itself)
        within = jnp.where(runs.length >= _BITS, -1, (1 << jnp.maximum(runs.length, 0)) - 1)
        return found & within & ~jnp.where((itself >= 0) & (itself < _BITS), 1 << itself, 0)

    def of_tile(tile: Any) -> tuple[Array, Array]:
        cells, own, group, rank, ids = tile

        def next_round(carry: tuple[_Runs, Array, Array]) -> tuple[_Runs, Array, Array]:
            runs, places, count = carry
            found = lax.optimization_barrier(hits(own, rank, runs))
            rest = _Runs(runs.start + words * _BITS, runs.length - words * _BITS)
            return rest, *_append(places, count, found, runs.start)

        empty = jnp.zeros_like(ids, shape=(search.capacity, len(ids)))
        _, places, count = lax.while_loop(
            lambda c: jnp.any((c[0].length > 0) & (c[2][None] <= search.capacity)),
            next_round,
            (runs_of(cells, group), empty, jnp.zeros_like(ids)),
        )
        used = jnp.arange(search.capacity, dtype=jnp.int32)[:, None] < count[None]
        return jnp.where(used, ring.at[places].get(mode="clip"), ids[None]), count

    index, count = each_tile(of_tile, tiled((cells, columns, group, rank, ids)))
    return index, jnp.max(count) > search.capacity
