"""Placing one of the trees of an entity that has several, such as a mocap body."""

from typing import Any

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.rigid import queries
from .access import Access
from .entity import Part
from .query import bound
from .rigid_pose import refuse_zero_quaternions


class RootLink(Part):
    """A link that hangs on no other can be put anywhere. Both setters need the model."""

    kind = "links"

    def _root_row(self, access: Access) -> int:
        row = self._row(access)
        if getattr(access.model, access.solver).topology.link_parent[row] >= 0:
            parent = self.desc.parent
            above = f"link {self.entity.links[parent].name!r}" if parent >= 0 else "another entity"
            raise SceneError(
                f"Link {self.name!r} hangs on {above}, so its joints place it. Use set_qpos or "
                "inverse_kinematics."
            )
        return row

    def set_pos(
        self,
        pos: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Move it, and all that hangs on it."""
        access = self._access(envs_idx, state, model)
        move = bound(queries.move_root, self._root_row(access))
        return access.commit(access.compute(move, access.value(pos, (3,), "pos")))

    def set_quat(
        self,
        quat: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Turn it about its origin."""
        access = self._access(envs_idx, state, model)
        value = access.value(quat, (4,), "quat")
        refuse_zero_quaternions(access, value)
        return access.commit(
            access.compute(bound(queries.turn_root, self._root_row(access)), value)
        )
