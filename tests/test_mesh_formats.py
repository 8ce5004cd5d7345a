"""Each mesh format: its nodes, units, up axis, colours and textures, and the cache of a robot's."""

import contextlib
import io
import json

import numpy as np
import PIL.Image
import pytest
import trimesh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jaxsim as js

from .urdf_text import body_of, link, robot, shape

BOX = trimesh.creation.box(bounds=[(0, 0, 0), (1, 2, 3)])
OBJ = BOX.export(file_type="obj")
STL = BOX.export(file_type="stl")
PIXELS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (9, 9, 9)]], np.uint8)
CORNERS = "v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\n"
FACES = "f -4 -2 -3\nf -4 -3 -1\nf -3 -2 -1\nf -2 -4 -1\n"


pytestmark = pytest.mark.usefixtures("own_cache")


def png(pixels=PIXELS):
    PIL.Image.fromarray(pixels).save(stream := io.BytesIO(), "png")
    return stream.getvalue()


def dae(up="Z_UP", diffuse="<color>1 0 0 1</color>"):
    """A tetrahedron that spans (0, 0, 0) to (1, 2, 3) m, in centimetres, below two nodes."""
    source = """<source id="{0}"><float_array id="{0}s">{1}</float_array><technique_common>
      <accessor source="#{0}s" count="4">{2}</accessor></technique_common></source>"""
    xyz, st_ = ("".join(f'<param name="{c}" type="float"/>' for c in s) for s in ("XYZ", "ST"))
    return f"""<?xml version="1.0"?>
    <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <asset><unit meter="0.01"/><up_axis>{up}</up_axis></asset>
    <library_images><image id="i"><init_from>../textures/my%20skin.png</init_from></image>
    </library_images><library_effects><effect id="e"><profile_COMMON>
      <newparam sid="f"><surface type="2D"><init_from>i</init_from></surface></newparam>
      <newparam sid="s"><sampler2D><source>f</source></sampler2D></newparam><technique sid="t">
      <phong><diffuse>{diffuse}</diffuse></phong></technique></profile_COMMON></effect>
    </library_effects><library_materials><material id="m"><instance_effect url="#e"/></material>
    </library_materials><library_geometries><geometry id="g"><mesh>
      {source.format("p", "-5 0 0 45 0 0 -5 100 0 -5 0 150", xyz)}
      {source.format("uv", "0 1 1 1 0 0 1 0", st_)}
      <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
      <triangles count="4" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
      <input semantic="TEXCOORD" source="#uv" offset="0"/><p>0 2 1 0 1 3 1 2 3 2 0 3</p></triangles>
    </mesh></geometry></library_geometries><library_visual_scenes><visual_scene id="w">
      <node><scale>2 2 2</scale><node><translate>5 0 0</translate><instance_geometry url="#g">
      <bind_material><technique_common><instance_material symbol="m" target="#m"/>
      </technique_common></bind_material></instance_geometry></node></node>
    </visual_scene></library_visual_scenes><scene><instance_visual_scene url="#w"/></scene>
    </COLLADA>"""


def gltf(mesh=BOX, binary=True):
    """Written half the size and off its place, below two nodes that undo that."""
    scene = trimesh.Scene()
    scene.graph.update("outer", matrix=np.diag([2, 2, 2, 1]))
    small = mesh.copy().apply_scale(0.5).apply_translation((-1, 0, 0))
    shift = trimesh.transformations.translation_matrix((1, 0, 0))
    scene.add_geometry(small, parent_node_name="outer", transform=shift)
    if binary:
        return scene.export(file_type="glb")
    return trimesh.exchange.gltf.export_gltf(scene, embed_buffers=True)["model.gltf"]


def read(path, **arguments):
    return js.Scene().add_entity(js.morphs.Mesh(file=path, decompose=False, **arguments)).desc.body


def in_urdf(write, name, **arguments):
    mesh = f'<mesh filename="{name}"/>'
    text = robot(link("a", shape(mesh), shape(mesh, tag="visual")))
    return body_of(write(text, "r.urdf"), decompose=False, **arguments)


def assert_spans(body, corner):
    """Its hull and its look both reach from the origin to this corner."""
    (geom,), (look,) = body.geoms, body.vgeoms
    np.testing.assert_allclose([geom.pos, geom.size], np.divide([corner, np.abs(corner)], 2), 1e-6)
    points = np.concatenate([piece.vertices for piece in look.pieces]) * look.size
    bounds = [points.min(axis=0), points.max(axis=0)]
    np.testing.assert_allclose(bounds, np.sort([(0, 0, 0), corner], axis=0), atol=1e-6)


FILES = {
    "plain.OBJ": OBJ,
    "utf16.obj": OBJ.replace("\n", "\r\n").encode("utf-16"),
    "bom.obj": (CORNERS + FACES).encode("utf-8-sig"),
    "latin.obj": ("# é, mtllib\n" + OBJ.replace(" ", "\t").replace("\n", " # c\n  ")).encode(
        "latin-1"
    ),
    "relative.obj": CORNERS + FACES + CORNERS.replace("3", "1") + FACES,
    "binary.STL": STL,
    "solid.stl": b"solid facet endsolid".ljust(80) + STL[80:],
    "padded.stl": b"solid".ljust(80) + STL[80:] + bytes(2),
    "text.stl": BOX.export(file_type="stl_ascii").replace("solid", "solid é").encode("latin-1"),
    "binary.PLY": BOX.export(file_type="ply").replace(b"comment", b"comment \xe9"),
    "text.ply": BOX.export(file_type="ply", encoding="ascii").replace(b"\n", b"\r"),
    "nodes.DAE": "\n" + dae(),
    "nodes.GLB": gltf(),
    "nodes.gltf": gltf(binary=False),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_solid(name, write):
    path = write(FILES[name], name)
    assert_spans(read(path, file_meshes_are_zup=True), (1, 2, 3))
    upright = (1, -3, 2) if ".gl" in name.lower() else (1, 2, 3)
    assert_spans(read(path), upright)
    assert_spans(in_urdf(write, name), upright)


def test_the_up_axis_of_collada_counts_except_in_a_urdf(write):
    assert_spans(read(write(dae("X_UP"), "x.dae")), (-2, -3, 1))
    assert_spans(read(write(dae("Y_UP"), "y.dae"), scale=(1, 1, 5)), (1, -3, 10))
    assert_spans(in_urdf(write, "y.dae"), (1, 2, 3))
    assert_spans(in_urdf(write, "y.dae", file_meshes_are_zup=False), (1, -3, 2))


def test_deformable_meshes_stand_up_too(write):
    morph = js.morphs.Mesh(file=write(gltf(), "a.glb"))
    cloth = js.Scene().add_entity(morph, js.materials.PBD.Cloth()).desc.body
    np.testing.assert_allclose(np.ptp(cloth.points, axis=0), (1, 3, 2))


def test_a_part_may_be_used_twice_and_mirrored(write):
    scene = trimesh.Scene({"box": BOX})
    mirror = np.diag([-1.0, 1, 1, 1]) + np.eye(4, k=3) * -1
    scene.graph.update("again", matrix=mirror, geometry="box")
    body = read(write(scene.export(file_type="glb"), "a.glb"))
    assert body.links[0].mass == pytest.approx(12_000)
    volumes = [
        trimesh.Trimesh(p.vertices.array, p.faces.array).volume for p in body.vgeoms[0].pieces
    ]
    assert volumes == pytest.approx([6, 6])


def piece_of(path, **arguments):
    (piece,) = read(path, file_meshes_are_zup=True, **arguments).vgeoms[0].pieces
    return piece


def textured(kind, write):
    """A file whose corner at the origin has the texture's top left corner."""
    write(png(), "textures/my skin.png")
    if kind == "dae":
        return write(dae(diffuse='<texture texture="s" texcoord="uv"/>'), "meshes/a.dae")
    if kind == "obj":
        write("newmtl é\nmap_Kd ..\\textures\\My Skin.png".encode("latin-1"), "meshes/a.mtl")
        faces = "vt 0 1\nvt 1 0\nf 1/1 3/2 2/2\nf 1/1 2/2 4/2\nf 2/2 3/2 4/2\nf 3/2 1/1 4/2"
        return write(f"mtllib a.mtl\nusemtl é\n{CORNERS}{faces}", "meshes/a.obj")
    mesh, image = BOX.copy(), PIL.Image.fromarray(PIXELS)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image)
    mesh.visual = trimesh.visual.TextureVisuals((0, 1) + BOX.vertices[:, :2] / (1, -2), material)
    if kind == "ply":
        comment = b"comment TextureFile ../textures/my skin.png\nelement vertex"
        return write(
            mesh.export(file_type="ply").replace(b"element vertex", comment), "meshes/a.ply"
        )
    return write(gltf(mesh, kind == "glb"), f"meshes/a.{kind}")


@pytest.mark.parametrize("kind", ["obj", "dae", "ply", "glb", "gltf"])
def test_textures(kind, write):
    piece = piece_of(textured(kind, write))
    assert np.array_equal(piece.paint.texture, PIXELS) and piece.paint.rgba == (1, 1, 1, 1)
    at_origin = np.abs(piece.vertices.array).max(axis=1) < 1e-6
    assert at_origin.any() and not piece.uv.array[at_origin].any()


def test_colours(write):
    assert piece_of(write(dae(), "a.dae")).paint.rgba == (1, 0, 0, 1)
    write("newmtl m\nKd 0 0.5 1\nd 0.25", "a.mtl")
    assert piece_of(write(f"mtllib a.mtl\nusemtl m\n{OBJ}", "a.obj")).paint.rgba == (
        0,
        0.5,
        1,
        0.25,
    )
    mesh = BOX.copy()
    mesh.visual.vertex_colors = (BOX.vertices * 80).astype(np.uint8)
    for kind in ("ply", "glb", "obj"):
        piece = piece_of(write(mesh.export(file_type=kind), f"b.{kind}"))
        assert np.array_equal(piece.colors.array[:, :3], piece.vertices.array * 80)
    mesh.visual.face_colors = np.arange(36, dtype=np.uint8).reshape(12, 3)
    piece = piece_of(write(mesh.export(file_type="ply"), "c.ply"))
    assert (np.arange(0, 36, 3) == piece.colors.array[piece.faces.array, 0].T).all()


def test_a_missing_texture_or_a_broken_material_warns_and_keeps_the_shape(write, tmp_path):
    path = textured("obj", write)
    (tmp_path / "textures/my skin.png").unlink()
    with pytest.warns(js.JaxsimWarning, match="shown without.*My Skin.png"):
        assert_spans(read(path), (1, 2, 3))
    with pytest.warns(js.JaxsimWarning, match="materials is broken"):
        assert_spans(read(write(dae().replace('url="#e"', 'url="#gone"'), "a.dae")), (1, 2, 3))


def with_keys(**keys):
    return json.dumps(json.loads(gltf(binary=False)) | keys)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.stl", STL[:-20], "cut short"),
        ("a.obj", CORNERS.replace("2", "2,5") + FACES, "line 3 has a comma"),
        ("a.dae", dae().replace('source="#v"', 'source="#gone"'), "gone"),
        ("a.dae", dae().replace("0.01", "0"), "unit of 0"),
        ("a.gltf", with_keys(extensionsRequired=["KHR_draco_mesh_compression"]), "KHR_draco"),
        ("m/a.gltf", with_keys(buffers=[{"uri": "../private", "byteLength": 1}]), "no file"),
    ],
    ids=range(6),
)
def test_a_bad_file_names_the_cause(name, content, cause, write):
    write("x", "private")
    with pytest.raises(js.AssetError, match=f"{name} cannot be read as a mesh.*{cause}"):
        read(write(content, name))


def test_a_robot_s_meshes_are_cached_until_a_file_changes(write, tmp_path, monkeypatch):
    textured("obj", write)
    first = in_urdf(write, "meshes/a.obj")
    with monkeypatch.context() as patch:
        patch.setattr(trimesh, "load_scene", lambda *_, **__: pytest.fail("it was read again"))
        assert in_urdf(write, "meshes/a.obj") == first
    for kept in (tmp_path / "cache").rglob("*.npz"):
        kept.write_bytes(kept.read_bytes()[:-50])
    assert in_urdf(write, "meshes/a.obj") == first
    write(png(PIXELS[::-1]), "textures/my skin.png")
    (piece,) = in_urdf(write, "meshes/a.obj").vgeoms[0].pieces
    assert np.array_equal(piece.paint.texture, PIXELS[::-1])
    write(OBJ.replace("3.0", "4.0"), "meshes/a.obj")
    assert_spans(in_urdf(write, "meshes/a.obj"), (1, 2, 4))


@pytest.mark.filterwarnings("ignore::jaxsim.JaxsimWarning")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(data=st.data())
def test_a_damaged_mesh_raises_nothing_but_asset_errors(write, data):
    name = data.draw(st.sampled_from(list(FILES)))
    content = FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode()
    start = data.draw(st.integers(0, 1000)) * len(content) // 1000
    filler = data.draw(st.binary(max_size=4) | st.sampled_from([b"-", b"9", b"e200", b"nan"]))
    end = start + data.draw(st.sampled_from([0, len(filler), 30, len(content)]))
    with contextlib.suppress(js.AssetError):
        (own,) = read(write(content[:start] + filler + content[end:], name)).links
        assert own.mass > 0 and np.isfinite(own.inertia).all()
