"""Entities that start within each other: the warnings, and that they part gently."""

import sys

import numpy as np
import pytest
import trimesh

import jaxsim as js
from jaxsim.build.overlap import without_overlap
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

from .helpers import built, domain, gymnasium_file, long

OPTIONS = {"mpm": domain((-0.25, -0.25, 0), (0.25, 0.25, 0.5), 25)}
JELLY, FLESH = MPM.Elastic(E=2e4), FEM.Elastic(E=2e4)
TANGLED = "deep within each other: '{} and {}'. They will be pushed apart, or may stay tangled"


def cube(x=0.0, y=0.0, z=0.25, side=0.12, **more):
    return Box(size=(side,) * 3, pos=(x, y, z), **more)


def mesh(x=0.0, y=0.0, z=0.25, side=0.12):
    return cube(x, y, z, side, resolution=3), FLESH


def ball(x=0.0, **more):
    return Sphere(radius=0.04, pos=(x, 0.003, 0.252), **more)


def cloth(z=0.26, **more):
    return Sheet(size=(0.3, 0.3), pos=(0.003, 0.002, z), resolution=12, **more), PBD.Cloth()


def scene_with(*members, **options):
    return built(*members, **OPTIONS, **options)


def tangled(*members, **options):
    with pytest.warns(js.JaxsimWarning, match="deep within") as caught:
        scene, *entities = scene_with(*members, **options)
    assert len(caught) == 1
    assert TANGLED.format(*(entity.name for entity in entities[:2])) in str(caught[0].message)
    return scene, *entities


SLOPE = Terrain(height_field=np.outer(range(5), [0.1] * 5), pos=(-0.5, -0.5, 0))
DEEP = {
    "boxes": ((cube(),), (cube(0.06, euler=(10, 20, 30)),)),
    "ball in plane": ((Plane(pos=(0, 0, 0.25)),), (ball(),)),
    "ball in terrain": ((SLOPE,), (ball(0.12),)),
    "rod through plate": (
        (Box(size=(1, 1, 0.005), pos=(0.3, 0, 0.25), euler=(20, 0, 0), fixed=True),),
        (Capsule(radius=0.005, height=1, pos=(0, 0, 0.1), euler=(0, 10, 0)),),
    ),
    "tool in cylinder": (
        (Cylinder(radius=0.1, height=0.1, pos=(0, 0, 0.25)),),
        (Ellipsoid(size=(0.1, 0.05, 0.05), pos=(0.1, 0, 0.25)), Tool()),
    ),
    "rigid in mpm": ((cube(), JELLY), (ball(0.03),)),
    "rigid in fem": (mesh(), (ball(0.03),)),
    "fem in fem": (mesh(), mesh(0.06, 0.01, 0.26)),
    "fem in mpm": ((cube(), JELLY), mesh(0.06, 0.01, 0.26)),
    "mpm in mpm": ((cube(), JELLY), (cube(0.05), JELLY)),
    "cloth through box": ((cube(),), cloth()),
    "cloth through cloth": (cloth(), cloth(euler=(60, 0, 0))),
    "rope through cloth": (cloth(), (Line(start=(0, 0, 0.1), end=(0, 0, 0.4)), PBD.Rope())),
}
SHALLOW = {
    "stack": ((Plane(),), *((cube(z=0.058 + 0.116 * i, euler=(0, 0, 20 * i)),) for i in range(3))),
    "balls on a diagonal": ((ball(),), (Sphere(radius=0.04, pos=(0.046, 0.049, 0.298)),)),
    "ball on terrain": ((SLOPE,), (ball(0.02),)),
    "fixed": (
        (Plane(pos=(0, 0, 0.25)),),
        (cube(fixed=True),),
        (ball(fixed=True),),
        (ball(), Tool()),
    ),
    "masks": ((cube(contype=1, conaffinity=1),), (ball(contype=2, conaffinity=2),)),
    "soft in a row": ((cube(-0.12), JELLY), (cube(), JELLY), mesh(0.115), (cube(0.23),)),
    "cloths on a box": ((cube(),), cloth(0.309), cloth(0.31)),
}
QUICK = ("boxes", "rod through plate", "stack", "fixed")


def cases(table):
    return [name if name in QUICK else long(name) for name in table]


@pytest.mark.parametrize("name", cases(DEEP))
def test_solids_deep_in_each_other_are_named(name):
    tangled(*DEEP[name])


@pytest.mark.parametrize("name", cases(SHALLOW))
def test_what_only_touches_or_cannot_touch_gives_no_warning(name):
    scene_with(*SHALLOW[name])


@pytest.mark.validate
@pytest.mark.parametrize("name", ["hopper", "ant", "humanoid", "half_cheetah"])
def test_a_robot_on_its_floor_gives_no_warning(name):
    built((MJCF(file=gymnasium_file(name)),), (cube(5, 5, 0.06),))


@pytest.mark.validate
def test_the_hollow_of_a_concave_mesh_is_outside_it(write):
    posts = [trimesh.creation.box((0.05, 0.2, 0.2)).apply_translation((x, 0, 0)) for x in (-1, 1)]
    file = write(trimesh.util.concatenate(posts).export(file_type="obj"), "posts.obj")
    gate = Mesh(file=file, pos=(0, 0, 0.25), decompose=True)
    scene_with((gate,), (ball(),))
    tangled((gate,), (ball(1),))


@pytest.mark.parametrize(
    "liquid",
    [SPH.Liquid(), *map(long, (PBD.Liquid(), PBD.Particle(), MPM.Liquid(), MPM.Sand()))],
    ids=lambda material: f"{material.solver}_{material._law}",
)
@pytest.mark.parametrize("solid", [Rigid(), long(FLESH), long(JELLY)], ids=lambda m: m.solver)
def test_liquid_within_a_solid_is_switched_off(liquid, solid):
    block = cube(0.04, side=0.08, **{"resolution": 2} if solid is FLESH else {})
    with pytest.warns(js.JaxsimWarning, match=r"switched off: '\d+ of box_1, within box_0'"):
        _, _, pool = scene_with((block, solid), (cube(), liquid))
    beyond = (np.abs(pool.get_particles_pos() - np.array(block.pos)) - 0.04).max(axis=1)
    on = np.asarray(pool.get_particles_active()) != 0
    assert not on[beyond < -0.004].any() and on[beyond > 0.009].all()


def test_a_full_cup_loses_nothing_until_a_ball_is_put_in_it():
    sides = [(axis, way) for axis in np.eye(3) for way in (-1, 1)][:-1]
    cup = [
        (Box(size=0.16 - 0.14 * axis, pos=(0, 0, 0.25) + 0.07 * way * axis, fixed=True),)
        for axis, way in sides
    ]
    scene, water, *_ = built((cube(), SPH.Liquid()), *cup, n_envs=2)
    places = np.array(water.get_particles_pos())
    places[1, :, 2] += 1
    water.set_particles_pos(places)
    scene.add_entity(ball(), name="ball")
    with pytest.warns(js.JaxsimWarning, match="of box_0, within ball"):
        scene.rebuild()
    outside = np.linalg.norm(places - ball().pos, axis=-1) > 0.04
    np.testing.assert_array_equal(water.get_particles_active(), outside)
    assert outside[1].all() and not outside[0].all()


@pytest.mark.validate
def test_each_variant_displaces_its_own_liquid():
    morphs = [ball(-0.03), ball(0.03).replace(radius=0.03)]
    with pytest.warns(js.JaxsimWarning, match="switched off"):
        _, water, _ = built((cube(), SPH.Liquid()), (morphs,), n_envs=2)
    for morph, pos, on in zip(morphs, water.get_particles_pos(), water.get_particles_active()):
        outside = np.linalg.norm(pos - np.array(morph.pos), axis=-1) > morph.radius
        np.testing.assert_array_equal(on, outside)


def test_a_rebuild_looks_at_new_entities_against_where_the_others_are_now():
    scene, first, _ = tangled(*DEEP["boxes"])
    scene.add_entity(cube(1))
    scene.rebuild()
    first.set_pos((2, 0, 0.25))
    scene.add_entity(cube(2), name="late")
    with pytest.warns(js.JaxsimWarning, match=TANGLED.format("box_0", "late")):
        scene.rebuild()


def test_rigid_primitives_need_no_scipy(monkeypatch):
    scene, *_ = scene_with(*SHALLOW["stack"])
    monkeypatch.setitem(sys.modules, "scipy.spatial", None)
    monkeypatch.setitem(sys.modules, "scipy.spatial.transform", None)
    without_overlap(scene.desc, scene.model, scene.get_state())


def fastest(scene, n_steps=50):
    """Of any particle, vertex or free body."""
    speeds = []
    for _ in range(n_steps):
        scene.step()
        state = scene.get_state()
        parts = [part.vel for part in (state.mpm, state.fem, state.pbd, state.sph) if part]
        parts += [state.rigid.qvel[None, :3]] if state.rigid else []
        speeds += [np.linalg.norm(vel, axis=-1).max() for vel in parts]
    assert state.status == 0
    return max(speeds)


WEIGHTLESS = {"gravity": (0, 0, 0), "dt": 0.005}


@pytest.mark.parametrize(
    "name",
    [
        "rigid in fem",
        *map(long, ("rigid in mpm", "fem in fem", "fem in mpm", "mpm in mpm")),
        long("cloth through box"),
    ],
)
def test_solids_part_gently(name):
    assert fastest(tangled(*DEEP[name], sim=WEIGHTLESS)[0]) < 1


@pytest.mark.validate
def test_a_ball_in_a_pool_makes_no_splash():
    with pytest.warns(js.JaxsimWarning, match="switched off"):
        scene, *_ = built((cube(), SPH.Liquid()), (ball(),), sim=WEIGHTLESS)
    assert fastest(scene) < 1
