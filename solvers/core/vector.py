"""Vectors, rotations and poses whose components are arrays over many items."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from . import safe
from .arrays import where
from .pytree import Struct


class Vec3(Struct):
    """A vector. Scalars multiply from the right."""

    x: Array
    y: Array
    z: Array

    @staticmethod
    def of(xyz: Array | np.ndarray) -> Vec3:
        """Split the last axis of an array."""
        return Vec3(*jnp.unstack(jnp.asarray(xyz), axis=-1))

    @staticmethod
    def axis(k: int, like: Array) -> Vec3:
        """The k-th unit vector, with the shape and dtype of `like`."""
        return Vec3(*(jnp.full_like(like, i == k) for i in range(3)))

    def array(self) -> Array:
        """Join the components in a last axis."""
        return jnp.stack(jnp.broadcast_arrays(*self), axis=-1)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.x, self.y, self.z))

    def __add__(self, b: Vec3) -> Vec3:
        return Vec3(self.x + b.x, self.y + b.y, self.z + b.z)

    def __sub__(self, b: Vec3) -> Vec3:
        return Vec3(self.x - b.x, self.y - b.y, self.z - b.z)

    def __neg__(self) -> Vec3:
        return Vec3(-self.x, -self.y, -self.z)

    def __mul__(self, s: ArrayLike) -> Vec3:
        return Vec3(self.x * s, self.y * s, self.z * s)

    def scale(self, b: Vec3) -> Vec3:
        """Multiply component by component."""
        return Vec3(self.x * b.x, self.y * b.y, self.z * b.z)

    def dot(self, b: Vec3) -> Array:
        return self.x * b.x + self.y * b.y + self.z * b.z

    def cross(self, b: Vec3) -> Vec3:
        return Vec3(
            self.y * b.z - self.z * b.y, self.z * b.x - self.x * b.z, self.x * b.y - self.y * b.x
        )

    def sum(self) -> Array:
        return self.x + self.y + self.z

    def norm(self) -> Array:
        return safe.sqrt(self.dot(self))

    def reject(self, unit: Vec3) -> Vec3:
        """The part of this vector that is perpendicular to `unit`."""
        return self - unit * self.dot(unit)

    def direction(self, fallback: Vec3, shortest: float) -> Vec3:
        """The unit vector along this one, or along `fallback` where this is below `shortest`."""
        vector = where(self.dot(self) > shortest**2, self, fallback)
        return vector * lax.rsqrt(vector.dot(vector))

    def perpendiculars(self) -> tuple[Vec3, Vec3]:
        """Two unit vectors that make a right-handed frame after this one (Duff et al., 2017)."""
        x, y, z = self
        sign = safe.side(z)
        a = -1 / (sign + z)
        b = x * y * a
        return Vec3(1 + sign * x * x * a, sign * b, -sign * x), Vec3(b, sign + y * y * a, -y)


class Quat(Struct):
    """A unit quaternion w + xyz."""

    w: Array
    xyz: Vec3

    @staticmethod
    def of(wxyz: Array | np.ndarray) -> Quat:
        """Split the last axis of an array."""
        w, *xyz = jnp.unstack(jnp.asarray(wxyz), axis=-1)
        return Quat(w, Vec3(*xyz))

    @staticmethod
    def exp(rotation: Vec3) -> Quat:
        """The rotation by |r| about r. A series takes over near 0, where |r| has no derivative."""
        square = rotation.dot(rotation)
        small = square < safe.eps(square) ** (1 / 3)
        angle = jnp.sqrt(jnp.where(small, 1.0, square))
        w = jnp.where(small, 1 - square / 8 + square**2 / 384, jnp.cos(angle / 2))
        sinc = jnp.where(small, 0.5 - square / 48 + square**2 / 3840, jnp.sin(angle / 2) / angle)
        return Quat(w, rotation * sinc)

    def log(self) -> Vec3:
        """The rotation vector, at most pi long."""
        square = self.xyz.dot(self.xyz)
        small = square < safe.eps(square) ** (1 / 3)
        sine = jnp.sqrt(jnp.where(small, 1.0, square))
        sign = safe.side(self.w)
        series = 1 + square / 6 + 3 * square**2 / 40
        ratio = jnp.where(small, series, jnp.arctan2(sine, sign * self.w) / sine)
        return self.xyz * (2 * sign * ratio)

    def array(self) -> Array:
        """Join the components in a last axis, as wxyz."""
        return jnp.stack(jnp.broadcast_arrays(self.w, *self.xyz), axis=-1)

    def __matmul__(self, b: Quat) -> Quat:
        return Quat(
            self.w * b.w - self.xyz.dot(b.xyz),
            b.xyz * self.w + self.xyz * b.w + self.xyz.cross(b.xyz),
        )

    def inverse(self) -> Quat:
        return Quat(self.w, -self.xyz)

    def normalized(self) -> Quat:
        scale = lax.rsqrt(self.w * self.w + self.xyz.dot(self.xyz))
        return Quat(self.w * scale, self.xyz * scale)

    def rotate(self, v: Vec3) -> Vec3:
        t = self.xyz.cross(v) * 2.0
        return v + t * self.w + self.xyz.cross(t)

    def matrix(self) -> Mat3:
        w, (x, y, z) = self.w, self.xyz
        return Mat3(
            Vec3(1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
            Vec3(2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
            Vec3(2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
        )


class Mat3(Struct):
    """A matrix by its columns. For a rotation they are the turned x, y and z axes."""

    x: Vec3
    y: Vec3
    z: Vec3

    @staticmethod
    def of(matrix: Array) -> Mat3:
        """Split the last two axes of an array."""
        return Mat3(*(Vec3.of(column) for column in jnp.unstack(matrix, axis=-1)))

    @staticmethod
    def outer(a: Vec3, b: Vec3) -> Mat3:
        return Mat3(a * b.x, a * b.y, a * b.z)

    @staticmethod
    def isotropic(s: Array) -> Mat3:
        """s times the identity."""
        zero = jnp.zeros_like(s)
        return Mat3(Vec3(s, zero, zero), Vec3(zero, s, zero), Vec3(zero, zero, s))

    def array(self) -> Array:
        """Join the components in two last axes."""
        return jnp.stack([column.array() for column in self], axis=-1)

    def __iter__(self) -> Iterator[Vec3]:
        return iter((self.x, self.y, self.z))

    def __add__(self, b: Mat3) -> Mat3:
        return Mat3(self.x + b.x, self.y + b.y, self.z + b.z)

    def __sub__(self, b: Mat3) -> Mat3:
        return Mat3(self.x - b.x, self.y - b.y, self.z - b.z)

    def __mul__(self, s: ArrayLike) -> Mat3:
        return Mat3(self.x * s, self.y * s, self.z * s)

    def __matmul__(self, b: Factor) -> Factor:
        if isinstance(b, Mat3):
            return Mat3(self @ b.x, self @ b.y, self @ b.z)
        return self.x * b.x + self.y * b.y + self.z * b.z

    def scale(self, diagonal: Vec3) -> Mat3:
        """Multiply by a diagonal matrix from the right."""
        return Mat3(self.x * diagonal.x, self.y * diagonal.y, self.z * diagonal.z)

    def shift(self, s: ArrayLike) -> Mat3:
        """Add s times the identity."""
        x, y, z = self
        return Mat3(x.replace(x=x.x + s), y.replace(y=y.y + s), z.replace(z=z.z + s))

    def diagonal(self) -> Vec3:
        return Vec3(self.x.x, self.y.y, self.z.z)

    def trace(self) -> Array:
        return self.x.x + self.y.y + self.z.z

    def dot(self, b: Mat3) -> Array:
        """The sum of the products of all entries."""
        return self.x.dot(b.x) + self.y.dot(b.y) + self.z.dot(b.z)

    def determinant(self) -> Array:
        return self.x.dot(self.y.cross(self.z))

    def cofactor(self) -> Mat3:
        """The derivative of the determinant, which is that times the inverse transpose."""
        return Mat3(self.y.cross(self.z), self.z.cross(self.x), self.x.cross(self.y))

    def inverse(self) -> Mat3:
        return self.cofactor().transpose() * (1 / self.determinant())

    def symmetric(self) -> Mat3:
        return (self + self.transpose()) * 0.5

    def deviator(self) -> Mat3:
        return self.shift(-self.trace() / 3)

    def transpose(self) -> Mat3:
        return Mat3(*(Vec3(*row) for row in zip(*self)))


Factor = TypeVar("Factor", Vec3, Mat3)


class Pose(Struct):
    """A rigid transform, from a local frame to its parent."""

    pos: Vec3
    quat: Quat

    @staticmethod
    def of(pos: Array, wxyz: Array) -> Pose:
        return Pose(Vec3.of(pos), Quat.of(wxyz))

    def __matmul__(self, b: Pose) -> Pose:
        return Pose(self.apply(b.pos), self.quat @ b.quat)

    def apply(self, point: Vec3) -> Vec3:
        return self.pos + self.quat.rotate(point)

    def inverse(self) -> Pose:
        back = self.quat.inverse()
        return Pose(-back.rotate(self.pos), back)
