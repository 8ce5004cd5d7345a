"""Dividing a mesh into convex pieces. Its longest side is 1 here.

Concave parts go to CoACD (Wei, Liu, Ling and Su, 2022).
"""

import numpy as np
import trimesh

from ..errors import AssetError
from . import cached_runs, hulls
from .mesh_parts import Part, rim_of

_SHEET = 0.01  # the thickness that an open surface is given
_MOST_FACES = 20_000  # a part with more is remeshed first, which bounds CoACD's time

# A shallower search than CoACD's own, which takes many times as long for a few pieces fewer.
COACD = cached_runs.Tool(
    name="CoACD",
    makes="pieces",
    script="""
import os
os.environ["OMP_NUM_THREADS"] = "1"  # or the pieces depend on the order in which threads end
import numpy as np, coacd
given = np.load("in.npz")
coacd.set_log_level("off")
pieces = coacd.run_coacd(
    coacd.Mesh(given["vertices"], given["faces"]),
    threshold=float(given["threshold"]),
    preprocess_mode="on" if given["remesh"] else "auto",
    resolution=1000, mcts_nodes=8, mcts_iterations=30, mcts_max_depth=2, seed=0,
)
corners = [vertices for vertices, _ in pieces]
np.savez("out.npz", points=np.concatenate(corners), counts=[len(own) for own in corners])
""",
    outputs=("points", "counts"),
    remedy="Try another concavity=, or pass decompose=False to use its convex hull.",
)

Surface = tuple[np.ndarray, np.ndarray]


def _joined(surfaces: list[Surface]) -> Surface:
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in surfaces])
    faces = [faces + start for (_, faces), start in zip(surfaces, starts)]
    return np.concatenate([vertices for vertices, _ in surfaces]), np.concatenate(faces)


def _patched(part: Part, concavity: float) -> Surface:
    """With lids on its small holes. Through those, CoACD would take a solid for a shell."""
    if not len(part.lids) or not part.encloses:
        return part.vertices, part.faces
    hole = np.unique(part.lids[:, 2], axis=0, return_inverse=True)[1].ravel()
    rims = np.linalg.norm(part.lids[:, 0] - part.lids[:, 1], axis=1)
    radii = 2 * np.bincount(hole, trimesh.triangles.area(part.lids)) / np.bincount(hole, rims)
    small = (radii <= concavity)[hole]
    triangles = np.concatenate([part.vertices[part.faces], part.lids[small]])
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    return np.asarray(mesh.vertices), np.asarray(mesh.faces)


def _thickened(surface: Surface) -> Surface:
    """An open surface as a closed wall. CoACD would remesh it, which is many times slower."""
    vertices, faces = surface
    if not len(rim := rim_of(faces)):
        return surface
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    offsets, n = _SHEET / 2 * mesh.vertex_normals, len(vertices)
    a, b = rim.T
    edging = np.stack([a, b, b + n, a, b + n, a + n], axis=1).reshape(-1, 3)
    sides = np.concatenate([vertices + offsets, vertices - offsets])
    return sides, np.concatenate([faces, faces[:, ::-1] + n, edging])


def _divided(surface: Surface, concavity: float, source: str) -> list[np.ndarray]:
    """CoACD sees it rounded, from -1 to 1, so that copies and other scales share a result."""
    vertices, faces = surface
    centre, half = (vertices.max(axis=0) + vertices.min(axis=0)) / 2, np.ptp(vertices, 0).max() / 2
    given = {
        "vertices": ((vertices - centre) / half * 2**20).round() / 2**20 + 0.0,
        "faces": faces.astype(np.int32),
        "threshold": round(float(np.clip(concavity / half, 0.01, 1)), 4),
        "remesh": len(faces) > _MOST_FACES,
    }
    points, counts = cached_runs.run(COACD, given, source)
    return np.split(points * half + centre, np.cumsum(counts)[:-1])


def _is_convex(surface: Surface, concavity: float) -> bool:
    return not hulls.is_flat(surface[0]) and hulls.is_convex(*surface, concavity)


def convex_pieces(parts: list[Part], concavity: float, source: str) -> list[np.ndarray]:
    """The points of each piece. None reaches outside the hull of the mesh."""
    whole = _joined([(part.vertices, part.faces) for part in parts])
    if _is_convex(whole, concavity):
        return [whole[0]]
    surfaces = [_patched(part, concavity) for part in parts if part.encloses]
    if patches := [(part.vertices, part.faces) for part in parts if not part.encloses]:
        surfaces.append(_joined(patches))  # they may be the sides of one thing
    pieces: list[np.ndarray | None] = []
    for surface in surfaces:
        if _is_convex(surface, concavity):
            pieces.append(surface[0])
            continue
        # An open surface is thickened on both sides, and a body would rest too high on that.
        if hulls.is_flat(surface[0]):
            found, bound = [hulls.slab(surface[0], _SHEET)], hulls.hull_of(whole[0])
        else:
            found, bound = (
                _divided(_thickened(surface), concavity, source),
                hulls.hull_of(surface[0]),
            )
        pieces += [hulls.clipped(points, bound) for points in found]
    if solid := [points for points in pieces if points is not None and not hulls.is_flat(points)]:
        return solid
    raise AssetError(f"{source} is too thin to divide into convex pieces. {COACD.remedy}")
