"""Fitting parameters: to closed forms, and to MuJoCo's motion."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxsim as js
from jaxsim.optim import identify

from .helpers import long, scene_of

N, NOISE = 50, 1e-4


@pytest.fixture
def thrown():
    """A ball of 2 kg, thrown up at 3 m/s and pushed along x by 4 N."""
    scene, ball = scene_of(js.morphs.Sphere(radius=0.1))
    ball.control_dofs_force((4, 0, 0, 0, 0, 0))

    def simulate(p):
        model = ball.set_mass(p["mass"], model=scene.model)
        start = ball.set_dofs_velocity(p["speed"], [2], state=scene.get_state())
        return js.rollout(model, start, n_steps=N, observe=lambda _, s: ball.get_pos(state=s)[::2])

    k = np.arange(1, N + 1)
    fall = scene.dt**2 * k * (k + 1) / 2
    seen = np.stack([2 * fall, 3 * k * scene.dt - 9.81 * fall], axis=1)
    return simulate, seen + NOISE * np.random.default_rng(0).normal(size=seen.shape), k * scene.dt


@pytest.mark.parametrize("optimizer", [None, long(optax.lbfgs())], ids=["newton", "lbfgs"])
def test_parameters_and_their_errors_are_recovered(thrown, optimizer):
    simulate, seen, times = thrown
    seen[::7, 0] = np.nan
    fit = identify(
        simulate,
        {"mass": 0.8, "speed": 1.0},
        seen,
        bounds=(0.1, 9),
        noise=NOISE,
        optimizer=optimizer,
    )
    assert fit.parameters == pytest.approx({"mass": 2, "speed": 3}, rel=2e-3)
    assert fit.residual == pytest.approx(1, abs=0.15) and fit.history[0] > 100
    if optimizer is None:
        assert fit.errors["speed"] == pytest.approx(NOISE / np.linalg.norm(times), rel=0.15)


@pytest.mark.validate
def test_a_parameter_that_the_data_do_not_settle_is_named(thrown):
    simulate, seen, _ = thrown
    seen[:, 0] = np.nan
    with pytest.warns(js.JaxsimWarning, match=r"settle \W*parameters\['mass'\]"):
        fit = identify(simulate, {"mass": 0.8, "speed": 1.0}, seen)
    assert np.isinf(fit.errors["mass"]) and fit.parameters["speed"] == pytest.approx(3, rel=1e-3)


def test_bad_fits_are_refused(thrown):
    simulate, seen, _ = thrown
    guess = {"mass": 0.8, "speed": 1.0}
    for arguments, options, message in (
        ((simulate, guess, seen[1:]), {}, "observed has"),
        ((simulate, guess, seen), {"bounds": (1, 2)}, "within bounds"),
        ((simulate, guess, seen), {"bounds": ({"mas": 0}, 2)}, "match its data"),
        ((simulate, guess, np.nan * seen), {}, "finite numbers"),
        ((lambda p: jnp.zeros(3), guess, seen), {}, "final, ys"),
    ):
        with pytest.raises(js.SceneError, match=message):
            identify(*arguments, **options)


def test_new_random_parameters_need_no_compilation():
    scene, ball = scene_of(js.morphs.Sphere(radius=0.1), n_envs=4, gravity=(0, 0, 0))
    ball.control_dofs_force(1.0)
    step = jax.jit(lambda model, state: js.step(model, state))

    def vary(model, key):
        return ball.set_mass(jax.random.uniform(key, minval=1, maxval=2), model=model)

    for seed in range(3):
        model = js.randomize(scene.model, jax.random.split(jax.random.key(seed), 4), vary)
        speeds = ball.get_vel(state=step(model, scene.get_state()))[:, 0]
        np.testing.assert_allclose(speeds * ball.get_mass(model=model), scene.dt, rtol=1e-5)
    assert step._cache_size() == 1


def test_a_guess_of_zero_on_a_bound_moves_and_a_tiny_one_warns(thrown):
    final, times = scene_of(js.morphs.Sphere())[0].get_state(), thrown[2]

    def simulate(rate):
        return final, jnp.exp(-rate * times)

    fit = identify(simulate, 0.0, np.exp(-2 * times), bounds=(0, 10), noise=0.1)
    assert fit.parameters == pytest.approx(2, rel=1e-3)
    assert fit.errors == pytest.approx(0.1 / np.linalg.norm(times * np.exp(-2 * times)), rel=1e-2)
    with pytest.warns(js.JaxsimWarning, match="not settled"):
        identify(simulate, 1e-9, np.exp(-2 * times))
