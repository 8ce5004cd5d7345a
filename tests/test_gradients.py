"""Derivatives through contact, at singular points, and past a failed environment."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js
from jaxsim.solvers.rigid import newton

from .helpers import MODELS, all_finite, central_difference, gymnasium_file, inner, scene_of

LONG = pytest.mark.validate


@pytest.mark.parametrize(
    ("path", "link", "options"),
    [
        pytest.param(
            MODELS / "hopper.xml", "leg", {"cone": "elliptic"}, id="hopper-elliptic", marks=LONG
        ),
        pytest.param(
            MODELS / "hopper.xml",
            "leg",
            {"integrator": "implicit"},
            id="hopper-implicit",
            marks=LONG,
        ),
        pytest.param(gymnasium_file("half_cheetah"), "bfoot", {}, id="half_cheetah", marks=LONG),
        pytest.param(gymnasium_file("ant"), "aux_1", {}, id="ant", marks=LONG),
        pytest.param(gymnasium_file("humanoid"), "left_shin", {}, id="humanoid", marks=LONG),
    ],
)
def test_fifty_steps_with_contact(path, link, options, float64, record_property):
    scene, robot = scene_of(js.morphs.MJCF(file=path), **options)
    for _ in range(round(0.25 / scene.dt)):  # down to the floor
        scene.step()
    start, link = scene.get_state(), robot.get_link(link)
    geom = link.geoms[0]

    def loss(p):
        model = robot.set_friction(p["friction"], model=scene.model.replace(gravity=p["gravity"]))
        model = link.set_offset(p["offset"], model=geom.set_size(p["size"], model=model))
        model = link.set_mass(p["mass"] * link.get_mass(model=model), model=model)
        state = robot.set_qvel(p["qvel"], state=robot.set_qpos(p["qpos"], model=model, state=start))
        final, _ = js.rollout(
            model, state, p["control"], control=lambda _, s, u: robot.control_actuators(u, state=s)
        )
        return (
            jnp.sum(jnp.sin(robot.get_qpos(state=final))) + 0.1 * robot.get_qvel(state=final).sum()
        )

    value, gradient = jax.jit(loss), jax.jit(jax.grad(loss))
    errors = {}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        point = {
            "control": rng.uniform(-0.3, 0.3, (50, robot.n_actuators)),
            "qpos": np.asarray(robot.get_qpos()),
            "qvel": np.asarray(robot.get_qvel()) + 0.2 * rng.normal(size=robot.n_dofs),
            "mass": np.array(1.1),
            "friction": np.array(0.7),
            "gravity": np.array([0.3, 0.1, -9.81]),
            "offset": np.asarray(link.get_offset()),
            "size": np.asarray(geom.get_size()),
        }
        slopes = gradient(point)
        for name in point:
            direction = {k: rng.normal(size=x.shape) * (k == name) for k, x in point.items()}
            coarse, fine = (central_difference(value, point, direction, h) for h in (1e-6, 1e-7))
            if abs(coarse - fine) < 2e-5 * abs(coarse):  # no contact began or ended within h
                errors.setdefault(name, []).append(abs(inner(slopes, direction) / coarse - 1))
    assert all(len(errors.get(name, ())) >= 2 for name in point), errors
    record_property("largest relative error", max(map(max, errors.values())))
    assert max(map(max, errors.values())) < 1e-4, errors


def test_float32_is_finite_at_rest_at_zero_spin_and_at_exact_touch(write):
    path = write("""<mujoco><option cone="elliptic"/>
      <asset><mesh name="cube" vertex="-1 -1 -1 1 -1 -1 -1 1 -1 1 1 -1 -1 -1 1 1 -1 1 -1 1 1 1 1 1"
                   scale=".25 .25 .25"/></asset>
      <worldbody><geom type="plane" size="1 1 1" conaffinity="3"/>
        <body pos="0 0 .25"><freejoint/><geom size=".25"/></body>
        <body pos="0 0 .25"><freejoint/><geom size=".25"/></body>
        <body pos="2 0 .5"><freejoint/><geom type="capsule" size=".25 .25"/></body>
        <body pos="2.5 0 .5"><freejoint/><geom type="capsule" size=".25 .25"/></body>
        <body pos="4 0 .25"><freejoint/>
          <geom type="cylinder" size=".25 .25" contype="2" conaffinity="0"/>
          <geom type="box" size=".25 .25 .25" contype="2" conaffinity="0"/>
          <geom type="mesh" mesh="cube" contype="2" conaffinity="0"/></body>
        <body pos="6 0 1"><joint type="ball" range="0 30"/>
          <geom size=".1" contype="0" conaffinity="0"/></body>
      </worldbody></mujoco>""")
    scene, _ = scene_of(js.morphs.MJCF(file=path))

    @jax.jit
    def gradient(floats, rest):
        def loss(floats):
            final, _ = js.rollout(*js.combine(floats, rest), n_steps=4)
            return final.rigid.qpos.sum() + final.rigid.qvel.sum(), final

        return jax.grad(loss, has_aux=True)(floats)

    state = scene.get_state()  # exact touch, coincident spheres and parallel capsules
    for _ in range(150):  # and on to rest
        slopes, state = gradient(*js.partition((scene.model, state)))
        assert all_finite(slopes) and state.status == 0 and np.abs(slopes[1].rigid.qvel).max() > 0


@pytest.mark.validate
def test_a_ball_in_the_air_passes_its_position_on():
    ball = js.morphs.Sphere(radius=0.1, pos=(0, 0, 3))
    scene, ball = scene_of(js.morphs.Plane(), ball, dt=0.005)

    def final_x(pos):
        state = ball.set_pos(pos, model=scene.model, state=scene.get_state())
        return ball.get_pos(state=js.rollout(scene.model, state, n_steps=100)[0])[0]

    np.testing.assert_allclose(jax.grad(final_x)(ball.get_pos()), [1, 0, 0], atol=1e-6)


def test_one_nan_force_leaves_a_shared_policy_finite():
    scene, cart = scene_of(js.morphs.MJCF(file=MODELS / "cartpole.xml"), n_envs=4)
    cart.set_qpos(np.outer([1, 2, 3, 4], [0.0, 0.05]))
    start = scene.get_state()

    def loss(parameters, noise, weights):
        gains, mass = parameters

        def body(model, carry, noise):
            state, first = carry
            force = gains @ jnp.concatenate(
                [cart.get_qpos(state=state), cart.get_qvel(state=state)]
            )
            state = js.step(model, cart.control_dofs_force(force + noise, [0], state=state))
            failed = state.status != 0
            state = js.reset(state, first, failed)
            return (state, first), (jnp.sum(cart.get_qpos(state=state) ** 2), failed)

        model = cart.set_mass(mass, model=scene.model)
        (final, _), (costs, failed) = js.scan(body, model, (start, start), noise)
        return jnp.sum(costs * weights), (final, failed)

    gradient = jax.jit(jax.grad(loss, has_aux=True))
    parameters, calm = (jnp.array([1.0, 20.0, 1.0, 2.0]), jnp.float32(1.2)), jnp.zeros((20, 4))
    slopes, (final, failed) = gradient(parameters, calm.at[7, 1].set(jnp.nan), jnp.ones(4))
    assert np.argwhere(failed).tolist() == [[7, 1]]
    assert all_finite((slopes, final)) and np.abs(slopes[0]).min() > 0
    others = jnp.array([1.0, 0, 1, 1])
    expected, (untouched, _) = gradient(parameters, calm, others)
    assert js.states_equal(js.take(final, [0, 2, 3]), js.take(untouched, [0, 2, 3]))
    assert js.states_equal(gradient(parameters, calm.at[7, 1].set(jnp.nan), others)[0], expected)


@LONG
def test_second_derivatives(float64):
    scene, robot = scene_of(js.morphs.MJCF(file=MODELS / "hopper.xml"), cone="elliptic")

    def height(speed):
        state = robot.set_qvel(speed * jnp.linspace(1, -1, 7), state=scene.get_state())
        return robot.get_qpos(state=js.rollout(scene.model, state, n_steps=10)[0]).sum()

    both = jax.jit(lambda x: jax.jvp(jax.grad(height), (x,), (1.0,)))
    expected = central_difference(lambda x: both(x)[0], 0.7, 1.0, 1e-6)
    assert both(0.7)[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.validate
def test_the_backward_pass_does_not_solve_again(monkeypatch):
    """A cube root, which nothing else takes, marks each copy of the solver in the program."""
    minimize = newton._minimize

    def marked(*given):
        return jax.tree.map(lambda x: jnp.cbrt(x) if x.ndim == 0 else x, minimize(*given))

    def height(push):
        return js.rollout(model, ball.set_qvel(push, state=start), n_steps=3)[0].rigid.qpos[2]

    scene = js.Scene()
    scene.add_entity(js.morphs.Plane())
    ball = scene.add_entity(js.morphs.Sphere(radius=0.1, pos=(0, 0, 0.1)))
    model, start = scene.build()
    jax.clear_caches()
    monkeypatch.setattr(newton, "_minimize", marked)
    program = jax.jit(jax.value_and_grad(height)).lower(jnp.zeros(6)).compile().as_text()
    jax.clear_caches()
    assert program.count(" cbrt(") == 1
