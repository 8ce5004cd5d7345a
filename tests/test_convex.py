"""The collider of convex shapes, on seeded random pairs, against support functions in NumPy."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from jaxsim.build.polytopes import tabulate
from jaxsim.solvers.core.vector import Mat3, Quat, Vec3
from jaxsim.solvers.geometry import solid
from jaxsim.solvers.geometry.shapes import ShapePairs, Shapes, ShapeType

KINDS = [kind for kind in ShapeType if not kind.is_ground]
N = 21 * 24
_CLOUD = np.random.default_rng(0).normal(size=(40, 3))
HULL = _CLOUD[ConvexHull(_CLOUD).vertices] / np.abs(_CLOUD).max(axis=0)
EGG = Rotation.random(90, np.random.default_rng(0)).apply([1, 0, 0])  # searched pair by pair
HULLS = {"few vertices": HULL, "many": EGG}


@functools.partial(jax.jit, static_argnames="hull")
def collide(kinds, pos, turn, spin, size, hull="few vertices"):
    """Everything has leading axes (2, pairs). `spin` is a further small rotation."""
    axes = Quat.exp(Vec3.of(spin)).matrix() @ Mat3.of(turn)
    both = Shapes(Vec3.of(pos), axes, Vec3.of(size))
    a, b = (jax.tree.map(lambda x, k=k: x[k], both) for k in range(2))
    tables = jax.tree.map(jnp.asarray, tabulate(KINDS, [HULLS[hull]]))
    reach = jnp.full(N, 10.0, pos.dtype)
    found = solid.contacts(ShapePairs(a, b, kinds, reach, None, tables), curved=True)
    return found.distance, found.point.array(), found.normal.array()


def extent(kinds, turn, size, direction, hull):
    """How far each shape reaches along (..., pairs, 3)."""
    local = np.einsum("pij,...pi->...pj", turn, direction) * size
    by_kind = {
        ShapeType.CAPSULE: np.abs(local[..., 2]) + size[:, 0],
        ShapeType.CYLINDER: np.abs(local[..., 2]) + np.linalg.norm(local[..., :2], axis=-1),
        ShapeType.BOX: np.abs(local).sum(axis=-1),
        ShapeType.MESH: (local @ HULLS[hull].T).max(axis=-1),
    }
    return np.select(
        [kinds == k for k in by_kind], by_kind.values(), np.linalg.norm(local, axis=-1)
    )


def separation(kinds, pos, turn, size, hull, n):
    reaches = (extent(kinds[k], turn[k], size[k], sign * n, hull) for k, sign in enumerate((1, -1)))
    return np.sum(n * (pos[1] - pos[0]), axis=-1) - sum(reaches)


def shaped(kinds, size):
    size = np.where((kinds == ShapeType.SPHERE)[..., None], size[..., [0, 0, 0]], size)
    has_axis = np.isin(kinds, (ShapeType.CAPSULE, ShapeType.CYLINDER))
    return np.where(has_axis[..., None], size[..., [0, 0, 2]], size)


@functools.cache
def near_pairs(gap, precision, hull="few vertices"):
    """Every pair of kinds, brought together along a random line."""
    rng = np.random.default_rng(1)
    kinds = np.tile(np.array([*itertools.combinations_with_replacement(KINDS, 2)]).T, N // 21)
    size = shaped(kinds, rng.uniform(0.03, 0.2, (2, N, 3)))
    turn = Rotation.random(2 * N, rng).as_matrix().reshape(2, N, 3, 3)
    line = Rotation.random(N, rng).apply([1, 0, 0])
    pos = np.stack([0 * line, line])
    for _ in range(7):
        distance, _, normal = collide(kinds, pos, turn, 0 * pos, size, hull=hull)
        pos[1] -= line * ((distance.min(0) - gap) / np.sum(normal[0] * line, axis=1))[:, None]
    return kinds, pos, turn, size


@pytest.mark.parametrize("hull", HULLS)
@pytest.mark.parametrize("gap", [0.01, 0.0, -0.002])
def test_no_direction_parts_a_pair_better_than_its_normal(gap, hull, precision):
    kinds, pos, turn, size, _ = pair = (*near_pairs(gap, precision, hull), hull)
    distance, point, normal = map(np.asarray, collide(kinds, pos, turn, 0 * pos, size, hull=hull))
    rng, n = np.random.default_rng(2), normal[0].astype(float)
    tries = n + rng.normal(size=(600, N, 3)) * np.geomspace(1e-4, 10, 600)[:, None, None]
    best = separation(*pair, tries / np.linalg.norm(tries, axis=-1, keepdims=True)).max(axis=0)
    # A face may stand in for a normal that is very near its own, at a part in 1000 of the size.
    error = np.maximum(best - distance.min(0), np.abs(separation(*pair, n) - distance.min(0)))
    assert error.max() < 2e-4
    assert np.percentile(error, 95) < (1e-6 if precision == "float32" else 1e-10)

    # Each point, moved half its distance each way, lies on the two shapes.
    tries = Rotation.random(300, rng).apply([1, 0, 0])[:, None, None] + np.zeros((1, N, 3))
    for k, sign in enumerate((-0.5, 0.5)):
        on = point + sign * distance[..., None] * normal - pos[k]
        reach = extent(kinds[k], turn[k], size[k], tries, hull)
        outside = (np.sum(tries * on, axis=-1) - reach).max(0)
        assert outside[distance < 1].max() < 1e-3


@pytest.mark.parametrize("gap", [0.01, -0.002])
def test_points_normals_and_depths_have_the_derivatives_of_their_values(gap, float64):
    kinds, pos, turn, size = near_pairs(gap, "float64")
    rng, h = np.random.default_rng(3), 1e-7
    ways = (0.1 * rng.normal(size=pos.shape), rng.normal(size=pos.shape))
    ways += (shaped(kinds, 0.1 * rng.normal(size=pos.shape)),)

    def moved(t):
        return collide(kinds, pos + t * ways[0], turn, t * ways[1], size + t * ways[2])

    (distance, *_), slopes = jax.jvp(moved, (0.0,), (1.0,))
    for slope, ahead, behind in zip(slopes, moved(h), moved(-h)):
        used = np.asarray(distance < 1)
        np.testing.assert_allclose(slope[used], ((ahead - behind) / (2 * h))[used], 1e-3, 1e-4)


def test_a_flat_contact_keeps_its_points_and_their_order_under_small_tilts(precision):
    rng = np.random.default_rng(4)
    kinds = rng.choice([ShapeType.CYLINDER, ShapeType.BOX], (2, N))
    size = shaped(kinds, rng.uniform(0.05, 0.2, (2, N, 3)))
    turn = Rotation.from_rotvec(rng.uniform(0, 6, (2 * N, 1)) * [0, 0, 1]).as_matrix()
    top = np.column_stack([rng.uniform(-0.02, 0.02, (N, 2)), size[..., 2].sum(0) - 1e-5])
    (distance, first, normal), (_, second, _) = (
        collide(kinds, np.stack([0 * top, top]), turn.reshape(2, N, 3, 3), spin, size)
        for spin in 1e-6 * rng.normal(size=(2, 2, N, 3))
    )
    used = np.asarray(distance < 0)
    assert used.sum(axis=0).min() >= 3 and normal[..., 2].min() > 1 - 1e-6
    assert np.mean(np.abs(first - second).max(axis=-1)[used] < 1e-4) > 0.995
    for i in range(N):  # they surround the point that both shapes' centres are near
        assert ConvexHull(first[used[:, i], i, :2] - top[i, :2] / 2).equations[:, 2].max() < 0
