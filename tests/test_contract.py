"""What holds for every solver. Nothing here names one: see `contract_cases.py`."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js

from .contract_cases import N, Subject, inputs
from .helpers import all_finite, assert_close, central_difference, inner


def test_structure_and_types_are_kept(case, precision):
    s = Subject(case)
    after = js.step(s.model, s.start)
    chex.assert_trees_all_equal_shapes_and_dtypes(after, s.start)
    for leaf in jax.tree.leaves((s.model, s.start, after)):
        assert not leaf.weak_type and leaf.dtype in (precision, "int32", "uint32")
    assert after.status == 0 and after.time == s.model.dt and not js.states_equal(after, s.start)


def test_float32_stays_float32_in_64_bit_mode_with_no_implicit_promotion(case):
    s = Subject(case)
    xs = inputs(3)
    with (
        jax.enable_x64(True),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        program = str(jax.make_jaxpr(jax.grad(s.loss, allow_int=True))(s.model, s.start, xs))
    assert "f32[" in program
    assert not [line for line in program.splitlines() if ":f64[" in line and ":f64[]" not in line]


@pytest.mark.parametrize(
    "n_envs", [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in (N, N + 1))]
)
def test_one_compilation_serves_every_origin_of_a_state(case, n_envs):
    s, twin = Subject(case, n_envs), Subject(case, n_envs)
    step = jax.jit(js.step)
    stepped = step(s.model, s.start)
    s.scene.restore_state(stepped)
    s.scene.step()
    s.entity.set_state(s.entity.get_state())
    edited = s.scene.get_state()
    s.scene.reset(envs_idx=[0] if n_envs else None)
    mask = np.arange(n_envs) % 2 == 0 if n_envs else True
    compilations = step._cache_size()
    for state in (stepped, edited, s.scene.get_state(), js.reset(stepped, s.start, mask)):
        step(s.model, state)
    step(twin.model, twin.start)
    step(s.model.replace(gravity=(0, 0, -1), dt=0.001), s.start)
    s.scene.restore_state(jax.device_get(stepped))  # as if read from a file
    step(s.model, s.scene.get_state())
    assert step._cache_size() == compilations


def test_batch_equals_vmap_equals_loop(case):
    s = Subject(case, N)
    state = s.varied()
    batch = js.step(s.model, state)
    assert_close(jax.vmap(js.step, in_axes=(None, 0))(s.model, state), batch, 1e-4)
    for i in (0, N - 1):
        assert_close(js.step(s.model, jax.device_get(js.take(state, i))), js.take(batch, i), 1e-4)


@pytest.mark.thorough
def test_parameters_vary_by_environment(case):
    s = Subject(case, N)
    gravity = np.outer(np.linspace(1, 20, N), [0.1, 0, -1])
    batch = js.step(s.model.replace(gravity=gravity), s.start)
    for i in (0, N - 1):
        alone = js.step(s.model.replace(gravity=gravity[i]), jax.device_get(js.take(s.start, i)))
        assert_close(alone, js.take(batch, i), 1e-4)


def test_replay_is_bit_exact(case, precision):
    s, xs = Subject(case), np.asarray(inputs(1010))
    s.scene.restore_state(s.advance(s.start, xs[:10]))
    captured = s.scene.capture_state()
    assert captured is s.scene.get_state()
    first = s.advance(captured, xs[10:])
    other = Subject(case)
    other.scene.restore_state(captured)
    assert js.states_equal(other.advance(other.scene.get_state(), xs[10:]), first)
    assert first.status == 0 and first.steps == 1010


def test_rollout_equals_stepping(case):
    """To rounding: they are two programs, and XLA may fuse their arithmetic differently."""
    s, xs = Subject(case), inputs(20)
    final, path = js.rollout(s.model, s.start, xs, control=s.drive, observe=lambda _, state: state)
    assert js.states_equal(final, js.take(path, -1))
    assert_close(final, s.advance(s.start, xs), 1e-3)
    assert_close(js.take(path, 4), s.advance(s.start, xs[:5]), 1e-4)


def test_masked_reset(case):
    s = Subject(case, N)
    state, mask = s.varied(), np.arange(N) % 3 == 0
    after = js.reset(state, s.start, mask)
    assert js.states_equal(js.take(after, mask), js.take(s.start, mask))
    assert js.states_equal(js.take(after, ~mask), js.take(state, ~mask))


def test_a_failed_environment_freezes_alone(case):
    s = Subject(case, N)
    state = s.varied()
    drive = jax.vmap(s.drive, in_axes=(None, 0, 0))
    healthy, failed = (
        js.step(s.model, js.take(drive(s.model, state, jnp.zeros(N).at[2].set(x)), np.arange(N)))
        for x in (0.0, jnp.nan)
    )
    others = np.arange(N) != 2
    assert all_finite(failed) and js.states_equal(js.take(failed, others), js.take(healthy, others))
    assert failed.status[2] == js.Status.BLOW_UP and failed.time[2] == state.time[2]
    assert js.states_equal(js.take(js.step(s.model, failed), 2), js.take(failed, 2))
    with pytest.raises(js.SimulationError, match="BLOW_UP in environments 2"):
        js.check(failed)


def test_derivatives_by_everything_match_finite_differences(case, float64):
    s, rng = Subject(case), np.random.default_rng(1)
    floats, rest = js.partition((s.model, s.advance(s.start, inputs(5)), inputs(12)))

    def loss(floats):
        return s.loss(*js.combine(floats, rest))

    def relative(x):  # zeros often sit on a bound, such as no friction, with a one-sided derivative
        return jnp.asarray(np.nan_to_num(x, posinf=0, neginf=0) * rng.normal(size=x.shape))

    def alike(path, x, way):  # a face is padded with repeats of a corner, which must stay repeats
        is_outline = jax.tree_util.keystr(path).endswith("polytopes.faces")
        return x * jnp.sin(x @ rng.normal(size=(3, 3))) if is_outline else way

    def drawn():
        return jax.tree.map_with_path(alike, floats, jax.tree.map(relative, floats))

    gradient = jax.jit(jax.grad(loss))
    value_and_slope = jax.jit(lambda x, way: jax.jvp(loss, (x,), (way,)))

    def checked_slope(way):
        # Off the kinks where two parameters tie, as do equal frictions of which the larger counts.
        near = jax.tree.map(lambda x, d: x + 1e-5 * d, floats, way)
        slope = inner(gradient(near), way)
        expected = central_difference(lambda x: value_and_slope(x, way)[0], near, way, 1e-7)
        assert slope == pytest.approx(expected, rel=1e-4)
        assert value_and_slope(near, way)[1] == pytest.approx(slope, rel=1e-9)
        return expected

    # A direction in which the loss is nearly level must agree too, but proves too little.
    assert any(abs(checked_slope(drawn())) > 1e-3 for _ in range(3))
