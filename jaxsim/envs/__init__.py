"""Tasks for reinforcement learning, as pure functions that reset themselves under `jit`."""

from typing import Any

from .env import Env, Episode, Transition
from .locomotion import Ant, Cheetah, Quadruped
from .packages import require_package
from .small import CartPole, PandaReach, SoftCrawler

__all__ = [
    "Ant",
    "CartPole",
    "Cheetah",
    "Env",
    "Episode",
    "PandaReach",
    "Quadruped",
    "SoftCrawler",
    "Transition",
    "to_gymnasium",
]


def to_gymnasium(env: Env, n_envs: int) -> Any:
    """A `gymnasium.vector.VectorEnv` of NumPy arrays, with no gradients."""
    require_package("gymnasium")
    from .vector import VectorEnv

    return VectorEnv(env, n_envs)
