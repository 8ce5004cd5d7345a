"""The neighbour list against a k-d tree."""

import functools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import jaxsim as js
from jaxsim.solvers.core.vector import Vec3
from jaxsim.solvers.particles.cells import Search
from jaxsim.solvers.particles.neighbors import Neighbors, refreshed

N = 150
OPEN = Search(0.8, 0.2, N)


@functools.partial(jax.jit, static_argnums=0)
def refresh(search, old, pos, group, reach=None):
    return refreshed(search, old, Vec3.of(pos), group, reach)


def listed(neighbors):
    rows = np.asarray(neighbors.index).swapaxes(1, 2).reshape(-1, neighbors.index.shape[1])[:N]
    return [sorted(j for j in row if j != i) for i, row in enumerate(rows.tolist())]


def fresh(search, pos, group=None, reach=None):
    group = np.zeros(N, np.int32) if group is None else group
    return refresh(search, Neighbors.empty(search, N), pos, group, reach)


def cloud(seed, side):
    """On a lattice whose distances are never within rounding of a radius."""
    return np.random.default_rng(seed).integers(0, side * 64, (N, 3)) / 64 * 0.999


@pytest.mark.parametrize("periods", [(0, 0, 0), (3, 0, 4), (3, 5, 4)])
@settings(max_examples=12)
@given(seed=st.integers(0, 1000), side=st.sampled_from([1, 3, 8]), far=st.sampled_from([0, -300]))
def test_every_pair_is_found_once(periods, seed, side, far):
    pos, off = cloud(seed, side) + far, np.arange(N) % 7 == seed % 7
    neighbors, status = fresh(Search(0.8, 0.2, N, periods), pos, -off.astype(np.int32))
    box = np.where(periods, periods, 1e4)
    near = cKDTree(pos % box, boxsize=box).query_ball_point(pos % box, 1.0)
    expected = [sorted(j for j in near[i] if j != i and not off[[i, j]].any()) for i in range(N)]
    assert listed(neighbors) == expected and status == 0


def test_groups_stay_apart_and_the_longer_reach_counts():
    pos, rng = cloud(0, 3), np.random.default_rng(0)
    group, reach = rng.integers(-1, 3, N, np.int32), rng.uniform(0.1, 0.8, N)
    distance = np.linalg.norm(pos[:, None] - pos, axis=2)
    meet = (distance < np.maximum.outer(reach, reach) + 0.2) & (group[:, None] == group)
    meet &= (group >= 0) & ~np.eye(N, dtype=bool)
    assert listed(fresh(OPEN, pos, group, reach)[0]) == [np.flatnonzero(x).tolist() for x in meet]


def test_it_is_rebuilt_only_when_it_must_be():
    pos, group = cloud(1, 4), np.zeros(N, np.int32)
    old, nudge = fresh(OPEN, pos)[0], np.outer(np.arange(N) == 3, (1, 0, 0))
    for moved in (pos + 50, pos + 0.09 * nudge):
        assert js.states_equal(refresh(OPEN, old, moved, group)[0], old)
    for moved, groups in ((pos + 0.11 * nudge, group), (pos, -nudge[:, 0].astype(np.int32))):
        assert js.states_equal(refresh(OPEN, old, moved, groups), fresh(OPEN, moved, groups))


def test_a_batch_branches_and_leaves_alone_the_lists_that_hold():
    pos, group = cloud(1, 4), np.zeros(N, np.int32)
    old, moved = fresh(OPEN, pos)[0], np.stack([pos + 0.01, cloud(2, 4)])
    batched = jax.vmap(lambda pos: refresh(OPEN, old, pos, group)[0])
    assert "cond[" in str(jax.make_jaxpr(batched)(moved))
    kept, rebuilt = (js.take(batched(moved), i) for i in range(2))
    assert js.states_equal(kept, old) and js.states_equal(rebuilt, fresh(OPEN, moved[1])[0])


def test_one_neighbour_too_many_is_an_overflow():
    pos, search = np.outer(np.arange(N), (2.0, 0, 0)), Search(0.8, 0.2, 40)
    for crowd, expected in ((41, js.Status.OK), (42, js.Status.NEIGHBOR_OVERFLOW)):
        pos[:crowd] = 0
        assert fresh(search, pos)[1] == expected
