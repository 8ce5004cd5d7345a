"""Tiles, devices, checkpoints and tree utilities, on the cheapest scene that shows them."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxsim as js

from .helpers import MODELS, batched_lapack_calls, built, long, scene_of

DT = 0.01
LONG = pytest.mark.validate
ON_CPUS = pytest.mark.skipif(jax.default_backend() != "cpu", reason="needs the two CPU devices")


@pytest.fixture
def slider(write):
    """A 2 kg mass on a rail, for which every rollout has a closed form."""
    path = write("""<mujoco><worldbody><body><joint type="slide" axis="1 0 0"/>
      <geom size=".1" mass="2"/></body></worldbody></mujoco>""")
    return lambda n_envs: scene_of(js.morphs.MJCF(file=path), n_envs=n_envs, dt=DT)


def pushed(body, gain=1.0):
    return {
        "control": lambda _, state, u: body.control_dofs_force(gain * u, state=state),
        "observe": lambda _, state: body.get_qpos(state=state)[0],
    }


@pytest.mark.parametrize(
    ("n_envs", "n_steps", "devices"),
    [
        (71, 263, None),  # primes: devices, tiles and chunks of time all need padding
        pytest.param(64, 324, 1, marks=LONG),
        pytest.param(3, 5, 2, marks=[LONG, ON_CPUS]),
    ],
)
def test_values_and_gradients_survive_padding(slider, n_envs, n_steps, devices):
    scene, body = slider(n_envs)
    rng = np.random.default_rng(0)
    forces, masses = rng.uniform(0, 1, (n_steps, n_envs)), rng.uniform(1, 2, n_envs)

    def loss(forces, masses, gain):
        model = body.set_mass(masses, model=scene.model)
        _, path = js.rollout(
            model, scene.get_state(), forces, devices=devices, **pushed(body, gain)
        )
        return path[-1].sum(), path

    slopes, path = jax.jit(jax.grad(loss, (0, 1, 2), has_aux=True))(forces, masses, 1.0)
    expected = DT**2 * forces.cumsum(axis=0).cumsum(axis=0) / masses
    np.testing.assert_allclose(path, expected, rtol=1e-4)
    np.testing.assert_allclose(
        slopes[0], DT**2 * np.outer(np.arange(n_steps, 0, -1), 1 / masses), rtol=1e-4
    )
    np.testing.assert_allclose(slopes[1], -expected[-1] / masses, rtol=1e-4)
    np.testing.assert_allclose(slopes[2], expected[-1].sum(), rtol=1e-4)


@pytest.mark.validate
def test_a_training_loop_over_devices(slider):
    scene, body = slider(8)
    spread_over = 2 if jax.default_backend() == "cpu" else 1
    assert len(scene.get_state().time.sharding.device_set) == spread_over
    optimiser = optax.sgd(20.0)

    @jax.jit
    def train(force, memory, state):
        def loss(force):
            def push(model, state, _):  # a custom derivative, applied to the closed-over array
                return body.control_dofs_force(jax.nn.relu(force + 1) - 1, state=state)

            final, _ = js.rollout(scene.model, state, n_steps=20, control=push)
            return jnp.mean((body.get_qvel(state=final) - 1) ** 2), final

        (value, final), gradient = jax.value_and_grad(loss, has_aux=True)(force)
        update, memory = optimiser.update(gradient, memory)
        return force + update, memory, js.reset(final, scene.get_state(), final.time > 0), value

    force, state, values = jnp.zeros(1), scene.get_state(), []
    memory = optimiser.init(force)
    for _ in range(3):
        force, memory, state, value = train(force, memory, state)
        values.append(float(value))
    np.testing.assert_allclose(values, [1, 0.6**2, 0.6**4], rtol=1e-4)


@pytest.mark.validate
def test_a_rollout_inside_the_callers_own_shard_map(slider):
    scene, body = slider(16)

    def share(state, forces):
        def loss(forces):
            return js.rollout(scene.model, state, forces, **pushed(body))[1][-1].sum()

        return jax.grad(loss)(forces)

    series = PartitionSpec(None, "envs")
    mesh = Mesh(np.array(jax.devices()), ("envs",))
    spread = jax.shard_map(
        share, mesh=mesh, in_specs=(PartitionSpec("envs"), series), out_specs=series
    )
    slopes = jax.jit(spread)(scene.get_state(), jnp.ones((3, 16)))
    np.testing.assert_allclose(slopes, np.outer([3, 2, 1], np.full(16, DT**2 / 2)), rtol=1e-5)


def test_a_model_changed_inside_scan_is_never_stale(slider):
    scene, body = slider(0)

    def step(model, state, pull):
        return js.step(model.replace(gravity=jnp.array([pull, 0, 0])), state), None

    final, _ = js.scan(step, scene.model, scene.get_state(), jnp.array([1.0, 2.0, 4.0]))
    assert body.get_qvel(state=final) == pytest.approx(7 * DT)


@LONG
def test_backward_memory_grows_as_the_root_of_the_horizon():
    scene, robot = scene_of(js.morphs.MJCF(file=MODELS / "hopper.xml"), n_envs=64)

    def loss(controls):
        drive = lambda _, s, u: robot.control_actuators(u, state=s)  # noqa: E731
        return js.rollout(scene.model, scene.get_state(), controls, control=drive)[
            0
        ].rigid.qpos.sum()

    short, long = (
        jax.jit(jax.grad(loss))
        .lower(jnp.zeros((n, 64, 1)))
        .compile()
        .memory_analysis()
        .temp_size_in_bytes
        for n in (400, 6400)
    )
    assert long < 5 * short


def test_randomize_batches_only_what_changes(slider):
    scene, body = slider(3)
    keys = jax.random.split(jax.random.key(0), 3)
    model = js.randomize(
        scene.model, keys, lambda m, key: body.set_mass(1 + jax.random.uniform(key), model=m)
    )
    masses = np.asarray(1 + jax.vmap(jax.random.uniform)(keys))
    assert sum(model._batched) == 2 and model.n_envs == 3
    state = js.step(model, body.control_dofs_force(1.0, state=scene.get_state()))
    np.testing.assert_allclose(body.get_qvel(state=state)[:, 0], DT / masses, rtol=1e-6)
    one = js.take(model, 1)
    assert one.n_envs is None and body.get_mass(model=one) == pytest.approx(masses[1])
    mixed = js.reset(scene.model, model, np.array([True, False, True]))
    np.testing.assert_allclose(body.get_mass(model=mixed), [masses[0], 2, masses[2]], rtol=1e-6)


@pytest.mark.parametrize("integrator", ["Euler", long("implicit")])
def test_a_batch_of_large_robots_cannot_starve_xla_of_threads(write, integrator):
    link = '<body pos=".1 0 0"><joint type="ball" damping=".1"/><geom size=".03" contype="0"/>'
    path = write(f"""<mujoco><option integrator="{integrator}"/>
      <worldbody>{link * 15}{"</body>" * 15}</worldbody></mujoco>""")
    scene, chain = scene_of(js.morphs.MJCF(file=path), n_envs=32)

    def sag(sizes):
        model = chain.geoms[0].set_size(sizes, model=scene.model)
        return jnp.sum(chain.get_qvel(state=js.step(model, scene.get_state())) ** 2)

    sizes = np.linspace(0.03, 0.04, 32, dtype=np.float32)[:, None]
    assert not batched_lapack_calls(jax.jit(jax.grad(sag)), sizes)


def test_a_batch_of_implicit_solids_cannot_starve_xla_of_threads():
    solid = js.morphs.Box(size=(0.1, 0.1, 0.1)), js.materials.FEM.Elastic()
    scene, _ = built(solid, n_envs=32, fem={"integrator": "implicit"})
    assert not batched_lapack_calls(jax.jit(js.step), scene.model, scene.get_state())


def test_tree_utilities(slider):
    scene, body = slider(0)
    state = scene.get_state()
    batch, counts = js.broadcast((state, 7), 4)
    assert batch.n_envs == 4 and js.states_equal(js.take(batch, -1), state)
    moving = body.set_qvel(1.0, state=batch)
    after, counts = js.reset((moving, counts), (state, 0), np.array([False, True, True, False]))
    assert body.get_qvel(state=after).ravel().tolist() == [1, 0, 0, 1] and counts.tolist() == [
        7,
        0,
        0,
        7,
    ]
    floats, rest = js.partition(state)
    assert floats.status is None and rest.time is None
    assert js.states_equal(js.combine(floats, rest), state)
    assert not js.states_equal(state, state.replace(time=-state.time))  # 0.0 and -0.0
    assert js.states_equal(*[state.replace(time=state.time * np.nan)] * 2)


@LONG
@ON_CPUS
@pytest.mark.parametrize("n_steps", [3, 263])
def test_callbacks_may_close_over_arrays_on_the_mesh(n_steps):
    """After one update, weights and parameters carry the mesh in their types."""
    scene, robot = scene_of(js.morphs.MJCF(file=MODELS / "hopper.xml"), n_envs=8, max_contacts=2)
    first, one = scene.get_state(), js.take(scene.get_state(), 0)

    def loss(weights, state, devices):
        def policy(model, state, _):
            height = robot.get_pos(state=state)[2]
            u = jax.lax.cond(state.steps == 0, lambda: weights, lambda: jnp.tanh(height * weights))
            state = js.reset(state, one, state.steps >= 10)
            return robot.control_actuators(0.1 * u * jax.nn.softplus(weights), state=state)

        model = robot.set_mass(4 + weights[0], model=scene.model)
        final, _ = js.rollout(model, state, n_steps=n_steps, control=policy, devices=devices)
        return js.step(model, final, devices=devices).rigid.qpos.sum()

    gradient = jax.jit(jax.grad(loss), static_argnums=2)
    on_mesh = jax.sharding.NamedSharding(first.time.sharding.mesh, PartitionSpec())
    spread = gradient(jax.device_put(jnp.ones(1), on_mesh), first, 2)
    np.testing.assert_allclose(spread, gradient(jnp.ones(1), jax.device_get(first), 1), rtol=1e-3)
