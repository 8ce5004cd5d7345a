"""The geoms of the rigid solver's model, and the tables that go with them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..description import ContactPair, Geom, Softness
from ..options import RigidOptions
from ..solvers.geometry.shapes import Polytopes, ShapeType
from ..solvers.rigid import model as rigid
from .contact_room import Room


def column(items: Iterable[Any], field: str, *shape: int) -> Any:
    return np.array([getattr(item, field) for item in items], float).reshape(-1, *shape)


def if_any(rows: Sequence[Any], field: str, *shape: int, blank: float = 0.0) -> Any:
    """A column, or None if all of it is `blank`."""
    values = column(rows, field, *shape)
    return None if (values == blank).all() else values


def stacked(rows: Sequence[Softness]) -> rigid.Softness:
    return rigid.Softness(column(rows, "solref", 2), column(rows, "solimp", 5))


def softness(items: Iterable[Any], field: str = "softness") -> rigid.Softness:
    return stacked([getattr(item, field) for item in items])


def _sticks(geoms: Sequence[Geom], listed: Sequence[ContactPair]) -> bool:
    return bool(column([*geoms, *listed], "adhesion").any())


def parameters(
    geoms: Sequence[Geom], listed: Sequence[ContactPair], options: RigidOptions
) -> rigid.Geoms:
    condim = max([3, *(g.condim for g in geoms if g.frictional), *(p.condim for p in listed)])
    bounces = options.contact_model == "coulomb" and any(g.restitution is not None for g in geoms)
    restitution: Any = np.array([g.restitution or 0.0 for g in geoms])
    present: Any = 1.0 * (column(geoms, "variant") == 0)
    has_gap = options.contact_model == "mujoco" and column([*geoms, *listed], "gap").any()
    return rigid.Geoms(
        pos=column(geoms, "pos", 3),
        quat=column(geoms, "quat", 4),
        size=column(geoms, "size", 3),
        friction=column(geoms, "friction"),
        margin=column(geoms, "margin"),
        softness=softness(geoms),
        torsional_friction=column(geoms, "torsional_friction") if condim > 3 else None,
        rolling_friction=column(geoms, "rolling_friction") if condim > 4 else None,
        restitution=restitution if bounces else None,
        gap=column(geoms, "gap") if has_gap else None,
        present=None if present.all() else present,
        adhesion=column(geoms, "adhesion") if _sticks(geoms, listed) else None,
        surface_velocity=if_any(geoms, "surface_velocity", 6),
    )


def contact_pairs(
    geoms: Sequence[Geom], listed: Sequence[ContactPair]
) -> rigid.ContactPairs | None:
    if not listed:
        return None
    return rigid.ContactPairs(
        friction=column(listed, "friction", 5),
        margin=column(listed, "margin"),
        gap=column(listed, "gap"),
        softness=softness(listed),
        adhesion=column(listed, "adhesion") if _sticks(geoms, listed) else None,
        friction_solref=if_any(listed, "friction_solref", 2),
    )


class Tables(NamedTuple):
    specs: tuple[rigid.GeomSpec, ...]
    polytopes: Polytopes | None
    heights: Any


def tables(geoms: Sequence[Geom], room: Room) -> Tables:
    """Only geoms that can touch something have rows, and like hulls share one."""
    used = {row for pair in room.pairs for row in pair}
    hulls: dict[Any, int] = {}
    heights, specs = [np.zeros(0)], []
    for i, g in enumerate(geoms):
        row, grid = 0, ()
        if i in used and g.hull is not None:
            row = hulls.setdefault(g.hull.vertices, ShapeType.MESH + len(hulls))
        elif (i in used or g.collides) and g.heights is not None:  # soft material may meet it
            row, grid = sum(map(len, heights)), g.heights.array.shape
            heights.append(g.heights.array.ravel())
        condim = g.condim if g.frictional else 1
        specs.append(
            rigid.GeomSpec(g.type, g.link, row, grid, condim, g.priority, g.borrows_friction)
        )
    polytopes = None
    if hulls or any(group.collider in ("flat", "curved", "terrain") for group in room.groups):
        from .polytopes import tabulate  # SciPy's geometry is slow to import

        polytopes = tabulate({geoms[i].type for i in used}, [hull.array for hull in hulls])
    return Tables(tuple(specs), polytopes, np.concatenate(heights) if len(heights) > 1 else None)
