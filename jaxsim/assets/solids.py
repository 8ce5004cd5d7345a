"""Morphs as regions of space, in their own frames, and filling them with particles."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import morphs
from ..errors import SceneError
from ..runtime import host_memory

_BYTES_A_PARTICLE = 1000  # its parameters, its state, and the working arrays of a step


class Solid(NamedTuple):
    centre: np.ndarray  # of its bounding box
    size: np.ndarray
    contains: Callable[[np.ndarray], np.ndarray]
    volume: float | None  # None if its surface is open


def primitive(morph: morphs.Morph) -> Solid:
    """Each is a box, or is round in its first two or all three axes."""
    zero = np.zeros(3)

    def length(points: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.norm(points, axis=1))

    match morph:
        case morphs.Box(size=size):
            return Solid(zero, np.array(size), lambda p: np.ones(len(p), bool), math.prod(size))
        case morphs.Sphere(radius=r):
            return primitive(morphs.Ellipsoid(size=(2 * r,) * 3))
        case morphs.Ellipsoid(size=size):
            volume = math.pi / 6 * math.prod(size)
            return Solid(zero, np.array(size), lambda p: length(p / size) <= 0.5, volume)
        case morphs.Cylinder(radius=r, height=h):
            extents = np.array([2 * r, 2 * r, h])
            return Solid(zero, extents, lambda p: length(p[:, :2]) <= r, math.pi * r * r * h)
        case morphs.Capsule(radius=r, height=h):
            axis = np.array([0, 0, h / 2])
            return Solid(
                zero,
                2 * (axis + r),
                lambda p: length(p - np.clip(p, -axis, axis)) <= r,
                math.pi * r * r * (h + 4 * r / 3),
            )
    raise SceneError(
        f"A {type(morph).__name__} cannot be of this deformable material. Use a Box, Sphere, "
        "Ellipsoid, Cylinder, Capsule or Mesh."
    )


class Filling(NamedTuple):
    points: np.ndarray
    volume: float  # of each
    spacing: float  # the least along any axis


def require_room(
    name: str, n_particles: float, remedy: str, bytes_each: int = _BYTES_A_PARTICLE
) -> None:
    if n_particles * bytes_each > host_memory():
        raise SceneError(
            f"Entity {name!r} would take up to {n_particles:.3g} particles, more than memory "
            f"holds. {remedy}"
        )


def _lattice(
    name: str, solid: Solid, counts: np.ndarray, size: np.ndarray, seed: int | None, option: str
) -> np.ndarray:
    """One point to a cell of a box about the solid's centre, less those outside the solid."""
    remedy = f"It is {solid.size.max():g} m across: check its unit, or make {option} coarser."
    require_room(name, counts.prod(), remedy)
    cells = np.indices(counts.astype(int).tolist()).reshape(3, -1).T
    within = 0.5 if seed is None else np.random.default_rng(seed).random(cells.shape)
    points = solid.centre + ((cells + within) / np.maximum(counts, 1) - 0.5) * size
    points = points[solid.contains(points)] if len(points) else points
    if not len(points):
        raise SceneError(
            f"Entity {name!r} is too thin to hold a particle; its size is "
            f"{tuple(solid.size.round(6).tolist())}. Thicken it, or make {option} finer."
        )
    return np.asarray(points)


def pack(name: str, solid: Solid, spacing: float, option: str) -> np.ndarray:
    """Particles exactly `spacing` apart, in as many whole cells as fit the bounding box."""
    counts = np.floor(solid.size / spacing + 1e-3)
    return _lattice(name, solid, counts, counts * spacing, None, option)


def fill(name: str, solid: Solid, spacing: float, seed: int | None, option: str) -> Filling:
    """Particles about `spacing` apart, on a lattice that is stretched to fit the bounding box."""
    counts = np.floor(solid.size / spacing + 0.5)
    points = _lattice(name, solid, counts, solid.size, seed, option)
    cell = float((solid.size / counts).prod())
    # Where particles miss thin parts of the shape, the rest are not made to stand for those.
    exact = solid.volume is not None and 0.5 < solid.volume / (len(points) * cell) < 1.5
    volume = solid.volume / len(points) if solid.volume and exact else cell
    return Filling(points, volume, float((solid.size / counts).min()))
