"""Trajectory optimisation, against Riccati's equation, convex programs and known optima."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.optimize import lsq_linear

import jaxsim as js
from jaxsim.optim import ILQR, MPPI, Problem, Shooting, Spline, receding_horizon, solve
from jaxsim.optim.ilqr import box_step

from .helpers import batched_lapack_calls, long, scene_of

ROWS, DT, EFFORT = 10, 0.05, 1e-3
SLIDER = """<mujoco><option gravity="0 0 0" timestep="0.05"/><worldbody><body>
  <joint type="slide" axis="1 0 0"/><geom size="0.1" mass="1"/></body></worldbody></mujoco>"""


@pytest.fixture
def slide(write):
    """Bring a unit mass to rest at x = 0.2."""
    scene, mass = scene_of(js.morphs.MJCF(file=write(SLIDER)))

    def miss(model, state):
        return 100 * (mass.get_qpos(state=state)[0] - 0.2) ** 2 + mass.get_qvel(state=state)[0] ** 2

    return Problem(
        scene.model,
        scene.get_state(),
        control=lambda model, state, u: mass.control_dofs_force(u, state=state),
        cost=lambda model, state, u: EFFORT * jnp.sum(u**2),
        final_cost=miss,
    )


def optimum(bound=np.inf, hold=1, basis=None):
    """The same as linear least squares, for Euler's steps."""
    n, basis = ROWS * hold, np.eye(ROWS) if basis is None else basis
    ends = (
        np.array([10 * DT**2 * np.arange(n, 0, -1), np.full(n, DT)]).reshape(2, ROWS, hold).sum(2)
    )
    matrix = np.vstack([ends, EFFORT**0.5 * np.eye(ROWS)]) @ basis
    found = lsq_linear(matrix, np.r_[2, np.zeros(ROWS + 1)], (-bound, bound), "bvls")
    return basis @ found.x, 2 * found.cost


@pytest.mark.float32_first
@pytest.mark.parametrize(("bound", "hold"), [(3.0, 1), long(np.inf, 2)])
def test_ilqr_solves_a_linear_quadratic_problem(slide, bound, hold, precision):
    problem = slide.replace(bounds=(-bound, bound), hold=hold)
    found, (controls, cost) = (
        solve(problem, ILQR(), np.zeros((ROWS, 1)), iterations=20),
        optimum(bound, hold),
    )
    assert found.cost == pytest.approx(cost, rel=1e-4) and (np.diff(found.history[:, 0]) <= 0).all()
    np.testing.assert_allclose(found.controls[:, 0], controls, atol=0.03)


@pytest.mark.float32_first
def test_the_feedback_of_ilqr_is_riccatis(slide, precision):
    found = solve(slide, ILQR(damping=1e-6), np.zeros((ROWS, 1)), iterations=20, starts=2)
    a, b, value = np.array([[1, DT], [0, 1]]), np.array([[DT**2], [DT]]), np.diag([100.0, 1])
    for gain in found.feedback.gains[::-1]:
        expected = -(b.T @ value @ a) / (EFFORT + b.T @ value @ b)
        np.testing.assert_allclose(gain, expected, rtol=2e-3)
        value = a.T @ value @ (a + b @ expected)

    def end(problem, feedback):
        return float(problem.rollout(found.controls, feedback=feedback).rigid.qpos[-1, 0])

    space = js.TangentSpace(slide.model, slide.start)
    moved = slide.replace(start=space.add(slide.start, jnp.array([-0.3, 0.0])))
    assert end(slide, found.feedback) == pytest.approx(end(slide, None), abs=1e-6)
    assert end(moved, None) < -0.09 and end(moved, found.feedback) == pytest.approx(0.2, abs=0.01)
    weak = moved.replace(bounds=(-1, 1))
    assert end(weak, found.feedback) <= -0.3 + DT**2 * ROWS * (ROWS + 1) / 2 + 1e-6
    for controls, wrong in ((found.controls[1:], found.feedback), (found.controls, found)):
        with pytest.raises(js.SceneError, match="feedback must be that of the solution"):
            slide.rollout(controls, feedback=wrong)


@pytest.mark.validate
def test_feedback_that_cannot_be_had_is_not_zero_in_silence(slide):
    kinked = slide.replace(cost=lambda model, state, u: jnp.sqrt(jnp.sum(u**2)))
    with pytest.warns(js.JaxsimWarning, match="feedback is zero"):
        assert not solve(kinked, ILQR(), np.zeros((ROWS, 1)), iterations=1).feedback.gains.any()


def test_ilqr_cannot_starve_xla_of_threads(slide):
    guesses = jnp.zeros((2, ROWS, 1))
    search = ILQR().search(slide, guesses.shape, None)
    assert not batched_lapack_calls(
        jax.jit(search.improve), search.begin(guesses), jax.random.key(0)
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_step_within_a_box_is_the_least(seed):
    random = np.random.default_rng(seed)
    root, target = random.normal(size=(8, 4)), random.normal(size=8)
    lower, upper = -random.uniform(0, 0.4, 4), random.uniform(0, 0.4, 4)
    found = jax.jit(box_step)(root.T @ root, -root.T @ target, lower, upper)[0]
    np.testing.assert_allclose(found, lsq_linear(root, target, (lower, upper), "bvls").x, atol=1e-3)


@pytest.mark.validate
@pytest.mark.parametrize(
    ("method", "iterations", "excess"),
    [
        (Shooting(optax.adam(0.05), spline=Spline(5)), 400, 0.01),
        (Shooting(optax.lbfgs(), spline=Spline(5)), 60, 0.05),
        (MPPI(spline=Spline(5), noise=0.05), 200, 0.03),
    ],
    ids=["adam", "lbfgs", "mppi"],
)
def test_splines_reach_their_optimum_within_bounds(slide, method, iterations, excess):
    bound = np.inf if iterations == 60 else 4.0
    found = solve(
        slide.replace(bounds=(-bound, bound)),
        method,
        np.zeros((ROWS, 1)),
        iterations=iterations,
        starts=3,
    )
    least = optimum(bound, basis=Spline(5).basis(ROWS))[1]
    assert least * 0.9999 < found.cost < least * (1 + excess) and abs(found.controls).max() <= bound
    assert found.history.shape == (iterations, 3) and len(set(found.history[0])) == 3
    assert slide.evaluate(found.controls[None])[0] == pytest.approx(found.cost, rel=1e-4)


@pytest.mark.validate
@pytest.mark.parametrize(
    "method", [Shooting(optax.adam(0.3)), ILQR(), MPPI()], ids=lambda x: type(x).__name__
)
def test_a_start_that_diverges_spoils_no_other(slide, method):
    healthy = np.zeros((2, ROWS, 1))
    sick = healthy + np.array([0, 1e30])[:, None, None]
    expected = solve(slide, method, healthy, iterations=8)
    with pytest.warns(js.JaxsimWarning, match="starts 1 failed"):
        found = solve(slide, method, sick, iterations=8)
    assert np.array_equal(found.history[:, 0], expected.history[:, 0])
    assert np.isinf(found.history[:, 1]).all() and found.cost < found.history[0, 0]
    with pytest.raises(js.SimulationError, match="BLOW_UP"):
        solve(slide, method, sick[1], iterations=2)


def test_truncation_stops_the_gradient_at_its_rows(slide):
    zeros = jnp.zeros((1, ROWS, 1))
    whole, cut = (
        jax.grad(lambda u, k=k: slide.evaluate(u, truncate=k)[0])(zeros) for k in (None, 4)
    )
    assert whole.all() and not cut[0, :6].any() and np.allclose(cut[0, 6:], whole[0, 6:])


@pytest.mark.validate
def test_smoothing_feels_a_slope_beyond_a_plateau(slide):
    def beyond(model, state):
        return -jnp.clip(state.rigid.qpos[0] - 0.02, 0, 0.1)

    flat, guess = slide.replace(cost=None, final_cost=beyond, bounds=(-2, 2)), np.zeros((ROWS, 1))
    assert solve(flat, Shooting(), guess, iterations=40).cost == 0
    assert solve(flat, Shooting(smoothing=0.3), guess, iterations=40).cost == pytest.approx(-0.1)


@pytest.mark.validate
@pytest.mark.parametrize(
    "method", [ILQR(), Shooting(optax.adam(0.05)), MPPI()], ids=lambda x: type(x).__name__
)
def test_a_receding_horizon_makes_up_for_a_wrong_model(slide, method):
    problem = slide.replace(
        cost=lambda m, s, u: slide.final_cost(m, s) + 0.01 * u[0] ** 2, bounds=(-4, 4)
    )
    heavy = js.with_values(
        slide.model, {"links.mass": [1.6]}, entity=slide.start.layout.entities[0].name
    )
    run = receding_horizon(problem, method, np.zeros((ROWS, 1)), 40, iterations=8, plant=heavy)
    assert run.states.rigid.qpos[-5:, 0].mean() == pytest.approx(0.2, abs=0.015)
    again = problem.replace(model=heavy).rollout(run.controls)
    np.testing.assert_allclose(again.rigid.qpos, run.states.rigid.qpos, atol=1e-5)


def test_a_spline_has_the_shape_of_its_degree():
    np.testing.assert_array_equal(Spline(3, 0).basis(6), np.eye(3).repeat(2, axis=0))
    np.testing.assert_allclose(Spline(3, 1).basis(5) @ (0, 2, 0), (0, 1, 2, 1, 0))
    basis, cubic = Spline(6).basis(30), np.linspace(-1, 2, 30) ** 3
    assert basis.min() >= 0 and np.allclose(basis.sum(axis=1), 1)
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, cubic)[0], cubic, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.replace(cost=None, final_cost=None), "needs a cost"),
        (lambda p: p.replace(start=js.broadcast(p.start, 2)), "js.take"),
        (lambda p: solve(p, Shooting, np.zeros((3, 1))), "a method"),
        (lambda p: solve(p, MPPI(), np.zeros(3)), "horizon, n_controls"),
        (lambda p: solve(p, MPPI(), np.full((3, 1), np.nan)), "finite"),
        (lambda p: solve(p.replace(bounds=(1, 0)), MPPI(), np.zeros((3, 1))), "below its upper"),
        (lambda p: solve(p.replace(bounds=([0, 0], 1)), MPPI(), np.zeros((3, 1))), "row of 1"),
        (
            lambda p: solve(p.replace(cost=lambda m, s, u: u), MPPI(), np.zeros((3, 1))),
            "one number",
        ),
        (lambda p: solve(p, MPPI(spline=Spline(5)), np.zeros((3, 1))), "fewer points"),
        (lambda p: Shooting(samples=4), "smoothing"),
        (lambda p: Spline(3), "at least 4"),
    ],
)
def test_bad_problems_are_refused(slide, call, message):
    with pytest.raises(js.SceneError, match=message):
        call(slide)


@pytest.mark.validate
@pytest.mark.parametrize("method", [Shooting(), ILQR()], ids=["shooting", "ilqr"])
def test_a_cost_with_no_finite_gradient_warns(slide, method):
    kinked = slide.replace(cost=lambda model, state, u: jnp.sqrt(jnp.sum(u**2)))
    with pytest.warns(js.JaxsimWarning, match="square root"):
        solve(kinked, method, np.zeros((ROWS, 1)), iterations=5)


@pytest.mark.validate
def test_ilqr_follows_a_cost_on_what_the_tangent_space_lacks(slide):
    problem = slide.replace(cost=lambda m, s, u: (s.rigid.dofs_target[0] - 1) ** 2, final_cost=None)
    assert solve(problem, ILQR(), np.zeros((ROWS, 1)), iterations=30).cost < 1e-3
