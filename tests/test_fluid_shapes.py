"""What PBD, SPH and smoke make of morphs and options, sound and not."""

import numpy as np
import pytest
import trimesh

import jaxsim as js
from jaxsim.materials import PBD, SF, SPH
from jaxsim.morphs import Box, Line, Mesh, Plane, Sheet, Sphere

from .helpers import built, filling, run, walls

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 3 4 1\n"
CUBE = filling(0.1, 0.1, 0.1)


def test_masses_and_counts():
    for morph, material, count, mass in (
        (Sheet(size=(2, 1), resolution=4), PBD.Cloth(rho=3), 15, 6),
        (Sheet(resolution=(1, 3)), PBD.Cloth(), 8, 0.2),
        (Line(end=(0, 3, 4), resolution=1), PBD.Rope(rho=2), 2, 10),
        (filling(0.1, 0.06, 0.059), SPH.Liquid(), 30, 0.24),
        (CUBE, PBD.Particle(rho=500), 125, 0.5),
    ):
        _, body = built((morph, material))
        assert body.n_particles == count and body.get_mass() == pytest.approx(mass, rel=1e-5)
        assert body.get_particles_mass().sum() == pytest.approx(mass, rel=1e-5)


def test_cloth_keeps_the_order_of_its_files_vertices(write):
    text = SQUARE.replace("f 3 4 1", "vt 0 0\nvt 1 1\nf 3/1 4/1 1/1\nf 1/2 2/1 3/2")
    _, cloth = built((Mesh(file=write(text, "a.obj"), scale=2), PBD.Cloth()))
    assert cloth.get_particles_pos().tolist() == [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]]


def test_a_curved_closed_mesh_is_at_rest_as_it_is(tmp_path):
    """An STL file repeats every vertex, which is no fault."""
    trimesh.creation.icosphere(1).export(tmp_path / "ball.stl")
    material = PBD.Cloth(bending_compliance=0)
    scene, cloth = built((Mesh(file=tmp_path / "ball.stl"), material), sim={"gravity": (0, 0, 0)})
    run(scene, 10)
    assert cloth.n_particles == 42 and np.abs(cloth.get_particles_vel()).max() < 1e-3


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("v 0 0 0\nv 1 1 0\nf 5 2 6", r"duplicate vertices \(2\)"),
        ("v 2 0 0\nf 1 2 3\nf 1 2 5", r"faces with no area \(1\), vertices of no face \(1\)"),
        ("f 1 2 3\nf 3 2 1", r"duplicate faces \(1\)"),
    ],
)
def test_a_faulty_cloth_is_mended_with_a_warning(rest, message, write):
    with pytest.warns(js.JaxsimWarning, match=message):
        scene, cloth = built((Mesh(file=write(SQUARE + rest, "a.obj")), PBD.Cloth()))
    assert cloth.n_particles == 4 and cloth.get_mass() == pytest.approx(0.2)
    assert scene.model.pbd.hinges.shape == (4, 1, 1)


@pytest.mark.parametrize("text", ["v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3", "v 0 0 nan\n" + SQUARE, ""])
def test_a_mesh_that_is_no_cloth_is_refused(text, write):
    with pytest.raises(js.AssetError, match=r"a\.obj"):
        built((Mesh(file=write(text, "a.obj")), PBD.Cloth()))


@pytest.mark.parametrize("liquid", [SPH.Liquid(), PBD.Liquid()], ids=["sph", "pbd"])
def test_of_two_liquids_in_one_place_the_later_stays(liquid):
    options = {liquid.solver: walls(0.1, 0.1, 1)}
    drop = Box(size=(0.04,) * 3, pos=(0.04, 0.04, 0.04))
    with pytest.warns(js.JaxsimWarning, match="8 of box_0, within box_1"):
        scene, pool, drop = built((CUBE, liquid), (drop, liquid), **options)
    assert pool.get_particles_active().sum() == 117 and drop.get_particles_active().all()
    run(scene, 3)
    assert np.abs(drop.get_particles_vel()).max() < 0.3


@pytest.mark.parametrize(
    ("members", "options", "message"),
    [
        ([(Sphere(radius=0.1), SPH.Liquid())], {}, r"outside the domain.*SPHOptions\(lower_bound"),
        ([(CUBE, PBD.Liquid())], {"pbd": walls(1, 1, 0.05)}, r"outside the domain.*PBDOptions"),
        ([(Sphere(), SF.Smoke())], {}, r"outside the domain.*SFOptions"),
        ([(Plane(pos=(0, 0, 0.05)),), (CUBE, SPH.Liquid())], {}, "inside plane"),
        ([(CUBE, SPH.Liquid())], {"sph": {"particle_size": 1e-6}}, r"memory.*SPHOptions\(particle"),
        ([(CUBE, PBD.Liquid())], {"pbd": {"particle_size": 1e-6}}, r"memory.*PBDOptions\(particle"),
        (
            [(CUBE, SPH.Liquid())],
            {"n_envs": 10**5, "sph": {"particle_size": 0.002}},
            "125,000 SPH particles would take",
        ),
        ([(Sphere(radius=0.001), SF.Smoke())], {"smoke": {"res": 9000}}, r"Lower SFOptions\(res"),
        ([(Sheet(resolution=10**6), PBD.Cloth())], {}, "memory.*resolution="),
        ([(filling(1, 1, 0.01), SPH.Liquid())], {}, "too thin"),
        ([(CUBE, SPH.Liquid())], {"sph": walls(0.1, 1, 1, periodic=(1, 0, 0))}, "at least 7"),
        ([(CUBE, SPH.Liquid())], {"sph": {"substeps": 1}}, "needs at least .*max_speed="),
        ([(CUBE, PBD.Liquid(viscosity=1e3))], {"pbd": {"substeps": 1}}, "lower the viscosity"),
        ([(CUBE, SPH.Liquid())], {"sph": {"iterations": 3}}, 'need pressure_solver="DFSPH"'),
        ([(CUBE.replace(fixed=True), SPH.Liquid())], {}, "cannot be held"),
        ([(CUBE.replace(resolution=3), SPH.Liquid())], {}, "resolution= divides"),
        ([(CUBE, PBD.Cloth())], {}, "takes a Sheet or a Mesh"),
        ([(Sheet(), PBD.Rope())], {}, "a Line"),
        ([(js.morphs.Nowhere(n_particles=3), SF.Smoke())], {}, "A Nowhere cannot be"),
        ([(Sheet(),)], {}, "cannot be rigid"),
        ([(Line(), SPH.Liquid())], {}, "A Line cannot be"),
    ],
)
def test_refusals(members, options, message):
    with pytest.raises(js.SceneError, match=message):
        built(*members, **options)


def test_materials_and_accessors_refuse_what_they_lack():
    _, cloth = built((Sheet(resolution=2), PBD.Cloth(kinetic_friction=0.5)))
    _, water = built((CUBE, SPH.Liquid()))
    coarse = js.Scene(sph_options=js.options.SPHOptions(particle_size=0.05))
    coarse.copy_entity(water)
    assert np.all(cloth.get_friction() == 0.5)
    for call, message in (
        (lambda: PBD.Cloth(static_friction=0.1), "at least friction=0.3"),
        (lambda: SF.Smoke(jet_rate=3), "needs jet_vel="),
        (lambda: Line(end=(0, 0, 0)), "must differ"),
        (lambda: cloth.set_particles_active(False), "tied together"),
        (lambda: water.set_material(gamma=1), "gamma= when you add it"),
        (lambda: water.set_material(rho=0), "rho must be above 0"),
        (coarse.build, "made for particle_size=0.02"),
    ):
        with pytest.raises(js.SceneError, match=message):
            call()


def test_what_cannot_be_honoured_is_said():
    with pytest.warns(js.JaxsimWarning, match="'box_0' is over 20 times as dense as 'box_1'"):
        built((CUBE, SPH.Liquid()), (filling(0.1, 0.1, 0.1, above=1), SPH.Liquid(rho=1.2)))
    with pytest.warns(js.JaxsimWarning, match=r"softer than its stretch_compliance.*substeps=\d+"):
        built((Sheet(), PBD.Cloth(stretch_compliance=1e-9)))
    with pytest.warns(js.JaxsimWarning, match="pass through each other: 'box_0 and line_0'"):
        built((CUBE, js.materials.SF.Smoke()), (Line(), PBD.Rope()))


def test_a_list_of_another_layout_in_a_file_is_made_anew():
    from jaxsim.io.arrays import filled, named

    scene, _ = built((CUBE, SPH.Liquid()), sph=walls(0.1, 0.1, 1))
    start = scene.get_state()
    arrays = named(run(scene, 1))
    arrays["cache/sph.neighbors.index"] = np.zeros((3, 3), np.int32)
    assert js.states_equal(filled(start, arrays, 0).sph.neighbors, start.sph.neighbors)


def test_liquid_that_joins_a_running_scene_takes_its_place_from_where_the_rest_now_is():
    scene, pool = built((CUBE, SPH.Liquid()), n_envs=2)
    pool.set_position((1, 0.05, 0.05), envs_idx=[1])
    scene.add_entity(CUBE.replace(pos=(1.04, 0.05, 0.05)), SPH.Liquid())
    with pytest.warns(js.JaxsimWarning, match="75 of box_0, within box_1"):
        scene.rebuild()
    assert pool.get_particles_active().sum(axis=1).tolist() == [125, 50]
    scene.reset()
    assert pool.get_particles_active().all()


def test_force_fields_count_towards_the_top_speed():
    falling, _ = built((filling(0.1, 0.1, 0.1, above=0.91), SPH.Liquid()))
    pull = js.force_fields.Constant(strength=9.81)
    pulled, *_ = built((CUBE, SPH.Liquid()), pull, sim={"gravity": (0, 0, 0)})
    assert pulled.substeps == falling.substeps
