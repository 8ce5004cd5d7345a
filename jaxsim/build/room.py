"""Refusing a scene whose working arrays could not be allocated, before any is."""

import math

import jax
import jax.numpy as jnp

from ..description import SceneDescription
from ..errors import SceneError
from ..runtime import device_memory
from ..sim.batching import TILE
from .mpm import grid_of
from .neighbors import LIQUID_CAPACITY

_VALUES_A_NODE = 7  # momentum, mass and velocity
_VALUES_A_PARTICLE = 90  # in the current, initial and next states
_VALUES_A_NEIGHBOR = 5  # its index in those, and in a rebuild
_VALUES_A_CELL, _VALUES_A_SMOKE = 80, 12
_MOST_NODES = 2**31 // 4  # indices are int32


def _n_points(scene: SceneDescription, solver: str) -> int:
    return sum(len(e.body.points) for e in scene.entities if e.solver == solver)


def _require_mpm(scene: SceneDescription, n_envs: int, width: int, memory: float) -> None:
    grid = grid_of(scene.options.mpm)
    at_once = min(n_envs, TILE * jax.device_count()) if jax.default_backend() == "cpu" else n_envs
    for_grid = at_once * grid.n_nodes * _VALUES_A_NODE * width
    for_particles = n_envs * _n_points(scene, "mpm") * _VALUES_A_PARTICLE * width
    if grid.n_nodes > _MOST_NODES or for_grid + for_particles > memory:
        raise SceneError(
            f"The MPM grid of {' x '.join(map(str, grid.shape))} nodes is too large: it needs "
            f"{for_grid / 1e9:,.1f} GB and its particles {for_particles / 1e9:,.1f} GB, of "
            f"{memory / 1e9:,.1f} GB, and at most {_MOST_NODES:,} nodes can be indexed. Lower "
            "MPMOptions(grid_density=) or n_envs, or bring lower_bound and upper_bound closer."
        )


def require_room(scene: SceneDescription, n_envs: int) -> None:
    n_envs, memory, width = max(n_envs, 1), device_memory(), jnp.result_type(float).itemsize

    def require(values: int, what: str, remedy: str) -> None:
        if (size := n_envs * values * width) > memory:
            raise SceneError(
                f"{what} would take {size / 1e9:,.1f} GB, of {memory / 1e9:,.1f} GB of memory. "
                f"{remedy}, or build fewer environments."
            )

    if _n_points(scene, "mpm"):
        _require_mpm(scene, n_envs, width, memory)
    for solver in ("sph", "pbd"):
        n, options = _n_points(scene, solver), getattr(scene.options, solver)
        slots = options.max_neighbors or LIQUID_CAPACITY
        remedy = f"Raise {type(options).__name__}(particle_size=), lower max_neighbors="
        values = n * (_VALUES_A_PARTICLE + _VALUES_A_NEIGHBOR * slots)
        require(values, f"{n:,} {solver.upper()} particles", remedy)
    if kinds := sum(entity.solver == "smoke" for entity in scene.entities):
        shape = scene.options.smoke.shape
        values = math.prod(shape) * (_VALUES_A_CELL + _VALUES_A_SMOKE * kinds)
        require(values, f"Smoke in {' x '.join(map(str, shape))} cells", "Lower SFOptions(res=)")
