"""A USD shape under any transform, as one of jaxsim's primitives or as triangles."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from ...solvers.geometry.shapes import ShapeType
from ..hulls import outward_faces
from ..mesh import require_faces
from . import poses
from .stage import Prim, Stage, path_of

_SIDES = 48  # of a round shape that has to become a mesh
_LARGEST = 1e7  # metres; the inertia of a much larger shape overflows float32
_EQUAL = 1e-4  # scales that differ by less than this share are rounding


class Shape(NamedTuple):
    type: ShapeType
    pose: np.ndarray  # in its link
    size: np.ndarray  # as `VisualGeom.size`
    vertices: np.ndarray = np.zeros((0, 3))  # of a mesh, before `size` scales them
    faces: np.ndarray = np.zeros((0, 3), int)

    @property
    def fields(self) -> dict[str, Any]:
        return {"type": self.type, "size": self.size, **poses.fields(self.pose)}


class Triangles(NamedTuple):
    points: np.ndarray
    faces: np.ndarray
    corners: np.ndarray  # as `faces`, but counting the corners of the polygons
    polygon: np.ndarray  # of each triangle


def array(stage: Stage, prim: Prim, name: str, *width: int) -> np.ndarray:
    """Rows of numbers if they have a width, and otherwise indices."""
    value = stage.raw(prim, name)
    rows = np.asarray([] if value is None else value)
    if rows.size and (
        rows.dtype.kind not in ("f" if width else "iu") or not rows.ndim or rows.shape[1:] != width
    ):
        raise stage.error(prim, f"{name} has the wrong type. Export the mesh again.")
    return rows.reshape(-1, *width).astype(float if width else int)


def triangles(stage: Stage, prim: Prim) -> Triangles:
    """Each polygon as a fan, wound anticlockwise."""
    points = array(stage, prim, "points", 3)
    counts, indices = (array(stage, prim, f"faceVertex{word}") for word in ("Counts", "Indices"))
    if counts.sum() != len(indices) or (counts < 0).any():
        raise stage.error(
            prim, "faceVertexCounts do not add up to faceVertexIndices. Export the mesh again."
        )
    fans = np.maximum(counts - 2, 0)
    fans[np.isin(np.arange(len(counts)), array(stage, prim, "holeIndices"))] = 0
    polygon = np.repeat(np.arange(len(counts)), fans)
    first = (np.cumsum(counts) - counts)[polygon]
    second = first + 1 + np.arange(len(polygon)) - (np.cumsum(fans) - fans)[polygon]
    corners = np.stack([first, second, second + 1], axis=1)
    if stage.raw(prim, "orientation") == "leftHanded":
        corners = corners[:, ::-1]
    require_faces(points, indices[corners], f"{stage.path}: mesh {path_of(prim)}")
    return Triangles(points, indices[corners], corners, polygon)


def _length(stage: Stage, prim: Prim, name: str, default: float, *, zero: bool = False) -> float:
    value = stage.amount(prim, name, default)
    if value < 1e-12 and not zero:
        raise stage.error(prim, f"its {name} is zero. Give it a size, or remove it.")
    return value


def _scales(affine: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The rigid part, the signed scale along each axis, and whether there is shear besides."""
    rigid = poses.without_scale(affine)
    stretch = rigid[:3, :3].T @ affine[:3, :3]
    scale = np.diag(stretch)
    return rigid, scale, bool((np.abs(stretch - np.diag(scale)) > _EQUAL * np.abs(scale)).any())


def _mesh(affine: np.ndarray, points: np.ndarray, faces: np.ndarray) -> Shape:
    rigid, scale, sheared = _scales(affine)
    if sheared:
        points, scale = points @ poses.between(rigid, affine)[:3, :3].T, np.ones(3)
        faces = faces[:, :: int(np.sign(np.linalg.det(affine)))]
    return Shape(ShapeType.MESH, rigid, scale, points, faces)


def _hull(affine: np.ndarray, points: np.ndarray) -> Shape:
    return _mesh(affine, points, outward_faces(ConvexHull(points / np.ptp(points, axis=0))))


def _lathed(profile: list[tuple[float, float]]) -> np.ndarray:
    """A polygon of the circle's area for each radius and height."""
    step = 2 * np.pi / _SIDES
    around = np.exp(1j * step * np.arange(_SIDES)) * np.sqrt(step / np.sin(step))
    return np.unique([(r * c.real, r * c.imag, z) for r, z in profile for c in around], axis=0)


def box(affine: np.ndarray, half: np.ndarray) -> Shape:
    rigid, scale, sheared = _scales(affine)
    if sheared:
        return _hull(affine, (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1) * half)
    return Shape(ShapeType.BOX, rigid, half * np.abs(scale))


def _sphere(affine: np.ndarray, radius: float) -> Shape:
    rigid, scale, sheared = _scales(affine)
    if sheared:
        axes, scale, _ = np.linalg.svd(affine[:3, :3])
        rigid = poses.pose(affine[:3, 3], axes * np.sign(np.linalg.det(axes)))
    size = radius * np.abs(scale)
    if np.ptp(size) > _EQUAL * size.max():
        return Shape(ShapeType.ELLIPSOID, rigid, size)
    return Shape(ShapeType.SPHERE, rigid, np.full(3, size.mean()))


def _round(stage: Stage, prim: Prim, affine: np.ndarray) -> Shape:
    """A capsule, cylinder or cone along z."""
    kind, _, tapers = prim.GetTypeName().partition("_")
    capsule = kind == "Capsule"
    unit = 0.5 if capsule else 1.0
    half = _length(stage, prim, "height", 2 * unit, zero=capsule) / 2
    low = _length(stage, prim, "radiusBottom" if tapers else "radius", unit)
    high = stage.amount(prim, "radiusTop", unit) if tapers else low * (kind != "Cone")
    rigid, scale, sheared = _scales(affine)
    x, y, z = np.abs(scale)
    if low == high and not sheared and abs(x - y) <= _EQUAL * x:
        if not half:
            return Shape(ShapeType.SPHERE, rigid, np.full(3, low * x))
        return Shape(ShapeType[kind.upper()], rigid, np.array([low * x, low * x, half * z]))
    arc = np.linspace(-np.pi / 2, np.pi / 2, 17) if capsule else np.zeros(1)
    ends = ((low, -half), (high, half))
    return _hull(
        affine, _lathed([(r * np.cos(a), h + r * np.sin(a)) for r, h in ends for a in arc])
    )


def read_shape(stage: Stage, prim: Prim, link: np.ndarray) -> Shape:
    """In the frame of a link that has this pose in the world."""
    shape = _shape(stage, prim, poses.between(link, stage.transform(prim)))
    reach = np.abs(shape.vertices * shape.size if len(shape.vertices) else shape.size).max()
    if reach > _LARGEST:
        raise stage.error(prim, f"it reaches {reach:.3g} m. Correct its size or its scale.")
    return shape


def _shape(stage: Stage, prim: Prim, affine: np.ndarray) -> Shape:
    kind = prim.GetTypeName()
    if kind == "Mesh":
        return _mesh(affine, *triangles(stage, prim)[:2])
    if kind == "Cube":
        return box(affine, np.full(3, _length(stage, prim, "size", 2.0) / 2))
    if kind == "Sphere":
        return _sphere(affine, _length(stage, prim, "radius", 1.0))
    axis = poses.AXES[stage.word(prim, "axis", "Z", poses.AXES)]
    affine = affine @ poses.pose(turn=poses.z_along(axis))
    if kind != "Plane":
        return _round(stage, prim, affine)
    sides = [stage.amount(prim, side, 2.0) / 2 for side in ("width", "length")]
    across, along = affine[:3, 0], affine[:3, 1]
    x, z = across / np.linalg.norm(across), np.linalg.inv(affine)[2, :3]
    z = z / np.linalg.norm(z)
    size = np.linalg.norm([across, along], axis=1) * (sides if axis == 2 else sides[::-1])
    turn = np.column_stack([x, np.cross(z, x), z])
    return Shape(ShapeType.PLANE, poses.pose(affine[:3, 3], turn), np.append(size, 0))
