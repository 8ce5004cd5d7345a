"""The drag of still air on cloth: a pressure k v^2 against the normal speed v of each face."""

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import materialize, stack
from ..core.vector import Vec3
from .model import PBDModel
from .sweep import corners_of


def drag(model: PBDModel, faces: Array, resistance: Array, pos: Vec3, vel: Vec3, dt: Array) -> Vec3:
    """The change of velocity in a substep. It never does more than stop a face."""
    a, b, c = (Vec3(*x) for x in corners_of(faces, stack(pos)).swapaxes(0, 1))
    area = materialize((b - a).cross(c - a) * 0.5)
    *mean, resistance, rho = corners_of(faces, stack((vel, resistance, model.rho))).mean(axis=1)
    size = area.norm()
    speed = safe.divide(area.dot(Vec3(*mean)), size)
    impulse = stack(area * (-speed * jnp.minimum(dt * resistance * jnp.abs(speed), rho) / 3))
    summed = jnp.zeros_like(stack(pos)).at[:, faces].add(impulse[:, None], mode="promise_in_bounds")
    return Vec3(*summed) * (1 / (model.rho * model.measure))
