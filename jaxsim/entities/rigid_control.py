"""Driving a rigid entity. A control stays in the state until it is changed."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.contacts import actuator_forces
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.rigid import queries
from ..solvers.rigid.state import ControlMode
from .access import Access, Rows, shape_of
from .entity import Entity


def _control(access: Access, mode: ControlMode, target: Any, dofs_idx_local: Any) -> Any:
    rows = access.rows("dofs", dofs_idx_local)
    value = access.value(target, shape_of(rows), mode.name.lower(), scalar=True, finite=False)
    return access.commit(
        access.part.replace(
            dofs_target=access.assigned("dofs_target", rows, value),
            dofs_mode=access.assigned("dofs_mode", rows, np.int32(mode)),
        )
    )


class RigidControl(Entity):
    """Each degree of freedom has one controller, whose force is kept within its force range."""

    def control_dofs_force(
        self,
        force: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Apply joint forces or torques."""
        access = self._access(envs_idx, state, model)
        return _control(access, ControlMode.FORCE, force, dofs_idx_local)

    def control_dofs_velocity(
        self,
        velocity: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Apply kv (velocity - qvel)."""
        access = self._access(envs_idx, state, model)
        return _control(access, ControlMode.VELOCITY, velocity, dofs_idx_local)

    def control_dofs_position(
        self,
        position: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Apply kp (position - q) - kv qvel, with q as `get_dofs_position` gives it."""
        access = self._access(envs_idx, state, model)
        return _control(access, ControlMode.POSITION, position, dofs_idx_local)

    def get_dofs_control_force(
        self,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """The force that the controllers ask for at this position and velocity. Needs the model."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("dofs", dofs_idx_local)
        return access.select(access.compute(queries.control_force), rows)

    def control_actuators(
        self,
        ctrl: Any,
        actuators_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set the inputs of an MJCF file's own actuators. They add to the controllers."""
        access = self._access(envs_idx, state, model)
        if not self.desc.body.actuators:
            raise SceneError(f"Entity {self.name!r} has no actuators. Use control_dofs_force.")
        rows = access.rows("actuators", actuators_idx_local)
        value = access.value(ctrl, shape_of(rows), "ctrl", scalar=True, finite=False)
        return access.commit(access.part.replace(ctrl=access.assigned("ctrl", rows, value)))

    def get_actuators_ctrl_range(
        self,
        actuators_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> tuple[Array, Array]:
        """The lower and upper bounds to which inputs are clamped; infinite for none."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("actuators", actuators_idx_local)
        bounds = access.parameter("actuators.ctrl_range", rows)
        return bounds[..., 0], bounds[..., 1]

    def get_actuators_force(
        self,
        actuators_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """What each actuator exerts at this state, before its gear. Needs the model."""
        access = self._access(envs_idx, state, model)
        if not self.desc.body.actuators:
            raise SceneError(f"Entity {self.name!r} has no actuators. Use get_dofs_control_force.")
        rows = access.rows("actuators", actuators_idx_local)
        return access.select(actuator_forces(access.model, access.state), rows)

    def _rated_rows(self, access: Access, dofs_idx_local: Any) -> Rows:
        if access.model.rigid is None or access.model.rigid.dofs.rated_speed is None:
            raise SceneError(
                "No joint of the scene has a velocity limit, so its solver has none to set. "
                "Give a joint <limit velocity=> in its URDF file."
            )
        return access.rows("dofs", dofs_idx_local)

    def get_dofs_velocity_limit(
        self,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """The speed beyond which each controller stops driving its joint; infinite for none."""
        access = self._access(envs_idx, state, model)
        if access.model.rigid is not None and access.model.rigid.dofs.rated_speed is None:
            own = access.parameter("dofs.damping", access.rows("dofs", dofs_idx_local))
            return jnp.full_like(own, jnp.inf)
        return access.parameter("dofs.rated_speed", self._rated_rows(access, dofs_idx_local))

    def set_dofs_velocity_limit(
        self,
        limit: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Change the file's limits. Infinity lifts one."""
        access = self._access(envs_idx, state, model)
        rows = self._rated_rows(access, dofs_idx_local)
        value = access.parameter_value(
            limit, shape_of(rows), "limit", sign="non-negative", unbounded=True
        )
        return access.set_parameter("dofs.rated_speed", rows, value, 1)
