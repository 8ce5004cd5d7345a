"""Real URDF robots beside Pinocchio."""

import numpy as np
import pinocchio
import pytest
from scipy.spatial.transform import Rotation

import jaxsim as js

from .helpers import robot_data_file, run, scene_of


@pytest.mark.parametrize("name", ["panda", "go2"])
def test_poses_and_mass_matrices(name, precision, record_property):
    path, n = robot_data_file(name), 20
    _, robot = scene_of(js.morphs.URDF(file=path, fixed=True, collision=False), n_envs=n)
    model = pinocchio.buildModelFromUrdf(path)
    data = model.createData()
    order = [robot.get_joint(joint).dofs_idx_local[0] for joint in model.names[1:]]
    assert sorted(order) == list(range(robot.n_dofs))

    lower, upper = model.lowerPositionLimit, model.upperPositionLimit
    assert ((lower > 0) | (upper < 0)).any(), "the zero pose breaks a limit"
    start = np.asarray(robot.get_qpos())[:, order]
    assert ((lower <= start) & (start <= upper)).all()

    poses = np.random.default_rng(0).uniform(lower, upper, (n, model.nq))
    robot.set_qpos(poses, order)
    positions, quats = np.asarray(robot.get_links_pos()), np.asarray(robot.get_links_quat())
    masses, worst = np.asarray(robot.get_mass_mat()), 0.0
    for q, position, quat, mass in zip(poses, positions, quats, masses):
        pinocchio.framesForwardKinematics(model, data, q)
        errors = [mass[np.ix_(order, order)] - pinocchio.crba(model, data, q)]
        for link, pos, wxyz in zip(robot.links, position, quat):
            frame = data.oMf[model.getFrameId(link.name, pinocchio.BODY)]
            rotation = Rotation.from_quat(wxyz.astype(float), scalar_first=True).as_matrix()
            errors += [pos - frame.translation, rotation - frame.rotation]
        worst = max(worst, *(np.abs(error).max() for error in errors))
    record_property("largest error", worst)
    assert worst < {"float64": 1e-8, "float32": 1e-5}[precision]


def test_panda_reaches_a_position_target_with_default_options():
    scene, robot = scene_of(
        js.morphs.URDF(file=robot_data_file("panda"), fixed=True, collision=False),
        gravity=(0, 0, 0),
    )
    target = np.array([0.3, -0.5, 0.2, -2.0, 0.1, 1.5, 0.7, 0.03])
    robot.control_dofs_position(target, range(8))
    run(scene, 400)
    np.testing.assert_allclose(robot.get_qpos(), [*target, 0.03], atol=2e-3)


@pytest.mark.validate
@pytest.mark.filterwarnings("ignore::jaxsim.JaxsimWarning")
@pytest.mark.parametrize("name", ["tiago_no_hand", "icub", "talos_reduced", "romeo_small"])
def test_collision_meshes_lie_where_pinocchio_puts_them(name):
    """Among them are COLLADA files with y up, nodes and units, and mirrored STL files."""
    path = robot_data_file(name)
    share = path.partition("example-robot-data/robots")[0]
    model = pinocchio.buildModelFromUrdf(path)
    theirs = pinocchio.buildGeomFromUrdf(model, path, pinocchio.COLLISION, package_dirs=[share])
    robot = js.Scene().add_entity(js.morphs.URDF(file=path, visualization=False))
    ours = {f"{robot.links[g.desc.link].name}_0": g.desc for g in reversed(robot.geoms)}
    meshes = [
        o for o in theirs.geometryObjects if hasattr(o.geometry, "vertices") and o.name in ours
    ]
    assert len(meshes) > 5
    for item in meshes:
        points, geom = item.geometry.vertices(), ours[item.name]
        link = model.frames[item.parentFrame].placement.inverse() * item.placement
        centre = link.act((points.min(axis=0) + points.max(axis=0)) / 2)
        np.testing.assert_allclose(
            [centre, np.ptp(points, axis=0) / 2], [geom.pos, geom.size], 0, 1e-5
        )
