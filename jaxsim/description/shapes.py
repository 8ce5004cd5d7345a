"""The shapes of a rigid link: those that touch, and those that are seen."""

from typing import ClassVar, Literal

from ..data import Colors, Heights, Image, Points, TexturePoints, Triangles
from ..solvers.geometry.shapes import ShapeType
from .records import (
    IDENTITY,
    ZERO,
    Matrix,
    Quaternion,
    Record,
    Softness,
    Vector,
)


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
