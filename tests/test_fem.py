"""FEM's own features: stiff material, inversion, damping and constraints."""

import itertools

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.materials import FEM

from .helpers import long, run, soft_scene

pytestmark = pytest.mark.usefixtures("optimised")

G = 9.81
IMPLICIT = {"integrator": "implicit"}
CUBE = js.morphs.Box(size=(0.1, 0.1, 0.1), resolution=4)


@pytest.mark.validate
@pytest.mark.parametrize("young", [1e6, 3e6, 3e9])
def test_a_dropped_box_lands_and_keeps_its_volume_at_default_options(young):
    scene = js.Scene()
    scene.add_entity(js.morphs.Plane())
    box = scene.add_entity(js.morphs.Box(size=(0.1,) * 3, pos=(0, 0, 0.15)), FEM.Elastic(E=young))
    scene.build()
    assert scene.model.fem.structure.integrator == ("implicit" if young > 1e9 else "explicit")
    impact = (1 - 2 * 0.2) * 1.4 / np.sqrt(young / 1000)  # what a wave at 1.4 m/s takes, in passing
    for _ in range(250):
        scene.step()
        assert box.get_volume() == pytest.approx(1e-3, rel=1.1 * impact + 1e-4)
        assert box.get_particles_pos()[:, 2].min() > -1e-4
    assert box.get_volume() == pytest.approx(1e-3, rel=0.02)
    assert box.get_com()[2] == pytest.approx(0.05, abs=0.003) and scene.get_state().status == 0


@pytest.mark.validate
@pytest.mark.parametrize(
    "size, young, bits", [(0.1, 3e9, 32), (0.1, 1e4, 32), (2, 1e9, 32), (0.01, 2e11, 64)]
)
def test_the_implicit_solver_tumbles_a_box_to_the_floor(size, young, bits):
    shape = js.morphs.Box(size=(size,) * 3, pos=(5, 0, 1.2 * size), euler=(20, 30, 0))
    with jax.enable_x64(bits == 64):
        scene, box = soft_scene(shape, FEM.Elastic(E=young), floor=True, fem=IMPLICIT)
        run(scene, 300)
        sag = 1000 * G * size**2 / (3 * young)
        assert box.get_com()[2] == pytest.approx(size / 2 - sag, abs=0.1 * sag + 1e-4 * size)


def sag(resolution, model="stable_neohookean"):
    """Of a beam 10 times as long as it is thick, over Euler and Bernoulli's."""
    length, thickness, young = 0.5, 0.05, 1e8
    shape = js.morphs.Box(
        size=(length, thickness, thickness), pos=(length / 2, 0, 0), resolution=resolution
    )
    scene, beam = soft_scene(shape, FEM.Elastic(E=young, nu=0.3, model=model), fem=IMPLICIT, dt=1.0)
    x = beam.get_particles_pos()[:, 0]
    beam.set_vertex_constraints(x < 1e-6)
    run(scene, 2)
    theory = 1000 * G * thickness**2 * length**4 / (8 * young * thickness**4 / 12)
    return float(-beam.get_particles_pos()[x > length - 1e-6, 2].mean() / theory)


@pytest.mark.parametrize(
    "cells, bits", [long((7,), 32), long((2, 4, 8), 32), long((2, 4, 8), 64)], ids=str
)
def test_a_cantilever_sags_as_beam_theory_says(cells, bits, record_property):
    with jax.enable_x64(bits == 64):
        errors = [abs(sag(10 * n) - 1) for n in cells]
    for n, error in zip(cells, errors):
        record_property(f"error with {n} cells across", error)
    assert errors[-1] < 0.05 and all(
        fine < coarse / 2.5 for coarse, fine in itertools.pairwise(errors)
    )


@pytest.mark.parametrize(
    "model, integrator",
    [
        ("stable_neohookean", "explicit"),
        ("corotated", "explicit"),
        long("stable_neohookean", "implicit"),
        long("corotated", "implicit"),
    ],
)
def test_inverted_elements_recover(model, integrator):
    material = FEM.Elastic(E=1e5, model=model, damping=1e-4)
    scene, box = soft_scene(
        CUBE, material, fem={"integrator": integrator}, gravity=(0, 0, 0), stiffness_headroom=16
    )
    rest, rng = np.asarray(box.get_particles_pos()), np.random.default_rng(0)
    for pos in (
        rest * (1, 1, -0.5),
        rest * (1, 1, -1),
        rest * (1, 1, 0),
        rest + rng.uniform(-0.02, 0.02, rest.shape),
    ):
        scene.reset()
        box.set_particles_pos(pos)
        assert np.linalg.det(box.get_deformation_gradient()).min() <= 0
        run(scene, 200)
        assert np.abs(np.linalg.det(box.get_deformation_gradient()) - 1).max() < 0.05


def test_damping_has_its_ratio_and_leaves_a_spin_alone():
    """The first axial mode has w = pi c / L, and its energy decays at the rate damping w^2."""
    bar = js.morphs.Box(size=(0.5, 0.05, 0.05), resolution=(20, 1, 1))
    scene, body = soft_scene(
        bar, FEM.Elastic(E=1e5, nu=0, damping=1e-3), gravity=(0, 0, 0), substeps=50
    )
    pos = np.asarray(body.get_particles_pos())

    def energy_left(vel):
        scene.reset()
        body.set_particles_vel(vel)
        before = body.get_kinetic_energy()
        run(scene, 50)
        return (body.get_kinetic_energy() + body.get_elastic_energy()) / before

    ringing = 0.01 * np.outer(np.sin(np.pi * pos[:, 0] / 0.5), (1, 0, 0))
    # On so coarse a mesh the sine is not quite the mode, and the rest of it decays faster.
    assert -np.log(energy_left(ringing)) / 0.5 == pytest.approx(1e-3 * (20 * np.pi) ** 2, rel=0.03)
    assert energy_left(np.cross((0, 0, 1), pos) + 0.1) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("model", ["stable_neohookean", "corotated", "linear"])
def test_stress_and_energy_are_hookes_at_small_strain(model, float64):
    _, box = soft_scene(CUBE, FEM.Elastic(E=1e6, nu=0.25, model=model))
    strain = 1e-5 * np.array([[1, 2, 0], [2, -3, 1], [0, 1, 0.5]])
    turn = np.eye(3) if model == "linear" else Rotation.from_rotvec((1, 2, 0.5)).as_matrix()
    box.set_particles_pos(box.get_particles_pos() @ (turn @ (np.eye(3) + strain)).T)
    hooke = 8e5 * strain + 4e5 * np.trace(strain) * np.eye(3)
    assert np.abs(box.get_stress() - turn @ hooke @ turn.T).max() < 0.01
    assert box.get_elastic_energy() == pytest.approx(1e-3 * np.sum(hooke * strain) / 2, rel=1e-3)


@pytest.mark.parametrize("integrator", ["explicit", long("implicit")])
@pytest.mark.validate
def test_constraints_follow_moving_targets(integrator):
    material = FEM.Elastic(E=1e5, model="corotated", damping=1e-4)
    scene, box = soft_scene(
        CUBE, material, fem={"integrator": integrator}, gravity=(0, 0, 0), stiffness_headroom=16
    )
    rest = np.asarray(box.get_particles_pos())
    held = np.flatnonzero(rest[:, 2] > 0.049)
    with pytest.raises(js.SceneError, match="set_vertex_constraints first"):
        box.update_constraint_targets(held, rest[held])
    box.set_vertex_constraints(held)
    for part in np.sin(np.linspace(0, np.pi / 2, 100)) ** 2:
        targets = Rotation.from_rotvec((part, 0, 0)).apply(rest) + np.array([0.1 * part, 0, 0])
        before = box.get_particles_pos()[held]
        box.update_constraint_targets(held, targets[held])
        scene.step()
        assert np.array_equal(box.get_particles_pos()[held], targets[held].astype("f"))
        np.testing.assert_allclose(
            box.get_particles_vel()[held], (targets[held] - before) / 0.01, atol=1e-5
        )
    np.testing.assert_allclose(box.get_particles_pos(), targets, atol=2e-3)


@pytest.mark.validate
def test_the_implicit_solver_is_of_first_order_and_reports_its_failures(float64):
    def final(**fem):
        scene, box = soft_scene(CUBE, FEM.Elastic(E=1e4, damping=1e-3), fem=fem, gravity=(0, 0, 0))
        box.set_particles_vel(np.asarray(box.get_particles_pos()) * (5, -3, 0))
        return np.asarray(box.get_particles_pos(state=run(scene, 2)))

    truth = final(integrator="explicit", substeps=2000)
    errors = [np.abs(final(**IMPLICIT, substeps=n) - truth).max() for n in (10, 20)]
    assert errors[0] / errors[1] == pytest.approx(2, rel=0.15)
    exact = final(**IMPLICIT)
    assert 1e-9 < np.abs(final(**IMPLICIT, iterations=1) - exact).max() < 1e-3
    assert 1e-12 < np.abs(final(**IMPLICIT, tolerance=0.1) - exact).max() < 1e-3
