"""The kinds of generated ground. Each gives heights in metres on a tile, from its corner."""

from typing import Self

import numpy as np
from pydantic import model_validator

from ..validation import Count, Finite, Frozen, NonNegative, Positive

_ON_THE_EDGE = 1e-9  # of a step: a sample that rounding leaves just short of one is on it


class Flat(Frozen):
    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`x` is a column and `y` a row. The result broadcasts to both."""
        return 0 * x


def _from_the_edge(x: np.ndarray, y: np.ndarray, platform: float) -> np.ndarray:
    """The distance to the nearest edge of the tile, which stops growing at the platform."""
    side = min(x.max(), y.max())
    if platform >= side:
        raise ValueError(f"platform_size is {platform:g} m, and must be under the tile's {side:g}")
    inward = np.minimum(np.minimum(x, x.max() - x), np.minimum(y, y.max() - y))
    return np.asarray(np.minimum(inward, (side - platform) / 2))


def _require_resolved(what: str, length: float, x: np.ndarray) -> None:
    if length < x[1, 0] * (1 - _ON_THE_EDGE):
        raise ValueError(f"{what} is {length:g} m, less than horizontal_scale={x[1, 0]:g}")


class Sloped(Flat):
    slope: Finite = 0.2

    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.slope * x


class PyramidSloped(Sloped):
    platform_size: NonNegative = 1.0

    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.slope * _from_the_edge(x, y, self.platform_size)


class Stairs(Flat):
    step_width: Positive = 0.75
    step_height: Finite = 0.1

    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._climbed(x, x)

    def _climbed(self, distance: np.ndarray, x: np.ndarray) -> np.ndarray:
        _require_resolved("step_width", self.step_width, x)
        return np.asarray(self.step_height * np.floor(distance / self.step_width + _ON_THE_EDGE))


class PyramidStairs(Stairs):
    platform_size: NonNegative = 1.0

    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._climbed(_from_the_edge(x, y, self.platform_size), x)


class Wave(Flat):
    num_waves: Positive = 2.0
    amplitude: Finite = 0.1

    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        _require_resolved("half a wave", min(x.max(), y.max()) / self.num_waves / 2, x)
        along_x, along_y = (2 * np.pi * self.num_waves * s / s.max() for s in (x, y))
        return np.asarray(self.amplitude / 2 * (np.sin(along_x) + np.cos(along_y)))


class RandomUniform(Flat):
    min_height: Finite = -0.05
    max_height: Finite = 0.05
    step: NonNegative = 0.0
    downsampled_scale: Positive | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_height > self.max_height:
            raise ValueError("min_height must not be above max_height")
        return self

    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        spacing = self.downsampled_scale or x[1, 0]
        _require_resolved("downsampled_scale", spacing, x)
        (i, u), (j, v) = (np.divmod(s / spacing, 1) for s in (x, y))
        i, j, span = i.astype(int), j.astype(int), self.max_height - self.min_height
        drawn = rng.random((i.max() + 2, j.max() + 2))
        if self.step:
            drawn = np.floor(drawn * (np.floor(span / self.step + _ON_THE_EDGE) + 1))
        knots = self.min_height + drawn * (self.step or span)
        near, far = ((1 - v) * knots[k, j] + v * knots[k, j + 1] for k in (i, i + 1))
        return np.asarray((1 - u) * near + u * far)


class DiscreteObstacles(Flat):
    max_height: NonNegative = 0.05
    min_size: Positive = 1.0
    max_size: Positive = 3.0
    num_rects: Count = 20
    platform_size: NonNegative = 1.0

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_size > self.max_size:
            raise ValueError("min_size must not be above max_size")
        return self

    def heights(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        _require_resolved("min_size", self.min_size, x)
        tile, heights = np.array([x.max(), y.max()]), 0 * x * y

        def square(middle: np.ndarray, sides: np.ndarray) -> np.ndarray:
            return np.asarray(
                (abs(x - middle[0]) <= sides[0] / 2) & (abs(y - middle[1]) <= sides[1] / 2)
            )

        for _ in range(self.num_rects):
            covered = square(tile * rng.random(2), rng.uniform(self.min_size, self.max_size, 2))
            heights[covered] = rng.uniform(-self.max_height, self.max_height)
        return np.where(square(tile / 2, np.full(2, self.platform_size)), 0.0, heights)


KINDS: dict[str, type[Flat]] = {
    "flat_terrain": Flat,
    "sloped_terrain": Sloped,
    "pyramid_sloped_terrain": PyramidSloped,
    "stairs_terrain": Stairs,
    "pyramid_stairs_terrain": PyramidStairs,
    "wave_terrain": Wave,
    "random_uniform_terrain": RandomUniform,
    "discrete_obstacles_terrain": DiscreteObstacles,
}
