"""Giving each environment of a batch its own variant of an entity."""

import warnings
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..assets.variants import as_variant, assignment
from ..description import EntityDescription
from ..errors import JaxsimWarning
from ..sim.mapping import refreshed
from ..sim.model import Model
from ..sim.state import SimState
from .rigid_trees import start_of


def having_variants(entities: Sequence[EntityDescription]) -> list[EntityDescription]:
    return [entity for entity in entities if getattr(entity.body, "variants", ())]


def _put(leaf: Any, rows: range, by_variant: Any, n_envs: int) -> Any:
    values = np.asarray(by_variant)
    whole = np.array(np.broadcast_to(leaf, (n_envs, *leaf.shape[leaf.ndim - values.ndim + 1 :])))
    whole[:, rows.start : rows.stop] = values[assignment(len(values), n_envs)]
    return jnp.asarray(whole)


def varied_model(model: Model, entities: Sequence[EntityDescription], n_envs: int) -> Model:
    for entity in having_variants(entities) if n_envs else ():
        assert model.rigid is not None, "variants are rigid"
        rows, body, own = model.layout.by_name[entity.name].rows, entity.body, model.rigid
        links = {
            name: _put(
                getattr(own.links, name),
                rows("links"),
                [[getattr(variant.link, name)] for variant in body.variants],
                n_envs,
            )
            for name in ("mass", "com", "inertia")
        }
        has = np.arange(len(body.variants))[:, None] == [geom.variant for geom in body.geoms]
        geoms = own.geoms.replace(present=_put(own.geoms.present, rows("geoms"), has, n_envs))
        model = model.replace(rigid=own.replace(links=own.links.replace(**links), geoms=geoms))
    return model


def unvaried(model: Model, single: Model, entities: Sequence[EntityDescription]) -> Model:
    """`model`, less the axes of environments that it has only from `varied_model` of `single`."""
    varied = varied_model(single, entities, model.n_envs or 0)
    return jax.tree.map(lambda x, y, one: one if np.array_equal(x, y) else x, model, varied, single)


def varied_start(
    model: Model, state: SimState, entities: Sequence[EntityDescription], n_envs: int
) -> SimState:
    """Each variant where its own morph puts it. `state` is a batch."""
    for entity in having_variants(entities):
        assert state.rigid is not None, "variants are rigid"
        rows, body, own = state.layout.by_name[entity.name].rows, entity.body, state.rigid
        if n_envs < len(body.variants):
            warnings.warn(
                f"Entity {entity.name!r} has {len(body.variants)} variants, so with {n_envs} "
                "environments the last ones are never used. Raise n_envs=, or pass fewer morphs.",
                JaxsimWarning,
                stacklevel=2,
            )
        qpos, mounts = zip(*(start_of([as_variant(body, k)]) for k in range(len(body.variants))))
        own = own.replace(
            qpos=_put(own.qpos, rows("qs"), qpos, n_envs),
            mounts=_put(own.mounts, rows("mounts"), mounts, n_envs),
        )
        state = refreshed(model, state.replace(rigid=own), "rigid")
    return state
