"""USD stages in motion: against MuJoCo and closed forms, through files, and real ones."""

import collections
import math
import warnings
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import jaxsim as js

from . import usd_stages as usd
from .corpus import files_of
from .test_usd_bodies import painted as painted
from .test_usd_bodies import stage as stage
from .test_usd_joints import parallelogram
from .usd_stages import ball, collider, joint

STAGES = files_of("newton", ".usd", ".usda", ".usdc")
needs_corpus = pytest.mark.skipif(not STAGES, reason="see tests/corpus.txt")


def built(file, material=None, **options):
    scene = js.Scene(js.options.SimOptions(**options))
    entity = scene.add_entity(js.morphs.USD(file=file), material)
    scene.build()
    return scene, entity


def path_of(scene, n_steps, read):
    final, path = js.rollout(
        scene.model,
        scene.get_state(),
        n_steps=n_steps,
        observe=lambda model, state: read(state=state),
    )
    js.check(final)
    return np.asarray(path)


def test_an_exported_stage_needs_no_file(painted, write, tmp_path):
    scene = js.Scene()
    files = (
        painted,
        write(usd.arm(usd.UNITS[1]), "arm.usda"),
        write(usd.text(*parallelogram()), "p.usda"),
    )
    for file in files:
        scene.add_stage(js.morphs.USD(file=file, prim_path="/", ignore=["MjcTendon"]))
        Path(file).unlink()
    scene.export(tmp_path / "scene.mcap")
    again = js.Scene.load(tmp_path / "scene.mcap")
    assert [own.desc for own in again.entities] == [own.desc for own in scene.entities]
    assert again.options == scene.options


@pytest.mark.validate
def test_snapshots_and_checkpoints_need_no_file(write, tmp_path):
    file = write(usd.arm(usd.UNITS[1]), "arm.usda")
    scene, _ = built(file)
    Path(file).unlink()
    scene.step()
    scene.save_checkpoint(tmp_path / "arm.mcap")
    copies = js.Scene.restore(scene.snapshot()), js.Scene.load_checkpoint(tmp_path / "arm.mcap")
    for own in (scene, *copies):
        own.step()
    assert all(js.states_equal(own.get_state(), scene.get_state()) for own in copies)


@pytest.mark.validate
def test_a_kinematic_arm_is_posed_as_mujoco_poses_it(write):
    scene, arm = built(write(usd.arm(usd.UNITS[1]), "arm.usda"), js.materials.Kinematic())
    m = mujoco.MjModel.from_xml_string(usd.ARM_MJCF)
    d = mujoco.MjData(m)
    d.qpos = (0.3, -0.8, 0.1)
    mujoco.mj_forward(m, d)
    arm.set_qpos(d.qpos)
    scene.step()
    np.testing.assert_allclose(arm.get_links_pos(), d.xpos[1:], atol=1e-6)


@pytest.mark.validate
@pytest.mark.parametrize("units", usd.UNITS, ids=str)
def test_a_driven_arm_swings_as_in_mujoco(write, float64, units):
    scene, arm = built(write(usd.arm(units), "arm.usda"))
    m = mujoco.MjModel.from_xml_string(usd.ARM_MJCF)
    d, expected = mujoco.MjData(m), []
    for _ in range(250):
        mujoco.mj_step(m, d)
        expected.append(d.qpos.copy())
    assert np.ptp(expected, axis=0).min() > 0.05
    np.testing.assert_allclose(
        path_of(scene, 250, arm.get_qpos), expected, atol=1e-5
    )  # float32 file


def _swing(gravity_over_length, start, dt, n_steps):
    """The angle of a pendulum from the vertical."""
    times = dt * np.arange(1, n_steps + 1)

    def rates(_, y):
        return y[1], -gravity_over_length * math.sin(y[0])

    return solve_ivp(rates, (0, times[-1]), (start, 0), t_eval=times, rtol=1e-9, atol=1e-9).y[0]


@pytest.mark.validate
@pytest.mark.parametrize(
    ("closer", "values"), [("Revolute", {}), ("Spherical", {}), ("Revolute", {"lowerLimit": -170})]
)
def test_a_parallelogram_swings_as_a_pendulum(stage, closer, values):
    """Gravity leans by 0.5 rad. The bar does not turn, and each crank has 0.004 kg m^2."""
    gravity = 9.81 * np.array([math.sin(0.5), 0, -math.cos(0.5)])
    scene, linkage = built(stage(*parallelogram(closer, **values)), dt=1e-3, gravity=gravity)
    x, _, z = path_of(scene, 2000, linkage.get_link("bar").get_pos).T
    expected = 0.5 + _swing(9.81 * 2 / (1 + 2 * 0.254), -0.5, 1e-3, 2000)
    np.testing.assert_allclose(np.arctan2(x, -z), expected, atol=4e-3)  # first order in dt


@pytest.mark.validate
def test_a_ball_on_a_rod_is_a_pendulum(stage):
    rod = joint("Distance", "rod", None, "/b", minDistance=1, maxDistance=1)
    scene, bob = built(stage(ball("b", translate=(math.sin(1), 0, -math.cos(1))), rod), dt=1e-3)
    x, _, z = path_of(scene, 2000, bob.get_link("b").get_pos).T
    np.testing.assert_allclose(np.hypot(x, z), 1, atol=2e-3)
    np.testing.assert_allclose(np.arctan2(x, -z), _swing(9.81, 1, 1e-3, 2000), atol=1e-2)


@pytest.mark.validate
def test_a_ball_on_a_rope_falls_freely_until_it_is_taut(stage):
    rope = joint("Distance", "rope", None, "/b", maxDistance=1)
    scene, bob = built(stage(ball("b", translate=(0.6, 0, 0)), rope), dt=1e-3)
    path = path_of(scene, 1500, bob.get_link("b").get_pos)
    np.testing.assert_allclose(path[299], (0.6, 0, -9.81 * 0.3**2 / 2), atol=4e-3)
    assert np.linalg.norm(path, axis=1).max() < 1.03 and path[:, 0].min() < -0.2


@pytest.mark.validate
def test_in_centimetres_a_box_lands_and_a_weightless_ball_stays(stage):
    box = usd.body("box", collider("Cube", size=20), translate=(0, 50, 0))
    balloon = ball("balloon", translate=(90, 70, 30), physxRigidBody__disableGravity=True)
    scene = js.Scene()
    file = stage(collider("Plane", "floor", axis="Y"), box, balloon, metre=0.01, up="Y")
    _, box, balloon = scene.add_stage(js.morphs.USD(file=file))
    scene.build()
    for _ in range(150):
        scene.step()
    np.testing.assert_allclose(box.get_pos(), (0, 0, 0.1), atol=1e-3)
    np.testing.assert_allclose(balloon.get_pos(), (0.9, -0.3, 0.7), atol=1e-5)


def _add(scene, path):
    with warnings.catch_warnings(action="ignore", category=js.JaxsimWarning):
        return scene.add_stage(js.morphs.USD(file=path))


@needs_corpus
@pytest.mark.validate
def test_each_real_stage_loads_or_says_why_not():
    reasons = {"no physics": "no prim here has a RigidBodyAPI", "refused": "does not simulate"}
    counts = collections.Counter()
    for path in STAGES.values():
        try:
            counts["loaded"] += bool(_add(js.Scene(), path))
        except js.AssetError as error:
            counts[next((k for k, words in reasons.items() if words in str(error)), error)] += 1
    print(f"\n{len(STAGES)} stages: {dict(counts)}")
    assert set(counts) == {"loaded", *reasons} and counts["loaded"] >= 72


@needs_corpus
@pytest.mark.validate
def test_two_conversions_of_one_humanoid_weigh_the_same():
    """One was made by Isaac Sim, and one by MuJoCo's converter."""
    isaac, converted = (
        _add(js.Scene(), STAGES[f"newton/tests/assets/{name}.usda"])[-1].desc.body
        for name in ("humanoid", "humanoid_mjc")
    )
    assert isaac.topology.n_dofs == converted.topology.n_dofs == 27
    masses = [sum(link.mass for link in own.links) for own in (isaac, converted)]
    assert masses[0] == pytest.approx(masses[1], rel=1e-4)


def _has_joints(path):
    text = path.read_text() if path.suffix == ".usda" else ""
    return "Joint " in text and "NewtonActuator" not in text and "site_actuator" not in path.name


@pytest.mark.validate
@pytest.mark.parametrize("name", [name for name, path in STAGES.items() if _has_joints(path)])
def test_a_real_robot_runs_at_default_options(name):
    scene = js.Scene()
    entities = _add(scene, STAGES[name])
    if not any(geom.type.is_ground for own in entities for geom in own.desc.body.geoms):
        scene.add_entity(js.morphs.Plane(pos=(0, 0, -1.5)))
    with warnings.catch_warnings(action="ignore", category=js.JaxsimWarning):
        scene.build()
    for _ in range(500):
        scene.step()
    assert scene.get_state().status == 0
