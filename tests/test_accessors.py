"""Getters and setters: the pure rule, environments, and what each setter changes."""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js

from .helpers import MODELS, assert_close, scene_of

CARTPOLE = js.morphs.MJCF(file=MODELS / "cartpole.xml", pos=(1, 2, 0), euler=(0, 0, 90))
HOPPER = js.morphs.MJCF(file=MODELS / "hopper.xml")
LOOKUPS = {"get_link", "get_joint", "get_geom", "get_site", "get_tendon", "get_equality"}


def test_every_accessor_takes_state_model_and_envs_idx():
    scene, robot = scene_of(HOPPER)
    for handle in (robot, robot.links[1], robot.joints[0], robot.geoms[1], scene.rigid_solver):
        names = [n for n in dir(handle) if n.startswith(("get_", "set_", "control_", "apply_"))]
        for name in set(names) - LOOKUPS:
            parameters = inspect.signature(getattr(handle, name)).parameters
            assert "envs_idx" in parameters, name
            assert {parameters[k].kind for k in ("state", "model")} == {
                inspect.Parameter.KEYWORD_ONLY
            }


@pytest.mark.validate
def test_every_getter_is_pure_and_reads_a_stack_of_batches(float64):
    scene, robot = scene_of(HOPPER, n_envs=3)
    robot.set_qvel(np.random.default_rng(0).normal(size=(3, 7)))
    model, state = scene.model, scene.get_state()
    stack = jax.tree.map(lambda x: jnp.stack([x, x]), state)
    getters = [
        getattr(handle, name)
        for handle in (robot, robot.links[2], robot.joints[1], robot.geoms[1])
        for name in dir(handle)
        if name.startswith("get_") and name not in {*LOOKUPS, "get_activations"}  # it has none
    ]
    getters[getters.index(robot.get_contact_changes)] = partial(robot.get_contact_changes, state)
    getters[getters.index(robot.get_jacobian)] = partial(robot.get_jacobian, robot.links[2])
    expected = [jax.tree.leaves(get(envs_idx=[2, 0])) for get in getters]
    scene.destroy()
    for get, values in zip(getters, expected):
        for new, old in zip(
            jax.tree.leaves(get(envs_idx=[2, 0], model=model, state=stack)), values
        ):
            assert len(old) == 2 and new.shape in (old.shape, (2, *old.shape)), get
            np.testing.assert_allclose(new, np.broadcast_to(old, new.shape), atol=1e-6)


def test_a_pure_setter_leaves_the_scene_alone_and_asks_for_what_it_lacks():
    scene, robot = scene_of(CARTPOLE)
    model, state = scene.model, scene.get_state()
    moved = robot.set_qpos([0.5, 0], model=model, state=state)
    heavier = robot.set_mass(6.0, model=model)
    assert scene.model is model and scene.get_state() is state
    np.testing.assert_allclose(robot.get_pos(state=moved), [1, 2.5, 1], atol=1e-6)
    assert robot.get_mass(model=heavier) == pytest.approx(6)
    with pytest.raises(js.SceneError, match="Pass model="):
        robot.set_qpos([0.5, 0], state=state)
    with pytest.raises(js.SceneError, match="Pass state="):
        robot.get_com(model=model)


@pytest.mark.parametrize("morph", [CARTPOLE, HOPPER], ids=["mounted", "free"])
def test_setting_a_pose_changes_only_that(morph):
    scene, robot = scene_of(morph, n_envs=3)
    robot.set_qvel(0.25)
    robot.set_dofs_position(0.3, [0, -1])
    before, quat = scene.get_state(), np.array([0.5, 0.5, -0.5, 0.5])
    robot.set_pos([[1, 2, 3], [4, 5, 6]], envs_idx=[2, 0])
    robot.set_quat(3 * quat, envs_idx=np.array([True, False, True]))
    np.testing.assert_allclose(robot.get_pos([2, 0]), [[1, 2, 3], [4, 5, 6]], atol=1e-6)
    np.testing.assert_allclose(robot.get_quat([2, 0]), [quat, quat], atol=1e-6)
    assert (robot.get_qvel() == 0.25).all() and (robot.get_qpos()[:, -1] == 0.3).all()
    assert js.states_equal(js.take(scene.get_state(), 1), js.take(before, 1))
    assert all(not link.get_pos().any() for link in robot.links if link.name == "world")


def test_only_the_parameters_that_vary_gain_an_axis():
    scene, robot = scene_of(CARTPOLE, n_envs=3)
    pole = robot.get_link("pole")
    inertia = pole.get_inertia()
    pole.set_mass(0.6, envs_idx=[1])
    robot.set_dofs_damping([1, 2])
    np.testing.assert_allclose(robot.get_mass(), [1.2, 1.6, 1.2], rtol=1e-6)
    np.testing.assert_allclose(pole.get_inertia(), [inertia, 3 * inertia, inertia], rtol=1e-6)
    assert sum(scene.model._batched) == 2 and robot.get_dofs_damping().shape == (2,)
    np.testing.assert_allclose(robot.get_mass_mat()[:, 0, 0], [1.2, 1.6, 1.2], rtol=1e-6)


def test_an_offset_moves_the_stored_poses_too():
    scene, robot = scene_of(CARTPOLE)
    pole = robot.get_link("pole")
    pole.set_offset(pole.get_offset() + np.array([0.5, 0, 0]))
    for _ in range(2):
        np.testing.assert_allclose(pole.get_pos(), [1, 2.5, 1.05], atol=1e-6)
        scene.reset()


def test_resizing_a_geom_equals_loading_it_at_that_size(write, float64):
    text = """<mujoco><worldbody><body><freejoint/>
      <geom type="capsule" size="{} {}" pos=".1 0 0" euler="20 30 0" density="300"/>
      <geom type="box" size=".1 .05 .02" pos="0 .2 0" mass="2"/></body></worldbody></mujoco>"""
    scene, robot = scene_of(js.morphs.MJCF(file=write(text.format(0.05, 0.1))))
    other, _ = scene_of(js.morphs.MJCF(file=write(text.format(0.08, 0.3))))
    capsule, mass = robot.geoms[0], robot.get_mass()
    np.testing.assert_allclose(capsule.get_size(), [0.05, 0.2])
    resized = capsule.set_size([0.08, 0.6], model=scene.model)
    assert_close(resized.rigid.links, other.model.rigid.links, 1e-8)
    capsule.set_size([0.08, 0.6], keep="mass")
    assert robot.get_mass() == mass
    expected = resized.rigid.links.inertia[0] * mass / robot.get_mass(model=resized)
    np.testing.assert_allclose(robot.base_link.get_inertia(), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("morph", "attributes"),
    [
        (js.morphs.Box(size=(0.2, 0.4, 0.6)), 'type="box" size=".1 .2 .3"'),
        (js.morphs.Ellipsoid(size=(0.2, 0.4, 0.6)), 'type="ellipsoid" size=".1 .2 .3"'),
        (js.morphs.Capsule(radius=0.1, height=0.6), 'type="capsule" size=".1 .3"'),
        (js.morphs.Cylinder(radius=0.1, height=0.6), 'type="cylinder" size=".1 .3"'),
    ],
)
def test_primitives_weigh_what_mujoco_says(morph, attributes, write):
    path = write(
        f'<mujoco><worldbody><body><geom {attributes} density="70"/></body></worldbody></mujoco>'
    )
    scene = js.Scene()
    ours = scene.add_entity(morph, js.materials.Rigid(rho=70)).links[0].desc
    theirs = scene.add_entity(js.morphs.MJCF(file=path)).links[0].desc
    assert ours.mass == pytest.approx(theirs.mass)
    np.testing.assert_allclose(ours.inertia, theirs.inertia, atol=1e-12)


def test_a_pose_read_with_a_model_follows_that_model():
    scene, robot = scene_of(CARTPOLE)
    pole, state = robot.get_link("pole"), scene.get_state()

    def position(offset):
        return pole.get_pos(state=state, model=pole.set_offset(offset, model=scene.model))

    turn = [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
    np.testing.assert_allclose(jax.jacfwd(position)(jnp.ones(3)), turn, atol=1e-6)


def test_a_traced_index_never_reaches_another_entity():
    scene, _ = scene_of(CARTPOLE, CARTPOLE, CARTPOLE)
    middle, state = scene.entities[1], scene.get_state()
    push = jax.jit(lambda index: middle.control_dofs_force(1.0, index, state=state))
    assert push(jnp.array([-1])).rigid.dofs_target.tolist() == [0, 0, 0, 1, 0, 0]
    assert not push(jnp.array([2])).rigid.dofs_target.any()


def test_forgetting_the_state_in_a_callback_warns():
    scene, robot = scene_of(CARTPOLE)

    def path(state):
        return js.rollout(scene.model, state, n_steps=1, observe=lambda *_: robot.get_pos())

    with pytest.warns(js.JaxsimWarning, match="Pass state=state"):
        jax.eval_shape(path, scene.get_state())
