"""MPM's own materials, and its grid."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js
from jaxsim.materials import MPM
from jaxsim.solvers.mpm import blocks

from .helpers import assert_close, domain, long, run, soft_scene

pytestmark = pytest.mark.usefixtures("optimised")

G = 9.81
TRAY = domain((-0.25, -0.25, 0), (0.25, 0.25, 0.3), 48)


@pytest.mark.validate
def test_a_sand_pile_is_steeper_for_a_larger_friction_angle_and_stays_put(record_property):
    column = js.morphs.Cylinder(radius=0.06, height=0.12, pos=(0, 0, 0.06))
    scene, sand = soft_scene(column, MPM.Sand(E=1e5, sampler="random"), mpm=TRAY)
    slopes = []
    for degrees in (15, 30, 45):
        scene.reset()
        sand.set_material(friction_angle=np.radians(degrees))
        settled = sand.get_particles_pos(state=run(scene, 150))
        pos = np.asarray(sand.get_particles_pos(state=run(scene, 100)))
        assert np.linalg.norm(pos - settled, axis=1).mean() < 5e-4
        # A cone's mass is a quarter of the way up, and half of the way out.
        slopes.append(np.degrees(np.arctan(2 * pos[:, 2].mean() / np.hypot(*pos[:, :2].T).mean())))
        record_property(f"slope at {degrees} degrees", slopes[-1])
    assert np.all(np.diff(slopes) > 2)


@pytest.mark.validate
def test_dough_keeps_its_dent_and_its_volume():
    lump = js.morphs.Box(size=(0.12, 0.12, 0.08), pos=(0, 0, 0.04))
    scene, dough = soft_scene(lump, MPM.ElastoPlastic(E=1e5), mpm=TRAY)
    pos = np.asarray(dough.get_particles_pos())
    thumb = (np.hypot(*pos[:, :2].T) < 0.02) & (pos[:, 2] > 0.07)
    depths = {}
    for yield_stress in (3e3, 1e9):
        scene.reset()
        dough.set_material(von_mises_yield_stress=yield_stress)
        dough.fix_particles(thumb)
        dough.set_particles_vel(np.tile((0, 0, -0.1), (thumb.sum(), 1)), thumb)
        run(scene, 20)
        assert dough.get_particles_pos()[thumb, 2].mean() == pytest.approx(
            pos[thumb, 2].mean() - 0.02, abs=1e-5
        )
        dough.release_particles()
        run(scene, 100)
        depths[yield_stress] = (pos - dough.get_particles_pos())[thumb, 2].mean()
        assert dough.get_volume() == pytest.approx(0.12 * 0.12 * 0.08, rel=0.01)
    assert depths[3e3] > 0.015 and abs(depths[1e9]) < 0.001


@pytest.mark.validate
def test_snow_packs_where_it_lands():
    ball = js.morphs.Sphere(radius=0.05, pos=(0, 0, 0.06))
    scene, snow = soft_scene(ball, MPM.Snow(), mpm=TRAY)
    snow.set_velocity((0, 0, -4))
    low, volume = snow.get_particles_pos()[:, 2] < 0.04, snow.get_volume()
    packing = snow.get_state(state=run(scene, 30)).plastic
    assert snow.get_volume() < 0.95 * volume and packing[low].mean() < packing[~low].mean() - 0.05


@pytest.mark.validate
def test_a_liquid_finds_its_level_and_its_pressure():
    tank = domain((0, 0, 0), (0.2, 0.0625, 0.2), 64)
    dam = js.morphs.Box(size=(0.1, 0.0625, 0.1), pos=(0.05, 0.03125, 0.05))
    scene, water = soft_scene(dam, MPM.Liquid(E=1e5, viscosity=5), mpm=tank)
    run(scene, 300)
    com, pressure = water.get_com(), -np.trace(water.get_stress(), axis1=1, axis2=2) / 3
    assert com[0] == pytest.approx(0.1, abs=0.003) and com[2] == pytest.approx(0.025, rel=0.05)
    assert pressure.mean() == pytest.approx(1000 * G * 0.025, rel=0.1)


@pytest.mark.validate
def test_viscosity_damps_a_shear_wave_at_its_rate():
    """A wave of number k decays as exp(-viscosity k^2 t / rho). The grid adds a little."""
    room = domain((-0.3, -0.3, -0.3), (0.3, 0.3, 0.3), 64)
    slab = js.morphs.Box(size=(0.375, 0.03125, 0.125))
    scene, liquid = soft_scene(slab, MPM.Liquid(E=3e4, viscosity=20), mpm=room, gravity=(0, 0, 0))
    pos = np.asarray(liquid.get_particles_pos())
    k = 2 * np.pi / 0.375
    wave = np.cos(k * pos[:, 0])

    def rate(viscosity):
        scene.reset()
        liquid.set_material(viscosity=viscosity)
        liquid.set_particles_vel(0.01 * np.outer(wave, (1, 0, 0)))
        early, late = (wave @ liquid.get_particles_vel(state=run(scene, n))[:, 0] for n in (2, 4))
        return np.log(early / late) / 0.04

    # Stretching a thin free slab meets Trouton's viscosity, three times that of shear.
    assert rate(10) - rate(0) == pytest.approx(3 * 10 * k**2 / 1000, rel=0.1)


@pytest.mark.validate
def test_several_materials_meet_on_one_grid(float64):
    scene = js.Scene(
        js.options.SimOptions(gravity=(0, 0, 0)), mpm_options=js.options.MPMOptions(**TRAY)
    )
    materials = (
        MPM.Elastic(E=3e4, rho=2000),
        MPM.Liquid(E=3e4),
        MPM.Elastic(E=3e4, model="neohookean"),
    )
    bodies = [
        scene.add_entity(js.morphs.Box(size=(0.04,) * 3, pos=(x, 0, 0.15)), material)
        for x, material in zip((-0.1, 0, 0.1), materials)
    ]
    scene.build()
    bodies[0].set_velocity((0.6, 0, 0))
    run(scene, 35)
    speeds = np.array([body.get_vel()[0] for body in bodies])
    assert speeds @ (2, 1, 1) == pytest.approx(1.2, rel=1e-9) and speeds[2] > 0.1
    assert np.all(np.diff([body.get_com()[0] for body in bodies]) > 0)


@pytest.mark.validate
def test_particles_that_are_off_have_no_effect():
    whole, half = (
        js.morphs.Box(size=(x, 0.0625, 0.0625), pos=(0.125 - x / 2, 0, 0.04))
        for x in (0.125, 0.0625)
    )
    (scene, body), (other, alone) = (
        soft_scene(m, MPM.Elastic(E=3e4), mpm=TRAY) for m in (whole, half)
    )
    on = np.asarray(body.get_particles_pos()[:, 0] > 0.0625)
    body.set_particles_active(False, ~on)
    parked = np.where(on[:, None], body.get_particles_pos(), 1e6)
    body.set_particles_pos(parked)
    run(scene, 20), run(other, 20)
    assert np.array_equal(body.get_particles_active(), on)
    assert np.array_equal(body.get_particles_pos()[~on], parked[~on])
    np.testing.assert_allclose(body.get_particles_pos()[on], alone.get_particles_pos(), atol=1e-6)
    np.testing.assert_allclose(body.get_com(), alone.get_com(), atol=1e-6)
    body.set_particles_active(True)
    with pytest.raises(js.SimulationError, match="OUT_OF_BOUNDS"):
        scene.step()
    scene.reset()
    body.set_particles_active(False)
    assert np.array_equal(
        body.get_particles_pos(state=run(scene, 1)), body.desc.body.points.array.astype("f")
    )


@pytest.mark.validate
@pytest.mark.parametrize("with_gradient", [False, long(True)])
def test_the_size_of_the_stored_grid_changes_nothing(with_gradient, float64):
    """Two halves are set ever further apart, so that each size of array serves."""
    cube = js.morphs.Box(size=(0.03125,) * 3, pos=(0, 0, 0.25))
    scene, body = soft_scene(cube, MPM.Elastic(E=3e4))
    model, start = scene.model, scene.get_state()
    assert len(model.mpm.structure.grid.capacities(body.n_particles)) == 3
    pos = body.get_particles_pos()
    moved = np.arange(len(pos))[:, None] < len(pos) // 2

    def velocities(cells, rate):
        state = body.set_particles_pos(pos + moved * cells / 64, state=start)
        state = body.set_particles_vel(rate * (pos - body.get_com()), state=state)
        return body.get_particles_vel(state=js.step(model, state))

    def measure(cells):
        if not with_gradient:
            return velocities(cells, 5.0)
        return jax.grad(lambda rate: jnp.sum(velocities(cells, rate)[:, :2] ** 2))(5.0)

    gaps = jnp.array([6.0, 20.0, 44.0])
    results = [(jax.jit(measure) if with_gradient else measure)(gap) for gap in gaps]
    assert np.abs(results[0]).max() > 1e-3
    for result in (*results[1:], *jax.jit(jax.vmap(measure))(gaps)):
        assert_close(result, results[0], 1e-10)


@pytest.mark.parametrize("with_gradient", [False, long(True)])
@pytest.mark.validate
def test_taking_particles_in_blocks_changes_nothing(with_gradient, float64, monkeypatch):
    scene = js.Scene(js.options.SimOptions(dt=0.004), mpm_options=js.options.MPMOptions(**TRAY))
    for x, material in ((-0.04, MPM.Liquid(E=2e4)), (0.04, MPM.Muscle(E=3e4))):
        body = scene.add_entity(js.morphs.Box(size=(0.08, 0.07, 0.07), pos=(x, 0, 0.035)), material)
    model, start = scene.build()

    def result():
        def run(actuation):
            return js.step(model, body.set_actuation(actuation, state=start)).mpm.vel

        return jax.jit(jax.grad(lambda a: jnp.sum(run(a) ** 2)) if with_gradient else run)(0.2)

    whole = result()
    monkeypatch.setattr(blocks, "_MOST_UNSPLIT", 0)
    monkeypatch.setattr(blocks, "_SIZE", 240)
    jax.clear_caches()
    assert_close(result(), whole, 1e-10)
    jax.clear_caches()
