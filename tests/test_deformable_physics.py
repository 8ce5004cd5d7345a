"""What holds in both MPM and FEM, against conservation laws and closed forms."""

import numpy as np
import pytest

import jaxsim as js
from jaxsim.materials import FEM, MPM

from .helpers import domain, long, run, soft_scene

G = 9.81
ROOM = domain((-0.3, -0.3, -0.3), (0.3, 0.3, 0.3), 32)
IMPLICIT = {"integrator": "implicit"}


def momenta(scene, entity):
    """MPM's angular momentum includes that of each particle's affine motion."""
    mass = np.asarray(entity.get_particles_mass())
    pos, vel = entity.get_particles_pos(), entity.get_particles_vel()
    spin = np.cross(pos, vel)
    if entity.desc.solver == "mpm":
        c = np.asarray(entity.get_state().C) / (2 * scene.options.mpm.grid_density) ** 2
        spin += (c - c.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]]
    return mass @ vel, mass @ spin


@pytest.mark.parametrize(
    "material",
    [
        MPM.Muscle(E=2e4, sampler="random", muscle_direction=(1, 1, 0)),
        FEM.Muscle(E=2e4, damping=1e-3, model="corotated", muscle_direction=(1, 1, 0)),
        long(MPM.Elastic(E=2e4, model="neohookean")),
        long(MPM.ElastoPlastic(E=2e4, von_mises_yield_stress=200)),
        long(MPM.Sand(E=2e4)),
        long(MPM.Snow(E=2e4)),
        long(MPM.Liquid(E=2e4, viscosity=1)),
        long(FEM.Elastic(E=2e4)),
        long(FEM.Elastic(E=2e4, model="linear")),
    ],
    ids=lambda m: f"{m.solver}-{type(m).__name__}-{m._law}",
)
def test_momentum_is_kept(material, float64, record_property):
    shape = js.morphs.Ellipsoid(size=(0.14, 0.1, 0.08), pos=(0.02, 0.01, 0), euler=(10, 20, 30))
    scene, body = soft_scene(shape, material, mpm=ROOM, gravity=(0, 0, 0), stiffness_headroom=2)
    pos = np.asarray(body.get_particles_pos())
    body.set_particles_vel(np.cross((1, 2, 3), pos) + 0.1 * np.sin(50 * pos[:, ::-1]) + 0.05)
    if body.n_groups:
        body.set_actuation(0.2)
    before = momenta(scene, body)
    run(scene, 30)
    errors = [
        np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(momenta(scene, body), before)
    ]
    errors = errors[:1] if material._law == "linear" else errors
    record_property("drift", max(errors))
    assert max(errors) < 1e-6 and np.abs(body.get_particles_pos() - pos).max() > 0.03


@pytest.mark.parametrize("solver", ["mpm", "fem"])
def test_a_bar_rings_at_its_axial_frequency(solver, record_property):
    """Free at both ends, f = sqrt(E / rho) / 2L."""
    material = {"mpm": MPM, "fem": FEM}[solver].Elastic(E=1e5, nu=0.3)
    bar = js.morphs.Box(
        size=(0.5, 1 / 16, 1 / 16), resolution=(24, 2, 2) if solver == "fem" else None
    )
    scene, body = soft_scene(bar, material, mpm=ROOM, gravity=(0, 0, 0), dt=2e-3)
    mode = np.sin(np.pi * body.get_particles_pos()[:, 0] / 0.5)
    body.set_particles_vel(0.02 * np.outer(mode, (1, 0, 0)))
    speed = np.array([mode @ body.get_particles_vel(state=run(scene, 1))[:, 0] for _ in range(150)])
    at = np.flatnonzero(speed[:-1] * speed[1:] < 0)
    crossings = 2e-3 * (at + speed[at] / (speed[at] - speed[at + 1]))
    error = abs(0.5 / np.diff(crossings).mean() / 10 - 1)
    record_property("frequency error", error)
    assert len(at) == 6 and error < 0.03


SOLIDS = {
    "mpm": (MPM.Elastic(E=1e5, friction=0.5), {}),
    "explicit": (FEM.Elastic(E=1e5, friction=0.5, damping=1e-3), {}),
    "implicit": (FEM.Elastic(E=1e8, friction=0.5), IMPLICIT),
}


@pytest.mark.parametrize("name", SOLIDS)
def test_a_block_sticks_on_a_gentle_slope_and_slides_down_a_steep_one(name):
    """The plane is moved after the build, and is level with no line of the grid."""
    material, fem = SOLIDS[name]
    tilt = np.radians(15)
    normal, down = (
        np.array([np.sin(tilt), 0, np.cos(tilt)]),
        np.array([np.cos(tilt), 0, -np.sin(tilt)]),
    )
    block = js.morphs.Box(size=(0.12, 0.12, 0.04), pos=0.02 * normal, euler=(0, 15, 0))
    floor = js.morphs.Plane(pos=(0, 0, -0.1), euler=(0, 15, 0))
    scene, body = soft_scene(block, material, floor=floor, mpm=ROOM, fem=fem, stiffness_headroom=2)
    plane = scene.entities[0]
    plane.set_pos((0, 0, 0))
    start = scene.get_state()

    def on_slope(degrees, n_steps):
        angle = np.radians(degrees)
        scene.model = scene.model.replace(
            gravity=G * (np.sin(angle) * down - np.cos(angle) * normal)
        )
        scene.restore_state(start)
        run(scene, 10)
        early = body.get_com(), body.get_vel()
        run(scene, n_steps)
        assert body.get_com() @ normal == pytest.approx(0.02, abs=5e-4)
        return (body.get_com() - early[0]) @ down, (body.get_vel() - early[1]) @ down

    assert abs(on_slope(23, 100)[0]) < 3e-4  # the friction angle is 26.6 degrees
    expected = G * (np.sin(np.radians(35)) - 0.5 * np.cos(np.radians(35)))
    assert on_slope(35, 30)[1] / 0.3 == pytest.approx(expected, rel=0.02)
    plane.set_friction(0.9)
    assert abs(on_slope(35, 30)[0]) < 5e-4


def thrown_in_a_room(solver):
    material = {"mpm": MPM, "fem": FEM}[solver].Elastic(E=1e5, friction=0.2)
    box = {"lower_bound": ROOM["lower_bound"], "upper_bound": ROOM["upper_bound"]}
    scene, ball = soft_scene(
        js.morphs.Sphere(radius=0.06),
        material,
        mpm=ROOM,
        fem=box,
        gravity=(0, 0, 0),
        stiffness_headroom=4,
    )
    ball.set_velocity((3, -2, 1.5))
    return scene, ball


@pytest.mark.parametrize("solver", ["mpm", "fem"])
@pytest.mark.validate
def test_walls_hold_a_thrown_body_and_add_no_energy(solver):
    scene, ball = thrown_in_a_room(solver)
    first, path = ball.get_kinetic_energy(), []
    for _ in range(60):
        scene.step()
        path.append(ball.get_particles_pos())
        assert ball.get_kinetic_energy() + ball.get_elastic_energy() < 1.001 * first
    assert 0.28 < np.max(path) < 0.303 and -0.303 < np.min(path) < -0.28


@pytest.mark.parametrize("solver", ["mpm", "fem"])
def test_a_free_muscle_shortens_by_its_actuation(solver):
    """With nu = 0 the corotated law is exactly a spring along each axis."""
    kind = {"mpm": MPM, "fem": FEM}[solver].Muscle
    extra = {"damping": 0.005} if solver == "fem" else {}
    material = kind(E=1e5, nu=0, model="corotated", n_groups=2, muscle_direction=(1, 0, 0), **extra)
    bar = js.morphs.Box(
        size=(0.25, 1 / 16, 1 / 16), euler=(0, 0, 90), resolution=8 if extra else None
    )
    scene, body = soft_scene(bar, material, mpm=ROOM, gravity=(0, 0, 0), stiffness_headroom=2)
    pos = np.asarray(body.get_particles_pos())
    along = (pos[body.elems].mean(axis=1) if extra else pos)[:, 1]
    body.set_muscle(along > 0)
    for level in np.minimum(np.arange(60) / 40, 1):
        body.set_actuation(level * np.array([0.2, -0.1]))
        scene.step()
    stretch = body.get_deformation_gradient()[:, 1, 1]
    assert stretch[along < -0.05].mean() == pytest.approx(0.8, abs=0.01)
    assert stretch[along > 0.05].mean() == pytest.approx(1.1, abs=0.01)


@pytest.mark.parametrize("solver", ["mpm", "fem"])
@pytest.mark.validate
def test_a_hanging_bar_of_two_stiffnesses_has_the_stress_of_its_weight(solver):
    fem = solver == "fem"
    bar = js.morphs.Box(size=(1 / 16, 1 / 16, 0.375), resolution=(2, 2, 12) if fem else None)
    material = {"mpm": MPM, "fem": FEM}[solver].Elastic(E=4e5, nu=0)
    scene, body = soft_scene(bar, material, mpm=ROOM, fem=IMPLICIT, stiffness_headroom=2)
    pos = np.asarray(body.get_particles_pos())
    height = (pos[body.elems].mean(axis=1) if fem else pos)[:, 2]
    young = np.where(height > 0, 4e5, 2e5)
    body.set_material(E=young)
    top = pos[:, 2] > (0.18 if fem else 0.16)
    (body.set_vertex_constraints if fem else body.fix_particles)(top)
    for level in np.minimum(np.arange(100) / 60, 1):
        scene.model = scene.model.replace(gravity=(0, 0, -G * np.sin(level * np.pi / 2) ** 2))
        scene.step()
    stress, strain = body.get_stress()[:, 2, 2], body.get_deformation_gradient()[:, 2, 2] - 1
    for low, high in ((-0.125, -0.06), (0.03, 0.095)):
        part = (height > low) & (height < high)
        weight = 1000 * G * (height[part].mean() + 0.1875)
        assert stress[part].mean() == pytest.approx(weight, rel=0.03)
        assert strain[part].mean() == pytest.approx(weight / young[part].mean(), rel=0.03)
    assert np.array_equal(body.get_particles_pos()[top], pos[top])
    assert np.array_equal(body.get_particles_pinned(), top)
    (body.remove_vertex_constraints if fem else body.release_particles)()
    run(scene, 5)
    assert body.get_vel()[2] == pytest.approx(-G * 0.05, rel=0.02)


@pytest.mark.validate
@pytest.mark.parametrize("integrator", ["explicit", long(None)])
@pytest.mark.usefixtures("optimised")
def test_damped_fem_and_mpm_balls_fall_as_a_rigid_one(integrator):
    scene = js.Scene(
        mpm_options=js.options.MPMOptions(**ROOM),
        fem_options=js.options.FEMOptions(integrator=integrator),
        coupler_options=js.options.CouplerOptions(rigid_mpm=False, rigid_fem=False, fem_mpm=False),
    )
    materials = (FEM.Elastic(E=1e3, damping=0.1), MPM.Elastic(E=2e4), js.materials.Rigid())
    balls = [
        scene.add_entity(js.morphs.Sphere(radius=0.05, pos=(0.15 * i - 0.15, 0, 0.2)), material)
        for i, material in enumerate(materials)
    ]
    scene.build()
    run(scene, 20)
    for ball in balls[:2]:
        assert np.abs(ball.get_particles_vel() - balls[2].get_vel()).max() < 2e-4


@pytest.mark.parametrize("solver", ["mpm", "fem"])
@pytest.mark.validate
def test_stiffening_past_the_headroom_sets_the_status(solver):
    scene, ball = thrown_in_a_room(solver)
    ball.set_material(E=4e5)
    run(scene, 15)
    scene.reset()
    ball.set_material(E=6e5)
    with pytest.raises(js.SimulationError, match=r"UNSTABLE.*stiffness_headroom"):
        scene.step()


def test_an_explosion_is_a_blow_up():
    scene, box = soft_scene(js.morphs.Box(size=(0.1,) * 3, resolution=2), FEM.Elastic(E=1e4))
    box.set_material(E=1e9)
    box.set_particles_pos(box.get_particles_pos() * 1.01)
    with pytest.raises(js.SimulationError, match="BLOW_UP"):
        for _ in range(5):
            before = box.get_particles_pos()
            scene.step()
    assert np.array_equal(box.get_particles_pos(), before)


@pytest.mark.validate
def test_a_jelly_springs_back_from_a_hard_landing():
    cube = js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0, 0, -0.25))
    scene, jelly = soft_scene(cube, MPM.Elastic(E=3e4, nu=0.3), mpm=ROOM, stiffness_headroom=4)
    jelly.set_velocity((0, 0, -7))
    run(scene, 20)
    assert jelly.get_volume() == pytest.approx(1e-3, rel=0.1) and jelly.get_com()[2] > -0.2


@pytest.mark.parametrize("name", ["mpm", "explicit", long("implicit")])
@pytest.mark.validate
def test_a_muscle_at_full_strength_does_not_crush_itself(name):
    is_fem = name != "mpm"
    cube = js.morphs.Box(size=(0.1, 0.1, 0.1), resolution=2 if is_fem else None)
    material = FEM.Muscle(E=3e4, damping=1e-3) if is_fem else MPM.Muscle(E=3e4)
    options = {"fem": {"integrator": name}} if is_fem else {"mpm": ROOM}
    scene, body = soft_scene(cube, material, gravity=(0, 0, 0), stiffness_headroom=4, **options)
    for actuation, low, high in ((1, 0.4, 0.65), (0, 0.9, 1.1)):
        body.set_actuation(actuation)
        run(scene, 60)
        assert low < body.get_deformation_gradient()[:, 2, 2].mean() < high
