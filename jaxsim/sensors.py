"""What `Scene.add_sensor` takes, and the patterns of rays.

A sensor's frame is its link's, moved by its offsets. Ray patterns look along x, with z up.
"""

import math
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from .validation import (
    Count,
    Direction,
    Finite,
    Frozen,
    Indices,
    NonNegative,
    Positive,
    Seed,
    Sides,
    Vector,
    length,
    plain,
)

__all__ = [
    "IMU",
    "Contact",
    "ContactForce",
    "DepthCamera",
    "DepthCameraPattern",
    "DistanceProbe",
    "FromFile",
    "GridPattern",
    "IMUReading",
    "JointTorque",
    "Lidar",
    "RayReading",
    "Raycaster",
    "SphericalPattern",
    "SurfaceDistanceProbe",
    "TactileGrid",
    "TactileReading",
]

_Whole = Annotated[int, Field(ge=0), BeforeValidator(plain)]
_Spread = Annotated[NonNegative | tuple[NonNegative, ...], BeforeValidator(plain)]
_Shift = Annotated[Finite | tuple[Finite, ...], BeforeValidator(plain)]
_Counts = Annotated[tuple[Count, Count], length(2)]
_Span = Annotated[NonNegative | tuple[Finite, Finite], BeforeValidator(plain)]

FLAWS = ("noise", "bias", "random_walk", "resolution")


class IMUReading(NamedTuple):
    """In the sensor's frame."""

    lin_acc: Any  # m/s^2, less gravity: at rest it points up
    ang_vel: Any  # rad/s
    mag: Any


class RayReading(NamedTuple):
    """With the pattern's shape. A ray that hits nothing has a point at its `max_range`."""

    points: Any
    distances: Any


class TactileReading(NamedTuple):
    depth: Any  # (x, y) by which the skin is pressed in, m
    force: Any  # (x, y, 3) in the sensor's frame, N


class SensorOptions(Frozen):
    """The base of all sensors.

    Attributes:
        entity_idx: The entity that it is on, unless `add_sensor` is given that or a link.
        link_idx_local: The link, in that entity. None is its base.
        delay: By which readings are late, in seconds: a whole number of steps.
        history_length: If above 0, a reading has an axis of this many, the newest first.
        seed: Of its noise and drift. None takes one from its name.
    """

    KIND: ClassVar[str]

    entity_idx: _Whole | None = None
    link_idx_local: _Whole | None = None
    delay: NonNegative = 0.0
    history_length: _Whole = 0
    seed: Seed | None = None


class _Framed(SensorOptions):
    pos_offset: Vector = (0.0, 0.0, 0.0)
    euler_offset: Vector = (0.0, 0.0, 0.0)


class _Flawed(SensorOptions):
    """Each is one number, or one for each place along the reading's last axis.

    Attributes:
        noise: The standard deviation of white noise.
        bias: Added to each reading.
        random_walk: The standard deviation by which the bias drifts in a second.
        resolution: Readings are multiples of this, unless it is 0.
    """

    noise: _Spread = 0.0
    bias: _Shift = 0.0
    random_walk: _Spread = 0.0
    resolution: _Spread = 0.0


class IMU(_Framed):
    """An accelerometer, a gyroscope and a magnetometer, each with flaws of its own.

    The acceleration is that of the last step. Before the first, the joints have none.
    """

    KIND = "imu"

    magnetic_field: Vector = (0.0, 0.0, 0.5)
    acc_noise: _Spread = 0.0
    acc_bias: _Shift = 0.0
    acc_random_walk: _Spread = 0.0
    acc_resolution: _Spread = 0.0
    gyro_noise: _Spread = 0.0
    gyro_bias: _Shift = 0.0
    gyro_random_walk: _Spread = 0.0
    gyro_resolution: _Spread = 0.0
    mag_noise: _Spread = 0.0
    mag_bias: _Shift = 0.0
    mag_random_walk: _Spread = 0.0
    mag_resolution: _Spread = 0.0


class Contact(_Flawed):
    """Whether the contact forces on a link add up, by size, to more than `threshold` newtons."""

    KIND = "contact"

    threshold: NonNegative = 0.0


class ContactForce(_Flawed):
    """The net contact force on a link, in the link's axes turned by `euler_offset`.

    Attributes:
        min_force: A smaller component reads as 0.
        max_force: A larger one reads as this.
    """

    KIND = "contact_force"

    euler_offset: Vector = (0.0, 0.0, 0.0)
    min_force: NonNegative = 0.0
    max_force: Annotated[float, Field(gt=0)] = math.inf


class JointTorque(_Flawed):
    """What the controllers and actuators exert at some degrees of freedom.

    By default, those are all of its entity's, or on a link, those of the link's own joints.
    """

    KIND = "joint_torque"

    dofs_idx_local: Annotated[Indices, Field(min_length=1)] | None = None


class SurfaceDistanceProbe(_Framed, _Flawed):
    """The distance from some points to the nearest rigid shape, which is negative within it.

    Attributes:
        probe_local_pos: The points, in the sensor's frame.
        probe_radius: A larger distance reads as this.
        track_link_idx: The links whose shapes count, by `link.idx`. None is all of other entities.
    """

    KIND = "distance"

    probe_local_pos: Annotated[tuple[Vector, ...], Field(min_length=1), BeforeValidator(plain)] = (
        (0.0, 0.0, 0.0),
    )
    probe_radius: Positive = 0.5
    track_link_idx: Annotated[Indices, Field(min_length=1)] | None = None


DistanceProbe = SurfaceDistanceProbe


class TactileGrid(_Framed, _Flawed):
    """A pad in the sensor's xy plane, facing z, under a skin that has no part in the physics.

    The contact forces on the pad are shared among its cells as the skin is pressed in. A face that
    overhangs the pad rests on it with its whole force. The flaws are those of the forces.

    Attributes:
        size: Along x and y, in metres.
        shape: How many cells it has along each.
        thickness: Of the skin.
    """

    KIND = "tactile"

    size: Sides = (0.02, 0.02)
    shape: _Counts = (8, 8)
    thickness: Positive = 0.002


class Pattern(Frozen):
    """The base of the patterns of rays."""

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """Their origins and unit directions, each (rows, columns, 3)."""
        raise NotImplementedError("use GridPattern, SphericalPattern or DepthCameraPattern")


class GridPattern(Pattern):
    """Parallel rays from a grid in the xy plane, `resolution` metres apart. It is (x, y)."""

    resolution: Positive = 0.1
    size: Annotated[tuple[NonNegative, NonNegative], length(2)] = (2.0, 2.0)
    direction: Direction = (0.0, 0.0, -1.0)

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        counts = (int(side / self.resolution + 1e-6) + 1 for side in self.size)
        x, y = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in counts), indexing="ij")
        origins = np.stack([x, y, 0 * x], axis=-1) * self.resolution
        return origins, 0 * origins + np.divide(self.direction, np.linalg.norm(self.direction))


class SphericalPattern(Pattern):
    """Rays from one point. It is (azimuth, elevation), both rising.

    Attributes:
        fov: For each, in degrees: its whole width about x, or its least and greatest angle.
        n_points: How many rays span each.
    """

    fov: tuple[_Span, _Span] = (360.0, 60.0)
    n_points: _Counts = (128, 64)

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        angles = []
        for own, n in zip(self.fov, self.n_points):
            low, high = np.radians(own if isinstance(own, tuple) else (-own / 2, own / 2))
            spread = np.linspace(low, high, n, endpoint=bool(high - low < 2 * np.pi - 1e-9))
            angles.append(spread if n > 1 else np.array([(low + high) / 2]))
        around, up = np.meshgrid(*angles, indexing="ij")
        ways = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
        return 0 * ways, ways


class DepthCameraPattern(Pattern):
    """A pinhole's rays. It is (height, width), with the top row first.

    Attributes:
        res: Width and height in pixels.
        fov_horizontal: In degrees.
        fov_vertical: None makes the pixels square.
    """

    res: _Counts = (128, 96)
    fov_horizontal: Annotated[float, Field(gt=0, lt=180)] = 90.0
    fov_vertical: Annotated[float, Field(gt=0, lt=180)] | None = None

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        wide = np.tan(np.radians(self.fov_horizontal) / 2)
        high = wide * self.res[1] / self.res[0]
        high = np.tan(np.radians(self.fov_vertical) / 2) if self.fov_vertical else high
        y, z = np.meshgrid(
            *(h * (n - 1 - 2 * np.arange(n)) / n for h, n in zip((wide, high), self.res))
        )
        ways = np.stack([1 + 0 * y, y, z], axis=-1)
        return 0 * ways, ways / np.linalg.norm(ways, axis=-1, keepdims=True)


class Raycaster(_Framed, _Flawed):
    """Distances along rays to all that collides, soft bodies too, but for its own link's shapes.

    Attributes:
        min_range: What is nearer is not seen.
        no_hit_value: The distance of a ray that hits nothing. None is `max_range`.
        return_world_frame: Whether points are in the world, and not in the sensor's frame.
    """

    KIND = "rays"

    pattern: InstanceOf[Pattern] = SphericalPattern()
    min_range: NonNegative = 0.0
    max_range: Annotated[Positive, Field(le=1e6)] = 20.0
    no_hit_value: float | None = None
    return_world_frame: bool = False

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.min_range >= self.max_range:
            raise ValueError("min_range must be less than max_range")
        return self


Lidar = Raycaster


class DepthCamera(Raycaster):
    """Its `read_image` gives depths along its axis."""

    pattern: InstanceOf[DepthCameraPattern] = DepthCameraPattern()


class FromFile(_Flawed):
    """The sensors that an entity's MJCF file declares. A reading is a dict of them by name.

    Attributes:
        names: Those to read. None is all.
    """

    KIND = "file"

    names: (
        Annotated[tuple[str, ...], BeforeValidator(lambda x: (x,) if isinstance(x, str) else x)]
        | None
    ) = None
