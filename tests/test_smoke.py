"""Smoke against exact flows and conservation."""

import numpy as np
import pytest

import jaxsim as js
from jaxsim.materials import SF
from jaxsim.morphs import Box, Plane, Sphere

from .helpers import built, long, run, walls

pytestmark = pytest.mark.usefixtures("optimised")

BALL = Sphere(radius=0.15, pos=(0, 0, 0.5))


def room(*others, material=None, n_envs=0, **options):
    smoke = (BALL, material or SF.Smoke())
    return built(smoke, *others, smoke={"res": 16, **options}, sim={"dt": 0.04}, n_envs=n_envs)[:2]


def stirred(smoke):
    smoke.set_velocity(np.random.default_rng(0).normal(size=smoke.cell_centers.shape))
    return np.abs(smoke.get_divergence()).max()


@pytest.mark.parametrize("planes", [[], [(Plane(pos=(0, 0, 0.2), euler=(20, 10, 0)),)]], ids=len)
def test_projection_takes_out_the_divergence(planes, precision, record_property):
    scene, smoke = room(*planes)
    before = stirred(smoke)
    scene.step()
    reduction = before / np.abs(smoke.get_divergence()).max()
    record_property("reduction", reduction)
    assert reduction > {"float32": 1e4, "float64": 1e9}[precision]


@pytest.mark.validate
def test_the_tolerance_bounds_the_solve():
    scene, smoke = room((Plane(pos=(0, 0, 0.2), euler=(20, 10, 0)),), tolerance=1e-2)
    before = stirred(smoke)
    scene.step()
    assert 10 < before / np.abs(smoke.get_divergence()).max() < 1e4


@pytest.mark.parametrize("sizes", [(8, 16), long((16, 32, 64))])
def test_a_taylor_green_vortex_converges_at_second_order(sizes, record_property):
    """Without viscosity it is steady."""
    errors = []
    for n in sizes:
        spot = Box(size=(1, 1, np.pi / n), pos=(1, 1, np.pi / n / 2))
        options = walls(np.pi, np.pi, np.pi / n, res=n)
        scene, smoke = built((spot, SF.Smoke(buoyancy=0)), smoke=options, sim={"dt": 0.8 / n})
        x, y, _ = np.moveaxis(smoke.cell_centers, -1, 0)
        exact = np.stack([np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y), 0 * x], axis=-1)
        smoke.set_velocity(exact)
        run(scene, 5 * n // 2)
        errors.append(np.linalg.norm(smoke.get_velocity() - exact) / np.linalg.norm(exact))
    order = -np.polyfit(np.log(sizes), np.log(errors), 1)[0]
    record_property("order", order)
    record_property("finest", errors[-1])
    assert order > 1.8 and errors[-1] < 0.02


def test_a_ball_of_light_smoke_starts_to_rise_as_potential_flow_says():
    """The air that it must push aside is half its own volume, so it gains 2/3 of its buoyancy.

    In a closed box, the air that flows back takes off about the share of it that the ball fills.
    """
    scene, smoke = room()
    amount = float(smoke.get_amount())
    assert amount == pytest.approx(4 / 3 * np.pi * 0.15**3, rel=1e-3)
    scene.step()
    assert smoke.get_velocity()[8, 8, 8, 2] == pytest.approx(
        (2 / 3 - amount) * 0.981 * 0.04, rel=0.06
    )
    smoke.set_material(decay=0.5)
    run(scene, 25)
    assert smoke.get_amount() == pytest.approx(amount * np.exp(-0.5), rel=1e-4)
    assert smoke.get_com()[2] > 0.65 and np.abs(smoke.get_com()[:2]).max() < 1e-3
    assert smoke.get_density().min() >= 0


def test_stirred_air_never_gains_energy_and_confinement_keeps_more():
    scene, smoke = room(material=SF.Smoke(buoyancy=0))
    stirred(smoke)
    start, energies = run(scene, 1), []
    for _ in range(10):
        energies.append(np.sum(run(scene, 20).smoke.vel ** 2))
    assert np.all(np.diff([np.sum(start.smoke.vel**2), *energies]) < 0)
    scene.model = room(material=SF.Smoke(buoyancy=0), vorticity=2)[0].model
    scene.restore_state(start)
    assert np.sum(run(scene, 20).smoke.vel ** 2) > 1.2 * energies[0]


def test_a_jet_blows_where_it_is_put_and_stops():
    scene, smoke = room(material=SF.Smoke(buoyancy=0, density=2, jet_vel=(0.3, 0, 0), jet_rate=200))
    smoke.set_density(0)
    smoke.set_jet(pos=(-0.25, 0.2, 0.3))
    scene.step()
    np.testing.assert_allclose(smoke.get_com(), smoke.get_jet().pos, atol=0.015)
    run(scene, 20)
    assert smoke.get_velocity()[4, 11, 4, 0] == pytest.approx(0.3, rel=0.15)
    assert smoke.get_density()[4, 11, 4] == pytest.approx(2, rel=0.02) and smoke.get_com()[0] > -0.2
    smoke.set_jet(rate=0)
    amount = float(smoke.get_amount())
    run(scene, 5)
    assert smoke.get_amount() == pytest.approx(amount, rel=1e-4)
    with pytest.raises(js.SceneError, match="rate must be non-negative"):
        smoke.set_jet(rate=-1)


def test_a_plane_turns_smoke_aside():
    scene, smoke = room((Plane(pos=(0, 0, 0.75), euler=(180, 20, 0)),))
    run(scene, 50)
    normal = (-np.sin(np.radians(20)), 0, -np.cos(np.radians(20)))
    beyond = (smoke.cell_centers - (0, 0, 0.75)) @ normal < -1 / 16
    density = np.asarray(smoke.get_density())
    assert density[beyond].sum() < 1e-3 * density.sum() and smoke.get_com()[0] < -0.03


@pytest.mark.validate
def test_two_kinds_share_the_air_and_keep_their_own_numbers():
    heavy = (Sphere(radius=0.1, pos=(0.3, 0, 0.5)), SF.Smoke(buoyancy=-0.3))
    scene, light = room(heavy, n_envs=2)
    light.set_material(buoyancy=[0.1, 0.3])
    run(scene, 15)
    rises, sinks = (entity.get_com()[:, 2] - 0.5 for entity in scene.entities)
    assert 0 < rises[0] < rises[1] and np.all(sinks < -0.05)
