"""Smoke round rigid bodies, against potential flow, conservation and finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh

import jaxsim as js
from jaxsim.materials import SF, Tool
from jaxsim.morphs import MJCF, Box, Capsule, Cylinder, Ellipsoid, Mesh, Plane, Sphere, Terrain

from .helpers import built, central_difference, run

pytestmark = pytest.mark.usefixtures("optimised")

PUFF = Sphere(radius=0.12, pos=(0, 0, 0.2))
STILL = SF.Smoke(buoyancy=0)


def room(*others, smoke=(PUFF, STILL), res=16, dt=0.04, **options):
    return built(smoke, *others, smoke={"res": res}, sim={"dt": dt}, **options)


def tool(morph):
    return morph, Tool()


def slab():
    """One scene, and so one compilation, for several tests. They size the box and place it."""
    return room(tool(Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.6))))


def shaped(box, size, pos, euler=(0, 0, 0)):
    box.geoms[0].set_size(size)
    box.set_pos(pos)
    box.set_quat(js.assets.rotations.from_euler(np.radians(euler)))


@pytest.mark.validate
@pytest.mark.parametrize("res", [24, 64])
def test_a_ball_that_starts_to_move_makes_a_dipole(res, record_property):
    """It drags the cells that it partly fills, so its radius is too large, by under 0.4 cells."""
    radius, speed = 0.16, np.array([0.06, 0, 0.08])
    scene, smoke, ball = room(tool(Sphere(radius=radius, pos=(0, 0, 0.5))), res=res, dt=1e-3)
    ball.set_velocity(speed)
    assert run(scene, 1).status == 0
    vel, arm = np.asarray(smoke.get_velocity()), smoke.cell_centers - (0, 0, 0.5)
    r = np.linalg.norm(arm, axis=-1, keepdims=True)
    exact = radius**3 / (2 * r**3) * (3 * arm * (arm @ speed)[..., None] / r**2 - speed)
    volume = 4 / 3 * np.pi * radius**3
    exact -= volume * speed / 2  # the air that flows back, as the mean of all must be 0
    near = (r[..., 0] > radius + 1.5 / res) & (r[..., 0] < 1.7 * radius)
    found = np.linalg.norm((vel - exact)[near]) / np.linalg.norm(exact[near])
    record_property("error", found)
    assert found < (1 + 0.4 / res / radius) ** 3 - 1
    np.testing.assert_allclose(vel[r[..., 0] < radius - 1.5 / res] - speed, 0, atol=1e-3)
    assert np.abs(smoke.get_divergence()).max() < 1e-4 * 0.1 * res


@pytest.mark.validate
@pytest.mark.parametrize(
    ("height", "euler"), [(0.5, (0, 0, 0)), (0.53, (0, 0, 0)), (0.55, (25, 20, 0))]
)
def test_a_wall_far_thinner_than_a_cell_holds_back_a_jet(height, euler):
    scene, smoke, wall = slab()
    shaped(wall, (3, 3, 0.002), (0, 0, height), euler)
    smoke.set_jet(vel=(0, 0, 1), rate=50)
    assert run(scene, 60).status == 0
    normal = js.assets.rotations.to_matrix(wall.get_quat())[:, 2]
    over = (smoke.cell_centers - (0, 0, height)) @ normal
    density, speed = np.asarray(smoke.get_density()), np.linalg.norm(smoke.get_velocity(), axis=-1)
    assert density[(over < 0) & (over > -0.15)].max() > 0.5
    assert density[over > 0].sum() < 1e-3 * density.sum()
    assert speed[over > 0.06].max() < 0.01 * speed.max()


def test_a_tilted_plate_turns_a_plume_to_its_high_side():
    scene, smoke, plate = slab()
    shaped(plate, (0.5, 0.5, 0.002), (0, 0, 0.55), (0, -30, 0))
    smoke.set_material(buoyancy=0.2)
    amount = float(smoke.get_amount())
    run(scene, 60)
    x, y, z = smoke.get_com()
    assert x > 0.12 and abs(y) < 1e-3 and z > 0.45
    assert smoke.get_amount() == pytest.approx(amount, rel=1e-4)


def test_a_paddle_leaves_even_smoke_even_and_takes_none_in():
    scene, smoke, paddle = slab()
    shaped(paddle, (0.25, 0.3, 0.4), (-0.2, 0, 0.5))
    smoke.set_density(1)
    scene.step()
    amount = float(smoke.get_amount())
    paddle.set_velocity((0.4, 0, 0), (0, 0, 1.57))
    assert run(scene, 25).status == 0
    density = np.asarray(smoke.get_density())
    depth = ((0.15, 0.125, 0.2) - np.abs(smoke.cell_centers - (0.2, 0, 0.5))).min(axis=-1)
    assert density[depth > 0.5 / 16].max() < 1e-6
    assert 0.9 < density[depth < -0.5 / 16].min() < density.max() < 1.1
    assert smoke.get_amount() == pytest.approx(amount, rel=1e-4)


def test_a_rod_comes_in_through_a_wall_and_a_piston_squeezes_the_air():
    """Neither leaves the air its volume, so the plain equations would have no solution."""
    for size in ((0.8, 0.3, 0.3), (0.2, 3, 3)):
        scene, smoke, box = slab()
        shaped(box, size, (-0.2 - size[0] / 2, 0, 0.6))
        box.set_velocity((0.3, 0, 0))
        amount = float(smoke.get_amount())
        assert run(scene, 20).status == 0
        assert np.abs(smoke.get_velocity()).max() < 1.5 * 0.3
        assert smoke.get_amount() == pytest.approx(amount, rel=1e-4)
        if size[1] < 1:
            assert smoke.get_velocity()[2, 8, 9, 0] == pytest.approx(0.3, rel=0.01)


@pytest.mark.validate
def test_a_sealed_crate_carries_its_smoke_along(write):
    walls = "".join(
        '<geom type="box" size="{} {} {}" pos="{} {} {}"/>'.format(*0.25 - 0.249 * axis, *at * axis)
        for axis in np.eye(3)
        for at in (-0.25, 0.25)
    )
    body = f'<body pos="-0.1 0 0.5"><joint type="slide" axis="1 0 0"/>{walls}</body>'
    crate = MJCF(file=write(f"<mujoco><worldbody>{body}</worldbody></mujoco>"))
    scene, smoke, box = room((crate,), smoke=(PUFF.replace(pos=(-0.1, 0, 0.5)), STILL), res=24)
    box.set_dofs_velocity([0.2])
    assert run(scene, 25).status == 0
    np.testing.assert_allclose(smoke.get_com(), (0.1, 0, 0.5), atol=0.5 / 24)  # half a cell
    within = np.asarray(smoke.get_velocity())[12:17, 10:14, 10:14]
    np.testing.assert_allclose(within - (0.2, 0, 0), 0, atol=0.01)


@pytest.mark.validate
def test_an_upturned_bowl_catches_rising_smoke(write, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    angle = np.linspace(0, np.pi / 2, 6)
    arc = np.stack([np.sin(angle), np.cos(angle)], axis=1)
    shell = trimesh.creation.revolve(np.concatenate([0.36 * arc[::-1], 0.35 * arc]), sections=12)
    bowl = Mesh(file=write(shell.export(file_type="stl"), "bowl.stl"), pos=(0, 0, 0.4), fixed=True)
    scene, smoke, _ = room((bowl,), smoke=(PUFF.replace(pos=(0, 0, 0.45)), SF.Smoke()), res=24)
    assert run(scene, 40).status == 0
    density, places = np.asarray(smoke.get_density()), smoke.cell_centers
    over = (np.linalg.norm(places - bowl.pos, axis=-1) > 0.36) & (places[..., 2] > 0.5)
    assert density[over].sum() < 1e-3 * density.sum() and smoke.get_com()[2] > 0.5


@pytest.mark.validate
def test_every_shape_keeps_smoke_out_of_itself_alone(write):
    file = write(trimesh.creation.icosphere(1, 0.12).export(file_type="obj"), "ball.obj")
    morphs = [
        Capsule(radius=0.1, height=0.1, pos=(-0.25, -0.25, 0.7), fixed=True),
        Cylinder(radius=0.1, height=0.2, pos=(0.25, -0.25, 0.7), fixed=True),
        Ellipsoid(size=(0.25, 0.25, 0.004), pos=(-0.25, 0.25, 0.7), fixed=True),
        Mesh(file=file, pos=(0.25, 0.25, 0.7), fixed=True),
    ]
    ground = Terrain(height_field=np.full((6, 6), 0.2), vertical_scale=1, pos=(-0.6, -0.6, 0))
    scene, smoke, *_ = room((ground,), *((morph,) for morph in morphs), res=24)
    smoke.set_density(1)
    assert run(scene, 1).status == 0
    empty, places = np.asarray(smoke.get_density()) < 1e-6, smoke.cell_centers
    gaps = np.array([np.linalg.norm(places - morph.pos, axis=-1) for morph in morphs])
    assert all(empty.flat[gap.argmin()] for gap in gaps) and empty[places[..., 2] < 0.17].all()
    assert not empty[(gaps.min(axis=0) > 0.17) & (places[..., 2] > 0.2)].any()


@pytest.mark.validate
def test_air_goes_round_with_a_jointed_blade_that_dips_in_the_floor(write):
    file = write("""<mujoco><worldbody><body pos="0 0 0.35"><joint axis="0 1 0"/>
        <geom type="box" size="0.3 0.2 0.1"/></body></worldbody></mujoco>""")
    floor = Plane(pos=(0, 0, 0.1), contype=1, conaffinity=1)
    blade = MJCF(file=file, contype=2, conaffinity=2)
    scene, smoke, rotor, _ = room((blade,), (floor,), smoke=(PUFF.replace(pos=(0, 0, 0.8)), STILL))
    rotor.set_dofs_velocity([2.0])
    assert run(scene, 20).status == 0
    exact = np.cross((0, 2, 0), smoke.cell_centers[8, 8, 8] - (0, 0, 0.35))
    np.testing.assert_allclose(smoke.get_velocity()[8, 8, 8], exact, atol=0.01)
    assert np.abs(smoke.get_velocity()).max() < 3


@pytest.mark.validate
def test_each_environment_has_its_own_variant_alone():
    spots = (-0.25, 0, 0.6), (0.25, 0, 0.6)
    morphs = [Sphere(radius=0.12, pos=spots[0]), Box(size=(0.2, 0.2, 0.8), pos=spots[1])]
    scene, smoke, _ = room((morphs,), n_envs=2)
    smoke.set_density(1)
    scene.step()
    density = np.asarray(smoke.get_density())
    np.testing.assert_array_equal(density[:, [4, 12], 8, 9] < 1e-6, np.eye(2))
    assert density[0, 4, 8, 14] > 0.99 and density[1, 12, 8, 14] < 1e-6


@pytest.mark.validate
def test_gradients_by_pose_velocity_and_size_equal_finite_differences(float64, record_property):
    rising = Sphere(radius=0.2, pos=(0.02, 0.01, 0.3)), SF.Smoke(jet_vel=(0.1, 0.2, 0.6))
    box = Box(size=(0.42, 0.33, 0.07), pos=(0.03, -0.02, 0.61), euler=(10, 20, 5))
    scene, smoke, plate = room(tool(box), smoke=rising, res=10)
    model, start = scene.model, run(scene, 3)
    given = {
        "pos": plate.get_pos(),
        "quat": plate.get_quat(),
        "vel": jnp.array([0.1, 0.05, -0.2]),
        "ang": jnp.array([0.3, -0.5, 0.2]),
        "size": jnp.array([0.42, 0.33, 0.07]),
    }

    @jax.jit
    def loss(x):
        own = plate.geoms[0].set_size(x["size"], model=model)
        state = plate.set_pos(x["pos"], model=own, state=start)
        state = plate.set_quat(x["quat"], model=own, state=state)
        state = plate.set_velocity(x["vel"], x["ang"], state=state)
        final = js.rollout(own, state, n_steps=4)[0]
        return smoke.get_com(model=own, state=final).sum() + jnp.mean(final.smoke.vel**2)

    gradient, rng = jax.jit(jax.grad(loss))(given), np.random.default_rng(0)
    for name in given:
        way = {key: rng.normal(size=x.shape) * (key == name) for key, x in given.items()}
        ours, theirs = gradient[name] @ way[name], central_difference(loss, given, way, 1e-6)
        record_property(name, abs(ours / theirs - 1))
        assert ours == pytest.approx(theirs, rel=1e-4), name


def test_nothing_is_promoted_implicitly(precision):
    flat = Ellipsoid(size=(0.2, 0.2, 0.01), pos=(0, 0, 0.6))
    scene = room(tool(flat), res=8)[0]
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        after = jax.eval_shape(js.step, scene.model, scene.get_state())
    assert after.smoke.vel.dtype == precision


def test_the_program_does_not_grow_with_the_geoms():
    def length(n):
        balls = [(Sphere(radius=0.02, pos=(0.05 * i, 0, 0.6), fixed=True),) for i in range(n)]
        scene = room(*balls, res=8)[0]
        return len(str(jax.make_jaxpr(js.step)(scene.model, scene.get_state())).split(" = "))

    assert length(12) == length(3)


def test_masks_and_the_coupler_take_an_obstacle_away():
    ball = Sphere(radius=0.1, pos=(0, 0, 0.6), fixed=True, contype=1, conaffinity=1)
    apart = PUFF.replace(contype=2, conaffinity=2), STILL
    assert room((ball,))[0].model.smoke_obstacles is not None
    assert room((ball,), smoke=apart)[0].model.smoke_obstacles is None
    assert room((ball,), coupler={"rigid_smoke": False})[0].model.smoke_obstacles is None
    with pytest.raises(js.SceneError, match="all smoke shares one air"):
        room((ball,), apart)


def test_a_saved_scene_keeps_its_obstacles(tmp_path):
    scene, _, box = slab()
    box.set_velocity((0.3, 0, 0))
    scene.save_checkpoint(tmp_path / "room.jaxsim")
    loaded = js.Scene.load_checkpoint(tmp_path / "room.jaxsim")
    np.testing.assert_array_equal(run(loaded, 2).smoke.vel, run(scene, 2).smoke.vel)
