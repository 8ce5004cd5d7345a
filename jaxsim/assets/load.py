"""From a morph and a material to the description of an entity."""

from typing import Any

import numpy as np

from .. import morphs
from ..description import EntityDescription, Geom, Joint, Link, RigidBodies, VisualGeom
from ..errors import SceneError
from ..materials import Kinematic, Material, Rigid, Tool
from ..materials.base import Soft
from ..options import SceneOptions
from ..solvers.geometry import mass
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rigid import tools
from ..solvers.rigid.topology import JointType
from .placing import existing, orientation
from .terrain import terrain_look, terrain_shape
from .usd import Part, read_usd

_Read = tuple[RigidBodies, dict[str, dict[str, Any]]]  # and the options that a file asks for
_OF_CONTACT = ("contype", "conaffinity", "decompose", "concavity", "hull_error")


def describe(
    name: str, uid: str, morph: morphs.Morph, material: Material | None, scene: SceneOptions
) -> EntityDescription:
    """Read whatever `morph` names, and place it in the world."""
    if isinstance(morph, morphs.USD):
        _, body, asked = _stage(morph, material, apart=False)[0]
        return _placed(name, uid, morph, material, body, asked)
    if isinstance(material, Soft) and hasattr(material, "solver"):
        from .deformable import deformable_body

        filled = deformable_body(name, morph, material, scene)
        return EntityDescription(
            name=name, uid=uid, morph=morph, material=material, body=filled, file_options={}
        )
    if not isinstance(material, Rigid | Tool | Kinematic | None):
        raise SceneError(
            f"material must be one of js.materials, such as Rigid(); got {material!r}."
        )
    if isinstance(morph, morphs.Sheet | morphs.Line | morphs.Nowhere):
        raise SceneError(
            f"A {type(morph).__name__} cannot be rigid. Give a Sheet the material PBD.Cloth, a "
            "Line PBD.Rope, and an emitter one of particles."
        )
    _require_undivided(morph)
    options: dict[str, dict[str, Any]] = {}
    if isinstance(material, Tool):
        body = _tool(name, morph, material)
    elif isinstance(material, Kinematic):
        body = _ghost(_read(name, _untouchable(morph), 0.0, dynamics=False)[0], morph)
    else:
        body, options = _rigid(name, morph, material)
    return _placed(name, uid, morph, material, body, options)


def describe_stage(morph: morphs.USD, material: Material | None) -> list[EntityDescription]:
    """One for each mechanism, and one for the scenery. Their names may repeat, and have no uid."""
    parts = _stage(morph, material, apart=True)
    return [_placed(name, "", morph, material, body, options) for name, body, options in parts]


def _require_undivided(morph: morphs.Morph) -> None:
    if morph.resolution is not None:
        raise SceneError("resolution= divides a shape for FEM or PBD. Leave it out of a rigid one.")


def _placed(
    name: str,
    uid: str,
    morph: morphs.Morph,
    material: Material | None,
    body: RigidBodies,
    options: dict[str, dict[str, Any]],
) -> EntityDescription:
    return EntityDescription(
        name=name,
        uid=uid,
        morph=morph,
        material=material or Rigid(),
        body=body.replace(pos=morph.pos, quat=orientation(morph)),
        file_options=options,
    )


def _read(name: str, morph: morphs.Morph, density: float, *, dynamics: bool = True) -> _Read:
    # The readers are imported here to keep MuJoCo, lxml and trimesh out of `import jaxsim`.
    if isinstance(morph, morphs.MJCF):
        from .mjcf import read_mjcf

        return read_mjcf(existing(morph.file), morph, dynamics=dynamics)
    if isinstance(morph, morphs.URDF):
        from .urdf import read_urdf

        return read_urdf(existing(morph.file), morph, dynamics=dynamics), {}
    return _single_shape(name, morph, density), {}


def _stage(morph: morphs.USD, material: Material | None, *, apart: bool) -> list[Part]:
    if not isinstance(material, Rigid | Kinematic | None):
        raise SceneError(
            f"A USD stage takes the material Rigid() or Kinematic(), but got {material!r}. For "
            "any other, use a primitive or a Mesh."
        )
    _require_undivided(morph)
    path = existing(morph.file)
    if isinstance(material, Kinematic):
        parts = read_usd(path, _untouchable(morph), dynamics=False, apart=apart)
        return [part._replace(body=_ghost(part.body, morph)) for part in parts]
    density = material.rho if material and "rho" in material.model_fields_set else None
    parts = read_usd(path, morph, density, apart=apart)
    return [part._replace(body=_with_material(part.body, morph, material)) for part in parts]


def _rigid(name: str, morph: morphs.Morph, material: Rigid | None) -> _Read:
    stuff = material or Rigid()
    if isinstance(morph, morphs.URDF | morphs.MJCF) and "rho" in stuff.model_fields_set:
        raise SceneError(f"{morph.file} gives its own masses. Leave out rho, and use set_mass.")
    body, options = _read(name, morph, stuff.rho)
    return _with_material(body, morph, material), options


def _with_material(body: RigidBodies, morph: morphs.Morph, material: Rigid | None) -> Any:
    stuff = material or Rigid()
    changes: dict[str, Any] = {} if morph.collision else {"contype": 0, "conaffinity": 0}
    if "friction" in stuff.model_fields_set:
        changes.update(friction=stuff.friction, frictional=True)
        pairs = [
            pair.replace(
                friction=(stuff.friction,) * 2 + pair.friction[2:], condim=max(pair.condim, 3)
            )
            for pair in body.contact_pairs
        ]
        body = body.replace(contact_pairs=pairs)
    elif material is None and isinstance(morph, morphs.Plane | morphs.Terrain):
        changes.update(friction=0.0, borrows_friction=True)
    return body.replace(geoms=[_with_surface(g, stuff, changes) for g in body.geoms])


def _tool(name: str, morph: morphs.Morph, material: Tool) -> RigidBodies:
    """A free link with no mass for anything to pull on, and an armature that nothing can move."""
    kind = type(morph).__name__
    if isinstance(morph, morphs.URDF | morphs.MJCF):
        raise SceneError(
            f"A Tool is one body, so it cannot be read from {kind}. Use a primitive or a Mesh. To "
            "drive a robot, give it the material Rigid() and call control_dofs_position."
        )
    if isinstance(morph, morphs.Plane | morphs.Terrain):
        raise SceneError(f"A {kind} is fixed, so it cannot be a Tool. Use a Box or a Mesh.")
    if morph.fixed:
        raise SceneError(
            "A Tool cannot be fixed. Leave out fixed=True: it stays still until it gets a velocity."
        )
    body, _ = _rigid(name, morph, Rigid(friction=material.friction))
    return body.replace(
        links=[Link(name=name, parent=-1)],
        joints=[body.joints[0].replace(armature=tools.ARMATURE)],
        geoms=[geom.replace(density=0.0) for geom in body.geoms],
    )


def _untouchable(morph: morphs.Morph) -> Any:
    fields = type(morph).model_fields
    idle = [k for k in _OF_CONTACT if k in fields and getattr(morph, k) != fields[k].default]
    idle += ["collision"] * (morph.collision and "collision" in morph.model_fields_set)
    if idle:
        raise SceneError(
            f"A Kinematic entity touches nothing, so {idle[0]}= has no effect. Leave it out, or "
            "use the material Rigid() or Tool()."
        )
    return morph.replace(collision=False)


def _ghost(body: RigidBodies, morph: morphs.Morph) -> RigidBodies:
    """Links, joints and visual shapes. The ground of a file is left to the real scene."""
    has_scenery = isinstance(morph, morphs.MJCF | morphs.USD)
    return RigidBodies(
        links=[Link(name=x.name, parent=x.parent, pos=x.pos, quat=x.quat) for x in body.links],
        joints=body.joints,
        vgeoms=[look for look in body.vgeoms if not (has_scenery and look.type.is_ground)],
        remarks=body.remarks,
        base=body.base,
    )


def _with_surface(geom: Geom, stuff: Rigid, changes: dict[str, Any]) -> Geom:
    """What the material states replaces what a file does."""
    condims = {"restitution": 3, "torsional_friction": 4, "rolling_friction": 6}
    given = [name for name in condims if name in stuff.model_fields_set]
    changes = changes | {name: getattr(stuff, name) for name in given}
    if (condim := max(map(condims.__getitem__, given), default=3)) > 3:
        changes.update(frictional=True, condim=max(condim, geom.condim))
    return geom.replace(**changes) if changes else geom


def _shape(morph: morphs.Morph) -> dict[str, Any]:
    match morph:
        case morphs.Plane():
            return {"type": ShapeType.PLANE, "size": (0, 0, 0)}
        case morphs.Sphere(radius=r):
            return {"type": ShapeType.SPHERE, "size": (r, r, r)}
        case morphs.Capsule(radius=r, height=h):
            return {"type": ShapeType.CAPSULE, "size": (r, r, h / 2)}
        case morphs.Cylinder(radius=r, height=h):
            return {"type": ShapeType.CYLINDER, "size": (r, r, h / 2)}
        case morphs.Box(size=size):
            return {"type": ShapeType.BOX, "size": np.array(size) / 2}
        case morphs.Ellipsoid(size=size):
            return {"type": ShapeType.ELLIPSOID, "size": np.array(size) / 2}
        case morphs.Terrain():
            return terrain_shape(morph)
    raise SceneError(f"{morph!r} has no shape. Use one of js.morphs, such as Sphere().")


def _single_shape(name: str, morph: morphs.Morph, density: float) -> RigidBodies:
    if isinstance(morph, morphs.Mesh):
        from .hulls import is_flat
        from .mesh import read_surface
        from .mesh_file import MeshFile
        from .rigid_mesh import rigid_mesh

        path = existing(morph.file)
        surface = read_surface(MeshFile(path, morph.file_meshes_are_zup), np.array(morph.scale))
        if morph.fixed and not morph.collision and is_flat(surface[0]):  # a poster, or a backdrop
            look = _look(name, morph, Geom(name=name, link=0, type=ShapeType.MESH, size=(1, 1, 1)))
            return RigidBodies(
                links=(Link(name=name, parent=-1),), vgeoms=(look,) * morph.visualization
            )
        mesh = rigid_mesh(*surface, str(path), morph, morph._decomposes(True))
        geoms, (volume, com, spread) = mesh.geoms(name, density, link=0), mesh.solid
    else:
        geoms = [Geom(name=name, link=0, density=density, **_shape(morph))]
        volume, centroid, spread = mass.moments(np, geoms[0].type, np.array(geoms[0].size))
        com = np.add(geoms[0].pos, centroid)
    link = Link(
        name=name,
        parent=-1,
        mass=density * volume,
        com=com,
        inertia=density * volume * mass.inertia_from_spread(np, spread),
    )
    joints = () if morph.fixed else (Joint(name=name, type=JointType.FREE, link=0),)
    vgeoms = (_look(name, morph, geoms[0]),) if morph.visualization else ()
    return RigidBodies(links=(link,), joints=joints, geoms=geoms, vgeoms=vgeoms)


def _look(name: str, morph: morphs.Morph, geom: Geom) -> VisualGeom:
    look = VisualGeom(name=name, type=geom.type, link=0, size=geom.size)
    if isinstance(morph, morphs.Mesh):
        from .appearance import read_pieces
        from .mesh_file import MeshFile

        file = MeshFile(existing(morph.file), morph.file_meshes_are_zup)
        look = look.replace(size=morph.scale, pieces=read_pieces(file))
    elif isinstance(morph, morphs.Terrain):
        look = look.replace(pos=geom.pos, **terrain_look(geom))
    return look
