"""Single steps beside MuJoCo's C engine, from states along its own rollouts."""

import mujoco
import numpy as np
import pytest

import jaxsim as js

from .helpers import MODELS, gymnasium_file, long, mujoco_model, scene_of
from .mujoco_truth import compare, transitions

LONG = pytest.mark.validate


@pytest.mark.parametrize(
    "name",
    [
        "half_cheetah",
        "humanoid",
        *(
            pytest.param(name, marks=LONG)
            for name in ("ant", "hopper", "walker2d", "inverted_double_pendulum")
        ),
    ],
)
def test_gymnasium_models(name, precision, record_property):
    m = mujoco_model(gymnasium_file(name))
    truth = transitions(m, every=15)
    assert np.count_nonzero(truth.limits) >= 3
    assert name == "inverted_double_pendulum" or np.count_nonzero(truth.contacts) >= 25
    compare(gymnasium_file(name), truth, precision, record_property)


@pytest.mark.parametrize(
    ("name", "option", "dtype"),
    [
        ("mechanism", 'integrator="implicitfast"', "float64"),
        ("mechanism", 'integrator="implicit"', "float64"),
        ("pile", 'cone="elliptic" fricmix="geometric" solmix="series"', "float64"),
        ("pile", 'cone="pyramidal"', "float64"),
        ("solids", 'cone="pyramidal"', "float64"),
        ("spinners", 'cone="elliptic"', "float64"),
        pytest.param("spinners", 'cone="pyramidal"', "float64", marks=LONG),
        pytest.param("spinners", 'cone="elliptic"', "float32", marks=LONG),
        pytest.param("mechanism", 'integrator="Euler"', "float64", marks=LONG),
        pytest.param("mechanism", 'integrator="RK4"', "float64", marks=LONG),
        pytest.param("mechanism", 'integrator="implicitfast"', "float32", marks=LONG),
        pytest.param("pile", 'cone="elliptic" fricmix="min"', "float32", marks=LONG),
        pytest.param("solids", 'cone="elliptic"', "float64", marks=LONG),
    ],
)
def test_every_feature(name, option, dtype, write, request, record_property):
    if dtype == "float64":
        request.getfixturevalue("float64")
    path = write((MODELS / f"{name}.xml").read_text().replace("<option", f"<option {option}"))
    truth = transitions(mujoco_model(path), every=5, push=2.0)
    assert np.count_nonzero(truth.limits if name == "mechanism" else truth.contacts) >= 50
    compare(path, truth, dtype, record_property)


@pytest.mark.filterwarnings("ignore:.*armature on a tendon spanning")
@pytest.mark.parametrize(
    ("name", "option", "dtype"),
    [
        ("tendons", 'integrator="implicitfast"', "float64"),
        ("drives", 'integrator="implicitfast"', "float64"),
        ("linkage", "", "float64"),
        ("conveyor", "", "float64"),
        long("swimmer", 'integrator="implicitfast"', "float64"),
        long("swimmer", 'integrator="implicit"', "float64"),
        long("tendons", 'noslip_iterations="3"', "float64"),
        long("drives", "", "float64"),
        long("linkage", 'integrator="RK4"', "float64"),
        long("conveyor", 'cone="elliptic"', "float64"),
        long("conveyor", 'noslip_iterations="300"', "float64"),
        long("pile", 'noslip_iterations="3"', "float64"),
        long("spinners", 'noslip_iterations="3" cone="elliptic"', "float64"),
        *(long(name, "", "float32") for name in ("tendons", "drives", "linkage", "swimmer")),
        long("conveyor", "", "float32"),
    ],
)
def test_tendons_actuators_welds_and_drag(name, option, dtype, write, request, record_property):
    if dtype == "float64":
        request.getfixturevalue("float64")
    text = (MODELS / f"{name}.xml").read_text().replace("<option", f"<option {option}")
    if "implicit" in option:  # rounding decides whether MuJoCo damps a saturated orientation servo
        text = text.replace('forcerange="0 1"', "")
    path = write(text)
    compare(path, transitions(mujoco_model(path), every=5, push=2.0), dtype, record_property)


FLAGGED = """<mujoco><option density="50" o_margin="0.01" o_solref="0.05 0.7"
    o_friction="0.3 0.3 0.01 0.001 0.001" actuatorgroupdisable="2"><flag {}/></option>
  <worldbody><geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.05" gravcomp="0.3"><joint name="a" type="slide" stiffness="20" damping="2"
        frictionloss="0.5" actuatorgravcomp="true"/><geom size="0.05"/>
      <body pos="0.08 0 0"><joint name="b" axis="0 1 0" pos="0.02 0 0.01" range="-1 1"
          damping="0.01" solreflimit="0.0035 1"/><geom size="0.04"/></body></body></worldbody>
  <equality><joint joint1="b" joint2="a" solref="0.1 1"/></equality>
  <actuator><motor joint="a" ctrlrange="-1 1"/><general joint="b" dyntype="filter" gainprm="30"/>
    <general joint="b" dyntype="integrator" group="2"/></actuator></mujoco>"""


@LONG
@pytest.mark.parametrize(
    "flags",
    [
        "spring clampctrl filterparent refsafe",
        "damper frictionloss equality",
        "spring damper gravity",
        "eulerdamp actuation limit",
        "constraint",
        "override",
    ],
)
def test_flags(flags, write, float64, record_property):
    states = (f'{f}="{"enable" if f == "override" else "disable"}"' for f in flags.split())
    path = write(FLAGGED.format(" ".join(states)))
    truth = transitions(mujoco_model(path), every=5, push=5.0, shake=1.0)
    compare(path, truth, "float64", record_property)


def test_link_velocities_and_mass_matrix(float64):
    m = mujoco_model(MODELS / "mechanism.xml")
    truth, d = transitions(m, every=5), mujoco.MjData(m)
    d.qpos, d.qvel = truth.qpos[-1], truth.qvel[-1]
    mujoco.mj_forward(m, d)
    _, robot = scene_of(js.morphs.MJCF(file=MODELS / "mechanism.xml"))
    robot.set_qpos(d.qpos)
    robot.set_qvel(d.qvel)
    for body in range(1, m.nbody):
        link, velocity = robot.get_link(m.body(body).name), np.zeros(6)
        mujoco.mj_objectVelocity(m, d, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
        np.testing.assert_allclose([*link.get_ang(), *link.get_vel()], velocity, atol=1e-12)
        np.testing.assert_allclose(link.get_com(), d.xipos[body], atol=1e-12)
    np.testing.assert_allclose(robot.get_com(), d.subtree_com[0], atol=1e-12)
    np.testing.assert_allclose([geom.get_pos() for geom in robot.geoms], d.geom_xpos, atol=1e-12)
    pushed = np.zeros(m.nv)
    mujoco.mj_mulM(m, d, pushed, d.qvel)
    np.testing.assert_allclose(robot.get_mass_mat() @ d.qvel, pushed, atol=1e-12)


@LONG
def test_contacts_and_their_forces_are_mujocos(float64):
    m = mujoco_model(MODELS / "spinners.xml")
    truth, d = transitions(m, every=5, push=2.0), mujoco.MjData(m)
    _, robot = scene_of(js.morphs.MJCF(file=MODELS / "spinners.xml"), tolerance=1e-14)
    within_gap = 0
    for d.qpos, d.qvel in zip(truth.qpos[::5], truth.qvel[::5]):
        mujoco.mj_forward(m, d)
        mujoco.mj_rnePostConstraint(m, d)
        robot.set_qpos(d.qpos)
        robot.set_qvel(d.qvel)
        found = robot.get_contacts()
        depths = np.sort(found["penetration"][found["valid_mask"]])
        np.testing.assert_allclose(depths, np.sort(-d.contact.dist), atol=1e-12)
        np.testing.assert_allclose(
            robot.get_links_net_contact_force()[1:], d.cfrc_ext[1:, 3:], atol=1e-6
        )
        within_gap += np.count_nonzero(d.contact.efc_address < 0)
    assert within_gap
