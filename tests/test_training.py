"""The examples of SHAC and PPO."""

import jax
import numpy as np
import pytest

import jaxsim as js
from benchmarks.learning import speeds, train

pytestmark = pytest.mark.validate


@pytest.mark.parametrize("method", train.METHODS)
def test_training_goes_on_exactly_from_a_checkpoint(method, tmp_path):
    settings = js.envs.CartPole(), method, 0, 6, 9
    whole, log = train.train(*settings)
    train.train(*settings, checkpoint=tmp_path / "run", stop=3)
    resumed, again = train.train(*settings, checkpoint=tmp_path / "run")
    assert js.states_equal(whole, resumed) and np.array_equal(log[:, 1:], again[:, 1:])
    assert np.any(jax.tree.leaves(whole["actor"])[1])


@pytest.mark.parametrize("seed", range(3))
def test_shac_teaches_the_cheetah_to_run_in_mujoco_too(seed, record_property):
    env = js.envs.Cheetah()
    ours, theirs = speeds(env, train.train(env, "shac", seed)[0])
    record_property("speed", ours), record_property("speed in MuJoCo", theirs)
    assert ours > 2 and theirs > 0.8 * ours
