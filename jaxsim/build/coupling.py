"""The coupling's model and state, from who meets whom."""

import collections
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..description import SceneDescription
from ..errors import JaxsimWarning, SceneError
from ..solvers.continuum.march import Attached
from ..solvers.coupling import model as coupling
from .collision_pairs import Placed
from .meetings import Body, Meetings
from .sites import sites_of

_SKIN = 0.5  # in sizes; twice that where only geoms are met, whose pairs are few
_PAIRS_OF_A_SITE = {"geoms": (2, 8), "triangles": (3, 24), "balls": (6, 24)}
"""How many pairs a list has room for: with very many sites, and with few."""
_FEW_PAIRS = 16384
_PAIRS_OF_A_LAYER = 16


def _ints(values: Any) -> Any:
    return np.asarray(values, np.int32)


def obstacles_of(items: Iterable[Placed]) -> coupling.Obstacles | None:
    """In the order of their rows."""
    placed = dict(sorted({item.row: item.geom for item in items}.items()))
    rows: dict[Any, int] = {}
    meshes = [geom.hull for geom in placed.values() if geom.hull is not None]
    own = tuple(rows.setdefault(hull.vertices, len(rows)) for hull in meshes)
    if not own:
        return coupling.Obstacles(tuple(placed), (), None) if placed else None
    from scipy.spatial import ConvexHull  # it is slow to import

    planes = [ConvexHull(vertices.array).equations * (1, 1, 1, -1) for vertices in rows]
    planes = [p[np.unique(p.round(6), return_index=True, axis=0)[1]] for p in planes]
    places = np.arange(max(map(len, planes)))
    faces: Any = np.array([p[np.minimum(places, len(p) - 1)].T for p in planes])
    return coupling.Obstacles(tuple(placed), own, faces)


def _watched(meetings: Meetings, geoms: list[int], first: dict[Body, int]) -> dict[str, list[Any]]:
    """For each kind, some colliders as (1 or 3, n), and the body whose sites meet them."""
    found: dict[str, list[Any]] = {kind: [] for kind in coupling.KINDS}
    for item, body in meetings.geoms:
        found["geoms"].append((np.array([[geoms.index(item.row)]]), body))
    for a, b in meetings.pairs:
        ways = [(own, other) for own, other in dict.fromkeys([(a, b), (b, a)]) if other.has_faces]
        found["triangles"] += [(other.cells.T + first[other], own) for own, other in ways]
        if not ways:
            few, many = sorted((a, b), key=lambda body: len(body.points))
            found["balls"].append((np.arange(len(few.points))[None] + first[few], many))
    return {kind: rows for kind, rows in found.items() if rows}


def _capacity(kind: str, watched: list[Any], counts: dict[Body, int], widest: float) -> int:
    """`widest` is the largest radius of a ball."""
    possible = sum(colliders.shape[1] * counts[body] for colliders, body in watched)
    partners = collections.Counter(body for _, body in watched)
    sites, crowded = sum(counts[body] for body in partners), 0
    colliders = sum(colliders.shape[1] for colliders, _ in watched)
    if kind == "triangles":  # a sheet in a pile lies against two others, all over
        sites = max(sites, colliders)
        thin = [body for body in partners if body.is_thin]
        crowded = sum(_PAIRS_OF_A_LAYER * min(partners[body], 3) * counts[body] for body in thin)
    elif kind == "balls":  # a wide one has many particles round it
        sites = min(2 * colliders, sites)
        widths = [(own.shape[1], 2 * widest / body.size) for own, body in watched]
        crowded = sum(round(n * _PAIRS_OF_A_LAYER * width**2) for n, width in widths if width > 2)
    least, most = (share * sites for share in _PAIRS_OF_A_SITE[kind])
    return int(min(possible, max(least, min(most, _FEW_PAIRS), crowded)))


def unattached(n: int) -> Attached:
    arrays: Any = np.full(n, -1, np.int32), np.zeros((n, 3))
    return Attached(*arrays)


def build(
    meetings: Meetings, scene: SceneDescription
) -> tuple[coupling.CouplingModel, coupling.CouplingState]:
    """The model and state of one environment, in NumPy."""
    bodies, options = meetings.bodies, scene.options
    if meetings.yielding and options.rigid.integrator == "rk4":
        raise SceneError(
            f"Entity {meetings.yielding[0].name!r} can be pushed by soft material, which the "
            '"rk4" integrator cannot follow. Set RigidOptions(integrator="implicitfast").'
        )
    if "sph" in meetings.solvers and any(options.sph.periodic):
        warnings.warn(
            "Other entities do not wrap round with periodic SPH liquid, and meet none of it beyond "
            "its bounds. Keep them within those.",
            JaxsimWarning,
            stacklevel=2,
        )
    counts = [len(body.points) for body in bodies]
    first = dict(zip(bodies, np.cumsum([0, *counts]).tolist()))
    obstacles = obstacles_of(item for item, _ in meetings.geoms)
    watched = _watched(meetings, list(obstacles.geoms) if obstacles else [], first)

    probing = {body for rows in watched.values() for _, body in rows}
    sites = {body: sites_of(body, meetings) for body in bodies if body in probing or not watched}
    nodes = np.concatenate([own.nodes + first[body] for body, own in sites.items()]).T
    weights: Any = np.concatenate([own.weights for own in sites.values()]).T
    between, n_sites = bool((weights[0] < 1).any()), {b: len(s.nodes) for b, s in sites.items()}

    watches, pairs = {}, {}
    widest = max((body.lengths[2] for body in bodies if not body.has_faces), default=0.0)
    for kind, rows in watched.items():
        colliders = np.concatenate([colliders for colliders, _ in rows], axis=1)
        watching = np.repeat(
            [bodies.index(body) for _, body in rows], [c.shape[1] for c, _ in rows]
        )
        watches[kind] = coupling.Watches(_ints(colliders), _ints(watching))
        slots = options.coupler.max_pairs or _capacity(kind, rows, n_sites, widest)
        blank: Any = _ints(0), _ints(np.zeros((2, slots))), np.zeros((5, slots))
        pairs[kind] = coupling.Pairs(*blank)

    itself = any(a is b for a, b in meetings.pairs)
    structure = coupling.CouplingStructure(
        solvers=meetings.solvers,
        meets_rigid=bool(meetings.held_by),
        rigid_yields=bool(meetings.yielding),
        skin=min(body.size for body in sites) * (_SKIN if meetings.pairs else 2 * _SKIN),
    )
    lengths: Any = np.array([(body.size, *body.lengths) for body in bodies]).T
    flags = _ints([(body.law == "liquid", body.is_solid) for body in bodies]).T
    rest_pos: Any = np.concatenate([body.points for body in bodies]) if itself else None
    model = coupling.CouplingModel(
        structure,
        coupling.Bodies(*lengths, *flags),
        coupling.Sites(
            _ints(nodes if between else nodes[:1]),
            weights if between else None,
            _ints(np.repeat([bodies.index(body) for body in sites], list(n_sites.values()))),
        ),
        _ints(np.repeat(range(len(bodies)), counts)),
        rest_pos,
        obstacles,
        **watches,
    )
    stretch: Any = np.zeros(sum(counts) if meetings.attachable else 0)
    return model, coupling.CouplingState(_ints(np.arange(nodes.shape[1])), stretch, **pairs)
