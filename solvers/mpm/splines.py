"""Quadratic B-splines between a tile of particles and the 27 nodes around each.

`place` is (3, particles), in cells from the lowest node. Nodes are (3, 3, 3, channels, particles).
Terms are four arrays of (channels, particles): one for the lowest node, and one for each axis.

`shares` and `moments` are each other's transposes. Saying so makes their gradients several times
as fast as those that JAX would derive, which sum over broadcasts.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import total
from ..core.linalg import with_adjoint

Terms = tuple[Array, Array, Array, Array]

_stored = lax.optimization_barrier


def _weights(place: Array) -> Array:
    """(node, axis, particle)."""
    return _stored(
        jnp.stack([(1.5 - place) ** 2 / 2, 0.75 - (place - 1) ** 2, (place - 0.5) ** 2 / 2])
    )


def _weighted(w: Array, axis: int, values: Array) -> list[Array]:
    return [
        x * lax.broadcast_to_rank(w[k, axis], x.ndim) for k, x in enumerate(jnp.unstack(values))
    ]


def _at_nodes(terms: Terms) -> Array:
    value, *slopes = (term[None, None, None] for term in terms)
    for axis, slope in enumerate(slopes):
        offset = np.arange(3, dtype=value.dtype)
        value = value + offset.reshape([3 if k == axis else 1 for k in range(5)]) * slope
    return value


def _shares(place: Array, terms: Terms) -> Array:
    """What each node gets of a value that changes from node to node by the three slopes."""
    w = _weights(place)
    weight: Any = 1.0
    for axis in range(3):
        weight = weight * w[:, axis].reshape(*[3 if k == axis else 1 for k in range(4)], -1)
    return _stored(weight * _at_nodes(terms))


def _moments(place: Array, nodes: Array) -> Terms:
    """The weighted mean of the nodes, and its moments about the lowest of them."""
    w = _weights(place)

    def along(axis: int, values: Array) -> tuple[Array, Array]:
        a, b, c = _weighted(w, axis, values)
        return a + b + c, b + 2 * c

    mean, by_x = _stored(along(0, nodes))
    (mean, by_y), by_x = _stored((along(1, mean), along(1, by_x)[0]))
    mean, by_z = along(2, mean)
    return mean, along(2, by_x)[0], along(2, by_y)[0], by_z


def _by_place(place: Array, nodes: Array, terms: Terms) -> Array:
    """The gradient of the sum of `nodes * shares(place, terms)`."""
    w, slopes = _weights(place), _stored(jnp.stack([place - 1.5, 2 - 2 * place, place - 0.5]))
    products = _stored(total(jnp.unstack(nodes * _at_nodes(terms), axis=3)))

    def along(weights: Array, axis: int, values: Array) -> Array:
        return total(_weighted(weights, axis, values))

    mean, by_x = _stored((along(w, 0, products), along(slopes, 0, products)))
    mean, by_x, by_y = _stored((along(w, 1, mean), along(w, 1, by_x), along(slopes, 1, mean)))
    return jnp.stack([along(w, 2, by_x), along(w, 2, by_y), along(slopes, 2, mean)])


def _back_from_shares(nodes: Array, place: Array, terms: Terms) -> tuple[Array, Terms]:
    nodes = _stored(nodes)
    return _by_place(place, nodes, terms), _moments(place, nodes)


def _back_from_moments(terms: Terms, place: Array, nodes: Array) -> tuple[Array, Array]:
    terms = _stored(terms)
    return _by_place(place, nodes, terms), _shares(place, terms)


shares = with_adjoint(_shares, _back_from_shares)
moments = with_adjoint(_moments, _back_from_moments)
