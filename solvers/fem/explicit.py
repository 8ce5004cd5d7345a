"""Symplectic Euler, which keeps linear and angular momentum, with exact Coulomb contact."""

import jax.numpy as jnp
from jax import Array

from ..continuum.planes import PUSH_OUT_SPEED, Plane
from ..core import safe
from ..core.arrays import materialize, where
from ..core.vector import Vec3
from .motion import Motion, Setting


def _held(plane: Plane, pos: Vec3, vel: Vec3, friction: Array, dt: Array) -> tuple[Vec3, Array]:
    """The velocity that just keeps a vertex out of the plane, and its change along the normal."""
    least = jnp.minimum(-plane.distance(pos) / dt, PUSH_OUT_SPEED)
    push, slip = jnp.maximum(least - vel.dot(plane.normal), 0), vel.reject(plane.normal)
    push, speed = materialize((push, slip.norm()))
    lost = safe.share_within(plane.friction_with(friction) * push, speed)
    return materialize(vel + plane.normal * push - slip * lost), push


def substep(s: Setting, motion: Motion) -> tuple[Motion, Vec3]:
    """The new motion, and the acceleration that planes gave."""
    elements, pos = s.elements, motion.pos
    f = elements.gradient(pos)
    viscous = None if elements.damping is None else (f, elements.gradient(motion.vel))
    forces = elements.forces(elements.stress(f, s.fibres, viscous))
    vel = free = materialize(motion.vel + (forces * (1 / elements.mass) + s.gravity) * s.dt)
    support = Vec3(*[jnp.zeros_like(pos.x)] * 3)
    for plane in s.planes:
        vel, push = _held(plane, pos, vel, s.friction, s.dt)
        support += plane.normal * jnp.where(s.pinned, 0.0, push * elements.mass / s.dt)
    held, vel = (vel - free) * (1 / s.dt), where(s.pinned, s.pinned_vel, vel)
    return motion.replace(pos=pos + vel * s.dt, vel=vel, support=support), held
