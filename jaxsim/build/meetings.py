"""Which entities of a scene touch across solvers, and how each soft one presents itself."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..assets.tetrahedra import surface_of
from ..description import EntityDescription, Particles, SceneDescription, Tetrahedra
from ..errors import SceneError
from ..solvers.geometry.shapes import ShapeType
from .collision_pairs import Placed, masks_agree, placed_geoms
from .colouring import edges_of

COUPLED = ("mpm", "fem", "pbd", "sph")
ATTACHABLE = ("mpm", "fem", "pbd")

# These liquids know no wall in their sums, so they pack a fifth more particles into the layer
# beside it. Held this far off, in spacings, they fill the right volume.
_LIQUID_RADIUS = 0.78
_GRAIN_RADIUS = 0.45
_CONVEX = 0.9  # a body that fills this share of its hull is taken not to touch itself


class Body:
    """A soft entity. Lengths are as in `Bodies`."""

    def __init__(self, entity: EntityDescription) -> None:
        self.entity, self.points = entity, entity.body.points.array
        self.law: str = getattr(entity.material, "_law")  # noqa: B009
        self.is_loose = isinstance(entity.body, Particles)
        self.is_solid = isinstance(entity.body, Tetrahedra)
        self.is_thin = not (self.is_loose or self.is_solid)

    @cached_property
    def cells(self) -> np.ndarray:
        """Its outer triangles, a rope's segments, or each particle by itself."""
        if self.is_loose:
            return np.arange(len(self.points))[:, None]
        body = self.entity.body
        return surface_of(body.tets.array) if self.is_solid else np.asarray(body.cells.array)

    @property
    def has_faces(self) -> bool:
        return self.is_solid or self.law == "cloth"

    @cached_property
    def size(self) -> float:
        if self.is_loose:
            return float(self.entity.body.spacing)
        ends = self.points[edges_of(self.cells)]
        return float(np.median(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)))

    @property
    def lengths(self) -> tuple[float, float, float]:
        """Its radius, reach and ball."""
        if not self.is_loose:
            shares = (0.0, 0.1, 0.0) if self.is_solid else (0.05, 0.15, 0.55)
            return shares[0] * self.size, shares[1] * self.size, shares[2] * self.size
        own = _LIQUID_RADIUS if self.law == "liquid" else _GRAIN_RADIUS
        return ((0.5 if self.entity.solver == "mpm" else own) * self.size,) * 3

    @cached_property
    def touches_itself(self) -> bool:
        if self.entity.solver != "fem" or not self.entity.morph.collision:
            return False
        wanted: bool | None = getattr(self.entity.material, "self_collision")  # noqa: B009
        if wanted is not None:
            return wanted
        from scipy.spatial import ConvexHull  # it is slow to import

        corners = self.points[self.entity.body.tets.array]
        volume = np.linalg.det(corners[:, 1:] - corners[:, :1]).sum() / 6
        return bool(volume < _CONVEX * ConvexHull(self.points).volume)


def share_a_solver(a: EntityDescription, b: EntityDescription) -> bool:
    """Whether they meet on one grid or in one neighbour list."""
    return a.solver == b.solver and all(isinstance(entity.body, Particles) for entity in (a, b))


def rigid_geoms(scene: SceneDescription, solver: str) -> list[Placed]:
    """Those that a soft solver may meet."""
    options, rigid = scene.options, [e for e in scene.entities if e.solver == "rigid"]
    meets = options.rigid.enable_collision and options.coupler.joins("rigid", solver)
    return placed_geoms(rigid) if meets else []


class Meetings(NamedTuple):
    bodies: list[Body]  # all of the solvers that take part, in the order of their nodes
    geoms: list[tuple[Placed, Body]]
    pairs: list[tuple[Body, Body]]  # each once; a body that touches itself is both
    attachable: tuple[str, ...]  # solvers
    held_by: list[EntityDescription]  # the rigid entities that soft material may act on

    @property
    def solvers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(body.entity.solver for body in self.bodies))

    @property
    def yielding(self) -> list[EntityDescription]:
        """The rigid entities that soft material may move."""
        return [e for e in self.held_by if (e.body.joints or e.body.mount) and not e.is_tool]


def _attachable(scene: SceneDescription, touching: Sequence[str]) -> tuple[str, ...]:
    wanted, used = scene.options.coupler.attachments, {e.solver for e in scene.entities}
    own = touching if wanted is None else used if wanted and "rigid" in used else ()
    return tuple(solver for solver in ATTACHABLE if solver in own)


def meetings_of(scene: SceneDescription) -> Meetings:
    coupler = scene.options.coupler
    bodies = [Body(e) for solver in COUPLED for e in scene.entities if e.solver == solver]
    geoms = [
        (item, body)
        for body in bodies
        for item in rigid_geoms(scene, body.entity.solver)
        if item.geom.type != ShapeType.PLANE and masks_agree(body.entity, item.entity)
    ]
    pairs = [(body, body) for body in bodies if coupler.fem_fem and body.touches_itself]
    for a, b in itertools.combinations(bodies, 2):
        first, second = a.entity, b.entity
        if share_a_solver(first, second):
            if not masks_agree(first, second):
                raise SceneError(
                    f"Entities {first.name!r} and {second.name!r} share the {first.solver.upper()} "
                    "solver, so they always meet. Leave out the contype=, conaffinity= or "
                    "collision= that parts them."
                )
        elif masks_agree(first, second) and coupler.joins(first.solver, second.solver):
            pairs.append((a, b))
    touching = [body.entity.solver for _, body in geoms]
    attachable = _attachable(scene, touching)
    used = {*touching, *attachable, *(body.entity.solver for pair in pairs for body in pair)}
    touched = {item.entity.name for item, _ in geoms}
    rigid = [e for e in scene.entities if e.solver == "rigid" and (attachable or e.name in touched)]
    return Meetings([b for b in bodies if b.entity.solver in used], geoms, pairs, attachable, rigid)
