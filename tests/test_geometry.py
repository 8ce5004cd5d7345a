"""Properties of rotations and of contact generation, on seeded random input."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from jaxsim.build.polytopes import tabulate
from jaxsim.solvers.core.vector import Quat, Vec3
from jaxsim.solvers.geometry import plane, rounded
from jaxsim.solvers.geometry.shapes import ShapePairs, Shapes, ShapeType

seeds = st.integers(0, 2**31)


@given(seed=seeds, exponent=st.floats(-12, 0.49), x64=st.booleans())
def test_exp_and_log_invert_each_other_at_every_scale(seed, exponent, x64):
    axis = np.random.default_rng(seed).normal(size=3)
    rotation = axis / np.linalg.norm(axis) * 10**exponent
    tolerance = 1e-13 if x64 else 1e-5
    with jax.enable_x64(x64):
        quat = Quat.exp(Vec3.of(rotation))
        expected = Rotation.from_rotvec(rotation).as_quat(scalar_first=True)
        np.testing.assert_allclose(quat.array(), expected, atol=tolerance)
        slope = jax.jacrev(lambda r: Quat.exp(Vec3.of(r)).log().array())(jnp.asarray(rotation))
        np.testing.assert_allclose(slope, np.eye(3), atol=10 * tolerance)


@given(seed=seeds, kind=st.sampled_from(["skew", "parallel", "nearly", "sphere"]))
def test_capsule_distance_is_the_least_over_both_cores(seed, kind):
    rng = np.random.default_rng(seed)
    centres, (u, v), halves = (
        rng.normal(size=(2, 3)),
        rng.normal(size=(2, 3)),
        rng.uniform(0.1, 2, 2),
    )
    v = {"parallel": -u, "nearly": u + 1e-5 * v}.get(kind, v)
    u, v = u / np.linalg.norm(u), v / np.linalg.norm(v) * (kind != "sphere")
    best = lsq_linear(
        np.stack([u, -v], 1), centres[1] - centres[0], (-halves, halves), "bvls", tol=1e-15
    )
    with jax.enable_x64(True):
        a, b = (
            rounded.Segments(
                Vec3.of(c[None]), Vec3.of(axis[None]), jnp.array([h]), jnp.array([0.2])
            )
            for c, axis, h in zip(centres, (u, v), halves)
        )
        expected = pytest.approx(np.linalg.norm(best.fun) - 0.4, abs=1e-9)
        assert rounded.separation(a, b)[0] == expected
        assert rounded.touching(a, b)[0].distance[0] == expected


def test_parallel_capsules_touch_at_both_ends_of_their_overlap():
    axis, half, radius = Vec3.of(np.array([[0.0, 0, 1]])), jnp.array([0.2]), jnp.array([0.1])
    a, b = (
        rounded.Segments(Vec3.of(np.array([c])), axis, half, radius)
        for c in ([0.0, 0, 0], [0.15, 0, 0.1])
    )
    points = [
        contact.point.array()[0] for contact in rounded.touching(a, b) if contact.distance < 0
    ]
    np.testing.assert_allclose(points, [[0.075, 0, 0.2], [0.075, 0, -0.1]], atol=1e-6)


@given(seed=seeds, tilt=st.sampled_from([0, 1e-3, 0.1, 3]))
@pytest.mark.parametrize(
    "beside", [[], [Rotation.random(50, np.random.default_rng(0)).apply([1, 0, 0])]]
)
def test_the_hull_of_a_box_touches_as_the_box_does(seed, tilt, beside):
    """Beside a hull of many vertices, it is searched in another way."""
    rng = np.random.default_rng(seed)
    size = rng.uniform(0.5, 1, (1, 3))

    def shapes(pos, rotation):
        return Shapes(Vec3.of(np.array([pos])), Quat.exp(Vec3.of(rotation)).matrix(), Vec3.of(size))

    floor = shapes([0.0, 0, 0], np.zeros((1, 3)))
    box = shapes([0.0, 0, size[0, 2] - 0.02], tilt * rng.normal(size=(1, 3)))
    tables = jax.tree.map(jnp.asarray, tabulate([ShapeType.BOX], beside))
    pairs = ShapePairs(floor, box, np.array([[0], [ShapeType.BOX]]), jnp.zeros(1), None, tables)
    by_hull, by_box = (
        np.sort(found.distance[found.distance < 0])
        for found in (jax.jit(plane.hull)(pairs), plane.box(pairs))
    )
    np.testing.assert_allclose(by_hull, by_box, atol=1e-6)
