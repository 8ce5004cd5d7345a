"""Where an emitter puts particles, in the frame of its nozzle, which points along z."""

import math
from typing import Any

import numpy as np

from ..errors import SceneError, suggestion
from ..sim.values import as_array, is_traced, require

SHAPES = ("circle", "square", "rectangle", "sphere")


def length(value: Any, what: str, shape: tuple[int, ...] = ()) -> np.ndarray:
    if is_traced(value):
        raise SceneError(f"{what} sets how many particles there are, so it cannot be traced.")
    value = as_array(value, float, what)
    if value.shape != shape:
        raise SceneError(f"{what} must be {'two numbers' if shape else 'one number'}, in metres.")
    require(value, what, sign="positive")
    return np.asarray(value)


def _require_enough(count: float, most: int) -> None:
    if count > most:
        raise SceneError(
            f"The nozzle takes about {count:,.0f} particles at once, but the emitter has {most:,}. "
            "Make it smaller, or raise max_particles."
        )


def sites(shape: str, size: Any, depth: Any, spacing: float, most: int) -> np.ndarray:
    """One layer of a stream, or with a `depth` or as a sphere, a whole droplet."""
    if shape not in SHAPES:
        raise SceneError(f"There is no droplet_shape {shape!r}. {suggestion(shape, SHAPES)}")
    if shape == "sphere" and depth is not None:
        raise SceneError("A sphere is as long as it is wide. Leave out droplet_length=.")
    size = np.broadcast_to(length(size, "droplet_size", (2,) * (shape == "rectangle")), 2)
    depth = size[0] if shape == "sphere" else spacing if depth is None else depth
    counts = np.maximum(np.round(np.append(size, length(depth, "droplet_length")) / spacing), 1)
    _require_enough(counts.prod() / 2, most)
    cells = np.indices(counts.astype(int)).reshape(3, -1).T - (counts - 1) / 2
    axes = {"circle": 2, "sphere": 3}.get(shape, 0)
    cells = cells[np.linalg.norm(cells[:, :axes], axis=1) <= counts[0] / 2]
    _require_enough(len(cells), most)
    return np.asarray(np.add(cells, (0, 0, (counts[2] - 1) / 2)) * spacing)


def all_round(radius: float, spacing: float, most: int) -> np.ndarray:
    """Unit vectors on Fibonacci's spiral, which are at least about `spacing` apart at `radius`."""
    count = max(4, round(4 * math.pi * radius**2 / (1.2 * spacing**2)))
    _require_enough(count, most)
    height, turn = 1 - (2 * np.arange(count) + 1) / count, math.pi * (3 - 5**0.5) * np.arange(count)
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])
