"""The <inertial> elements of a URDF file, and the repair of those that no body can have.

A body's spread S, the integral of r r^T dm, has no negative eigenvalue, and its inertia is
tr(S) - S. That is the triangle inequality: no principal moment exceeds the sum of the others.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..description import Geom, Joint, Link
from ..solvers.geometry.mass import inertia_from_spread, moments, spread_from_inertia
from ..solvers.rigid.topology import JointType
from .rotations import to_matrix
from .urdf_remarks import Remarks
from .urdf_shapes import origin_of
from .xml import Element

_ROUNDING = 1e-9  # of the largest moment
_THINNEST = 1e-3  # of the largest spread: the least that a repair leaves along any axis
_RADIUS = 0.01  # m, of the ball that stands for a link with no shape
_BALL = 4e-3  # kg: that ball, in water
_BALLAST = 1e-3  # of what a massless link carries; float32 would lose much less in rounding
_SINGULAR = 1e-6


def read_inertial(link: Element) -> dict[str, Any]:
    """As it is written, in the link's frame. What is left out is zero."""
    inertial = link.optional("inertial")
    mass = inertial.required("mass").amount("value") if inertial.all("mass") else 0.0
    tensor = inertial.optional("inertia")
    needed = None if tensor.node.attrib else 0.0
    xx, yy, zz = (tensor.number(f"i{axes}", needed) for axes in ("xx", "yy", "zz"))
    xy, xz, yz = (tensor.number(f"i{axes}", 0.0) for axes in ("xy", "xz", "yz"))
    origin = origin_of(inertial)
    axes = to_matrix(origin["quat"])
    inertia = axes @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ axes.T
    return {"mass": mass, "com": origin["pos"], "inertia": inertia}


def _fault(link: Link) -> str | None:
    if not np.any(link.inertia):
        return "an all-zero inertia" if link.mass else None
    least, middle, most = np.linalg.eigvalsh(link.inertia)
    if least <= 1e-3 * _ROUNDING * abs(most):
        return "an inertia that is not positive definite"
    if least + middle < most * (1 - _ROUNDING):
        return "an inertia that breaks the triangle inequality"
    return None


def _solid(geoms: list[Geom]) -> tuple[float, np.ndarray, np.ndarray]:
    """The mass of the shapes, their centre, and the inertia about it of each kilogram."""
    masses, centres, spreads = [], [], []
    for geom in geoms:
        volume, centroid, spread = moments(np, geom.type, np.array(geom.size), geom.hull)
        axes = to_matrix(geom.quat)
        masses.append(geom.density * volume)
        centres.append(geom.pos + axes @ centroid)
        spreads.append(axes @ spread @ axes.T)
    centre = np.average(centres, axis=0, weights=masses)
    about = [own + np.outer(c - centre, c - centre) for own, c in zip(spreads, centres)]
    return sum(masses), centre, inertia_from_spread(np, np.average(about, axis=0, weights=masses))


def _moments_of(inertia: Any) -> str:
    return ", ".join(f"{moment:.3g}" for moment in np.linalg.eigvalsh(inertia))


def _possible(link: Link, shapes: Callable[[], list[Geom]]) -> tuple[np.ndarray, str]:
    """An inertia that a body can have, for the same mass and centre, and where it is from."""
    written = np.array(link.inertia)
    if np.linalg.eigvalsh(written)[1] > 0 or np.trace(written) > 0:
        spreads, axes = np.linalg.eigh(spread_from_inertia(np, written))
        spread = axes * np.maximum(spreads, _THINNEST * spreads[-1]) @ axes.T
        inertia = inertia_from_spread(np, spread)
        return inertia, f"its moments {_moments_of(written)} become {_moments_of(inertia)}"
    if geoms := shapes():
        inertia, source = link.mass * _solid(geoms)[2], "its collision shapes"
    else:
        inertia, source = 0.4 * link.mass * _RADIUS**2 * np.eye(3), "a ball of radius 1 cm"
    return inertia, f"it gets the moments of {source}, {_moments_of(inertia)}"


def _cross(v: Any) -> np.ndarray:
    return np.cross(np.eye(3), v)


def _spatial(link: Link) -> np.ndarray:
    """Its inertia about its origin, for a spin and then a velocity."""
    c = _cross(link.com)
    first = link.mass * c
    return np.block([[link.inertia + first @ c.T, first], [first.T, link.mass * np.eye(3)]])


def _to_link(link: Link, joints: list[Joint]) -> np.ndarray:
    """Takes a motion from the parent's frame to the link's, at the start."""
    pos, turn = np.array(link.pos), to_matrix(link.quat)
    for joint in joints:
        if joint.type == JointType.SLIDE:
            pos = pos + turn @ joint.axis * joint.start
        elif joint.type == JointType.HINGE:
            half = joint.start / 2
            turn = turn @ to_matrix([np.cos(half), *np.multiply(joint.axis, np.sin(half))])
    return np.block([[turn.T, np.zeros((3, 3))], [-turn.T @ _cross(pos), turn.T]])


def _freedoms(joint: Joint) -> np.ndarray:
    if joint.type.n_dofs > 1:
        return np.eye(6)[: joint.type.n_dofs]
    return np.roll([[*joint.axis, 0, 0, 0]], 3 * (joint.type == JointType.SLIDE))


def _is_singular(free: np.ndarray, locked: np.ndarray) -> bool:
    """Whether some motion of a link meets no inertia, since the joints below it give way."""
    scale = np.sqrt(np.abs(np.diag(locked)))
    return not scale.all() or np.linalg.eigvalsh(free / np.outer(scale, scale))[0] < _SINGULAR


def _ballasted(links: list[Link], joints: list[list[Joint]], massless: set[int]) -> dict[int, Link]:
    """The massless links that need a little mass, lest the mass matrix be singular at the start.

    One between two joints of a gimbal does not. This is the inward pass of Featherstone's
    articulated-body algorithm, whose pivots are those of the mass matrix.
    """
    least = min(_BALL, _BALLAST * sum(link.mass for link in links)) or _BALL
    locked = [_spatial(link) for link in links]
    free, changed = list(locked), {}
    for i, link in reversed(list(enumerate(links))):
        if joints[i]:
            s = np.concatenate([_freedoms(joint) for joint in joints[i]])
            if i in massless and _is_singular(s @ free[i] @ s.T, s @ locked[i] @ s.T):
                mass = max(least, _BALLAST * locked[i][3, 3])
                moment = max(0.4 * mass * _RADIUS**2, _BALLAST * np.trace(locked[i][:3, :3]) / 3)
                changed[i] = link.replace(mass=mass, inertia=link.inertia + moment * np.eye(3))
                added = _spatial(changed[i]) - _spatial(link)
                free[i], locked[i] = free[i] + added, locked[i] + added
            u = free[i] @ s.T
            free[i] = free[i] - u @ np.linalg.pinv(s @ u) @ u.T
        if link.parent >= 0:
            x = _to_link(link, joints[i])
            free[link.parent] = free[link.parent] + x.T @ free[i] @ x
            locked[link.parent] = locked[link.parent] + x.T @ locked[i] @ x
    return changed


def _massless_bodies(links: list[Link], joints: list[list[Joint]]) -> dict[int, list[int]]:
    """Each link that has a joint, with those that are fixed to it, if none of them has mass."""
    heads: list[int] = []
    bodies: dict[int, list[int]] = {}
    for i, link in enumerate(links):
        heads.append(i if joints[i] or link.parent < 0 else heads[link.parent])
        bodies.setdefault(heads[i], []).append(i)
    return {
        i: own for i, own in bodies.items() if joints[i] and not any(links[k].mass for k in own)
    }


def repaired(
    links: list[Link], joints: list[Joint], shapes: Callable[[int], list[Geom]], remarks: Remarks
) -> list[Link]:
    """With inertias that can be simulated. A link that had one is returned as it is."""
    links, joints_of = list(links), [list[Joint]() for _ in links]
    for joint in joints:
        joints_of[joint.link].append(joint)

    def note_mass(head: int, link: Link, source: str) -> None:
        floats = joints_of[head][0].type == JointType.FREE
        fault = "no mass though it " + ("floats (fixed=True holds it)" if floats else "moves")
        cure = f"it gets {link.mass:.3g} kg {source}, with moments {_moments_of(link.inertia)}"
        remarks.inertia(link.name, fault, cure)

    for head, body in _massless_bodies(links, joints_of).items():
        for i in body:
            if geoms := shapes(i):
                mass, com, inertia = _solid(geoms)
                links[i] = links[i].replace(mass=mass, com=com, inertia=mass * inertia)
                note_mass(head, links[i], "from its collision shapes")
    for i, link in enumerate(links):
        if fault := _fault(link):
            inertia, cure = _possible(link, functools.partial(shapes, i))
            links[i] = link.replace(inertia=inertia)
            remarks.inertia(link.name, fault, cure)
    if massless := set(_massless_bodies(links, joints_of)):
        for i, link in sorted(_ballasted(links, joints_of, massless).items()):
            links[i] = link
            note_mass(i, link, "as ballast")
    return links
