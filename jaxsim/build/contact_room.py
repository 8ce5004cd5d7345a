"""Sorting the pairs of geoms by collider, and how much room a step has for what it finds."""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..options import RigidOptions
from ..solvers.geometry import height_field
from ..solvers.geometry.pairs import CURVED, family, most_contacts
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rigid.model import PairGroup
from .collision_pairs import Pair, Placed


class Room(NamedTuple):
    pairs: tuple[tuple[int, int], ...]
    groups: tuple[PairGroup, ...]
    max_contacts: int


def _over_trees(geoms: Iterable[Placed], need: Callable[[list[Placed]], int]) -> int:
    """The sum of what the moving geoms of each tree `need`: the most of any of its variants."""
    trees: Any = collections.defaultdict(lambda: collections.defaultdict(list))
    for item in {item.row: item for item in geoms if item.body >= 0}.values():
        trees[item.entity.name, item.tree][item.geom.variant].append(item)
    return sum(max(map(need, variants.values())) for variants in trees.values())


def _default_contacts(runs: dict[str, list[Pair]], n_dofs: int, options: RigidOptions) -> int:
    """Room to lie flat on the floor, to hold every joint still, or to lie in a pile."""
    grounded = [b for name, run in runs.items() if name.startswith("plane") for _, b in run]
    planes = min(2, max(collections.Counter(b.row for b in grounded).values(), default=0))
    lying = _over_trees(
        grounded, lambda own: sum(most_contacts(ShapeType.PLANE, b.geom.type) for b in own)
    )
    flat = [run for name, run in runs.items() if not name.startswith(("plane", "rounded"))]
    piled = _over_trees((x for run in flat for p in run for x in p), lambda own: 12 + 4 * len(own))
    if options.contact_model == "coulomb":  # it takes in what is about to touch as well
        n_dofs += _over_trees((x for pair in runs.get("rounded", ()) for x in pair), lambda _: 2)
    return max(planes * lying, n_dofs + 8, piled + 16 * bool(piled))


def _neighbours(own: list[Placed]) -> int:
    """The pairs to allow a tree. A loose body may be buried in others, and an arm seldom is.

    A robot of more geoms than an arm has limbs or fingers, which crowd each other.
    """
    if len({item.body for item in own}) == 1:
        return 6 + 2 * len(own)
    return 6 + len(own) + 3 * max(len(own) - 16, 0)


def _window(field: Placed, item: Placed) -> tuple[int, int]:
    assert field.geom.heights is not None, "it is a height field"
    x, y, z = item.geom.size
    radius = {ShapeType.CAPSULE: x + z, ShapeType.CYLINDER: math.hypot(x, z)}.get(
        item.geom.type, math.hypot(x, y, z) if item.geom.type >= ShapeType.BOX else max(x, y, z)
    )
    nx, ny = (
        min(height_field.window(radius, 2 * half / (n - 1)), n - 1)
        for half, n in zip(field.geom.size, field.geom.heights.array.shape)
    )
    return nx, ny


def _terrain_group(run: list[Pair], start: int, options: RigidOptions) -> PairGroup:
    """Room for the largest shape of each tree to lie on the ground, and the others to touch it."""
    windows = {b.row: _window(a, b) for a, b in run}
    counts = {row: 2 * nx * ny for row, (nx, ny) in windows.items()}
    usual = _over_trees(
        (b for _, b in run), lambda own: max(counts[b.row] for b in own) + 8 * (len(own) - 1)
    )
    capacity = min(options.max_collision_pairs or usual or 8, sum(counts.values()))
    return PairGroup("terrain", start, start + len(run), capacity, tuple(windows.values()))


def arrange(pairs: Sequence[Pair], n_dofs: int, options: RigidOptions) -> Room:
    runs: dict[str, list[Pair]] = collections.defaultdict(list)
    for a, b in sorted(pairs, key=lambda pair: (pair[0].geom.type, pair[1].geom.type)):
        name = family(a.geom.type, b.geom.type)
        runs[f"terrain {a.row}" if a.geom.type == ShapeType.HFIELD else name].append((a, b))
    possible = sum(most_contacts(a.geom.type, b.geom.type) for a, b in pairs)
    contacts = options.max_contacts or _default_contacts(runs, n_dofs, options)
    groups = []
    for start, (name, run) in zip(
        itertools.accumulate(map(len, runs.values()), initial=0), runs.items()
    ):
        if name.startswith("terrain"):
            groups.append(_terrain_group(run, start, options))
            continue
        capacity = len(run)
        if name == "rounded":  # these cost hardly more to collide than to sort out
            capacity = options.max_collision_pairs or (
                contacts if len(run) > 2 * contacts else capacity
            )
        elif name == "solid":
            name = "curved" if any(x.geom.type in CURVED for pair in run for x in pair) else "flat"
            usual = 8 + _over_trees((x for pair in run for x in pair), _neighbours)
            capacity = options.max_collision_pairs or max(usual, (options.max_contacts or 0) // 2)
        groups.append(PairGroup(name, start, start + len(run), min(capacity, len(run))))
    rows = tuple((a.row, b.row) for run in runs.values() for a, b in run)
    return Room(rows, tuple(groups), min(contacts, possible))
