"""The mass of a body, by the rules of UsdPhysics.

A mass beats a density. A body's mass beats those of its colliders, but a collider's density beats
its body's, which beats its material's.
"""

from typing import NamedTuple

import numpy as np

from ...description import Geom
from ...solvers.geometry.mass import inertia_from_spread
from . import poses
from .colliders import Solid
from .stage import Prim, Stage, schemas

_BARE_RADIUS = 0.1  # metres: a body with no shape turns as a ball of this radius
_THINNEST = 1e-3  # of the largest spread: the least that a repair leaves along any axis


class Mass(NamedTuple):
    mass: float = 0.0
    com: np.ndarray = np.zeros(3)
    inertia: np.ndarray = np.zeros((3, 3))

    def times(self, factor: float) -> "Mass":
        return Mass(self.mass * factor, self.com, self.inertia * factor)

    def about(self, point: np.ndarray) -> np.ndarray:
        arm = self.com - point
        return np.asarray(self.inertia + self.mass * inertia_from_spread(np, np.outer(arm, arm)))

    def moved(self, pose: np.ndarray) -> "Mass":
        turn = pose[:3, :3]
        return Mass(self.mass, turn @ self.com + pose[:3, 3], turn @ self.inertia @ turn.T)


def together(parts: list[Mass]) -> Mass:
    mass = sum(part.mass for part in parts)
    if not mass:
        return Mass()
    com = np.sum([part.mass * part.com for part in parts], axis=0) / mass
    return Mass(mass, com, np.sum([part.about(com) for part in parts], axis=0))


def ball(mass: float) -> Mass:
    return Mass(mass, np.zeros(3), 0.4 * mass * _BARE_RADIUS**2 * np.eye(3))


def _stated(stage: Stage, prim: Prim | None, name: str) -> float:
    """In SI units, or 0 if it is not."""
    if prim is None or not {"PhysicsMassAPI", "PhysicsMaterialAPI"} & set(schemas(prim)):
        return 0.0
    unit = stage.kilogram / stage.metre ** (3 * (name == "density"))
    return stage.amount(prim, f"physics:{name}") * unit


def _overridden(stage: Stage, prim: Prim, link: np.ndarray, found: Mass) -> Mass:
    """With the centre and the inertia that the prim states."""
    if "PhysicsMassAPI" not in schemas(prim):
        return found
    affine = poses.between(link, stage.transform(prim))
    centre = stage.numbers(prim, "physics:centerOfMass", [-np.inf] * 3, finite=False)
    if np.isfinite(centre).all():
        com = affine[:3, :3] @ centre + affine[:3, 3]
        found = Mass(found.mass, com, found.about(com))
    moments = stage.numbers(prim, "physics:diagonalInertia", (0, 0, 0))
    axes = stage.rotation(prim, "physics:principalAxes")
    if moments.min() < 0:
        raise stage.error(prim, "physics:diagonalInertia has a negative moment. Correct it.")
    if not moments.any():
        return found
    spreads = moments.sum() / 2 - moments
    if moments.min() < 1e-9 * moments.max() or spreads.min() < -_THINNEST * spreads.max():
        spreads = np.maximum(spreads, _THINNEST * spreads.max())
        moments = spreads.sum() - spreads
        stage.repaired(
            prim, "an inertia with a zero moment, or one above the sum of the others, is thickened"
        )
    axes = poses.without_scale(affine)[:3, :3] @ (np.eye(3) if axes is None else axes)
    moments = moments * stage.kilogram * stage.metre**2
    return found._replace(inertia=axes @ np.diag(moments) @ axes.T)


class Weighed(NamedTuple):
    mass: Mass
    geoms: list[list[Geom]]  # of each solid, with their densities
    by_default: bool  # whether the default density had a part in it


def weigh(stage: Stage, body: Prim, solids: list[Solid], default: float) -> Weighed:
    link, parts, densities, by_default = stage.pose(body), [], [], False
    for solid in solids:
        own, (volume, centroid, spread) = solid.collider.settings, solid.moments
        shared = sum(other.moments.volume for other in solids if other.collider.settings == own)
        stated = [_stated(stage, own, "mass") / shared if shared and own != body else 0.0]
        stated += [_stated(stage, prim, "density") for prim in (own, body, solid.material)]
        densities.append(next(filter(None, stated), default))
        by_default |= not any(stated)
        part = Mass(1.0, centroid, inertia_from_spread(np, spread)).times(densities[-1] * volume)
        parts.append(
            _overridden(stage, own, link, part) if body != own == solid.collider.prim else part
        )
    found, mass = together(parts), _stated(stage, body, "mass")
    _stated(stage, body, "density")  # is checked, and not called ignored, though nothing has it
    factor = mass / found.mass if mass and found.mass else 1.0
    total = _overridden(stage, body, link, found.times(factor))
    if mass and not found.mass:
        total = total._replace(mass=mass)
        if not total.inertia.any():
            total = total._replace(inertia=ball(mass).inertia)
            stage.repaired(body, "a mass with no inertia or collider turns as a ball of 0.1 m")
    geoms = [
        [geom.replace(density=geom.density * density * factor) for geom in solid.geoms]
        for solid, density in zip(solids, densities)
    ]
    return Weighed(total, geoms, by_default and not mass)
