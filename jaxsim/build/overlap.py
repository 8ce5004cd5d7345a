"""Switching off the liquid or grains that a new entity is put into."""

import warnings
from collections.abc import Collection

import jax
import numpy as np

from ..description import Particles, SceneDescription
from ..errors import JaxsimWarning, listing
from ..sim.state import SimState

_NEAREST = 0.85  # in spacings; grains are placed up to 0.1 nearer than one


def _covered(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    from scipy.spatial import cKDTree  # it is slow to import

    return np.asarray(cKDTree(others).query(points, distance_upper_bound=reach)[0] < reach)


def without_overlap(
    scene: SceneDescription, state: SimState, kept: Collection[str] = (), *, warn: bool = True
) -> SimState:
    """Each entity that is not `kept` from the last build takes its place from those before it."""
    found = []
    for solver in ("pbd", "sph"):
        loose = [e for e in scene.entities if e.solver == solver and isinstance(e.body, Particles)]
        if len(loose) < 2:
            continue
        part = getattr(state, solver)
        pos, active = np.asarray(part.pos), np.array(part.active)
        rows = {e.name: np.array(state.layout.by_name[e.name].rows("particles")) for e in loose}
        for i, later in enumerate(loose):
            if later.name in kept or later.is_emitter:
                continue
            reach, places = _NEAREST * later.body.spacing, later.body.points.array
            for own, name in ((rows[earlier.name], earlier.name) for earlier in loose[:i]):
                covered = _covered(pos[..., own, :], places, reach) & (active[..., own] != 0)
                if covered.any():
                    found.append(f"{covered.sum(axis=-1).max()} of {name}, within {later.name}")
                    active[..., own] *= ~covered
        state = state.replace(**{solver: part.replace(active=jax.device_put(active))})
    if found and warn:
        warnings.warn(
            "Some particles are within an entity that was added later, and are switched off: "
            f"{listing(found, most=3)}. To keep them, move the entities apart.",
            JaxsimWarning,
            stacklevel=2,
        )
    return state
