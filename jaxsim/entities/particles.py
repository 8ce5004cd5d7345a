"""What entities of particles share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..sim.model import Model
from ..sim.state import SimState
from .deformable_motion import DeformableMotion, point_accessors
from .pins import Pinnable


class Particulate(DeformableMotion):
    """A particle that is not active stays as it is, and has no effect on the others."""

    _POINTS = _CELLS = "particles"
    FRESH: ClassVar[Mapping[str, Any]]
    """The state of a particle that has just been emitted, apart from its motion."""

    get_particles_active, set_particles_active = point_accessors(
        "active", "whether it is switched on", (), bool
    )


class PinnableParticles(Particulate, Pinnable):
    def release_particles(
        self,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        return self._release(self._access(envs_idx, state, model), particles_idx_local)
