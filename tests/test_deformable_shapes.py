"""Filling morphs with particles and tetrahedra, the accessors, and what is refused."""

import sys

import jax
import meshio
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import jaxsim as js
from jaxsim.materials import FEM, MPM
from jaxsim.morphs import Box, Capsule, Cylinder, Ellipsoid, Mesh, Plane, Sphere
from jaxsim.options import FEMOptions, MPMOptions, SimOptions

from .helpers import domain, soft_scene

CUBE = Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.1))
ROOM = domain((-0.3, -0.3, 0), (0.3, 0.3, 0.3), 20)
LENGTHS = st.floats(0.06, 0.2)
SHAPES = st.one_of(
    st.builds(Box, size=st.tuples(LENGTHS, LENGTHS, LENGTHS)),
    st.builds(Ellipsoid, size=st.tuples(LENGTHS, LENGTHS, LENGTHS)),
    st.builds(Sphere, radius=LENGTHS),
    st.builds(Cylinder, radius=LENGTHS, height=LENGTHS),
    st.builds(Capsule, radius=LENGTHS, height=st.floats(0.001, 0.2)),
)


def body_of(morph, material=None):
    return js.Scene().add_entity(morph, material).desc.body


def volumes(body):
    corners = body.points.array[body.tets.array]
    return np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6


@given(SHAPES, st.sampled_from(["regular", "random"]))
def test_particles_have_the_mass_and_inertia_of_the_rigid_shape(morph, sampler):
    link, body = body_of(morph).links[0], body_of(morph, MPM.Elastic(sampler=sampler))
    points = body.points.array
    spread = 1000 * body.volume * points.T @ points
    assert 1000 * body.volume * len(points) == pytest.approx(link.mass)
    np.testing.assert_allclose(np.trace(spread) - np.diag(spread), np.diag(link.inertia), rtol=0.07)


@given(SHAPES, st.integers(1, 5))
def test_tetrahedra_tile_the_shape(morph, resolution):
    for cells, shortfall in ((resolution, 0.6), (16, 0.08)):
        entity = js.Scene().add_entity(morph.replace(resolution=cells), FEM.Elastic())
        surface = trimesh.Trimesh(entity.desc.body.points.array, entity.surface_triangles)
        parts = volumes(entity.desc.body)
        assert surface.is_watertight and surface.euler_number == 2 and parts.min() > 0
        assert parts.sum() == pytest.approx(surface.volume)
        assert -1e-9 < 1 - 1000 * parts.sum() / body_of(morph).links[0].mass < shortfall


def test_random_particles_follow_their_seed():
    a, b, c = (body_of(CUBE, MPM.Sand(sampler="random", seed=seed)) for seed in (1, 1, 2))
    assert a == b != c


@pytest.fixture
def ring():
    return trimesh.creation.torus(0.08, 0.03, major_sections=48, minor_sections=24)


@pytest.mark.parametrize("fault", ["none", "holes", "inside out", "mixed winding"])
def test_a_mesh_is_filled_whatever_its_faults(ring, fault, tmp_path):
    faces, some = ring.faces.copy(), np.random.default_rng(0).random(len(ring.faces))
    faces = faces[some > 0.1] if fault == "holes" else faces
    flipped = {"inside out": some < 2, "mixed winding": some < 0.5}.get(fault, [])
    faces[flipped] = faces[flipped, ::-1]
    trimesh.Trimesh(ring.vertices / 2, faces).export(tmp_path / "ring.stl")
    body = body_of(
        Mesh(file=tmp_path / "ring.stl", scale=2, pos=(0, 0, 1), euler=(90, 0, 0)), MPM.Snow()
    )
    x, z, y = (body.points.array - (0, 0, 1)).T
    assert np.hypot(np.hypot(x, y) - 0.08, z).max() < 0.0305
    assert body.volume * len(x) == pytest.approx(ring.volume, rel=0.05)


def test_a_surface_is_meshed_the_same_each_time(ring, tmp_path, monkeypatch, capfd):
    ring.export(tmp_path / "ring.obj")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    first, second = (body_of(Mesh(file="ring.obj", resolution=12), FEM.Elastic()) for _ in range(2))
    assert first == second and volumes(first).sum() == pytest.approx(ring.volume, rel=0.05)
    assert {path.name for path in tmp_path.iterdir()} == {"ring.obj", "cache"} and not any(
        capfd.readouterr()
    )


@pytest.mark.parametrize("suffix, kind", [(".msh", "gmsh"), (".vtk", "vtk"), (".vtu", "vtu")])
def test_files_of_tetrahedra(suffix, kind, tmp_path):
    """With an unused point, and half of the tetrahedra wound the other way."""
    made, path = body_of(CUBE, FEM.Elastic()), tmp_path / f"cube{suffix}"
    points, tets = np.vstack([(9, 9, 9), made.points.array]), made.tets.array + 1
    tets[::2] = tets[::2, [1, 0, 2, 3]]
    meshio.Mesh(points, [("tetra", tets)]).write(path, kind)
    read = body_of(Mesh(file=path, scale=2), FEM.Elastic())
    assert len(read.points) == len(made.points)
    np.testing.assert_allclose(volumes(read), 8 * volumes(made))
    filled = body_of(Mesh(file=path), MPM.Elastic())
    np.testing.assert_allclose(
        filled.points.array, body_of(CUBE, MPM.Elastic()).points.array, atol=1e-9
    )


def test_bad_meshes_are_refused(tmp_path, write, monkeypatch):
    points = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0.0)])
    for cells, words in (
        ([("tetra", [(0, 1, 2, 3), (0, 1, 2, 4)])], "degenerate tetrahedra.*: 1"),
        ([("tetra", [(0, 1, 2, 3), (1, 0, 2, 3)])], "more than once"),
        ([("triangle", [(0, 1, 2)])], "tetrahedra alone.*'triangle'"),
    ):
        meshio.Mesh(points, cells).write(tmp_path / "a.vtu")
        with pytest.raises(js.AssetError, match=f"a.vtu.*{words}"):
            body_of(Mesh(file=tmp_path / "a.vtu"), FEM.Elastic())
    for name in ("a.msh", "a.vtk", "a.vtu", "a.obj"):
        with pytest.raises(js.AssetError, match=name):
            body_of(Mesh(file=write("nonsense", name)), FEM.Elastic())
    sheet = write("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "sheet.obj")
    with pytest.raises(js.AssetError, match=r"sheet\.obj.*no volume"):
        body_of(Mesh(file=sheet), FEM.Elastic())
    with pytest.raises(js.SceneError, match="too thin"):
        body_of(Mesh(file=sheet), MPM.Elastic())
    monkeypatch.setitem(sys.modules, "meshio", None)
    with pytest.raises(js.AssetError, match="pip install meshio"):
        body_of(Mesh(file=tmp_path / "a.vtu"), FEM.Elastic())


def built(*entities, **options):
    scene = js.Scene(**options)
    for entity in entities:
        scene.add_entity(*entity)
    scene.build()


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: MPM.Elastic(nu=0.5), "nu must be above -1 and below 0.5"),
        (lambda: FEM.Elastic(E=0), "E should be greater than 0"),
        (lambda: MPM.Sand(friction_angle=30), "radians"),
        (lambda: MPM.Sand(seed=3), 'sampler="random"'),
        (lambda: FEM.Elastic(model="rubber"), "stable_neohookean"),
        (lambda: MPMOptions(lower_bound=(0, 0, 2)), "must be below upper_bound"),
        (lambda: MPMOptions(particle_size=0.1), "over a cell"),
        (lambda: FEMOptions(lower_bound=(0, 0, 0)), "both"),
        (lambda: FEMOptions(iterations=3), "implicit"),
        (lambda: body_of(Box(size=(0.1, 0.1, 0.002)), MPM.Sand()), "too thin.*particle_size"),
        (lambda: body_of(Box(size=(100, 100, 100)), MPM.Sand()), "more than memory holds"),
        (lambda: body_of(CUBE.replace(resolution=10**4), FEM.Elastic()), "more than memory holds"),
        (lambda: body_of(Box(size=(1, 1, 1e-7)), FEM.Elastic()), "degenerate"),
        (lambda: body_of(CUBE.replace(resolution=4), MPM.Sand()), "resolution="),
        (lambda: body_of(Plane(), MPM.Sand()), "Plane cannot be of this deformable"),
        (lambda: built((Sphere(radius=0.1), MPM.Sand())), "outside the domain.*lower_bound"),
        (lambda: built((Plane(),), (Sphere(), FEM.Elastic())), "0.5 m inside plane"),
        (
            lambda: built((CUBE, MPM.Sand()), mpm_options=MPMOptions(upper_bound=(99, 99, 99))),
            "grid of.*too large",
        ),
        (lambda: built((CUBE, MPM.Sand()), sim_options=SimOptions(substeps=2)), "at least 38"),
        (
            lambda: built((CUBE, FEM.Elastic()), fem_options=FEMOptions(substeps=2)),
            "at least 48.*implicit",
        ),
        (
            lambda: built((CUBE, MPM.Sand()), (CUBE.replace(collision=False), MPM.Sand())),
            "always meet",
        ),
        (
            lambda: built(
                (Plane(),), (CUBE, FEM.Elastic()), (CUBE.replace(collision=False), FEM.Elastic())
            ),
            "same planes",
        ),
    ],
)
def test_bad_input_is_named_before_anything_is_allocated(call, words):
    before = len(jax.live_arrays())
    with pytest.raises(js.JaxsimError, match=words):
        call()
    assert len(jax.live_arrays()) <= before


@pytest.mark.parametrize("kind", [MPM, FEM], ids=["mpm", "fem"])
def test_accessors_of_a_batch(kind):
    scene, body = soft_scene(CUBE, kind.Muscle(E=1e4, n_groups=2), mpm=ROOM, n_envs=3)
    model, cells = scene.model, len(body.get_material()["E"])
    assert body.get_mass() == pytest.approx(1) and body.get_stress().shape == (3, cells, 3, 3)
    for values, words in (
        ({"E": 2e4, "nu": 0.5}, "nu must be above -1 and below 0.5"),
        ({"E": 0}, "E must be above 0"),
        ({"E": np.ones(7)}, "E must have shape"),
        ({"Rho": 1}, "Did you mean 'rho'"),
        ({"damping": 1}, "no number 'damping'"),
    ):
        with pytest.raises(js.SceneError, match=words):
            body.set_material(**values)
    with pytest.raises(js.SceneError, match="from 0 to 1"):
        body.set_muscle(np.full(cells, 2))
    assert scene.model is model

    body.set_material(rho=[1000, 2000, 3000], E=np.linspace(1e3, 1e4, cells))
    body.set_material(envs_idx=[2], rho=500, friction=0.1)
    np.testing.assert_allclose(body.get_mass(), (1, 2, 0.5), rtol=1e-5)
    np.testing.assert_allclose(body.get_particles_mass().sum(axis=1), (1, 2, 0.5), rtol=1e-5)
    np.testing.assert_allclose(body.get_friction(), (1, 1, 0.1))
    assert body.get_material()["E"].shape == (cells,)
    body.set_position((0.1, 0, 0.2), envs_idx=[1])
    body.set_velocity([(1, 0, 0), (2, 0, 0), (3, 0, 0)])
    body.set_actuation((0.1, 0.2), envs_idx=[0])
    body.set_muscle(muscle_direction=(3, 4, 0))
    np.testing.assert_allclose(body.get_com([0, 1]), [(0, 0, 0.1), (0.1, 0, 0.2)], atol=1e-6)
    np.testing.assert_allclose(body.get_kinetic_energy(), (0.5, 4, 2.25), rtol=1e-5)
    np.testing.assert_allclose(body.get_actuation(), [(0.1, 0.2), (0, 0), (0, 0)])
    np.testing.assert_allclose(body.get_muscle()[1], np.tile((0.6, 0.8, 0), (cells, 1)), rtol=1e-6)


@pytest.mark.parametrize("kind", [MPM, FEM], ids=["mpm", "fem"])
def test_a_rebuild_keeps_what_was_set(kind):
    masks = {} if kind is MPM else {"contype": 0, "conaffinity": 0}
    scene = js.Scene(mpm_options=MPMOptions(**ROOM))
    first = scene.add_entity(
        Sphere(radius=0.04, pos=(0.2, 0, 0.1), **masks), kind.Muscle(n_groups=3)
    )
    body = scene.add_entity(CUBE.replace(**masks), kind.Muscle(n_groups=2))
    scene.build()
    body.set_muscle(np.arange(len(body.get_muscle()[0])) % 2)
    body.set_material(E=5e4), body.set_actuation((0.1, 0.3))
    body.set_particles_pos(body.get_particles_pos() * 1.01)
    stress = body.get_stress()
    assert not np.abs(first.get_stress()).max() > 10 and np.abs(stress).max() > 1e4
    scene.remove_entity(first)
    scene.rebuild()
    np.testing.assert_allclose(body.get_stress(), stress, atol=0.5)
