"""The protocol of a task, and the episodes that it runs."""

import abc
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..scene.scene import Scene
from ..sim import trees
from ..sim.batching import Devices, choose_mesh, place
from ..sim.guard import guarded
from ..sim.model import Model
from ..sim.rollout import scan
from ..sim.state import SimState
from ..sim.tangent import held
from ..sim.values import as_array, count
from ..solvers.core.status import Status, flag


class Episode(NamedTuple):
    """All that the future of a task depends on. In a batch, each leaf has the batch axis."""

    state: SimState
    goal: Any  # whatever `Env.aim` drew
    observation: Array
    age: Array  # in actions
    total: Array  # the reward so far
    key: Array  # as uint32. It settles this episode's parameters, and all later episodes


class Transition(NamedTuple):
    """One action and what came of it."""

    observation: Array  # that it was chosen from
    action: Array
    reward: Array
    next_observation: Array  # before any reset
    terminated: Array  # by `Env.is_over`, or by failure
    truncated: Array  # by `Env.max_steps`
    failed: Array  # by a bad status or a NaN. Its reward is 0, and it passes back no gradient
    age: Array  # of the episode, with this action
    total: Array  # the episode's reward, with this one


def _keys(key: Array) -> Array:
    """For the parameters, the start, the goal and the next episode."""
    return jax.random.split(jax.random.wrap_key_data(key, impl="threefry2x32"), 4)


class Env(abc.ABC):
    """A task. Subclass it, and write `act`, `observe` and `reward` for one environment.

    Args:
        scene: Built with no batch. Its current model and state are the task's.
        n_actions: Each lies from -1 to 1, and is clipped to that.
        max_steps: How many actions an episode has at most.
        hold: For how many of the scene's steps an action is held.
    """

    def __init__(self, scene: Scene, n_actions: int, max_steps: int, hold: int = 1) -> None:
        if scene.n_envs:
            raise SceneError("Build a task's scene with no n_envs, and give that to reset().")
        self.scene, self.model, self.start = scene, scene.model, scene.get_state()
        self.n_actions = count(n_actions, "n_actions", 1)
        self.max_steps, self.hold = count(max_steps, "max_steps", 1), count(hold, "hold", 1)

    @abc.abstractmethod
    def act(self, model: Model, state: SimState, action: Array) -> SimState:
        """Apply an action, before each of the steps that it is held for."""

    @abc.abstractmethod
    def observe(self, model: Model, state: SimState, goal: Any) -> Array:
        """A vector."""

    @abc.abstractmethod
    def reward(
        self, model: Model, before: SimState, state: SimState, action: Array, goal: Any
    ) -> Any:
        """One number, for the `action` that led from `before` to `state`."""

    def is_over(self, model: Model, state: SimState, goal: Any) -> Any:
        return False

    def initial(self, model: Model, key: Array) -> SimState:
        """The state that an episode begins in."""
        return self.start

    def aim(self, model: Model, key: Array) -> Any:
        """An episode's goal: any pytree of arrays."""
        return None

    def vary(self, model: Model, key: Array) -> Model:
        """An episode's own parameters. Drawing them needs no compilation."""
        return model

    @property
    def dt(self) -> float:
        """Seconds from one action to the next."""
        return self.hold * float(self.scene.dt)

    @functools.cached_property
    def n_observations(self) -> int:
        return int(jax.eval_shape(self._begin, self.model, jax.random.key(0)).observation.size)

    def _begin(self, model: Model, key: Array) -> Episode:
        keys = _keys(key := jax.random.bits(key, (2,), jnp.uint32))
        model = self.vary(model, keys[0])
        state, goal = self.initial(model, keys[1]), self.aim(model, keys[2])
        seen = jnp.asarray(self.observe(model, state, goal), state.time.dtype)
        if seen.ndim != 1:
            raise SceneError(f"observe must return a vector, not the shape {seen.shape}.")
        is_bad = ~jnp.isfinite(seen).all()  # a policy must not see that, so the first step fails
        state = state.replace(status=state.status | flag(Status.BLOW_UP, is_bad))
        seen = jnp.where(is_bad, 0, seen)
        return Episode(state, goal, seen, jnp.int32(0), jnp.zeros_like(state.time), key)

    def _measure(self, inputs: Any) -> tuple[Array, Array, Array]:
        model, _, state, action, goal = inputs
        reward = jnp.asarray(self.reward(*inputs), state.time.dtype)
        if reward.shape:
            raise SceneError(f"reward must return one number, not the shape {reward.shape}.")
        seen = jnp.asarray(self.observe(model, state, goal), reward.dtype)
        return reward, seen, (state.status == 0) & jnp.isfinite(reward + seen.sum() + action.sum())

    def _advance(self, model: Model, episode: Episode, action: Any) -> tuple[Episode, Transition]:
        action, keys = jnp.asarray(action, self.start.time.dtype), _keys(episode.key)
        if action.shape != (self.n_actions,):
            raise SceneError(f"An action must have shape ({self.n_actions},), not {action.shape}.")
        own, bounded = (
            self.vary(model, keys[0]),
            jnp.where(abs(action) > 1, jnp.sign(action), action),
        )
        given = jax.tree.leaves((episode.state, bounded))
        is_nan = jnp.stack([jnp.isnan(x).any() for x in given]).any()
        before, bounded = trees.reset(
            (episode.state, bounded), (self.start, jnp.zeros_like(action)), is_nan
        )
        state = held(own, before, bounded, self.act, self.hold)
        measure = guarded(self._measure, lambda result: result[2])
        reward, seen, ok = measure((own, before, state, bounded, episode.goal))
        failed, age = is_nan | ~ok, episode.age + 1
        reward, seen = jnp.where(failed, 0, reward), jnp.where(failed, episode.observation, seen)
        over = failed | jnp.asarray(self.is_over(own, state, episode.goal), bool)
        late, total = ~over & (age >= self.max_steps), episode.total + reward
        going = episode._replace(state=state, observation=seen, age=age, total=total)
        result = Transition(
            episode.observation, action, reward, seen, over, late, failed, age, total
        )
        return trees.reset(going, self._begin(model, keys[3]), over | late), result

    @functools.cached_property
    def _begin_all(self) -> Any:
        return jax.jit(jax.vmap(self._begin, (None, 0)))

    @functools.cached_property
    def _step_all(self) -> Any:
        def one_row(episode: Episode, actions: Array, model: Model | None, devices: Any) -> Any:
            given: Any = {"model": model, "devices": devices}
            episode, found = self.unroll(episode, lambda _, x: x, actions[None], **given)
            return episode, jax.tree.map(lambda x: x[0], found)

        return jax.jit(one_row, static_argnums=3)

    def reset(
        self, key: Array, n_envs: int, *, model: Model | None = None, devices: Devices = None
    ) -> Episode:
        """A batch of new episodes. `model` and `devices` are as for `unroll`."""
        if not isinstance(key, jax.Array | np.ndarray):
            raise SceneError(f"key must be as from jax.random.key(seed), but is {key!r}.")
        keys = jax.random.split(key, count(n_envs, "n_envs", 1))
        fresh: Episode = self._begin_all(model or self.model, keys)
        return place(fresh, choose_mesh(n_envs, devices))

    def unroll(
        self,
        episode: Episode,
        policy: Callable[[Array, Any], Array],
        xs: Any = None,
        *,
        n_steps: int | None = None,
        model: Model | None = None,
        devices: Devices = None,
    ) -> tuple[Episode, Transition]:
        """Act many times, and stack the transitions. An episode that ends is followed by another.

        It takes `jax.grad`. Each call compiles anew, so put it inside `jax.jit`.

        Args:
            episode: A batch, from `reset` or an earlier call.
            policy: `policy(observation, x) -> action`, for one environment.
            xs: Such as noise, with the leading axes (n_steps, n_envs).
            n_steps: The count of actions, if there is no `xs`.
            model: In place of the task's.
            devices: As for `js.step`.
        """
        if not isinstance(episode, Episode):
            raise SceneError(f"Give the Episode that reset returns, not {type(episode).__name__}.")

        def body(model: Model, episode: Episode, x: Any) -> tuple[Episode, Transition]:
            return self._advance(model, episode, policy(episode.observation, x))

        return scan(body, model or self.model, episode, xs, n_steps=n_steps, devices=devices)

    def step(
        self, episode: Episode, actions: Any, *, model: Model | None = None, devices: Devices = None
    ) -> tuple[Episode, Transition]:
        """`unroll` for one row of (n_envs, n_actions). It compiles once."""
        given = as_array(actions, self.start.time.dtype, "actions")
        if isinstance(episode, Episode) and given.shape != (
            shape := (*episode.age.shape, self.n_actions)
        ):
            raise SceneError(f"actions must have shape {shape}, but has {given.shape}.")
        own = tuple(devices) if isinstance(devices, list) else devices
        result: tuple[Episode, Transition] = self._step_all(episode, given, model, own)
        return result
