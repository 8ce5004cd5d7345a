"""Where figures are, on the host, and a view that takes them all in."""

import functools
import itertools
import math
from collections.abc import Sequence

import jax
import numpy as np

from ..build.catalogue import Figure
from ..build.figures import carried
from ..description import Piece
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rays.figures import Carried, Posture, placed
from .scenery import Scenery

_FROM = np.array([0.62, -0.68, 0.39])  # the way from the middle of a scene to its camera
_SIGNS = np.array([*itertools.product((-1, 1), repeat=3)])


@jax.jit
def places(rows: Carried, postures: Posture) -> tuple[jax.Array, ...]:
    """Positions, wxyz, sizes and presence, each (postures, figures, ...)."""
    pose, size, present = jax.vmap(placed, (None, 0))(rows, postures)
    return pose.pos.array(), pose.quat.array(), size.array(), present


def rows_of(scenery: Scenery, figures: Sequence[Figure]) -> Carried | None:
    """For `places`. Their kinds are left out, so that like counts share a compilation."""
    rows = carried(figures)
    return scenery.stored(rows and rows.replace(runs=()))


@functools.lru_cache(maxsize=1024)
def _corners(pieces: tuple[Piece, ...]) -> np.ndarray:
    points = np.concatenate([piece.vertices.array for piece in pieces])
    return np.where(_SIGNS < 0, points.min(axis=0), points.max(axis=0))


def bounds(scenery: Scenery, postures: Posture, offsets: np.ndarray) -> np.ndarray:
    """(2, 3) round all entities but planes, in a row of postures that each have an offset."""
    from scipy.spatial.transform import Rotation  # it is slow to import

    labels, clouds = scenery.catalogue.labels, []
    figures = [
        f
        for f in scenery.catalogue.rigid
        if f.kind != ShapeType.PLANE and labels[f.label].entity >= 0
    ]
    if (rows := rows_of(scenery, figures)) is not None:
        pos, quat, size, present = (np.array(x) for x in places(rows, postures))
        size[..., 2] += size[..., 0] * [figure.kind == ShapeType.CAPSULE for figure in figures]
        local = size[:, :, None] * [_corners(f.pieces) if f.pieces else _SIGNS for f in figures]
        turns = Rotation.from_quat(quat.reshape(-1, 4), scalar_first=True).as_matrix()
        corners = local @ turns.reshape(*quat.shape[:2], 3, 3).swapaxes(2, 3)
        clouds.append((corners + (pos + offsets[:, None])[:, :, None])[present].reshape(-1, 3))
    points = np.stack([np.asarray(c) for c in postures.points], axis=-1) + offsets[:, None]
    clouds.append(points[np.asarray(postures.active)])
    if scenery.grid is not None:
        clouds.append((offsets[:, None] + scenery.grid.bounds).reshape(-1, 3))
    cloud = np.concatenate(clouds)
    return (
        np.array([cloud.min(axis=0), cloud.max(axis=0)])
        if len(cloud)
        else np.outer((-1, 1), (1.0, 1, 1))
    )


def view_of(box: np.ndarray, fov: float) -> tuple[np.ndarray, np.ndarray]:
    """`pos` and `lookat`, for a vertical `fov` in degrees."""
    radius = max(float(np.linalg.norm(box[1] - box[0])) / 2, 0.02)
    return box.mean(axis=0) + _FROM * radius / math.sin(math.radians(fov) / 2), box.mean(axis=0)
