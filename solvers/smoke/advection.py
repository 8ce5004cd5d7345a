"""Carrying values along the flow, by the stable MacCormack method (Selle et al., 2008).

A value is looked up where the flow comes from. Carrying the result back again shows the error of
that, and half of it is taken off. This is of second order, and a limit keeps it from overshooting.
It hardly damps ripples of a cell or two, which would then feed on each other, so a filter does.

Beside a solid, smoke is looked up in the air alone. So it neither soaks in nor is thinned out.
"""

import functools
import itertools

import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.checkpointing import recomputed
from ..core.vector import Vec3
from .grid import Grid, at_cells, at_faces, following

_SCANT = 0.1  # the share of air below which a cell holds less smoke, down to none


def _look_up(values: Array, offset: Vec3, *, ties_up: bool) -> tuple[Array, Array, Array]:
    """Trilinear values at `offset` cells from each, and the least and most of their corners.

    On a grid point, the two lookups of a step must take their slopes from opposite sides. Then the
    derivative in still air is the central difference, as it is the limit from either side.
    """
    ends, shares, stride = [], [], values.size
    for axis, (shift, n) in enumerate(zip(offset, values.shape)):
        whole = jnp.floor(shift) if ties_up else jnp.ceil(shift) - 1
        low = lax.broadcasted_iota(jnp.int32, values.shape, axis)
        low += jnp.clip(whole, -n, n).astype(jnp.int32)
        stride //= n
        ends.append([jnp.clip(low + k, 0, n - 1) * stride for k in (0, 1)])
        shares.append(shift - whole)
    flat, scalars = values.reshape(-1), lax.GatherDimensionNumbers((), (0,), (0,))
    corners = lax.optimization_barrier(
        [
            lax.gather(flat, (i + j + k)[..., None], scalars, (1,), mode="promise_in_bounds")
            for i, j, k in itertools.product(*ends)
        ]
    )
    least, most = (functools.reduce(fn, corners) for fn in (jnp.minimum, jnp.maximum))
    for share in reversed(shares):
        corners = [a + (b - a) * share for a, b in zip(corners[::2], corners[1::2])]
    return corners[0], least, most


def _ripples(values: Array, stride: Vec3) -> Array:
    """The damping of third-order upwinding, bounded for a long stride."""

    def bend(x: Array, axis: int) -> Array:
        return lax.optimization_barrier(following(x, axis) - 2 * x + following(x, axis, -1))

    sizes = [safe.sqrt(x * x) for x in stride]
    return Vec3(*(bend(bend(values, k), k) * x / (12 + 48 * x) for k, x in enumerate(sizes))).sum()


@recomputed
def _carried(values: Array, stride: Vec3) -> Array:
    """`stride` is the way that the air goes, in cells."""
    ahead, least, most = lax.optimization_barrier(_look_up(values, -stride, ties_up=False))
    back = _look_up(ahead, stride, ties_up=True)[0]
    return safe.clip(ahead + (values - back) / 2 - _ripples(ahead, stride), least, most)


def holds_smoke(air: Array) -> Array:
    """From the share of a cell that is air."""
    return safe.smoothstep(air / _SCANT)


@recomputed
def _round_solids(smoke: Array, carried: Array, air: Array, stride: Vec3) -> Array:
    """`carried`, but near solids the mean of `smoke` over the air that a cell's comes from."""
    fields = jnp.concatenate([air[None], smoke * air[None]])
    found = lax.map(lambda x: _look_up(x, -stride, ties_up=False)[0], fields)
    source, clear = found[0], (found[0] * air) ** 4
    thin = source / _SCANT  # holds_smoke(source) / source follows, with no division by 0
    scale = jnp.where(thin < 1, thin * (3 - 2 * thin) / _SCANT, 1 / jnp.maximum(source, _SCANT))
    return carried * clear[None] + found[1:] * (scale * (holds_smoke(air) - clear))[None]


def advect(
    grid: Grid, vel: Vec3, smoke: Array, carrier: Vec3, dt: Array, air: Array | None = None
) -> tuple[Vec3, Array]:
    """Carry a velocity and each kind of smoke. They take turns, so that this compiles once."""
    faces = Vec3(*(u * (dt / h) for u, h in zip(carrier, grid.spacing)))
    cells = lax.optimization_barrier(at_cells(faces))
    strides = [
        Vec3(*(own if i == k else at_faces(x, k) for i, (own, x) in enumerate(zip(faces, cells))))
        for k in range(3)
    ]
    fields = [*vel, *smoke]

    def with_far_walls(arrays: list[Array], zero_along: list[int | None]) -> Array:
        """One more layer on each axis: a wall for what flows through it, else a copy."""
        padded = [jnp.pad(x, (0, 1), "edge") for x in arrays]
        inside = [
            True if k is None else lax.broadcasted_iota(jnp.int32, x.shape, k) < grid.shape[k]
            for x, k in zip(padded, zero_along)
        ]
        return jnp.stack([jnp.where(keep, x, 0.0) for keep, x in zip(inside, padded)])

    own_axis: list[int | None] = [0, 1, 2, *[None] * len(smoke)]
    values = with_far_walls(fields, own_axis)
    parts = zip(*strides, *[cells] * len(smoke))
    stride = Vec3(*(with_far_walls(list(x), [k] * len(fields)) for k, x in enumerate(parts)))
    moved = lax.map(lambda x: _carried(*x), (values, stride))[:, :-1, :-1, :-1]
    vel, carried = Vec3(*moved[:3]), moved[3:]
    return vel, carried if air is None else _round_solids(smoke, carried, air, cells)
