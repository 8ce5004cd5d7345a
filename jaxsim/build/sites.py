"""The points at which a soft body touches things."""

import itertools
import math
import warnings
from typing import NamedTuple

import numpy as np

from ..assets.rotations import to_matrix
from ..description import Geom
from ..errors import JaxsimWarning
from ..solvers.geometry.shapes import ShapeType
from .meetings import Body, Meetings

_MOST_PARTS = 4  # of an edge


class BodySites(NamedTuple):
    nodes: np.ndarray  # (sites, 3) of the body's own
    weights: np.ndarray


def _half(geom: Geom) -> np.ndarray:
    return np.add(geom.size, (0, 0, geom.size[0] if geom.type == ShapeType.CAPSULE else 0))


def _prominent(geoms: list[Geom]) -> list[Geom]:
    """Of one link: the broadest, and the primitives that stand out from it."""
    main = max(geoms, key=lambda geom: np.median(_half(geom)))

    def stands_out(geom: Geom) -> bool:
        place = np.subtract(geom.pos, main.pos) @ to_matrix(main.quat)
        return bool((np.abs(place) - _half(main)).max() > 2 * np.median(_half(geom)))

    return [main, *(geom for geom in geoms if geom.hull is None and stands_out(geom))]


def _narrowest(body: Body, meetings: Meetings) -> tuple[float, float, str]:
    """The spacing of sites that all it meets needs, the least breadth among those, and its name."""
    links: dict[tuple[str, int], list[Geom]] = {}
    for item in (item for item, other in meetings.geoms if other is body):
        links.setdefault((item.entity.name, item.geom.link), []).append(item.geom)
    found = []
    for (name, _), geoms in links.items():
        for geom in _prominent(geoms):
            least, middle, _ = np.sort(_half(geom))
            need = middle if geom.type.is_ground else min(2 * least, 0.7 * middle)
            found.append((need, 2 * middle, name))
    for a, b in meetings.pairs:
        if body in (a, b) and a is not b and (other := b if a is body else a).has_faces:
            breadth = np.sort(np.ptp(other.points, axis=0))[1]
            found.append((0.4 * breadth, math.inf, other.entity.name))
    _, breadth, name = min(found, key=lambda row: row[1], default=(0, math.inf, ""))
    return min((row[0] for row in found), default=math.inf), breadth, name


def sites_of(body: Body, meetings: Meetings) -> BodySites:
    """Its outer nodes, and points between them if something could slip through there."""
    parts, cells = 1, body.cells
    if not body.is_loose:
        need, breadth, name = _narrowest(body, meetings)
        parts = min(max(math.ceil(body.size / max(need, 1e-9) - 0.2), 1), _MOST_PARTS)
        if body.size / parts > breadth:
            warnings.warn(
                f"Entity {name!r} has a part only {breadth:.2g} m across, which may slip through "
                f"the mesh of {body.entity.name!r}. Raise that one's resolution=.",
                JaxsimWarning,
                stacklevel=2,
            )
    corners = itertools.product(range(parts + 1), repeat=cells.shape[1])
    shares = np.array([own for own in corners if sum(own) == parts])
    # One number for each corner's share, so that a point has one spelling whichever cell it is of.
    codes = np.where(shares, shares * len(body.points) + cells[:, None], -1)
    codes = codes.reshape(-1, cells.shape[1])
    codes = np.pad(codes, ((0, 0), (0, 3 - cells.shape[1])), constant_values=-1)
    codes = np.unique(-np.sort(-codes, axis=1), axis=0)
    share, nodes = np.divmod(np.where(codes < 0, codes[:, :1], codes), len(body.points))
    return BodySites(nodes, np.where(codes < 0, 0, share / parts))
