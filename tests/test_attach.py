"""One entity mounted on another, beside one file that holds both."""

import pickle
import runpy

import jax
import mujoco
import numpy as np
import pytest

import jaxsim as js

from .helpers import MODELS, assert_close, mujoco_model, robot_data_file, run, scene_of

ARM = """<mujoco><option timestep=".002"/><worldbody><geom type="plane" size="1 1 1"/>
  <body name="upper" pos="0 0 .5"><joint type="ball" damping=".2"/>
    <geom type="capsule" size=".03" fromto="0 0 0 .3 0 0"/>
    <body name="lower" pos=".3 0 0"><joint name="elbow" axis="0 1 0" range="-90 90"/>
      <geom type="capsule" size=".03" fromto="0 0 0 .2 0 0"/>{}</body>
    <body name="flap" pos="0 .1 0"><joint name="flap"/><geom size=".02" pos=".1 0 0"/></body>
  </body></worldbody>{}</mujoco>"""
HAND = """<body name="palm" pos="0 0 .01" euler="0 0 20">{}<geom size=".04"/>
  <body name="left" pos=".02 .03 0"><joint name="left" axis="0 0 1" armature=".001"/>
    <geom type="capsule" size=".01" fromto="0 0 0 .1 0 0"/></body>
  <body name="right" pos=".02 -.03 0"><joint name="right" axis="0 0 1" armature=".001"/>
    <geom type="capsule" size=".01" fromto="0 0 0 .1 0 0"/></body></body>"""
DRIVE = """<equality><joint joint1="right" joint2="left" polycoef="0 -1 0 0 0"/></equality>
  <tendon><fixed name="grip"><joint joint="left" coef=".5"/></fixed></tendon>
  <actuator><position tendon="grip" kp="2"/></actuator>"""
KEY = '<keyframe><key name="open" qpos="0 0 0 1 0 0 0 .3 -.3"/></keyframe>'
POS, QUAT = (0.22, 0.0, 0.01), (0.9, 0.1, 0.3, 0.0)


@pytest.fixture
def apart(write):
    """A scene with a free hand, a ball and an arm, in that order."""
    hand = f"<mujoco><worldbody>{HAND.format('<freejoint/>')}</worldbody>{DRIVE}{KEY}</mujoco>"
    scene = js.Scene(js.options.SimOptions(dt=0.002))
    hand = scene.add_entity(
        js.morphs.MJCF(file=write(hand, "hand.xml"), pos=(0, 2, 1)), name="hand"
    )
    scene.add_entity(js.morphs.Sphere(radius=0.05, pos=(3, 0, 1)), name="ball")
    arm = scene.add_entity(js.morphs.MJCF(file=write(ARM.format("", ""), "arm.xml")), name="arm")
    return scene, arm, hand


def in_one_file(write):
    frame = '<frame pos="{} {} {}" quat="{} {} {} {}">'.format(*POS, *QUAT)
    return mujoco_model(write(ARM.format(f"{frame}{HAND.format('')}</frame>", DRIVE)))


def test_it_moves_as_one_file_does_in_mujoco(apart, write, float64):
    scene, arm, hand = apart
    hand.attach(arm, "lower", POS, QUAT)
    scene.build()
    model = in_one_file(write)
    data, order = mujoco.MjData(model), [0, 1, 2, 3, 6, 4, 5]
    data.ctrl, touched = 0.2, False
    hand.control_actuators(0.2)
    for _ in range(300):
        mujoco.mj_step(model, data)
        touched |= any(model.geom_bodyid[c.geom2] >= model.body("palm").id for c in data.contact)
    run(scene, 300)
    mujoco.mj_kinematics(model, data)
    assert touched
    assert_close(np.append(arm.get_qvel(), hand.get_qvel()), data.qvel[order], 1e-7)
    assert_close(hand.get_pos(), data.body("palm").xpos, 1e-8)


@pytest.mark.validate
def test_an_arm_reaches_and_bears_with_what_it_carries(apart, write, float64):
    scene, arm, hand = apart
    hand.attach(arm, arm.get_link("lower"), POS, QUAT)
    scene.build()
    model, finger = in_one_file(write), hand.get_link("left")
    data = mujoco.MjData(model)
    data.qpos[:5] = arm.inverse_kinematics(finger, [0.3, 0.2, 0.7], pos_tol=1e-9)[:5]
    mujoco.mj_forward(model, data)
    assert_close(data.body("left").xpos, np.array([0.3, 0.2, 0.7]), 1e-8)
    arm.set_qpos(data.qpos[:5], range(5))
    assert_close(arm.inverse_dynamics(0), data.qfrc_bias[[0, 1, 2, 3, 6]], 1e-10)
    assert_close(hand.inverse_dynamics(0), data.qfrc_bias[4:6], 1e-10)
    level = np.cos(0.55), 0, np.sin(0.55), 0, 0, 0
    with pytest.raises(js.SceneError, match=r"at the goal, link 'world' of 'arm' and .* of 'hand'"):
        arm.plan_path(level)


def test_handles_keys_and_notes_outlive_the_free_joint(apart):
    scene, arm, hand = apart
    free, left, palm = hand.joints[0], hand.get_joint("left"), hand.base_link
    left.user_data, hand.user_data = {"side": 1}, {"maker": "us"}
    scene.build()
    arm.set_qpos([0.4], [4])
    arm.set_dofs_damping(0.7)
    before = scene.get_state()
    hand.attach(arm, "lower", POS, QUAT)
    with pytest.raises(js.SceneError, match="rebuild"):
        scene.step()
    scene.rebuild()
    assert scene.entity_names == ["ball", "arm", "hand"] and (hand.n_qs, hand.n_dofs) == (2, 2)
    assert arm.get_qpos()[4] == np.float32(0.4) and (arm.get_dofs_damping() == 0.7).all()
    assert left is hand.joints[0] and left.dofs_idx_local == [0] and left.user_data == {"side": 1}
    assert palm.parent is arm.get_link("lower") and hand.user_data == {"maker": "us"}
    assert np.linalg.norm(palm.get_pos() - palm.parent.get_pos()) == pytest.approx(0.226, abs=1e-3)
    hand.set_keyframe("open")
    assert left.get_qpos() == np.float32(0.3)
    for call, message in [
        (free.get_qpos, "not built"),
        (lambda: hand.get_qpos(state=before), "not in this build"),
        (lambda: hand.set_pos([0, 0, 1]), "attached to 'arm'"),
        (lambda: scene.remove_entity(arm), "Remove 'hand' before 'arm'"),
        (lambda: js.Scene().copy_entity(hand), "copy it after"),
        (lambda: arm.attach(hand, "left"), "cannot carry itself"),
        (lambda: hand.attach(arm, "upper"), "already"),
    ]:
        with pytest.raises(js.SceneError, match=message):
            call()
    scene.remove_entity(hand)
    scene.rebuild()
    assert arm.get_qpos()[4] == np.float32(0.4)


@pytest.mark.validate
def test_it_survives_every_kind_of_file(apart, tmp_path):
    scene, arm, hand = apart
    hand.attach(arm, "lower", POS, QUAT)
    scene.build(n_envs=2)
    scene.export(tmp_path / "scene.mcap")
    run(scene, 5)
    scene.save_checkpoint(tmp_path / "checkpoint.mcap")
    scene.export_script(tmp_path / "script.py")
    assert "hand.attach(arm" in (tmp_path / "script.py").read_text()
    (tmp_path / "hand.xml").rename(tmp_path / "gone.xml")
    scene.export_script(tmp_path / "alone.py")
    copies = [
        js.Scene.restore(scene.snapshot()),
        js.Scene.restore_json(scene.snapshot_json()),
        pickle.loads(pickle.dumps(scene)),
        js.Scene.load_checkpoint(tmp_path / "checkpoint.mcap"),
        runpy.run_path(str(tmp_path / "alone.py"))["scene"],
        js.Scene.load(tmp_path / "scene.mcap"),
    ]
    copies[-1].build(n_envs=2)
    run(copies[-1], 5)
    (tmp_path / "gone.xml").rename(tmp_path / "hand.xml")
    copies.append(runpy.run_path(str(tmp_path / "script.py"))["scene"])
    expected = run(scene, 5).rigid
    for copy in copies:
        assert copy.get_entity("hand").base_link.parent.name == "lower"
        assert_close(run(copy, 5).rigid.links_pos, expected.links_pos, 1e-7)


@pytest.mark.validate
def test_a_chain_of_real_files_and_a_shape_rests_without_touching_itself():
    scene = js.Scene(js.options.SimOptions(gravity=(0, 0, 0)))
    camera = scene.add_entity(js.morphs.Box(size=(0.02, 0.02, 0.02), pos=(0.05, 0, 0)))
    gripper = scene.add_entity(js.morphs.URDF(file=MODELS / "gripper.urdf", fixed=True))
    arm = scene.add_entity(js.morphs.URDF(file=robot_data_file("ur5_robot"), fixed=True))
    camera.attach(gripper, "palm")
    gripper.attach(arm, "tool0", pos=(0, 0, -0.3))
    assert scene.entities == [arm, gripper, camera]
    _, start = scene.build()
    assert_close(run(scene, 20).rigid.qpos, start.rigid.qpos, 1e-5)

    def weight(mass):
        model = camera.set_mass(mass, model=scene.model.replace(gravity=(0, 0, -10)))
        return arm.inverse_dynamics(0, model=model, state=start)

    lever = arm.get_jacobian(camera.base_link)[2]
    assert_close(jax.jacfwd(weight)(1.0), 10 * lever, 1e-5)


def test_what_cannot_be_attached_is_refused(write):
    scene, arm = scene_of(js.morphs.MJCF(file=MODELS / "cartpole.xml"), dt=0.01)
    ball = scene.add_entity(js.morphs.Sphere(radius=0.1))
    ghost = scene.add_entity(js.morphs.Sphere(radius=0.1), js.materials.Kinematic())
    floor = scene.add_entity(js.morphs.Plane())
    either = scene.add_entity([js.morphs.Sphere(radius=r) for r in (0.1, 0.2)])
    body = '<body><freejoint name="free"/><geom size=".1"/></body>'
    text = (
        f'<mujoco><worldbody>{body}</worldbody><actuator><motor joint="free"/></actuator></mujoco>'
    )
    driven = scene.add_entity(js.morphs.MJCF(file=write(text)))
    for child, arguments, message in [
        (ball, (ghost, "sphere"), "rigid entity"),
        (ball, (js.Scene().add_entity(ball.morph), "sphere"), "not in this scene"),
        (ball, (arm, "pol"), "'pole'"),
        (ball, (arm, "pole", (1, 2)), "3 plain numbers"),
        (ball, (arm, "pole", None, (0, 0, 0, 0)), "all zeros"),
        (floor, (arm, "pole"), "ground"),
        (either, (arm, "pole"), "variants"),
        (driven, (arm, "pole"), "something acts on it"),
    ]:
        with pytest.raises(js.SceneError, match=message):
            child.attach(*arguments)
    assert ball.n_dofs == 6
