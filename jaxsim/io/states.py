"""A state alone as bytes, and the pickling of states and models."""

import copyreg
import dataclasses
import typing
from typing import Any, NamedTuple

import jax
import numpy as np

from ..entities.world import placed
from ..errors import SerializationError
from ..sim.model import Model
from ..sim.solvers import PARTS
from ..sim.state import SimState
from ..sim.values import is_traced
from ..solvers.core.pytree import Struct, with_leaves
from .archive import Archive
from .arrays import CACHE, leaves_of, named
from .codec import encode
from .container import Channel, Damaged, pack
from .contents import messages
from .manifest import manifest_of
from .payloads import Arrays
from .writer import to_bytes


def _fault(state: SimState) -> str:
    """What is wrong with the shapes or types of a state's arrays, or ""."""
    lead, real = np.shape(state.status), getattr(state.time, "dtype", None)
    for leaf, array in zip(leaves_of(state), jax.tree.leaves(state)):
        entities = (e for e in state.layout.entities if e.solver == leaf.solver)
        front = (*lead, sum(len(e.rows(leaf.rows)) for e in entities)) if leaf.rows else lead
        if array.ndim != len(lead) + leaf.rank or array.shape[: len(front)] != front:
            return f"its array {leaf.name!r} has the wrong shape"
        if array.dtype not in (real, np.int32, np.uint32, np.bool_):
            return f"its array {leaf.name!r} has the wrong type"
    return "" if real in (np.float32, np.float64) else "its time is neither float32 nor float64"


def _has_its_arrays(tree: Any) -> bool:
    values = ((f, getattr(tree, f.name)) for f in dataclasses.fields(tree))
    return all(
        isinstance(x, jax.Array | np.ndarray | np.generic) or (x is None and field.default is None)
        if "rank" in field.metadata
        else x is None or (isinstance(x, Struct) and _has_its_arrays(x))
        for field, x in values
        if "static" not in field.metadata
    )


def _is_whole(state: Any) -> bool:
    """Not a gradient, a half from `partition`, or a tree of axes, which only look like states."""
    solvers = all(getattr(state, entity.solver) is not None for entity in state.layout.entities)
    return solvers and _has_its_arrays(state) and not is_traced(state) and not _fault(state)


def state_to_bytes(state: SimState) -> bytes:
    """A state, or a stack of them, as bytes for another process. Equal states give equal bytes."""
    if not isinstance(state, SimState) or not _is_whole(state):
        raise SerializationError(
            f"Expected a whole SimState, outside jit, grad and vmap, but got {type(state).__name__}"
            " or a part of one. Pass what get_state(), step or rollout returned."
        )
    manifest = encode(manifest_of("state", state), {})
    return to_bytes([pack(messages({Channel.MANIFEST: manifest, Channel.FRAMES: named(state)}))])


def _assembled(cls: Any, arrays: Arrays, prefix: str, **given: Any) -> Any:
    """The `Struct` of class `cls`. Its arrays are taken out of `arrays`."""
    hints = typing.get_type_hints(cls)
    for field in dataclasses.fields(cls):
        name, kind = prefix + field.name, hints[field.name]
        if "rank" in field.metadata:
            name = CACHE * (field.metadata["role"] == "cache") + name
            if name not in arrays and field.default is not None:
                raise Damaged(f"its array {name!r} is missing")
            given[field.name] = arrays.pop(name, None)
        elif field.name not in given:
            present = any(key.removeprefix(CACHE).startswith(f"{name}.") for key in arrays)
            if present or field.default is not None:
                own = next(iter(typing.get_args(kind)), kind)
                given[field.name] = _assembled(own, arrays, f"{name}.")
    return cls(**given)


def bare_state(archive: Archive) -> SimState:
    """The one frame of a file that has no description, on the host."""
    arrays, layout = archive.content(Channel.FRAMES), archive.layout
    solvers = {entity.solver for entity in layout.entities}
    parts = dict.fromkeys(PARTS) | {
        name: _assembled(PARTS[name].state_type, arrays, f"{name}.") for name in solvers
    }
    state: SimState = _assembled(SimState, arrays, "", layout=layout, **parts)
    if fault := _fault(state) or (arrays and f"it has the unknown arrays {sorted(arrays)}"):
        raise Damaged(fault)
    if state.time.dtype != archive.manifest.precision:
        raise Damaged("its arrays are not of its stated precision")
    return state


def _settled(state: SimState) -> SimState:
    return placed(state) if state.status.ndim < 2 else state


def state_from_bytes(data: bytes) -> SimState:
    """Undo `state_to_bytes`. Given a snapshot or a checkpoint, return its state."""
    with Archive.of_bytes(data).once() as archive:
        archive.require_frames()
        if archive.manifest.kind != "state":
            return archive.state(archive.n_frames - 1)
        return _settled(jax.device_put(bare_state(archive)))


class _OnDevice(NamedTuple):
    """Unpickled by JAX itself, a float64 array would turn into float32 without a word."""

    array: np.ndarray


def _revive(cls: Any, fields: dict[str, Any]) -> Any:
    def put(leaf: Any) -> Any:
        if not isinstance(leaf, _OnDevice):
            return leaf
        if jax.dtypes.canonicalize_dtype(leaf.array.dtype) != leaf.array.dtype:
            raise SerializationError(
                f"The pickled {cls.__name__} holds {leaf.array.dtype} values, but 64-bit mode is "
                'off. Call js.init(precision="64") first.'
            )
        return jax.device_put(leaf.array)

    return cls(**jax.tree.map(put, fields, is_leaf=lambda leaf: isinstance(leaf, _OnDevice)))


def _reduce(tree: Any) -> tuple[Any, ...]:
    if isinstance(tree, SimState) and _is_whole(tree) and isinstance(tree.status, jax.Array):
        return state_from_bytes, (state_to_bytes(tree),)
    leaves = [
        _OnDevice(np.asarray(x)) if isinstance(x, jax.Array) and not is_traced(x) else x
        for x in jax.tree.leaves(tree)
    ]
    wrapped = with_leaves(tree, leaves)
    return _revive, (
        type(tree),
        {f.name: getattr(wrapped, f.name) for f in dataclasses.fields(tree)},
    )


for _cls in (Model, SimState, *(solver.state_type for solver in PARTS.values())):
    copyreg.pickle(_cls, _reduce)
