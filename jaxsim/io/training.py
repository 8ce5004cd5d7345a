"""Any pytree of arrays and states as one file, such as all that a training loop carries."""

import contextlib
import zlib
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy

from ..errors import SerializationError, listing
from ..sim.hosts import gather
from ..sim.state import SimState
from ..sim.values import is_traced
from .files import File, name_of, open_source, replacing
from .states import state_from_bytes, state_to_bytes

T = TypeVar("T")

_VERSION, _STAMP = 1, "jaxsim-tree"  # the stamp holds the version and a checksum


def _nodes(tree: Any) -> tuple[dict[str, Any], Any]:
    found, structure = jax.tree.flatten_with_path(tree, lambda node: isinstance(node, SimState))
    return {f"tree{jax.tree_util.keystr(path)}": node for path, node in found}, structure


def _is_key(node: Any) -> bool:
    return isinstance(node, jax.Array) and jnp.issubdtype(node.dtype, jax.dtypes.prng_key)


def _plain(name: str, node: Any) -> np.ndarray:
    if isinstance(node, SimState):
        return np.frombuffer(state_to_bytes(node), np.uint8)
    array = np.asarray(jax.random.key_data(node) if _is_key(node) else node, order="C")
    if array.dtype.kind not in "biuf":
        raise SerializationError(
            f"{name} is of type {array.dtype}, and only states, keys, booleans, integers and "
            "NumPy's floats can be saved. Convert it, or leave it out."
        )
    return array


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode(), total))
    return total


def save_tree(path: File, tree: Any) -> None:
    """Write weights, an optimiser's state, episodes and keys, exactly. A path is replaced whole.

    Under `jax.distributed` every process calls it, and the first writes.
    """
    if is_traced(tree):
        raise SerializationError("save_tree cannot run under jit. Return the tree, then save it.")
    arrays = {name: _plain(name, node) for name, node in _nodes(gather(tree))[0].items()}
    arrays[_STAMP] = np.array([_VERSION, _checksum(arrays)], np.uint32)
    if jax.process_index() == 0:
        with replacing(path) as stream:
            stream.write(safetensors.numpy.save(arrays))
    if jax.process_count() > 1:
        from jax.experimental.multihost_utils import sync_global_devices

        sync_global_devices("save_tree")


def _read(path: File) -> dict[str, np.ndarray]:
    with contextlib.ExitStack() as closer:
        data = open_source(path, closer).read()
    try:
        arrays = safetensors.numpy.load(data)
        version, checksum = arrays.pop(_STAMP).tolist()
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise SerializationError(
            f"{name_of(path)} is cut short, or is not from js.save_tree. Open a scene's file with "
            "Scene.load_checkpoint."
        ) from None
    if version > _VERSION:
        raise SerializationError(f"{name_of(path)} is from a later jaxsim. Upgrade to read it.")
    if checksum != _checksum(arrays):
        raise SerializationError(f"{name_of(path)} is damaged. Use an earlier copy.")
    return dict(arrays)


def _as(like: Any, saved: Any, what: str) -> Any:
    """On the devices of `like`."""
    if _is_key(like):
        data = _as(jax.random.key_data(like), saved, what)
        return jax.random.wrap_key_data(data, impl=jax.random.key_impl(like))
    own = like if hasattr(like, "dtype") else np.asarray(like)
    if (own.shape, own.dtype) != (saved.shape, saved.dtype):
        raise SerializationError(
            f"{what} is {saved.dtype}{list(saved.shape)}, but here {own.dtype}{list(own.shape)}. "
            "Give a tree of the sizes and the precision that were saved."
        )
    if not isinstance(like, jax.Array):
        return np.array(saved) if hasattr(like, "dtype") else saved.item()
    return jax.device_put(np.asarray(saved), like.sharding if like.committed else None)


def load_tree(path: File, like: T) -> T:
    """Undo `save_tree`, on any count of devices or processes.

    Args:
        path: The file.
        like: A tree of the same structure and sizes, such as the one that training starts with.
            Each array is put on the devices that its like is on.
    """
    arrays, (nodes, structure) = _read(path), _nodes(like)
    if odd := sorted(set(arrays) ^ set(nodes)):
        raise SerializationError(
            f"Only one of {name_of(path)} and like has {listing(odd)}. Give the same structure."
        )

    def restored(name: str, node: Any) -> Any:
        what = f"In {name_of(path)}, {name}"
        if not isinstance(node, SimState):
            return _as(node, arrays[name], what)
        state = state_from_bytes(arrays[name].tobytes())
        if state.layout != node.layout:
            cause = node.layout.difference(state.layout)
            raise SerializationError(f"{what} {cause}. Build the scene that it was saved from.")
        return jax.tree.map(lambda a, b: _as(a, b, what), node, state)

    tree: T = jax.tree.unflatten(structure, [restored(*item) for item in nodes.items()])
    return tree
