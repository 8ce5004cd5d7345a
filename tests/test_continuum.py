"""Decompositions and material laws, against LAPACK, Hooke's law and finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxsim.solvers.continuum.elasticity import ELASTICITY, Lame
from jaxsim.solvers.core.polar import rotation
from jaxsim.solvers.core.svd import map_singular_values, svd
from jaxsim.solvers.core.vector import Mat3
from jaxsim.solvers.mpm.laws import LAWS, Matter

from .helpers import all_finite, jit_as_users_do

EQUAL = [(1, 1, 1), (2, 2, 2), (2, 2, 0.5), (2, 0.5, 0.5), (1, 1 - 1e-9, 1 - 1e-12), (3, 3, -1)]
DISTINCT = [(3, 2, 1), (1.2, 1, -0.4), (1, 0.99, 0.98), (9, 1, 0.1)]
SINGULAR = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, -1), (1, 1e-4, 1e-5), (1e4, 1, 1e-4)]


def matrices(values, repeats=20):
    """With these singular values: first diagonal, then turned at random on both sides."""
    diagonal = np.repeat(values, repeats, axis=0)[:, None] * np.eye(3)
    u, v = (Rotation.random(len(diagonal), random_state=seed).as_matrix() for seed in (0, 1))
    u[::repeats] = v[::repeats] = np.eye(3)
    return jnp.asarray(u @ diagonal @ v.swapaxes(1, 2)), u @ v.swapaxes(1, 2)


def slopes(fn, f):
    """By `jvp`, and by central differences."""
    fn, direction = jax.jit(fn), jnp.asarray(np.random.default_rng(0).normal(size=f.shape))
    differences = (fn(f + 1e-6 * direction) - fn(f - 1e-6 * direction)) / 2e-6
    return jax.jvp(fn, (f,), (direction,))[1], differences


def test_svd_is_lapacks(precision):
    rng = np.random.default_rng(0)
    f = jnp.concatenate([matrices(EQUAL + DISTINCT + SINGULAR)[0], rng.normal(size=(2000, 3, 3))])
    u, s, v = (np.asarray(x.array(), float) for x in jax.jit(svd)(Mat3.of(f)))
    f, tolerance = np.asarray(f, float), 30 * np.finfo(precision).eps
    scale = np.maximum(np.abs(f).max(axis=(1, 2)), 1e-9)[:, None]
    assert np.abs((u * s[:, None] @ v.swapaxes(1, 2) - f) / scale[:, None]).max() < tolerance
    assert np.abs((np.abs(s) - np.linalg.svd(f)[1]) / scale).max() < tolerance
    for turn in (u, v):
        assert np.abs(turn @ turn.swapaxes(1, 2) - np.eye(3)).max() < tolerance
        assert (np.linalg.det(turn) > 0).all()
    assert (s[:, :2] >= 0).all()


def test_the_polar_rotation_is_the_nearest(precision):
    f, expected = matrices([*EQUAL, *DISTINCT, (1, 1, 0)])
    polar = jax.jit(lambda f: rotation(Mat3.of(f)).array())
    assert np.abs(polar(f) - expected).max() < 2000 * np.finfo(precision).eps
    singular = matrices(SINGULAR)[0]
    assert np.abs(polar(singular)).max() < 2
    assert all_finite(jax.jit(jax.grad(lambda f: polar(f).sum()))(singular))


def coupled(s, _):
    """Each result depends on all three values."""
    return (jax.tree.map(lambda x: jnp.sin(x) * (s.x * s.y * s.z) + x * s.dot(s), s),), None


@pytest.mark.parametrize(
    "fn",
    [
        rotation,
        lambda f: svd(f).u @ svd(f).v.transpose() * svd(f).s.sum(),
        lambda f: map_singular_values(coupled, f, None)[0][0],
    ],
    ids=["polar", "svd", "mapped"],
)
def test_derivatives_are_right_at_equal_singular_values(fn, float64):
    ours, expected = slopes(lambda f: fn(Mat3.of(f)).array(), matrices(EQUAL + DISTINCT)[0])
    np.testing.assert_allclose(ours, expected, atol=1e-5)  # rounding, over a gap of 1e-9


def lame(like):
    return Lame.of(jnp.full_like(like, 1.0), jnp.full_like(like, 0.3))


@pytest.mark.parametrize("name", ELASTICITY)
def test_stress_is_the_slope_of_energy(name, float64):
    f, law = matrices([*EQUAL, *DISTINCT, (1, 0.1, 0.01)])[0], ELASTICITY[name]
    m = lame(f[:, 0, 0])
    slope = jax.jit(jax.grad(lambda f: law.energy(Mat3.of(f), m).sum()))(f)
    np.testing.assert_allclose(jax.jit(law.stress)(Mat3.of(f), m).array(), slope, 1e-9, 1e-9)


def response(name, f):
    one = jnp.ones_like(f[:, 0, 0])
    matter = Matter(lame(one), 0.05 * one, 0.6 * one, 0.025 * one, 0.0075 * one, 10 * one, 0 * one)
    return LAWS[name](Mat3.of(f), Mat3.of(0 * f), 0 * one, matter)


@pytest.mark.parametrize("name", [*ELASTICITY, "von_mises", "snow", "liquid", "sand"])
def test_undeformed_material_follows_hookes_law(name, precision):
    """Sand is squeezed a little, since loose sand bears nothing."""

    def stress(f):
        if name in ELASTICITY:
            return ELASTICITY[name].stress(Mat3.of(f), lame(f[:, 0, 0])).array()
        return response(name, f).stress.array()

    change = jnp.asarray(np.random.default_rng(0).normal(size=(20, 3, 3)), float)
    rest = jnp.broadcast_to(jnp.eye(3) * (1 - 1e-5 * (name == "sand")), change.shape)
    value, slope = jit_as_users_do(lambda f: jax.jvp(stress, (f,), (change,)))(rest)
    mu, la = 1 / 2.6, 0.3 / (1.3 * 0.4)
    mu, la = (0, la + 2 * mu / 3) if name == "liquid" else (mu, la)
    swelling = np.trace(change, axis1=1, axis2=2)[:, None, None] * np.eye(3)
    hooke = mu * (change + change.swapaxes(1, 2)) + la * swelling
    np.testing.assert_allclose(slope, hooke, atol=2e-4 if name == "sand" else 2e-6)
    assert np.abs(value).max() < (3e-5 if name == "sand" else 1e-7)


def test_plastic_laws_end_on_their_yield_surfaces(float64):
    f = matrices([(1.2, 0.9, 0.8), (1.1, 0.85, 0.85), (1.05, 1.05, 0.7)])[0]

    def invariants(name):
        result = jax.jit(response, static_argnums=0)(name, f)
        stress = np.linalg.eigvalsh(result.stress.array())
        return result, stress, np.linalg.norm(stress - stress.mean(1, keepdims=True), axis=1)

    result, _, shear = invariants("von_mises")
    np.testing.assert_allclose(shear * 1.5**0.5, 0.05)
    np.testing.assert_allclose(result.f.determinant(), np.linalg.det(f))
    major, _, minor = invariants("sand")[1][40:].T  # triaxial compression, where Mohr's law holds
    np.testing.assert_allclose((major - minor) / (major + minor), np.sin(0.6))
    result = invariants("snow")[0]
    stretches = np.linalg.svd(result.f.array())[1]
    assert (stretches.min(), stretches.max()) == pytest.approx((0.975, 1.0075))
    np.testing.assert_allclose(result.f.determinant() * np.exp(result.plastic), np.linalg.det(f))
