"""Gradients through every material, with contact, against central differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js
from jaxsim.materials import FEM, MPM

from .helpers import all_finite, central_difference, domain, inner, long, soft_scene

TRAY = domain((-0.2, -0.2, -0.05), (0.2, 0.2, 0.3), 20)
SOFT = {"E": 3e4, "friction": 0.3}
FIBRES = {"n_groups": 2, "muscle_direction": (1, 0, 1)}
MATERIALS = {
    "mpm-corotated": MPM.Elastic(**SOFT),
    "mpm-neohookean": MPM.Elastic(model="neohookean", **SOFT),
    "mpm-dough": MPM.ElastoPlastic(von_mises_yield_stress=500, **SOFT),
    "mpm-sand": MPM.Sand(**SOFT),
    "mpm-snow": MPM.Snow(**SOFT),
    "mpm-liquid": MPM.Liquid(viscosity=2, **SOFT),
    "mpm-muscle": MPM.Muscle(**SOFT, **FIBRES),
}
for integrator in ("explicit", "implicit"):
    for model in ("stable_neohookean", "corotated", "linear"):
        MATERIALS[f"{integrator}-{model}"] = FEM.Elastic(model=model, **SOFT)
    MATERIALS[f"{integrator}-muscle"] = FEM.Muscle(damping=1e-3, **SOFT, **FIBRES)


def cases(*quick):
    return [name if name in quick else long(name) for name in MATERIALS]


def problem(name, n_steps):
    """A loss, and where to take its gradient. The body starts undeformed, on the floor."""
    is_fem = not name.startswith("mpm")
    box = js.morphs.Box(
        size=(0.1, 0.1, 0.1), pos=(0.003, 0.007, 0.05), resolution=2 if is_fem else None
    )
    fem = {"integrator": name.split("-")[0]} if is_fem else None
    scene, body = soft_scene(
        box, MATERIALS[name], floor=True, mpm=TRAY, fem=fem, stiffness_headroom=2
    )
    inputs = {"vel": jnp.array([0.3, 0.1, -0.6]), **body.get_material()}
    if body.n_groups:
        body.set_muscle(np.arange(len(inputs["E"])) % 2)
        inputs["actuation"] = jnp.array([0.1, -0.05])

    def loss(inputs):
        numbers = dict(inputs)
        state = body.set_velocity(numbers.pop("vel"), state=scene.get_state())
        if body.n_groups:
            state = body.set_actuation(numbers.pop("actuation"), state=state)
        final, _ = js.rollout(
            body.set_material(**numbers, model=scene.model), state, n_steps=n_steps
        )
        return jnp.mean(jnp.sin(20 * body.get_particles_pos(state=final) + 1)), final.status

    return loss, inputs


@pytest.mark.parametrize("name", cases("mpm-dough"))
def test_gradients_match_finite_differences(name, float64, record_property):
    loss, inputs = problem(name, 8)
    both = jax.jit(jax.value_and_grad(loss, has_aux=True))
    (_, status), gradient = both(inputs)
    errors, rng = {}, np.random.default_rng(0)
    for key, value in inputs.items():
        direction = jax.tree.map(jnp.zeros_like, inputs) | {
            key: value * rng.uniform(0.5, 1.5, value.shape)
        }
        expected = central_difference(lambda x: both(x)[0][0], inputs, direction, 1e-6)
        errors[key] = abs(inner(gradient, direction) / expected - 1)
    record_property("largest relative error", max(errors.values()))
    assert status == 0 and max(errors.values()) < 1e-4, errors


@pytest.mark.parametrize("name", cases("explicit-corotated"))
def test_float32_gradients_are_finite_from_rest(name):
    loss, inputs = problem(name, 3)
    gradient = jax.jit(jax.grad(loss, has_aux=True))
    at_rest = inputs | {key: 0 * inputs[key] for key in ("vel", "actuation") if key in inputs}
    for slopes, status in (gradient(inputs), gradient(at_rest)):
        assert status == 0 and all_finite(slopes) and np.any(slopes["vel"]) and np.any(slopes["E"])


@pytest.mark.validate
def test_a_float32_gradient_through_stiff_material_is_the_float64_one():
    def slope():
        shape = js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.05), resolution=3)
        scene, box = soft_scene(shape, FEM.Elastic(E=3e9, friction=0.2), floor=True)

        def travel(friction):
            state = box.set_velocity((1, 0, 0), state=scene.get_state())
            final, _ = js.rollout(box.set_friction(friction, model=scene.model), state, n_steps=20)
            return box.get_vel(model=scene.model, state=final)[0]

        return jax.grad(travel)(0.2)

    with jax.enable_x64(True):
        assert slope() == pytest.approx(-9.81 * 0.2, rel=1e-3)
    assert slope() == pytest.approx(-9.81 * 0.2, rel=1e-2)
