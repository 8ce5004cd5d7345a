"""Convex hulls: simplifying one, clipping one by another, and how far a surface is from its own."""

import numpy as np
import trimesh
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection, QhullError, cKDTree

_FLAT = 1e-6  # thickness over length
_BROAD = 0.02  # of a hull's area: a face that a body may rest on
_SAMPLES = 4000
_BLOCK = 1 << 16  # pairs of a point and a plane; they stay in the processor's cache


def is_flat(points: np.ndarray) -> bool:
    spans = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(len(points) < 4 or spans[2] <= _FLAT * spans[0])


def slab(points: np.ndarray, thickness: float) -> np.ndarray:
    """Points that lie in a plane, moved to each side of it."""
    normal = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][-1]
    return np.concatenate([points + thickness / 2 * normal, points - thickness / 2 * normal])


def hull_of(points: np.ndarray) -> ConvexHull:
    try:
        return ConvexHull(points)
    except QhullError:  # points that are all but coplanar; joggling them parts them
        return ConvexHull(points, qhull_options="QJ")


def _distinct(points: np.ndarray) -> np.ndarray:
    """Qhull fails on vertices that all but coincide, as those where several cuts meet do."""
    close = cKDTree(points).query_pairs(_FLAT * np.ptp(points, axis=0).max(), output_type="ndarray")
    return np.delete(points, close[:, 1], axis=0)


def outward_faces(hull: ConvexHull) -> np.ndarray:
    a, b, c = hull.points[hull.simplices].swapaxes(0, 1)
    inward = np.vecdot(np.cross(b - a, c - a), hull.equations[:, :3]) < 0
    return np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)


def _blocks(points: np.ndarray, planes: np.ndarray) -> list[np.ndarray]:
    return np.array_split(points, min(len(points) * len(planes) // _BLOCK + 1, len(points)))


def _heights(points: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.asarray(np.column_stack([points, np.ones(len(points))]) @ planes.T)


def _height(points: np.ndarray, hull: ConvexHull) -> np.ndarray:
    """Above the highest plane. It is minus the depth inside, and at most the distance outside."""
    planes = hull.equations
    return np.concatenate([_heights(own, planes).max(axis=1) for own in _blocks(points, planes)])


def _to_triangles(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """From each point to its own triangle; infinite for a triangle with no area."""
    # trimesh's tolerances are absolute, so each pair is brought to a size that suits them.
    scale = np.abs(triangles - points[:, None]).max(axis=(1, 2), keepdims=True) / 1e3 + 1e-300
    with np.errstate(all="ignore"):
        moved = (triangles - points[:, None]) / scale
        nearest = trimesh.triangles.closest_point(moved, np.zeros_like(points))
    return np.asarray(np.nan_to_num(np.linalg.norm(nearest, axis=1) * scale.ravel(), nan=np.inf))


def _distance(points: np.ndarray, hull: ConvexHull) -> np.ndarray:
    """Of points outside. The nearest point of the hull is on a face that they see."""
    found = []
    for own in _blocks(points, hull.equations):
        point, face = np.nonzero(_heights(own, hull.equations) > 0)
        found.append(np.full(len(own), np.inf))
        triangles = hull.points[hull.simplices[face]]
        np.minimum.at(found[-1], point, _to_triangles(own[point], triangles))
    return np.concatenate(found)


def _spanning(points: np.ndarray, n_axes: int) -> list[int]:
    """The two ends of the longest axis, then those of the longest across it, and so on."""
    offsets = points - points.mean(axis=0)
    offsets, ends = offsets - offsets[np.vecdot(offsets, offsets).argmax()], []
    for _ in range(n_axes):
        axis = offsets[np.vecdot(offsets, offsets).argmax()]
        along = offsets @ axis
        ends += [along.argmin(), along.argmax()]
        offsets = offsets - np.outer(along, axis) / (axis @ axis + 1e-300)
    return ends


def _landmarks(hull: ConvexHull) -> np.ndarray:
    """The extreme vertices, and four corners of each broad face."""
    points, corners = hull.points, hull.vertices
    own = points[corners]
    kept = [corners[[*own.argmin(axis=0), *own.argmax(axis=0), *_spanning(own, 3)]]]
    areas = trimesh.triangles.area(points[hull.simplices])
    face = np.unique(hull.equations[:, :3].round(3) + 0.0, axis=0, return_inverse=True)[1].ravel()
    for broad in np.flatnonzero(np.bincount(face, areas) > _BROAD * areas.sum()):
        outline = np.unique(hull.simplices[face == broad])
        kept.append(outline if len(outline) <= 4 else outline[_spanning(points[outline], 2)])
    return np.unique(np.concatenate(kept))


def simplified(points: np.ndarray, error: float) -> np.ndarray:
    """Some vertices of the hull, such that no point is farther than `error` from their own hull.

    The farthest are inserted greedily: in each round a few, no two of which see the same face.
    """
    points = _distinct(points[np.sort(hull_of(points).vertices)])
    full = hull_of(points)
    kept = _landmarks(full) if error else full.vertices
    left = np.setdiff1d(full.vertices, kept)
    while len(left):
        hull = hull_of(points[kept])
        far = _height(points[left], hull)
        left, far = left[far > 1e-9 * error], far[far > 1e-9 * error]
        if len(left) and far.max() <= error:
            far = _distance(points[left], hull)
        if not len(left) or far.max() <= error:
            break
        worst = np.argsort(-far, kind="stable")[: np.sum(far > max(error, 0.7 * far.max()))]
        worst = left[worst[:: len(worst) // 256 + 1]]
        seen, added = np.zeros(len(hull.equations), bool), []
        for index, sees in zip(worst, _heights(points[worst], hull.equations) > 0):
            if not (seen & sees).any():
                seen |= sees
                added.append(index)
        kept, left = np.append(kept, added), np.setdiff1d(left, added)
    return np.asarray(points[np.sort(kept)])


def clipped(points: np.ndarray, bound: ConvexHull) -> np.ndarray | None:
    """The corners of what their hull shares with `bound`, if anything. Sizes are about 1."""
    if is_flat(points):
        return None
    own = hull_of(points)
    corners = points[own.vertices]
    cutting = bound.equations[_heights(corners, bound.equations).max(axis=0) > 1e-9]
    if not len(cutting):
        return np.asarray(corners)
    planes = np.unique(np.concatenate([own.equations, cutting]), axis=0)
    rows = np.column_stack([planes[:, :3], np.ones(len(planes))])
    ball = linprog((0, 0, 0, -1), rows, -planes[:, 3], bounds=(None, None))  # the largest inside
    if not ball.success or ball.x[3] < 1e-5:
        return None
    try:
        shared = HalfspaceIntersection(planes, ball.x[:3])
    except QhullError:
        shared = HalfspaceIntersection(planes, ball.x[:3], qhull_options="QJ")
    return _distinct(shared.intersections)


def _samples(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points spread evenly by area, and the triangle of each."""
    ends = np.cumsum(trimesh.triangles.area(triangles))
    face = np.searchsorted(ends, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * ends[-1])
    weights = np.random.default_rng(0).dirichlet(np.ones(3), _SAMPLES)
    return np.einsum("nk,nkx->nx", weights, triangles[face]), face


def is_convex(vertices: np.ndarray, faces: np.ndarray, within: float) -> bool:
    """Whether the surface and that of its hull are each `within` a distance of the other.

    One way finds dents and inner walls; the other finds the mouth of a shell with no thickness.
    """
    if np.linalg.norm(np.ptp(vertices, axis=0)) <= within:
        return True
    hull, triangles = hull_of(vertices), vertices[faces]
    on_mesh, face = _samples(triangles)
    if _height(on_mesh, hull).min() < -within:
        return False
    on_hull = _samples(vertices[hull.simplices])[0]
    gaps, near = cKDTree(on_mesh).query(on_hull, 8)
    doubtful = gaps[:, 0] > within
    if not doubtful.any():
        return True
    points, near = on_hull[doubtful].repeat(8, axis=0), face[near[doubtful]].ravel()
    return bool(_to_triangles(points, triangles[near]).reshape(-1, 8).min(axis=1).max() <= within)
