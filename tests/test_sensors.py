"""Sensors against closed forms and MuJoCo, and their flaws as part of the state."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim import sensors

from .helpers import MODELS, central_difference, mujoco_model, run

G = np.array([0, 0, 9.81])
BALL = js.morphs.Sphere(radius=0.1, pos=(0, 0, 0.1))


def sensed(morphs, *options, n_envs=0, link=None, **sim):
    """A built scene, its last entity, and the sensors on that."""
    scene = js.Scene(js.options.SimOptions(**sim))
    entity = [scene.add_entity(morph) for morph in morphs][-1]
    own = [scene.add_sensor(entity.get_link(link) if link else entity, x) for x in options]
    scene.build(n_envs=n_envs)
    return scene, entity, *own


@pytest.mark.float32_first
def test_an_imu_at_rest_falling_and_spinning(precision):
    turn = Rotation.from_euler("xyz", (30, 40, 50), degrees=True).inv()
    offsets = {"euler_offset": (30, 40, 50)}, {"pos_offset": (0.05, 0, 0)}
    scene, ball, turned, aside = sensed(
        [js.morphs.Plane(), BALL], *(sensors.IMU(**x) for x in offsets)
    )
    run(scene, 30)
    np.testing.assert_allclose(turned.read().lin_acc, turn.apply(G), atol=1e-3)
    np.testing.assert_allclose(turned.read().mag, turn.apply((0, 0, 0.5)), atol=1e-5)
    ball.set_pos((0, 0, 9))
    run(scene, 3)
    np.testing.assert_allclose(turned.read().lin_acc, 0, atol=1e-4)
    ball.set_dofs_velocity((0, 0, 0, 0, 0, 7))
    run(scene, 3)
    assert aside.read().lin_acc.dtype == precision
    np.testing.assert_allclose(aside.read().lin_acc, (-(7**2) * 0.05, 0, 0), atol=1e-4)
    np.testing.assert_allclose(turned.read().ang_vel, turn.apply((0, 0, 7)), atol=1e-5)


@pytest.mark.validate
def test_contact_sensors_feel_the_weight():
    box = js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.05))
    scene, body, touch, firm, force, limited = sensed(
        [js.morphs.Plane(), box],
        sensors.Contact(),
        sensors.Contact(threshold=100),
        sensors.ContactForce(euler_offset=(90, 0, 0)),
        sensors.ContactForce(max_force=0.5),
    )
    run(scene, 30)
    assert touch.read() and not firm.read()
    np.testing.assert_allclose(force.read(), (0, 9.81 * body.get_mass(), 0), atol=1e-3)
    np.testing.assert_allclose(limited.read(), (0, 0, 0.5), atol=1e-3)
    body.set_pos((0, 0, 1))
    assert not touch.read() and not force.read().any()


@pytest.mark.validate
def test_a_contact_sensor_feels_soft_material():
    scene = js.Scene()
    table = scene.add_entity(js.morphs.Box(size=(0.4, 0.4, 0.1), pos=(0, 0, -0.05), fixed=True))
    cube = js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.051), resolution=2)
    scene.add_entity(cube, js.materials.FEM.Elastic(E=5e4, rho=1000, damping=0.01))
    force = scene.add_sensor(table, sensors.ContactForce())
    scene.build()
    run(scene, 100)
    np.testing.assert_allclose(force.read(), -G, atol=0.2)


@pytest.mark.validate
def test_joint_torque_holds_the_pole():
    file = js.morphs.MJCF(file=MODELS / "cartpole.xml")
    scene, robot, torque = sensed([file], sensors.JointTorque())
    robot.control_actuators([0.3])
    np.testing.assert_allclose(torque.read(), (3, 0), atol=1e-6)
    robot.control_actuators([0])
    robot.set_dofs_kp([50, 50]), robot.set_dofs_kv([15, 2])
    robot.control_dofs_position([0, 1])
    run(scene, 300)
    reach = robot.links[-1].get_com()[0] - robot.links[-1].get_pos()[0]
    np.testing.assert_allclose(torque.read(), (0, -0.2 * 9.81 * reach), atol=2e-3)


@pytest.mark.validate
def test_probes_measure_signed_distances(precision):
    box = js.morphs.Box(size=(0.2, 0.2, 0.4), pos=(1, 0, 0.2), fixed=True)
    points = [(0, 0, 0), (0.85, 0, 0.1), (0.93, 0, 0.1), (0.87, 0.14, 0.1), (0, 0, 5)]
    every, one = (
        sensors.DistanceProbe(probe_local_pos=points, track_link_idx=k) for k in (None, [1])
    )
    _, _, every, one = sensed([js.morphs.Plane(), box, BALL], every, one)
    np.testing.assert_allclose(every.read(), (0.1, 0.05, -0.03, 0.05, 0.5), atol=1e-6)
    np.testing.assert_allclose(one.read(), (0.5, 0.05, -0.03, 0.05, 0.5), atol=1e-6)


@pytest.mark.validate
def test_a_tactile_grid_feels_where_and_how_hard():
    pad = js.morphs.Box(size=(0.1, 0.1, 0.02), pos=(0, 0, -0.01), fixed=True)
    grid = sensors.TactileGrid(pos_offset=(0, 0, 0.01), size=(0.08, 0.08), shape=(16, 16))
    scene, _, grid = sensed([BALL.replace(pos=(0.01, -0.005, 0.1)), pad], grid)
    run(scene, 30)
    depth, force = grid.read()
    x, y = np.meshgrid(*[np.linspace(-0.0375, 0.0375, 16)] * 2, indexing="ij")
    gap = 0.1 - np.sqrt(0.1**2 - (x - 0.01) ** 2 - (y + 0.005) ** 2)
    np.testing.assert_allclose(depth, np.maximum(0.002 - gap, 0), atol=2e-5)
    np.testing.assert_allclose(force.sum((0, 1)), -G * scene.entities[0].get_mass(), atol=1e-2)
    assert np.average(x, weights=force[..., 2]) == pytest.approx(0.01, abs=1e-4)


@pytest.mark.validate
def test_a_plate_that_overhangs_a_pad_rests_on_it():
    base = js.morphs.Box(size=(0.1, 0.1, 0.02), pos=(0, 0, -0.01), fixed=True)
    plate = js.morphs.Box(size=(0.2, 0.2, 0.01), pos=(0, 0, 0.005))
    scene, _, grid = sensed([plate, base], sensors.TactileGrid(pos_offset=(0, 0, 0.01)))
    run(scene, 30)
    each = np.broadcast_to(-G * scene.entities[0].get_mass() / 64, (8, 8, 3))
    np.testing.assert_allclose(grid.read().force, each, atol=1e-3)


def test_a_link_chooses_its_own_joints():
    scene = js.Scene()
    robot = scene.add_entity(js.morphs.MJCF(file=MODELS / "hopper.xml"))
    link = robot.links[-1]
    sensor = scene.add_sensor(link, sensors.JointTorque())
    assert sensor.desc.options.dofs_idx_local == tuple(link.joints[0].dofs_idx_local) == (6,)
    for options, message in (
        (sensors.JointTorque(dofs_idx_local=[0]), "not both"),
        (sensors.FromFile(), "not on a link"),
    ):
        with pytest.raises(js.SceneError, match=message):
            scene.add_sensor(link, options)


YARD = """<mujoco><asset><mesh name="gem" file="gem.obj"/></asset><worldbody>
  <geom type="plane" size="0 0 1"/><geom size="0.4" pos="1.5 0.3 0.5"/>
  <geom type="box" size="0.3 0.4 0.5" pos="-1.2 1 0.6" euler="10 20 30"/>
  <geom type="capsule" size="0.2 0.4" pos="0 -1.5 0.7" euler="60 20 0"/>
  <geom type="cylinder" size="0.3 0.4" pos="0.3 1.6 0.6" euler="-40 20 0"/>
  <geom type="ellipsoid" size="0.2 0.4 0.6" pos="-1.3 -0.8 0.7" euler="0 30 50"/>
  <geom type="mesh" mesh="gem" pos="1.1 -1.1 0.6" euler="5 10 15"/>
  <body pos="0.05 0.02 0.7" euler="5 -10 25"><freejoint/><geom size="0.1"/></body>
</worldbody></mujoco>"""


@pytest.mark.float32_first
def test_lidar_matches_mujocos_rays(write, tmp_path, precision, record_property):
    trimesh.creation.icosphere(1, 0.45).export(tmp_path / "gem.obj")
    patterns = (
        sensors.SphericalPattern(fov=(360, 70), n_points=(60, 12)),
        sensors.GridPattern(resolution=0.25, size=(4, 4), direction=(0.1, 0, -1)),
    )
    options = [
        sensors.Lidar(pattern=p, pos_offset=(0, 0, z), no_hit_value=-1, return_world_frame=True)
        for p, z in zip(patterns, (0.05, 1.5))
    ]
    scene = js.Scene()
    yard = scene.add_entity(js.morphs.MJCF(file=write(YARD)))
    own = [scene.add_sensor(yard.links[-1], x) for x in options]
    scene.build()
    data = mujoco.MjData(mujoco_model(write(YARD)))
    mujoco.mj_forward(data.model, data)
    seen, turn, geom = set(), data.xmat[1].reshape(3, 3), np.zeros(1, np.int32)
    for sensor, (points, distances) in zip(own, scene.read_sensors().values()):
        starts, ways = (x.reshape(-1, 3) for x in sensor.options.pattern.rays())
        starts, ways, truth = (
            (starts + sensor.options.pos_offset) @ turn.T + data.xpos[1],
            ways @ turn.T,
            [],
        )
        for start, way in zip(starts, ways):
            found = mujoco.mj_ray(data.model, data, start, way, None, True, 1, geom)
            truth.append(found if found < 20 else -1)
            seen.add(int(geom[0]))
        truth = np.array(truth)
        record_property("distance error", np.abs(distances.ravel() - truth).max())
        np.testing.assert_allclose(
            distances.ravel(), truth, atol=1e-4 if precision == "float32" else 1e-6
        )
        ends = starts + ways * np.where(truth < 0, 20, truth)[:, None]
        np.testing.assert_allclose(points.reshape(-1, 3), ends, atol=2e-4)
    assert seen == set(range(-1, 7))


@pytest.mark.validate
def test_a_depth_camera_sees_what_a_camera_does():
    pattern = sensors.DepthCameraPattern(res=(24, 24), fov_horizontal=50)
    scene = js.Scene()
    scene.add_entity(js.morphs.Plane())
    scene.add_entity(js.morphs.Box(size=(0.3, 0.3, 0.3), pos=(1.5, 0.2, 0.4), euler=(10, 20, 30)))
    own = scene.add_sensor(
        sensors.DepthCamera(pattern=pattern, pos_offset=(0, 0, 0.5), max_range=100)
    )
    scene.build()
    camera = scene.add_camera(res=(24, 24), pos=(0, 0, 0.5), lookat=(1, 0, 0.5), fov=50)
    np.testing.assert_allclose(own.read_image(), camera.render(False, True).depth, rtol=1e-5)


@pytest.mark.validate
def test_a_files_sensors_match_mujoco(precision, record_property):
    path, random = MODELS / "instruments.xml", np.random.default_rng(0)
    scene, robot, own = sensed([js.morphs.MJCF(file=path)], sensors.FromFile())
    data = mujoco.MjData(model := mujoco_model(path))
    data.qvel[:], data.qpos[0], data.ctrl[0] = random.normal(size=10) * 0.5, 0.3, 0.4
    data.qvel[6] = -0.1
    robot.set_qpos(data.qpos), robot.set_qvel(data.qvel), robot.control_actuators(data.ctrl)
    before = data.qvel.copy()
    scene.step(), mujoco.mj_step(model, data)
    last = (data.qvel - before) / model.opt.timestep
    mujoco.mj_forward(model, data)
    truth = {model.sensor(k).name: data.sensor(k).data.copy() for k in range(model.nsensor)}
    data.qacc = last  # accelerations are those of the step that was taken
    mujoco.mj_inverse(model, data)
    truth |= {k: data.sensor(k).data for k in ("accelerometer", "framelinacc", "frameangacc")}
    readings = own.read()
    assert sorted(readings) == sorted(truth) and truth["touch"] > 1 and truth["rangefinder"] > 0
    for name, value in truth.items():
        tolerance = (1e-3 if precision == "float32" else 1e-8) * max(1, np.abs(value).max())
        np.testing.assert_allclose(readings[name], value, atol=tolerance, rtol=0, err_msg=name)


def flawed(n_envs=0):
    imu = sensors.IMU(acc_noise=0.1, gyro_random_walk=0.2, delay=0.01, history_length=3)
    lidar = sensors.Lidar(pattern=sensors.GridPattern(size=(0.1, 0.1)), noise=0.01, delay=0.005)
    file = js.morphs.MJCF(file=MODELS / "hopper.xml")
    return sensed([file], imu, lidar, sensors.ContactForce(history_length=2), n_envs=n_envs)


@pytest.mark.validate  # on some CPUs the quick suite's flags have two programs round differently
def test_sensors_leave_the_physics_alone():
    scene, *_ = flawed()
    bare, _ = sensed([js.morphs.MJCF(file=MODELS / "hopper.xml")])
    assert js.states_equal(run(scene, 50).rigid, run(bare, 50).rigid)


def test_sensors_replay_from_a_snapshot():
    scene, *_ = flawed()
    run(scene, 50)
    copy, first = js.Scene.restore(scene.snapshot()), scene.read_sensors()
    assert js.states_equal(run(scene, 20), run(copy, 20))
    assert js.states_equal(scene.read_sensors(), copy.read_sensors())
    assert not js.states_equal(scene.read_sensors(), first)


@pytest.mark.validate
def test_noise_bias_drift_and_rounding_have_their_statistics():
    imu = sensors.IMU(
        acc_noise=(0.1, 0.2, 0.3), acc_bias=1, gyro_random_walk=0.5, mag_resolution=0.4
    )
    scene, _, imu = sensed([BALL], imu, n_envs=2000, dt=0.01)
    run(scene, 15)
    earlier = imu.read()
    run(scene, 1)
    acc, gyro, mag = map(np.asarray, imu.read())
    np.testing.assert_allclose(acc.mean(0), 1, atol=0.025)
    np.testing.assert_allclose(acc.std(0), (0.1, 0.2, 0.3), rtol=0.06)
    np.testing.assert_allclose(gyro.std(0), 0.5 * 0.16**0.5, rtol=0.06)
    np.testing.assert_allclose((gyro - earlier.ang_vel).std(0), 0.5 * 0.01**0.5, rtol=0.06)
    assert abs(np.corrcoef(acc[:, 0], earlier.lin_acc[:, 0])[0, 1]) < 0.08
    np.testing.assert_allclose(mag[0], (0, 0, 0.4), atol=1e-6)
    assert np.abs(imu.read_ground_truth().lin_acc).max() < 1e-4
    assert np.array_equal(scene.read_sensors([5, 2])[imu.name].lin_acc, acc[[5, 2]])
    imu.set_seed(7), imu.set_noise(0.01), imu.set_bias(3)
    assert np.abs(imu.read().lin_acc - 3).max() < 0.06


@pytest.mark.validate
def test_delay_and_history_are_earlier_readings_in_a_loop_and_in_rollout():
    down = {"pattern": sensors.GridPattern(size=(0, 0)), "noise": 0.01, "seed": 3}
    late = sensors.Lidar(**down, delay=0.02, history_length=3)
    scene, _, now, late = sensed(
        [js.morphs.Plane(), BALL.replace(pos=(0, 0, 2))], sensors.Lidar(**down), late, dt=0.01
    )
    start, seen = scene.get_state(), [now.read().distances.item()] * 5
    for _ in range(10):
        scene.step()
        seen.append(now.read().distances.item())
        np.testing.assert_allclose(late.read().distances.ravel(), seen[-3:-6:-1], atol=1e-6)
    _, stack = js.rollout(
        scene.model, start, n_steps=10, observe=lambda m, s: late.read(model=m, state=s).distances
    )
    np.testing.assert_allclose(stack[:, 0, 0, 0], seen[3:-2], atol=1e-5)


@pytest.mark.validate
def test_readings_are_differentiable(float64):
    scene, robot, *_ = flawed()

    @jax.jit
    def loss(xs):
        _, seen = js.rollout(
            scene.model,
            scene.get_state(),
            xs,
            control=lambda model, state, x: robot.control_actuators(x, state=state),
            observe=lambda model, state: scene.read_sensors(model=model, state=state),
        )
        return sum(jnp.sum(jnp.sin(x)) for x in jax.tree.leaves(seen))

    xs, way = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 8, 1))
    slope = np.vdot(jax.grad(loss)(xs), way)
    assert slope == pytest.approx(central_difference(loss, xs, way, 1e-7), rel=1e-5)


@pytest.mark.validate
def test_a_rebuild_keeps_a_sensors_drift_and_a_script_brings_it_back(tmp_path):
    scene, robot, imu, lidar, _ = flawed()
    run(scene, 10)
    before = imu.read()
    scene.remove_sensor(lidar)
    scene.add_sensor(robot, sensors.JointTorque(), name="it's")
    scene.add_camera(pos=(1, 1, 1)).attach(robot.base_link)
    scene.add_light(pos=(0, 0, 2))
    scene.rebuild()
    assert js.states_equal(imu.read(), before)
    scene.export_script(tmp_path / "again.py")
    names = {"__file__": str(tmp_path / "again.py")}
    exec((tmp_path / "again.py").read_text(), names)
    assert js.states_equal(names["scene"].read_sensors(), scene.read_sensors())
    assert names["scene"].cameras[0].desc == scene.cameras[0].desc
    assert names["scene"].visualizer._lights == scene.visualizer._lights


def test_a_script_keeps_what_sensors_of_joints_and_files_read(tmp_path):
    scene, script = js.Scene(), tmp_path / "again.py"
    robot = scene.add_entity(js.morphs.MJCF(file=MODELS / "instruments.xml"))
    scene.add_sensor(robot, sensors.JointTorque())
    scene.add_sensor(robot, sensors.JointTorque(dofs_idx_local=[1]))
    scene.add_sensor(robot.joints[-1].link, sensors.JointTorque())
    scene.add_sensor(robot, sensors.FromFile())
    scene.export_script(script)
    exec(script.read_text(), names := {"__file__": str(script)})
    for new, old in zip(names["scene"].sensors, scene.sensors, strict=True):
        assert new.desc.replace(uid=old.desc.uid) == old.desc


def test_bad_sensors_are_refused():
    scene = js.Scene(js.options.SimOptions(dt=0.01))
    ball, other = scene.add_entity(BALL), js.Scene().add_entity(BALL)
    for call, message in (
        (lambda: scene.add_sensor(sensors.IMU()), "goes on a rigid"),
        (lambda: scene.add_sensor(ball, sensors.IMU), "one of js.sensors"),
        (lambda: scene.add_sensor(other, sensors.IMU()), "not in this scene"),
        (lambda: scene.add_sensor(sensors.IMU(entity_idx=3)), "below 1"),
        (lambda: scene.add_sensor(ball, sensors.IMU(acc_noise=(1, 2))), "acc_noise"),
        (lambda: scene.add_sensor(ball, sensors.FromFile()), "no sensors from a file"),
        (lambda: scene.add_sensor(ball, sensors.JointTorque(dofs_idx_local=[6])), "below"),
        (lambda: sensors.Lidar(min_range=3, max_range=2), "min_range"),
        (lambda: sensors.IMU(acc_noise=-1), "acc_noise"),
    ):
        with pytest.raises(js.SceneError, match=message):
            call()
    assert not scene.sensors
    scene.add_sensor(ball, sensors.IMU(delay=0.015))
    with pytest.raises(js.SceneError, match=r"0\.01 or 0\.02"):
        scene.build()
