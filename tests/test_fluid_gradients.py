"""Gradients through PBD, SPH and smoke, by each of their numbers, and at their singular points."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js
from jaxsim import force_fields as ff
from jaxsim.materials import PBD, SF, SPH
from jaxsim.morphs import Box, Line, Plane, Sheet, Sphere

from .helpers import all_finite, built, central_difference, long

FLOOR = (Plane(pos=(0, 0, 0.01), euler=(2, 3, 0)),)
BLOCK = Box(size=(0.08, 0.06, 0.06), pos=(0, 0, 0.046))
WATER = SPH.Liquid(mu=0.5, gamma=0.5)
CLOTH = PBD.Cloth(stretch_compliance=0.02, bending_compliance=1e3)
STRIP = Sheet(size=(0.06, 0.2), resolution=(2, 7), pos=(0, 0, 0.115), euler=(75, 0, 0))
PUFF = Sphere(radius=0.2, pos=(0.02, 0.03, 0.4))
AIR = {"smoke": {"res": 8, "vorticity": 1}}
FIELDS = ff.Wind(radius=0.03), ff.Point(falloff_pow=1), ff.Vortex(damping=1), ff.Turbulence(flow=1)

BODIES = {
    "wcsph": (BLOCK, WATER, {"sph": {"boundary": "no_slip"}}),
    "dfsph": (BLOCK, WATER, {"sph": {"pressure_solver": "DFSPH"}}),
    "cloth": (STRIP, CLOTH, {}),
    "rope": (
        Line(start=(0, 0, 0.012), end=(0.05, 0.02, 0.2), resolution=6),
        PBD.Rope(stretch_compliance=0.02, bending_compliance=1e3),
        {},
    ),
    "elastic": (BLOCK.replace(resolution=2), PBD.Elastic(volume_compliance=1e-9), {}),
    "liquid": (BLOCK, PBD.Liquid(viscosity=0.5, friction=0.2), {}),
    "grains": (BLOCK, PBD.Particle(), {}),
    "smoke": (PUFF, SF.Smoke(decay=1, jet_vel=(1, 0.3, 0.5)), AIR),
}


def loss_of(body, n_steps):
    field = body.get_density if hasattr(body, "get_density") else body.get_particles_pos
    weights = np.random.default_rng(0).normal(size=field().shape)

    def loss(model, state):
        final, _ = js.rollout(model, state, n_steps=n_steps)
        return jnp.sum(weights * field(state=final))

    return loss


@pytest.mark.validate
@pytest.mark.parametrize("name", BODIES)
def test_gradients_by_each_number_match_finite_differences(name, float64, record_property):
    morph, material, options = BODIES[name]
    scene, _, body = built(FLOOR, (morph, material), **options)
    if name != "smoke":
        noise = np.random.default_rng(1).normal(0, 0.1, (body.n_particles, 3))
        body.set_particles_vel(np.add(noise, (0.3, 0, -0.7)))
    through = loss_of(body, 12)
    record_property("worst", worst_error(scene, body.get_material(), body.set_material, through))


def worst_error(scene, numbers, setter, through):
    numbers = {k: x for k, x in numbers.items() if x.dtype.kind == "f" and np.any(x)}
    loss = jax.jit(lambda numbers: through(setter(model=scene.model, **numbers), scene.get_state()))
    gradient, errors = jax.grad(loss)(numbers), {}
    for name, value in numbers.items():
        way = {k: x * (k == name) for k, x in numbers.items()}
        expected, slope = (
            central_difference(loss, numbers, way, 1e-6),
            np.vdot(gradient[name], value),
        )
        errors[name] = abs(slope - expected) / max(abs(expected), 1e-5)
    assert max(errors.values()) < 1e-3, errors
    assert sum(np.abs(x).max() > 1e-9 for x in gradient.values()) >= len(numbers) - 1
    return float(max(errors.values()))


@pytest.mark.validate
@pytest.mark.parametrize("field", FIELDS, ids=lambda field: field._law)
def test_gradients_by_the_numbers_of_a_field(field, float64):
    rope = (Line(start=(0, 0.02, 0), end=(0.1, 0.04, 0.03)), PBD.Rope(self_collision=False))
    scene, rope, field = built(rope, field, pbd={"substeps": 4})
    numbers = {k: x for k, x in field.get_parameters().items() if k != "falloff_max"}
    worst_error(scene, numbers, field.set_parameters, loss_of(rope, 6))


@pytest.mark.parametrize("name", [long(name) for name in BODIES if name != "cloth"] + ["cloth"])
def test_float32_gradients_are_finite_at_rest_when_flat_and_when_coincident(name):
    morph, material, options = BODIES[name]
    morph = Sheet(resolution=3) if name == "cloth" else morph
    material = SF.Smoke() if name == "smoke" else material
    scene, _, body = built((Plane(),), (morph, material), **options)
    states = [scene.get_state()]
    if name == "smoke":
        states.append(body.set_density(0, state=states[0]))
    else:
        pos = body.get_particles_pos()
        for crowd in (pos.at[1].set(pos[0]), pos.at[:4].set(pos[0]), pos * 0 + pos[0]):
            states.append(body.set_particles_pos(crowd, state=states[0]))
    gradient = jax.jit(jax.grad(loss_of(body, 5), (0, 1), allow_int=True))
    for state in states:
        slopes = [x for x in jax.tree.leaves(gradient(scene.model, state)) if x.dtype.kind == "f"]
        assert all_finite(slopes) and any(x.any() for x in slopes)
