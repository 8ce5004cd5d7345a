"""A handle on a sensor. Its accessors follow the rule in `access.py`."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..description import SensorDescription
from ..errors import SceneError
from ..sensors import DepthCamera, IMUReading, RayReading, SensorOptions, TactileReading
from ..sim.model import Model
from ..sim.prepared import prepare
from ..sim.sensors import readings
from ..sim.state import SimState, check_pair
from ..solvers.core import safe
from ..solvers.core.vector import Pose, Vec3
from .access import Access
from .member import Member, checked_seed


def _sensor_of(scene: Any, name: str) -> Any:
    return scene.get_sensor(name)


def _ray_reading(own: Any, beams: Array, distances: Array, pos: Array, quat: Array) -> RayReading:
    beams = beams.reshape(*[1] * (distances.ndim - 2), *distances.shape[-2:], 6)
    points = Vec3.of(beams[..., :3]) + Vec3.of(beams[..., 3:]) * distances
    if own.return_world_frame:
        points = Pose.of(pos[..., None, None, :], quat[..., None, None, :]).apply(points)
    if own.no_hit_value is not None:
        distances = jnp.where(distances < own.max_range, distances, own.no_hit_value)
    return RayReading(points.array(), distances)


def read_all(sensors: Sequence["Sensor"], exact: bool, *given: Any) -> list[Any]:
    """In one call, so that they share their work. `given` is `envs_idx`, `state` and `model`."""
    accesses = [sensor._access(*given) for sensor in sensors]
    model, state = accesses[0].model, accesses[0].state
    check_pair(model, state)
    rows = tuple(access.row("sensors", 0) for access in accesses)
    found = readings.read(rows, exact, prepare(model), state)
    return [s._shaped(access, access.select(x)) for s, access, x in zip(sensors, accesses, found)]


class Sensor(Member[SensorDescription]):
    """Its bias, its seed and its past are state. Its noise and its offsets are parameters."""

    def __repr__(self) -> str:
        return f"<{type(self.options).__name__} sensor {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _sensor_of, (self._world.scene, self.name)

    @property
    def options(self) -> SensorOptions:
        return self.desc.options

    def _shaped(self, access: Access, channels: Array) -> Any:
        parameters: Any = access.model.sensors
        own: Any = self.options
        spec, lead = parameters.structure.specs[access.row("sensors", 0)], channels.shape[:-1]
        fields = {
            name: channels[..., rows].reshape(lead + shape) for name, rows, shape in spec.places()
        }
        first = next(iter(fields.values()))
        match spec.kind:
            case "imu":
                return IMUReading(**fields)
            case "tactile":
                return TactileReading(**fields)
            case "contact":
                return first > own.threshold
            case "contact_force":
                limited = safe.clip(first, -own.max_force, own.max_force)
                return jnp.where(jnp.abs(first) < own.min_force, 0.0, limited)
            case "rays":
                beams = parameters.beams.reshape(-1, *parameters.beams.shape[-2:])[0]
                return _ray_reading(own, beams[spec.beams.start : spec.beams.stop], **fields)
        return fields if spec.kind == "file" else first

    def read(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Any:
        """Its reading, with its flaws, delay and history. Needs the model."""
        return read_all([self], False, envs_idx, state, model)[0]

    def read_ground_truth(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Any:
        """What it measures now, with no noise, bias, rounding, delay or history."""
        return read_all([self], True, envs_idx, state, model)[0]

    def read_image(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """(height, width): a `DepthCamera`'s depths along its axis."""
        if not isinstance(own := self.options, DepthCamera):
            raise SceneError(f"{self!r} takes no image. Use read(), or add a DepthCamera.")
        found = self.read(envs_idx, state=state, model=model).distances
        ahead = np.broadcast_to(own.pattern.rays()[1][..., 0].astype(found.dtype), found.shape)
        missed = own.max_range if own.no_hit_value is None else own.no_hit_value
        return jnp.where(found == missed, found, found * ahead)

    def get_bias(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """(channels,) with its drift so far: one for each number that it measures, in order."""
        access = self._access(envs_idx, state, model)
        return access.select(access.part.bias, self._channels(access))

    def _channels(self, access: Access) -> Any:
        """Those that have flaws."""
        rows: Any = access.rows("channels")
        kind = self.options.KIND
        return (
            rows[:-7] if kind == "rays" else rows[len(rows) // 4 :] if kind == "tactile" else rows
        )

    def set_bias(
        self,
        bias: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        value = access.value(bias, (len(rows := self._channels(access)),), "bias", scalar=True)
        return access.commit(access.part.replace(bias=access.assigned("bias", rows, value)))

    def set_noise(
        self,
        noise: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """The standard deviation: one number, or one for each channel. It changes the model."""
        access = self._access(envs_idx, state, model)
        rows = self._channels(access)
        value = access.parameter_value(noise, (len(rows),), "noise", sign="non-negative")
        return access.set_parameter("noise", rows, value, 1)

    def set_seed(
        self,
        seed: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """For other noise than a reset would repeat. Environments differ even with one seed."""
        access = self._access(envs_idx, state, model)
        value = access.value(checked_seed(seed), (), "seed", dtype=np.uint32)
        key = access.part.key.at[..., access.row("sensors", 0), 0].set(value)
        return access.commit(access.part.replace(key=key))
