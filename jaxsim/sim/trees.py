"""Batches of states, models, or any pytree that holds them."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..solvers.core.pytree import same_structure, with_leaves
from .batching import choose_mesh, place
from .model import Model, check_values
from .state import SimState
from .values import indices, is_traced

T = TypeVar("T")


def _is_node(node: Any) -> bool:
    return isinstance(node, Model | SimState)


def _settled(tree: T) -> T:
    """Lay out the states in `tree` as a build does, so that they share its compilation."""

    def settle(node: Any) -> Any:
        if not isinstance(node, SimState) or node.status.ndim > 1 or is_traced(node):
            return node
        return place(node, choose_mesh(node.n_envs))

    return jax.tree.map(settle, tree, is_leaf=_is_node)


def _with_batch_axis(tree: Any) -> list[bool]:
    """For each leaf, whether it has a batch axis. A model's may not; all others must."""
    flags: list[bool] = []
    for node in jax.tree.leaves(tree, is_leaf=_is_node):
        if isinstance(node, Model):
            flags += node._batched
        elif jnp.ndim(node.status if isinstance(node, SimState) else node):
            flags += [True] * len(jax.tree.leaves(node))
        else:
            raise SceneError("There is no batch to take from. Build with n_envs, or js.broadcast.")
    return flags


@functools.partial(jax.jit, static_argnums=1)
def _repeated(tree: Any, n: int) -> Any:
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (n, *x.shape)), tree)


def broadcast(tree: T, n: int) -> T:
    """Branch one environment into a batch of `n`: every leaf gains a leading axis."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise SceneError(f"n must be a positive integer, but got {n!r}.")
    if any(_is_node(x) and x.n_envs for x in jax.tree.leaves(tree, is_leaf=_is_node)):
        raise SceneError("This is a batch already. Pick one environment with js.take(tree, i).")
    return _settled(_repeated(tree, int(n)))


def take(tree: T, envs_idx: Any) -> T:
    """Pick environments from a batch. One integer drops the batch axis; shared leaves stay."""
    leaves = jax.tree.leaves(tree)
    flags = _with_batch_axis(tree)
    sizes = {len(leaf) for leaf, batched in zip(leaves, flags) if batched}
    if len(sizes) > 1:
        raise SceneError(f"The leaves disagree on the number of environments: {sorted(sizes)}.")
    if not sizes:
        return tree
    index = indices(envs_idx, sizes.pop(), "envs_idx")
    if not isinstance(envs_idx, slice | list | tuple) and np.ndim(envs_idx) == 0:
        index = index[0]
    return _settled(with_leaves(tree, [x[index] if b else x for x, b in zip(leaves, flags)]))


@jax.jit
def _select(mask: Array, initial: Any, tree: Any) -> Any:
    def select(new: Array, old: Array) -> Array:
        wide = mask.reshape(mask.shape + (1,) * (old.ndim - mask.ndim))
        return jnp.where(wide, jnp.broadcast_to(new, old.shape).astype(old.dtype), old)

    return jax.tree.map(select, initial, tree)


def reset(tree: T, initial: T, mask: Any) -> T:
    """Take every leaf of the environments in `mask` from `initial`.

    Args:
        tree: A state, a model, or any pytree of arrays with the axes of `mask` in front.
        initial: The same structure, as a batch or as one environment.
        mask: A boolean for each environment; a single one inside `scan` or `vmap`.
    """
    mask = jnp.asarray(mask)
    if mask.dtype != bool:
        raise SceneError(f"mask must be boolean, one for each environment, but is {mask.dtype}.")
    if not same_structure(tree, initial):
        raise SceneError("tree and initial differ in structure. Take both from the same scene.")

    def node(old: Any, new: Any) -> Any:
        if isinstance(old, Model) and mask.ndim:
            return _reset_model(old, new, mask)
        for a, b in zip(jax.tree.leaves(old), jax.tree.leaves(new)):
            shape = jnp.shape(a)
            if shape[: mask.ndim] != mask.shape or jnp.shape(b) not in (shape, shape[1:]):
                raise SceneError(
                    f"A mask of shape {mask.shape} cannot reset a leaf of shape {shape} from one "
                    f"of shape {jnp.shape(b)}. Give one boolean for each environment."
                )
        return _select(mask, new, old)

    return _settled(jax.tree.map(node, tree, initial, is_leaf=_is_node))


def _reset_model(old: Model, new: Model, mask: Array) -> Model:
    """A leaf stays shared only if both models hold the very same array."""
    leaves = []
    for a, b, batched in zip(jax.tree.leaves(old), jax.tree.leaves(new), old._batched):
        wide = a if batched or a is b else jnp.broadcast_to(a, mask.shape + a.shape)
        leaves.append(a if a is b else reset(wide, b, mask))
    return with_leaves(old, leaves)


def randomize(model: Model, keys: Array, fn: Callable[[Model, Array], Model]) -> Model:
    """Give each environment its own parameters, with `fn(model, key) -> model`.

    Only the leaves that `fn` changes gain an axis of environments.
    """
    keys = jnp.asarray(keys)
    rank = 1 if jnp.issubdtype(keys.dtype, jax.dtypes.prng_key) else 2
    if keys.ndim != rank or model.n_envs not in (None, len(keys)):
        raise SceneError(
            f"keys must hold one key for each environment, as from jax.random.split(key, "
            f"{model.n_envs or 'n_envs'}), but has shape {keys.shape}."
        )

    def changes(one: Model, key: Array) -> dict[int, Array]:
        changed = fn(one, key)
        if not same_structure(changed, one):
            raise SceneError("fn must return the model. Pass model= to a setter, and return that.")
        pairs = enumerate(zip(jax.tree.leaves(one), jax.tree.leaves(changed)))
        return {i: jnp.asarray(new, old.dtype) for i, (old, new) in pairs if new is not old}

    changed = jax.vmap(changes, in_axes=(model._env_axes, 0))(model, keys)
    leaves = jax.tree.leaves(model)
    result = with_leaves(model, [changed.get(i, leaf) for i, leaf in enumerate(leaves)])
    check_values(result)
    return result


def _keep(inexact: bool, leaf: Any) -> Any:
    return leaf if jnp.issubdtype(jnp.asarray(leaf).dtype, jnp.inexact) == inexact else None


def partition(tree: T) -> tuple[T, T]:
    """Split into the floating-point leaves, for `grad` and optax, and the rest."""
    floats, rest = (jax.tree.map(functools.partial(_keep, kind), tree) for kind in (True, False))
    return floats, rest


def combine(floats: T, rest: T) -> T:
    """Undo `partition`."""
    return jax.tree.map(
        lambda a, b: b if a is None else a, floats, rest, is_leaf=lambda x: x is None
    )


def states_equal(a: Any, b: Any) -> bool:
    """Whether two states have the same structure, shapes, dtypes and bits."""

    def bits(tree: Any) -> list[tuple[Any, ...]]:
        arrays = map(np.asarray, jax.tree.leaves(tree))
        return [(x.shape, x.dtype, x.tobytes()) for x in arrays]

    return same_structure(a, b) and bits(a) == bits(b)
