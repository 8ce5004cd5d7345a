"""Jacobians, inverse and forward dynamics, accelerations and energies, beside other engines."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pinocchio
import pytest

import jaxsim as js

from .helpers import (
    MODELS,
    assert_close,
    central_difference,
    inner,
    long,
    mujoco_model,
    robot_data_file,
    run,
    scene_of,
)

TOLERANCE = {"float32": 2e-5, "float64": 1e-10}
CARTPOLE = js.morphs.MJCF(file=MODELS / "cartpole.xml")


def in_motion(name, n_envs=0):
    """A file in both engines, in one random state, after an entity that shifts all its rows."""
    path, rng = MODELS / name, np.random.default_rng(0)
    bystander = js.morphs.Sphere(radius=0.1, pos=(5, 5, 5), collision=False)
    scene, robot = scene_of(bystander, js.morphs.MJCF(file=path), n_envs=n_envs)
    model = mujoco_model(path)
    data = mujoco.MjData(model)
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.2)
    data.qvel = rng.normal(size=model.nv)
    robot.set_qpos(data.qpos)
    robot.set_qvel(data.qvel)
    mujoco.mj_forward(model, data)
    return scene, robot, model, data


@pytest.mark.float32_first
def test_every_kind_of_joint_agrees_with_mujoco(precision):
    _, robot, model, data = in_motion("mechanism.xml")
    tolerance, qacc = TOLERANCE[precision], np.random.default_rng(1).normal(size=model.nv)
    force = np.zeros(model.nv)
    mujoco.mj_mulM(model, data, force, qacc)
    force += data.qfrc_bias
    assert_close(robot.inverse_dynamics(qacc), force, tolerance)
    force -= data.qfrc_passive
    # The mass matrix has a condition number of 1e4.
    assert_close(robot.forward_dynamics(force, passive=True), qacc, 100 * tolerance)

    mujoco.mj_energyPos(model, data)
    mujoco.mj_energyVel(model, data)
    energies = np.array([robot.get_potential_energy(), robot.get_kinetic_energy()])
    assert_close(energies, data.energy, tolerance)

    point, jacobian, body = np.array([0.1, -0.2, 0.3]), np.zeros((6, model.nv)), data.body("left")
    place = body.xpos + body.xmat.reshape(3, 3) @ point
    mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], place, body.id)
    assert_close(robot.get_jacobian("left", point), jacobian, tolerance)


@pytest.mark.parametrize("name", [long("mechanism.xml"), "hopper.xml"])
def test_accelerations_agree_with_mujoco_under_constraints(name, float64):
    _, robot, model, data = in_motion(name)
    while not data.nefc or (name == "hopper.xml" and not data.ncon):
        mujoco.mj_step(model, data)
        mujoco.mj_forward(model, data)
    robot.set_qpos(data.qpos)
    robot.set_qvel(data.qvel)
    assert np.abs(data.qfrc_constraint).max() > 1
    mujoco.mj_rnePostConstraint(model, data)
    assert_close(robot.get_dofs_acc(), data.qacc, 1e-7)
    for link, linear, angular in zip(robot.links, robot.get_links_acc(), robot.get_links_acc_ang()):
        if link.name != "world":
            felt, body = np.zeros(6), model.body(link.name).id
            mujoco.mj_objectAcceleration(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, felt, 0)
            assert_close((angular, linear), (felt[:3], felt[3:] + model.opt.gravity), 1e-7)


@pytest.mark.validate
def test_a_box_accelerates_by_what_acts_on_it_now():
    scene, box = scene_of(js.morphs.Plane(), js.morphs.Box(size=(0.2,) * 3, pos=(0, 0, 0.1)))
    run(scene, 50)
    assert np.abs(box.get_links_acc()).max() < 1e-3
    box.set_friction(0.3)
    box.set_qvel([2.0], [0])
    run(scene, 10)
    np.testing.assert_allclose(box.get_links_acc()[0], [-0.3 * 9.81, 0, 0], atol=0.02)
    box.set_pos([0, 0, 1])
    box.base_link.apply_external_force([0, 2 * box.get_mass(), 0])
    np.testing.assert_allclose(box.get_links_acc()[0], [0, 2, -9.81], atol=1e-4)


@pytest.mark.validate
@pytest.mark.parametrize("name", ["panda", "go2"])
def test_a_trajectory_of_a_real_robot_agrees_with_pinocchio(name, precision, record_property):
    path, rng = robot_data_file(name), np.random.default_rng(0)
    _, robot = scene_of(js.morphs.URDF(file=path, fixed=True, collision=False))
    model = pinocchio.buildModelFromUrdf(path)
    data, tip = model.createData(), robot.links[-1]
    order = [robot.get_joint(joint).dofs_idx_local[0] for joint in model.names[1:]]
    q, v, a = rng.uniform(-1, 1, (3, 20, model.nv))
    force = np.asarray(robot.inverse_dynamics(a, qpos=q, qvel=v))
    jacobian, worst = np.asarray(robot.get_jacobian(tip, qpos=q)), 0.0
    frame = model.getFrameId(tip.name, pinocchio.BODY)
    for k, own in enumerate(zip(q[:, order], v[:, order], a[:, order])):
        theirs = pinocchio.computeFrameJacobian(
            model, data, own[0], frame, pinocchio.LOCAL_WORLD_ALIGNED
        )
        errors = [
            force[k, order] - pinocchio.rnea(model, data, *own),
            jacobian[k][:, order] - theirs,
        ]
        worst = max(worst, *(np.abs(error).max() for error in errors))
    record_property("largest error", worst)
    assert worst < {"float64": 1e-8, "float32": 1e-4}[precision]
    assert_close(robot.forward_dynamics(force, qpos=q, qvel=v), a, 100 * TOLERANCE[precision])


@pytest.mark.validate
def test_gradients_by_state_and_model_match_finite_differences(float64):
    scene, robot, _, data = in_motion("mechanism.xml")
    state, rng = scene.get_state(), np.random.default_rng(2)

    @jax.jit
    def loss(x):
        model = robot.set_links_COM(x["com"], model=scene.model.replace(gravity=x["gravity"]))
        given = {"model": robot.set_links_mass(x["mass"], model=model), "state": state}
        force = robot.inverse_dynamics(x["qvel"], qpos=x["qpos"], qvel=x["qvel"], **given)
        qacc = robot.forward_dynamics(0.5 * force, qpos=x["qpos"], passive=True, **given)
        jacobian = robot.get_jacobian("left", qpos=x["qpos"], **given)
        rest = robot.get_total_energy(**given) + 1e-3 * robot.get_links_acc(**given).sum()
        return jnp.sum(jacobian @ qacc) + rest

    x = {"qpos": data.qpos, "qvel": data.qvel, "gravity": scene.model.gravity}
    x |= {"com": robot.get_links_COM(), "mass": robot.get_links_mass() + 0.1}
    direction = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), x)
    expected = central_difference(loss, x, direction, 1e-6)
    assert inner(jax.grad(loss)(x), direction) == pytest.approx(expected, rel=1e-6)


def test_questions_broadcast_against_environments_with_their_own_inertias():
    _, robot = scene_of(CARTPOLE, n_envs=3)
    pole = [robot.get_link("pole").idx_local]
    masses, heights = np.array([1.0, 2, 3]), np.array([0.1, 0.2, 0.3])
    robot.set_links_mass(masses[:, None], pole)
    robot.set_links_COM(heights[:, None, None] * np.array([0, 0, 1]), pole)
    robot.set_links_inertia(np.eye(3)[None], pole, envs_idx=[0, 2])
    angles = np.array([0.0, 0.5, 1.0, 2.0])
    qpos = np.stack([0 * angles, angles], axis=-1)[:, None]
    torque = robot.inverse_dynamics([0, 1], [2, 0], qpos=qpos)[..., 1]
    m, h = masses[[2, 0]], heights[[2, 0]]
    assert_close(torque, 1 + m * h**2 - 9.81 * m * h * np.sin(angles)[:, None], 1e-6)

    pos, quat = robot.forward_kinematics(angles[:, None, None], [1], pole)
    assert pos.shape == (4, 3, 1, 3) and not robot.get_qpos().any()
    assert_close(quat[:, 1, 0, 0], np.cos(angles / 2), 1e-6)


def test_bad_questions_and_inertias_are_refused():
    scene, robot = scene_of(js.morphs.Sphere(radius=0.1, pos=(5, 0, 0)), CARTPOLE, n_envs=3)
    ball = scene.entities[0]
    for call, message in [
        (lambda: robot.inverse_dynamics([1, 2, 3]), r"end in the shape \(2,\)"),
        (lambda: robot.inverse_dynamics(np.ones((4, 2))), "leading axes"),
        (lambda: robot.forward_dynamics(np.nan), "finite"),
        (lambda: robot.forward_dynamics(None), "array of numbers"),
        (lambda: ball.forward_kinematics(np.zeros(7)), "all zeros"),
        (lambda: robot.get_jacobian("pol"), "'pole'"),
        (lambda: robot.get_jacobian(ball.base_link), "belongs to entity"),
        (lambda: ball.set_links_inertia([np.diag([1, 1, 3])]), "sum of the other two"),
        (lambda: ball.set_links_inertia([np.tri(3)]), "symmetric"),
        (lambda: ball.set_links_mass(0), "positive"),
    ]:
        with pytest.raises(js.SceneError, match=message):
            call()
