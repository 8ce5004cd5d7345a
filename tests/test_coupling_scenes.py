"""Coupled scenes against what statics, Archimedes and Coulomb say of them."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh

import jaxsim as js
from jaxsim.materials import FEM, MPM, PBD, SPH, Rigid, Tool
from jaxsim.morphs import (
    MJCF,
    Box,
    Capsule,
    Cylinder,
    Ellipsoid,
    Line,
    Mesh,
    Plane,
    Sheet,
    Sphere,
    Terrain,
)

from .helpers import built, gymnasium_file, long, run

pytestmark = pytest.mark.usefixtures("optimised")

G = 9.81
FINE = {
    "mpm": {"grid_density": 100},
    "sph": {"particle_size": 0.005},
    "pbd": {"particle_size": 0.005},
}
COARSE = {
    "mpm": {"grid_density": 50},
    "sph": {"particle_size": 0.01},
    "pbd": {"particle_size": 0.01},
}
LOOSE = {
    "mpm": MPM.Liquid(),
    "sph": SPH.Liquid(),
    "pbd": PBD.Liquid(),
    "sand": MPM.Sand(),
    "grains": PBD.Particle(),
}
SOLID = {"mpm": MPM.Elastic(E=5e4), "fem": FEM.Elastic(E=5e4, damping=1e-3), "pbd": PBD.Elastic()}


def cube(kind, pos, side=0.04, **morph):
    cells = {} if kind == "mpm" else {"resolution": 3}
    return Box(size=(side,) * 3, pos=pos, **cells, **morph), SOLID[kind]


def walls_of(lid, width=0.1, thickness=0.005):
    """The sizes and places of the boxes round a cavity at the origin."""
    sides = [(k, sign) for k in range(3) for sign in (-1, 1)][: 5 + lid]
    return [
        (
            np.where(np.arange(3) == k, thickness, width + 2 * thickness),
            np.eye(3)[k] * sign * (width + thickness) / 2,
        )
        for k, sign in sides
    ]


def container(joint, lid, mass=0.3, height=0.5):
    geoms = "".join(
        '<geom type="box" size="{} {} {}" pos="{} {} {}" mass="{}"/>'.format(
            *size / 2, *pos, mass / (5 + lid)
        )
        for size, pos in walls_of(lid)
    )
    body = f'<body pos="0 0 {height}">{joint}{geoms}</body>'
    return f"<mujoco><worldbody>{body}</worldbody></mujoco>"


def weight(entity):
    return G * float(entity.get_mass())


def mean_force(scene, entity, n_steps=20):
    forces = [(scene.step(), entity.get_links_net_contact_force())[1] for _ in range(n_steps)]
    return np.mean(forces, axis=(0,)).sum(axis=0)


@pytest.mark.validate
@pytest.mark.float32_first
@pytest.mark.parametrize("kind", [long("mpm"), "fem", long("pbd")])
def test_a_soft_body_weighs_on_a_link_and_through_it_on_the_floor(kind, precision, record_property):
    plate = Box(size=(0.1, 0.1, 0.01), pos=(0, 0, 0.005)), Rigid(rho=100)
    scene, floor, plate, body = built((Plane(),), plate, cube(kind, (0, 0, 0.03)), **COARSE)
    run(scene, 60)
    weights = weight(plate), weight(body)
    assert mean_force(scene, floor) == pytest.approx([0, 0, -sum(weights)], abs=0.02 * weights[1])
    assert mean_force(scene, plate) == pytest.approx([0, 0, weights[0]], abs=0.02 * weights[1])
    assert body.get_com()[2] == pytest.approx(0.03, abs=1e-3)


@pytest.mark.validate
@pytest.mark.parametrize("kind", [*SOLID, "sph"])
@pytest.mark.parametrize("support", ["plane", "link"])
def test_a_support_reports_the_weight(kind, support, write, record_property):
    """The plane lies in a wall of MPM's and SPH's domains."""
    cup = MJCF(file=write(container("", lid=False, height=0.15)))
    below = Plane() if support == "plane" else cup
    pos = (0, 0, 0.02 + 0.1 * (support == "link"))
    member = (
        (Box(size=(0.1, 0.1, 0.04), pos=pos), SPH.Liquid(mu=1))
        if kind == "sph"
        else cube(kind, pos)
    )
    scene, below, body = built((below,), member, sim={"dt": 0.01}, **COARSE)
    run(scene, 100)
    error = np.linalg.norm(mean_force(scene, below) / (weight(body)) - np.array([0, 0, -1]))
    record_property("error of the weight", error)
    assert error < 0.02


@pytest.mark.validate
@pytest.mark.parametrize("kind", SOLID)
def test_friction_holds_or_slides_as_coulomb_says(kind):
    """Gravity is tilted by the angle whose tangent is 0.4."""
    slab = Box(size=(0.5, 0.2, 0.02), pos=(0, 0, 0.19), fixed=True), Rigid(friction=0)
    morph, material = cube(kind, (-0.1, 0, 0.22))
    gravity = {"gravity": (0.4 * G, 0, -G)}
    scene, _, body = built(slab, (morph, material), sim=gravity, **COARSE)
    for friction, expected in ((0.6, 0), (0.2, 0.2 * G)):
        scene.reset()
        body.set_friction(friction)
        places = [(run(scene, 10), body.get_com()[0])[1] for _ in range(4)]
        assert (places[3] - 2 * places[2] + places[1]) / 0.01 == pytest.approx(expected, abs=0.1)
        assert expected or abs(places[3] - places[1]) < 3e-4


def submerged(centre, radius, level):
    depth = np.clip(level - centre + radius, 0, 2 * radius)
    return depth**2 * (3 * radius - depth) / (4 * radius**3)


BALL_RADIUS = 0.1


@functools.cache
def ball_in_a_tank(kind, density):
    """The share of it that is submerged, and the gap beneath it, once it has settled."""
    radius, width, depth = BALL_RADIUS, 0.44, 0.26
    tank = {"lower_bound": (-width / 2, -width / 2, 0), "upper_bound": (width / 2, width / 2, 1)}
    scene, _, ball, pool = built(
        (Plane(),),
        (Sphere(radius=radius, pos=(0, 0, depth + radius + 0.005)), Rigid(rho=500)),
        (Box(size=(width, width, depth), pos=(0, 0, depth / 2)), LOOSE[kind]),
        sph={**tank, "particle_size": radius / 5},
        mpm={**tank, "grid_density": 2.5 / radius},
    )

    def heights(model, state):
        points, centre = pool.get_particles_pos(state=state), ball.get_pos(state=state)
        beside = jnp.linalg.norm(points[:, :2] - centre[:2], axis=1) > 1.2 * radius
        return centre[2], 2 * jnp.mean(points[:, 2], where=beside)

    settle = jax.jit(
        lambda model: js.rollout(model, scene.get_state(), n_steps=350, observe=heights)
    )
    final, (centre, level) = settle(
        ball.set_mass(density / 500 * ball.get_mass(), model=scene.model)
    )
    js.check(final)
    return float(submerged(centre[-100:], radius, level[-100:]).mean()), float(centre[-1] - radius)


def falls_short(*values, reason):
    mark = pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
    return pytest.param(*values, marks=mark)


@pytest.mark.validate
@pytest.mark.parametrize(
    ("kind", "density"),
    [
        *[("sph", 500), ("sph", 900), ("mpm", 500)],
        falls_short("mpm", 900, reason="MPM liquid buoys too much: 0.84 of the ball is under"),
    ],
)
def test_a_light_ball_floats_as_archimedes_says(kind, density, record_property):
    share, _ = ball_in_a_tank(kind, density)
    record_property("share submerged", share)
    assert share == pytest.approx(density / 1000, abs=0.05)


@pytest.mark.validate
@pytest.mark.parametrize(
    "kind",
    [
        falls_short("sph", reason="the ball cannot squeeze out the last layer of particles"),
        falls_short("mpm", reason="MPM liquid buoys too much, and the ball floats"),
    ],
)
def test_a_heavy_ball_rests_on_the_bottom(kind):
    assert abs(ball_in_a_tank(kind, 1100)[1]) < 0.1 * BALL_RADIUS


@pytest.mark.validate
def test_a_heavy_ball_sinks_to_the_last_layer_of_sph(record_property):
    _, gap = ball_in_a_tank("sph", 1100)
    record_property("gap under the ball, m", gap)
    assert gap < 1.25 * BALL_RADIUS / 5


@pytest.mark.validate
@pytest.mark.parametrize("solver", ["WCSPH", "DFSPH"])
def test_a_ball_a_hundred_times_lighter_than_water_rides_on_it(solver):
    tank = {"lower_bound": (-0.1, -0.1, 0), "upper_bound": (0.1, 0.1, 1), "particle_size": 0.01}
    scene, ball, _ = built(
        (Sphere(radius=0.04, pos=(0, 0, 0.13)), Rigid(rho=10)),
        (Box(size=(0.2, 0.2, 0.08), pos=(0, 0, 0.04)), SPH.Liquid()),
        sph={**tank, "pressure_solver": solver},
    )
    run(scene, 150)
    assert ball.get_pos()[2] == pytest.approx(0.118, abs=0.006) and abs(ball.get_vel()[2]) < 0.02


@functools.cache
def in_a_cup(kind):
    """Over 5 s: the farthest that a particle is from the middle; then the liquid's mean height."""
    centre = np.array([0, 0, 0.5])
    cup = [(Box(size=size, pos=pos + centre, fixed=True),) for size, pos in walls_of(lid=False)]
    liquid = Box(size=(0.1, 0.1, 0.05), pos=(0, 0, 0.475)), LOOSE[kind]
    scene, *_, liquid = built(*cup, liquid, **FINE)
    places = np.array([(run(scene, 50), liquid.get_particles_pos())[1] for _ in range(10)])
    assert liquid.get_particles_active().all()
    return np.abs(places - centre).max(), float(liquid.get_com()[2]) - 0.45


@pytest.mark.validate
@pytest.mark.parametrize("kind", ["mpm", "sph", "pbd"])
def test_a_cup_of_five_boxes_holds_its_liquid(kind):
    assert in_a_cup(kind)[0] < 0.05


@pytest.mark.validate
@pytest.mark.parametrize("kind", ["mpm", "sph", "pbd"])
def test_liquid_in_a_cup_keeps_its_level(kind):
    assert in_a_cup(kind)[1] == pytest.approx(0.025, rel=0.05)


@functools.cache
def shaken(kind, folder):
    """Over 5 s, the farthest that a particle is from the middle; then the last second's swing."""
    path = folder / "shaken.xml"
    path.write_text(container('<joint type="slide" axis="1 0 0"/>', lid=True))
    scene, box, contents = built(
        (MJCF(file=path),),
        (Box(size=(0.1, 0.1, 0.05), pos=(0, 0, 0.475)), LOOSE[kind]),
        sim={"dt": 0.01},
        **FINE,
    )
    box.set_dofs_kv([500.0])

    def inside(model, state):
        points = contents.get_particles_pos(state=state) - box.get_links_pos(state=state)[-1]
        return jnp.abs(points).max(), points[:, 0].mean(), box.get_qvel(state=state)[0]

    final, (farthest, middle, speed) = js.rollout(
        scene.model,
        scene.get_state(),
        jnp.sin(2 * np.pi * 3 * 0.01 * np.arange(500))[:, None],
        control=lambda model, state, u: box.control_dofs_velocity(u, state=state),
        observe=inside,
    )
    js.check(final)
    assert contents.get_particles_active().all() and speed.max() > 0.98
    return farthest.max(), np.ptp(middle[-100:])


@pytest.mark.validate
@pytest.mark.parametrize("kind", LOOSE)
def test_nothing_escapes_a_shaken_container(kind, tmp_path_factory, record_property):
    farthest, _ = shaken(kind, tmp_path_factory.getbasetemp())
    record_property("farthest particle, m", farthest)
    assert farthest < 0.0525


@pytest.mark.validate
@pytest.mark.parametrize(
    "kind", ["mpm", "sph", "pbd", "grains", falls_short("sand", reason="it swings by 19.7 mm")]
)
def test_the_contents_of_a_shaken_container_slosh(kind, tmp_path_factory, record_property):
    _, swing = shaken(kind, tmp_path_factory.getbasetemp())
    record_property("swing of the contents, m", swing)
    assert swing > 0.02


@pytest.mark.validate
def test_a_fem_cube_rests_on_an_mpm_block():
    block = Box(size=(0.12, 0.12, 0.05), pos=(0, 0, 0.025)), MPM.Elastic(E=1e5)
    scene, _, block, body = built((Plane(),), block, cube("fem", (0.01, 0, 0.12), 0.05), **COARSE)
    run(scene, 150)
    gap = body.get_particles_pos()[:, 2].min() - (block.get_particles_pos()[:, 2].max() + 0.005)
    assert abs(gap) < 0.004 and np.abs(body.get_vel()).max() < 0.01


@pytest.mark.validate
def test_cloth_rests_on_sand():
    bed = Box(size=(0.2, 0.2, 0.03), pos=(0, 0, 0.015)), MPM.Sand()
    sheet = Sheet(size=(0.1, 0.1), resolution=8, pos=(0, 0, 0.1)), PBD.Cloth()
    scene, _, sand, cloth = built((Plane(),), bed, sheet, **COARSE)
    run(scene, 100)
    grains = np.asarray(sand.get_particles_pos())
    top = grains[np.abs(grains[:, :2]).max(axis=1) < 0.05, 2].max() + 0.005
    assert np.abs(cloth.get_particles_pos()[:, 2] - top).max() < 0.004
    assert np.abs(cloth.get_particles_vel()).max() < 0.01


def hammock(height=0.3):
    return Sheet(size=(0.3, 0.3), resolution=12, pos=(0, 0, height)), PBD.Cloth()


def pin_rim(cloth):
    points = np.asarray(cloth.get_particles_pos())
    cloth.fix_particles(np.flatnonzero(np.abs(points[:, :2]).max(axis=1) > 0.149))


@pytest.mark.validate
@pytest.mark.parametrize(
    "load",
    [
        *((Box(size=(0.06,) * 3, pos=(0, 0, 0.38)), LOOSE[kind]) for kind in ("sand", "grains")),
        (Sphere(radius=0.01, pos=(0.008, 0.011, 0.4)), Rigid(rho=8000)),
        (Sphere(radius=0.02, pos=(0.004, 0.007, 0.62)), Rigid()),
        (Sheet(size=(0.1, 0.1), resolution=5, pos=(0, 0, 0.4), euler=(30, 0, 20)), PBD.Cloth()),
        (Line(start=(-0.05, 0, 0.35), end=(0.05, 0.02, 0.4), resolution=8), PBD.Rope()),
        cube("fem", (0, 0, 0.4), euler=(30, 20, 0)),
    ],
    ids=["sand", "grains", "marble", "ball", "cloth", "rope", "fem"],
)
def test_cloth_catches(load):
    scene, cloth, body = built(hammock(), load, **COARSE)
    pin_rim(cloth)
    where, lowest = getattr(body, "get_particles_pos", None) or body.get_links_pos, 1
    for _ in range(48):
        scene.step()
        points = np.asarray(where())
        over = points[np.abs(points[:, :2]).max(axis=1) < 0.14]
        lowest = min(lowest, over[:, 2].min())
        assert over[:, 2].min() > cloth.get_particles_pos()[:, 2].min() - 0.01
    assert len(over) > len(points) / 2 and lowest < 0.32
    assert over[:, 2].min() > cloth.get_particles_pos()[:, 2].min()


@pytest.mark.validate
def test_slack_cloth_holds_water():
    """From taut cloth it would run off over the rim."""
    water = Box(size=(0.06,) * 3, pos=(0, 0, 0.3)), LOOSE["sph"]
    scene, cloth, water = built(hammock(0.2), water, **COARSE)
    points = np.asarray(cloth.get_particles_pos())
    out = np.abs(points[:, :2]).max(axis=1)
    cloth.set_particles_pos(np.column_stack([0.85 * points[:, :2], 0.3 - 0.5 * (0.15 - out)]))
    cloth.fix_particles(np.flatnonzero(out > 0.149))
    run(scene, 100)
    points = np.asarray(water.get_particles_pos())
    held = (np.abs(points[:, :2]).max(axis=1) < 0.85 * 0.15) & (points[:, 2] < 0.3)
    assert held.mean() > 0.9 and points[held, 2].min() > cloth.get_particles_pos()[:, 2].min()


def bowl(path):
    arc = np.linspace(-np.pi / 2, 0, 7)
    rims = [r * np.column_stack([np.cos(arc), np.sin(arc)]) for r in (0.1, 0.08)]
    trimesh.creation.revolve(np.concatenate([rims[0], rims[1][::-1]]), sections=16).export(path)
    return path


@pytest.mark.validate
def test_a_concave_mesh_holds_water(tmp_path):
    basin = (Mesh(file=bowl(tmp_path / "bowl.stl"), pos=(0, 0, 0.5), fixed=True),)
    water = Box(size=(0.06, 0.06, 0.04), pos=(0, 0, 0.47)), SPH.Liquid(mu=0.5)
    scene, basin, water = built(basin, water, **COARSE)
    run(scene, 100)
    points = water.get_particles_pos() - np.array([0, 0, 0.5])
    assert np.linalg.norm(points, axis=1).max() < 0.08 and points[:, 2].max() < -0.035
    assert mean_force(scene, basin)[2] == pytest.approx(-weight(water), rel=0.02)


@pytest.mark.validate
def test_cloth_lies_on_every_shape():
    """Each has its top at 0.1."""
    shapes = [
        Sphere(radius=0.1),
        Capsule(radius=0.1, height=0.2, euler=(90, 0, 0)),
        Cylinder(radius=0.1, height=0.2),
        Cylinder(radius=0.1, height=0.2, euler=(0, 90, 0)),
        Ellipsoid(size=(0.3, 0.4, 0.2)),
    ]
    members = [(shape.replace(pos=(i, 0, 0), fixed=True),) for i, shape in enumerate(shapes)]
    ground = 0.1 - 0.02 * np.abs(np.arange(-2.0, 3))[:, None] * np.ones(5)
    members.append(
        (Terrain(height_field=ground, horizontal_scale=0.1, vertical_scale=1, pos=(4.8, -0.2, 0)),)
    )
    sheets = [
        (Sheet(size=(0.1, 0.1), resolution=4, pos=(i, 0, 0.12)), PBD.Cloth(friction=1))
        for i in range(6)
    ]
    scene, *entities = built(*members, *sheets)
    run(scene, 50)
    for i, cloth in enumerate(entities[6:]):
        assert cloth.get_particles_pos()[12] == pytest.approx(np.array([i, 0, 0.1013]), abs=2e-3)


@pytest.mark.validate
def test_fem_folds_onto_itself():
    """The ends of a bar are brought together, and its arms are pressed against each other."""
    lowest = {}
    for touches in (True, False):
        bar = Box(size=(0.4, 0.04, 0.02), pos=(0, 0, 0.01), resolution=20)
        scene, _, bar = built(
            (Plane(),), (bar, FEM.Elastic(E=1e4, damping=3e-3, self_collision=touches))
        )
        rest = np.asarray(bar.get_particles_pos())
        beyond, radius = np.maximum(rest[:, 0], 0), 0.04 - rest[:, 2]
        angle = np.minimum(beyond / 0.03, np.pi)
        x = (
            np.minimum(rest[:, 0], 0)
            + radius * np.sin(angle)
            - np.maximum(beyond - 0.03 * np.pi, 0)
        )
        bar.set_particles_pos(np.column_stack([x, rest[:, 1], 0.04 - radius * np.cos(angle)]))
        bar.set_vertex_constraints(np.flatnonzero(rest[:, 0] < 0.05))
        run(scene, 80)
        lowest[touches] = bar.get_particles_pos()[rest[:, 0] > 0.19, 2].min()
    assert lowest[True] == pytest.approx(0.022, abs=0.002) and lowest[False] < 0.002


@pytest.mark.validate
@pytest.mark.parametrize("integrator", ["explicit", "implicit"])
def test_like_cubes_stack(integrator):
    cubes = [cube("fem", (0, 0, 0.02 + 0.04 * i)) for i in range(3)]
    scene, *_, top = built((Plane(),), *cubes, fem={"integrator": integrator})
    run(scene, 100)
    assert top.get_com() == pytest.approx(np.array([0, 0, 0.101]), abs=3e-3)


@pytest.mark.validate
def test_a_robot_from_mjcf_lands_on_jelly():
    robot = (MJCF(file=gymnasium_file("half_cheetah"), pos=(0, 0, 0.25)),)
    mat = (
        Box(size=(1.8, 0.3, 0.2), pos=(0, 0, 0.35), resolution=18, fixed=False),
        FEM.Elastic(E=2e5, damping=1e-3),
    )
    with pytest.warns(js.JaxsimWarning, match="start deep"):  # until it is lifted off its floor
        scene, robot, jelly = built(robot, mat)
    robot.set_qpos(robot.get_qpos().at[1].add(0.25))
    run(scene, 100)
    forces = robot.get_links_net_contact_force()
    assert np.sum(forces[:, 2] > 1) >= 2
    assert forces[:, 2].max() < weight(robot)
    assert forces[0, 2] == pytest.approx(-weight(robot) - weight(jelly), rel=0.02)


@pytest.mark.validate
@pytest.mark.parametrize("kind", ["mpm", "fem"])
def test_tools_squeeze_and_lift(kind):
    jaws = [(Box(size=(0.01, 0.06, 0.03), pos=(x, 0, 0.022)), Tool()) for x in (-0.026, 0.026)]
    scene, _, *jaws, body = built((Plane(),), *jaws, cube(kind, (0, 0, 0.02)), **COARSE)
    for speeds, n_steps in (((0.03, 0, 0), 10), ((0, 0, 0.2), 30), ((0, 0, 0), 30)):
        for jaw, sign in zip(jaws, (1, -1)):
            jaw.set_velocity(np.multiply(speeds, (sign, 1, 1)))
        run(scene, n_steps)
    assert body.get_com()[2] == pytest.approx(0.08, abs=2e-3)
    assert mean_force(scene, jaws[0])[2] == pytest.approx(-weight(body) / 2, rel=0.05)
