"""Force fields: their laws, and that every solver feels them."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js
from jaxsim import force_fields as ff
from jaxsim.materials import FEM, MPM, PBD, SF, SPH
from jaxsim.morphs import Box, Plane, Sphere
from jaxsim.sim.contacts import rigid_contacts
from jaxsim.sim.coupled import pull_on
from jaxsim.solvers.core.vector import Vec3

from .helpers import built, long, run

WEIGHTLESS = {"gravity": (0, 0, 0)}
BALL = (Sphere(radius=0.05, pos=(1, 0, 0)),)


def acceleration(field, pos, vel=(0, 0, 0), **when):
    scene = built(BALL, field)[0]
    pull = pull_on("rigid", scene.model, js.with_values(scene.get_state(), when))
    pos, vel = jnp.broadcast_arrays(
        jnp.atleast_2d(jnp.asarray(pos, float)), jnp.asarray(vel, float)
    )
    return pull.at(Vec3.of(pos), Vec3.of(vel)).array()


@pytest.mark.parametrize(
    ("field", "pos", "expected"),
    [
        (ff.Constant(direction=(0, 3, 4), strength=10), (7, 8, 9), (0, 6, 8)),
        (ff.Wind(strength=2, radius=1, center=(0, 5, 0)), (99, 5.8, 0), (2, 0, 0)),
        (ff.Wind(strength=2, radius=1, center=(0, 5, 0)), (0, 5, 1.01), (0, 0, 0)),
        (ff.Point(strength=8, position=(1, 0, 0), falloff_pow=2), (1, 1, 0), (0, -2, 0)),
        (ff.Point(), (0, 0, 0), (0, 0, 0)),
        (ff.Drag(linear=1, quadratic=0.4), (0, 0, 0), (0, -9, -12)),
        (ff.Drag(linear=1e9), (0, 0, 0), (0, -300, -400)),
        (ff.Vortex(strength_radial=4, strength_parallel=8, falloff_min=1), (2, 0, 5), (-1, 5, 2)),
        (ff.Vortex(strength_perpendicular=0, damping=2, falloff_pow=0), (2, 0, 0), (0, -6, -8)),
        (ff.Vortex(falloff_max=1), (2, 0, 0), (0, 0, 0)),
        (ff.Custom(lambda x, v, t: x + v * t, strength=2), (1, 0, 0), (2, 0.03, 0.04)),
        (ff.Custom(lambda x, v, t, p: p[1] * x, params=(5, 7)), (1, 0, 0), (7, 0, 0)),
    ],
)
def test_laws(field, pos, expected):
    np.testing.assert_allclose(acceleration(field, pos, (0, 3, 4))[0], expected, atol=1e-4)


def test_noise_is_uniform_and_new_for_each_point_step_and_seed():
    points = np.zeros((4000, 3))
    first, again, later, other = (
        np.ravel(acceleration(ff.Noise(strength=3, seed=seed), points, steps=step))
        for seed, step in ((0, 0), (0, 0), (0, 1), (1, 0))
    )
    assert np.array_equal(first, again) and np.abs(first).max() < 3
    assert abs(first.mean()) < 0.05 and first.var() == pytest.approx(3, rel=0.05)
    unrelated = np.corrcoef([first, later, other, np.roll(first, 1), np.roll(first, 3)])
    assert np.abs(unrelated - np.eye(5)).max() < 0.04


def test_turbulence_has_its_strength_and_no_divergence_and_flows(float64):
    field, points = (
        ff.Turbulence(strength=2, flow=1),
        np.random.default_rng(0).random((2000, 3)) * 9,
    )
    now, later = (acceleration(field, points, time=t) for t in (0.0, 5.0))
    assert np.sqrt(3 * np.mean(now**2)) == pytest.approx(2, rel=0.05)
    assert abs(np.corrcoef(now.ravel(), later.ravel())[0, 1]) < 0.5
    slopes = [(acceleration(field, points + 1e-7 * x) - now) @ x / 1e-7 for x in np.eye(3)]
    assert np.abs(sum(slopes)).max() < 1e-4 * np.abs(slopes).max()


@pytest.mark.parametrize(
    ("material", "options"),
    [
        (js.materials.Rigid(), {}),
        (FEM.Elastic(E=1e4), {}),
        (MPM.Elastic(E=1e4), {"mpm": {"grid_density": 25}}),
        (PBD.Elastic(), {}),
        long(FEM.Elastic(E=1e4), {"fem": {"integrator": "implicit"}}),
        long(MPM.Elastic(E=30), {"mpm": {"grid_density": 240}}),  # in blocks
        long(SPH.Liquid(), {}),
        long(PBD.Liquid(), {}),
    ],
    ids=lambda x: type(x).__qualname__ if isinstance(x, js.materials.Material) else "",
)
def test_every_solver_feels_them_while_they_are_on(material, options):
    body = (Box(size=(0.08,) * 3, pos=(0, 0, 0.5)), material)
    fields = ff.Constant(direction=(0, 1, 0), strength=2), ff.Drag(linear=20)
    scene, body, push, drag = built(body, *fields, sim=WEIGHTLESS, **options)
    drag.deactivate()
    run(scene, 10)
    np.testing.assert_allclose(body.get_vel(), (0, 0.2, 0), atol=1e-3)
    drag.activate()
    run(scene, 30)
    np.testing.assert_allclose(body.get_vel(), (0, 0.1, 0), atol=1e-3)
    assert push.get_active() and scene.force_fields == [push, drag]


@pytest.mark.validate
def test_smoke_feels_them():
    puff = (Sphere(radius=0.15, pos=(0, 0, 0.5)), SF.Smoke(buoyancy=0))
    scene, smoke, _ = built(puff, ff.Constant(strength=5), smoke={"res": 12})
    run(scene, 30)
    np.testing.assert_allclose(smoke.get_com(), (0.08, 0, 0.5), atol=0.03)


@pytest.mark.validate
def test_a_field_acts_at_each_centre_of_mass_and_shows_in_contact_forces():
    ball = (Sphere(radius=0.05, pos=(0, 0, 0.05)),)
    scene, _, ball, _ = built((Plane(),), ball, ff.Constant(direction=(0, 0, -1), strength=20))
    run(scene, 50)
    vertical = np.abs(rigid_contacts(scene.model, scene.get_state())[0].force[:, 2]).sum()
    assert vertical == pytest.approx(float(ball.get_mass()) * 29.81, rel=1e-3)


def test_numbers_take_gradients_and_differ_by_environment():
    spring = ff.Custom(lambda x, v, t, k: -k[0] * x, params=[4.0])
    scene, ball, spring, push = built(BALL, spring, ff.Constant(), sim=WEIGHTLESS, n_envs=3)
    push.deactivate(envs_idx=[0, 1])
    spring.set_parameters(strength=[1, 0, 0])

    def end(k):
        model = spring.set_parameters(params=k[None], model=scene.model)
        return ball.get_pos(state=js.rollout(model, scene.get_state(), n_steps=50)[0])[:, 0]

    value, slope = jax.jvp(end, (jnp.array(4.0),), (jnp.array(1.0),))
    np.testing.assert_allclose(value, (np.cos(1), 1, 1.125), atol=0.01)
    np.testing.assert_allclose(slope, (-np.sin(1) / 8, 0, 0), atol=0.002)


def test_fields_are_kept_by_name_and_saved():
    scene, _, first, wind = built(BALL, ff.Noise(seed=3), ff.Wind())
    wind.set_parameters(radius=4, direction=(0, 1, 0))
    wind.deactivate()
    scene.remove_force_field(first)
    late = scene.add_force_field(ff.Drag(linear=1), name="air")
    with pytest.raises(js.SceneError, match="rebuild"):
        scene.step()
    scene.rebuild()
    wind, air = js.Scene.restore_json(scene.snapshot_json()).force_fields
    assert wind.get_parameters()["radius"] == 4 and not wind.get_active()
    assert air.get_active() and air.field == late.field and scene.entity_names == ["sphere_0"]


def test_a_function_is_never_saved_or_left_out_in_silence():
    def gust(pos, vel, t):
        return pos

    scene, _, field = built(BALL, ff.Custom(gust))
    for save in (scene.export, scene.export_script, scene.save_checkpoint):
        with pytest.raises(js.SerializationError, match="gust, which is Python code"):
            save(io.BytesIO())
    scene, _, field = built(BALL, ff.Wind())
    scene.register_pre_step_callback(lambda: field.deactivate())
    with pytest.raises(js.SerializationError, match="changes the physics"):
        scene.export(io.BytesIO())


def test_bad_input():
    scene, _, wind, noise = built(BALL, ff.Wind(), ff.Noise())
    model = scene.model
    for call, message in (
        (lambda: ff.Wind(direction=(0, 0, 0)), "must not be zero"),
        (lambda: ff.Wind().activate(), "handle that scene.add_force_field returns"),
        (lambda: scene.add_force_field(ff.Wind), "Expected one of js.force_fields"),
        (lambda: scene.add_force_field(ff.Wind(), name="sphere_0"), "already an entity"),
        (lambda: scene.add_force_field(ff.Custom(lambda x: x)), r"func\(pos, vel, t\) must give"),
        (lambda: scene.add_force_field(ff.Custom(lambda x, v, t: t)), r"gave the shape \(\)"),
        (lambda: wind.set_parameters(strength=2, radius=0), "radius must be above 0"),
        (lambda: wind.set_parameters(direction=(0, 0, 0)), "must not be zero"),
        (lambda: noise.set_parameters(seed=1.7), "seed must be an integer"),
        (lambda: noise.set_parameters(seed=2**32 - 1), "seed must be an integer"),
        (lambda: wind.set_parameters(strenght=1), "Did you mean 'strength'"),
    ):
        with pytest.raises(js.SceneError, match=message):
            call()
    assert scene.model is model and scene.force_fields == [wind, noise]
