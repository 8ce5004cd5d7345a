"""Planned paths, checked densely by the distances of MuJoCo and of coal."""

import itertools
import time

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pinocchio
import pytest

import jaxsim as js

from .helpers import assert_close, mujoco_model, robot_data_file, scene_of

PUCK = """<mujoco><worldbody>{}<body name="puck" pos="0 0 .1">
  <joint name="x" type="slide" axis="1 0 0" range="-1 1"/>
  <joint name="y" type="slide" axis="0 1 0" range="-1 1"/>
  <geom size=".002"/></body></worldbody></mujoco>"""

ARM = """<mujoco><compiler angle="radian"/><worldbody><geom type="plane" size="1 1 1"/>
  <geom type="box" size=".3 .0005 .25" pos=".6 0 .25"/>
  <geom type="capsule" size=".001 .5" pos=".4 0 .65" euler="1.57 0 0"/>
  <geom type="cylinder" size=".05 .3" pos="-.35 0 .3"/>
  <body name="upper" pos="0 0 .3"><joint type="ball" range="0 2"/>
    <geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/>
    <body name="lower" pos=".3 0 0"><joint name="elbow" axis="0 1 0" range="-2.5 2.5"/>
      <geom type="box" size=".1 .01 .02" pos=".1 0 0"/>
      <body name="hand" pos=".2 0 0"><joint name="wrist" axis="0 1 0"/>
        <geom type="ellipsoid" size=".08 .02 .01" pos=".08 0 0"/></body></body></body></worldbody>
  <equality><joint joint1="wrist" joint2="elbow" polycoef="0 .5 .2 0 0"/></equality></mujoco>"""


def least_distance(model, path, finer):
    """Among the geoms that may touch, at `finer` places on each line between waypoints."""
    data, way, least = mujoco.MjData(model), np.zeros(model.nv), np.inf
    body, parent = model.geom_bodyid, model.body_parentid
    pairs = [
        (a, b)
        for a, b in itertools.combinations(range(model.ngeom), 2)
        if body[a] != body[b] and (body[a] == 0 or parent[body[b]] != body[a])
    ]
    for start, end in itertools.pairwise(np.array(path, float)):
        mujoco.mj_differentiatePos(model, way, 1, start, end)
        for share in np.linspace(0, 1, finer):
            data.qpos = start
            mujoco.mj_integratePos(model, data.qpos, way, share)
            mujoco.mj_kinematics(model, data)
            least = min(least, *(mujoco.mj_geomDistance(model, data, *p, 0.1, None) for p in pairs))
    return least


def test_each_environment_passes_its_own_wire_or_says_why_not(write):
    wire = '<geom type="capsule" size="{} {}" euler="90 0 0" pos="0 0 .1"/>'
    path = write(PUCK.format(wire.format(1e-4, 0.6)))
    _, puck = scene_of(js.morphs.MJCF(file=path), n_envs=3)
    puck.geoms[0].set_size([[1e-4, 1.2], [1e-4, 3], [0.6, 0.1]])
    start, goal, options = [-0.8, 0], [0.5, 0], {"num_waypoints": 12, "max_nodes": 200}
    found, valid = puck.plan_path(goal, start, return_valid_mask=True, **options)
    assert found.shape == (12, 3, 2) and valid.tolist() == [True, False, False]
    assert_close(found[np.array([0, -1]), 0], np.array([start, goal]), 1e-7)
    assert (found[:, 1:] == found[0, 0]).all()
    assert least_distance(mujoco_model(path), found[:, 0], 300) > 0.005 - 1e-6
    shortest = np.hypot(0.8, 0.607) + np.hypot(0.5, 0.607)
    assert np.linalg.norm(np.diff(found[:, 0], axis=0), axis=1).sum() < 1.1 * shortest

    again, other = (
        puck.plan_path(goal, start, seed=s, return_valid_mask=True, **options)[0] for s in (0, 1)
    )
    assert (again == found).all() and (other != found).any()
    for ends, message in [
        ((goal, start), r"2 of 3 goals, first at \(1,\): none was found with max_nodes=200"),
        (([0, 0], start), "at the goal, link 'puck' .* overlap by 2.1 mm"),
        ((goal, [0, 0]), "at the start"),
        (([1.5, 0], start), "0.5 beyond a joint's limit"),
    ]:
        with pytest.raises(js.SceneError, match=message):
            puck.plan_path(*ends, **options)


@pytest.mark.validate
def test_options_and_transformations(write):
    wire = '<geom type="capsule" size=".01 .6" euler="90 0 0" pos="0 0 .1"/>'
    scene, puck = scene_of(js.morphs.MJCF(file=write(PUCK.format(wire))))
    start, goal = jnp.array([-0.8, 0]), jnp.array([0.5, 0])
    given = {"model": scene.model, "state": scene.get_state(), "num_waypoints": 5}

    def through(goal):
        return puck.plan_path(goal, start, ignore_collision=True, **given)

    assert_close(through(goal), jnp.linspace(start, goal, 5), 1e-6)
    shares = np.linspace(0, 1, 5)[:, None, None] * np.eye(2)
    assert_close(jax.jit(jax.jacrev(through))(goal), shares, 1e-6)
    with pytest.warns(js.JaxsimWarning, match="beyond a joint's limit"):
        jax.jit(jax.vmap(through))(jnp.stack([goal, 3 * goal]))
        jax.effects_barrier()
    with pytest.raises(js.SceneError, match=r"joint 'y' 0\.3 away"):
        puck.plan_path([0.5, 0.3], start, dofs_idx_local=[0], ignore_collision=True)
    with pytest.raises(js.SceneError, match="Raise num_waypoints"):
        puck.plan_path(goal, start, num_waypoints=2, smooth_path=False)


@pytest.mark.validate
def test_an_arm_with_a_ball_and_a_coupled_joint_passes_a_sheet_and_a_wire(write, precision):
    path = write(ARM)
    _, arm = scene_of(js.morphs.MJCF(file=path))
    yaws = np.array([0.4, 0.7, 1.0, 1.6]) / 2
    starts = np.stack([np.cos(yaws), 0 * yaws, 0 * yaws, np.sin(yaws), 0 * yaws, 0 * yaws], axis=1)
    goals = starts * [1, 1, 1, -1, 1, 1]
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        found = np.asarray(arm.plan_path(goals, starts, num_waypoints=100, margin=0.002), float)
    model = mujoco_model(path)
    assert least_distance(model, [starts[0], goals[0]], 500) < 0
    assert min(least_distance(model, own, 20) for own in found.swapaxes(0, 1)) > 0.002 - 2e-5
    assert_close((found[0], found[-1]), (starts, goals), 1e-6)
    assert_close(found[..., 5], 0.5 * found[..., 4] + 0.2 * found[..., 4] ** 2, 1e-6)
    assert np.abs(found[..., 4]).max() <= 2.5 and np.abs(found[..., 0]).min() >= np.cos(1) - 1e-3


@pytest.mark.validate
def test_a_free_rod_turns_to_pass_a_slot_over_terrain(write):
    slot = "".join(f'<geom type="box" size=".001 2 3" pos="0 {y} 0"/>' for y in (-2.12, 2.12))
    rod = '<body pos="-.5 0 .2"><freejoint/><geom type="box" size=".02 .2 .02"/></body>'
    path, heights = (
        write(f"<mujoco><worldbody>{slot}{rod}</worldbody></mujoco>"),
        np.zeros((31, 31)),
    )
    heights[15] = 0.5
    ridge = js.morphs.Terrain(
        height_field=heights, horizontal_scale=0.2, vertical_scale=1, pos=(-3, -3, 0)
    )
    _, body = scene_of(ridge, js.morphs.MJCF(file=path))
    found = body.plan_path([0.5, 0, 0.2, 1, 0, 0, 0], num_waypoints=2000)
    assert least_distance(mujoco_model(path), found, 3) > 0.005 - 2e-5
    found = np.asarray(found, float)
    for pos, quat in zip(found[:, :3], found[:, 3:]):
        along = np.zeros(3)
        mujoco.mju_rotVecQuat(along, [0, 0.2, 0], quat)
        x, _, z = (pos + np.linspace(-1, 1, 41)[:, None] * along).T
        assert (z - np.interp(x, [-0.2, 0, 0.2], [0, 0.5, 0]) > 0.02).all()


@pytest.mark.validate
def test_a_panda_carries_a_bar_past_a_thin_wall(record_property):
    urdf, coal = robot_data_file("panda"), pytest.importorskip("coal")
    wall = js.morphs.Box(size=(0.5, 0.002, 0.5), pos=(0.55, 0, 0.25), fixed=True)
    bar = js.morphs.Box(size=(0.3, 0.03, 0.03), pos=(0.45, 0.25, 0.015))
    scene, robot = scene_of(js.morphs.Plane(), wall, bar, js.morphs.URDF(file=urdf, fixed=True))
    rng, load = np.random.default_rng(0), scene.entities[2]
    places = np.vstack([bar.pos, rng.uniform([0.35, -0.45, 0.05], [0.5, -0.3, 0.3], (10, 3))])
    home = [0, -0.3, 0, -2.2, 0, 2, 0.8, 0.015, 0.015]
    start, *goals = robot.inverse_kinematics(
        "panda_hand", places, [0, 1, 0, 0], [0, 0, 0.1], home, pos_tol=1e-5, rot_tol=1e-4
    )
    robot.set_qpos(start)
    for _ in range(2):
        began = time.perf_counter()
        found = np.asarray(
            robot.plan_path(goals, ee_link_name="panda_hand", with_entity=load), float
        )
    record_property("seconds for a path, once compiled", (time.perf_counter() - began) / len(goals))
    assert_close(found[..., 7:], np.full((300, 10, 2), 0.015), 1e-6)

    model = pinocchio.buildModelFromUrdf(urdf)
    packages = [urdf.split("example-robot-data/robots")[0]]
    shapes = pinocchio.buildGeomFromUrdf(model, urdf, pinocchio.COLLISION, package_dirs=packages)
    data, hand, n = model.createData(), model.frames[model.getFrameId("panda_hand")], shapes.ngeoms
    pinocchio.forwardKinematics(model, data, np.array(start, float))
    for morph, joint in ((wall, 0), (bar, hand.parentJoint)):
        place = data.oMi[joint].inverse() * pinocchio.SE3(np.eye(3), np.array(morph.pos))
        shapes.addGeometryObject(
            pinocchio.GeometryObject(f"box {joint}", joint, place, coal.Box(*morph.size))
        )
    joints = [shape.parentJoint for shape in shapes.geometryObjects]
    own = [
        (a, b) for a, b in itertools.combinations(range(n), 2) if joints[a] < 4 and joints[b] > 4
    ]
    carried = [(a, n + 1) for a in range(n + 1) if joints[a] < 6]
    for a, b in [*((a, n) for a in range(n)), *carried, *own]:
        shapes.addCollisionPair(pinocchio.CollisionPair(a, b))
    placed = pinocchio.GeometryData(shapes)

    def least(path):
        gaps = []
        for q in np.linspace(path[:-1], path[1:], 4, endpoint=False).reshape(-1, 9):
            k = pinocchio.computeDistances(model, data, shapes, placed, q)
            pose = placed.oMg[n + 1]
            lowest = pose.translation[2] - np.abs(pose.rotation[2]) @ bar.size / 2
            gaps.append((placed.distanceResults[k].min_distance, lowest))
        return np.min(gaps, axis=0)

    assert least(np.linspace(start, goals[0], 50, dtype=float))[0] <= 0
    gap, height = np.min([least(path) for path in found.swapaxes(0, 1)], axis=0)
    record_property("least distance by coal, mm", 1e3 * gap)
    assert gap > 0.004  # the hulls are simplified by up to a millimetre
    assert height > -5.1e-4  # the bar starts on the floor


def test_bad_requests_are_refused():
    box = js.morphs.Box(size=(1, 1, 1), pos=(0, 0, -5), fixed=True)
    scene, ball = scene_of(box, js.morphs.Sphere(radius=0.1))
    box, goal = scene.entities[0], [1, 0, 0, 1, 0, 0, 0]
    for options, message in [
        ({"with_entity": box}, "both"),
        ({"with_entity": box, "ee_link_name": ball.base_link}, "not free"),
        ({"with_entity": ball, "ee_link_name": ball.base_link}, "another rigid entity"),
        ({"num_waypoints": 1}, "at least 2"),
        ({"margin": -1}, "non-negative"),
        ({"qpos_start": np.zeros(7)}, "all zeros"),
    ]:
        with pytest.raises(js.SceneError, match=message):
            ball.plan_path(goal, **options)
    with pytest.raises(js.SceneError, match="no joint"):
        box.plan_path([])
