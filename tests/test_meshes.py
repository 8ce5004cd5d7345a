"""Rigid meshes on the host: their mass, their convex pieces, the cache, and bad files."""

import subprocess
import time

import numpy as np
import pytest
import trimesh
from scipy.optimize import nnls
from scipy.spatial import ConvexHull

import jaxsim as js
from jaxsim.assets import decomposition

Mesh, URDF, MJCF = js.morphs.Mesh, js.morphs.URDF, js.morphs.MJCF
LONG = pytest.mark.validate


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "jaxsim" / "pieces"


@pytest.fixture
def load(write):
    def load(mesh, **arguments):
        return body_of(Mesh(file=write(mesh.export(file_type="stl"), "a.stl"), **arguments))

    return load


def forbid_coacd(monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("CoACD was run"))


def body_of(morph, material=None):
    return js.Scene().add_entity(morph, material).desc.body


def corners(geom):
    return geom.hull.vertices.array * geom.size + geom.pos


def covered(body, points):
    planes = [ConvexHull(corners(geom)).equations for geom in body.geoms]
    return np.any([(points @ p[:, :3].T + p[:, 3]).max(axis=1) < 1e-9 for p in planes], axis=0)


def box(size=(1, 1, 1), pos=(0, 0, 0)):
    return trimesh.creation.box(size).apply_translation(pos)


def ell():
    """Three unit cubes."""
    outline = np.array([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], float)
    return trimesh.creation.extrude_triangulation(outline, [(0, k, k + 1) for k in range(1, 5)], 1)


def bowl(radii=(0.1, 0.09), n=12):
    """Half a hollow ball. With one radius, it has no thickness."""
    angle = np.linspace(0, np.pi / 2, n)
    arc = np.stack([np.sin(angle), -np.cos(angle)], axis=1)
    profile = np.concatenate([r * arc[::way] for r, way in zip(radii, (1, -1))])
    return trimesh.creation.revolve(profile, sections=3 * n)


def torus(n=16):
    return trimesh.creation.torus(0.1, 0.025, 2 * n, n)


def without(mesh, dropped):
    return trimesh.Trimesh(mesh.vertices, np.delete(mesh.faces, dropped, axis=0))


def test_a_torus_and_a_bowl_weigh_as_their_closed_forms(load):
    """Facets this fine lose up to 0.3% of the volume."""
    link, (big, small) = load(torus(64), decompose=False).links[0], (0.1, 0.025)
    across, along = big**2 / 2 + 5 * small**2 / 8, big**2 + 3 * small**2 / 4
    assert link.mass == pytest.approx(2000 * np.pi**2 * big * small**2, rel=3e-3)
    inertia = np.array(link.inertia) / link.mass
    np.testing.assert_allclose(inertia, np.diag([across, across, along]), rtol=1e-3, atol=1e-9)

    link, shell = load(bowl(n=48), decompose=False).links[0], lambda n: 0.1**n - 0.09**n
    assert link.mass == pytest.approx(2000 * np.pi / 3 * shell(3), rel=3e-3)
    assert link.com == pytest.approx((0, 0, -3 / 8 * shell(4) / shell(3)), abs=5e-5)
    assert link.inertia[2][2] / link.mass == pytest.approx(0.4 * shell(5) / shell(3), rel=1e-3)


@pytest.mark.parametrize("flaw", ["none", "inside out", "mixed", "holed", "two-sided"])
def test_an_l_weighs_as_three_cubes_however_it_is_written(flaw, load):
    mesh = ell()
    faces = {
        "none": mesh.faces,
        "inside out": mesh.faces[:, ::-1],
        "mixed": np.concatenate([mesh.faces[:7, ::-1], mesh.faces[7:]]),
        "holed": mesh.faces[1:],
        "two-sided": np.concatenate([mesh.faces, mesh.faces[:, ::-1]]),
    }[flaw]
    link = load(trimesh.Trimesh(mesh.vertices, faces), decompose=False).links[0]
    assert link.mass == pytest.approx(3000) and link.com == pytest.approx((5 / 6, 5 / 6, 0.5))
    expected = np.array([(7, 2, 0), (2, 7, 0), (0, 0, 11)]) * 1000 / 6
    np.testing.assert_allclose(link.inertia, expected, atol=1e-9)


def test_convex_parts_are_their_own_hulls(load, monkeypatch):
    forbid_coacd(monkeypatch)
    body = load(box() + box((1, 2, 1), (3, 0, 0)))
    found = sorted((*geom.pos, *geom.size, len(geom.hull.vertices)) for geom in body.geoms)
    np.testing.assert_allclose(
        found, [(0, 0, 0, 0.5, 0.5, 0.5, 8), (3, 0, 0, 0.5, 1, 0.5, 8)], atol=1e-12
    )
    assert body.links[0].mass == pytest.approx(3000)
    assert len(load(without(trimesh.creation.icosphere(3), [0, 500, 900])).geoms) == 1


@pytest.mark.parametrize(("inverted", "mass"), [(True, 7000), (False, 8000)])
def test_a_part_inside_another_is_a_cavity_or_nothing(inverted, mass, load, monkeypatch):
    forbid_coacd(monkeypatch)
    inner = box()
    if inverted:
        inner.invert()
    body = load(box((2, 2, 2)) + inner)
    assert len(body.geoms) == 1 and body.links[0].mass == pytest.approx(mass)


@pytest.mark.parametrize(
    ("mesh", "hollow", "most"),
    [
        pytest.param(torus(), (0, 0, 0), 16, id="torus"),
        pytest.param(without(torus(), [0, 1]), (0, 0, 0), 16, id="holed", marks=LONG),
        pytest.param(bowl(), (0, 0, -0.08), 50, id="bowl", marks=LONG),
        pytest.param(bowl((0.1,)), (0, 0, -0.09), 50, id="shell"),
        pytest.param(ell(), (1.2, 1.2, 0.5), 3, id="l"),
    ],
)
def test_pieces_follow_a_concave_mesh(mesh, hollow, most, load, record_property, capfd):
    start = time.perf_counter()
    body = load(mesh)
    record_property("seconds", time.perf_counter() - start)
    record_property("pieces", len(body.geoms))
    record_property("most vertices", max(len(geom.hull.vertices) for geom in body.geoms))
    assert 1 < len(body.geoms) <= most and capfd.readouterr() == ("", "")
    size, points = mesh.extents.max(), np.concatenate([corners(geom) for geom in body.geoms])
    planes = ConvexHull(mesh.vertices).equations
    assert (points @ planes[:, :3].T + planes[:, 3]).max() < 1e-6 * size  # STL's rounding
    np.testing.assert_allclose([points.min(0), points.max(0)], mesh.bounds, atol=1e-4 * size)
    assert not covered(body, np.array([hollow]))
    assert covered(body, mesh.triangles_center - 0.003 * size * mesh.face_normals).mean() > 0.95
    weights = [geom.density * ConvexHull(corners(geom)).volume for geom in body.geoms]
    assert sum(weights) == pytest.approx(body.links[0].mass)


@pytest.mark.parametrize("error", [None, 0.02, 0])
def test_a_hull_is_simplified_to_the_stated_error(error, load):
    """The distance to a hull is the residual of the best convex combination of its vertices."""
    mesh = trimesh.creation.icosphere(3).apply_scale((0.5, 0.2, 0.1))
    kept, allowed = (
        corners(load(mesh, hull_error=error).geoms[0]),
        0.0025 if error is None else error,
    )
    rows = np.vstack([kept.T, np.full(len(kept), 1e3)])
    worst = max(nnls(rows, np.append(vertex, 1e3))[1] for vertex in mesh.vertices)
    assert 0.7 * allowed <= worst <= allowed + 1e-7
    assert len(kept) == 642 if error == 0 else len(kept) < 321
    np.testing.assert_allclose([kept.min(0), kept.max(0)], mesh.bounds, atol=1e-7)


def test_a_flat_face_keeps_its_corners(load):
    tilt = trimesh.transformations.euler_matrix(0.3, 0.5, 0.2)
    bevelled = trimesh.Trimesh(
        np.concatenate([box(1 - 0.02 * (1 - e)).vertices for e in np.eye(3)])
    )
    body = load(bevelled.convex_hull.apply_transform(tilt), hull_error=0.1)
    assert len(body.geoms[0].hull.vertices) == 24


def test_the_cache_is_by_content_and_is_mended(load, write, cache, monkeypatch):
    first = load(ell())
    (kept,) = cache.iterdir()
    kept.write_bytes(kept.read_bytes()[:100])
    assert load(ell()) == first
    forbid_coacd(monkeypatch)
    renamed = body_of(Mesh(file=write(ell().export(file_type="stl"), "b.stl"), scale=2))
    assert [geom.hull for geom in renamed.geoms] == [geom.hull for geom in first.geoms]


def test_a_cache_that_cannot_be_written_warns(load, write, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", write("", "a file"))
    with pytest.warns(js.JaxsimWarning, match="XDG_CACHE_HOME"):
        assert len(load(ell()).geoms) > 1


def test_a_crash_of_coacd_is_an_asset_error(load, monkeypatch):
    crashing = decomposition.COACD._replace(script="import os; os._exit(139)")
    monkeypatch.setattr(decomposition, "COACD", crashing)
    with pytest.raises(js.AssetError, match=r"a\.stl \(status 139\).*decompose=False"):
        load(ell())


ROBOT = """<robot name="r"><link name="a"><collision><origin xyz="0 0 1" rpy="0 0 1.5707963268"/>
  <geometry><mesh filename="a.stl" scale="{}"/></geometry></collision></link>
  <link name="b"><inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1"/></inertial></link>
  <joint name="j" type="{}"><parent link="a"/><child link="b"/></joint></robot>"""
WORLD = """<mujoco><asset><mesh name="a" file="a.stl"/></asset><worldbody>
  <body><freejoint/><geom name="a" type="mesh" mesh="a" mass="3"/></body>
  <body><freejoint/><geom name="b" size="1"/></body></worldbody>
  <contact><pair geom1="a" geom2="b"/></contact></mujoco>"""


def test_which_files_are_divided(write):
    write((box() + box(pos=(3, 0, 0))).export(file_type="stl"), "a.stl")
    thing, robot = (
        URDF(file=write(ROBOT.format("1 1 1", j), j), fixed=True) for j in ("fixed", "continuous")
    )
    places = sorted((geom.pos for geom in body_of(thing).geoms), key=sum)
    np.testing.assert_allclose(places, [(0, 0, 1), (0, 3, 1)], atol=1e-9)
    assert len(body_of(robot).geoms) == len(body_of(thing.replace(decompose=False)).geoms) == 1
    assert len(body_of(robot.replace(concavity=0.1)).geoms) == 2
    world = MJCF(file=write(WORLD))
    assert [geom.name for geom in body_of(world).geoms] == ["a", "b"]
    body = body_of(world.replace(decompose=True))
    assert [geom.name for geom in body.geoms] == ["a_piece_0", "a_piece_1", "b"]
    assert [geom.name for geom in body.vgeoms] == ["a", "b"]
    assert [{pair.first, pair.second} for pair in body.contact_pairs] == [{0, 2}, {1, 2}]
    assert body.geoms[0].density == pytest.approx(1.5)


@pytest.mark.parametrize("given", [{"decompose": False}, {"concavity": 0.1}, {"hull_error": 0}])
def test_a_deformable_mesh_refuses_the_arguments_of_hulls(given, write):
    morph = Mesh(file=write(box().export(file_type="stl"), "a.stl"), **given)
    with pytest.raises(js.SceneError, match=f"{next(iter(given))}= shapes the hulls"):
        body_of(morph, js.materials.MPM.Elastic())


POINTS = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv {}\n"
FACES = "f 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"


def nan_stl():
    data = bytearray(box().export(file_type="stl"))
    data[96:100] = np.float32("nan").tobytes()
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", POINTS.format("1 1 0") + FACES, "no volume"),
        ("a.obj", POINTS.format("0 0 1") + "f 1 2 3", "no volume"),
        ("a.obj", POINTS.format("0 0 1"), "no faces"),
        ("a.obj", "", "no faces"),
        ("a.stl", bytes(84), "no faces"),
        ("a.obj", POINTS.format("0 0 nan") + FACES, "NaN"),
        ("a.obj", POINTS.format("0 0 inf") + FACES, "NaN or infinite"),
        ("a.stl", nan_stl(), "NaN"),
    ],
    ids=range(8),
)
def test_a_bad_mesh_names_its_file_and_the_cause(name, content, cause, write):
    with pytest.raises(js.AssetError, match=f"{name} has {cause}"):
        body_of(Mesh(file=write(content, name)))


def test_a_scale_of_zero_names_the_file(write):
    for scale in (0, (1, 0.0, 1), np.zeros(3)):
        with pytest.raises(js.SceneError, match=r"scale of zero leaves nothing of a\.stl"):
            Mesh(file="a.stl", scale=scale)
    with pytest.raises(js.AssetError, match=r"r\.urdf.*scale of zero leaves nothing of a\.stl"):
        body_of(URDF(file=write(ROBOT.format("1 0 1", "fixed"), "r.urdf")))
