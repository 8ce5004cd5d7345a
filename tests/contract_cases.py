"""The scenes that the contract suite runs. A solver joins with one line in `CASES`."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim as js

from .helpers import MODELS


class Case(NamedTuple):
    populate: Callable  # (scene) -> the entity to drive; it should start in contact
    drive: Callable  # (entity, model, state, x) -> state, for a scalar x of order 1
    options: js.options.SceneOptions | None = None
    quick: bool = True  # or else only `make validate` runs it
    has_files: bool = True  # in `formats`; other cases hold all of its arrays if not
    prepare: Callable | None = None  # (entity), in the built scene


def _hopper(scene):
    return scene.add_entity(js.morphs.MJCF(file=MODELS / "hopper.xml"))


def _hip(robot, model, state, x):
    return robot.control_actuators(jnp.reshape(x, (1,)), state=state)


def _sensing(scene):
    robot, own = _hopper(scene), js.sensors
    scene.add_sensor(robot, own.IMU(acc_noise=0.1, gyro_random_walk=0.1, history_length=2))
    rays = own.GridPattern(size=(0.1, 0.1))
    scene.add_sensor(robot, own.Lidar(pattern=rays, noise=0.01, delay=0.01, max_range=1))
    return robot


def _heap(scene):
    ground = np.sin(np.arange(25.0)).reshape(5, 5) / 500
    scene.add_entity(
        js.morphs.Terrain(height_field=ground, horizontal_scale=0.2, pos=(-0.4, -0.4, 0))
    )
    scene.add_entity(
        js.morphs.Box(size=(0.2, 0.15, 0.1), pos=(0.01, 0.02, 0.052), euler=(0, 0, 10))
    )
    rubber = js.materials.Rigid(friction=0.6, restitution=0.4, rolling_friction=1e-3)
    return scene.add_entity(js.morphs.Sphere(radius=0.04, pos=(0.02, 0.01, 0.1425)), rubber)


def _shove(body, model, state, x):
    return body.control_dofs_force(np.float32([1, 0.4, -0.3, 0.01, 0, 0]) * x, state=state)


def _pebbles(scene):
    return scene.add_entity(js.morphs.MJCF(file=MODELS / "pebbles.xml"))


def _roll(pebbles, model, state, x):
    return pebbles.control_dofs_force(np.float32([1, 0.4, -0.3, 0.01, 0, 0] * 2) * x, state=state)


def _carried(scene):
    scene.add_entity(js.morphs.MJCF(file=MODELS / "cartpole.xml"), js.materials.Kinematic())
    scene.add_entity(js.morphs.Capsule(radius=0.5, euler=(90, 0, 0)), js.materials.Tool())
    return scene.add_entity(js.morphs.Sphere(radius=0.1, pos=(0.01, 0.02, 0.5998)))


def _lift(ball, model, state, x):
    return ball.scene.entities[1].set_velocity(np.float32([0.01, 0, 0.01]) * x, state=state)


def _on_floor(material, **morph):
    def populate(scene):
        scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.01)))
        box = js.morphs.Box(size=(0.12, 0.1, 0.09), pos=(0.01, 0.02, 0.055), **morph)
        return scene.add_entity(box, material(E=2e4, friction=0.4, muscle_direction=(1, 0, 2)))

    return populate


def _flex(muscle, model, state, x):
    return muscle.set_actuation(0.2 * x, state=state)


def _draped(scene):
    scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.01)))
    sheet = js.morphs.Sheet(
        size=(0.3, 0.2), resolution=4, pos=(0.01, 0.02, 0.0445), euler=(20, 0, 0)
    )
    return scene.add_entity(sheet, js.materials.PBD.Cloth(stretch_compliance=0.01))


def _tug(body, model, state, x):
    target = np.float32([[-0.12, -0.05, 0.04]]) + np.float32([[0.01, 0.003, 0.005]]) * x
    return body.fix_particles([0], target_poss=target, state=state)


def _mixed(scene):
    scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.01)))
    apart = [{"contype": 1 << k, "conaffinity": 1 << k} for k in range(3)]
    rope = js.morphs.Line(start=(0, 0, 0.02), end=(0.2, 0.1, 0.1), resolution=4, **apart[0])
    scene.add_entity(rope, js.materials.PBD.Rope(stretch_compliance=0.01))
    block = js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.061), resolution=1, **apart[1])
    scene.add_entity(block, js.materials.PBD.Elastic(volume_compliance=1e-8))
    grains = js.morphs.Box(size=(0.1, 0.1, 0.05), pos=(0.01, 0, 0.137), **apart[2])
    scene.add_entity(grains, js.materials.PBD.Particle())
    pool = js.morphs.Box(size=(0.15, 0.15, 0.1), pos=(0, 0, 0.061), **apart[2])
    return scene.add_entity(pool, js.materials.PBD.Liquid(viscosity=1, friction=0.1))


def _tank(**material):
    def populate(scene):
        scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.01), euler=(1, 2, 0)))
        scene.add_force_field(js.force_fields.Wind(strength=2, radius=0.07))
        scene.add_emitter(js.materials.SPH.Liquid(rho=900, **material), 12, js.surfaces.Default())
        pool = js.morphs.Box(size=(0.15, 0.15, 0.15), pos=(0.002, 0.001, 0.082))
        return scene.add_entity(pool, js.materials.SPH.Liquid(**material))

    return populate


def _pour(pool, model, state, x):
    nozzle = {"droplet_shape": "square", "droplet_size": 0.05, "model": model, "state": state}
    return pool.scene.emitters[0].emit((0.01, 0, 0.22), (0.1, 0, -1), 1 + x / 2, **nozzle)


def _plume(scene):
    scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.11), euler=(5, 10, 0)))
    smoke = js.materials.SF.Smoke(decay=0.5, jet_vel=(0.3, 0.2, 1))
    return scene.add_entity(js.morphs.Sphere(radius=0.2, pos=(0.03, 0.02, 0.4)), smoke)


def _blow(smoke, model, state, x):
    return smoke.set_jet(vel=np.float32([0.3, 0.2, 1]) + np.float32([2, 1, 0]) * x, state=state)


_BASIN = {"lower_bound": (-0.08, -0.08, 0), "upper_bound": (0.08, 0.08, 1), "particle_size": 0.05}
_WCSPH = js.options.SPHOptions(**_BASIN, boundary="no_slip", max_speed=2, max_neighbors=40)
_DFSPH = _WCSPH.replace(pressure_solver="DFSPH", boundary="free_slip")
_LOOSE = js.options.PBDOptions(particle_size=0.05, substeps=10)
_AIR = js.options.SFOptions(res=6, vorticity=1, upper_bound=(0.5, 0.3, 1))
_TRAY = js.options.MPMOptions(
    lower_bound=(-0.2, -0.2, 0), upper_bound=(0.2, 0.2, 0.3), grid_density=16
)
_FLESH = _on_floor(functools.partial(js.materials.FEM.Muscle, damping=1e-3), resolution=2)
_IMPLICIT = js.options.SceneOptions(fem=js.options.FEMOptions(integrator="implicit"))

CASES = {
    "rigid": Case(_hopper, _hip),
    "coulomb": Case(_heap, _shove, quick=False),
    "hulls": Case(_pebbles, _roll, quick=False, has_files=False),
    "sensors": Case(_sensing, _hip, quick=False),
    "tool": Case(_carried, _lift, quick=False),
    "mpm": Case(_on_floor(js.materials.MPM.Muscle), _flex, js.options.SceneOptions(mpm=_TRAY)),
    "fem": Case(_FLESH, _flex),
    "fem_implicit": Case(_FLESH, _flex, _IMPLICIT, quick=False),
    "pbd": Case(_draped, _tug, js.options.SceneOptions(pbd=js.options.PBDOptions(substeps=10))),
    "pbd_mixed": Case(_mixed, _tug, js.options.SceneOptions(pbd=_LOOSE), quick=False),
    "sph": Case(_tank(mu=2), _pour, js.options.SceneOptions(sph=_WCSPH)),
    "dfsph": Case(_tank(mu=2, gamma=5), _pour, js.options.SceneOptions(sph=_DFSPH), quick=False),
    "smoke": Case(_plume, _blow, js.options.SceneOptions(smoke=_AIR)),
}

_SMALL = {"lower_bound": (-0.1, -0.1, 0), "upper_bound": (0.1, 0.1, 0.5)}
_COUPLED = js.options.SceneOptions(
    mpm=js.options.MPMOptions(**_SMALL, grid_density=12),
    sph=js.options.SPHOptions(**_SMALL, particle_size=0.04, max_speed=2, max_neighbors=40),
    pbd=js.options.PBDOptions(substeps=13),
)
_FIBRED = {"E": 2e4, "friction": 0.4, "muscle_direction": (1, 0, 2)}
_LAYERS = {  # from the lowest to the highest
    "rigid": (js.materials.Rigid(friction=0.4), {}),
    "fem": (js.materials.FEM.Muscle(**_FIBRED, damping=1e-3), {"resolution": 2}),
    "mpm": (js.materials.MPM.Muscle(**_FIBRED), {}),
    "pbd": (js.materials.PBD.Elastic(volume_compliance=1e-8), {"resolution": 2}),
    "sph": (js.materials.SPH.Liquid(mu=2), {}),
}


def _stacked(lower, upper):
    def populate(scene):
        scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.01)))
        bodies = []
        for name, side, pos in ((lower, 0.16, (0, 0, 0.051)), (upper, 0.08, (0.01, 0.006, 0.135))):
            box = js.morphs.Box(
                size=(side, side, 0.08), pos=pos, euler=(0, 0, 4), **_LAYERS[name][1]
            )
            bodies.append(scene.add_entity(box, _LAYERS[name][0]))
        return bodies[0]

    return populate


def _heave(body, model, state, x):
    return body.control_dofs_force(np.float32([12, 3, 10, 0, 0, 0]) * x, state=state)


def _pluck(body, model, state, x):
    target = np.float32([[-0.074, -0.085, 0.015]]) + np.float32([[0.002, 0.001, 0.003]]) * x
    return body.fix_particles([0], target_poss=target, state=state)


def _carrying(scene):
    hook = js.morphs.Box(size=(0.1, 0.04, 0.04), pos=(0, 0, 0.15))
    scene.add_entity(hook, js.materials.Tool())
    sheet = js.morphs.Sheet(size=(0.1, 0.1), resolution=3, pos=(0, 0, 0.07), euler=(70, 0, 0))
    return scene.add_entity(sheet, js.materials.PBD.Cloth(stretch_compliance=0.01))


def _hang(cloth):
    cloth.attach_particles(cloth.scene.entities[0].base_link, [12, 15])


def _sway(cloth, model, state, x):
    return cloth.scene.entities[0].set_velocity(np.float32([0.05, 0.03, 0.01]) * x, state=state)


_DRIVES = {"rigid": _heave, "fem": _flex, "mpm": _flex, "pbd": _pluck}
_FILED = ("rigid_mpm", "fem_pbd", "mpm_sph")
for _a, _b in itertools.combinations(_LAYERS, 2):
    _name = f"{_a}_{_b}"
    CASES[_name] = Case(_stacked(_a, _b), _DRIVES[_a], _COUPLED, False, _name in _FILED)
CASES["attached"] = Case(_carrying, _sway, _COUPLED, quick=False, prepare=_hang)

N = 9  # enough to be spread over two devices, and not evenly


class Subject:
    def __init__(self, case, n_envs=0):
        self.scene = js.Scene(options=case.options)
        self.entity = case.populate(self.scene)
        self.model, self.start = self.scene.build(n_envs=n_envs)
        if case.prepare:
            case.prepare(self.entity)
            self.start = self.scene.get_state()
            self.scene.reset(self.start)
        self.drive = functools.partial(case.drive, self.entity)

    def advance(self, state, inputs, model=None):
        for x in inputs:
            state = js.step(model or self.model, self.drive(self.model, state, x))
        return state

    def varied(self):
        """The batch, after each environment has been driven in its own way."""
        drive = jax.vmap(self.drive, in_axes=(None, 0, 0))
        state = js.take(drive(self.model, self.start, jnp.linspace(-1, 1, N)), np.arange(N))
        return js.step(self.model, js.step(self.model, state))

    def loss(self, model, state, inputs):
        final, _ = js.rollout(model, state, inputs, control=self.drive)
        return jnp.sum(jnp.sin(3 * self.entity.get_com(model=model, state=final)))


def inputs(*shape):
    return jnp.asarray(np.random.default_rng(0).uniform(-0.9, 0.9, shape), float)
