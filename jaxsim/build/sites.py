"""The points at which a soft body touches things."""

import itertools
import math
import warnings
from typing import NamedTuple

import numpy as np

from ..errors import JaxsimWarning
from ..solvers.geometry.shapes import ShapeType
from .meetings import Body, Meetings

_MOST_PARTS = 4  # of an edge


class BodySites(NamedTuple):
    nodes: np.ndarray  # (sites, 3) of the body's own
    weights: np.ndarray


def _narrowest(body: Body, meetings: Meetings) -> tuple[float, float, str]:
    """The spacing of sites that all it meets needs, the least breadth among those, and its name."""
    links: dict[tuple[str, int], tuple[float, float]] = {}
    for item in (item for item, other in meetings.geoms if other is body):
        x, y, z = item.geom.size
        least, middle, _ = sorted((x, y, z + x if item.geom.type == ShapeType.CAPSULE else z))
        needs = (middle, middle if item.geom.type.is_ground else min(2 * least, 0.7 * middle))
        key = item.entity.name, item.geom.link
        links[key] = max(links.get(key, needs), needs)  # its small geoms lie along its largest
    found = [(need, 2 * middle, name) for (name, _), (middle, need) in links.items()]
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
    codes = np.where(shares, shares * len(body.points) + cells[:, None], -1).reshape(
        -1, cells.shape[1]
    )
    codes = np.pad(codes, ((0, 0), (0, 3 - cells.shape[1])), constant_values=-1)
    codes = np.unique(-np.sort(-codes, axis=1), axis=0)
    share, nodes = np.divmod(np.where(codes < 0, codes[:, :1], codes), len(body.points))
    return BodySites(nodes, np.where(codes < 0, 0, share / parts))
