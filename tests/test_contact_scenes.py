"""Concave meshes, terrain, real robots, and piles."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.sim.contacts import rigid_contacts
from jaxsim.solvers.rigid import topology

from .helpers import built, central_difference, long, robot_data_file, run, scene_of

G = 9.81
Plane, Sphere, Box, Mesh = js.morphs.Plane, js.morphs.Sphere, js.morphs.Box, js.morphs.Mesh
Rigid, Terrain = js.materials.Rigid, js.morphs.Terrain


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.mark.validate
@pytest.mark.parametrize("thickness", [0.02, 0.0])
def test_a_ball_settles_inside_a_bowl(thickness, tmp_path):
    arc = np.linspace(-np.pi / 2, 0, 9)
    rims = [r * np.column_stack([np.cos(arc), np.sin(arc)]) for r in (0.2 + thickness, 0.2)]
    profile = np.concatenate([rims[0], rims[1][::-1]]) if thickness else rims[0]
    trimesh.creation.revolve(profile, sections=24).export(tmp_path / "bowl.stl")
    ball = Sphere(radius=0.03, pos=(0.1, 0.03, 0.05))
    material = Rigid(rolling_friction=5e-4)
    scene, ball = scene_of(Mesh(file=tmp_path / "bowl.stl", fixed=True), ball, material=material)
    run(scene, 800)
    assert np.linalg.norm(ball.get_pos()) == pytest.approx(0.17, abs=0.015)
    assert ball.get_pos()[2] < -0.15 and np.abs(ball.get_qvel()).max() < 1e-3


@pytest.mark.validate
def test_a_ring_falls_over_a_peg(tmp_path):
    trimesh.creation.torus(0.06, 0.015).export(tmp_path / "ring.stl")
    peg = js.morphs.Cylinder(radius=0.02, height=0.2, pos=(0, 0, 0.1), fixed=True)
    ring = Mesh(file=tmp_path / "ring.stl", pos=(0.025, 0, 0.3), euler=(15, 10, 0))
    scene, *_, ring = built((Plane(),), (peg, Rigid(friction=0.2)), (ring, Rigid(friction=0.2)))
    run(scene, 300)
    assert ring.get_pos()[2] == pytest.approx(0.015, abs=1e-3)
    assert np.linalg.norm(ring.get_pos()[:2]) < 0.027 and np.abs(ring.get_qvel()).max() < 1e-3


@pytest.mark.validate
def test_the_creases_of_an_even_slope_are_not_felt(precision):
    slope = -0.3 * 0.05 * np.arange(61)[:, None] + np.zeros(21)
    normal, downhill = np.array([[0.3, 0, 1], [1, 0, -0.3]]) / np.hypot(1, 0.3)
    block = Box(
        size=(0.12, 0.1, 0.06),
        pos=(0.2, 0.3, -0.06) + 0.03 * normal,
        euler=(0, np.degrees(np.arctan(0.3)), 0),
    )
    ball = Sphere(radius=0.04, pos=(0.2, 0.7, -0.06) + 0.04 * normal)
    ground = Terrain(height_field=slope, horizontal_scale=0.05)
    scene, _, block, ball = built((ground,), (block, Rigid(friction=0.1)), (ball,))
    run(scene, 100)
    sine, cosine = normal[0], normal[2]
    np.testing.assert_allclose(block.get_vel(), G * (sine - 0.1 * cosine) * downhill, atol=0.01)
    np.testing.assert_allclose(ball.get_vel(), G * sine * 5 / 7 * downhill, atol=0.01)


@pytest.mark.validate
def test_a_plank_rests_across_ridges_and_a_fast_ball_ends_between_them():
    ridges = 0.1 * (np.arange(21) % 2)[:, None] + np.zeros(21)
    plank = Box(size=(0.5, 0.1, 0.02), pos=(0.6, 0.45, 0.13), euler=(0, 0, 20))
    ball = Sphere(radius=0.02, pos=(1.2, 1.5, 1.0))
    scene, _, plank, ball = built(
        (Terrain(height_field=ridges, horizontal_scale=0.1),), (plank,), (ball,)
    )
    ball.set_qvel([1.1, -0.55, -20, 0, 0, 0])
    run(scene, 100)
    assert ball.get_pos()[2] == pytest.approx(0.02 * np.sqrt(2), abs=2e-4)  # in a groove
    np.testing.assert_allclose(plank.get_pos(), [0.6, 0.45, 0.11], atol=2e-4)


@pytest.mark.validate
def test_the_panda_picks_up_a_cube(precision):
    panda = js.morphs.URDF(file=robot_data_file("panda"), fixed=True)
    cube = Box(size=(0.04, 0.04, 0.04), pos=(0.5, 0, 0.02))
    scene, _, robot, cube = built((Plane(),), (panda,), (cube,))
    low = np.array([0, 0.4875, 0, -2.3576, 0, 2.8451, 0.7854, 0.035, 0.035])
    high = np.array([0, 0.1072, 0, -2.3918, 0, 2.4990, 0.7854, 0.035, 0.035])
    robot.set_dofs_kp([4000, 4000, 3000, 3000, 500, 500, 200, 200, 200])
    robot.set_dofs_kv([200, 200, 150, 150, 20, 20, 5, 5, 5])
    robot.set_qpos(high)
    closed = np.arange(9) < 7
    for a, b in ((high, low), (low, low * closed), (low * closed, high * closed)):
        for t in np.linspace(0, 1, 80):
            robot.control_dofs_position(a + t * (b - a))
            scene.step()
    run(scene, 100)
    held = cube.get_pos()
    run(scene, 500)
    assert held[2] > 0.15 and np.linalg.norm(cube.get_pos() - held) < 1e-4
    forces = robot.get_links_net_contact_force()
    assert forces[:, 2].sum() == pytest.approx(-0.064 * G, rel=0.01)
    assert np.count_nonzero(np.abs(forces).max(axis=1) > 1) == 2  # the fingers, and no other link


@pytest.mark.validate
def test_the_go2_stands_on_rough_terrain(precision):
    rough = Terrain(
        subterrain_types="random_uniform_terrain",
        subterrain_size=(2, 2),
        horizontal_scale=0.1,
        subterrain_parameters={"random_uniform_terrain": {"min_height": -0.03, "max_height": 0.03}},
        pos=(-1, -1, 0),
    )
    scene, robot = scene_of(rough, js.morphs.URDF(file=robot_data_file("go2"), pos=(0, 0, 0.38)))
    stance = np.tile([0.0, 0.8, -1.5], 4)
    robot.set_dofs_position(stance, range(6, 18))
    robot.control_dofs_position(stance, range(6, 18))
    run(scene, 400)
    stood = robot.get_pos()
    run(scene, 500)
    assert 0.25 < stood[2] < 0.36 and np.linalg.norm(robot.get_pos() - stood) < 1e-3
    weight = robot.get_links_net_contact_force().sum(axis=0)
    np.testing.assert_allclose(weight, [0, 0, robot.get_mass() * G], atol=0.1)
    assert robot.get_contacts()["penetration"].max() < 1e-3


def heap(n):
    rng = np.random.default_rng(0)
    return [
        Box(
            size=rng.uniform(0.07, 0.1, 3),
            pos=(0.18 * (i % 3), 0.18 * (i // 3 % 3), 0.1 + 0.18 * (i // 9)),
            quat=Rotation.random(None, rng).as_quat(),
        )
        for i in range(n)
    ]


@pytest.mark.validate
def test_a_pile_in_blocks_comes_to_rest_on_the_floor_with_no_overlap(optimised):
    scene, _ = scene_of(Plane(), *heap(27), material=Rigid(friction=0.5))
    assert not scene.model.rigid.topology.partition.is_whole
    final = run(scene, 400)
    assert np.median(np.abs(final.rigid.qvel)) < 1e-4 and final.rigid.links_pos[1:, 2].min() > 0.034
    floor, *boxes = scene.entities
    weight = G * sum(float(box.get_mass()) for box in boxes)
    assert floor.get_links_net_contact_force()[0, 2] == pytest.approx(-weight, rel=0.01)
    assert rigid_contacts(scene.model, final)[0].depth.max() < 3e-4


@pytest.mark.validate
@pytest.mark.parametrize("law", ["coulomb", "mujoco"])
def test_blocks_give_the_motion_and_the_gradient_of_one_dense_matrix(law, float64, monkeypatch):
    def outcome(dense_dofs):
        monkeypatch.setattr(topology, "DENSE_DOFS", dense_dofs)
        jax.clear_caches()
        go2 = js.morphs.URDF(file=robot_data_file("go2"), pos=(1, 0, 0.4), collision=False)
        tilted = [m.replace(pos=(0.01 * i, 0, 0.06 + 0.11 * i)) for i, m in enumerate(heap(3))]
        rolls = Rigid(rolling_friction=1e-3)
        scene, *_ = built(
            (Plane(),), (go2,), *((m, rolls) for m in tilted), rigid={"contact_model": law}
        )
        model, start = scene.model, scene.get_state()
        assert model.rigid.topology.partition.is_whole == bool(dense_dofs)

        def loss(qvel):
            moving = start.replace(rigid=start.rigid.replace(qvel=qvel))
            return jnp.sum(jnp.sin(js.rollout(model, moving, n_steps=12)[0].rigid.qpos))

        return jax.jit(jax.value_and_grad(loss))

    qvel, way = np.random.default_rng(0).normal(size=(2, 36)) * 0.3
    (value, gradient), both = outcome(1000)(qvel), outcome(0)
    np.testing.assert_allclose(both(qvel)[0], value, rtol=1e-9)
    np.testing.assert_allclose(both(qvel)[1], gradient, atol=1e-7)
    slope = central_difference(lambda x: both(x)[0], qvel, way, 1e-6)
    assert gradient @ way == pytest.approx(slope, rel=1e-4)
    jax.clear_caches()


@pytest.mark.validate
@pytest.mark.parametrize("shape", ["box", long("ell")])
def test_a_snapshot_in_the_middle_of_a_blow_goes_on_bit_for_bit(shape, tmp_path):
    bars = [((0.1, 0.1, 0.05), (0, 0, -0.025)), ((0.05, 0.1, 0.05), (-0.025, 0, 0.025))]
    parts = [
        trimesh.creation.box(size).apply_translation(np.add(pos, (0, 0, 1e-4 * k)))
        for k, (size, pos) in enumerate(bars)
    ]
    trimesh.util.concatenate(parts).export(tmp_path / "ell.obj")
    places = [{"pos": (0, 0, 0.05 + 0.101 * k)} for k in range(5)]
    body = {
        "box": partial(Box, size=(0.1, 0.1, 0.1)),
        "ell": partial(Mesh, file=tmp_path / "ell.obj"),
    }
    pusher = Box(size=(0.1, 0.1, 0.1), pos=(0.15, 0.02, 0.15))
    scene, pusher = scene_of(Plane(), *(body[shape](**place) for place in places), pusher)
    pusher.set_qvel([-2, 0, 0, 0, 0, 0])
    run(scene, 3)
    assert -1.9 < pusher.get_vel()[0] < -0.1
    copy = js.Scene.restore(scene.snapshot())
    assert js.states_equal(run(copy, 1000), run(scene, 1000))


@pytest.mark.validate
@pytest.mark.parametrize("ground", ["plane", "table", "terrain"])
def test_thin_things_land_and_lie_still(ground, optimised, tmp_path, record_property):
    trimesh.creation.cylinder(0.12, 0.01, sections=48).export(tmp_path / "plate.stl")
    trimesh.creation.icosphere(2, 0.05).apply_scale((1, 0.8, 0.4)).export(tmp_path / "pebble.stl")
    things = {  # and the height of each at rest
        js.morphs.Cylinder(radius=0.12, height=0.01): 0.005,
        js.morphs.Cylinder(radius=0.012, height=0.002): 0.001,
        Mesh(file=tmp_path / "plate.stl"): 0.005,
        Box(size=(0.5, 0.01, 0.01)): 0.005,
        Box(size=(0.085, 0.055, 0.001)): 0.0005,
        Mesh(file=tmp_path / "pebble.stl"): 0.02,
    }
    below = {
        "plane": Plane(),
        "table": Box(size=(3, 3, 0.02), pos=(0, 0, -0.01), fixed=True),
        "terrain": Terrain(height_field=np.zeros((13, 13)), pos=(-1.5, -1.5, 0)),
    }[ground]
    above = [morph.replace(pos=(0, 0, 0.5)) for morph in things]
    scene, thing = scene_of(below, above, n_envs=24)
    angles = np.random.default_rng(0).uniform((-25, -25, 0), (25, 25, 180), (24, 3))
    thing.set_quat(Rotation.from_euler("xyz", angles, degrees=True).as_quat(scalar_first=True))
    thing.set_pos((0.02, -0.04, 0.2))
    final, heights = js.rollout(
        scene.model, scene.get_state(), n_steps=500, observe=lambda _, s: thing.get_pos(state=s)[2]
    )
    js.check(final)
    depths = np.array(list(things.values()))[thing.variants_idx] - heights
    record_property("deepest, m", depths.max())
    assert depths.max() < 0.002 and np.abs(depths[-1]).max() < 5e-4
    assert np.abs(final.rigid.qvel).max() < 0.01


@pytest.mark.validate
def test_a_gram_carries_kilograms():
    feet = [
        Box(size=(0.01,) * 3, pos=(x, y, 0.005))
        for x, y in ((0.07, 0), (-0.04, 0.06), (-0.04, -0.06))
    ]
    scene, load = scene_of(Plane(), *feet, Box(size=(0.3, 0.3, 0.1), pos=(0, 0, 0.06)))
    run(scene, 300)
    np.testing.assert_allclose(load.get_pos(), [0, 0, 0.06], atol=1e-3)
    assert np.abs(scene.get_state().rigid.qvel).max() < 1e-3


def boat_of(write, vertices, ground, **options):
    grounds = {"plane": 'size="1 1 1"', "hfield": 'hfield="level"'}
    path = write(f"""<mujoco><option timestep=".004"/><asset>
      <mesh name="boat" vertex="{" ".join(map(str, np.ravel(vertices)))}"/>
      <hfield name="level" nrow="3" ncol="3" size="1 1 .1 .1"/></asset>
      <worldbody><geom type="{ground}" {grounds[ground]}/>
      <body><freejoint/><geom type="mesh" mesh="boat"/></body></worldbody></mujoco>""")
    return scene_of(js.morphs.MJCF(file=path), **options)


@pytest.mark.parametrize("law", [long("coulomb"), "mujoco"])
@pytest.mark.parametrize("ground", ["plane", long("hfield")])
def test_a_keel_between_the_corners_of_a_hull_does_not_stay_in_the_ground(write, ground, law):
    corners = [(x, y, z) for x in (-0.5, 0.5) for y in (-0.4, 0.4) for z in (0, 0.1)]
    keel = (0.02, 0.03, -0.01)
    scene, boat = boat_of(write, [*corners, keel], ground, n_envs=4, contact_model=law)
    boat.set_qpos([[0, 0, height, 1, 0, 0, 0] for height in (-0.002, 0.1, 0.3, 0.6)])
    assert not run(scene, 500).status.any()
    qpos = np.array(boat.get_qpos())
    heights = qpos[:, 2] + Rotation.from_quat(qpos[:, 3:], scalar_first=True).apply(keel)[:, 2]
    np.testing.assert_allclose(heights, 0, atol=1e-3)


@pytest.mark.validate
@pytest.mark.parametrize("ground", ["plane", "hfield"])
def test_a_contact_has_about_a_third_of_the_depth_of_the_deepest_vertex(write, ground):
    angles, n, rng = np.arange(8) * np.pi / 4, 1024, np.random.default_rng(0)
    vertices = [(0.5 * np.cos(a), 0.4 * np.sin(a), z) for a in angles for z in (0, 0.1)]
    vertices += [(0.02, 0.03, -0.012)]
    _, boat = boat_of(write, vertices, ground, n_envs=n, contact_model="mujoco")
    turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, (n, 3)) * [0.01, 0.01, 3])
    depth = rng.uniform(0.01, 0.02, n)
    z = -depth - np.min([turn.apply(vertex)[:, 2] for vertex in vertices], axis=0)
    boat.set_qpos(np.c_[rng.uniform(-0.3, 0.3, (n, 2)), z, turn.as_quat(scalar_first=True)])
    found = boat.get_contacts()
    seen = np.where(found["valid_mask"], found["penetration"], 0).max(axis=1)
    assert (depth / 3 - seen).max() < 1e-3, "within a thousandth of its size, all is level"
    assert (seen - depth).max() < 1e-4
