"""Every URDF of PyBullet and example-robot-data that Pinocchio loads, beside Pinocchio."""

import functools
import re

import jax
import mujoco
import numpy as np
import pinocchio
import pytest
from lxml import etree
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.solvers.geometry.shapes import ShapeType

from .corpus import files_of
from .helpers import run, scene_of

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::jaxsim.JaxsimWarning")]

# PyBullet's random_urdfs are a thousand generated blobs from one template.
FILES = {
    re.sub(r".*example-robot-data/robots/", "", name): path
    for package in ("pybullet", "example-robot-data")
    for name, path in files_of(package, ".urdf").items()
    if "random_urdfs" not in name
}
REFUSED = {
    "pybullet_data/kuka_iiwa/model_for_sdf.urdf": "mesh meshes/coarse/link_0.stl is not at",
    "pybullet_data/toys/concave_box.urdf": "does not support <cdf>",
}
LOCKING = "human_description/robots/human.urdf"
each_file = pytest.mark.parametrize("name", [name for name in FILES if name not in REFUSED])


@pytest.fixture(autouse=True)
def few_compiled_at_once():
    yield
    jax.clear_caches()


@functools.cache
def pinocchio_model(name):
    try:
        return pinocchio.buildModelFromUrdf(str(FILES[name]))
    except (ValueError, RuntimeError):
        return None


def reference(name):
    return pinocchio_model(name) or pytest.skip("Pinocchio does not load it")


def has_valid_inertias(name):
    """Each link has none or a possible one, as the file alone tells."""
    text = re.sub(rb"<\?xml.*?\?>", b"", FILES[name].read_bytes())
    for inertial in etree.fromstring(text).iterfind("link/inertial"):
        entries = inertial.find("inertia").attrib
        tensor = [[float(entries["i" + min(a + b, b + a)]) for a in "xyz"] for b in "xyz"]
        a, b, c = np.linalg.eigvalsh(tensor)
        is_frame = not np.any(tensor) and float(inertial.find("mass").get("value")) == 0
        if not (is_frame or (a > 1e-12 * c and a + b >= c * (1 - 1e-12))):
            return False
    return True


def test_nearly_all_load_and_the_rest_say_why(record_property):
    wanted, refused = [name for name in FILES if pinocchio_model(name)], {}
    for name, path in FILES.items():
        try:
            js.Scene().add_entity(js.morphs.URDF(file=path))
        except js.AssetError as error:
            assert re.match(rf"{re.escape(str(path))}, line \d+", str(error))
            refused[name] = str(error)
    failed = [name for name in wanted if name in refused]
    record_property("files that Pinocchio loads", len(wanted))
    record_property("of those, loaded", len(wanted) - len(failed))
    assert len(failed) <= 0.02 * len(wanted)
    for name in failed:
        assert REFUSED[name] in refused[name]


@each_file
def test_poses_and_dynamics_match_pinocchio(name, float64, record_property):
    """Poses for every file. Dynamics for those with valid inertias and a regular mass matrix."""
    theirs = reference(name)
    data = theirs.createData()
    morph = js.morphs.URDF(file=FILES[name], fixed=True, collision=False, visualization=False)
    scene, robot = scene_of(morph)
    order = [robot.get_joint(joint).dofs_idx_local[0] for joint in theirs.names[1:]]
    assert sorted(order) == list(range(robot.n_dofs))

    @jax.jit
    def ours(model, state, q, v, a):
        pure = {"model": model, "state": robot.set_qpos(q, state=state, model=model)}
        poses = robot.get_links_pos(**pure), robot.get_links_quat(**pure)
        return *poses, robot.get_mass_mat(**pure), robot.inverse_dynamics(a, qvel=v, **pure)

    valid, errors = has_valid_inertias(name), {"poses": [], "dynamics": []}
    for q, v, a in np.random.default_rng(0).uniform(-1, 1, (5, 3, robot.n_dofs)):
        positions, quats, mass, force = jax.device_get(
            ours(scene.model, scene.get_state(), q, v, a)
        )
        at = pinocchio.integrate(theirs, pinocchio.neutral(theirs), q[order])
        pinocchio.framesForwardKinematics(theirs, data, at)
        for link, pos, wxyz in zip(robot.links, positions, quats):
            frame = data.oMf[theirs.getFrameId(link.name, pinocchio.BODY)]
            rotation = Rotation.from_quat(wxyz.copy(), scalar_first=True).as_matrix()
            errors["poses"] += [pos - frame.translation, rotation - frame.rotation]
        if valid and order and np.diag(expected := pinocchio.crba(theirs, data, at)).all():
            errors["dynamics"].append(mass[np.ix_(order, order)] - expected)
            expected = pinocchio.rnea(theirs, data, at, v[order], a[order])
            errors["dynamics"].append(force[order] - expected)
    for kind in filter(errors.get, errors):
        record_property(kind, worst := float(max(np.abs(e).max() for e in errors[kind])))
        assert worst < 1e-8, kind


def lowest_point(robot):
    """No higher than the lowest point of its shapes."""
    positions, quats = np.asarray(robot.get_links_pos()), np.asarray(robot.get_links_quat())
    heights = [0.0]
    for geom in (geom.desc for geom in robot.geoms):
        link, own = (
            Rotation.from_quat([*q], scalar_first=True) for q in (quats[geom.link], geom.quat)
        )
        reach = np.abs((link * own).as_matrix()[2]) @ geom.size
        reach += geom.size[0] * (geom.type == ShapeType.CAPSULE)
        heights.append(positions[geom.link, 2] + link.apply(geom.pos)[2] - reach)
    return min(heights)


def limp(name, base):
    """Just above a floor, with its self-collisions."""
    morph = js.morphs.URDF(file=FILES[name], fixed=base == "fixed", visualization=False)
    scene, robot = scene_of(js.morphs.Plane(pos=(0, 0, -0.02)), morph)
    robot.set_pos(np.asarray(robot.get_pos()) - (0, 0, lowest_point(robot)))
    return scene, robot


@each_file
@pytest.mark.parametrize("base", ["dropped", "fixed"])
def test_500_steps_at_default_options(name, base):
    reference(name)
    if (name, base) == (LOCKING, "fixed"):
        pytest.skip("MuJoCo blows up too, as the next test shows")
    scene, _ = limp(name, base)
    state = run(scene, 500)
    assert state.status == 0 and np.isfinite(state.rigid.qpos).all()


def test_a_shoulder_locks_when_mujocos_does_and_armature_frees_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for MuJoCo's log
    bare = re.sub(r"(?s)<(visual|collision)\b.*?</\1>", "", FILES[LOCKING].read_text())
    spec = mujoco.MjSpec.from_string(bare)
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-9
    spec.compiler.balanceinertia = True
    spec.option.timestep, spec.option.integrator = 0.01, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    data = mujoco.MjData(spec.compile())
    for lasted in range(500):  # noqa: B007
        mujoco.mj_step(data.model, data)
        if data.warning.number.any():
            break

    scene, robot = limp(LOCKING, "fixed")
    start = scene.get_state()
    run(scene, lasted - 2)
    with pytest.raises(js.SimulationError, match="gimbal, use set_dofs_armature"):
        run(scene, 4)
    scene.restore_state(start)
    robot.set_dofs_armature(0.01)
    assert run(scene, 500).status == 0
