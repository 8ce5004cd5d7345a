"""Models and states as arrays under their public names, such as "rigid.qpos"."""

import dataclasses
import functools
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from ..errors import listing
from ..sim.model import Model
from ..sim.solvers import PARTS, row_kind
from ..sim.state import SimState
from ..solvers.core.pytree import declarations, with_leaves
from .container import Damaged
from .payloads import Arrays

T = TypeVar("T", Model, SimState)

CACHE = "cache/"


class Leaf(NamedTuple):
    name: str  # in a file
    rank: int  # in one environment
    role: str
    solver: str  # or "" for a leaf of the whole scene
    field: str  # its path within the solver
    rows: str  # the kind of row along its first axis, or "" if it belongs to no entity


def leaves_of(tree: Any) -> tuple[Leaf, ...]:
    """What each leaf of a model or a state is, in JAX's order."""
    return _leaves(jax.tree.structure(tree))


@functools.lru_cache(maxsize=16)
def _leaves(structure: Any) -> tuple[Leaf, ...]:
    fields = declarations(structure.unflatten([0] * structure.num_leaves))
    return tuple(_leaf(path, field) for path, field in jax.tree.leaves_with_path(fields))


def _leaf(path: tuple[Any, ...], declared: dataclasses.Field[Any]) -> Leaf:
    names, role = [key.name for key in path], declared.metadata["role"]
    solver = names[0] if names[0] in PARTS else ""
    return Leaf(
        name=CACHE * (role == "cache") + ".".join(names),
        rank=declared.metadata["rank"],
        role=role,
        solver=solver,
        field=".".join(names[bool(solver) :]),
        rows=row_kind(solver, path) if solver else "",
    )


def named(tree: Any, envs: np.ndarray | None = None, without: tuple[str, ...] = ()) -> Arrays:
    """The leaves on the host, cut down to some environments, less those of some roles."""
    values, structure = jax.tree.flatten(tree)
    arrays = {}
    for leaf, value in zip(_leaves(structure), values):
        if leaf.role not in without:
            array = np.asarray(value)
            arrays[leaf.name] = array if envs is None or array.ndim == leaf.rank else array[envs]
    return arrays


def filled(template: T, arrays: Arrays, n_envs: int, optional: tuple[str, ...] = ()) -> T:
    """`template`, which is of one environment, with its leaves from `arrays`, on the host.

    A cache that is missing, or has another layout, starts as the template has it, and so do the
    others of its solver. So does a missing leaf whose role is `optional`.
    """
    leaves, batch = leaves_of(template), (n_envs,) if n_envs else ()
    unknown = {name for name in arrays if not name.startswith(CACHE)} - {x.name for x in leaves}
    if unknown:
        raise Damaged(f"it has the arrays {listing(sorted(unknown))}, which its scene has not")
    leads = [batch, ()] if isinstance(template, Model) else [batch]

    def fits(array: np.ndarray | None, fresh: Any) -> bool:
        shapes = [lead + fresh.shape for lead in leads]
        return array is not None and array.dtype == fresh.dtype and array.shape in shapes

    if n_envs and isinstance(template, SimState) and np.shape(arrays.get("status", 0)) != batch:
        raise Damaged(f"a state is not of its {n_envs} environments")  # before any is broadcast
    values, pairs = [], list(zip(leaves, jax.tree.leaves(template)))
    caches = [(leaf, fresh) for leaf, fresh in pairs if leaf.role == "cache"]
    stale = {leaf.solver for leaf, fresh in caches if not fits(arrays.get(leaf.name), fresh)}
    for leaf, fresh in pairs:
        array = arrays.get(leaf.name)
        if fits(array, fresh) and not (leaf.role == "cache" and leaf.solver in stale):
            values.append(array)
        elif leaf.role == "cache" or (array is None and leaf.role in optional):
            values.append(np.broadcast_to(fresh, leads[-1] + fresh.shape))
        else:
            raise Damaged(f"its array {leaf.name!r} is missing, or has the wrong shape or type")
    return with_leaves(template, values)
