"""Inverse kinematics, checked by the forward kinematics of MuJoCo and Pinocchio."""

import time

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pinocchio
import pytest
from scipy.spatial.transform import Rotation

import jaxsim as js

from .helpers import (
    MODELS,
    assert_close,
    central_difference,
    inner,
    mujoco_model,
    robot_data_file,
    scene_of,
)

PLANAR = """<mujoco><compiler angle="radian"/>
<default><geom size=".02" contype="0" conaffinity="0"/></default>
<worldbody><body name="upper"><joint range="-3 3"/><geom pos=".5 0 0"/>
  <body name="lower" pos="1 0 0"><joint range="0.1 2.5"/><geom pos=".5 0 0"/>
    <body name="tip" pos="1 0 0"/></body></body></worldbody></mujoco>"""


def two_links(target):
    """The textbook's solution for links of length 1."""
    elbow = jnp.arccos((jnp.sum(target**2) - 2) / 2)
    return jnp.stack([jnp.arctan2(target[1], target[0]) - elbow / 2, elbow])


def angle_between(a, b):
    a, b = (Rotation.from_quat(np.array(x, float), scalar_first=True) for x in (a, b))
    return (a * b.inv()).magnitude()


def panda(**options):
    morph = js.morphs.URDF(file=robot_data_file("panda"), fixed=True, collision=False)
    return scene_of(morph, **options)


@pytest.mark.validate
def test_a_panda_reaches_a_thousand_poses_in_one_call(precision, record_property):
    _, robot = panda()
    model = pinocchio.buildModelFromUrdf(robot_data_file("panda"))
    data, frame = model.createData(), model.getFrameId("panda_hand")
    lower, upper = model.lowerPositionLimit, model.upperPositionLimit

    def poses(qs):
        rows = []
        for q in qs:
            pinocchio.framesForwardKinematics(model, data, q)
            rows.append(pinocchio.SE3ToXYZQUAT(data.oMf[frame]))
        return np.array(rows)[:, :3], np.array(rows)[:, [6, 3, 4, 5]]

    pos, quat = poses(np.random.default_rng(0).uniform(lower, upper, (1000, 9)))
    for _ in range(2):
        began = time.perf_counter()
        qpos, error = robot.inverse_kinematics("panda_hand", pos, quat, return_error=True)
        qpos = np.asarray(qpos, float)
    record_property("seconds, once compiled", time.perf_counter() - began)
    at, turned = poses(qpos)
    reached = (np.linalg.norm(at - pos, axis=1) < 1e-3) & (angle_between(turned, quat) < 5.01e-3)
    record_property("per cent reached", 100 * reached.mean())
    assert reached.mean() >= 0.99
    assert ((lower - 1e-6 <= qpos) & (qpos <= upper + 1e-6)).all()
    assert (qpos[:, 7:] == np.asarray(robot.get_qpos()[7:])).all()
    np.testing.assert_allclose(error[:, :3], pos - at, atol=2e-6)


def test_a_batch_keeps_within_the_limits_of_each_environment_and_warns_of_a_miss(write):
    _, arm = scene_of(js.morphs.MJCF(file=write(PLANAR)), n_envs=2)
    arm.set_dofs_limit([[0.1], [-2.5]], [[2.5], [-0.1]], [1])
    targets = np.array([[1.2, 0.5, 0], [-0.5, 1.2, 0]])[:, None]
    qpos = arm.inverse_kinematics("tip", targets, pos_tol=1e-5)
    for (up, down), target in zip(qpos, targets[:, 0]):
        shoulder, elbow = two_links(target)
        assert_close(
            (up, down), (np.array([shoulder, elbow]), np.array([shoulder + elbow, -elbow])), 1e-4
        )

    targets[1] = [0, 3, 0]
    with pytest.warns(js.JaxsimWarning, match="missed 2 of 4 targets, by up to 1 m"):
        arm.inverse_kinematics("tip", targets)
    qpos, error = arm.inverse_kinematics("tip", targets, return_error=True)
    assert_close(qpos[1, :, 1], np.array([0.1, -0.1]), 1e-6)
    assert_close(error[1, 0], np.array([0, 3 - 2 * np.cos(0.05), 0, 0, 0, 0]), 1e-3)


@pytest.mark.validate
def test_a_miss_warns_under_jit_and_limits_can_be_lifted(write):
    scene, arm = scene_of(js.morphs.MJCF(file=write(PLANAR)))
    given = {"model": scene.model, "state": scene.get_state()}
    folded = np.array([0.2, 0, 0])
    with pytest.warns(js.JaxsimWarning, match="missed 1 of 1"):
        jax.jit(lambda pos: arm.inverse_kinematics("tip", pos, **given))(folded)
        jax.effects_barrier()
    qpos = arm.inverse_kinematics("tip", folded, respect_joint_limit=False)
    assert np.cos(qpos[1]) == pytest.approx(np.cos(two_links(folded)[1]), abs=1e-3)


@pytest.mark.validate
def test_the_derivative_is_the_textbook_one_in_both_modes(write, precision):
    scene, arm = scene_of(js.morphs.MJCF(file=write(PLANAR)))
    given = {"model": scene.model, "state": scene.get_state(), "pos_tol": 1e-6}

    def solve(xy):
        return arm.inverse_kinematics("tip", jnp.append(xy, 0), **given)

    target = jnp.array([1.2, 0.5])
    for derivative in (jax.jacfwd, jax.jacrev):
        with jax.numpy_rank_promotion("raise"):
            assert_close(jax.jit(derivative(solve))(target), derivative(two_links)(target), 1e-4)


@pytest.mark.validate
@pytest.mark.parametrize("target", [(1.2, 0.5, 0), (0.5, 2.5, 0.3)], ids=["met", "on a limit"])
def test_gradients_by_the_model_match_finite_differences(target, write, float64):
    scene, arm = scene_of(js.morphs.MJCF(file=write(PLANAR)))
    options = {"pos_tol": 1e-13, "max_solver_iters": 300, "max_samples": 1, "return_error": True}

    def loss(x):
        model = arm.get_link("lower").set_offset(x["offset"], model=scene.model)
        model = arm.set_dofs_limit(x["limit"], 2.5, [1], model=model)
        given = {"model": model, "state": scene.get_state(), **options}
        qpos, error = arm.inverse_kinematics("tip", x["pos"], None, x["point"], [0, 1], **given)
        return qpos[0] + 2 * qpos[1] + error.sum()

    x = {"offset": [1, 0.1, 0], "limit": 0.4, "pos": target, "point": [0.1, 0, 0]}
    x = {name: np.array(value, float) for name, value in x.items()}
    direction = jax.tree.map(lambda leaf: np.random.default_rng(0).normal(size=leaf.shape), x)
    direction["pos"][2] = direction["offset"][2] = direction["point"][2] = 0
    expected = central_difference(loss, x, direction, 1e-4)
    assert inner(jax.jit(jax.grad(loss))(x), direction) == pytest.approx(expected, rel=1e-3)


@pytest.mark.validate
def test_a_redundant_arm_has_the_derivative_of_a_call_from_its_solution(float64):
    scene, robot = panda()
    given = {"model": scene.model, "state": scene.get_state(), "pos_tol": 1e-12, "rot_tol": 1e-12}
    x = {"pos": np.array([0.4, 0.2, 0.4]), "quat": np.array([0.1, 1, 0.2, 0])}
    x["init_qpos"] = robot.inverse_kinematics("panda_hand", **x, **given)
    rng = np.random.default_rng(0)
    weights, direction = rng.normal(size=9), jax.tree.map(lambda a: rng.normal(size=a.shape), x)

    def loss(x):
        return robot.inverse_kinematics("panda_hand", **x, **given) @ weights

    expected = central_difference(loss, x, direction, 1e-6)
    assert inner(jax.jit(jax.grad(loss))(x), direction) == pytest.approx(expected, rel=1e-5)


@pytest.mark.validate
def test_several_links_with_ball_free_and_coupled_joints(precision):
    path, rng = MODELS / "mechanism.xml", np.random.default_rng(0)
    _, robot = scene_of(js.morphs.Sphere(radius=0.1, pos=(5, 5, 5)), js.morphs.MJCF(file=path))
    model = mujoco_model(path)
    data, names, point = mujoco.MjData(model), ["right", "top"], np.array([0.02, 0, -0.08])

    def poses(qpos):
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        finger, top = map(data.body, names)
        tip = finger.xpos + finger.xmat.reshape(3, 3) @ point
        return np.array([[*tip, *finger.xquat], [*top.xpos, *top.xquat]])

    goals = np.tile(model.qpos0, (30, 1))
    for goal in goals:
        step = rng.uniform(-1, 1, model.nv) * [0.1, 3, 0.5, 0.5, 0.5, 0.34, 0, 2, 2, 2, 2, 2, 2, 0]
        mujoco.mj_integratePos(model, goal, step, 1)
        goal[7] = 0.05 - goal[6] + 0.3 * goal[6] ** 2
    wanted = np.array([poses(goal) for goal in goals]).swapaxes(0, 1)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        qpos = robot.inverse_kinematics_multilink(
            names, wanted[..., :3], wanted[..., 3:], [point, None]
        )
    qpos = np.asarray(qpos, float)
    found = np.array([poses(q) for q in qpos]).swapaxes(0, 1)
    assert np.linalg.norm((found - wanted)[..., :3], axis=-1).max() < 5.1e-4
    assert angle_between(*(x[..., 3:].reshape(-1, 4) for x in (found, wanted))).max() < 5.1e-3
    assert_close(qpos[:, 7], 0.05 - qpos[:, 6] + 0.3 * qpos[:, 6] ** 2, 1e-6)
    assert angle_between(qpos[:, 2:6], [1, 0, 0, 0]).max() < np.radians(50) + 1e-5
    assert np.abs(qpos[:, 0]).max() < 0.1 + 1e-6


@pytest.mark.validate
def test_masks_free_an_axis_and_named_joints_alone_move():
    _, robot = panda()
    hand, start, down = robot.get_link("panda_hand"), robot.get_qpos(), [0, 1, 0, 0]
    options = {"pos_mask": [1, 0, 1], "rot_mask": [0, 0, 1], "dofs_idx_local": [1, 3, 5]}
    qpos = robot.inverse_kinematics(hand, [0.5, 9, 0.3], down, **options)
    held = np.array([0, 2, 4, 6, 7, 8])
    assert (qpos[held] == start[held]).all()
    robot.set_qpos(qpos)
    axes = Rotation.from_quat(np.array(hand.get_quat()), scalar_first=True).as_matrix()
    assert_close(hand.get_pos(), np.array([0.5, 0, 0.3]), 5e-4)
    assert_close(axes[:, 2], np.array([0, 0, -1]), 5e-3)
    assert angle_between(hand.get_quat(), down) > 0.5


@pytest.mark.validate
def test_the_limit_of_a_mimic_joint_stops_its_leader():
    _, gripper = scene_of(js.morphs.URDF(file=MODELS / "gripper.urdf", fixed=True))
    gripper.set_dofs_limit(-0.01, 0, [2])
    far = gripper.forward_kinematics([0.5, 0.03, -0.03])[0][gripper.get_link("right").idx_local]
    qpos, error = gripper.inverse_kinematics("right", far, return_error=True)
    assert_close(qpos, np.array([0.5, 0.01, -0.01]), 1e-4)
    assert np.linalg.norm(error) == pytest.approx(0.02, abs=1e-5)


def test_bad_requests_are_refused():
    _, gripper = scene_of(js.morphs.URDF(file=MODELS / "gripper.urdf", fixed=True))
    for link, options, message in [
        ("right", {"pos": None}, "no target"),
        ("base", {}, "No joint"),
        ("right", {"dofs_idx_local": [2]}, "follows 'left'"),
        ("right", {"quat": [0, 0, 0, 0]}, "all zeros"),
        ("right", {"pos": np.ones((4, 3)), "quat": np.ones((5, 4))}, "leading axes"),
        ("right", {"rot_mask": [1, 0]}, "three booleans"),
        ("right", {"pos_tol": 0}, "positive"),
        ("right", {"max_samples": 0}, "at least 1"),
        ("right", {"seed": 0.5}, "integer"),
    ]:
        with pytest.raises(js.SceneError, match=message):
            gripper.inverse_kinematics(link, **{"pos": [0, 0, 1], **options})
