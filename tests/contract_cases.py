"""The scenes that the contract suite runs. A solver joins with one line in `CASES`."""

import functools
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


def _hopper(scene):
    return scene.add_entity(js.morphs.MJCF(file=MODELS / "hopper.xml"))


def _hip(robot, model, state, x):
    return robot.control_actuators(jnp.reshape(x, (1,)), state=state)


def _on_floor(material, **morph):
    def populate(scene):
        scene.add_entity(js.morphs.Plane(pos=(0, 0, 0.01)))
        box = js.morphs.Box(size=(0.12, 0.1, 0.09), pos=(0.01, 0.02, 0.055), **morph)
        return scene.add_entity(box, material(E=2e4, friction=0.4, muscle_direction=(1, 0, 2)))

    return populate


def _flex(muscle, model, state, x):
    return muscle.set_actuation(0.2 * x, state=state)


_TRAY = js.options.MPMOptions(
    lower_bound=(-0.2, -0.2, 0), upper_bound=(0.2, 0.2, 0.3), grid_density=16
)
_FLESH = _on_floor(functools.partial(js.materials.FEM.Muscle, damping=1e-3), resolution=2)
_IMPLICIT = js.options.SceneOptions(fem=js.options.FEMOptions(integrator="implicit"))

CASES = {
    "rigid": Case(_hopper, _hip),
    "mpm": Case(_on_floor(js.materials.MPM.Muscle), _flex, js.options.SceneOptions(mpm=_TRAY)),
    "fem": Case(_FLESH, _flex),
    "fem_implicit": Case(_FLESH, _flex, _IMPLICIT, quick=False),
}

N = 9  # enough to be spread over two devices, and not evenly


class Subject:
    def __init__(self, case, n_envs=0):
        self.scene = js.Scene(options=case.options)
        self.entity = case.populate(self.scene)
        self.model, self.start = self.scene.build(n_envs=n_envs)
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
