"""Tools, which push and are not pushed, and kinematic ghosts, which touch nothing."""

import functools
import pickle
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.commands import info
from jaxsim.materials import Kinematic, Rigid, Tool
from jaxsim.morphs import MJCF, URDF, Box, Mesh, Plane, Sphere

from .helpers import MODELS, all_finite, built, central_difference, long, run

DT = 0.01
HOPPER = MJCF(file=MODELS / "hopper.xml")
CRATE = Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.1))
SLAB = Box(size=(0.6, 0.6, 0.2), pos=(0, 0, -0.05))  # half sunk into the floor


def tray(*others, **rigid):
    """A scene, a tool, and a crate that lies on the tool."""
    members = (Plane(),), (SLAB, Tool(friction=0.8)), (CRATE, Rigid(friction=0.1))
    scene, _, tool, crate, *_ = built(*members, *others, sim={"dt": DT}, rigid=rigid)
    return scene, tool, crate


def rotation(wxyz):
    return Rotation.from_quat(np.asarray(wxyz, float), scalar_first=True)


@pytest.mark.validate
@pytest.mark.float32_first
@pytest.mark.parametrize(
    "rigid",
    [
        pytest.param({}, id="coulomb"),
        long({"contact_model": "mujoco"}, id="mujoco"),
        long({"contact_model": "mujoco", "integrator": "rk4", "substeps": 2}, id="rk4"),
    ],
)
def test_a_tool_keeps_its_course_and_carries_a_crate(rigid, precision):
    scene, tool, crate = tray(**rigid)
    crate.set_mass(500.0)
    vel, ang = np.array([0.2, -0.1, 0.05]), np.array([0, 0, 0.5])
    tool.set_velocity(vel, ang)
    given = tool.get_state().qvel
    run(scene, 100)
    np.testing.assert_array_equal(tool.get_state().qvel, given)
    rounding = 100 * np.finfo(precision).eps  # of a hundred sums
    np.testing.assert_allclose(tool.get_pos(), SLAB.pos + vel, rtol=0, atol=rounding)
    np.testing.assert_allclose(rotation(tool.get_quat()).as_rotvec(), ang, rtol=0, atol=rounding)
    # After a short slip, the crate moves with the point of the tool that it is on.
    arm = np.asarray(crate.get_pos() - tool.get_pos())
    np.testing.assert_allclose(crate.get_vel(), vel + np.cross(ang, arm), atol=1e-3)
    np.testing.assert_allclose(crate.get_ang(), ang, atol=1e-3)
    assert arm[2] == pytest.approx(0.15, abs=1e-3)


def test_a_crate_slips_as_coulomb_says():
    scene, tool, crate = tray()
    run(scene, 10)
    tool.set_velocity((1, 0, 0))
    run(scene, 5)
    assert crate.get_vel()[0] == pytest.approx(0.8 * 9.81 * 5 * DT, rel=0.02)


@pytest.mark.validate
def test_a_tool_reports_its_load_and_none_from_the_floor():
    scene, tool, crate = tray()
    run(scene, 20)
    np.testing.assert_allclose(tool.get_links_net_contact_force(), [[0, 0, -9.81]], atol=0.01)
    found = tool.get_contacts()
    assert set(np.asarray(found["link_b"])[found["valid_mask"]]) == {crate.base_link.idx}
    rows = js.recorders.contact_points(scene, tool)()
    assert set(rows["entity_a"]) == {tool.name} and set(rows["entity_b"]) == {crate.name}


def test_tools_alone_follow_their_orders_in_a_batch():
    shapes = [(Sphere(radius=0.1, euler=(10, 20, 30)), Tool()), (CRATE, Tool())]
    wind = js.force_fields.Wind(strength=50)
    scene, _, a, b, _ = built((Plane(),), *shapes, wind, n_envs=2, sim={"dt": DT, "substeps": 3})
    assert not scene.model.rigid.structure.pairs and scene.substeps == 3
    scene.model = scene.model.replace(dt=np.array([DT, 2 * DT]))
    goal, turned = np.float32([[0.1, 0, 0], [0, 0.2, 0]]), np.float32([0.5, 0.5, -0.5, 0.5])
    a.move_to(goal, -2 * turned)
    b.set_velocity(ang=(1, 2, 3), envs_idx=[1])
    b.set_quat(turned)
    np.testing.assert_allclose(b.get_ang(), [[0, 0, 0], [1, 2, 3]], atol=1e-6)
    before = scene.tool_solver.get_state()
    scene.step()
    np.testing.assert_allclose(a.get_pos(), goal, atol=1e-6)
    np.testing.assert_allclose(np.abs(a.get_quat() @ turned), 1, atol=1e-6)
    spun = Rotation.from_rotvec(2 * DT * np.array([1, 2, 3])) * rotation(turned)
    assert (rotation(b.get_quat()[1]) * spun.inv()).magnitude() < 1e-6
    np.testing.assert_array_equal(b.get_pos(), np.float32([CRATE.pos] * 2))
    scene.tool_solver.set_state(before)
    assert before.qpos.shape == (2, 14) and not a.get_pos().any()


@pytest.mark.validate
@pytest.mark.parametrize("law", ["coulomb", "mujoco"])
def test_the_gradient_of_a_push_by_the_path(law, float64):
    finger = Sphere(radius=0.03, pos=(-0.085, 0.01, 0.04))
    crate = CRATE.replace(pos=(0, 0, 0.05)), Rigid(friction=0.3)
    members = (Plane(),), (finger, Tool(friction=0.4)), crate
    scene, _, tool, crate = built(*members, sim={"dt": DT}, rigid={"contact_model": law})
    model, start = scene.model, scene.get_state()

    def steer(model, state, x):
        return tool.move_to(x[:3], x[3:], model=model, state=state)

    @jax.jit
    def reach(path):
        final, _ = js.rollout(model, start, path, control=steer)
        return crate.get_pos(state=final) @ jnp.array([1.0, 0.5, 0])

    path = np.array([[*finger.pos, 1, 0, 0, 0]]) + np.outer(range(1, 21), [3e-3, *[0] * 6])
    direction = np.random.default_rng(0).normal(size=path.shape)
    assert reach(path) > 0.04
    slope = np.vdot(jax.grad(reach)(path), direction)
    assert slope == pytest.approx(central_difference(reach, path, direction, 1e-8), rel=1e-4)
    with jax.enable_x64(False):
        model, start = scene.build()
        single = jax.grad(reach.__wrapped__)(np.float32(path))
    assert np.vdot(single, direction) == pytest.approx(slope, rel=0.05)


@pytest.mark.validate
def test_a_concave_tool_lifts_a_ball_in_its_hollow(write):
    bars = [
        ((0.3, 0.3, 0.04), (0, 0, 0)),
        *(((0.04, 0.3, 0.2), (x, 0, 0.1)) for x in (-0.13, 0.13)),
    ]
    move = trimesh.transformations.translation_matrix
    trough = trimesh.util.concatenate([trimesh.creation.box(size, move(at)) for size, at in bars])
    scoop = Mesh(file=write(trough.export(file_type="stl"), "trough.stl"))
    scene, tool, ball = built((scoop, Tool()), (Sphere(radius=0.03, pos=(0, 0, 0.06)),))
    tool.set_velocity((0, 0, 0.2))
    run(scene, 50)
    assert tool.n_geoms > 1
    assert (ball.get_pos() - tool.get_pos())[2] == pytest.approx(0.05, abs=2e-3)


@pytest.mark.validate
def test_a_tool_has_variants_and_sizes():
    scene = js.Scene()
    tool = scene.add_entity([SLAB, SLAB.replace(size=(0.6, 0.6, 0.1))], Tool())
    crate = scene.add_entity(CRATE)
    scene.build(n_envs=3)
    tool.geoms[0].set_size((0.6, 0.6, 0.16), envs_idx=[1])
    run(scene, 40)
    assert tool.variants_idx.tolist() == [0, 0, 1]
    np.testing.assert_allclose(crate.get_pos()[:, 2], [0.1, 0.08, 0.05], atol=1e-3)


@pytest.mark.validate
def test_a_ghost_changes_nothing():
    ghosts = (HOPPER, Kinematic()), (CRATE, Kinematic())
    plain, haunted = tray()[0], tray(*ghosts)[0]
    posed = haunted.kinematic_solver.get_state()
    ends = [run(scene, 20) for scene in (plain, haunted)]
    for ours, theirs in ((ends[0].rigid, ends[1].rigid), (posed, ends[1].kinematic)):
        jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def test_a_ghost_is_posed_as_its_robot_is():
    arm = URDF(file=MODELS / "gripper.urdf", pos=(0, 1, 2), fixed=True)
    scene, hopper, ghost, robot = built((HOPPER, Kinematic()), (arm, Kinematic()), (arm,))
    assert scene.options == js.Scene().options
    assert hopper.vgeoms and not any(look.desc.type.is_ground for look in hopper.vgeoms)
    assert (ghost.links[0].idx, robot.links[0].idx) == (hopper.n_links, 0)
    qpos = np.random.default_rng(0).normal(size=robot.n_qs)
    for entity in (ghost, robot):
        entity.set_qpos(qpos)
    np.testing.assert_allclose(ghost.get_links_pos(), robot.get_links_pos(), atol=1e-6)
    np.testing.assert_allclose(ghost.get_links_quat(), robot.get_links_quat(), atol=1e-6)

    def tip(pos):
        moved = ghost.set_pos(pos, model=scene.model, state=scene.get_state())
        return ghost.links[-1].get_pos(state=moved)

    np.testing.assert_allclose(jax.jacfwd(tip)(jnp.zeros(3)), np.eye(3), atol=1e-6)


def test_a_ghost_needs_no_valid_dynamics(write):
    mjcf = """<mujoco><worldbody><body gravcomp="1"><joint name="a"/></body></worldbody>
        <actuator><general joint="a" dyntype="filter"/></actuator></mujoco>"""
    urdf = """<robot name="r"><link name="a"><inertial><mass value="1"/>
        <inertia ixx="-1" iyy="1" izz="1"/></inertial></link></robot>"""
    files = MJCF(file=write(mjcf)), URDF(file=write(urdf, "a.urdf"))
    scene, hinge, free = built(*((file, Kinematic()) for file in files))
    hinge.set_qpos([0.3])
    scene.step()
    assert hinge.get_qpos() == np.float32(0.3) and free.n_qs == 7


def test_solvers_list_their_own_and_handles_offer_only_what_acts():
    scene = js.Scene()
    tool, ghost, crate = (scene.add_entity(CRATE, m) for m in (Tool(), Kinematic(), Rigid()))
    solvers = [scene.rigid_solver, scene.kinematic_solver, scene.tool_solver]
    assert scene.active_solvers == solvers and scene.substeps == 1
    assert [solver.entities for solver in solvers] == [[crate], [ghost], [tool]]
    assert [e.base_link.idx for e in (tool, ghost, crate)] == [0, 0, 1]
    assert crate.joints[0].idx == 1
    for handle in (tool, tool.base_link, ghost, ghost.base_link, ghost.joints[0]):
        words = ("control", "mass", "apply", "qvel", "armature")
        assert not [name for name in dir(handle) if any(word in name for word in words)]


@pytest.mark.parametrize("n_envs", [0, long(2)])
def test_files_and_rebuilds_keep_both(n_envs, tmp_path, capsys):
    members = (CRATE, Tool(friction=0.3)), (HOPPER, Kinematic()), (Plane(), Kinematic())
    scene, tool, ghost, _ = built(*members, n_envs=n_envs)
    scene.export(tmp_path / "b.mcap")
    tool.set_velocity((1, 2, 3), (0, 1, 0))
    tool.set_friction(0.5)
    ghost.set_dofs_position(0.25)
    scene.step()
    scene.save_checkpoint(tmp_path / "a.mcap")
    scene.export_script(tmp_path / "a.py")
    copies = [
        js.Scene.restore(scene.snapshot()),
        js.Scene.restore_json(scene.snapshot_json()),
        pickle.loads(pickle.dumps(tool.base_link)).entity.scene,
        js.Scene.load_checkpoint(tmp_path / "a.mcap"),
        runpy.run_path(str(tmp_path / "a.py"))["scene"],
    ]
    scene.step()
    for copy in copies:
        copy.step()
        assert js.states_equal(copy.get_state(), scene.get_state())
        assert list(map(type, copy.entities)) == list(map(type, scene.entities))
        assert copy.entities[0].get_friction() == 0.5
    assert js.Scene.load(tmp_path / "b.mcap").desc == scene.desc
    info.run(tmp_path / "a.mcap")
    text = capsys.readouterr().out
    assert "Tool Box" in text and "Kinematic MJCF" in text

    before = tool.get_state(), ghost.get_state()
    scene.remove_entity(scene.entities[-1])
    scene.add_entity(Sphere(), Tool())
    scene.rebuild()
    close = functools.partial(np.testing.assert_allclose, atol=1e-6)
    jax.tree.map(close, before, (tool.get_state(), ghost.get_state()))


@pytest.mark.parametrize(
    "morph, material, message",
    [
        (HOPPER, Tool(), "one body.*primitive or a Mesh"),
        (Plane(), Tool(), "Plane is fixed"),
        (Sphere(fixed=True), Tool(), "Leave out fixed=True"),
        (js.morphs.Sheet(), Kinematic(), "cannot be rigid"),
        (Sphere(contype=1), Kinematic(), "contype= has no effect"),
        (Sphere(collision=True), Kinematic(), "collision= has no effect"),
    ],
)
def test_what_has_no_meaning_is_refused(morph, material, message):
    with pytest.raises(js.SceneError, match=message):
        js.Scene().add_entity(morph, material)


def test_bad_orders_are_refused():
    scene, tool, _ = tray()
    for call, message in (
        (tool.set_velocity, "Give vel="),
        (tool.move_to, "Give pos="),
        (lambda: tool.set_velocity((1, 2)), "vel must have shape"),
        (lambda: tool.move_to((np.nan, 0, 0)), "pos must be finite"),
        (lambda: tool.move_to(quat=(0, 0, 0, 0)), "all zeros"),
        (lambda: tool.move_to((0, 0, 0), state=scene.get_state()), "needs the model"),
    ):
        with pytest.raises(js.SceneError, match=message):
            call()


def test_an_order_that_is_not_finite_freezes_a_finite_state():
    scene, tool, _ = tray()
    failed = js.step(scene.model, tool.set_velocity((np.nan, 0, 0), state=scene.get_state()))
    assert failed.status == js.Status.BLOW_UP and all_finite(failed)
