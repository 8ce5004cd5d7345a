"""Options, attachments, failures, and the parts that coupling is made of."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

import jaxsim as js
from jaxsim.materials import FEM, MPM, PBD, SPH, Rigid, Tool
from jaxsim.morphs import MJCF, Box, Plane, Sheet, Sphere
from jaxsim.solvers.core.vector import Vec3
from jaxsim.solvers.coupling import search
from jaxsim.solvers.coupling.clock import Clock
from jaxsim.solvers.geometry.distance import from_shapes
from jaxsim.solvers.geometry.shapes import ShapeType
from jaxsim.solvers.geometry.triangle import nearest_on_triangle

from .helpers import built, central_difference, gymnasium_file, long, run

G = 9.81
JELLY = Box(size=(0.04,) * 3, pos=(0, 0, 0.3), resolution=2), FEM.Elastic(E=5e4, damping=1e-3)
BALL = (Sphere(radius=0.05, pos=(0.2, 0, 0.3)),)


def test_the_search_finds_what_brute_force_does_and_remembers_it():
    rng, n, m = np.random.default_rng(0), 700, 90
    body, watched = (
        np.sort(rng.integers(3, size=n, dtype=np.int32)),
        rng.integers(3, size=m, dtype=np.int32),
    )
    pos, centre, half = (
        rng.normal(size=(n, 3)),
        rng.normal(size=(m, 3)),
        rng.uniform(0, 0.8, (m, 1)),
    )
    pos[0], present = 1e4, rng.random(n) < 0.9

    @jax.jit
    def find(pos, old):
        sites = search.Sorted.of(Vec3.of(pos), body, present, jnp.array([0.1, 0.3, 1.0]))

        def is_near(watch, site):
            gap = pos[site] - jnp.asarray(centre)[watch]
            return jnp.linalg.norm(gap, axis=1) < jnp.asarray(half)[watch, 0]

        box = Vec3.of(centre - half), Vec3.of(centre + half)
        found = search.find(sites, jnp.asarray(watched), box, is_near, 2000)
        return (*found, sites.rank), search.recall(found, old[:2], old[2])

    found, before = (jnp.int32(0), jnp.zeros((2, 2000), jnp.int32), jnp.zeros(n, jnp.int32)), []
    for _ in range(3):
        pos = pos + rng.normal(size=pos.shape) * 0.05
        found, slots = find(jnp.asarray(pos), found)
        pairs = list(map(tuple, np.asarray(found[1].T[: found[0]]).tolist()))
        near = np.linalg.norm(pos - centre[:, None], axis=2) < half
        assert sorted(pairs) == list(
            map(tuple, np.argwhere(near & present & (body == watched[:, None])).tolist())
        )
        assert slots[: len(pairs)].tolist() == [
            before.index(p) if p in before else -1 for p in pairs
        ]
        before = pairs
    assert len(pairs) > 200 and (slots >= 0).sum() > 100


def test_the_nearest_point_of_a_triangle_is_trimeshs():
    corners = np.random.default_rng(0).normal(size=(300, 3, 3))
    found = jax.jit(nearest_on_triangle)(*(Vec3.of(corners[:, k]) for k in range(3)))
    expected = trimesh.triangles.closest_point(corners, np.zeros((300, 3)))
    np.testing.assert_allclose(-found.offset.array(), expected, atol=1e-4)
    assert 10 < found.over.sum() < 290


def test_distances_from_shapes_are_those_from_their_meshes():
    hull = trimesh.creation.icosahedron()
    meshes = {
        ShapeType.SPHERE: ((0.5,) * 3, trimesh.creation.icosphere(4, 0.5)),
        ShapeType.CAPSULE: ((0.3, 0.3, 0.4), trimesh.creation.capsule(0.8, 0.3, (64, 64))),
        ShapeType.CYLINDER: ((0.3, 0.3, 0.4), trimesh.creation.cylinder(0.3, 0.8, 128)),
        ShapeType.BOX: ((0.2, 0.3, 0.4), trimesh.creation.box((0.4, 0.6, 0.8))),
        ShapeType.ELLIPSOID: (
            (0.2, 0.3, 0.4),
            trimesh.creation.icosphere(4).apply_scale((0.2, 0.3, 0.4)),
        ),
        ShapeType.MESH: ((0.2, 0.3, 0.4), hull.copy().apply_scale((0.2, 0.3, 0.4))),
    }
    faces = jnp.asarray((ConvexHull(hull.vertices).equations * (1, 1, 1, -1)).T[None])
    nearest = jax.jit(
        lambda p, size, rows: from_shapes(meshes, Vec3.of(p), Vec3.of(size), rows, faces)
    )
    for kind, (size, mesh) in meshes.items():
        chosen = np.random.default_rng(0).choice(len(mesh.faces), 50, p=mesh.area_faces / mesh.area)
        normals, depths = mesh.face_normals[chosen], np.linspace(-2e-3, 0.01, 50)
        points = mesh.triangles_center[chosen] + normals * depths[:, None]
        distance, normal = nearest(points, np.tile(size, (50, 1)), np.full(50, kind, np.int32))
        np.testing.assert_allclose(distance, depths, atol=1e-3, err_msg=kind.name)
        assert np.sum(normal.array() * normals, axis=1).min() > 0.995


@pytest.mark.parametrize(("ticks", "substeps"), [(7, 3), (7, 6), (10, 1), (4, 4)])
def test_a_slow_solver_takes_its_own_substeps_and_all_of_the_impulse(ticks, substeps):
    clock, forces = Clock(ticks, substeps, jnp.float32(0.01)), jnp.arange(1.0, ticks + 1)

    def tick(carry, x):
        taken = lambda done, load: done + jnp.array([1, load * clock.substep])  # noqa: E731
        return clock.advance(x[0], taken, *carry, x[1]), None

    start = jnp.zeros(2), clock.blank(jnp.float32(0))
    (done, _), _ = jax.lax.scan(tick, start, (jnp.arange(ticks), forces))
    assert done == pytest.approx(np.array([substeps, 0.01 * forces.mean()]), rel=1e-5)


def test_a_pair_that_is_absent_or_off_costs_nothing():
    water = Box(size=(0.04,) * 3, pos=(0, 0.2, 0.3)), SPH.Liquid()
    assert built((Plane(),), JELLY)[0].model.coupling is None
    off = {"rigid_fem": False, "rigid_sph": False}
    model = built((Plane(),), BALL, JELLY, water, coupler=off | {"fem_sph": False})[0].model
    assert (
        model.coupling is None
        and dict(model.substeps)["rigid"] == 1
        and not dict(model.planes)["fem"]
    )
    model = built((Plane(),), BALL, JELLY, water, coupler=off)[0].model
    assert model.coupling.geoms is model.coupling.balls is None and model.coupling.triangles
    assert not model.coupling.structure.meets_rigid and dict(model.substeps)["rigid"] == 1


def test_counts_that_are_asked_for_are_kept():
    scene, *_ = built(BALL, JELLY, rigid={"substeps": 7}, fem={"substeps": 90})
    assert dict(scene.model.substeps) == {"rigid": 7, "fem": 90}


def test_runge_kutta_is_refused_with_the_option_to_set():
    members = (MJCF(file=gymnasium_file("hopper"), pos=(1, 0, 0)),), JELLY
    with pytest.raises(js.SceneError, match=r'RigidOptions\(integrator="implicitfast"\)'):
        built(*members)
    assert built(*members, rigid={"integrator": "implicitfast"})[0].model.coupling


def test_a_thing_that_could_slip_through_a_mesh_is_named():
    with pytest.warns(js.JaxsimWarning, match="'sphere_0' has a part only 0.01 m across"):
        built(
            (Sphere(radius=0.005, pos=(0, 0, 1)),), (Sheet(size=(1, 1), resolution=4), PBD.Cloth())
        )


def test_bad_attachments_are_refused():
    _, floor, jelly = built((Plane(),), JELLY)
    with pytest.raises(js.SceneError, match=r"CouplerOptions\(attachments=True\)"):
        jelly.attach_particles(floor.base_link)
    _, ball, jelly = built(BALL, JELLY)
    with pytest.raises(js.SceneError, match="takes a link"):
        jelly.attach_particles(ball)
    with pytest.raises(js.SceneError, match="of another scene"):
        jelly.attach_particles(floor.base_link)


def test_attachments_follow_their_links_through_a_rebuild():
    other = (Sphere(radius=0.05, pos=(-0.2, 0, 0.3)),)
    scene, first, second, jelly = built(other, BALL, JELLY, n_envs=2)
    jelly.attach_particles(first.base_link, [0])
    jelly.attach_particles(second.base_link, [1, 2], envs_idx=[1])
    assert jelly.get_particles_link()[:, :4].tolist() == [[0, -1, -1, -1], [0, 1, 1, -1]]
    scene.remove_entity(first)
    scene.rebuild()
    assert jelly.get_particles_link()[:, :4].tolist() == [[-1] * 4, [-1, 0, 0, -1]]
    jelly.detach_particles([1])
    assert jelly.get_particles_link()[1, :4].tolist() == [-1, -1, 0, -1]


HANGING = {
    "cloth": (
        Sheet(size=(0.1, 0.1), resolution=4, pos=(0, 0, 0.27), euler=(90, 0, 0)),
        PBD.Cloth(),
    ),
    "fem": JELLY,
    "mpm": (Box(size=(0.04,) * 3, pos=(0, 0, 0.3)), MPM.Elastic(E=5e4)),
}


def hung(kind, material, **options):
    hook = Box(size=(0.1, 0.02, 0.02), pos=(0, 0, 0.335)), material
    scene, hook, body = built(hook, HANGING[kind], mpm={"grid_density": 50}, **options)
    height = np.asarray(body.get_particles_pos()[:, 2])
    top = np.flatnonzero(height > height.max() - 1e-4)
    body.attach_particles(hook.base_link, top)
    return scene, hook, body, top


@pytest.mark.parametrize("kind", ["cloth", long("fem"), long("mpm")])
def test_an_attached_body_hangs_from_a_link_and_weighs_on_it(kind):
    scene, hook, body, top = hung(kind, Tool())
    start = np.asarray(body.get_particles_pos()[top])
    hook.set_velocity((0, 0, 0.1))
    run(scene, 60)
    np.testing.assert_allclose(
        body.get_particles_pos()[top] - start, [[0, 0, 0.06]] * len(top), atol=5e-4
    )
    forces = [(scene.step(), hook.get_links_net_contact_force()[0, 2])[1] for _ in range(30)]
    assert np.mean(forces) == pytest.approx(-G * float(body.get_mass()), rel=0.02)
    hook.set_pos(hook.get_pos() + np.array([0, 0, 0.2]))
    assert max(np.abs((scene.step(), body.get_vel())[1]).max() for _ in range(40)) < 2.5
    assert body.get_particles_pos()[top[0], 2] - hook.get_pos()[2] == pytest.approx(
        start[0, 2] - 0.335, abs=2e-3
    )
    body.detach_particles()
    before = body.get_vel()[2]
    run(scene, 5)
    assert body.get_vel()[2] - before == pytest.approx(-G * 0.05, rel=0.05)


@pytest.mark.validate
def test_flesh_and_bone_share_momentum_and_its_gradient(float64):
    scene, bone, flesh, _ = hung("fem", Rigid(rho=50), sim={"gravity": (0, 0, 0)})

    def after(vel):
        final, _ = js.rollout(
            scene.model, flesh.set_velocity(vel, state=scene.get_state()), n_steps=10
        )
        at = {"model": scene.model, "state": final}
        momentum = sum(e.get_mass(**at) * e.get_vel(**at) for e in (bone, flesh))
        return jnp.sum(bone.get_pos(**at)), momentum

    vel, both = jnp.array([0.3, 0.1, -0.2]), jax.jit(jax.value_and_grad(after, has_aux=True))
    (_, momentum), gradient = both(vel)
    np.testing.assert_allclose(momentum, flesh.get_mass() * vel, rtol=1e-9)
    slopes = [central_difference(lambda v: both(v)[0][0], vel, way, 1e-6) for way in np.eye(3)]
    np.testing.assert_allclose(gradient, slopes, rtol=1e-5)
    assert min(slopes) > 0.05


@pytest.mark.validate
def test_a_full_list_and_a_pierced_wall_are_reported():
    sand = Box(size=(0.04,) * 3, pos=(0, 0, 0.02)), MPM.Elastic(E=1e6)
    blade = Box(size=(0.1, 0.1, 0.002), pos=(0, 0, 0.05)), Tool()
    for options, error in (({"max_pairs": 3}, "COUPLING_OVERFLOW"), ({}, "PIERCED")):
        scene, tool, _ = built(blade, sand, coupler=options)
        tool.set_velocity((0, 0, -0.5))
        with pytest.raises(js.SimulationError, match=error):
            run(scene, 12)
