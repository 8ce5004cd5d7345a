"""How many substeps each solver needs for contact with the others.

A contact's spring is as stiff as its ends' masses allow, so a light thing needs short substeps to
bear a heavy one. Masses here are by area: of a whole body, or of the layer that touches.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..description import EntityDescription, SceneDescription
from ..solvers.coupling.springs import STIFFNESS
from ..solvers.geometry.shapes import ShapeType
from .meetings import Body, Meetings
from .options import substeps

_SINKING = 0.1  # in sizes, under the weight of the heavier
_SPEEDS = (8.0, 30.0)  # m/s: a substep lies between the times in which these cross a size
_BLOW = 4.0  # m/s: cloth and rope stop what lands on them at half of this within half a size
_FASTEST = 120.0  # m/s: as the last of `_SPEEDS`, for that
_CHEAP = 4e-4  # s: the rigid solver keeps up with the slowest soft one, down to this substep
_MESH_SIZE = 0.3  # in edges
_LEAST_GRAVITY = 9.81  # in weightless scenes, other loads stand for it
_RIGID_LAYER = 1 / 12  # of its mass, since a push also turns it


class _Side(NamedTuple):
    solver: str
    size: float
    whole: float  # kg/m^2
    layer: float
    is_loose: bool = False  # its particles then set the depth that contact can bear


def _soft(body: Body) -> _Side:
    rho, solver = getattr(body.entity.material, "rho"), body.entity.solver  # noqa: B009
    if body.is_thin:
        layer = rho if body.has_faces else rho / body.size
        return _Side(solver, _MESH_SIZE * body.size, layer, layer)
    if body.is_loose:
        side = (len(body.points) * body.entity.body.volume) ** (1 / 3)
        return _Side(solver, body.size, rho * side, rho * body.size, True)
    side = np.prod(np.ptp(body.points, axis=0)) ** (1 / 3)
    return _Side(solver, _MESH_SIZE * body.size, rho * side, rho * body.size / 2)


def _rigid(entity: EntityDescription) -> list[_Side]:
    """One for each jointed link, with the links that are fixed to it."""
    body, sides = entity.body, []
    moves = body.topology.moves
    for own in np.unique(moves[moves.any(axis=1)], axis=0):
        links = np.flatnonzero((moves == own).all(axis=1))
        geoms = [g for g in body.geoms if g.link in links and g.type != ShapeType.PLANE]
        if (mass := sum(body.links[i].mass for i in links)) and geoms:
            whole = mass / max(4 * math.prod(sorted(g.size)[1:]) for g in geoms)
            sides.append(_Side("rigid", math.inf, whole, whole * _RIGID_LAYER))
    return sides or [_Side("rigid", math.inf, 0.0, math.inf)]


def _bearing(
    scene: SceneDescription, meetings: Meetings, soft: dict[Body, _Side]
) -> Iterator[tuple[_Side, _Side]]:
    """Cloth or rope, and what may land on it. A soft body that starts beneath does not."""
    down = np.array(scene.options.sim.gravity)
    for a, b in meetings.pairs:
        for thin, other in ((a, b), (b, a)):
            beneath = (other.points @ down).min() > (thin.points @ down).max()
            if thin.is_thin and (other.entity.is_emitter or not beneath):
                yield soft[thin], soft[other]
    met = {(item.entity.name, body) for item, body in meetings.geoms if body.is_thin}
    for entity, thin in itertools.product(meetings.yielding, soft):
        if (entity.name, thin) in met:
            yield from ((soft[thin], side) for side in _rigid(entity))


def least_substeps(scene: SceneDescription, meetings: Meetings) -> dict[str, int]:
    """Of each solver whose bodies contact can move."""
    soft, dt = {body: _soft(body) for body in meetings.bodies}, scene.options.sim.dt
    rigid = {entity.name: _rigid(entity) for entity in meetings.yielding}
    held = {(item.entity.name, body) for item, body in meetings.geoms}
    if scene.options.coupler.attachments:
        holdable = [body for body in soft if body.entity.solver in meetings.attachable]
        held |= {(entity.name, body) for entity in meetings.held_by for body in holdable}
    pairs = [(soft[a], soft[b]) for a, b in meetings.pairs]
    # Against what does not yield, a body has its own weight to bear.
    pairs += [(soft[b], side) for name, b in held for side in rigid.get(name, [soft[b]])]
    gravity = max(math.hypot(*scene.options.sim.gravity), _LEAST_GRAVITY)
    counts: dict[str, int] = {}
    for thin, other in _bearing(scene, meetings, soft):
        size = other.size if other.is_loose else thin.size
        step = size / _BLOW * math.sqrt(STIFFNESS * thin.layer / max(other.whole, thin.whole))
        needed = math.ceil(dt / max(step, size / _FASTEST))
        counts[thin.solver] = max(counts.get(thin.solver, 1), needed)
    for pair in pairs:
        size = min(pair, key=lambda side: (not side.is_loose, side.size)).size
        load = max(side.whole for side in pair)
        for side in pair:
            step = math.sqrt(_SINKING * size * STIFFNESS * side.layer / (gravity * load))
            step = min(max(step, size / _SPEEDS[1]), size / _SPEEDS[0])
            counts[side.solver] = max(counts.get(side.solver, 1), math.ceil(dt / step))
    return counts


def with_contact(
    counts: dict[str, int], least: dict[str, int], scene: SceneDescription, meetings: Meetings
) -> dict[str, int]:
    """The solvers' own counts, raised to the `least` unless they were asked for."""
    least = {name: n for name, n in least.items() if not substeps(scene.options, name)}
    raised = {name: max(own, least.get(name, 1)) for name, own in counts.items()}
    if "rigid" in least:
        # Its substeps are cheap. A few more than any other's would cost all a finer clock.
        soft = [raised[name] for name in meetings.solvers]
        wanted = max(raised["rigid"], min(*soft, math.ceil(scene.options.sim.dt / _CHEAP)))
        raised["rigid"] = min(wanted, max(soft)) if wanted < 2 * max(soft) else wanted
    return raised
