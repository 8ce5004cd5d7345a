"""Every MJCF file of three packages that MuJoCo's C engine loads, beside that engine."""

from types import SimpleNamespace

import jax
import mujoco
import numpy as np
import pytest

import jaxsim as js

from .corpus import files_of
from .helpers import mujoco_model, run, scene_of
from .mujoco_truth import stepped, transitions

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::jaxsim.JaxsimWarning")]

FILES = {
    name: path
    for package, folder in (("dm-control", ""), ("gymnasium", ""), ("pybullet", "data/mjcf/"))
    for name, path in files_of(package, ".xml").items()
    if folder in name and b"<mujoco" in path.read_bytes()[:4000]
}
GRAZING = FILES["gymnasium/envs/mujoco/assets/point.xml"]


@pytest.fixture(params=FILES)
def path(request):
    yield FILES[request.param]
    jax.clear_caches()


@pytest.fixture
def reference(path):
    try:
        m = mujoco_model(path)
    except ValueError:
        with pytest.raises(js.AssetError, match="not valid MJCF"):
            js.Scene().add_entity(js.morphs.MJCF(file=path))
        pytest.skip("MuJoCo does not load it either")
    if not m.ngeom and m.nbody == 1:
        pytest.skip("it holds only assets or settings")
    return m


def shaken(m, count):
    """Steps from as lively a start as MuJoCo itself survives."""
    for shake in (0.5, 0.05, 0.0):
        if (truth := transitions(m, every=8, count=count, shake=shake)).is_healthy:
            return truth
    return pytest.skip("MuJoCo blows up too")


def agree(path, truth, record_property, **options):
    robot = stepped(path, truth, "float64", **options)
    sizes = np.linalg.norm(truth.next_qvel, axis=1)
    error = np.linalg.norm(robot.get_qvel() - truth.next_qvel, axis=1) / np.maximum(sizes, 1e-6)
    record_property("velocity error", error.max())
    assert error.max() < 1e-5
    if robot.n_activations:
        np.testing.assert_allclose(robot.get_activations(), truth.next_act, rtol=0, atol=1e-9)


def test_it_loads_with_its_mass(path, reference):
    robot = js.Scene().add_entity(js.morphs.MJCF(file=path))
    assert robot.n_dofs == reference.nv
    assert sum(link.desc.mass for link in robot.links) == pytest.approx(reference.body_mass.sum())


def test_a_step_without_contact(path, reference, float64, record_property):
    if not reference.nv:
        pytest.skip("nothing moves")
    reference.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    truth = shaken(reference, count=16)
    agree(path, truth, record_property, enable_collision=False)


def test_a_ball_that_grazes_the_floor_agrees_once_it_is_sunk(float64, record_property, tmp_path):
    path = tmp_path / "sunk.xml"
    path.write_text(GRAZING.read_text().replace('size="0.5" type', 'size="0.500001" type'))
    agree(path, shaken(mujoco_model(path), count=16), record_property)


def test_a_step_where_only_round_shapes_touch(path, reference, float64, record_property, request):
    if path == GRAZING:
        reason = "its gap is 0 or -6e-17, so rounding switches MuJoCo's own contact on and off"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    truth = shaken(reference, count=100)
    chosen = np.flatnonzero(truth.is_round & (truth.contacts > 0))
    if not len(chosen):
        pytest.skip("no state has contacts of planes, spheres and capsules alone")
    chosen = chosen[np.linspace(0, len(chosen) - 1, 16).astype(int)]
    rows = {name: x[chosen] for name, x in vars(truth).items() if np.ndim(x)}
    agree(path, SimpleNamespace(**rows), record_property)


def test_500_steps_at_default_options(path, reference):
    data = mujoco.MjData(mujoco.MjModel.from_xml_path(str(path)))
    mujoco.mj_step(data.model, data, 500)
    if data.warning.number.any():
        pytest.skip("MuJoCo blows up too")
    scene, _ = scene_of(js.morphs.MJCF(file=path))
    state = run(scene, 500)
    assert state.status == 0 and state.steps == 500
