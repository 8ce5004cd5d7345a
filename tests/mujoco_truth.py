"""Single steps of MuJoCo's C engine, from states along its own rollouts, and ours beside them."""

from types import SimpleNamespace

import mujoco
import numpy as np

import jaxsim as js

from .helpers import relative_error, scene_of

TOLERANCE = {"float64": 1e-5, "float32": 1e-3}


def transitions(m, every, push=0.0, count=100, shake=0.0):
    """`count` steps, `every` apart, under controls and pushes that change at each."""
    d, rng, rows = mujoco.MjData(m), np.random.default_rng(0), []
    d.qvel = shake * np.sin(1 + np.arange(m.nv))
    low, high = np.where(m.actuator_ctrllimited[:, None], m.actuator_ctrlrange, (-1, 1)).T
    for _ in range(count):
        d.ctrl = 1.1 * rng.uniform(low, high)
        d.xfrc_applied[1:] = push * m.body_mass[1:, None] * rng.normal(size=(m.nbody - 1, 6))
        d.xfrc_applied[:, 3:] *= 0.02
        mujoco.mj_step(m, d, every - 1)
        row = {name: getattr(d, name).copy() for name in ("qpos", "qvel", "act", "ctrl")}
        mujoco.mj_step(m, d)
        row |= {f"next_{name}": getattr(d, name).copy() for name in ("qpos", "qvel", "act")}
        limits = np.sum(d.efc_type == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT)
        shapes = m.geom_type[d.contact.geom].ravel()
        is_round = np.isin(shapes, [0, 2, 3]).all()  # planes, spheres and capsules
        extras = {"contacts": d.ncon, "limits": limits, "is_round": is_round}
        rows.append(row | extras | {"wrench": d.xfrc_applied.copy()})
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return SimpleNamespace(**columns, is_healthy=not d.warning.number.any())


def stepped(path, truth, precision, **options):
    """The robot, a step after each state of `truth`."""
    tolerance, count = 1e-14 if precision == "float64" else None, len(truth.qpos)
    scene, robot = scene_of(js.morphs.MJCF(file=path), n_envs=count, tolerance=tolerance, **options)
    robot.set_qpos(truth.qpos)
    robot.set_qvel(truth.qvel)
    if robot.n_actuators:
        robot.control_actuators(truth.ctrl, np.arange(truth.ctrl.shape[1]))
    if robot.n_activations:
        robot.set_activations(truth.act)
    for link, wrench in zip(robot.links[::-1], truth.wrench.swapaxes(0, 1)[::-1]):
        if wrench.any():
            link.apply_external_force(wrench[:, :3])
            link.apply_external_torque(wrench[:, 3:])
    scene.step()
    return robot


def compare(path, truth, precision, record_property, **options):
    assert truth.is_healthy
    robot = stepped(path, truth, precision, **options)
    error = relative_error(robot.get_qvel(), truth.next_qvel)
    worst = error.max() if precision == "float64" else np.percentile(error, 99)
    record_property("velocity error", worst)
    assert worst < TOLERANCE[precision]
    assert relative_error(robot.get_qpos(), truth.next_qpos).max() < TOLERANCE[precision] / 10
    if robot.n_activations:
        bound = TOLERANCE[precision] / 10
        np.testing.assert_allclose(robot.get_activations(), truth.next_act, rtol=bound, atol=bound)
