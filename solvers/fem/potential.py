"""The function of the new velocities v that a step of backward Euler minimises:

    |v - v_free|^2_M / 2 + elastic energy + viscous dissipation + contact + friction.

Contact is a stiff one-sided quadratic. Friction is `limit * sqrt(|slip|^2 + CREEP^2)`, and its
limit comes from the normal force of the solve before, which keeps the whole a minimisation.
"""

import jax.numpy as jnp
from jax import Array

from ..continuum.planes import PUSH_OUT_SPEED
from ..core.arrays import materialize, stack, where
from ..core.pytree import Struct
from ..core.vector import Mat3, Vec3
from .bodies import Bodies
from .motion import Motion, Setting

CREEP = 1e-4
"""A vertex that friction holds at 70% of its limit slides at this speed, in m/s."""

_CONTACT_MASSES = 100.0  # a contact resists like this many times the mass of the whole entity


class Potential(Struct):
    """Velocities and impulses are arrays of shape (3, vertices)."""

    setting: Setting
    bodies: Bodies
    pos: Vec3
    deformation: Mat3
    free_vel: Array  # where gravity alone would lead
    least_speeds: list[Array]  # along the normal of each plane, to stay out of it
    contact_mass: Array
    friction_limit: Array  # an impulse
    friction_normal: Vec3

    @staticmethod
    def of(s: Setting, motion: Motion) -> "Potential":
        """With no friction yet."""
        pos, mass, bodies = motion.pos, s.elements.mass, Bodies.of(s.structure)
        return Potential(
            setting=s,
            bodies=bodies,
            pos=pos,
            deformation=s.elements.gradient(pos),
            free_vel=stack(where(s.pinned, s.pinned_vel, motion.vel + s.gravity * s.dt)),
            least_speeds=[jnp.minimum(-p.distance(pos) / s.dt, PUSH_OUT_SPEED) for p in s.planes],
            contact_mass=jnp.where(s.pinned, 0.0, _CONTACT_MASSES * bodies.total(mass)),
            friction_limit=jnp.zeros_like(mass),
            friction_normal=Vec3.axis(2, mass),
        )

    def with_friction(self, support: Vec3) -> "Potential":
        """Under these normal forces."""
        s = self.setting
        friction, best = s.friction, jnp.zeros_like(s.friction)
        for plane in s.planes:  # the one that bears most of the load
            share = support.dot(plane.normal)
            friction = jnp.where(share > best, plane.friction_with(s.friction), friction)
            best = jnp.maximum(best, share)
        return self.replace(
            friction_limit=friction * support.norm() * s.dt,
            friction_normal=materialize(support.direction(Vec3.axis(2, best), 1e-12)),
        )

    def internal(self, v: Array) -> Array:
        """The derivative of the elastic and viscous terms."""
        s, start = self.setting, self.deformation
        rate = s.elements.gradient(Vec3(*v))
        viscous = None if s.elements.damping is None else (start + rate * (s.dt / 2), rate)
        stress = s.elements.stress(materialize(start + rate * s.dt), s.fibres, viscous)
        return stack(s.elements.forces(stress) * -s.dt)

    def balanced(self, v: Array, internal: Array) -> Array:
        """`internal` less its net torque. That is rounding alone, but on the scale of E."""
        bodies, mass = self.bodies, self.setting.elements.mass
        arms = bodies.arms(self.pos + Vec3(*v) * self.setting.dt, mass)
        spin = bodies.spin(arms, mass, Vec3(*internal))
        return internal - stack(spin.cross(arms) * jnp.where(bodies.can_turn, mass, 0.0))

    def _pushes(self, v: Array) -> list[tuple[Vec3, Array]]:
        pairs = zip(self.setting.planes, self.least_speeds)
        return [(p.normal, least - Vec3(*v).dot(p.normal)) for p, least in pairs]

    def support(self, v: Array) -> Vec3:
        """The normal impulse of all planes."""
        total = Vec3(*jnp.zeros_like(v))
        for normal, lack in self._pushes(v):
            total += normal * (self.contact_mass * jnp.maximum(lack, 0))
        return total

    def slip(self, v: Array) -> tuple[Vec3, Array]:
        """The direction of friction, no longer than 1, and the softened speed."""
        slip = materialize(Vec3(*v).reject(self.friction_normal))
        speed = jnp.sqrt(slip.dot(slip) + CREEP**2)
        return slip * (1 / speed), speed

    def gradient(self, v: Array, internal: Array) -> Array:
        inertia = Vec3(*(v - self.free_vel)) * self.setting.elements.mass
        external = self.slip(v)[0] * self.friction_limit - self.support(v)
        return jnp.where(self.setting.pinned[None], 0.0, stack(inertia + external) + internal)

    def vertex_blocks(self, v: Array, friction: Vec3) -> Mat3:
        """The Hessian of all but the internal terms, if `friction` is the direction from `slip`."""
        direction, speed = self.slip(v)
        normal = self.friction_normal
        bent = Mat3.outer(normal, normal) + Mat3.outer(friction, direction).symmetric()
        blocks = (bent.shift(-1.0) * (-self.friction_limit / speed)).shift(
            self.setting.elements.mass
        )
        for normal, lack in self._pushes(v):
            blocks += Mat3.outer(normal, normal * jnp.where(lack > 0, self.contact_mass, 0.0))
        return materialize(blocks)
