"""The facade: entities, options, building, stepping and state."""

import jax
import numpy as np
import pytest

import jaxsim as js
from jaxsim.scene.fps import RateTracker

from .helpers import MODELS, run, scene_of

Sphere, Plane = js.morphs.Sphere, js.morphs.Plane
CARTPOLE = js.morphs.MJCF(file=MODELS / "cartpole.xml")
HOPPER = js.morphs.MJCF(file=MODELS / "hopper.xml")


def test_names_and_uids_are_unique_and_repeatable():
    def make():
        scene = js.Scene()
        scene.add_entity(Sphere(), name="sphere_1")
        for morph in (Sphere(), Sphere(), CARTPOLE):
            scene.add_entity(morph)
        return scene

    scene, twin = make(), make()
    assert scene.entity_names == ["sphere_1", "sphere_0", "sphere_2", "cartpole_0"]
    uids = [entity.uid for entity in scene.entities]
    assert len(set(uids)) == 4 and uids == [entity.uid for entity in twin.entities]
    assert scene.uid == twin.uid != js.Scene().uid and scene.desc == twin.desc
    assert scene.get_entity("sphere_2") is scene.get_entity(uid=uids[2]) is scene.entities[2]


def test_solver_options_inherit_what_they_leave_unset():
    sim = js.options.SimOptions(dt=0.02, substeps=4, gravity=(0, 1, 0), requires_grad=True)
    scene = js.Scene(sim, js.options.RigidOptions(cone="elliptic"))
    rigid = scene.options.rigid
    assert (rigid.dt, rigid.substeps, rigid.gravity) == (0.005, 4, (0, 1, 0))
    assert (scene.dt, scene.substeps, scene.requires_grad) == (0.02, 4, True)
    assert js.Scene(options=scene.options).options == scene.options
    other = js.Scene(js.options.SimOptions(dt=0.001), options=scene.options).options.rigid
    assert (other.dt, other.gravity, other.cone) == (0.001, (0, 0, -9.81), "elliptic")


def test_a_file_supplies_only_the_options_left_unset():
    scene = js.Scene(rigid_options=js.options.RigidOptions(integrator="RK4"))
    hopper = scene.add_entity(HOPPER)
    assert (scene.dt, scene.options.rigid.integrator) == (0.005, "rk4")
    assert scene.options.sim.replace(requires_grad=True).dt == 0.005
    with pytest.raises(js.SceneError, match=r"disagree on dt.*SimOptions\(dt=\)"):
        scene.add_entity(CARTPOLE)
    scene.remove_entity(hopper)
    assert scene.dt == 0.01 and scene.entities == []
    scene = js.Scene(js.options.SimOptions(dt=0.002))
    scene.add_entity(HOPPER)
    scene.add_entity(CARTPOLE)
    assert (scene.dt, scene.options.rigid.integrator) == (0.002, "euler")


def test_the_grid_of_environments():
    scene = js.Scene()
    scene.build(n_envs=5, env_spacing=(1, 2), n_envs_per_row=2, center_envs_at_origin=False)
    np.testing.assert_array_equal(
        scene.envs_offset[:, :2], [[0, 0], [0, 2], [1, 0], [1, 2], [2, 0]]
    )
    scene.build(n_envs=4, env_spacing=(1, 2))
    np.testing.assert_array_equal(scene.envs_offset[[0, 3], :2], [[-0.5, -1], [0.5, 1]])


def test_reset_restore_and_time():
    scene, ball = scene_of(Sphere(), n_envs=3)
    first, third = scene.get_state(), run(scene, 3)
    scene.reset(envs_idx=[1])
    np.testing.assert_allclose(scene.get_time(), [0.03, 0, 0.03])
    np.testing.assert_allclose(scene.get_time(envs_idx=[2]), [0.03])
    assert ball.get_vel()[1, 2] == 0 and scene.sim.cur_step_global == 3
    scene.reset()
    assert scene.get_state() is first and scene.sim.cur_step_global == 0
    scene.restore_state(third)
    assert scene.capture_state() is third
    scene.reset(third)
    run(scene, 2)
    scene.reset()
    assert scene.get_state() is third
    assert not any(leaf.is_deleted() for leaf in jax.tree.leaves(first))


def test_rebuild_keeps_states_and_parameters_by_name():
    scene, ball = scene_of(Sphere(pos=(5, 0, 0)), Sphere(), n_envs=3)
    ball.set_mass([1.0, 2.0, 3.0])
    scene.model = scene.model.replace(gravity=(0, 0, -1))
    ball.control_dofs_force([1, 0, 0, 0, 0, 0])
    run(scene, 5)
    before = ball.get_state()
    scene.remove_entity("sphere_0")
    newcomer = scene.add_entity(Sphere(pos=(9, 0, 0)), name="sphere_0")
    with pytest.raises(js.SceneError, match="rebuild"):
        scene.step()
    with pytest.raises(js.SceneError, match="rebuild"):
        newcomer.get_pos()
    scene.rebuild()
    assert js.states_equal(ball.get_state(), before)
    np.testing.assert_allclose(ball.get_mass(), [1, 2, 3])
    np.testing.assert_allclose(scene.model.gravity, [0, 0, -1])
    np.testing.assert_allclose(scene.get_time(), 0.05)
    np.testing.assert_array_equal(newcomer.get_pos(), [[9, 0, 0]] * 3)
    scene.reset()
    np.testing.assert_array_equal(ball.get_pos(), np.zeros((3, 3)))


def test_building_again_restarts_with_another_batch():
    scene, ball = scene_of(Sphere(), n_envs=3)
    ball.set_mass(2.0)
    ball.set_friction([0.1, 0.2, 0.3])
    scene.step()
    with pytest.warns(js.JaxsimWarning, match="friction had values for 3 environments"):
        _, state = scene.build()
    assert state.time.shape == () and state.time == 0 and scene.n_envs == 0
    assert ball.get_mass() == 2 and ball.get_friction() == 1


def test_callbacks_all_run_and_any_can_veto():
    scene, ball = scene_of(Sphere())
    answers, calls = iter([np.ones(2), np.True_, False]), []
    scene.register_pre_step_callback(lambda: next(answers))
    scene.register_pre_step_callback(lambda: calls.append(ball.set_qvel(0.0)))
    run(scene, 3)
    assert scene.sim.cur_step_global == 2 and len(calls) == 3
    assert ball.get_vel()[2] == pytest.approx(-0.0981)


def test_solver_handles():
    scene, ball = scene_of(Sphere(), n_envs=3)
    assert scene.active_solvers == scene.sim.active_solvers == [scene.sim.rigid_solver]
    assert len(scene.solvers) == 8 and scene.mpm_solver.get_state() is None
    saved = scene.rigid_solver.get_state()
    assert saved is scene.get_state().rigid and scene.rigid_solver.entities == [ball]
    scene.step()
    scene.rigid_solver.set_state(js.take(saved, [0]), envs_idx=[2])
    np.testing.assert_allclose(ball.get_vel()[:, 2], [-0.0981, -0.0981, 0], rtol=1e-6)
    np.testing.assert_allclose(scene.get_time(), 0.01)


def test_destroy():
    scene, ball = scene_of(Sphere())
    model, state = scene.model, scene.get_state()
    scene.destroy()
    assert not scene.is_built and scene.entities == []
    for call in (scene.step, scene.build, ball.get_pos, lambda: scene.add_entity(Sphere())):
        with pytest.raises(js.SceneError, match="destroyed"):
            call()
    assert ball.get_vel(state=js.step(model, state))[2] < 0


def test_the_rate_is_smoothed_and_printed_at_most_once_a_second(capsys):
    times = iter([0, 0.5, 1.0, 1.25, 1.5, 1.75, 2.0])
    scene = js.Scene(show_FPS=True)
    scene.build(n_envs=3)
    scene._tracker = RateTracker(0.75, clock=lambda: next(times))
    run(scene, 7)
    assert capsys.readouterr().out.splitlines() == [
        "Running at 6.0 FPS (2.0 FPS in each of 3 environments).",
        "Running at 7.5 FPS (2.5 FPS in each of 3 environments).",
    ]


def test_a_blow_up_is_reported_until_it_is_reset():
    scene, ball = scene_of(Sphere(), n_envs=3)
    ball.control_dofs_force(1e30, envs_idx=[1])
    for _ in range(2):
        with pytest.raises(js.SimulationError, match=r"BLOW_UP in environments 1\..*dt="):
            scene.step()
    scene.reset(envs_idx=[1])
    scene.step()
    np.testing.assert_allclose(scene.get_time(), [0.03, 0.01, 0.03])
    quiet = js.Scene(js.options.SimOptions(check_status=False))
    quiet.add_entity(Sphere())
    quiet.build()
    quiet.entities[0].control_dofs_force(np.nan)
    assert run(quiet, 1).status == js.Status.BLOW_UP


@pytest.mark.parametrize("spacing", [0.15, 0.3])
def test_a_full_contact_buffer_names_its_option(spacing):
    """Touching each other, the balls overflow the list of pairs; apart, that of contacts."""
    height = 1 if spacing < 0.2 else 0.09
    balls = [Sphere(radius=0.1, pos=(spacing * k, 0, height)) for k in range(4)]
    scene, _ = scene_of(Plane(), *balls, max_contacts=2)
    with pytest.raises(js.SimulationError, match=r"CONTACT_OVERFLOW.*max_contacts"):
        scene.step()


def test_a_doubled_floor_warns():
    with pytest.warns(js.JaxsimWarning, match="floor is doubled"):
        scene_of(Plane(), HOPPER)


@pytest.mark.validate
def test_iterations_and_tolerance_bound_the_solve():
    results = []
    for options in ({}, {"iterations": 1}, {"tolerance": 10.0}):
        scene, robot = scene_of(HOPPER, **options)
        robot.set_qvel([1, -2, -1, 5, 3, 0, 9])
        results.append(run(scene, 1).rigid.qvel)
    assert np.abs(results[1] - results[0]).max() > 1e-3
    np.testing.assert_allclose(results[2], results[1], atol=1e-5)
