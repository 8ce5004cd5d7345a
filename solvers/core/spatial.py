"""Spatial (6D) algebra, as in Featherstone's Rigid Body Dynamics Algorithms, in world axes."""

from __future__ import annotations

from jax import Array
from jax.typing import ArrayLike

from .pytree import Struct
from .vector import Mat3, Vec3


class Spatial(Struct):
    """A motion (spin, velocity at the origin) or a force (torque about the origin, force)."""

    angular: Vec3
    linear: Vec3

    def __add__(self, b: Spatial) -> Spatial:
        return Spatial(self.angular + b.angular, self.linear + b.linear)

    def __sub__(self, b: Spatial) -> Spatial:
        return Spatial(self.angular - b.angular, self.linear - b.linear)

    def __mul__(self, s: ArrayLike) -> Spatial:
        return Spatial(self.angular * s, self.linear * s)

    def dot(self, b: Spatial) -> Array:
        """The power of a force along a motion."""
        return self.angular.dot(b.angular) + self.linear.dot(b.linear)

    def at(self, point: Vec3) -> Vec3:
        """The velocity of this motion at `point`."""
        return self.linear + self.angular.cross(point)

    def cross_motion(self, b: Spatial) -> Spatial:
        """The rate of change of a motion `b` that this motion carries."""
        return Spatial(
            self.angular.cross(b.angular),
            self.angular.cross(b.linear) + self.linear.cross(b.angular),
        )

    def cross_force(self, b: Spatial) -> Spatial:
        """The rate of change of a force or momentum `b` that this motion carries."""
        return Spatial(
            self.angular.cross(b.angular) + self.linear.cross(b.linear),
            self.angular.cross(b.linear),
        )


class Inertia(Struct):
    """A spatial inertia about the origin, in a form that adds component by component."""

    mass: Array
    moment: Vec3  # mass times centre of mass
    diagonal: Vec3  # xx, yy, zz of the rotational inertia
    products: Vec3  # yz, zx, xy

    @staticmethod
    def of(mass: Array, com: Vec3, rotation: Mat3, local: Mat3) -> Inertia:
        """R I R^T + m (|c|^2 - c c^T), for an inertia `local` about the centre of mass c."""
        rx, ry, rz = rotation.transpose()
        ix, iy, iz = local @ rx, local @ ry, local @ rz
        h = com * mass
        xx, yy, zz = h.scale(com)
        return Inertia(
            mass,
            h,
            Vec3(rx.dot(ix) + yy + zz, ry.dot(iy) + zz + xx, rz.dot(iz) + xx + yy),
            Vec3(ry.dot(iz) - h.y * com.z, rz.dot(ix) - h.z * com.x, rx.dot(iy) - h.x * com.y),
        )

    def __matmul__(self, motion: Spatial) -> Spatial:
        w, p = motion.angular, self.products
        coupling = Vec3(p.z * w.y + p.y * w.z, p.z * w.x + p.x * w.z, p.y * w.x + p.x * w.y)
        return Spatial(
            self.diagonal.scale(w) + coupling + self.moment.cross(motion.linear),
            motion.linear * self.mass + w.cross(self.moment),
        )
