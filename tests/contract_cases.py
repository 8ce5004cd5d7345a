"""The scenes that `test_contract.py` runs. A solver joins with one line in `CASES`."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp

import jaxsim as js

from .helpers import MODELS


class Case(NamedTuple):
    populate: Callable  # (scene) -> the entity to drive; it should start in contact
    drive: Callable  # (entity, model, state, x) -> state, for a scalar x of order 1


def _hopper(scene):
    return scene.add_entity(js.morphs.MJCF(file=MODELS / "hopper.xml"))


def _hip(robot, model, state, x):
    return robot.control_actuators(jnp.reshape(x, (1,)), state=state)


CASES = {
    "rigid": Case(_hopper, _hip),
}
