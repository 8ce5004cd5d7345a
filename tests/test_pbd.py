"""PBD against statics, closed forms, and its own geometry."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import jaxsim as js
from jaxsim.build.colouring import coloured, edges_of
from jaxsim.force_fields import Drag
from jaxsim.materials import PBD
from jaxsim.morphs import Box, Line, Mesh, Plane, Sheet
from jaxsim.solvers.core.vector import Vec3
from jaxsim.solvers.pbd.constraints import KINDS

from .helpers import built, filling, long, path_of, run, walls

pytestmark = pytest.mark.usefixtures("optimised")

WEIGHTLESS = {"gravity": (0, 0, 0)}


@pytest.mark.parametrize(("kind", "n"), [("edges", 2), ("joints", 3), ("hinges", 4), ("tets", 4)])
def test_a_constraint_pulls_down_the_gradient_of_its_energy(kind, n, float64):
    rest, shift = np.random.default_rng(0).normal(size=(2, n, 3))

    def measure(x):
        if kind == "edges":
            return jnp.linalg.norm(x[1] - x[0])
        if kind == "joints":
            lengths = np.linalg.norm(np.diff(rest, axis=0), axis=1)
            return (x[2] - x[1]) / lengths[1] - (x[1] - x[0]) / lengths[0]
        if kind == "tets":
            return jnp.linalg.det(x[1:] - x[0]) / 6
        a, b = (jnp.cross(x[1] - x[0], x[k] - x[0]) for k in (2, 3))
        return jnp.arccos(a @ b / jnp.linalg.norm(a) / jnp.linalg.norm(b))

    def energy(x):
        return jnp.sum((measure(x) - (0 if kind == "joints" else measure(rest))) ** 2) / 2

    moved = rest + 0.1 * shift
    at_rest = KINDS[kind].at_rest([Vec3.of(x) for x in rest])
    pulls = KINDS[kind].violation([Vec3.of(x) for x in moved], at_rest).pulls
    np.testing.assert_allclose([x.array() for x in pulls], jax.grad(energy)(moved), rtol=1e-9)


@given(st.lists(st.sets(st.integers(0, 11), min_size=3, max_size=3), min_size=1, max_size=30))
def test_colours_hold_every_constraint_and_share_no_particle(triples):
    constraints = np.array([sorted(triple) for triple in triples])
    colours = [rows[rows[:, 0] < 12] for rows in coloured(constraints, 12).transpose(1, 2, 0)]
    assert sorted(np.concatenate(colours).tolist()) == sorted(constraints.tolist())
    assert all(len(np.unique(rows)) == rows.size for rows in colours)


def test_a_hanging_rope_is_a_catenary(precision, record_property):
    scene, rope, _ = built((Line(resolution=30), PBD.Rope(self_collision=False)), Drag(linear=6))
    rope.fix_particles([0, -1])
    for x in np.linspace(1, 0.7, 30):
        rope.set_particles_target((x, 0, 0), -1)
        scene.step()
    x, _, z = path_of(scene, rope, 200)[-1].T
    a = brentq(lambda a: 2 * a * np.sinh(0.35 / a) - 1, 0.05, 5)
    expected = a * (np.cosh((x - 0.35) / a) - np.cosh(0.35 / a))
    error = np.abs(z - expected).max() / -expected.min()
    record_property("shape", error)
    assert error < 0.02 and x[-1] == pytest.approx(0.7)


def test_stretch_under_a_load_is_the_compliance_at_any_step(precision, record_property):
    """The rope is light, and carries a weight at its end."""
    rope = (
        Line(end=(0, 0, -1), resolution=10),
        PBD.Rope(stretch_compliance=2e-3, self_collision=False),
    )
    scene, rope, _ = built(rope, Drag(linear=20))
    rope.set_material(rho=np.append(np.full(10, 0.05), 10))
    rope.fix_particles([0])
    scene.reset(scene.get_state())
    weights = 9.81 * np.cumsum(rope.get_particles_mass()[:0:-1])
    stretches = []
    for dt in (0.01, 0.005):
        scene.reset()
        scene.model = scene.model.replace(dt=dt)
        stretches.append(-path_of(scene, rope, round(2 / dt))[-1, -1, 2] - 1)
    error, change = stretches[0] / (2e-3 * weights.sum()) - 1, stretches[1] / stretches[0] - 1
    record_property("stretch", error)
    record_property("change at half the step", change)
    assert abs(error) < 0.01 and abs(change) < 0.01


@pytest.mark.validate
def test_hanging_cloth_stretches_as_its_springs_do():
    """The reference is the minimum of their energy."""
    from scipy.optimize import minimize

    material = PBD.Cloth(
        rho=4, stretch_compliance=2e-3, bending_compliance=1e9, self_collision=False
    )
    scene, cloth, _ = built((Sheet(resolution=6, euler=(90, 0, 0)), material), Drag(linear=40))
    rest, masses = (
        np.asarray(cloth.get_particles_pos(), float),
        np.asarray(cloth.get_particles_mass()),
    )
    top, (a, b) = rest[:, 2] > 0.49, edges_of(cloth.surface_triangles).T
    cloth.fix_particles(top)

    def energy(moves):
        x = rest + moves.reshape(-1, 3) * ~top[:, None]
        lengths, at_rest = (np.linalg.norm(p[a] - p[b], axis=1) for p in (x, rest))
        return np.sum((lengths - at_rest) ** 2) / 4e-3 + 9.81 * masses @ (x - rest)[:, 2]

    sag = minimize(energy, np.zeros(rest.size), tol=1e-10).x.reshape(-1, 3)[:, 2].min()
    for dt in (0.01, 0.005):
        scene.model = scene.model.replace(dt=dt)
        assert (path_of(scene, cloth, 200)[-1] - rest)[:, 2].min() == pytest.approx(sag, rel=0.02)


def test_a_stiff_rope_sags_as_a_beam():
    n, compliance = 8, 1.0
    material = PBD.Rope(bending_compliance=compliance, self_collision=False)
    scene, rope, _ = built((Line(end=(0.4, 0, 0), resolution=n), material), Drag(linear=30))
    rope.fix_particles([0, 1])
    x, weights = np.linspace(0, 0.4, n + 1), 9.81 * np.asarray(rope.get_particles_mass())
    turns = [compliance * weights[i:] @ (x[i:] - x[i]) for i in range(1, n)]
    assert -path_of(scene, rope, 100)[-1, -1, 2] == pytest.approx(turns @ (0.4 - x[1:n]), rel=0.03)


def crossings(points, faces):
    """How many edges pass through a face that they do not touch."""
    edges, corners = edges_of(faces), points[faces][None]
    start, way = points[edges[:, :1]], points[edges[:, 1:]] - points[edges[:, :1]]
    a, b, offset = (
        corners[..., 1, :] - corners[..., 0, :],
        corners[..., 2, :] - corners[..., 0, :],
        start - corners[..., 0, :],
    )
    size = np.sum(np.cross(way, b) * a, axis=2)
    triples = ((way, b, offset), (offset, a, way), (offset, a, b))
    u, v, t = (np.sum(np.cross(p, q) * r, axis=2) * np.sign(size) for p, q, r in triples)
    apart = (edges[:, None, :, None] != faces[None, :, None]).all(axis=(2, 3))
    inside = (np.min([u, v, t], axis=0) > 0) & (np.maximum(u + v, t) < np.abs(size))
    return np.count_nonzero(apart & inside & (np.abs(size) > 1e-9))


@pytest.mark.validate
@pytest.mark.parametrize(("resolution", "speed"), [((4, 20), 0), long((10, 30), 4)])
def test_cloth_that_folds_onto_itself_does_not_pass_through(resolution, speed):
    sheet = Sheet(
        size=np.multiply(resolution, 0.03), resolution=resolution, pos=(0, 0, 0.5), euler=(88, 4, 0)
    )
    found = {}
    for touches in (True, False):
        scene, _, cloth = built(
            (Plane(),), (sheet, PBD.Cloth(self_collision=touches, friction=0.8))
        )
        cloth.set_velocity((0, 0, -speed))
        path = path_of(scene, cloth, 100)
        found[touches] = max(crossings(points, cloth.surface_triangles) for points in path[19::5])
        assert path[..., 2].min() > -1e-6 and np.ptp(path[-1, :, 1]) < 0.02 * resolution[1]
    assert found[True] == 0 and found[False] > 5


@pytest.mark.validate
def test_fine_cloth_does_not_slip_between_the_corners_of_coarse(write):
    """One mesh of two parts: a taut coarse net, and a fine patch that falls on it."""
    lines, first = [], 1
    for size, resolution, z in ((0.6, 4, 0), (0.08, 5, 0.25)):
        _, part = built(
            (Sheet(size=(size,) * 2, resolution=resolution, pos=(z / 4, z / 3, z)), PBD.Cloth())
        )
        lines += [f"v {x} {y} {z}" for x, y, z in np.asarray(part.get_particles_pos())]
        lines += [f"f {a} {b} {c}" for a, b, c in part.surface_triangles + first]
        first += part.n_particles
    scene, cloth = built((Mesh(file=write("\n".join(lines), "net.obj")), PBD.Cloth()))
    cloth.fix_particles(range(25))
    assert path_of(scene, cloth, 100)[:, 25:, 2].min() > 0.05


def test_cloth_falls_at_its_terminal_speed_and_slides_by_coulombs_law():
    material = PBD.Cloth(
        rho=0.3, air_resistance=1.2, friction=0.2, static_friction=0.5, self_collision=False
    )
    scene, _, cloth = built((Plane(),), (Sheet(resolution=3), material))
    cloth.set_position((0, 0, 10))
    run(scene, 100)
    assert cloth.get_vel()[2] == pytest.approx(-np.sqrt(0.3 * 9.81 / 1.2), rel=0.005)
    for slope, start, expected in ((0.45, 0, 0), (0.55, 0, 3.5), (0.3, 0.5, 1.5)):
        scene.reset()
        scene.model = scene.model.replace(gravity=(6 * slope, 8 * slope, -10))
        cloth.set_velocity((0.6 * start, 0.8 * start, 0))
        run(scene, 100)
        np.testing.assert_allclose(cloth.get_vel(), np.multiply((0.6, 0.8, 0), expected), atol=0.02)


def test_a_released_particle_keeps_the_speed_of_its_target():
    scene, rope = built((Line(resolution=2), PBD.Rope(self_collision=False)), sim=WEIGHTLESS)
    with pytest.raises(js.SceneError, match="Call fix_particles first"):
        rope.set_particles_target((0, 0, 0), 0)
    rope.fix_particles(target_poss=rope.get_particles_pos() + np.float32([0, 0.02, 0]))
    assert np.array_equal(path_of(scene, rope, 1)[0], rope.get_particles_target())
    rope.release_particles()
    np.testing.assert_allclose(path_of(scene, rope, 4)[-1, :, 1], 0.1, rtol=1e-4)
    rope.fix_particles([rope.find_closest_particle((0.6, 0, 0))])
    rope.set_particles_pos([(0.5, 0.11, 0)], [1])
    assert rope.get_particles_pinned().tolist() == [False, True, False]
    np.testing.assert_allclose(path_of(scene, rope, 1)[0, 1], (0.5, 0.11, 0))


def test_a_squashed_solid_keeps_its_volume():
    cube = Box(size=(0.1,) * 3, pos=(0, 0, 0.2), resolution=3)
    scene, _, jelly = built((Plane(),), (cube, PBD.Elastic(stretch_compliance=0.01)))
    path, tets = path_of(scene, jelly, 40), jelly.desc.body.tets.array
    volumes = np.linalg.det(path[:, tets[:, 1:]] - path[:, tets[:, :1]]).sum(axis=1) / 6
    assert np.abs(volumes / 1e-3 - 1).max() < 0.02 and np.ptp(path[..., 2], axis=1).min() < 0.085
    assert jelly.get_mass() == pytest.approx(1.0, rel=1e-5)


@pytest.mark.validate
@pytest.mark.parametrize(
    "material", [PBD.Liquid(), long(PBD.Particle(friction=0.8))], ids=["liquid", "grains"]
)
def test_liquid_levels_and_grains_pile(material):
    options = walls(0.2, 0.05, 1, particle_size=0.01)
    scene, body = built((filling(0.08, 0.05, 0.1, above=0.01), material), pbd=options)
    body.set_particles_vel(np.random.default_rng(0).normal(0, 0.05, (400, 3)))
    path = path_of(scene, body, 150)
    assert path.min() > 0 and (path < (0.2, 0.05, 1)).all()
    depth, middle = 2 * path[-40:, :, 2].mean(), path[-40:, :, 0].mean()
    if isinstance(material, PBD.Liquid):
        assert depth == pytest.approx(0.04, rel=0.05) and middle == pytest.approx(0.1, rel=0.1)
    else:
        assert depth > 0.045 and middle < 0.07


@pytest.mark.validate
def test_everything_keeps_its_momentum(precision):
    scene, *bodies = built(
        (Box(size=(0.06,) * 3), PBD.Liquid(viscosity=1)),
        (Box(size=(0.04,) * 3, pos=(0.06, 0.01, 0)), PBD.Particle(rho=2500)),
        (Sheet(resolution=5, contype=0, conaffinity=0), PBD.Cloth(air_resistance=0)),
        (Line(contype=0, conaffinity=0), PBD.Rope()),
        (Box(size=(0.1,) * 3, resolution=2, contype=0, conaffinity=0), PBD.Elastic()),
        sim=WEIGHTLESS,
    )
    for body in bodies:
        body.set_particles_vel(np.random.default_rng(0).normal(0, 0.5, (body.n_particles, 3)))
    bodies[0].set_velocity((1, 0, 0))
    before = np.array([body.get_mass() * body.get_vel() for body in bodies])
    run(scene, 20)
    change = np.array([body.get_mass() * body.get_vel() for body in bodies]) - before
    error = np.abs([change[0] + change[1], *change[2:]]).max()
    assert error < {"float32": 1e-5, "float64": 1e-13}[precision] and change[1, 0] > 0.02
