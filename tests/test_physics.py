"""Closed forms, conservation laws and orders of convergence."""

import jax
import numpy as np
import pytest
import trimesh

import jaxsim as js

from .helpers import MODELS, run, scene_of

G = 9.81
Plane, Sphere, Box = js.morphs.Plane, js.morphs.Sphere, js.morphs.Box


def test_free_flight_and_external_forces(precision):
    scene, ball = scene_of(Sphere(radius=0.1, euler=(0, 0, 90)))
    mass, link, h = 1000 * 4 / 3 * np.pi * 1e-3, ball.base_link, 0.01
    link.apply_external_force((2, 0, 0), local=True)
    link.apply_external_force((3, 0, 0), pos=(0, 0.1, 0))
    link.apply_external_torque((0.5, 0, 0))
    run(scene, 50)  # the forces last for the first step alone
    close = {"rtol": 1e-5, "atol": 1e-6}
    np.testing.assert_allclose(ball.get_vel(), [3 * h / mass, 2 * h / mass, -G * 0.5], **close)
    np.testing.assert_allclose(
        ball.get_ang(), np.array([0.5, 0, -0.3]) * h / (0.004 * mass), **close
    )
    assert ball.get_pos()[2] == pytest.approx(-G * h * h * 50 * 51 / 2, rel=1e-5)


def test_substeps_and_a_solver_gravity_take_effect():
    scene = js.Scene(
        js.options.SimOptions(dt=0.02), js.options.RigidOptions(dt=0.005, gravity=(0, 0, -2))
    )
    ball = scene.add_entity(Sphere())
    scene.build()
    ball.base_link.apply_external_force((ball.get_mass(), 0, 0))
    scene.step()
    assert scene.substeps == 4 and scene.get_time() == pytest.approx(0.02)
    np.testing.assert_allclose(ball.get_pos(), np.array([1, 0, -2]) * 0.005**2 * 10, rtol=1e-5)
    scene.model = scene.model.replace(gravity=(0, 0, 2))
    scene.step()
    assert ball.get_vel()[2] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(("integrator", "order"), [("implicitfast", 1), ("rk4", 4)])
def test_a_tumbling_box_keeps_its_angular_momentum_to_the_order(integrator, order, float64):
    scene, box = scene_of(Box(size=(0.1, 0.2, 0.4)), gravity=(0, 0, 0), integrator=integrator)
    box.set_qvel([0, 0, 0, 1, 6, 2])
    model, start, inertia = scene.model, scene.get_state(), np.asarray(box.base_link.get_inertia())

    def momentum():
        turn = trimesh.transformations.quaternion_matrix(np.asarray(box.get_quat()))[:3, :3]
        return turn @ inertia @ np.asarray(box.get_qvel())[3:]

    before, errors = momentum(), []
    for steps in (50, 100, 200):
        scene.model = model.replace(dt=0.5 / steps)
        scene.restore_state(start)
        run(scene, steps)
        errors.append(np.linalg.norm(momentum() - before))
    np.testing.assert_allclose(np.log2(np.divide(errors[:-1], errors[1:])), order, atol=0.15)


@pytest.mark.float32_first
def test_colliding_balls_keep_their_momentum(precision):
    scene, small = scene_of(
        Sphere(radius=0.1), Sphere(radius=0.07, pos=(0.3, 0.05, 0)), gravity=(0, 0, 0)
    )
    small.set_qvel([-1, 0, 0, 0, 0, 5])
    before = small.get_mass() * small.get_vel()
    run(scene, 40)
    large = scene.entities[0]
    assert large.get_vel()[0] < -0.1
    after = sum(ball.get_mass() * ball.get_vel() for ball in scene.entities)
    np.testing.assert_allclose(after, before, atol=1e-5 if precision == "float32" else 1e-12)


@pytest.mark.float32_first
def test_a_sliding_ball_ends_up_rolling_at_five_sevenths(precision):
    ball = Sphere(radius=0.2, pos=(0, 0, 0.2))
    scene, ball = scene_of(Plane(), ball, material=js.materials.Rigid(friction=0.3), dt=0.002)
    ball.set_qvel([1, 0, 0, 0, 0, 0])
    run(scene, 400)
    assert ball.get_vel()[0] == pytest.approx(5 / 7, rel=2e-3)  # the contact sinks by 0.2% of r
    scene.reset()
    ball.set_friction(0.0)  # a bare plane adds none of its own
    ball.set_qvel([1, 0, 0, 0, 0, 0])
    run(scene, 400)
    assert ball.get_vel()[0] == pytest.approx(1, rel=1e-5)
    assert ball.get_pos()[2] == pytest.approx(0.2, abs=1e-3)


@pytest.mark.validate
def test_every_shape_comes_to_rest_on_a_plane(tmp_path):
    trimesh.creation.cylinder(0.1, 0.1, sections=12).export(tmp_path / "prism.stl")
    apart = {"contype": 1, "conaffinity": 0, "pos": (0, 0, 0.2), "euler": (10, 5, 0)}
    heights = {
        js.morphs.Capsule(radius=0.05, height=0.3, **apart): 0.05,
        js.morphs.Cylinder(radius=0.15, height=0.08, **apart): 0.04,
        Box(size=(0.3, 0.2, 0.12), **apart): 0.06,
        js.morphs.Mesh(file=tmp_path / "prism.stl", scale=2, **apart): 0.1,
    }
    scene, _ = scene_of(Plane(), *heights, dt=0.005, contact_model="mujoco", cone="elliptic")
    run(scene, 600)
    for entity, height in zip(scene.entities[1:], heights.values()):
        assert entity.get_pos()[2] == pytest.approx(height, abs=5e-4)
        assert abs(entity.get_vel()[2]) < 1e-3
    assert np.abs(scene.entities[-1].get_qvel()).max() < 1e-3


def test_controllers_and_joint_friction(precision):
    scene, robot = scene_of(js.morphs.MJCF(file=MODELS / "cartpole.xml"), gravity=(2, 0, 0))
    robot.set_dofs_kp(60.0)
    robot.control_dofs_position([0.5, 0.3])
    run(scene, 400)
    assert robot.get_qpos()[0] == pytest.approx(0.5 + 1.2 * 2 / 60, abs=1e-4)  # it sags by m g / kp
    robot.control_dofs_velocity(1.0, [0])
    run(scene, 200)
    assert robot.get_qvel()[0] == pytest.approx(1 + 1.2 * 2 / 10, abs=1e-4)

    def acceleration():
        before = run(scene, 150).rigid.qvel[0]
        return (run(scene, 10).rigid.qvel[0] - before) / 0.1

    robot.control_dofs_force(10.0, [0])
    robot.set_dofs_force_range(-1.2, 1.2, [0])
    assert robot.get_dofs_control_force([0]) == pytest.approx(1.2)
    assert acceleration() == pytest.approx(3, rel=1e-3)
    robot.set_dofs_frictionloss(2.4, [0])
    assert acceleration() == pytest.approx(1, rel=1e-3)


def test_a_ball_joint_is_driven_the_short_way_round(write):
    path = write(
        '<mujoco><worldbody><body><joint type="ball"/><geom size=".2"/></body></worldbody></mujoco>'
    )
    scene, robot = scene_of(js.morphs.MJCF(file=path), dt=0.01)
    robot.set_dofs_position([0, 0, 3.0])
    robot.control_dofs_position([0, 0.2, -3.0])
    assert run(scene, 3).rigid.qvel[2] > 0
    run(scene, 200)
    np.testing.assert_allclose(robot.get_dofs_position(), [0, 0.2, -3.0], atol=1e-4)


def test_a_mimic_joint_holds_under_load():
    gripper = js.morphs.URDF(file=MODELS / "gripper.urdf", fixed=True, collision=False)
    scene, robot = scene_of(gripper)
    robot.set_dofs_kp(2000.0, [1])
    robot.set_dofs_kv(100.0, [1])
    robot.control_dofs_position(0.03, [1])
    robot.control_dofs_force(20.0, [2])
    gaps = [run(scene, 1).rigid.qpos[1:].sum() for _ in range(100)]
    assert np.abs(gaps).max() < 1e-4
    assert robot.get_qpos()[1] == pytest.approx(0.03 - 20 / 2000, abs=1e-4)


def test_float32_is_as_good_far_from_the_origin():
    _, robot = scene_of(js.morphs.MJCF(file=MODELS / "cartpole.xml"), gravity=(2, 0, 0))
    near = robot.get_mass_mat()
    robot.set_qpos([500.0, 0.0])
    np.testing.assert_allclose(robot.get_mass_mat(), near, rtol=1e-5)


def test_time_does_not_drift_over_ten_million_steps():
    model, start = js.Scene(js.options.SimOptions(dt=0.001)).build()
    final = jax.lax.fori_loop(0, 10**7, lambda _, state: js.step(model, state), start)
    assert float(final.time) == pytest.approx(1e4, rel=2e-7) and final.steps == 10**7


def test_a_weak_servo_settles_on_a_light_link_and_never_exceeds_its_range(write):
    path = write("""<mujoco><worldbody><body><joint damping="0.3"/>
      <inertial pos="0 0 0" mass="1" diaginertia=".001 .001 .001"/></body></worldbody></mujoco>""")
    scene, robot = scene_of(js.morphs.MJCF(file=path), dt=0.01)
    robot.set_dofs_force_range(-5, 5)
    robot.control_dofs_position(0.1)
    speed = 100 * 0.1 * 0.01 / (0.001 + 0.01 * 10.3)  # backward Euler in both dampings
    assert run(scene, 1).rigid.qvel == pytest.approx(speed, rel=1e-5)
    assert run(scene, 150).rigid.qpos == pytest.approx(0.1, abs=1e-5)
    robot.set_dofs_damping(0.0)
    robot.base_link.apply_external_torque((0, 0, 100))
    assert run(scene, 1).rigid.qvel == pytest.approx((100 - 5) * 0.01 / 0.001, rel=1e-4)
    robot.control_dofs_velocity(1.0)
    assert run(scene, 50).rigid.qvel == pytest.approx(1, rel=1e-4)
