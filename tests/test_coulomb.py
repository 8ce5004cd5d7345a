"""The "coulomb" law against closed forms, at default options."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jaxsim as js

from .helpers import built, long, run, scene_of

pytestmark = pytest.mark.float32_first

G = 9.81
Plane, Sphere, Box = js.morphs.Plane, js.morphs.Sphere, js.morphs.Box
Rigid = js.materials.Rigid


def cube(side=0.1, **morph):
    return Box(size=(side,) * 3, **{"pos": (0, 0, side / 2), **morph})


def positions(scene, entity, n_steps):
    return np.array([(scene.step(), entity.get_pos())[1] for _ in range(n_steps)])


def test_a_block_holds_just_under_its_friction_angle_and_slides_above(precision, record_property):
    scene, block = scene_of(Plane(), cube(), material=Rigid(friction=0.5))
    model, start = scene.model, scene.get_state()

    def on_slope(degrees, heading, n_steps):
        angle, downhill = (
            np.arctan(0.5) + np.radians(degrees),
            np.array([np.cos(heading), np.sin(heading), 0]),
        )
        scene.model = model.replace(gravity=G * (np.sin(angle) * downhill - [0, 0, np.cos(angle)]))
        scene.restore_state(start)
        run(scene, n_steps)
        return G * (np.sin(angle) - 0.5 * np.cos(angle)) * downhill

    for heading in (0.0, 0.4, np.pi / 4, 4.0):
        on_slope(-2, heading, 1000)
        creep = np.linalg.norm(block.get_pos() - np.array([0, 0, 0.05]))
        assert creep < 1e-4
        for degrees in (2, 15):
            expected = on_slope(degrees, heading, 100)
            assert np.linalg.norm(block.get_vel() - expected) < 0.02 * np.linalg.norm(expected)
    record_property("creep in 10 s, m", creep)


def test_a_fast_cube_slides_flat_and_stops_where_it_should(precision):
    scene, block = scene_of(Plane(), cube(), material=Rigid(friction=0.5))
    block.set_qvel([6, 0, 0, 0, 0, 0])
    path = positions(scene, block, 140)
    assert path[:, 2].max() < 0.05 + 1e-5 and abs(block.get_quat()[0]) > 1 - 1e-6
    assert path[-1, 0] == pytest.approx(6**2 / (2 * 0.5 * G), rel=0.02)
    assert np.abs(block.get_qvel()).max() < 1e-5


def stack(n, **rigid):
    rng = np.random.default_rng(0)
    cubes = [
        cube(pos=(*rng.uniform(-0.005, 0.005, 2), 0.05 + 0.1 * i), euler=(0, 0, rng.uniform(-5, 5)))
        for i in range(n)
    ]
    return scene_of(Plane(), *cubes, **rigid)


@pytest.mark.validate
def test_a_stack_of_ten_stands_until_it_is_pushed(precision, record_property):
    scene, top = stack(10)
    start = scene.get_state().rigid.links_pos
    moved = np.linalg.norm(run(scene, 1000).rigid.links_pos - start, axis=1).max()
    record_property("movement in 10 s, m", moved)
    assert moved < 1e-3
    for _ in range(30):
        scene.entities[8].base_link.apply_external_force((10, 0, 0))
        scene.step()
    run(scene, 200)
    assert top.get_pos()[2] < 0.3 and top.get_pos()[0] > 0.3


def test_too_small_a_buffer_is_reported():
    scene, _ = stack(12, max_contacts=20)
    assert js.step(scene.model, scene.get_state()).status == js.Status.CONTACT_OVERFLOW
    with pytest.raises(js.SimulationError, match=r"CONTACT_OVERFLOW.*max_contacts"):
        scene.step()


@pytest.mark.validate
def test_a_box_rests_on_one_a_hundredth_of_its_mass(precision):
    scene, heavy = scene_of(Plane(), cube(), cube(pos=(0.01, 0.005, 0.16), euler=(0, 0, 20)))
    heavy.set_mass(100.0)
    run(scene, 500)
    np.testing.assert_allclose(heavy.get_pos(), [0.01, 0.005, 0.15], atol=5e-4)
    assert np.abs(scene.get_state().rigid.qvel).max() < 1e-5
    np.testing.assert_allclose(heavy.get_links_net_contact_force(), [[0, 0, 100 * G]], atol=0.1)


@pytest.mark.validate
def test_a_long_peg_lies_still_on_a_small_cube(precision):
    peg = Box(size=(0.096, 0.02, 0.02), pos=(0, 0, 0.06))
    scene, peg = scene_of(cube(0.05, fixed=True), peg)
    run(scene, 100)
    assert np.abs(peg.get_vel()).max() < 1e-4
    np.testing.assert_allclose(peg.get_pos(), [0, 0, 0.06], atol=1e-4)


@pytest.mark.validate
def test_a_box_slides_over_the_seam_of_two_others():
    tiles = [Box(size=(1, 1, 0.1), pos=(x, 0, -0.05), fixed=True) for x in (0, 1)]
    scene, *_, block = built(*((m, Rigid(friction=0.05)) for m in (*tiles, cube())))
    for speed in (1.0, 1.37, 2.0):
        scene.reset()
        block.set_qvel([speed, 0, 0, 0, 0, 0])
        run(scene, 65)
        assert block.get_vel()[0] == pytest.approx(speed - 0.05 * G * 0.65, rel=1e-3)


@pytest.mark.validate
def test_a_grip_of_twice_the_needed_force_holds_and_a_weak_one_slips(write, precision):
    finger = '<body pos="{} 0 0"><joint type="slide" axis="1 0 0"/><geom type="box" size=".005 .015 .015" friction=".5"/></body>'  # noqa: E501
    path = write(f"""<mujoco><worldbody>{finger.format(-0.025)}{finger.format(0.025)}
      <body><freejoint/><geom type="box" size=".02 .02 .02" friction=".5"/></body>
      </worldbody></mujoco>""")
    scene, world = scene_of(js.morphs.MJCF(file=path), contact_model="coulomb", dt=0.01)
    held, needed = world.links[2], 0.064 * G / (2 * 0.5)
    world.control_dofs_force([2 * needed, -2 * needed], [0, 1])
    run(scene, 1000)
    assert abs(held.get_pos()[2]) < 1e-4
    world.control_dofs_force([0.8 * needed, -0.8 * needed], [0, 1])
    run(scene, 5)
    assert held.get_vel()[2] == pytest.approx(-0.2 * G * 0.05, rel=0.02)


@pytest.mark.validate
@pytest.mark.parametrize("restitution", [1.0, long(0.0)])
def test_a_fast_ball_stays_within_thin_walls(restitution):
    walls = [
        Box(size=np.where(axis, 0.005, 0.11), pos=side * 0.0525 * axis, fixed=True)
        for axis in np.eye(3)
        for side in (-1, 1)
    ]
    bouncy = Rigid(restitution=restitution, friction=0.0)
    scene, *_, ball = built(*((m, bouncy) for m in (*walls, Sphere(radius=0.01))), n_envs=8)
    directions = Rotation.random(8, 0).apply([20, 0, 0])
    directions[0] = (20, 0, 0)
    ball.set_qvel(np.pad(directions, ((0, 0), (0, 3))))
    assert np.abs(positions(scene, ball, 100)).max() < 0.042  # it touches at 0.04
    assert np.linalg.norm(ball.get_vel(), axis=1).max() < 20.2


def test_a_ball_returns_to_its_restitution_squared(precision, record_property):
    above = Sphere(radius=0.1, pos=(0, 0, 1))
    scene, ball = scene_of(Plane(), above, material=Rigid(restitution=0.5))
    for restitution, drop in [(0.5, 2.0), (0.8, 2.0), (0.5, 2.03), (1.0, 1.97)]:
        scene.reset()
        ball.set_restitution(restitution)
        ball.set_pos((0, 0, drop + 0.1))
        clearance = positions(scene, ball, 140)[:, 2] - 0.1
        assert clearance.min() > -1e-4
        assert clearance[66:].max() / drop == pytest.approx(restitution**2, rel=0.003)
    ball.set_restitution(0.5)
    run(scene, 400)
    assert np.abs(ball.get_qvel()).max() < 1e-5  # the bouncing ends


@pytest.mark.validate
def test_an_elastic_collision_has_the_gradient_of_its_time_of_impact(precision):
    balls = [(Sphere(radius=0.1, pos=(x, 0, 0)), Rigid(restitution=1, friction=0)) for x in (0, 1)]
    scene, a, b = built(*balls, sim={"gravity": (0, 0, 0)})
    model, x = scene.model, np.array([1, 0, 0], np.float32)

    @jax.jit
    @jax.jacrev
    def slopes(given):
        state = scene.get_state()
        for ball, (position, speed) in zip((a, b), given[:4].reshape(2, 2).T):
            state = ball.set_pos(x * position, state=state, model=model)
            state = ball.set_qvel(jnp.pad(x * speed, (0, 3)), state=state)
        aside = a.get_pos(state=state) + given[4] * x[np.array([1, 0, 2])]
        final, _ = js.rollout(model, a.set_pos(aside, state=state, model=model), n_steps=100)
        return b.get_pos(state=final)[:2]

    for second in (0.52, 0.5237):
        found = slopes(jnp.array([0, second, 1, 0, 0]))
        np.testing.assert_allclose(found[0, :4], [1, 0, 1, 0], atol=0.005)
        # It leaves along the line of centres at the touch.
        assert found[1, 4] == pytest.approx(-(1.2 - second) / 0.2, rel=0.005)
    b.set_pos((0.52, 0, 0))
    a.set_qvel([1, 0, 0, 0, 0, 0])
    run(scene, 100)
    assert b.get_pos()[0] == pytest.approx(1.2, abs=1e-3)

    # At a ball's width each step, a cut has the right angle, and a near miss changes nothing.
    for offset, angle in ((0.1, 30), (0.201, None)):
        scene.reset()
        b.set_pos((0.52, offset, 0))
        a.set_qvel([20, 0, 0, 0, 0, 0])
        run(scene, 6)
        vx, vy, _ = b.get_vel()
        if angle is None:
            assert vx == vy == 0
        else:
            assert np.degrees(np.arctan2(vy, vx)) == pytest.approx(angle, abs=0.1)


def test_a_sliding_ball_has_the_gradient_of_its_friction(precision):
    scene, ball = scene_of(Plane(), Sphere(radius=0.2, pos=(0, 0, 0.2)))
    ball.set_qvel([1, 0, 0, 0, 0, 0])

    @jax.jit
    @jax.value_and_grad
    def speed(given):
        model = ball.set_mass(given[1], model=ball.set_friction(given[0], model=scene.model))
        final, _ = js.rollout(model, scene.get_state(), n_steps=10)
        return ball.get_qvel(state=final)[0]

    for mass in (0.3, 300.0):
        value, slopes = speed(jnp.array([1.0, mass]))
        assert value == pytest.approx(5 / 7, rel=1e-3) and abs(slopes[0]) < 1e-3
        value, slopes = speed(jnp.array([0.1, mass]))
        assert value == pytest.approx(0.902, rel=1e-3)
        assert slopes[0] == pytest.approx(-0.981, rel=2e-3) and abs(slopes[1] * mass) < 1e-4


def test_torsional_and_rolling_friction_brake_a_ball_and_hold_it(precision):
    material = Rigid(torsional_friction=0.004, rolling_friction=0.002)
    scene, ball = scene_of(Plane(), Sphere(radius=0.1, pos=(0, 0, 0.1)), material=material)
    ball.set_qvel([0, 0, 0, 0, 0, 20])
    run(scene, 100)
    assert ball.get_ang()[2] == pytest.approx(20 - 0.004 * G / 0.004, rel=1e-3)
    ball.set_qvel(
        [
            0.6,
            0.8,
            0,
            *(Rotation.from_quat(ball.get_quat(), scalar_first=True).inv().apply([-8, 6, 0])),
        ]
    )
    run(scene, 100)
    assert np.linalg.norm(ball.get_vel()) == pytest.approx(1 - 0.002 * G / 0.14, rel=2e-3)
    scene.reset()
    scene.model = scene.model.replace(gravity=(0.018 * G, 0, -G))  # it would roll from 0.02
    run(scene, 500)
    assert abs(ball.get_pos()[0]) < 1e-4


@pytest.mark.validate
def test_a_rod_that_lands_sliding_takes_the_impulse_of_coulombs_law(float64):
    """Friction at its tip changes the normal force, which the passes must converge on."""
    half, mu, tilt = 0.2, 0.3, np.radians(40)
    arm = np.array([half * np.sin(tilt), 0, -half * np.cos(tilt) - 0.01])
    rod = js.morphs.Capsule(radius=0.01, height=2 * half, pos=(0, 0, -arm[2]), euler=(0, -40, 0))
    errors = []
    for passes in (None, 8):
        scene, entity = scene_of(
            Plane(), rod, material=Rigid(friction=mu), gravity=(0, 0, 0), friction_passes=passes
        )
        entity.set_qvel([5, 0, -1, 0, 0, 0])
        scene.step()
        gyration = entity.base_link.get_inertia()[1, 1] / entity.get_mass()
        push = np.array([-mu, 0, 1])
        impulse = 1 / (1 + np.cross(np.cross(arm, push) / gyration, arm)[2])
        errors.append(
            np.abs(entity.get_vel() - np.array([5, 0, -1]) - impulse * push).max() / impulse
        )
    assert errors[0] < 0.03 and errors[1] < 0.005


def test_bodies_that_start_in_each_other_part_gently():
    with pytest.warns(js.JaxsimWarning, match="deep within each other"):
        scene, block = scene_of(Plane(), cube(pos=(0, 0, 0.01)))
    heights = positions(scene, block, 60)[:, 2]
    assert heights.max() < 0.054 and heights[-1] == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize("loose", [0, pytest.param(30, marks=pytest.mark.validate)])
def test_an_overlap_on_a_short_lever_does_not_fling_its_joint(write, loose):
    """The lever is 1 cm, so parting at the usual speed would take 20 rad/s."""
    path = write("""<mujoco><worldbody><body pos="0 0 .045"><joint axis="0 1 0"/>
      <geom size=".05" pos="-.01 0 0" condim="1"/></body>
      <geom type="plane" size="1 1 1" condim="1"/></worldbody></mujoco>""")
    balls = [Sphere(radius=0.1, pos=(k + 1, 0, 1)) for k in range(loose)]
    morphs = *balls, js.morphs.MJCF(file=path)
    scene, cam = scene_of(*morphs, contact_model="coulomb", dt=0.01, gravity=(0, 0, 0))
    assert scene.model.rigid.topology.partition.is_whole == (not loose)
    run(scene, 40)
    assert cam.get_dofs_velocity()[0] == pytest.approx(2, rel=0.05)
    assert cam.get_dofs_position()[0] == pytest.approx(0.8, rel=0.05)  # clear from pi / 6


@pytest.mark.validate
def test_no_throw_gains_energy():
    bouncy = Rigid(restitution=0.9, friction=0.6)
    brick = Box(size=(0.1, 0.2, 0.05), pos=(0, 0, 0.3))
    scene, box = scene_of(Plane(), brick, material=bouncy, n_envs=16, dt=0.002)
    rng, inertia = np.random.default_rng(0), np.diag(box.base_link.get_inertia())
    box.set_qpos(
        np.column_stack([np.tile([0, 0, 0.3], (16, 1)), Rotation.random(16, rng).as_quat()])
    )
    box.set_qvel(rng.normal(size=(16, 6)) * [1, 1, 1, 5, 5, 5])
    energies = []
    for _ in range(600):
        v, z = np.asarray(box.get_qvel()), np.asarray(box.get_pos())[:, 2]
        energies.append(G * z + np.sum(v[:, :3] ** 2 + inertia * v[:, 3:] ** 2, axis=1) / 2)
        scene.step()
    assert (np.diff(energies, axis=0) / energies[0]).max() < 0.01
    assert (energies[-1] < 0.9 * energies[0]).all()
