"""MJCF files as people keep them, and what a scene's other settings do to one."""

import mujoco
import numpy as np
import pytest

import jaxsim as js

from .helpers import MODELS, run, scene_of

PUCK = """<mujoco><worldbody>
  <geom name="floor" type="plane" size="0 0 1" contype="0" conaffinity="0"/>
  <body name="pück" pos="0 0 .1"><joint type="slide" axis="1 0 0"/><joint type="slide"/>
  <geom name="puck" size=".1"/></body></worldbody>
  <contact><pair geom1="floor" geom2="puck" friction="1 1"/></contact></mujoco>"""
ARM = """<mujoco><worldbody><body name="a"><joint axis="0 1 0"/><geom size=".1"/>
  <body name="b" pos="1 0 0"><joint axis="0 1 0"/><geom size=".1" pos="1 0 0"/></body></body>
  </worldbody>{}</mujoco>"""


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.mjcf", "utf-8"), ("A.XML", "utf-16"), ("a.xml", "latin-1")]
)
def test_any_ending_and_encoding_loads_with_its_includes(write, name, encoding):
    write(PUCK.encode("latin-1"), "in/parts.xml")
    text = '<mujoco><include file="parts.xml"/><worldbody><body name="é"/></worldbody></mujoco>'
    robot = js.Scene().add_entity(js.morphs.MJCF(file=write(text.encode(encoding), f"in/{name}")))
    assert {link.name for link in robot.links} == {"world", "pück", "é"}


def test_a_urdf_is_not_taken_for_mjcf():
    with pytest.raises(js.AssetError, match=r"morphs\.URDF"):
        js.Scene().add_entity(js.morphs.MJCF(file=MODELS / "gripper.urdf"))


def test_a_flat_mesh_can_be_seen(write):
    mesh = '<mesh name="m" inertia="shell" vertex="0 0 0 1 0 0 0 1 0 1 1 0" face="0 1 2 1 3 2"/>'
    text = f"""<mujoco><asset>{mesh}</asset><worldbody><body><freejoint/><geom size=".1"/>
      <geom type="mesh" mesh="m" contype="0" conaffinity="0" mass="0"/>
      </body></worldbody></mujoco>"""
    robot = js.Scene().add_entity(js.morphs.MJCF(file=write(text)))
    assert len(robot.vgeoms[1].desc.pieces[0].faces) == 2


@pytest.mark.validate
def test_friction_reaches_a_pair(write):
    def slowing(scene, robot):
        robot.set_dofs_velocity((3, 0))
        run(scene, 100)
        return (3 - robot.get_dofs_velocity()[..., 0]) / (100 * scene.dt * 9.81)

    scene = js.Scene()
    robot = scene.add_entity(js.morphs.MJCF(file=write(PUCK)), js.materials.Rigid(friction=0.2))
    scene.build(n_envs=2)
    robot.get_geom("puck").set_friction(0.4, envs_idx=[1])
    np.testing.assert_allclose(slowing(scene, robot), (0.2, 0.4), rtol=0.15)


def test_a_flag_that_takes_contact_from_another_entity_warns(write):
    arm = js.morphs.MJCF(file=write(ARM.format('<option><flag contact="disable"/></option>')))
    with pytest.warns(js.JaxsimWarning, match="enable_collision"):
        scene_of(arm, js.morphs.Sphere(pos=(0, 0, 2)))
    assert scene_of(arm, js.morphs.Sphere(pos=(0, 0, 2)), enable_collision=True)[
        0
    ].model.rigid.structure.pairs


@pytest.mark.validate
def test_a_search_that_opens_a_loop_warns(write):
    loop = '<equality><connect name="tie" body1="b" anchor="1 0 0"/></equality>'
    _, robot = scene_of(js.morphs.MJCF(file=write(ARM.format(loop))))
    with pytest.warns(js.JaxsimWarning, match="'tie'"):
        robot.inverse_kinematics(robot.get_link("b"), pos=(0, 0, 1))


@pytest.mark.validate
def test_armature_and_stiffness_can_be_set_as_in_a_file(write, float64):
    text = ARM.format("").replace("<joint", '<joint stiffness="1" {}')
    scene, robot = scene_of(js.morphs.MJCF(file=write(text.replace("{}", ""))))
    robot.set_dofs_armature(0.3), robot.set_dofs_stiffness(7.0), robot.set_qpos((0.2, 0.4))
    m = mujoco.MjModel.from_xml_string(text.replace('"1" {}', '"7" armature=".3"'))
    d = mujoco.MjData(m)
    d.qpos = (0.2, 0.4)
    mujoco.mj_step(m, d), scene.step()
    np.testing.assert_allclose(robot.get_qvel(), d.qvel, atol=1e-10)
