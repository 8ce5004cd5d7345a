"""A scene as plain host data: enough to build it with no asset file."""

import hashlib
import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pydantic

from ..data import Cells, Colors, Heights, Image, Points, Tets, TexturePoints, Triangles
from ..force_fields import ForceField
from ..materials import Material, Tool
from ..morphs import Morph, Nowhere
from ..options import SceneOptions
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rigid.topology import JointType, Topology
from ..surfaces import Surface
from .mechanisms import (
    Activation,
    Actuator,
    Coupling,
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
from .records import IDENTITY, UNBOUNDED, ZERO, Matrix, Quaternion, Range, Record, Softness, Vector


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Hull(Record):
    """A mesh, scaled so that it spans -1 to 1 on each axis."""

    vertices: Points  # of the convex hull
    volume: float  # of the solid itself
    centroid: Vector
    spread: Matrix  # the mean of r r^T over the solid, about its centroid


class Geom(Record):
    INDICES: ClassVar = {"link": "links"}

    name: str
    type: ShapeType
    link: int
    size: Vector  # as `Shapes.size`
    pos: Vector = ZERO
    quat: Quaternion = IDENTITY
    hull: Hull | None = None
    heights: Heights | None = None  # of a height field: (x, y), from -1 to 1
    density: float = 1000.0  # shares out the link's mass when a geom is resized
    friction: float = 1.0
    torsional_friction: float = 0.0
    rolling_friction: float = 0.0
    restitution: float | None = None
    frictional: bool = True
    condim: Literal[3, 4, 6] = 3  # if it is frictional: 4 adds torsion, and 6 rolling too
    borrows_friction: bool = False
    margin: float = 0.0
    gap: float = 0.0
    adhesion: float = 0.0
    surface_velocity: tuple[float, float, float, float, float, float] = (*ZERO, *ZERO)
    priority: int = 0
    softness: Softness = Softness()
    contype: int = 1  # these two masks apply within the entity
    conaffinity: int = 1
    variant: int = 0

    @property
    def collides(self) -> bool:
        return bool(self.contype or self.conaffinity)


class Paint(Record):
    rgba: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)  # multiplies the texture
    texture: Image | None = None  # (height, width, channels), top row first
    cube: bool = False  # the texture is a cube map: one square, or six below each other
    repeat: tuple[float, float] = (1.0, 1.0)
    repeat_per_metre: bool = False  # rather than across the shape


class Piece(Record):
    """The triangles of a mesh that share a material."""

    vertices: Points
    faces: Triangles
    uv: TexturePoints | None = None  # of each vertex, from the texture's top left corner
    colors: Colors | None = None  # of each vertex, rgba
    paint: Paint | None = None  # from the mesh file


class VisualGeom(Record):
    """A shape that is seen, and has no part in the physics."""

    name: str
    type: ShapeType
    link: int
    size: Vector  # as `Geom.size`, but the scale of a mesh; a plane is unbounded where it is 0
    pos: Vector = ZERO
    quat: Quaternion = IDENTITY
    pieces: tuple[Piece, ...] = ()  # of a mesh
    paint: Paint | None = None  # from the robot file
    group: int = 0  # MJCF's; by custom, groups above 2 are hidden
    variant: int = 0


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
        return _digest(f"{links};{joints}{mount}")


class Particles(Record):
    """A shape filled with particles, in the world."""

    points: Points
    volume: float  # of each
    spacing: float
    n_groups: int = 0  # of muscle
    muscle_direction: Vector = ZERO  # unit

    @property
    def form(self) -> str:
        return _digest(f"particles:{len(self.points)};{self.n_groups}")


def _require_all_points(points: Any, cells: Any) -> None:
    if not np.array_equal(np.unique(cells), np.arange(len(points))):
        raise ValueError("the cells must use every point, and no other")


class Tetrahedra(Record):
    """A shape divided into tetrahedra, in the world. Each has a positive volume."""

    points: Points
    tets: Tets
    n_groups: int = 0  # of muscle
    muscle_direction: Vector = ZERO  # unit

    @pydantic.model_validator(mode="after")
    def _uses_its_points(self) -> Self:
        _require_all_points(self.points, self.tets)
        return self

    @cached_property
    def form(self) -> str:
        return _digest(f"tets:{self.tets.digest};{self.n_groups}")


class Web(Record):
    """The triangles of cloth, or the segments of a rope from end to end, in the world."""

    points: Points
    cells: Cells

    @pydantic.model_validator(mode="after")
    def _uses_its_points(self) -> Self:
        _require_all_points(self.points, self.cells)
        return self

    @cached_property
    def form(self) -> str:
        return _digest(f"web:{self.cells.digest}")


if TYPE_CHECKING:
    Body = Any  # the entity's solver tells which
else:
    Body = RigidBodies | Particles | Tetrahedra | Web


class EntityDescription(Record):
    name: str
    uid: str
    morph: pydantic.SerializeAsAny[Morph]
    material: pydantic.SerializeAsAny[Material]
    body: Body
    file_options: dict[str, dict[str, Any]]  # what its file asks for, by group of options
    surface: pydantic.SerializeAsAny[Surface] | None = None

    @pydantic.field_validator("file_options")
    @classmethod
    def _as_options_hold_them(cls, groups: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        kinds: Any = {group: SceneOptions.model_fields[group].annotation for group in groups}
        checked = {group: kinds[group](**values) for group, values in groups.items()}
        return {g: {name: getattr(checked[g], name) for name in groups[g]} for g in groups}

    @property
    def solver(self) -> str:
        return self.material.solver

    @property
    def form(self) -> str:
        return str(self.body.form)

    @property
    def is_emitter(self) -> bool:
        return isinstance(self.morph, Nowhere)

    @property
    def is_tool(self) -> bool:
        return isinstance(self.material, Tool)


class FieldDescription(Record):
    """A force field. Models and states find its rows by name, as they do an entity's."""

    solver: ClassVar[str] = "fields"

    name: str
    uid: str
    field: pydantic.SerializeAsAny[ForceField]

    @property
    def form(self) -> str:
        return _digest(f"field:{self.field.law};{len(getattr(self.field, 'params', ()))}")


class SceneDescription(Record):
    """The options, entities and force fields of a scene."""

    options: SceneOptions
    entities: tuple[EntityDescription, ...] = ()
    force_fields: tuple[FieldDescription, ...] = ()
