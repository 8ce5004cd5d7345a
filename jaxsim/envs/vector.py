"""A task behind Gymnasium's vector API."""

from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector.utils import batch_space

from ..errors import SceneError
from ..sim import trees
from ..sim.values import as_array, count
from .env import Env, Episode


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """An environment that has ended is reset by the next step, which ignores its action.

    That is Gymnasium's default, and the one mode that all its wrappers take. `info["failed"]`
    marks those that were ended by a bad status or a NaN.

    Attributes:
        episode: The current batch, whose `state` a camera or `js.show` takes.
    """

    def __init__(self, env: Env, n_envs: int) -> None:
        if not isinstance(env, Env):
            raise SceneError(f"Give a task, such as js.envs.CartPole(), but got {env!r}.")
        self.env, self.num_envs = env, count(n_envs, "n_envs", 1)
        self.metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}
        box, dtype = gymnasium.spaces.Box, env.start.time.dtype.type
        self.single_action_space = box(-1, 1, (env.n_actions,), dtype)
        self.single_observation_space = box(-np.inf, np.inf, (env.n_observations,), dtype)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.episode: Episode | None = None
        self._ended = np.zeros(self.num_envs, bool)
        self._seen = np.zeros((self.num_envs, env.n_observations), dtype)

        def advance(episode: Episode, actions: Any, waiting: Any) -> Any:
            after, found = env.step(episode, actions)
            return trees.reset(after, episode, waiting), found

        self._advance = jax.jit(advance)
        self._fresh = jax.jit(lambda key: env.reset(key, self.num_envs))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """`options={"reset_mask": mask}` resets only some."""
        if unknown := set(options or ()) - {"reset_mask"}:
            raise SceneError(f'The only option of reset is "reset_mask", but got {unknown}.')
        super().reset(seed=seed)
        fresh = self._fresh(jax.random.key(self.np_random.integers(2**31)))
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        self.episode = trees.reset(self.episode or fresh, fresh, mask)
        self._ended = self._ended & ~mask
        self._seen = np.where(self._ended[:, None], self._seen, self.episode.observation)
        return self._seen.copy(), {}

    def step(self, actions: Any) -> Any:
        if self.episode is None:
            raise SceneError("Call reset() before step().")
        waiting, given = self._ended, as_array(actions, self.env.start.time.dtype, "actions")
        self.episode, found = self._advance(self.episode, given, waiting)
        found, live = jax.device_get(found), ~waiting
        self._seen = np.where(waiting[:, None], found.observation, found.next_observation)
        over, late, failed = (x & live for x in (found.terminated, found.truncated, found.failed))
        self._ended = over | late
        info = {"failed": failed, "_failed": np.ones_like(failed)}
        return self._seen.copy(), np.where(live, found.reward, 0.0).astype(float), over, late, info
