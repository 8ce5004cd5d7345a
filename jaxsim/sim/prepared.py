"""A model together with the constants that follow from it.

Deriving them costs about as much as a step, so they are remembered on the `Model` object itself.
They are no part of the pytree: any changed model is a new object, and so starts without them.
"""

from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..solvers.core.pytree import Struct, static
from .model import Model
from .solvers import SOLVERS
from .values import is_traced

_MEMO = "_prepared"


class Prepared(Struct):
    """The leaves of (model, derived): those that all environments share, and the rest."""

    structure: Any = static()
    shared: list[Any]  # None where `varying` has the leaf
    varying: list[Any]

    def unpack(self) -> tuple[Model, dict[str, Any]]:
        """The model and each solver's constants, once `varying` is down to one environment."""
        leaves = [a if b is None else b for a, b in zip(self.shared, self.varying)]
        model, derived = self.structure.unflatten(leaves)
        vars(model)[_MEMO] = {None: _pack(model, derived)}
        return model, derived


def _derive_one(model: Model) -> dict[str, Any]:
    return {
        name: SOLVERS[name].derive(getattr(model, name), model.dt / substeps, model.gravity)
        for name, substeps in model.substeps
    }


@jax.jit
def _derive(model: Model) -> dict[str, Any]:
    if model.n_envs is None:
        return _derive_one(model)
    return jax.vmap(_derive_one, in_axes=(model._env_axes,))(model)


def _pack(model: Model, derived: dict[str, Any]) -> Prepared:
    leaves, structure = jax.tree.flatten((model, derived))
    varies = [*model._batched, *[model.n_envs is not None] * (len(leaves) - len(model._batched))]
    return Prepared(
        structure,
        [None if v else leaf for leaf, v in zip(leaves, varies)],
        [leaf if v else None for leaf, v in zip(leaves, varies)],
    )


def prepare(model: Model, mesh: Mesh | None = None) -> Prepared:
    """The constants of a concrete model are computed at once, even while a caller is traced."""
    memo = vars(model).get(_MEMO, {})
    if mesh in memo:
        return memo[mesh]
    if is_traced(model):
        return memo.get(None) or _pack(model, _derive(model))
    with jax.core.eval_context():
        if mesh is None:
            result = _pack(model, _derive(model))
        else:
            result = jax.device_put(prepare(model), NamedSharding(mesh, PartitionSpec()))
    vars(model).setdefault(_MEMO, {})[mesh] = result
    return result
