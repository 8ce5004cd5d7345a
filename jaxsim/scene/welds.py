"""Welds that are made and undone while a scene runs."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..entities.access import Access
from ..entities.rigid_parts import RigidLink
from ..entities.world import World
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import is_traced
from ..solvers.core.status import Status, flag
from ..solvers.rigid import welds


class Welding:
    """The part of `scene.rigid_solver` that welds links. A link is its `idx`, or its handle."""

    _world: World

    def _weld_access(self, envs_idx: Any, state: SimState | None, model: Model | None) -> Access:
        access = Access(self._world, "rigid", envs_idx, state, model)
        if access.part is None or access.part.dynamic_welds is None:
            raise SceneError(
                "The scene has no room for welds. Give it rigid entities, and make it with "
                "RigidOptions(max_dynamic_constraints=1), or as many as will hold at once."
            )
        return access

    def _pair(self, access: Access, *links: Any) -> Array:
        count, rows = access.part.links_pos.shape[-2], []
        for name, link in zip(("link1_idx", "link2_idx"), links):
            if isinstance(link, RigidLink):
                link = link._row(link._access(None, access.state, None))
            if not is_traced(link):
                given = np.asarray(link)
                if given.dtype.kind not in "iu" or (given < -1).any() or (given >= count).any():
                    raise SceneError(
                        f"{name} must be a rigid link, its idx (below {count}), or -1 for the "
                        f"world, but got {link!r}."
                    )
            rows.append(access.value(link, (), name, dtype=np.int32))
        if not is_traced(rows) and access.select(rows[0] == rows[1]).any():
            raise SceneError("A link cannot be welded to itself. Give two different links.")
        return jnp.stack(rows, axis=-1)

    def add_weld_constraint(
        self,
        link1_idx: Any,
        link2_idx: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Hold two links together as they now stand. A pair that is welded stays as it is.

        If every slot is taken, the scene raises, and a given state gets `WELD_OVERFLOW`. Needs
        the model.
        """
        access = self._weld_access(envs_idx, state, model)
        part, is_full = access.compute(welds.add, self._pair(access, link1_idx, link2_idx))
        if access.pure:
            status = access.state.status
            raised = access.chosen(status | flag(Status.WELD_OVERFLOW, is_full), status)
            return access.commit(part).replace(status=raised)
        if not is_traced(is_full) and access.select(is_full).any():
            raise SceneError(
                f"All {part.dynamic_welds.pairs.shape[-2]} slots for welds are taken. Delete one "
                "first, or raise RigidOptions(max_dynamic_constraints=)."
            )
        return access.commit(part)

    def delete_weld_constraint(
        self,
        link1_idx: Any,
        link2_idx: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Undo `add_weld_constraint`, wherever the two are welded."""
        access = self._weld_access(envs_idx, state, model)
        return access.commit(welds.delete(access.part, self._pair(access, link1_idx, link2_idx)))

    def get_weld_constraints(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> dict[str, Array]:
        """For each slot: `link_a` and `link_b`, and `valid_mask`, whether it holds a weld."""
        access = self._weld_access(envs_idx, state, model)
        first, second = jnp.unstack(access.select(access.part.dynamic_welds.pairs), axis=-1)
        return {"link_a": first, "link_b": second, "valid_mask": first != welds.FREE}
