"""Points that are held at targets."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.values import as_array, is_traced
from .access import Access, shape_of
from .attachments import Attachable
from .deformable_motion import point_accessors


class Pinnable(Attachable):
    get_particles_pinned = point_accessors("pinned", "whether it is pinned", (), bool)[0]

    def _targets(self, access: Access, rows: Any, target_poss: Any) -> Array:
        if target_poss is None:
            value = jnp.take(access.part.pos, jnp.asarray(rows), axis=-2)
        else:
            if shape_of(rows) == (1,) and as_array(target_poss, float, "target_poss").ndim == 1:
                target_poss = [target_poss]
            value = access.value(target_poss, (*shape_of(rows), 3), "target_poss", finite=False)
        return access.assigned("target", rows, value)

    def _pin(self, access: Access, points: Any, target_poss: Any) -> Any:
        rows = access.rows(self._POINTS, points)
        target = self._targets(access, rows, target_poss)
        pinned = access.assigned("pinned", rows, np.int32(1))
        return access.commit(access.part.replace(pinned=pinned, target=target))

    def _retarget(self, access: Access, points: Any, target_poss: Any, pin: str) -> Any:
        rows = access.rows(self._POINTS, points)
        pinned = access.select(access.part.pinned, rows)
        if not is_traced(pinned) and not np.all(pinned):
            raise SceneError(f"Some of these {self._POINTS} are free. Call {pin} first.")
        return access.commit(access.part.replace(target=self._targets(access, rows, target_poss)))

    def _release(self, access: Access, points: Any) -> Any:
        pinned = access.assigned("pinned", access.rows(self._POINTS, points), np.int32(0))
        return access.commit(access.part.replace(pinned=pinned))
