"""The singular value decomposition of 3x3 matrices, with no loop and no branch.

Of the eigenvalues of F'F, the largest or the least stands well apart from the other two. Its
eigenvector is a column of a cofactor matrix, and one exact Jacobi rotation finds the rest.

Where singular values are equal, U and V have no derivative, but U g(s) V' has one for any g that
treats them alike. `map_singular_values` gives it.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from . import safe
from .arrays import materialize, where
from .vector import Mat3, Vec3

_PAIRS = ((0, 1), (1, 2), (0, 2))


class SVD(NamedTuple):
    """F = U diag(s) V'. U and V are rotations, s descends in size, and only s.z can be negative."""

    u: Mat3
    s: Vec3
    v: Mat3


def _settled(differences: Any, size: Array) -> Any:
    """Differences that may be all rounding, each computed exactly once.

    XLA in JAX 0.10 repeats cheap arithmetic in each consumer despite `materialize`, and may round
    it differently in each. It does not repeat a division.
    """
    size = size + jnp.finfo(size.dtype).tiny
    return materialize(jax.tree.map(lambda x: x / size, differences))


def _isolated_axis(f: Mat3) -> tuple[Vec3, Array]:
    """The right singular vector whose value stands apart, and whether that is the largest."""
    b = _settled((f.transpose() @ f).deviator(), f.dot(f))
    scale = lax.rsqrt(b.dot(b) / 6 + jnp.finfo(b.x.x.dtype).tiny)
    (scale,) = materialize((scale,))
    b *= scale  # its eigenvalues now solve x^3 - 3 x = det b
    (det,) = materialize((b.determinant(),))
    x = 1.745 + 0.134 * jnp.abs(det)
    for _ in range(3):
        x = (2 * x**3 + jnp.abs(det)) / (3 * x * x - 3)
    (x,) = materialize((jnp.where(det < 0, -x, x),))
    c = b.shift(-x).cofactor()
    longest = where(c.x.x >= jnp.maximum(c.y.y, c.z.z), c.x, where(c.y.y >= c.z.z, c.y, c.z))
    return materialize(materialize(longest).direction(Vec3.axis(0, x), 1e-3)), det >= 0


def _turned(a: Vec3, b: Vec3, along: Array, across: Array) -> tuple[Vec3, Vec3]:
    """The pair turned in its plane, until `a` points along `a along + b across`."""
    along, across = materialize((along, across))
    square = along * along + across * across
    some = square > jnp.finfo(square.dtype).tiny
    scale = lax.rsqrt(jnp.where(some, square, 1.0))
    cos, sin = materialize((jnp.where(some, along * scale, 1.0), across * scale))
    return materialize((a * cos + b * sin, b * cos - a * sin))


def _stretch(u: Vec3, image: Vec3, v: Vec3) -> Array:
    """u'Fv / |u||v|. JAX 0.10's rsqrt leaves both a little short, which would read as strain."""
    value = u.dot(image)
    return value + value * ((1 - u.dot(u)) + (1 - v.dot(v))) / 2


@jax.custom_jvp
def svd(f: Mat3) -> SVD:
    """Its derivative keeps U V' and sums of equal values right; see the module's note."""
    axis, is_largest = _isolated_axis(f)
    p, q = materialize(axis.perpendiculars())
    a, b = materialize((f @ p, f @ q))
    gap, skew = _settled((a.dot(a) - b.dot(b), 2 * a.dot(b)), a.dot(a) + b.dot(b))
    wide = jnp.sqrt(gap * gap + skew * skew) + jnp.abs(gap)
    p, q = _turned(p, q, *where(gap >= 0, (wide, skew), (skew, wide)))
    v = materialize(where(is_largest, Mat3(axis, p, q), Mat3(p, q, axis)))
    columns = materialize(f @ v)
    first = materialize(columns.x.direction(v.x, safe.eps(gap) ** 2))
    p, q = materialize(first.perpendiculars())
    second = _settled((p.dot(columns.y), q.dot(columns.y)), first.dot(columns.x))
    u = Mat3(first, *_turned(p, q, *second))
    return SVD(u, materialize(Vec3(*map(_stretch, u, columns, v))), v)


def _are_apart(a: Array, b: Array) -> Array:
    """Whether a difference quotient between them is more than rounding."""
    return jnp.abs(a - b) > safe.eps(a) ** (2 / 3) * (jnp.abs(a) + jnp.abs(b) + safe.eps(a))


def _quotient(rise: Array, a: Array, b: Array, limit: Array | float = 0.0) -> Array:
    apart = _are_apart(a, b)
    return jnp.where(apart, rise / jnp.where(apart, a - b, 1.0), limit)


def _in_frames(d: SVD, change: Mat3) -> tuple[Vec3, list[Array], list[Array]]:
    """Of U' dF V: the diagonal, and the symmetric and skew parts above it."""
    a = materialize(d.u.transpose() @ materialize(change @ d.v))
    rows = [list(row) for row in a.transpose()]
    symmetric = [(rows[i][j] + rows[j][i]) / 2 for i, j in _PAIRS]
    return a.diagonal(), symmetric, [(rows[i][j] - rows[j][i]) / 2 for i, j in _PAIRS]


def _assembled(diagonal: Vec3, symmetric: list[Array], skew: list[Array]) -> Mat3:
    (xy, yz, xz), (a, b, c) = symmetric, skew
    return Mat3(
        Vec3(diagonal.x, xy - a, xz - c),
        Vec3(xy + a, diagonal.y, yz - b),
        Vec3(xz + c, yz + b, diagonal.z),
    )


@svd.defjvp
def _(primals: tuple[Mat3], tangents: tuple[Mat3]) -> tuple[SVD, SVD]:
    d = svd(*primals)
    s, (ds, symmetric, skew) = list(d.s), _in_frames(d, *tangents)
    one, zero = jnp.ones_like(ds.x), jnp.zeros_like(s[0])
    both = [x * _quotient(one, s[j], s[i]) for x, (i, j) in zip(symmetric, _PAIRS)]
    apart = [x * _quotient(one, s[j], -s[i]) for x, (i, j) in zip(skew, _PAIRS)]
    spins = ([x + sign * y for x, y in zip(both, apart)] for sign in (1, -1))
    du, dv = (_assembled(Vec3(zero, zero, zero), [zero] * 3, spin) for spin in spins)
    return d, SVD(d.u @ du, ds, d.v @ dv)


Spectral = Callable[[Vec3, Any], tuple[tuple[Vec3, ...], Any]]


def _composed(d: SVD, diagonals: tuple[Vec3, ...]) -> tuple[Mat3, ...]:
    return tuple(materialize(d.u.scale(g) @ d.v.transpose()) for g in materialize(diagonals))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def map_singular_values(fn: Spectral, f: Mat3, parameters: Any) -> tuple[tuple[Mat3, ...], Any]:
    """U diag(g) V' for each g in `fn(s, parameters) -> (gs, extra)`, and `extra`.

    Swapping two of `s` must swap the same two of each g, and leave `extra` alone.
    """
    d = svd(f)
    diagonals, extra = fn(d.s, parameters)
    return _composed(d, diagonals), extra


@map_singular_values.defjvp
def _(fn: Spectral, primals: tuple[Mat3, Any], tangents: tuple[Mat3, Any]) -> tuple[Any, Any]:
    """In the frames U and V, the symmetric part of an entry scales by (g_i - g_j) / (s_i - s_j),
    and the skew part by (g_i + g_j) / (s_i + s_j). The first tends to a slope along any probe."""
    d, parameters = svd(primals[0]), primals[1]
    s, (ds, symmetric, skew) = list(d.s), _in_frames(d, tangents[0])
    (diagonals, extra), (changes, d_extra) = jax.jvp(fn, (d.s, parameters), (ds, tangents[1]))
    probe = Vec3(*(jnp.full_like(s[0], k) for k in range(3)))
    slopes = jax.jvp(lambda s: fn(s, parameters)[0], (d.s,), (probe,))[1]
    results = []
    for diagonal, change, slope in zip(diagonals, changes, slopes):
        g, dg = list(diagonal), list(slope)
        stretch, turn = materialize(
            (
                [_quotient(g[i] - g[j], s[i], s[j], (dg[i] - dg[j]) / (i - j)) for i, j in _PAIRS],
                [_quotient(g[i] + g[j], s[i], -s[j]) for i, j in _PAIRS],
            )
        )
        parts = ([x * y for x, y in zip(*pair)] for pair in ((symmetric, stretch), (skew, turn)))
        inner = materialize(_assembled(change, *parts))
        results.append(materialize(materialize(d.u @ inner) @ d.v.transpose()))
    return (_composed(d, diagonals), extra), (tuple(results), d_extra)
