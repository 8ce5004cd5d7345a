"""From pixels to rays. A camera looks along its -z axis, with y up and x to the right."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..solvers.core import safe
from ..solvers.core.vector import Mat3, Vec3
from ..solvers.rays.primitives import MISS, Rays

_BLOCK = 8  # pixels are taken in squares, whose rays meet much the same things


class Lens(NamedTuple):
    focal: Array  # in pixels
    near: Array
    far: Array
    radius: Array  # of the aperture, m
    focus: Array  # m


def look_at(view: Array) -> Array:
    """(4, 4) from the camera to the world, for the rows pos, lookat and up.

    Where it looks along `up`, the world's y stands in for that, or else its z.
    """
    pos, lookat, up = (Vec3.of(row) for row in view)
    y, z = (Vec3.axis(k, pos.x) for k in (1, 2))
    back = (pos - lookat).direction(z, 1e-9)
    spare = y.cross(back).direction(z.cross(back), 0.1)
    right = up.direction(z, 1e-9).cross(back).direction(spare, 1e-5)
    return transform_of(Mat3(right, back.cross(right), back), pos)


def transform_of(axes: Mat3, pos: Vec3) -> Array:
    top = jnp.concatenate([axes.array(), pos.array()[:, None]], axis=1)
    return jnp.concatenate([top, jnp.eye(4, dtype=top.dtype)[3:]])


def _blocks(res: tuple[int, int]) -> tuple[int, int, int, int]:
    return -(-res[1] // _BLOCK), -(-res[0] // _BLOCK), _BLOCK, _BLOCK


def pixels(res: tuple[int, int], dtype: np.dtype) -> tuple[Array, Array]:
    """Their centres, rightward and downward from the middle of the image, block by block."""
    rows, columns, i, j = jnp.indices(_blocks(res), dtype).reshape(4, -1)
    return columns * _BLOCK + j + (1 - res[0]) / 2, rows * _BLOCK + i + (1 - res[1]) / 2


def as_image(values: Array, res: tuple[int, int]) -> Array:
    """(height, width), from a value for each of `pixels`."""
    rows, columns, *_ = shape = _blocks(res)
    whole = values.reshape(shape).swapaxes(1, 2).reshape(rows * _BLOCK, columns * _BLOCK)
    return whole[: res[1], : res[0]]


def rays_of(
    model: str, lens: Lens, transform: Array, x: Array, y: Array, opening: Array | None = None
) -> tuple[Rays, Array]:
    """Unit rays, and the depth of a metre along each.

    `opening` is two numbers from 0 to 1 for each ray, which choose a point of the aperture.
    """
    x, y, one = x / lens.focal, -y / lens.focal, jnp.ones_like(x)
    start, far = Vec3(0 * one, 0 * one, 0 * one), lens.far * one
    if model == "fisheye":  # equidistant: the angle from the axis is the distance from the middle
        angle = safe.sqrt(x * x + y * y)
        way = Vec3(x * jnp.sinc(angle / np.pi), y * jnp.sinc(angle / np.pi), -jnp.cos(angle))
        depth, far = one, jnp.where(angle <= np.pi, far, -MISS)
    else:
        if opening is not None:
            radius, turn = lens.radius * jnp.sqrt(opening[0]), 2 * np.pi * opening[1]
            start = Vec3(radius * jnp.cos(turn), radius * jnp.sin(turn), 0 * one)
            x, y = x - start.x / lens.focus, y - start.y / lens.focus
        depth = 1 / jnp.sqrt(1 + x * x + y * y)
        way = Vec3(x, y, -one) * depth
    axes, pos = Mat3.of(transform[:3, :3]), Vec3.of(transform[:3, 3])
    return Rays(pos + axes @ start, axes @ way, lens.near / depth, far / depth), depth
