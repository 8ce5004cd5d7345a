"""Which of the pairs that may ever touch are near enough to look at in this step."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import take
from ..core.compaction import Selection, select
from ..core.pytree import Struct
from ..core.vector import Vec3
from ..geometry import rounded
from ..geometry.bounds import Bounds, clearance
from ..geometry.shapes import ShapePairs, Shapes

_COARSE = 4  # times the capacity pass the test of aligned boxes
_WORTH_A_COARSE_TEST = 8  # times the capacity


class Moves(Struct):
    """How each geom would move in a step at its present velocity."""

    shift: Vec3  # of its centre
    turn: Vec3  # a rotation vector
    swing: Array  # the most that turning moves its surface outward


class Horizon(Struct):
    """How far ahead to look. Contacts within 0 are needed; the others get the room that is left."""

    distances: tuple[Array, ...] = ()  # ascending
    moves: Moves | None = None

    def select(self, gaps: Array, capacity: int) -> Selection:
        return select(gaps < 0, capacity, [gaps < distance for distance in self.distances])

    def sweep(self, first: Array, second: Array) -> Vec3 | None:
        if self.moves is None:
            return None
        return take(self.moves.shift, second) - take(self.moves.shift, first)

    def swing(self, first: Array, second: Array) -> Array | float:
        return 0.0 if self.moves is None else self.moves.swing[first] + self.moves.swing[second]


def _coarse_gaps(bounds: Bounds, horizon: Horizon, first: Array, second: Array) -> Array:
    """Between boxes along the world's axes that hold each geom throughout the step."""
    centre, half = bounds.pos, bounds.aligned()
    if horizon.moves is not None:
        centre += horizon.moves.shift * 0.5
        half += Vec3(*(jnp.abs(c) / 2 + horizon.moves.swing for c in horizon.moves.shift))
    (a, p), (b, q) = take((centre, half), first), take((centre, half), second)
    x, y, z = (jnp.abs(apart) - reach for apart, reach in zip(b - a, p + q))
    return jnp.maximum(jnp.maximum(x, y), z)


def over_planes(pairs: ShapePairs) -> Selection:
    """The pairs of a plane and a shape whose bounds come within reach of it."""
    normal, bounds = pairs.a.axes.z, Bounds.of(pairs.b, pairs.rows[1])
    # The slack is for rounding, since a hull touches its bounds.
    heights = normal.dot(bounds.pos - pairs.a.pos) - 1.01 * bounds.extent(normal)
    return select(heights < pairs.reach, len(heights))


def nearby(
    shapes: Shapes,
    rows: Array | np.ndarray,
    pairs: Array,
    margin: Array,
    horizon: Horizon,
    capacity: int,
    *,
    all_rounded: bool,
) -> Selection:
    """Among `pairs`, which is (2, pairs) of geoms. The others then cost nothing, backward too."""
    shapes, margin, horizon = lax.stop_gradient((shapes, margin, horizon))
    bounds, coarse = Bounds.of(shapes, rows), None
    if len(margin) > _WORTH_A_COARSE_TEST * capacity:
        coarse = horizon.select(_coarse_gaps(bounds, horizon, *pairs) - margin, _COARSE * capacity)
        pairs, margin = pairs[:, coarse.items], margin[coarse.items]
        margin = jnp.where(coarse.filled, margin, -jnp.inf)
    first, second = pairs
    sweep = horizon.sweep(first, second)
    if all_rounded:
        segments = rounded.segments(shapes, rows)
        gaps = rounded.separation(take(segments, first), take(segments, second))
        gaps -= 0.0 if sweep is None else sweep.norm()
    else:
        gaps = clearance(take(bounds, first), take(bounds, second), sweep)
    fine = horizon.select(gaps - horizon.swing(first, second) - margin, capacity)
    if coarse is None:
        return fine
    return Selection(coarse.items[fine.items], fine.filled, coarse.overflow | fine.overflow)
