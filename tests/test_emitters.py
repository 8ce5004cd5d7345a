"""Emitters: what leaves a nozzle, and what becomes of it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import jaxsim as js
from jaxsim.materials import FEM, MPM, PBD, SPH

from .helpers import central_difference, long

DX = 0.02
AT = (0.0, 0.0, 0.5)
MATERIALS = pytest.mark.parametrize(
    "material",
    [
        SPH.Liquid(),
        MPM.Liquid(E=1e4),
        long(PBD.Liquid()),
        long(PBD.Particle()),
        long(MPM.Sand(E=1e4)),
    ],
    ids=lambda material: type(material).__qualname__,
)


def source(material=None, count=120, n_envs=0):
    scene = js.Scene(
        js.options.SimOptions(gravity=(0, 0, 0)),
        mpm_options=js.options.MPMOptions(grid_density=0.5 / DX),
    )
    emitter = scene.add_emitter(material or SPH.Liquid(), count)
    scene.build(n_envs=n_envs)
    return scene, emitter, emitter.entity


def emitted(entity):
    on = np.asarray(entity.get_particles_active())
    return np.asarray(entity.get_particles_pos())[on], np.asarray(entity.get_particles_vel())[on]


@MATERIALS
def test_a_stream_is_even_and_the_oldest_are_used_again(material):
    scene, emitter, entity = source(material)
    assert scene.emitters == [emitter] and not entity.get_particles_active().any()
    for step in range(1, 61):
        emitter.emit(AT, (3, 0, 0), 0.7, "square", 3 * DX)
        scene.step()
        assert len(emitted(entity)[0]) == min(120, 9 * np.ceil(0.35 * step - 1e-6))
    pos, vel = emitted(entity)
    np.testing.assert_allclose(vel, np.broadcast_to((0.7, 0, 0), vel.shape), atol=0.03)
    assert pdist(pos).min() > 0.9 * DX and pos[:, 0].max() == pytest.approx(14 * DX, abs=DX / 2)


@pytest.mark.parametrize(
    ("shape", "size", "length", "count", "extent"),
    [
        ("circle", 0.1, None, 21, (4, 4, 0)),
        ("rectangle", (0.1, 0.04), None, 10, (4, 1, 0)),
        ("square", 0.04, 0.06, 12, (1, 1, 2)),
        ("sphere", 0.08, None, 32, (3, 3, 3)),
    ],
)
def test_shapes(shape, size, length, count, extent):
    for theta, order in ((0, [0, 1, 2]), (np.pi / 2, [1, 0, 2])):
        _, emitter, entity = source()
        emitter.emit(AT, (0, 0, -1), 1, shape, size, droplet_length=length, theta=theta)
        pos = emitted(entity)[0]
        assert len(pos) == count and pos[:, 2].max() <= 0.5 + 1e-6
        np.testing.assert_allclose(np.ptp(pos, axis=0)[order] / DX, extent, atol=1e-4)


def test_omni_goes_every_way():
    _, emitter, entity = source(count=300)
    emitter.emit_omni(AT, 3, 0.05)
    pos, vel = emitted(entity)
    out = np.linalg.norm(pos - AT, axis=1, keepdims=True)
    np.testing.assert_allclose(vel, 3 * (pos - AT) / out, atol=1e-4)
    assert np.unique(out.round(4)) == pytest.approx([0.06, 0.08]) and pdist(pos).min() > 0.9 * DX
    assert np.abs(vel.mean(axis=0)).max() < 0.02


def test_a_reused_mpm_particle_forgets_its_past():
    scene, emitter, entity = source(MPM.Snow(), 4)
    past = {"F": np.full((4, 3, 3), 2.0), "plastic": np.ones(4), "pinned": np.ones(4)}
    scene.restore_state(js.with_values(scene.get_state(), past, entity=entity.name))
    emitter.emit(AT, droplet_size=2 * DX)
    now = entity.get_state()
    assert np.allclose(now.F, np.eye(3)) and not now.plastic.any() and not now.pinned.any()


def test_each_environment_emits_its_own_and_resets_alone():
    scene, emitter, entity = source(n_envs=3)
    emitter.emit(AT, speed=[0, 1, 5], droplet_size=DX)
    emitter.emit(AT, speed=3, droplet_size=DX, envs_idx=[0])
    assert entity.get_particles_active().sum(axis=1).tolist() == [2, 1, 3]
    scene.reset(envs_idx=[2])
    assert scene.get_state().sph.emission.cursor.tolist() == [[2], [1], [0]]


@pytest.mark.validate
@MATERIALS
@pytest.mark.parametrize("direction", [(1.0, 0.0, 0.0), (0.0, 0.0, 1.0)])
def test_gradients_by_position_direction_and_speed(material, direction, float64):
    scene, emitter, entity = source(material, 40)
    model = scene.model.replace(gravity=(0, 0, -9.81))

    @jax.jit
    def loss(aim):
        def control(model, state, _):
            return emitter.emit(*aim, "square", 2 * DX, model=model, state=state)

        final, _ = js.rollout(model, scene.get_state(), n_steps=12, control=control)
        return jnp.sum(jnp.sin(9 * entity.get_particles_pos(state=final) + jnp.arange(3)))

    aim = (np.array((0.0, 0.0, 0.06)), np.array(direction), np.array(2.0))
    gradient = jax.grad(loss)(aim)
    for i, slope in enumerate(gradient):
        way = tuple(np.full(x.shape, float(k == i)) for k, x in enumerate(aim))
        assert slope.sum() == pytest.approx(central_difference(loss, aim, way, 1e-7), rel=1e-3)
        assert abs(slope.sum()) > 1e-2


def test_bad_input_changes_nothing():
    scene, emitter, _ = source()
    before = scene.get_state()
    for arguments, message in (
        ({"pos": (0, 0, -1)}, r"emitted at .* outside the domain"),
        ({"pos": (0, np.nan, 1)}, "pos must be finite"),
        ({"direction": (0, 0, 0)}, "direction must not be zero"),
        ({"speed": -1}, "speed must be non-negative"),
        ({"droplet_shape": "cirle"}, "Did you mean 'circle'"),
        ({"droplet_shape": "rectangle"}, "two numbers"),
        ({"droplet_size": 1.0}, "raise max_particles"),
        ({"droplet_shape": "sphere", "droplet_length": 0.1}, "Leave out droplet_length"),
    ):
        with pytest.raises(js.SceneError, match=message):
            emitter.emit(**{"pos": AT, **arguments})
    with pytest.raises(js.SceneError, match="cannot be traced"):
        jax.jit(lambda x: emitter.emit(AT, droplet_size=x, model=scene.model, state=before))(0.1)
    for material in (FEM.Elastic(), PBD.Cloth(), None):
        with pytest.raises(js.SceneError, match="An emitter takes"):
            scene.add_emitter(material)
    with pytest.raises(js.SceneError, match="surface must be"):
        scene.add_emitter(SPH.Liquid(), 10, "blue")
    assert scene.get_state() is before and len(scene.entities) == 1


def test_an_emitter_joins_and_leaves_a_running_scene():
    scene, first, entity = source()
    first.emit(AT, speed=3, droplet_size=DX)
    blue = js.surfaces.Default(color=(0, 0, 1))
    second = scene.add_emitter(SPH.Liquid(), 10, blue)
    scene.rebuild()
    second.emit((1, 0, 1), droplet_size=DX)
    assert scene.get_state().sph.emission.cursor.tolist() == [2, 1] and len(emitted(entity)[0]) == 2
    scene.remove_entity(first)
    scene.rebuild()
    (copy,) = js.Scene.restore(scene.snapshot()).emitters
    assert copy.entity.surface == blue and copy.entity.get_state().emission.cursor.tolist() == [1]


@pytest.mark.parametrize(
    "aim",
    [
        lambda i: (AT, (1, 0, 1), 0.5),
        lambda i: (AT, (1, 0, 0), 0.2 + 0.1 * i),
        lambda i: ((0, 0, 0.5 - 0.005 * i), (0, 0, -1), 0.5),
        lambda i: (AT, (0, 0, -1), 0.1, "sphere"),
    ],
    ids=["slow", "speeding up", "moving", "droplets"],
)
def test_no_particle_is_put_into_another(aim):
    scene, emitter, entity = source()
    scene.model = scene.model.replace(gravity=(0, 0, -9.81))
    for i in range(20):
        emitter.emit(*aim(i))
        scene.step()
    assert len(emitted(entity)[0]) > 20 and np.linalg.norm(emitted(entity)[1], axis=1).max() < 3


def test_a_nozzle_behind_a_plane_is_refused():
    scene, emitter, _ = source(n_envs=2)
    scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.3)))
    scene.rebuild()
    emitter.emit(AT, envs_idx=[0])
    with pytest.raises(js.SceneError, match="behind a plane"):
        emitter.emit([AT, (1, 0, 0.2)])


@pytest.mark.validate
def test_poured_grains_make_a_heap():
    scene = js.Scene()
    scene.add_entity(js.morphs.Plane())
    emitter = scene.add_emitter(PBD.Particle(), 500)
    scene.build()
    for i in range(200):
        emitter.emit((0, 0, 0.3), speed=float(i < 80))
        scene.step()
    width, _, height = np.ptp(emitted(emitter.entity)[0], axis=0)
    assert 2 * DX < height < width / 2
