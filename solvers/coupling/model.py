"""Who may touch whom, and what contact remembers.

The particles and vertices of all coupled solvers, one after another, are the nodes. Each soft
entity is a body, which meets things at its sites: its outer nodes, and on a coarse mesh some points
between them. A site meets colliders: rigid geoms, triangles of nodes, and balls round nodes.
"""

from jax import Array

from ..core.pytree import Static, Struct, array, static

KINDS = ("geoms", "triangles", "balls")
"""Of collider. Models and states have a field for each, which is None if the scene has none."""


class CouplingStructure(Static):
    solvers: tuple[str, ...]  # the soft ones, in the order of their nodes
    meets_rigid: bool
    rigid_yields: bool  # whether soft material can move any link
    skin: float  # how much further than contact a list looks, m


class Obstacles(Struct):
    """Some rigid geoms, with what it takes to tell a point's distance from them."""

    geoms: tuple[int, ...] = static()
    hulls: tuple[int, ...] = static()  # for each of them that is a mesh, its row in `faces`
    faces: Array | None = array(3, role="cache")  # as `distance.from_hull` reads them


class Bodies(Struct):
    """Lengths are in metres."""

    size: Array = array(1, role="cache")  # the spacing of its nodes
    radius: Array = array(1, role="cache")  # at which a site touches a geom
    reach: Array = array(1, role="cache")  # and a triangle
    ball: Array = array(1, role="cache")  # and the radius of its balls
    is_liquid: Array = array(1, role="cache")
    is_solid: Array = array(1, role="cache")  # whether its triangles enclose it, and face outward


class Sites(Struct):
    nodes: Array = array(2, role="cache")  # (1 or 3, sites)
    weights: Array | None = array(2, role="cache")  # of those; None if each is a node
    body: Array = array(1, role="cache")


class Watches(Struct):
    """A row for each collider and body that may touch."""

    collider: Array = array(2, role="cache")  # (1 or 3, watches) nodes, or a place in `obstacles`
    body: Array = array(1, role="cache")


class CouplingModel(Struct):
    """All of it follows from the scene's description. Masses and frictions are the solvers'."""

    structure: CouplingStructure = static()
    bodies: Bodies
    sites: Sites
    node_body: Array = array(1, role="cache")
    rest_pos: Array | None = array(2, role="cache")  # (nodes, 3), if a body touches itself
    obstacles: Obstacles | None = None
    geoms: Watches | None = None
    triangles: Watches | None = None
    balls: Watches | None = None


class Pairs(Struct):
    """The sites and watches that are near each other, in a buffer that fills from the front."""

    count: Array = array(0, role="cache")
    index: Array = array(2, role="cache")  # (2, slots) the watch, ascending, and the site
    springs: Array = array(2, role="cache")  # (5, slots) depth, stretch of friction, and side


class CouplingState(Struct):
    rank: Array = array(1, role="cache")  # of each site, by which one watch's pairs are ordered
    stretch: Array = array(1, role="cache")  # of each node's attachment, if any can have one
    geoms: Pairs | None = None
    triangles: Pairs | None = None
    balls: Pairs | None = None
