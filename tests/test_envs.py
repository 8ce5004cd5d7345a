"""Tasks: resets, failures, gradients, Gymnasium's API, and files of a training loop."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.wrappers import vector as wrappers

import jaxsim as js

from .helpers import all_finite, long, scene_of

KEY = jax.random.key(0)


class Puck(js.envs.Env):
    """A ball of a random mass is pushed along x. It is over beyond 15 mm."""

    def __init__(self):
        scene, self.ball = scene_of(js.morphs.Sphere(radius=0.1), gravity=(0, 0, 0), dt=0.05)
        super().__init__(scene, n_actions=1, max_steps=4, hold=2)

    def vary(self, model, key):
        return self.ball.set_mass(jax.random.uniform(key, minval=1, maxval=2), model=model)

    def act(self, model, state, action):
        return self.ball.control_dofs_force(action, [0], state=state)

    def observe(self, model, state, goal):
        x, speed = self.ball.get_pos(state=state)[0], self.ball.get_vel(state=state)[0]
        return jnp.array([x, speed, self.ball.get_mass(model=model)])

    def reward(self, model, before, state, action, goal):
        return jnp.sqrt(1 + self.ball.get_pos(state=state)[0])

    def is_over(self, model, state, goal):
        return self.ball.get_pos(state=state)[0] > 0.015


def test_episodes_end_and_begin_again_with_new_parameters():
    env = Puck()
    pushes = jnp.broadcast_to(jnp.array([[0.0], [5.0]]), (8, 2, 1))
    _, steps = jax.jit(lambda x: env.unroll(env.reset(KEY, 2), lambda _, u: u, x))(pushes)
    assert steps.truncated[:, 0].tolist() == [0, 0, 0, 1] * 2 and not steps.terminated[:, 0].any()
    assert steps.total[:, 0].tolist() == [1, 2, 3, 4] * 2 and steps.terminated[:, 1].sum() >= 2
    (x, speed, mass), ended = np.moveaxis(steps.next_observation, 2, 0), steps.terminated[:-1, 1]
    np.testing.assert_allclose(speed[:, 1] * mass[:, 1], env.dt * steps.age[:, 1], rtol=1e-5)
    assert np.array_equal(x > 0.015, steps.terminated) and len(set(mass[:, 0].tolist())) == 2
    assert not steps.observation[1:, 1, :2][ended].any() and not steps.failed.any()


@pytest.mark.parametrize("poison", ["state", long("action"), long("reward")])
def test_an_environment_that_turns_nan_is_reset_and_reported(poison):
    env = Puck()
    episode, offsets = env.reset(KEY, 9), jnp.zeros((3, 9, 1))
    rigid = episode.state.rigid
    sick = {"state": jnp.nan, "reward": -5.0}.get(poison, 0.0)
    spoilt = episode._replace(
        state=episode.state.replace(rigid=rigid.replace(qpos=rigid.qpos.at[2, 0].set(sick)))
    )

    def gain(weights, episode, offsets, counted):
        after, steps = env.unroll(episode, lambda seen, x: jnp.tanh(seen @ weights) + x, offsets)
        return jnp.sum(steps.reward * counted), (after, steps)

    slope, weights = jax.jit(jax.grad(gain, has_aux=True)), jnp.full((3, 1), 0.1)
    bad = offsets.at[0, 2].set(jnp.nan if poison == "action" else 0)
    found, (after, steps) = slope(weights, spoilt, bad, jnp.ones((3, 9)).at[1:, 2].set(0))
    expected, _ = slope(weights, episode, offsets, jnp.ones((3, 9)).at[:, 2].set(0))
    assert np.argwhere(steps.failed).tolist() == [[0, 2]] and steps.age[:, 2].tolist() == [1, 1, 2]
    assert all_finite((after, steps.reward, steps.next_observation)) and expected.all()
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.validate
def test_a_first_observation_of_nan_never_reaches_the_policy():
    class Blind(Puck):
        def observe(self, model, state, goal):
            return jnp.sqrt(super().observe(model, state, goal) + np.array([1, 1, -1.5]))

    def gain(weights):
        steps = env.unroll(env.reset(KEY, 6), lambda seen, _: jnp.tanh(seen @ weights), n_steps=2)[
            1
        ]
        return steps.reward.sum(), steps

    env = Blind()
    slope, steps = jax.jit(jax.grad(gain, has_aux=True))(jnp.full((3, 1), 0.1))
    assert 0 < steps.failed[0].sum() < 6 and all_finite((slope, steps)) and slope.all()


TASKS = ["CartPole", "Cheetah", "Ant", "Quadruped", "PandaReach", "SoftCrawler"]


@pytest.mark.validate
@pytest.mark.parametrize("name", TASKS)
def test_each_task_runs_and_its_reward_has_the_right_gradient(name, float64):
    env = getattr(js.envs, name)()
    episode = env.reset(KEY, 2)
    actions = jax.random.uniform(KEY, (6, 2, env.n_actions), minval=-0.5, maxval=0.5)
    run = jax.jit(lambda actions: env.unroll(episode, lambda _, u: u, actions)[1])
    steps = run(actions)
    assert steps.observation.shape == (6, 2, env.n_observations) and not steps.terminated.any()
    report = js.check_gradient(lambda actions: run(actions).reward.sum(), actions, rtol=1e-3)
    assert report and report.leaves[0].is_resolved, report


def test_the_adapter_follows_gymnasiums_vector_api():
    plain = js.envs.to_gymnasium(Puck(), 3)
    assert isinstance(plain, gymnasium.vector.VectorEnv)
    first, _ = plain.reset(seed=1)
    assert first in plain.observation_space and not np.array_equal(plain.reset()[0], first)
    assert np.array_equal(plain.reset(seed=1)[0], first)
    wrapped = wrappers.RecordEpisodeStatistics(wrappers.ClipAction(plain))
    wrapped = wrappers.DictInfoToList(
        wrappers.NormalizeReward(wrappers.NormalizeObservation(wrapped))
    )
    wrapped.reset(seed=1)
    ends = []
    for _ in range(10):
        seen, reward, over, late, infos = wrapped.step(np.zeros((3, 1), np.float32))
        assert (
            seen.shape == (3, 3) and reward.shape == over.shape == (3,) and not infos[0]["failed"]
        )
        ends.append(bool(late[0]))
        if late[0]:
            assert (infos[0]["episode"]["r"], infos[0]["episode"]["l"]) == (4, 4)
    assert ends == [False, False, False, True, False] * 2
    moved = plain.step(np.array([[1], [1], [np.nan]]))
    assert moved[4]["failed"].tolist() == moved[2].tolist() == [False, False, True]
    again, _ = plain.reset(options={"reset_mask": np.array([True, False, False])})
    assert again[0, 1] == 0 and np.array_equal(again[1:], moved[0][1:])


def test_a_tree_is_saved_exactly_or_refused(tmp_path):
    env, file = Puck(), tmp_path / "tree"

    def tree(seed):
        key = jax.random.key(seed)
        return {
            "e": env.reset(key, 9),
            "k": key,
            "n": seed,
            "w": [np.full(2, seed / 3), jnp.bool(seed)],
        }

    js.save_tree(file, tree(1))
    found, expected = js.load_tree(file, tree(0)), tree(1)
    assert found.pop("k") == expected.pop("k") and js.states_equal(found, expected)
    for like, message in (({"e": 1}, "same structure"), (tree(0) | {"n": 0.0}, "int64")):
        with pytest.raises(js.SerializationError, match=message):
            js.load_tree(file, like)
    with pytest.raises(js.SerializationError, match="Convert it"):
        js.save_tree(file, {"name": "text"})
    data = file.read_bytes()
    for spoilt in (data[:-9], data[:-1] + bytes([data[-1] ^ 1]), b""):
        file.write_bytes(spoilt)
        with pytest.raises(js.SerializationError, match=r"cut short|damaged"):
            js.load_tree(file, tree(0))
