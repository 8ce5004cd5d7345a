"""Arrays that are spread over several processes, under `jax.distributed`."""

from typing import Any, TypeVar

import jax

T = TypeVar("T")


def _is_spread(leaf: Any) -> bool:
    is_array = isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer)
    return is_array and not leaf.is_fully_addressable


def gather(tree: T) -> T:
    """`tree`, whole in this process, so that getters, plots and files can read it.

    Under `jax.distributed`, every process must call it. With one process it changes nothing.
    """
    if not any(map(_is_spread, jax.tree.leaves(tree))):
        return tree
    from jax.experimental.multihost_utils import process_allgather

    def whole(leaf: Any) -> Any:
        if not _is_spread(leaf):
            return leaf
        if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            kind = jax.random.key_impl(leaf)
            return jax.random.wrap_key_data(whole(jax.random.key_data(leaf)), impl=kind)
        return jax.numpy.asarray(process_allgather(leaf, tiled=True))

    return jax.tree.map(whole, tree)
