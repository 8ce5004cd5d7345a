"""How much of the space round a point rigid geoms fill, for the smoke solver.

A geom's share passes smoothly from 1 to 0 across its surface, within one cell. Shares add up, so
that the seam between two pieces of a body is closed. A thin geom is thickened until its share is 1
over a whole cell, so that no way from cell to cell leads through it.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import gathered
from ..core.checkpointing import recomputed
from ..core.pytree import Struct, array
from ..core.vector import Vec3
from ..geometry.distance import from_rounded_box
from ..geometry.shapes import ShapeType
from ..rigid.model import RigidModel
from ..rigid.state import RigidSolverState
from .links import Frames, Links
from .model import Obstacles
from .solids import Solids


class SmokeObstacles(Struct):
    obstacles: Obstacles
    cores: Array = array(2, role="cache")  # (geoms, 3) a point deep in each, at a size of 1


def _are(solids: Solids, *kinds: ShapeType) -> np.ndarray:
    return np.array([solids.rigid.structure.geoms[g].type in kinds for g in solids.obstacles.geoms])


def _thickening(solids: Solids, cores: Array, cell: float) -> Array:
    shapes = solids.shapes
    core = shapes.pos + shapes.axes @ Vec3.of(cores).scale(shapes.size)
    depth = -solids.nearest(jnp.arange(len(cores), dtype=jnp.int32), core).distance
    depth = jnp.where(_are(solids, ShapeType.ELLIPSOID), jnp.min(shapes.size.array(), -1), depth)
    return jnp.where(_are(solids, ShapeType.HFIELD), 0.0, safe.clip(cell - depth, 0.0, cell))


def _distance(solids: Solids, geom: Array, points: Vec3) -> Array:
    """Beyond a sharp rim, hulls and ellipsoids tell too short a distance. Their boxes bound it."""
    distance = solids.nearest(geom, points).distance
    sharp = _are(solids, ShapeType.ELLIPSOID, ShapeType.MESH)
    if not sharp.any():
        return distance
    own, is_sharp = gathered((solids.shapes, sharp), geom)
    local = own.axes.transpose() @ (points - own.pos)
    boxed = from_rounded_box(local, own.size, 0 * distance).distance
    return jnp.where(is_sharp & (boxed > distance), boxed, distance)


def cover(
    model: SmokeObstacles,
    rigid: RigidModel,
    state: RigidSolverState,
    places: Vec3,
    time: Array,
    cell: float,
) -> tuple[Array, Vec3]:
    """A `smoke.obstacles.Cover`. The links go on from `state` at their velocities."""
    links = Links.of(rigid, Frames.of(rigid, state).later(time))
    solids = Solids.of(model.obstacles, rigid, links)
    owners = rigid.structure.geom_links[np.array(model.obstacles.geoms)]
    thickening, present = _thickening(solids, model.cores, cell), solids.present
    centres, halves = (x.array() for x in solids.boxes())
    reach = halves + np.sqrt(3).item() * (thickening[:, None] + cell / 2)

    def on_tile(points: Vec3) -> tuple[Array, Vec3]:
        @recomputed
        def of_geom(geom: Array) -> tuple[Array, Vec3]:
            distance = _distance(solids, geom, points) - gathered(thickening, geom)
            share = safe.smoothstep(0.5 - distance / cell)
            com, vel, ang = gathered((links.com, links.vel, links.ang), gathered(owners, geom))
            return share, (vel + ang.cross(points - com)) * share

        def add(sums: tuple[Array, Vec3], item: tuple[Array, Array]) -> tuple[object, None]:
            more = lambda: jax.tree.map(jnp.add, sums, of_geom(item[0]))  # noqa: E731
            return lax.cond(item[1], more, lambda: sums), None

        low, high = (fn(points.array(), axis=0, keepdims=True) for fn in (jnp.min, jnp.max))
        near = present & jnp.all((centres - reach < high) & (centres + reach > low), axis=1)
        geoms = jnp.arange(len(near), dtype=jnp.int32)[:, None]
        share, flux = lax.scan(add, (0 * points.x, points * 0.0), (geoms, near))[0]  # type: ignore[arg-type]
        scale = 1 / jnp.where(share > 1, share, 1.0)
        return share * scale, flux * scale

    share, flux = lax.map(recomputed(on_tile), places)
    return share, flux
