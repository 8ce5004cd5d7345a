"""Taking the divergence out of a velocity.

Each face is open by a share w, which is less than 1 near a plane or a solid. The pressure solves
div(w (u - grad p) + (1 - w) u_solid) = 0, by conjugate gradients. Their preconditioner is the exact
inverse for an empty box, whose eigenvectors are cosines, so they take one round there, and few
beside a plane.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..continuum.planes import Planes
from ..core import safe
from ..core.arrays import matmul
from ..core.krylov import conjugate_gradients
from ..core.status import Status, flag
from ..core.vector import Vec3
from .grid import Grid
from .obstacles import Blockage

TOLERANCE = {"float32": 1e-5, "float64": 1e-11}

_ROUNDING = 100  # the divergence that is no failure, in rounding errors of the fastest air


def openness(grid: Grid, planes: Planes, dtype: np.dtype) -> Vec3:
    """It passes smoothly from 0 to 1 across a plane, within one cell."""
    shares = []
    for face in range(3):
        share, places = grid.is_inner(face).astype(dtype), grid.places(dtype, face)
        for plane in planes:
            width = plane.normal.scale(Vec3.of(np.array(grid.spacing, dtype))).norm()
            share *= safe.smoothstep(0.5 + plane.distance(places) / width)
        shares.append(share)
    return lax.optimization_barrier(Vec3(*shares))


def _in_an_empty_box(grid: Grid, rhs: Array) -> Array:
    """The p of mean 0 for which -div grad p = rhs."""
    bases, eigenvalues = [], jnp.zeros_like(rhs)
    for axis, (n, h) in enumerate(zip(grid.shape, grid.spacing)):
        angles = np.pi * np.arange(n) / n
        basis = np.cos(np.outer(np.arange(n) + 0.5, angles))
        bases.append((basis / np.linalg.norm(basis, axis=0)).astype(rhs.dtype))
        own = ((2 * np.sin(angles / 2) / h) ** 2).astype(rhs.dtype)
        eigenvalues += lax.broadcast_in_dim(own, grid.shape, (axis,))

    def transformed(values: Array, matrices: list[np.ndarray]) -> Array:
        for matrix in matrices:  # each takes the first axis, and puts it last
            values = matmul(values.reshape(len(matrix), -1).T, matrix)
        return values.reshape(grid.shape)

    return transformed(safe.divide(transformed(rhs, bases), eigenvalues), [b.T for b in bases])


def project(
    grid: Grid, open_: Vec3, vel: Vec3, tolerance: float | None, solids: Blockage | None = None
) -> tuple[Vec3, Array]:
    """The velocity with no divergence, and the status. `tolerance` is the share to leave."""
    dtype = vel.x.dtype
    tolerance = tolerance or TOLERANCE[dtype.name]

    def through_faces(air: Vec3) -> Vec3:
        return air.scale(open_) if solids is None else air.scale(open_) + solids.flux

    def excess(flow: Vec3) -> Array:
        return grid.divergence(flow) if solids is None else grid.divergence(flow) - solids.swelling

    before = excess(through_faces(vel))
    pressure = lax.custom_linear_solve(
        lambda p: -grid.divergence(grid.gradient(p).scale(open_)),
        -before,
        lambda product, rhs: conjugate_gradients(
            product, lambda x: _in_an_empty_box(grid, x), rhs, tolerance, downhill=True
        ),
        symmetric=True,
    )
    after = through_faces(vel - grid.gradient(pressure))
    before, left, fastest = (
        jnp.max(jnp.abs(x)) for x in (before, excess(after), jnp.stack([*vel]))
    )
    if solids is not None:  # air that is squeezed has a pressure far above what its speed tells
        squeeze = jnp.max(jnp.abs(pressure)) / (max(grid.shape) * min(grid.spacing))
        fastest += jnp.max(jnp.abs(jnp.stack([*solids.flux]))) + squeeze
    rounding = _ROUNDING * safe.eps(left) * max(grid.shape) * fastest / min(grid.spacing)
    return after, flag(Status.NOT_CONVERGED, left > _ROUNDING * tolerance * before + rounding)
