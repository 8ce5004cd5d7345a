"""Assembling the solvers' parts into a `Model` and a `SimState`."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..description import SceneDescription
from ..errors import SceneError
from ..sim.layout import EntityLayout, Layout
from ..sim.mapping import refreshed
from ..sim.model import Model, check_values
from ..sim.prepared import prepare
from ..sim.state import SimState
from . import coupling, fem, fields, kinematic, mpm, pbd, rigid, sensors, smoke, sph
from .contact_substeps import least_substeps, with_contact
from .meetings import meetings_of
from .overlap import without_overlap
from .surroundings import planes_met, warn_of_missing_contact

_SOFT = {"mpm": mpm, "fem": fem, "pbd": pbd, "sph": sph, "smoke": smoke}
BUILDERS = {"rigid": rigid, **_SOFT, "kinematic": kinematic}
"""For each solver, a module with `row_counts(entity)` and `build(entities, scene)`."""

_HEED_CONTACT = ("fem", "pbd")  # their `build` also takes the substeps that contact needs


def layout_of(desc: SceneDescription) -> Layout:
    used: collections.Counter[tuple[str, str]] = collections.Counter()
    entities = []
    members: tuple[Any, ...] = (*desc.entities, *desc.force_fields, *desc.sensors)
    for entity in members:
        spans = []
        if entity.solver == "sensors":
            counts = sensors.row_counts(entity, desc)
        else:
            counts = BUILDERS.get(entity.solver, fields).row_counts(entity)
        for kind, count in counts.items():
            spans.append((kind, used[entity.solver, kind], count))
            used[entity.solver, kind] += count
        entities.append(EntityLayout(entity.name, entity.solver, entity.form, tuple(spans)))
    return Layout(tuple(entities))


def build_scene(
    desc: SceneDescription, dtype: Any = float, *, overlapping: bool = False
) -> tuple[Model, SimState]:
    """The model and the initial state of one environment, by default at JAX's current precision.

    With `overlapping`, entities that start within each other are left for the caller to find.
    """
    sim, layout = desc.options.sim, layout_of(desc)
    models, states, counts = {}, {}, {}
    meetings = meetings_of(desc)
    least = least_substeps(desc, meetings)
    for name, builder in BUILDERS.items():
        if entities := [entity for entity in desc.entities if entity.solver == name]:
            needed = [least.get(name, 1)] if name in _HEED_CONTACT else []
            models[name], states[name], counts[name] = builder.build(entities, desc, *needed)
    if meetings.bodies:
        models["coupling"], states["coupling"] = coupling.build(meetings, desc)
        counts = with_contact(counts, least, desc, meetings)
        for name in meetings.attachable:
            states[name] = states[name].replace(attached=coupling.unattached(len(states[name].pos)))
    if obstacles := smoke.obstacles(desc):
        models["smoke_obstacles"] = obstacles
    planes = tuple((name, tuple(planes_met(desc, name))) for name in models if name in _SOFT)
    warn_of_missing_contact(desc)
    if desc.force_fields:
        models["fields"], states["fields"] = fields.build(desc.force_fields)
    if desc.sensors:
        models["sensors"], states["sensors"] = sensors.build(desc, layout)
    array: Any = np.array
    model = Model(
        layout, tuple(counts.items()), planes, array(sim.dt), array(sim.gravity), **models
    )
    state = SimState(
        layout, array(0.0), array(0.0), array(0, np.int32), array(0, np.int32), **states
    )
    real = jnp.result_type(dtype)
    model, state = jax.tree.map(
        lambda x: jax.device_put(x.astype(real) if x.dtype.kind == "f" else x), (model, state)
    )
    check_values(model)
    if not all(np.isfinite(x).all() for x in jax.tree.leaves(prepare(model).unpack()[1])):
        raise SceneError(
            "The mass matrix is singular: some joint can move with no inertia. Look for a free or "
            "turning link with a zero inertia tensor, or for two joints along one axis."
        )
    for name in counts:
        state = refreshed(model, state, name)
    return model, state if overlapping else without_overlap(desc, model, state)
