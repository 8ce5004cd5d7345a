"""The shapes, masses, materials and looks of USD stages. Nothing here compiles."""

import math

import numpy as np
import PIL.Image
import pytest
import trimesh
from pxr import Gf, Sdf, Usd, UsdPhysics, UsdUtils

import jaxsim as js

from .usd_stages import UNITS, ball, body, collider, load, matrix, mesh_of, prim, quat, text

CUBE = mesh_of(trimesh.creation.box())
PI = math.pi


@pytest.fixture
def stage(write):
    return lambda *prims, **units: write(text(*prims, **units), "stage.usda")


def close(found, expected, tolerance=1e-6):
    """USD holds most numbers in float32."""
    atol = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol or tolerance)


@pytest.mark.parametrize(
    ("kind", "values", "becomes", "volume", "spread"),
    [
        ("Cube", {"scale": (1, -2, 3)}, "BOX", 48, np.array([1, 4, 9]) / 3),
        ("Sphere", {"radius": 0.5, "scale": (2, 2, 2)}, "SPHERE", 4 * PI / 3, [0.2] * 3),
        ("Sphere", {"scale": (1, 2, 3)}, "ELLIPSOID", 8 * PI, np.array([1, 4, 9]) / 5),
        ("Cylinder", {"axis": "X", "scale": (3, 2, 2)}, "CYLINDER", 24 * PI, [3, 1, 1]),
        ("Cylinder", {"axis": "Y", "scale": (1, 3, 2)}, "MESH", 12 * PI, [0.25, 3, 1]),
        ("Capsule", {"radius": 1, "height": 0}, "SPHERE", 4 * PI / 3, [0.2] * 3),
        ("Capsule", {"axis": "Y", "scale": (2, 2, 2)}, "CAPSULE", 10 * PI / 3, [0.23, 0.98, 0.23]),
        ("Cone", {"height": 4}, "MESH", 4 * PI / 3, [0.15, 0.15, 0.6]),
        ("Cylinder_1", {"height": 4, "radiusTop": 0}, "MESH", 4 * PI / 3, [0.15, 0.15, 0.6]),
        ("Mesh", CUBE | {"scale": (-1, 2, 3)}, "MESH", 6, np.array([1, 4, 9]) / 12),
    ],
)
def test_a_shape_has_the_mass_of_its_closed_form(stage, kind, values, becomes, volume, spread):
    found = load(stage(body("b", collider(kind, **values), density=2)))
    assert [geom.type.name for geom in found.geoms] == [becomes]
    close(found.links[0].mass, 2 * volume)
    close(found.links[0].inertia, 2 * volume * np.diag(np.sum(spread) - np.array(spread)), 1e-5)


@pytest.mark.parametrize(
    ("kind", "volume", "spread"), [("Cube", 8, 1 / 3), ("Sphere", 4 * PI / 3, 0.2)]
)
def test_a_turned_shape_in_a_stretched_body_is_sheared(stage, kind, volume, spread):
    shape = collider(kind, rotateXYZ=(0, 0, 30), scale=(2, 1, 1))
    link = load(stage(body("b", shape, scale=(1, 3, 1), density=1))).links[0]
    linear = np.diag([1, 3, 1]) @ matrix(quat("z", 30)) @ np.diag([2, 1, 1])
    second = 6 * volume * spread * linear @ linear.T
    close(link.inertia, np.trace(second) * np.eye(3) - second)


def _usd_cores_mass(file):
    """usd-core combines the masses, but leaves the moments of each cube to its caller."""
    opened = Usd.Stage.Open(file)

    def of_cube(own):
        info, side = UsdPhysics.RigidBodyAPI.MassInformation(), own.GetAttribute("size").Get()
        info.volume, info.inertia = side**3, Gf.Matrix3f(side**5 / 6)
        info.centerOfMass, info.localRot = Gf.Vec3f(0), Gf.Quatf(1)
        info.localPos = Gf.Vec3f(own.GetAttribute("xformOp:translate").Get())
        return info

    api = UsdPhysics.RigidBodyAPI(opened.GetPrimAtPath("/b"))
    mass, moments, com, axes = api.ComputeMassProperties(of_cube)
    turn = matrix([axes.real, *axes.imaginary])
    return mass, np.array(com), turn @ np.diag(moments) @ turn.T


@pytest.mark.parametrize("units", [UNITS[0], UNITS[1]._replace(up="Z")], ids=["SI", "CGS"])
@pytest.mark.parametrize(
    ("of_body", "of_collider"),
    [
        ({}, {}),
        ({"density": 3}, {}),
        ({"density": 3}, {"density": 7}),
        ({"density": 3}, {"density": 7, "mass": 2}),
        ({"mass": 5, "density": 3}, {"mass": 2}),
        ({"mass": 5, "centerOfMass": (0.1, 0.2, 0.3)}, {}),
        ({"mass": 5, "diagonalInertia": (2, 3, 4), "principalAxes": quat("xz", (20, 50))}, {}),
        ({}, {"mass": 2, "diagonalInertia": (2, 3, 4), "principalAxes": quat("x", 0)}),
    ],
)
def test_masses_take_precedence_as_in_usd_core(stage, units, of_body, of_collider):
    plain = collider("Cube", "plain", size=1, translate=(1, 0, 0))
    bound = {"apis": "MaterialBindingAPI", "material__binding__physics": "/m"}
    of_stuff = collider("Cube", "of_stuff", size=0.5, translate=(0, 2, 0), **bound)
    own = collider("Cube", "own", size=0.7, translate=(0, 1, 1), apis="Mass", **of_collider)
    stuff = prim("Material", "m", apis="Material", density=11)
    file = stage(body("b", plain, of_stuff, own, **of_body), stuff, **units._asdict())
    link, (mass, com, inertia) = load(file).links[0], _usd_cores_mass(file)
    close(link.mass, mass * units.kilogram)
    close(link.com, com * units.metre)
    close(link.inertia, inertia * units.kilogram * units.metre**2, 1e-5)


def test_rho_is_the_density_that_a_stage_leaves_open(stage):
    light = js.materials.Rigid(rho=10)
    close(load(stage(body("b", collider("Cube"))), light).links[0].mass, 80)
    with pytest.raises(js.SceneError, match="gives its own masses"):
        load(stage(ball("b")), light)


def test_a_bare_body_gets_a_mass_only_if_it_needs_one(stage):
    frame = prim("PhysicsFixedJoint", "j", body0="/frame", body1="/b")
    assert [link.mass for link in load(stage(body("frame"), ball("b"), frame)).links] == [0, 1]
    with pytest.warns(js.JaxsimWarning, match="one unit of mass.*'/bare'") as caught:
        found = load(stage(body("bare"), body("point", mass=2)))
    assert len(caught) == 1 and [remark.kind for remark in found.remarks] == ["repaired"] * 2
    close([link.inertia for link in found.links], [0.004 * np.eye(3), 0.008 * np.eye(3)])


def test_an_inertia_that_no_body_has_is_repaired(stage):
    with pytest.warns(js.JaxsimWarning, match="above the sum of the others.*'/b'"):
        found = load(
            stage(ball("b", diagonalInertia=(1, 1, 4)), ball("disc", diagonalInertia=(1, 1, 2)))
        )
    close([np.diag(link.inertia) for link in found.links], [(2.002, 2.002, 4), (1, 1, 2)])


def test_kinematic_disabled_and_static_things_do_not_move(stage):
    nested = ball("nested", rigidBodyEnabled=False, translate=(0, 0, 1))
    found = load(
        stage(
            collider("Plane", "floor", axis="Y"),
            ball("kinematic", kinematicEnabled=True),
            ball("disabled", rigidBodyEnabled=False),
            body("free", nested, collider("Cube", collisionEnabled=False), density=1),
            up="Y",
        )
    )
    assert [link.name for link in found.links] == ["world", "kinematic", "disabled", "free"]
    assert [(joint.link, joint.type.name) for joint in found.joints] == [(3, "FREE")]
    assert [geom.link for geom in found.geoms] == [0, 1, 2, 3] and found.base == 3
    close(matrix(found.geoms[0].quat)[:, 2], (0, 0, 1))
    close(found.links[3].mass, 8 + 4e-3 * PI / 3)  # a collider that is switched off still weighs


@pytest.mark.parametrize(
    ("how", "kind", "size"),
    [
        ("convexHull", "MESH", (1, 0.5, 1.5)),
        ("boundingCube", "BOX", (1, 0.5, 1.5)),
        ("boundingSphere", "SPHERE", [math.sqrt(3.5)] * 3),
    ],
)
def test_a_mesh_is_approximated_as_it_asks(stage, how, kind, size):
    mesh = collider("Mesh", approximation=how, scale=(2, 1, 3), translate=(1, 0, 0), **CUBE)
    (geom,) = load(stage(body("b", mesh))).geoms
    assert geom.type.name == kind
    close([geom.size, geom.pos], [size, (1, 0, 0)])


@pytest.mark.parametrize(
    ("moves", "how", "options", "pieces"),
    [
        (True, "convexDecomposition", {}, 2),
        (True, "convexDecomposition", {"decompose": False}, 1),
        (True, "none", {}, 1),
        (True, "none", {"decompose": True}, 2),
        (False, "none", {}, 2),
        (False, "convexHull", {}, 1),
    ],
)
def test_a_concave_mesh_is_divided_where_it_must_be(stage, moves, how, options, pieces):
    two = trimesh.creation.box() + trimesh.creation.box().apply_translation((3, 0, 0))
    mesh = collider("Mesh", approximation=how, **mesh_of(two))
    found = load(stage(body("b", mesh, kinematicEnabled=not moves)), **options)
    assert len(found.geoms) == pieces
    close(found.links[0].mass, 2000)


QUAD = {
    "points": [(0, 0, 0), (2, 0, 0), (2, 1, 0), (0, 1, 0)],
    "faceVertexCounts": [4],
    "faceVertexIndices": [0, 1, 2, 3],
}


@pytest.mark.parametrize(("hand", "side"), [("rightHanded", -1), ("leftHanded", 1)])
def test_a_flat_floor_is_thickened_behind_its_face(stage, hand, side):
    with pytest.warns(js.JaxsimWarning, match="flat mesh"):
        (geom,) = load(stage(collider("Mesh", orientation=hand, **QUAD))).geoms
    close([geom.pos, geom.size], [(1, 0.5, 0.01 * side), (1, 0.5, 0.01)])


def test_instances_and_groups_of_shapes_collide(stage, write):
    pair = [prim("Cube", f"c{x}", size=1, translate=(x, 0, 0)) for x in (0, 2)]
    group = collider("Xform", "group", *pair, apis="Mass", mass=6)
    write(text(prim("Xform", "part", group)), "parts dé/part.usda")
    meta = "instanceable = true\nreferences = @parts dé/part.usda@</part>"
    found = load(
        stage(*(body(name, meta=meta, scale=(1, k, 1)) for name, k in (("a", 1), ("b", 4))))
    )
    assert [(geom.link, geom.size[1]) for geom in found.geoms] == [(0, 0.5)] * 2 + [(1, 2)] * 2
    close([(link.mass, *link.com) for link in found.links], [(6, 1, 0, 0)] * 2)


def test_a_physics_material_gives_friction_and_restitution(stage):
    values = {"dynamicFriction": 0.25, "staticFriction": 0.5, "restitution": 0.75}
    file = stage(
        ball("b", apis="MaterialBindingAPI", material__binding__physics="/m"),
        prim("Material", "m", apis="Material", **values),
    )
    found = load(file)
    assert (found.geoms[0].friction, found.geoms[0].restitution) == (0.25, 0.75)
    assert "staticFriction" in found.remarks[0].text
    assert load(file, js.materials.Rigid(friction=2)).geoms[0].friction == 2


MATERIALS = """
def Material "wood" {
    token outputs:surface.connect = </wood/surface.outputs:surface>
    def Shader "surface" {
        uniform token info:id = "UsdPreviewSurface"
        color3f inputs:diffuseColor.connect = </wood/image.outputs:rgb>
        token outputs:surface
    }
    def Shader "image" {
        uniform token info:id = "UsdUVTexture"
        asset inputs:file = @./wood.png@
        float3 outputs:rgb
    }
}
def Material "glass" {
    token outputs:surface.connect = </glass/surface.outputs:surface>
    def Shader "surface" {
        uniform token info:id = "UsdPreviewSurface"
        color3f inputs:diffuseColor = (0, 0.5, 1)
        float inputs:opacity = 0.25
        token outputs:surface
    }
}
"""
UV = """texCoord2f[] primvars:st = [(0, 0), (1, 0), (1, 1), (0, 1)] (
    interpolation = "faceVarying"
)"""
SUBSET = """def GeomSubset "top" (prepend apiSchemas = ["MaterialBindingAPI"]) {
    uniform token familyName = "materialBind"
    int[] indices = [0, 1]
    rel material:binding = </glass>
}"""
PIXELS = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)


@pytest.fixture
def painted(stage, tmp_path):
    PIL.Image.fromarray(PIXELS).save(tmp_path / "wood.png")
    shapes = [
        prim("Mesh", "board", UV, apis="MaterialBindingAPI", material__binding="/wood", **QUAD),
        prim("Mesh", "box", SUBSET, primvars__displayColor=[(1, 0, 0)], **CUBE),
        prim("Sphere", "hidden", visibility="invisible"),
        collider("Cube", purpose="guide"),
    ]
    return stage(body("b", *shapes), MATERIALS)


def test_colours_and_textures_are_read(painted):
    board, box = load(painted).vgeoms
    (piece,) = board.pieces
    np.testing.assert_array_equal(piece.paint.texture, PIXELS)
    close(piece.uv, np.asarray(piece.vertices)[:, :2] * (0.5, -1) + (0, 1))
    looks = [(len(piece.faces), piece.paint.rgba) for piece in box.pieces]
    assert looks == [(10, (1, 0, 0, 1)), (2, (0, 0.5, 1, 0.25))]
    assert load(painted, visualization=False).vgeoms == ()


def test_a_missing_texture_warns(painted, tmp_path):
    (tmp_path / "wood.png").unlink()
    with pytest.warns(js.JaxsimWarning, match="wood.png, which is missing"):
        assert len(load(painted).vgeoms) == 2


@pytest.mark.parametrize("suffix", [".usd", ".usdc", ".usdz"])
def test_every_format_gives_the_same_bodies(painted, tmp_path, suffix):
    expected, other = load(painted), str(tmp_path / f"other{suffix}")
    if suffix == ".usdz":
        assert UsdUtils.CreateNewUsdzPackage(painted, other)
        (tmp_path / "wood.png").unlink()
    else:
        assert Sdf.Layer.FindOrOpen(painted).Export(other)
    assert load(other) == expected
