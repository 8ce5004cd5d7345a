"""Tendons, actuators, equalities, mocap bodies and keyframes, as users reach them."""

import pickle

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsim as js
from jaxsim.solvers.core.vector import Vec3
from jaxsim.solvers.rigid.wrapping import wrap

from .helpers import MODELS, built, central_difference, inner, mujoco_model, run, scene_of

LONG = pytest.mark.validate
MJCF = js.morphs.MJCF
pytestmark = pytest.mark.filterwarnings("ignore:.*armature on a tendon spanning")


@jax.jit
def around_unit_shapes(start, end):
    """The lengths around a sphere and a cylinder, through a sphere, and their gradients."""

    def lengths(end):
        ends = (Vec3.of(jnp.stack([point] * 3)) for point in (start, end, 0 * end))
        kinds = {"is_sphere": np.array([1, 0, 1], bool), "through": np.array([0, 0, 1], bool)}
        return wrap(*ends, jnp.ones(3), has_side=kinds["through"], **kinds)[0]

    return lengths(end), jax.jacrev(lengths)(end)


POINTS = st.tuples(*[st.floats(-4, 4, width=32).map(lambda x: round(x, 1))] * 3).map(np.float32)


@given(POINTS, POINTS)
def test_a_wrapped_path_is_reversible_and_never_lengthens_faster_than_its_end_moves(start, end):
    (forth, slopes), (back, _) = around_unit_shapes(start, end), around_unit_shapes(end, start)
    np.testing.assert_allclose(forth, back, atol=1e-4)
    assert (forth > np.linalg.norm(end - start) - 1e-5).all()
    assert (np.linalg.norm(slopes, axis=1) < 1.001).all()


def test_wrapped_lengths_have_their_closed_forms():
    lengths, _ = around_unit_shapes(np.float32([-2, 0, 0]), np.float32([2, 0, 0]))
    half_way_round = 2 * np.sqrt(3) + np.pi / 3
    np.testing.assert_allclose(lengths, [half_way_round, half_way_round, 4], rtol=1e-6)
    lengths, _ = around_unit_shapes(np.float32([-2, 0, 1.5]), np.float32([2, 0, 1.5]))
    np.testing.assert_allclose(lengths, [4, half_way_round, 2 * np.hypot(2, 0.5)], rtol=1e-6)


def test_each_input_of_an_actuator_has_a_name():
    robot = js.Scene().add_entity(MJCF(file=MODELS / "drives.xml"))
    assert robot.n_actuators == mujoco_model(MODELS / "drives.xml").nu + 1
    assert robot.actuator_names[12:16] == ["look.qw", "look.qx", "look.qy", "look.qz"]
    assert robot.actuator_names[-2:] == ["last", "shorted"]
    with pytest.raises(js.SceneError, match=r"no site 'plam'.*palm"):
        robot.get_site("plam")


@LONG
def test_readings_are_mujocos(float64):
    m = mujoco_model(MODELS / "tendons.xml")
    d = mujoco.MjData(m)
    m.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_ENERGY)
    d.ctrl = [0.6, 0.3, 0.2, -0.1]
    mujoco.mj_step(m, d, 150)
    mujoco.mj_forward(m, d)
    _, robot = scene_of(MJCF(file=MODELS / "tendons.xml"))
    robot.set_qpos(d.qpos), robot.set_qvel(d.qvel)
    robot.set_activations(d.act), robot.control_actuators(d.ctrl)
    bias, inertial = np.zeros(m.nv), np.zeros(m.nv)
    mujoco.mj_mulM(m, d, inertial, d.qacc)
    bias = d.qfrc_bias - d.qfrc_passive
    for ours, theirs in (
        ([tendon.get_length() for tendon in robot.tendons], d.ten_length),
        ([tendon.get_velocity() for tendon in robot.tendons], d.ten_velocity),
        ([site.get_pos() for site in robot.sites], d.site_xpos),
        (robot.get_actuators_force(), d.actuator_force),
        ([robot.get_potential_energy(), robot.get_kinetic_energy()], d.energy),
        (robot.inverse_dynamics(d.qacc, passive=True), inertial + bias),
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@LONG
@pytest.mark.parametrize("name", ["tendons", "drives", "linkage", "swimmer"])
def test_derivatives_by_everything_match_finite_differences(name, write, float64, record_property):
    extra = 'noslip_iterations="2"' if name == "tendons" else 'integrator="implicitfast"'
    path = write((MODELS / f"{name}.xml").read_text().replace("<option", f"<option {extra}"))
    scene, robot = scene_of(MJCF(file=path), tolerance=1e-14)
    rng = np.random.default_rng(0)
    robot.control_actuators(rng.uniform(0.1, 0.4, robot.n_actuators))
    floats, rest = js.partition((scene.model, run(scene, 30)))

    def loss(floats):
        final, _ = js.rollout(*js.combine(floats, rest), n_steps=8)
        return jnp.sum(jnp.sin(final.rigid.qvel))

    def relative(x):
        return jnp.asarray(np.nan_to_num(x, posinf=0, neginf=0) * rng.normal(size=x.shape))

    direction, both = jax.tree.map(relative, floats), jax.jit(jax.value_and_grad(loss))
    expected = central_difference(lambda x: both(x)[0], floats, direction, 1e-8)
    error = abs(inner(both(floats)[1], direction) / expected - 1)
    record_property("gradient error", error)
    assert error < 1e-4
    # At rest many speeds, slips and errors are exactly zero.
    at_rest = js.partition((scene.model, (scene.reset(), scene.get_state())[1]))[0]
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(both(at_rest)))


@LONG
def test_files_keep_their_physics_when_placed_in_one_scene(float64):
    files = [MODELS / f"{name}.xml" for name in ("linkage", "tendons", "drives")]
    scene, _, *robots = built(
        (js.morphs.URDF(file=MODELS / "gripper.urdf", fixed=True, pos=(0, 0, 9)),),
        *(
            (MJCF(file=f, pos=(3 * k, 1, 2 + k), euler=(0, 0, 50 * k)),)
            for k, f in enumerate(files)
        ),
    )
    run(scene, 100)
    copy = js.Scene.restore(scene.snapshot())
    assert js.states_equal(
        js.state_from_bytes(js.state_to_bytes(scene.get_state())), copy.get_state()
    )
    for robot, file in zip(robots, files):
        d = mujoco.MjData(mujoco_model(file))
        mujoco.mj_step(d.model, d, 100)
        mujoco.mj_kinematics(d.model, d)
        heights = robot.get_links_pos()[1:, 2] - robot.morph.pos[2]
        np.testing.assert_allclose(heights, d.xpos[1:, 2], atol=1e-6)
    assert js.states_equal(run(copy, 20), run(scene, 20))


@LONG
def test_keyframes_mocap_and_switches():
    scene, robot = scene_of(MJCF(file=MODELS / "linkage.xml", pos=(0, 0, 1)), n_envs=2)
    handle, load, grip = (
        robot.get_link("handle"),
        robot.get_link("load"),
        robot.get_equality("grip"),
    )
    gap = np.linalg.norm(load.get_pos() - handle.get_pos(), axis=-1)
    robot.set_keyframe("lifted", envs_idx=[1])
    np.testing.assert_allclose(handle.get_pos(), [[1, 0, 1.5], [1, 0.1, 1.7]], atol=1e-6)
    np.testing.assert_allclose(handle.get_quat()[1], [0.8, 0, 0.6, 0], atol=1e-6)
    np.testing.assert_allclose(robot.get_activations(), [[0], [0.3]])
    assert robot.get_qvel()[:, 0].tolist() == [0, 1] and robot.keyframe_names == ["lifted"]

    handle.set_pos((1.2, 0, 2))
    run(scene, 600)
    np.testing.assert_allclose(
        np.linalg.norm(load.get_pos() - np.array([1.2, 0, 2]), axis=-1), gap, atol=0.01
    )
    grip.set_active([True, False])
    run(scene, 100)
    assert grip.get_active().tolist() == [True, False]
    np.testing.assert_allclose(load.get_vel()[:, 2], [0, -9.81 * 0.2], atol=0.02)
    assert pickle.loads(pickle.dumps(grip)).get_active().tolist() == [True, False]
    with pytest.raises(js.SceneError, match="hangs on link 'crank'"):
        robot.get_link("coupler").set_pos((0, 0, 0))


def test_a_fixed_base_leaves_the_rest_of_a_keyframe(write):
    text = """<mujoco><worldbody><body><freejoint/><geom size="1"/><body><joint/><geom size="1"/>
      </body></body></worldbody><keyframe><key qpos="0 0 1 1 0 0 0 0.7"/></keyframe></mujoco>"""
    (key,) = js.Scene().add_entity(MJCF(file=write(text), fixed=True)).desc.body.keyframes
    assert key.qpos == (0.7,) and key.qvel == (0,)


def carrier(n_envs=0, slots=1):
    far = {"collision": False}
    return built(
        (js.morphs.Sphere(radius=0.1, pos=(0, 0, 1), **far),),
        (js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0.3, 0, 1), euler=(0, 20, 40), **far),),
        n_envs=n_envs,
        rigid={"max_dynamic_constraints": slots},
    )


def test_a_weld_holds_from_when_it_is_made_until_it_is_deleted():
    scene, ball, box = carrier(n_envs=2)
    solver = scene.rigid_solver
    ball.set_qvel([0, 0, 1, 0, 0, 3])
    solver.add_weld_constraint(box.base_link, ball.base_link.idx, envs_idx=[1])
    assert solver.get_weld_constraints()["valid_mask"].tolist() == [[False], [True]]
    run(scene, 50)
    masses = np.array([ball.get_mass(), box.get_mass()])
    momentum = masses @ np.stack([ball.get_vel()[:, 2], box.get_vel()[:, 2]])
    np.testing.assert_allclose(
        momentum, masses[0] - masses.sum() * 9.81 * scene.get_time(), rtol=1e-3
    )
    apart = np.linalg.norm(ball.get_pos() - box.get_pos(), axis=-1)
    assert apart[0] > 0.5 and apart[1] == pytest.approx(0.3, abs=1e-3)

    with pytest.raises(js.SceneError, match="max_dynamic_constraints"):
        solver.add_weld_constraint(0, -1)
    full = solver.add_weld_constraint(0, -1, model=scene.model, state=scene.get_state())
    assert full.status.tolist() == [0, js.Status.WELD_OVERFLOW]
    solver.delete_weld_constraint(0, 1)
    solver.add_weld_constraint(0, -1)
    held = ball.get_pos()
    run(scene, 40)
    np.testing.assert_allclose(ball.get_pos(), held, atol=1e-4)
    assert (box.get_vel()[:, 2] < -5).all()
    for links, message in (((0, 0), "itself"), ((0, 2), "below 2"), ((0.5, 1), "rigid link")):
        with pytest.raises(js.SceneError, match=message):
            solver.add_weld_constraint(*links)


@LONG
def test_welds_follow_their_links_through_files_rebuilds_and_gradients(float64):
    with pytest.raises(js.SceneError, match="max_dynamic_constraints"):
        carrier(slots=0)[0].rigid_solver.add_weld_constraint(0, 1)
    scene, ball, box = carrier(slots=2)
    model, start, solver = scene.model, scene.get_state(), scene.rigid_solver

    def rise(speed):
        state = ball.set_qvel(jnp.zeros(6).at[2].set(speed), state=start)
        state = solver.add_weld_constraint(0, 1, model=model, state=state)
        return box.get_pos(state=js.rollout(model, state, n_steps=20)[0])[2]

    both = jax.jit(jax.value_and_grad(rise))
    slope = central_difference(lambda x: both(x)[0], 1.0, 1.0, 1e-6)
    assert both(1.0)[1] == pytest.approx(slope, rel=1e-6) and abs(slope) > 1e-3

    solver.add_weld_constraint(0, 1), solver.add_weld_constraint(box.base_link, -1)
    assert js.states_equal(js.Scene.restore(scene.snapshot()).get_state(), scene.get_state())
    scene.remove_entity(ball)
    scene.rebuild()
    welds = solver.get_weld_constraints()
    assert welds["valid_mask"].tolist() == [False, True] and welds["link_a"][1] == 0
    run(scene, 30)
    np.testing.assert_allclose(box.get_pos(), (0.3, 0, 1), atol=1e-4)


WHEEL = """<robot name="r"><link name="world"/><link name="wheel"><inertial><mass value="1"/>
  <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="axle" type="continuous"><parent link="world"/><child link="wheel"/>
  <limit effort="2" velocity="3"/></joint></robot>"""


def test_a_controller_stops_at_the_rated_speed_and_a_load_does_not(write):
    scene, wheel = scene_of(js.morphs.URDF(file=write(WHEEL, "wheel.urdf")), n_envs=5)
    wheel.control_dofs_force(5, envs_idx=[0, 3])
    wheel.control_dofs_velocity(-9, envs_idx=[1])
    wheel.control_dofs_position(50, envs_idx=[2])
    wheel.set_dofs_velocity_limit(np.inf, envs_idx=[3])
    wheel.set_qvel([7], envs_idx=[4])
    run(scene, 10)
    unlimited = 2 / 0.01 * float(scene.get_time()[0])
    np.testing.assert_allclose(wheel.get_qvel()[:, 0], [3, -3, 3, unlimited, 7], rtol=1e-3)


@LONG
def test_a_ball_sinks_at_the_speed_of_stokes(precision):
    """The box that has a ball's inertia has half sides of sqrt(3/5) radii."""
    scene, ball = scene_of(js.morphs.Sphere(radius=0.01), fluid_viscosity=5.0, wind=(0.2, 0, 0))
    run(scene, 50)
    sinking = float(ball.get_mass()) * 9.81 / (6 * np.pi * 5 * 0.01 * np.sqrt(0.6))
    np.testing.assert_allclose(ball.get_vel(), [0.2, 0, -sinking], rtol=1e-5, atol=1e-7)
