"""Running a function of one environment over a batch: across devices, and in tiles on each."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, reshard

from .. import runtime
from ..errors import SceneError
from ..solvers.core.pytree import with_leaves
from .values import is_traced

Devices = int | Sequence[Any] | None

TILE = 16
"""Environments that a CPU advances together. Their working arrays stay in its cache."""

_LEAST_PER_DEVICE = 4  # below this, dispatching to more devices costs more than it gains
_AXIS = "envs"


@functools.cache
def _mesh(devices: tuple[Any, ...]) -> Mesh:
    return Mesh(np.array(devices), (_AXIS,))


def choose_mesh(n_envs: int | None, devices: Devices = None) -> Mesh | None:
    """The devices to spread a batch over, or None to run wherever its arrays are."""
    if devices is None:
        callers_mesh = not jax.sharding.get_abstract_mesh().empty
        count = min(runtime.own_cpu_devices(), (n_envs or 0) // _LEAST_PER_DEVICE)
        if count < 2 or callers_mesh or jax.default_backend() != "cpu":
            return None
        devices = count
    if isinstance(devices, int):
        if not 1 <= devices <= len(jax.devices()):
            raise SceneError(
                f"devices={devices}, but JAX has {len(jax.devices())}. For more CPU devices, call "
                "js.init(cpu_devices=) first."
            )
        if devices == 1:
            return None
        is_local = devices <= jax.local_device_count()
        devices = (jax.local_devices() if is_local else jax.devices())[:devices]
    if n_envs is None:
        raise SceneError(
            "devices= spreads a batch, and this state is one environment. Leave it out."
        )
    if not len(devices) or not all(isinstance(device, jax.Device) for device in devices):
        raise SceneError(f"devices must be a count or some of jax.devices(), but got {devices!r}.")
    return _mesh(tuple(devices))


def _sharding(mesh: Mesh, leaf: Array, axis: int = 0) -> NamedSharding:
    """By environment if they divide evenly. XLA replicates an empty array whatever is asked."""
    even = leaf.size and leaf.shape[axis] % mesh.size == 0
    return NamedSharding(mesh, PartitionSpec(*[None] * axis, _AXIS) if even else PartitionSpec())


def place(tree: Any, mesh: Mesh | None) -> Any:
    """Lay a batch out as a step leaves it, so that one compilation serves before and after."""
    if mesh is None or is_traced(tree):
        return tree
    with jax.core.eval_context():
        return jax.device_put(tree, jax.tree.map(lambda leaf: _sharding(mesh, leaf), tree))


def _pad(tree: Any, size: int, axis: int = 0) -> Any:
    """Fill up to `size` with copies of the last environment that pass back no gradient."""

    def pad(leaf: Array) -> Array:
        n = leaf.shape[axis]
        if n == size:
            return leaf
        last = lax.stop_gradient(lax.slice_in_dim(leaf, n - 1, n, axis=axis))
        return jnp.concatenate([leaf, jnp.repeat(last, size - n, axis=axis)], axis=axis)

    return jax.tree.map(pad, tree)


def over_tiles(fn: Callable[[Any], Any], batch: Any) -> Any:
    """`jax.vmap(fn)(batch)`, on a CPU one tile at a time."""
    n = len(jax.tree.leaves(batch)[0])
    if n <= TILE or jax.default_backend() != "cpu":
        return jax.vmap(fn)(batch)
    count = math.ceil(n / TILE)
    size = math.ceil(n / count)
    tiles = jax.tree.map(lambda x: x.reshape(count, size, *x.shape[1:]), _pad(batch, count * size))
    results = lax.map(jax.vmap(fn), tiles)
    return jax.tree.map(lambda x: x.reshape(count * size, *x.shape[2:])[:n], results)


def over_devices(
    fn: Callable[[Any, Any, Any], tuple[Any, Any]],
    mesh: Mesh | None,
    shared: Any,
    batch: Any,
    series: Any = None,
) -> tuple[Any, Any]:
    """`fn(shared, batch, series) -> (batch, series)`, each device with its share of the batch.

    Environments are the first axis of a batch, and the second of a series.
    """
    if mesh is None:
        return fn(shared, batch, series)
    n = len(jax.tree.leaves(batch)[0])
    size = math.ceil(n / mesh.size) * mesh.size
    specs = (PartitionSpec(_AXIS), PartitionSpec(None, _AXIS))
    spread = jax.shard_map(
        fn, mesh=mesh, in_specs=(PartitionSpec(), *specs), out_specs=specs, check_vma=False
    )
    results = spread(shared, _pad(batch, size), _pad(series, size, axis=1))

    def trim(leaf: Array, axis: int) -> Array:
        leaf = lax.slice_in_dim(leaf, 0, n, axis=axis)
        return lax.with_sharding_constraint(leaf, _sharding(mesh, leaf, axis))

    batch, series = (
        jax.tree.map(functools.partial(trim, axis=axis), part) for axis, part in enumerate(results)
    )
    return batch, series


def hoist_closure(
    fn: Callable[..., Any], mesh: Mesh | None, *examples: Any
) -> tuple[Callable[..., Any], list[Any]]:
    """`fn` for use within `over_devices`, and the arrays it closes over, as its first argument.

    An array on the mesh, such as a policy's weights after their first update, has the mesh in its
    type, and JAX cannot differentiate code that mixes that type with those inside `shard_map`. So
    `fn` is traced and run wholly with the outer type, and values are relabelled at its boundary.
    """
    if mesh is None:
        return lambda _, *arguments: fn(*arguments), []
    outer = NamedSharding(mesh.abstract_mesh, PartitionSpec())
    typed = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=outer), examples)
    traced, shapes = jax.make_jaxpr(fn, return_shape=True)(*typed)

    def explicit(constants: list[Any], *arguments: Any) -> Any:
        inner = NamedSharding(jax.sharding.get_abstract_mesh(), PartitionSpec())
        with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
            constants, leaves = reshard((constants, jax.tree.leaves(arguments)), outer)
            results = reshard(jax.core.eval_jaxpr(traced.jaxpr, constants, *leaves), outer)
        return with_leaves(shapes, reshard(results, inner))

    return explicit, list(traced.consts)
