"""Entities that start deep within each other.

Liquid and grains make way: their particles there are switched off. Solids stay, with a warning.
"""

import collections
import hashlib
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import jax
import numpy as np

from ..description import EntityDescription, SceneDescription
from ..errors import JaxsimWarning, listing
from ..sim.model import Model
from ..sim.state import SimState
from .collision_pairs import Placed, masks_agree, placed_geoms
from .meetings import COUPLED, Body, share_a_solver
from .regions import Lump, Region, Shape, matrices

_FLOWING = ("liquid", "sand", "particle")  # laws
_NEAREST = 0.85  # in spacings; grains are placed up to 0.1 nearer than one
_DEEP = 0.25  # of the thickness of the thinner of two solids
_SLIGHT = 1e-3  # m: never deep
_ENVS_WARNED_OF = 16  # solids are looked at in so many environments that differ

Arrays = dict[tuple[str, str], np.ndarray]  # by solver and name


def _flows(region: Region) -> bool:
    return isinstance(region, Lump) and region.body.law in _FLOWING


def _can_touch(scene: SceneDescription, a: Region, b: Region) -> bool:
    first, second = a.entity, b.entity
    if isinstance(a, Shape) and isinstance(b, Shape):
        apart = not a.item.is_joined_to(b.item)
        return apart and (a.item.yields or b.item.yields) and masks_agree(first, second)
    joined = scene.options.coupler.joins(first.solver, second.solver)
    return share_a_solver(first, second) or (joined and masks_agree(first, second))


def _arrays(model: Model, state: SimState) -> Arrays:
    """What places the entities, each with an axis of environments that may be 1 long."""
    found: dict[tuple[str, str], tuple[Any, int]] = {}
    if model.rigid is not None and state.rigid is not None:
        geoms = model.rigid.geoms
        found["rigid", "present"] = geoms.present, 1
        found |= {("rigid", name): (getattr(geoms, name), 2) for name in ("pos", "quat", "size")}
        found |= {("rigid", n): (getattr(state.rigid, n), 2) for n in ("links_pos", "links_quat")}
    for solver in COUPLED:
        for name, rank in (("pos", 2), ("active", 1)):
            found[solver, name] = getattr(getattr(state, solver), name, None), rank
    given = {key: (np.asarray(x), rank) for key, (x, rank) in found.items() if x is not None}
    return {key: x if x.ndim > rank else x[None] for key, (x, rank) in given.items()}


def _environments(arrays: Arrays, n_envs: int) -> Iterator[tuple[list[int], Arrays]]:
    """Those that are alike, and the arrays of one of them."""
    alike = collections.defaultdict(list)
    for env in range(n_envs):
        own = b"".join(x[env].tobytes() for x in arrays.values() if len(x) > 1)
        alike[hashlib.sha256(own).digest()].append(env)
    for envs in alike.values():
        yield envs, {key: x[envs[0] % len(x)].astype(float) for key, x in arrays.items()}


def _shapes(geoms: list[Placed], model: Model, arrays: Arrays) -> list[Shape]:
    if not geoms or model.rigid is None:
        return []
    own = {name: x for (solver, name), x in arrays.items() if solver == "rigid"}
    links = model.rigid.structure.geom_links
    turns = matrices(own["links_quat"])[links]
    pos = own["links_pos"][links] + np.einsum("nij,nj->ni", turns, own["pos"])
    axes, present = turns @ matrices(own["quat"]), own.get("present", np.ones(len(pos)))
    shapes = [
        Shape(g, pos[g.row], axes[g.row], own["size"][g.row]) for g in geoms if present[g.row]
    ]
    # A small part of a large body may sink in further than its own size would allow.
    thickest: dict[str, float] = collections.defaultdict(float)
    for shape in (shape for shape in shapes if not shape.kind.is_ground):
        thickest[shape.entity.name] = max(thickest[shape.entity.name], shape.thickness)
    for shape in shapes:
        shape.thickness = max(shape.thickness, thickest[shape.entity.name] / 2)
    return shapes


def _near(regions: list[Region], order: dict[str, int], kept: Collection[str]) -> Iterator[Any]:
    """The pairs whose boxes overlap, of which the later is new."""
    low, high = np.array([r.low for r in regions]), np.array([r.high for r in regions])
    rank = np.array([order[r.entity.name] for r in regions])
    for i in np.argsort(rank, kind="stable"):
        if regions[i].entity.name not in kept:
            shared = np.minimum(high, high[i]) - np.maximum(low, low[i])
            for j in np.flatnonzero((rank < rank[i]) & (shared.min(axis=1) >= 0)):
                yield regions[j], regions[i]


def _in_box(points: np.ndarray, region: Region, slack: float = 0.0) -> np.ndarray:
    return np.asarray(np.all((points > region.low - slack) & (points < region.high + slack), 1))


def _covered(liquid: Lump, points: np.ndarray, other: Region) -> np.ndarray:
    covered = _in_box(points, other, liquid.spacing / 2)
    if covered.any():
        near = points[covered]
        within = other.holds(near, 1e-3 * liquid.spacing)
        if isinstance(other, Lump) and other.body.is_loose:
            within |= other.is_near(near, _NEAREST * (liquid.spacing + other.spacing) / 2)
        covered[covered] = within
    return covered


def _is_deep(a: Region, b: Region) -> bool:
    depth = max(_DEEP * min(a.thickness, b.thickness), _SLIGHT)
    if isinstance(a, Shape) and isinstance(b, Shape):
        shared = np.minimum(a.high, b.high) - np.maximum(a.low, b.low)
        return bool(shared.min() > depth) and a.shares_a_ball(b, depth / 2)
    if isinstance(a, Lump) and isinstance(b, Lump) and a.is_thin and b.is_thin:
        return a.pierces(b, depth / 4) or b.pierces(a, depth / 4)
    ways = ((a, b), (b, a))
    return any(x.holds(y.samples[_in_box(y.samples, x)], depth).any() for x, y in ways)


def _rows(state: SimState, entity: EntityDescription) -> slice:
    rows = state.layout.by_name[entity.name].rows
    own = rows("vertices" if entity.solver == "fem" else "particles")
    return slice(own.start, own.stop)


def _warn(lost: dict[tuple[str, str], int], tangled: Collection[tuple[str, str]]) -> None:
    if lost:
        found = [f"{count} of {own}, within {other}" for (own, other), count in lost.items()]
        warnings.warn(
            "Some particles start within another entity, and are switched off: "
            f"{listing(found, most=3)}. To keep them, move the entities apart.",
            JaxsimWarning,
            stacklevel=3,
        )
    if tangled:
        warnings.warn(
            "Some entities start deep within each other: "
            f"{listing((f'{a} and {b}' for a, b in tangled), most=3)}. They will be pushed apart, "
            "or may stay tangled. Move them apart with pos=, or part them with contype= and "
            "conaffinity= on the morphs.",
            JaxsimWarning,
            stacklevel=3,
        )


def without_overlap(
    scene: SceneDescription,
    model: Model,
    state: SimState,
    kept: Collection[str] = (),
    *,
    warn: bool = True,
) -> SimState:
    """Pairs that are both `kept` from the last build are left. Of two liquids, the later stays."""
    rigid = [entity for entity in scene.entities if entity.solver == "rigid"]
    bodies = [Body(entity) for entity in scene.entities if entity.solver in COUPLED]
    flowing = any(body.law in _FLOWING for body in bodies)
    if len(rigid) + len(bodies) < 2 or not (warn or flowing):
        return state
    geoms = placed_geoms(rigid) if scene.options.rigid.enable_collision else []
    order = {entity.name: i for i, entity in enumerate(scene.entities)}
    arrays = _arrays(model, state)
    active = {solver: np.array(x) for (solver, name), x in arrays.items() if name == "active"}
    lost: dict[tuple[str, str], int] = {}
    tangled: dict[tuple[str, str], None] = {}

    for count, (envs, own) in enumerate(_environments(arrays, state.n_envs or 1)):
        solids_too = warn and count < _ENVS_WARNED_OF
        if not (solids_too or flowing):
            break
        regions: list[Region] = [*_shapes(geoms, model, own)]
        for body in bodies:
            solver, rows = body.entity.solver, _rows(state, body.entity)
            on = own[solver, "active"][rows] != 0 if body.is_loose else slice(None)
            if len(points := own[solver, "pos"][rows][on]):
                regions.append(Lump(body, points))
        gone: collections.Counter[tuple[str, str]] = collections.Counter()
        for a, b in _near(regions, order, kept):
            if not _can_touch(scene, a, b):
                continue
            if _flows(a) or _flows(b):
                a, b = (a, b) if _flows(a) else (b, a)
                solver, rows = a.entity.solver, _rows(state, a.entity)
                on = active[solver][envs[0], rows] != 0
                covered = on & _covered(a, own[solver, "pos"][rows], b)
                active[solver][envs, rows] *= ~covered
                gone[a.entity.name, b.entity.name] += int(covered.sum())
            elif solids_too and (a.entity.name, b.entity.name) not in tangled and _is_deep(a, b):
                tangled[a.entity.name, b.entity.name] = None
        lost |= {pair: max(n, lost.get(pair, 0)) for pair, n in gone.items() if n}

    if warn:
        _warn(lost, tangled)
    for solver in {state.layout.by_name[name].solver for name, _ in lost}:
        part = getattr(state, solver)
        values = jax.device_put(active[solver].reshape(part.active.shape))
        state = state.replace(**{solver: part.replace(active=values)})
    return state
