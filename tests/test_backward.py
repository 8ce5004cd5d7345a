"""`scene.backward` beside `jax.grad` of a rollout, and `js.check_gradient`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js

from .helpers import assert_close, built, long, run

BALL = js.morphs.Sphere(radius=0.1, pos=(0, 0, 0.11))
FREE = {"gravity": (0, 0, 0), "requires_grad": True}


@pytest.mark.parametrize("n_envs", [0, long(9)])
def test_backward_equals_the_gradient_of_a_rollout(n_envs, float64):
    scene, _, ball = built(
        (js.morphs.Plane(),), (BALL,), n_envs=n_envs, sim={"requires_grad": True}
    )
    run(scene, 3), scene.reset(), ball.set_qvel((1, 0, 0, 0, 0, 0))
    model, start, initial = scene.model, scene.get_state(), scene._world.initial
    forces = np.random.default_rng(0).normal(size=(40, *[n_envs] * bool(n_envs), 6))
    for force in forces:
        ball.control_dofs_force(force), scene.step()
    final = scene.get_state()

    def loss(model, state):
        return jnp.sum(ball.get_pos(state=state) ** 2) * jnp.sum(ball.get_mass(model=model))

    def whole(forces, floats):
        model, start = js.combine(floats, rest)
        control = lambda model, state, u: ball.control_dofs_force(u, state=state)  # noqa: E731
        return loss(model, js.rollout(model, start, forces, control=control)[0])

    found, (floats, rest) = scene.backward(loss), js.partition((model, start))
    value, (by_forces, (by_model, by_start)) = jax.value_and_grad(whole, (0, 1))(forces, floats)
    wrench = by_start.rigid.links_wrench
    assert_close(found.controls[ball.name]["links_wrench"][0], wrench[..., -1:, :], 1e-9)
    by_start = by_start.replace(rigid=by_start.rigid.replace(links_wrench=0 * wrench))
    ours = found.loss, found.controls[ball.name]["dofs_target"], found.model, found.state
    assert_close(ours, (value, by_forces, by_model, by_start), 1e-9)
    assert scene.get_state() is final and scene._world.initial is initial and by_forces.any()


def test_a_setter_between_steps_cuts_what_it_overwrites():
    scene, ball = built((BALL,), n_envs=2, sim=FREE)
    ball.set_qvel(np.ones(6))
    run(scene, 3), ball.set_dofs_velocity(2.0, [0]), scene.reset(envs_idx=[1]), run(scene, 4)
    found = scene.backward(lambda _, state: ball.get_pos(state=state).sum())
    expected = scene.dt * np.array([(3, 7, 7), (0, 0, 0)])
    np.testing.assert_allclose(found.state.rigid.qvel[:, :3], expected, atol=1e-7)
    pushes = found.controls[ball.name]["links_wrench"][:, 0, 0, 1] * ball.get_mass() / scene.dt**2
    np.testing.assert_allclose(pushes, np.arange(7, 0, -1), rtol=1e-5)


@pytest.mark.validate
def test_a_tools_velocity_is_a_control():
    scene, tool = built((BALL, js.materials.Tool()), sim=FREE)
    tool.set_velocity((1, 0, 0)), run(scene, 3)
    found = scene.backward(lambda _, state: tool.get_pos(state=state)[0])
    np.testing.assert_allclose(found.controls[tool.name]["qvel"][:, 0], [scene.dt] * 3, rtol=1e-5)


def test_backward_says_what_it_lacks():
    scene, ball = built((BALL,), sim=FREE)
    with pytest.raises(js.SceneError, match="No step"):
        scene.backward(lambda _, state: state.time)
    scene.step()
    with pytest.raises(js.SceneError, match="Pass state="):
        scene.backward(lambda *_: ball.get_pos()[0])
    with pytest.raises(js.SceneError, match="requires_grad=True"):
        built((BALL,))[0].backward(lambda _, state: state.time)


def test_a_wrong_gradient_is_found_and_named(precision):
    def leaky(x):
        return jnp.sum(jnp.sin(x["a"])) + x["b"] * jax.lax.stop_gradient(x["b"]) * x["n"]

    report = js.check_gradient(leaky, {"a": np.arange(3.0), "b": 2.0, "n": 3})
    assert not report and [own.error < 1e-2 for own in report.leaves] == [True, False]
    assert "x['b']" in next(line for line in str(report).splitlines() if "MISMATCH" in line)
    assert not js.check_gradient(lambda x: 100 + 0.0025 * (2 * jax.lax.stop_gradient(x) - x), 1.0)
    assert not js.check_gradient(jnp.linalg.norm, np.zeros(3))
    assert js.check_gradient(lambda x: jnp.sum(x**3), np.arange(4.0))
    with pytest.raises(js.SceneError, match="one number"):
        js.check_gradient(lambda x: x, np.ones(2))


@pytest.mark.validate
@pytest.mark.parametrize("n_envs", [0, 8])
def test_it_says_where_a_gradient_explodes_or_vanishes(n_envs, float64):
    scene, ball = built((BALL,), n_envs=n_envs, sim=FREE)
    ball.set_qvel(1e-6)

    @jax.jit
    def speed(factor):
        def control(model, state, _):
            return ball.set_qvel(factor * ball.get_qvel(state=state), state=state)

        final, _ = js.rollout(scene.model, scene.get_state(), n_steps=30, control=control)
        return jnp.sum(ball.get_qvel(state=final)[..., 0])

    jax.grad(speed)(1.0)  # an earlier trace must not hide the steps
    steady, growing, fading = (js.check_gradient(speed, x) for x in (1.0, 1.5, 0.5))
    assert steady and growing and fading and "neither" in str(steady)
    np.testing.assert_allclose(growing.sizes, 1.5 ** np.arange(29, -1, -1), rtol=1e-6)
    assert (growing.explodes_at, growing.vanishes_at) == (29 - 23, None)  # 1.5^23 > 1e4
    assert (fading.explodes_at, fading.vanishes_at) == (None, 29 - 20)  # 0.5^20 < 1e-6
