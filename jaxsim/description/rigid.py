"""Links and joints, and the rigid entity that they make up."""

import math
from functools import cached_property
from typing import ClassVar, Literal

from ..solvers.rigid.topology import JointType, Topology
from .mechanisms import (
    Activation,
    Actuator,
    Coupling,
    FileSensor,
    Foil,
    Gimbal,
    Keyframe,
    Motor,
    Muscle,
    Site,
    Strand,
    Tendon,
    TendonCoupling,
    Weld,
)
from .records import (
    IDENTITY,
    UNBOUNDED,
    ZERO,
    Matrix,
    Quaternion,
    Range,
    Record,
    Softness,
    Vector,
    digest,
)
from .shapes import Geom, VisualGeom


class Link(Record):
    INDICES: ClassVar = {"parent": "links"}

    name: str
    parent: int  # -1 for the world
    pos: Vector = ZERO
    quat: Quaternion = IDENTITY
    mass: float = 0.0
    com: Vector = ZERO
    inertia: Matrix = (ZERO, ZERO, ZERO)
    point_mass: bool = False
    gravcomp: float = 0.0
    principal_axes: Quaternion | None = None  # of `inertia`, if the file chooses them


class Drive(Record):
    """How a joint's controller starts: force = kp (target - q) - kv v, or kv (target - v)."""

    mode: Literal["position", "velocity"]
    target: float = 0.0
    kp: float = 0.0
    kv: float = 0.0


class Joint(Record):
    INDICES: ClassVar = {"link": "links"}

    name: str
    type: JointType
    link: int
    anchor: Vector = ZERO
    axis: Vector = (0.0, 0.0, 1.0)
    reference: float = 0.0  # of a hinge or slide: its position when the link is at its offset
    spring_reference: float = 0.0
    start: float = 0.0
    armature: float = 0.0
    damping: float = 0.0
    stiffness: float = 0.0
    stiffness_powers: tuple[float, float] = (0.0, 0.0)
    damping_powers: tuple[float, float] = (0.0, 0.0)
    frictionloss: float = 0.0
    friction_softness: Softness = Softness()
    limit: Range = UNBOUNDED
    limit_margin: float = 0.0
    limit_softness: Softness = Softness()
    force_range: Range = UNBOUNDED
    actuator_force_range: Range = UNBOUNDED
    self_lifting: bool = False  # its actuators supply its `gravcomp`, within that range
    rated_speed: float = math.inf
    drive: Drive | None = None  # of a hinge or slide


class Remark(Record):
    """What a reader did with a file, other than take it as written."""

    kind: Literal["repaired", "ignored"]
    text: str


class ContactPair(Record):
    """Two geoms that collide whatever their masks say, with parameters of their own."""

    first: int
    second: int
    condim: Literal[1, 3, 4, 6]
    friction: tuple[float, float, float, float, float]  # sliding twice, torsion, rolling twice
    margin: float
    gap: float
    softness: Softness
    adhesion: float = 0.0
    friction_solref: tuple[float, float] = (0.0, 0.0)


class Variant(Record):
    """One of the bodies that an entity may be, in place of its one link."""

    link: Link
    pos: Vector
    quat: Quaternion


class Mount(Record):
    """The link of another entity that a base is attached to, and the entity's frame in it."""

    entity: str
    link: str
    pos: Vector
    quat: Quaternion


class RigidBodies(Record):
    """The links of one entity, in its own frame. Indices count within the entity."""

    ROWS: ClassVar = (
        *("links", "joints", "geoms", "actuators", "couplings", "sites", "tendons", "strands"),
        *("activations", "muscles", "motors", "gimbals", "tendon_couplings", "welds", "foils"),
    )

    links: tuple[Link, ...]
    joints: tuple[Joint, ...] = ()
    geoms: tuple[Geom, ...] = ()
    vgeoms: tuple[VisualGeom, ...] = ()
    actuators: tuple[Actuator, ...] = ()
    couplings: tuple[Coupling, ...] = ()
    sites: tuple[Site, ...] = ()
    tendons: tuple[Tendon, ...] = ()
    strands: tuple[Strand, ...] = ()
    activations: tuple[Activation, ...] = ()
    muscles: tuple[Muscle, ...] = ()
    motors: tuple[Motor, ...] = ()
    gimbals: tuple[Gimbal, ...] = ()
    tendon_couplings: tuple[TendonCoupling, ...] = ()
    welds: tuple[Weld, ...] = ()
    foils: tuple[Foil, ...] = ()
    sensors: tuple[FileSensor, ...] = ()
    keyframes: tuple[Keyframe, ...] = ()
    contact_pairs: tuple[ContactPair, ...] = ()
    remarks: tuple[Remark, ...] = ()
    variants: tuple[Variant, ...] = ()  # the first is the body as it stands
    excludes: tuple[tuple[int, int], ...] = ()  # links that never collide
    fixed_parents_collide: bool = False  # with their jointed children; MuJoCo's do
    parents_collide: bool = False  # all of them
    base: int = 0  # the link whose pose is the entity's
    pos: Vector = ZERO  # of the entity's frame in the world
    quat: Quaternion = IDENTITY
    mount: Mount | None = None  # the offset of the base is then from that link

    @property
    def mounted_links(self) -> list[int]:
        """The roots that are held in the world."""
        return [i for i in self.topology.mounted_links if self.mount is None or i != self.base]

    @cached_property
    def topology(self) -> Topology:
        return Topology(
            tuple(link.parent for link in self.links),
            tuple(joint.link for joint in self.joints),
            tuple(joint.type for joint in self.joints),
        )

    @cached_property
    def form(self) -> str:
        """A digest of the structure of its state. Saved states hold it, so it must not change."""
        links = ",".join(str(link.parent) for link in self.links)
        joints = ",".join(f"{joint.type.name.lower()}@{joint.link}" for joint in self.joints)
        mount = f";{self.mount.entity}/{self.mount.link}" if self.mount else ""
        return digest(f"{links};{joints}{mount}")
