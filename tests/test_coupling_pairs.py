"""Each pair of solvers, in a collision with no gravity."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.materials import FEM, MPM, PBD, SPH, Rigid
from jaxsim.morphs import Box

from .helpers import built, central_difference, long

SIDE, SPACING = 0.04, 0.01
ROOM = {"lower_bound": (-0.2,) * 3, "upper_bound": (0.2,) * 3}
SPACE = {
    "sim": {"gravity": (0, 0, 0), "dt": 0.005},
    "mpm": {**ROOM, "grid_density": 0.5 / SPACING},
    "sph": {**ROOM, "particle_size": SPACING},
    "pbd": {"particle_size": SPACING},
}
STUFF = {
    "rigid": Rigid(rho=800, friction=0.5),
    "mpm": MPM.Elastic(E=5e4, friction=0.5),
    "fem": FEM.Elastic(E=5e4, friction=0.5),
    "pbd": PBD.Elastic(),
    "sph": SPH.Liquid(),
    "grains": PBD.Particle(),
}
PAIRS = [*itertools.combinations(list(STUFF)[:5], 2), ("fem", "fem"), ("pbd", "pbd")]
PAIRS += [("pbd", "grains"), ("mpm", "grains")]


def cases(*quick):
    return [(pytest.param if p in quick else long)(*p, id="-".join(p)) for p in PAIRS]


def colliding(first, second):
    def member(kind, **place):
        cells = {"resolution": 3} if kind in ("fem", "pbd") else {}
        return Box(size=(SIDE,) * 3, **place, **cells), STUFF[kind]

    ahead = member(second, pos=(0.025, 0.004, 0.003), euler=(3, 5, 7))
    return built(member(first, pos=(-0.026, 0, 0)), ahead, **SPACE)


def is_rigid(entity):
    return entity.desc.solver == "rigid"


def thrown(entity, vel, state):
    if is_rigid(entity):
        return entity.set_qvel(jnp.append(vel, jnp.zeros(3)), state=state)
    return entity.set_velocity(vel, state=state)


def measure(entity, **at):
    """Its momentum, its kinetic energy, and its points."""
    momentum = entity.get_mass(**at) * entity.get_vel(**at)
    if not is_rigid(entity):
        return momentum, entity.get_kinetic_energy(**at), entity.get_particles_pos(**at)
    qvel = entity.get_qvel(**at)
    return momentum, qvel @ entity.get_mass_mat(**at) @ qvel / 2, entity.get_qpos(**at)


def points_of(entity, found):
    if not is_rigid(entity):
        return found
    corners = np.array([*itertools.product((-SIDE / 2, SIDE / 2), repeat=3)])
    return Rotation.from_quat(found[3:], scalar_first=True).apply(corners) + found[:3]


def depth_within(solid, points):
    planes = ConvexHull(solid).equations
    return -(points @ planes[:, :3].T + planes[:, 3]).max(axis=1).min()


@pytest.mark.float32_first
@pytest.mark.parametrize(("first", "second"), cases(("rigid", "mpm"), ("fem", "sph")))
def test_a_collision_keeps_momentum_gains_no_energy_and_keeps_them_apart(
    first, second, precision, record_property
):
    scene, *bodies = colliding(first, second)
    scene.restore_state(thrown(bodies[0], np.array([0.5, 0, 0]), scene.get_state()))
    read = jax.jit(lambda model, state: [measure(b, model=model, state=state) for b in bodies])
    rows = []
    for _ in range(25):
        rows.append(jax.device_get(read(scene.model, scene.get_state())))
        scene.step()
    momentum, energy = (np.array([a[k] + b[k] for a, b in rows]) for k in range(2))
    error = np.abs(momentum - momentum[0]).max() / momentum[0, 0]
    record_property("change of momentum", error)
    assert error < 1e-4 and rows[-1][1][0][0] > 0.2 * momentum[0, 0]
    assert energy.max() < 1.0001 * energy[0] and energy[-1] < energy[0]
    for row in rows:
        a, b = (points_of(body, own[2]) for body, own in zip(bodies, row))
        assert depth_within(a, b) < 0.2 * SPACING and a[:, 0].mean() < b[:, 0].mean() + SIDE / 2


@pytest.mark.validate
@pytest.mark.parametrize(("first", "second"), cases())
def test_the_gradient_of_one_body_by_the_other(first, second, float64, record_property):
    scene, a, b = colliding(first, second)

    def place(vel):
        final, _ = js.rollout(scene.model, thrown(a, vel, scene.get_state()), n_steps=10)
        return b.get_com(model=scene.model, state=final) @ jnp.array([1, 0.5, 0.3])

    vel, both = jnp.array([0.5, 0.02, -0.03]), jax.jit(jax.value_and_grad(place))
    gradient = both(vel)[1]
    slopes = [central_difference(lambda v: both(v)[0], vel, way, 1e-7) for way in np.eye(3)]
    error = np.linalg.norm(gradient - np.array(slopes)) / np.linalg.norm(slopes)
    record_property("error of the gradient", error)
    assert gradient[0] > 5e-3 and error < 1e-3
    trend = central_difference(lambda v: both(v)[0], vel, np.eye(3)[0], 0.05)
    assert gradient[0] == pytest.approx(trend, rel=0.25)


@pytest.mark.validate
def test_five_solvers_under_jit_vmap_and_grad():
    kinds = ("rigid", "fem", "mpm", "pbd", "sph")
    members = [
        (
            Box(
                size=(0.03,) * 3,
                pos=(0.034 * i - 0.06, 0.001 * i, 0),
                **({"resolution": 2} if kind in ("fem", "pbd") else {}),
            ),
            STUFF[kind],
        )
        for i, kind in enumerate(kinds)
    ]
    scene, first, *_, last = built(*members, **SPACE)

    def place(speed):
        start = thrown(first, jnp.array([1.0, 0, 0]) * speed, scene.get_state())
        final, _ = js.rollout(scene.model, start, n_steps=14)
        return last.get_com(model=scene.model, state=final)[0], final.status

    speeds = jnp.array([0.8, 1.0, 1.2])
    (places, status), slopes = jax.jit(jax.vmap(jax.value_and_grad(place, has_aux=True)))(speeds)
    assert not status.any() and places[0] > last.get_com()[0] + 1e-4
    assert slopes[1] == pytest.approx(float(places[2] - places[0]) / 0.4, rel=0.3)
