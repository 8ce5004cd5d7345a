"""Refusing a scene whose working arrays could not be allocated, before any is."""

import jax
import jax.numpy as jnp

from ..description import SceneDescription
from ..errors import SceneError
from ..runtime import device_memory
from ..sim.batching import TILE
from .mpm import grid_of

_VALUES_A_NODE = 7  # momentum, mass and velocity
_VALUES_A_PARTICLE = 90  # in the current, initial and next states
_MOST_NODES = 2**31 // 4  # indices are int32


def require_room(scene: SceneDescription, n_envs: int) -> None:
    n_particles = sum(len(e.body.points) for e in scene.entities if e.solver == "mpm")
    if not n_particles:
        return
    grid, n_envs, memory = grid_of(scene.options.mpm), max(n_envs, 1), device_memory()
    at_once = min(n_envs, TILE * jax.device_count()) if jax.default_backend() == "cpu" else n_envs
    width = jnp.result_type(float).itemsize
    for_grid = at_once * grid.n_nodes * _VALUES_A_NODE * width
    for_particles = n_envs * n_particles * _VALUES_A_PARTICLE * width
    if grid.n_nodes > _MOST_NODES or for_grid + for_particles > memory:
        raise SceneError(
            f"The MPM grid of {' x '.join(map(str, grid.shape))} nodes is too large: it needs "
            f"{for_grid / 1e9:,.1f} GB and its particles {for_particles / 1e9:,.1f} GB, of "
            f"{memory / 1e9:,.1f} GB, and at most {_MOST_NODES:,} nodes can be indexed. Lower "
            "MPMOptions(grid_density=) or n_envs, or bring lower_bound and upper_bound closer."
        )
