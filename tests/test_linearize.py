"""Tangent vectors and step Jacobians, against MuJoCo and finite differences."""

import jax
import mujoco
import numpy as np
import pytest

import jaxsim as js

from .contract_cases import CASES, Subject, inputs
from .helpers import mujoco_model, scene_of

TOP = """<mujoco><worldbody><body pos="0 0 1"><freejoint/><geom type="box" size=".1 .2 .3"/>
  <body pos=".3 0 0"><joint type="ball"/><geom type="capsule" size=".05 .2" pos="0 .1 0"/>
  <body pos="0 0 .3"><joint name="j" axis="0 1 0"/><geom size=".1" pos=".2 0 0"/>
  </body></body></body></worldbody>
  <actuator><general joint="j" dyntype="filter" dynprm=".1" gainprm="5"/></actuator></mujoco>"""


@pytest.mark.float32_first
def test_jacobians_with_quaternions_match_mujocos(write, precision):
    scene, robot = scene_of(js.morphs.MJCF(file=(file := write(TOP))))
    m, random = mujoco_model(file), np.random.default_rng(0)
    d = mujoco.MjData(m)
    mujoco.mj_integratePos(m, d.qpos, 2 * random.normal(size=m.nv), 1)
    d.qvel, d.ctrl = 3 * random.normal(size=m.nv), 0.4
    robot.set_qpos(d.qpos), robot.set_qvel(d.qvel)
    a, b = np.zeros((2 * m.nv + 1,) * 2), np.zeros((2 * m.nv + 1, 1))
    mujoco.mjd_transitionFD(m, d, 1e-6, True, a, b, None, None)

    def control(model, state, u):
        return robot.control_actuators(u, state=state)

    found = js.linearize(scene.model, scene.get_state(), [0.4], control=control)
    tolerance = {"float32": 1e-4, "float64": 1e-7}[precision]
    np.testing.assert_allclose(found.A, a, atol=tolerance)
    np.testing.assert_allclose(found.B, b, atol=tolerance)
    space = js.TangentSpace(scene.model, found.state)
    assert space.slices["rigid.qvel"] == slice(m.nv, 2 * m.nv)
    change = 0.5 * random.normal(size=space.size)
    back = space.difference(space.add(found.state, change), found.state)
    np.testing.assert_allclose(back, change, atol=tolerance)


@pytest.mark.validate
@pytest.mark.parametrize("name", ["fem", "pbd"])
def test_a_soft_bodys_jacobians_predict_a_small_change(name, float64):
    s = Subject(CASES[name])
    state, u = s.advance(s.start, inputs(3)), inputs(4)[-1]
    found, space = js.linearize(s.model, state, u, control=s.drive), js.TangentSpace(s.model, state)
    way, h = np.random.default_rng(0).normal(size=space.size), 1e-9
    ahead, behind = (
        js.step(s.model, s.drive(s.model, space.add(state, k * way), u + k)) for k in (h, -h)
    )
    expected = space.difference(ahead, behind) / (2 * h)
    assert np.linalg.norm(found.A @ way + found.B[:, 0] - expected) < 1e-4 * np.linalg.norm(
        expected
    )


def test_bad_requests_are_refused():
    scene, _ = scene_of(js.morphs.Sphere())
    model, state = scene.model, scene.get_state()
    for call, message in (
        (lambda: js.linearize(model, js.broadcast(state, 2)), "jax.vmap"),
        (lambda: js.linearize(model, state, [1.0]), "control="),
        (lambda: js.TangentSpace(model, state).add(state, jax.numpy.zeros(13)), r"\(12,\)"),
    ):
        with pytest.raises(js.SceneError, match=message):
            call()
