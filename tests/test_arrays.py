"""The forms that are written out for speed, against NumPy's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsim.solvers.core.arrays import first_largest, index_of, outer, ranked
from jaxsim.solvers.core.compaction import each_wanted
from jaxsim.solvers.core.linalg import pseudo_inverse, solve_definite, solve_square

from .helpers import batched_lapack_calls


@pytest.mark.parametrize("n", [1, 7, 21, 152, 401])
def test_the_first_largest_is_found_among_ties(n):
    values = np.random.default_rng(n).integers(-9, 0, (n, 3, 2)).astype(np.float32)
    values[:, 0, 0], values[-1, 1, 0] = -np.inf, 1
    for axis in (0, 1, -1):
        found = jax.jit(first_largest, static_argnums=1)(values, axis)
        np.testing.assert_array_equal(found, values.argmax(axis))


def test_the_largest_is_found_if_its_maximum_was_rounded_otherwise(precision):
    values = np.random.default_rng(0).normal(size=(50, 300)).astype(precision)
    for towards in (-np.inf, np.inf):
        most = np.nextafter(values.max(axis=1, keepdims=True), towards)
        keys = ranked(values, most, np.arange(300, dtype=np.int32))
        np.testing.assert_array_equal(index_of(keys.max(axis=1)), values.argmax(axis=1))


@pytest.mark.parametrize("n", [1, 23, 41])
def test_a_batch_of_definite_systems_is_solved(n, precision):
    random = np.random.default_rng(n)
    roots, x = random.normal(size=(3, n, 2 * n)), random.normal(size=(3, n))
    matrices = roots @ roots.swapaxes(1, 2)
    rhs = np.einsum("eij,ej->ei", matrices, x)
    found = jax.jit(jax.vmap(solve_definite))(matrices.astype(precision), rhs.astype(precision))
    np.testing.assert_allclose(found, x, atol=300 * np.finfo(precision).eps)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda a: solve_square(a[:4], a[4]), lambda a: jnp.linalg.solve(a[:4], a[4])),
        (lambda a: solve_square(a[:4], a.T), lambda a: jnp.linalg.solve(a[:4], a.T)),
        (lambda a: pseudo_inverse(a, 1e-9), jnp.linalg.pinv),
        (
            lambda a: pseudo_inverse(a[:, :2] @ a[:2], 1e-9),
            lambda a: jnp.linalg.pinv(a[:, :2] @ a[:2], rtol=1e-9),
        ),
    ],
    ids=["vector", "matrix", "full rank", "low rank"],
)
def test_a_batch_of_solves_and_their_derivatives(ours, theirs, float64):
    def both(fn):
        return jax.jit(jax.vmap(lambda a: (fn(a), jax.jacfwd(fn)(a), jax.jacrev(fn)(a))))

    matrices = np.random.default_rng(0).normal(size=(3, 5, 4))
    assert not batched_lapack_calls(both(ours), matrices)
    for found, expected in zip(both(ours)(matrices), both(theirs)(matrices)):
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


def test_an_indefinite_system_gives_nan():
    assert np.isnan(solve_definite(np.float32([[1, 2], [2, 1]]), np.ones(2, np.float32))).all()


@pytest.mark.parametrize("rows", [0, 6, 9])
def test_an_outer_product_and_its_gradient(rows):
    random = np.random.default_rng(0)
    a, b, weights = (random.normal(size=s).astype("f") for s in ((rows, 4), (rows, 5), (4, 5)))
    product, back = jax.vjp(outer, a, b)
    for found, expected in zip((product, *back(weights)), (a.T @ b, b @ weights.T, a @ weights)):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_only_the_wanted_items_of_each_environment_are_worked_on():
    rng = np.random.default_rng(0)
    x, wanted = rng.normal(size=(4, 2, 7)).astype(np.float32), rng.random((4, 7)) < 0.4
    wanted[0] = False

    def work(scale, x):
        return scale * x, x.argmax(axis=0)

    def one(wanted, x):
        return each_wanted(work, wanted, (0 * x, np.full(7, -1, np.int32)), np.float32(3), x)

    scaled, index = jax.vmap(one)(wanted, x)
    np.testing.assert_array_equal(scaled, np.where(wanted[:, None], 3 * x, 0))
    np.testing.assert_array_equal(index, np.where(wanted, x.argmax(axis=1), -1))
