"""What acts beside the joints of rigid bodies. See `solvers/rigid/mechanisms.py`."""

import math
from typing import ClassVar, Literal

from .records import IDENTITY, UNBOUNDED, ZERO, Quaternion, Range, Record, Softness, Vector


class Site(Record):
    """A named frame on a link."""

    INDICES: ClassVar = {"link": "links"}

    name: str
    link: int
    pos: Vector = ZERO
    quat: Quaternion = IDENTITY


class FileSensor(Record):
    """One that an MJCF file declares. A frame's link of -1 is the file's world."""

    name: str
    kind: str  # its element's name
    size: int
    frame: Site | None = None  # that it measures
    reference: Site | None = None  # that it measures in
    row: int = 0  # of the coordinate, tendon or actuator that it measures
    numbers: tuple[float, ...] = ()  # a magnetic field; or a touch zone's `ShapeType` and size
    cutoff: float = 0.0


class Tendon(Record):
    name: str
    stiffness: Vector = ZERO
    damping: Vector = ZERO
    slack: Range = (0.0, 0.0)
    is_cable: bool = False
    armature: float = 0.0
    frictionloss: float = 0.0
    friction_softness: Softness = Softness()
    limit: Range = UNBOUNDED
    limit_margin: float = 0.0
    limit_softness: Softness = Softness()
    actuator_force_range: Range = UNBOUNDED

    @property
    def is_limited(self) -> bool:
        return self.limit != UNBOUNDED

    @property
    def has_friction(self) -> bool:
        return self.frictionloss > 0

    @property
    def has_armature(self) -> bool:
        return self.armature > 0


class Strand(Record):
    INDICES: ClassVar = {"tendon": "tendons", "joint": "joints", "geom": "geoms"} | dict.fromkeys(
        ("first", "second", "side"), "sites"
    )

    tendon: int
    weight: float = 1.0
    joint: int = -1
    first: int = -1
    second: int = -1
    geom: int = -1
    side: int = -1
    through: bool = False


class Actuator(Record):
    INDICES: ClassVar = {
        **{name: f"{name}s" for name in ("joint", "tendon", "site", "link", "activation")},
        "reference": "sites",
    }

    name: str
    transmission: Literal[
        "joint", "parent", "tendon", "site", "gimbal", "crank", "adhesion", "none"
    ] = "joint"
    joint: int = -1
    tendon: int = -1
    site: int = -1
    reference: int = -1
    link: int = -1
    gear: tuple[float, float, float, float, float, float] = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    rod: float = 0.0
    gain: Vector = ZERO
    bias: Vector = ZERO
    ctrl_range: Range = UNBOUNDED
    force_range: Range = UNBOUNDED
    start: float = 0.0  # the first control
    activation: int = -1
    early: bool = False
    wraps: bool = False


class Activation(Record):
    INDICES: ClassVar = {"actuator": "actuators"}

    actuator: int
    dynamics: Literal["integrator", "filter", "exact", "muscle", "given"]
    times: Vector = ZERO
    range: Range = UNBOUNDED


class Muscle(Record):
    INDICES: ClassVar = {"actuator": "actuators"}

    actuator: int
    tendon_length: float
    optimal_length: float
    active_force: float
    passive_force: float
    shortest: float
    longest: float
    top_speed: float
    stretched_force: float


class Motor(Record):
    INDICES: ClassVar = {"actuator": "actuators", "inputs": "actuators", "states": "activations"}

    actuator: int
    inputs: tuple[int, int, int, int]
    states: tuple[int, int, int, int, int]
    kp: float
    ki: float
    kd: float
    slew_rate: float
    windup: float
    voltage_limit: float = math.inf
    resistance: float = 1.0
    constant: float = 1.0
    electrical_time: float = 0.0
    current_rate: float = math.inf
    thermal_resistance: float = 0.0
    heat_capacity: float = 0.0
    temperature_coefficient: float = 0.0
    ambient: float = 0.0
    cogging: Vector = ZERO
    bristles: tuple[float, float] = (0.0, 0.0)
    friction: Vector = ZERO


class Gimbal(Record):
    INDICES: ClassVar = {"actuator": "actuators"}

    actuator: int
    by_quaternion: bool


class Coupling(Record):
    INDICES: ClassVar = {"follower": "joints", "leader": "joints"}

    follower: int
    leader: int  # -1 for none
    coefficients: tuple[float, float, float, float, float]
    softness: Softness
    name: str = ""
    active: bool = True


class TendonCoupling(Coupling):
    INDICES: ClassVar = {"follower": "tendons", "leader": "tendons"}


class Weld(Record):
    """Holds a frame on one link to a frame on another, which closes a loop."""

    INDICES: ClassVar = {"first": "links", "second": "links"}

    name: str
    first: int
    second: int  # -1 for the world
    first_pos: Vector = ZERO
    first_quat: Quaternion = IDENTITY
    second_pos: Vector = ZERO
    second_quat: Quaternion = IDENTITY
    torque_scale: float = 1.0  # metres of error for a radian; 0 leaves rotation free
    active: bool = True
    softness: Softness = Softness()


class Foil(Record):
    INDICES: ClassVar = {"link": "links"}

    link: int
    pos: Vector
    quat: Quaternion
    radii: Vector
    drag: Vector
    lift: tuple[float, float]
    added_mass: Vector
    added_inertia: Vector


class Keyframe(Record):
    """A named state of one entity, in the entity's frame."""

    name: str
    qpos: tuple[float, ...]
    qvel: tuple[float, ...]
    ctrl: tuple[float, ...]
    activation: tuple[float, ...]
    mocap: tuple[tuple[int, Vector, Quaternion], ...]  # a root link, and its pose
