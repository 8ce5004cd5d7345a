"""A handle on one shape of a link, and what resizing it does to the link's mass."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..description import Geom
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core.arrays import matmul
from ..solvers.core.vector import Mat3, Quat, Vec3
from ..solvers.geometry.mass import inertia_from_spread, moments, spread_from_inertia
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rigid import queries
from .entity import Part
from .rigid_parameters import set_friction

# For each half-extent, which number of the user's size gives it, and by what factor.
_RADIUS_AND_HEIGHT = ((0, 0, 1), (1.0, 1.0, 0.5))
_FULL_EXTENTS = ((0, 1, 2), (0.5, 0.5, 0.5))
_SIZES = {
    ShapeType.SPHERE: ((0, 0, 0), (1.0, 1.0, 1.0)),
    ShapeType.CAPSULE: _RADIUS_AND_HEIGHT,
    ShapeType.CYLINDER: _RADIUS_AND_HEIGHT,
}


def _root(matrix: Array) -> Mat3:
    """Cholesky's lower factor, written out, as LAPACK must not be given a batch."""
    a, b, c = Mat3.of(matrix)
    x, zero = a * lax.rsqrt(a.x), jnp.zeros_like(a.x)
    b -= x * x.y
    y = Vec3(zero, b.y, b.z) * lax.rsqrt(b.y)
    return Mat3(x, y, Vec3(zero, zero, jnp.sqrt(c.z - x.z**2 - y.z**2)))


def _solid(
    geoms: Sequence[tuple[int, Geom]], size: Array, pos: Array, quat: Array
) -> tuple[Array, Array, Mat3]:
    """The mass and centre of the geoms together, and a square root of their spread."""
    masses, centres, spreads = [], [], []
    for row, geom in geoms:
        volume, centroid, spread = moments(jnp, geom.type, size[row], geom.hull)
        axes = jnp.stack([axis.array() for axis in Quat.of(quat[row]).matrix()], axis=1)
        masses.append(geom.density * volume)
        centres.append(pos[row] + matmul(axes, centroid))
        spreads.append(matmul(matmul(axes, spread), axes.T))
    mass = sum(masses[1:], masses[0])
    centre = sum(m * c for m, c in zip(masses, centres)) / mass
    spread = sum(
        m * (s + jnp.outer(c - centre, c - centre)) for m, c, s in zip(masses, centres, spreads)
    )
    return mass, centre, _root(spread / mass)


class RigidGeom(Part):
    """A shape on a link."""

    kind = "geoms"

    @property
    def type(self) -> ShapeType:
        return ShapeType(self.desc.type)

    @property
    def link(self) -> Any:
        return self.entity.links[self.desc.link]

    def _pose(self, envs_idx: Any, state: SimState | None, model: Model | None) -> Array:
        access = self._access(envs_idx, state, model)
        return access.select(access.compute(queries.geom_poses), self._row(access))

    def get_pos(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The centre, in the world. Needs the model."""
        return self._pose(envs_idx, state, model)[..., :3]

    def get_quat(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The orientation in the world, as wxyz. Needs the model."""
        return self._pose(envs_idx, state, model)[..., 3:]

    def _convention(self) -> tuple[np.ndarray, np.ndarray]:
        if self.type == ShapeType.PLANE:
            raise SceneError(f"Geom {self.name!r} is a plane, which has no size.")
        sources, factors = _SIZES.get(self.type, _FULL_EXTENTS)
        return np.array(sources), np.array(factors)

    def get_size(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """As its morph takes it: (radius,), (radius, height), or three full extents."""
        access = self._access(envs_idx, state, model)
        sources, factors = self._convention()
        half = access.parameter("geoms.size", self._row(access))
        first = np.unique(sources, return_index=True)[1]
        return jnp.stack([half[..., k] / float(factors[k]) for k in first], axis=-1)

    def set_size(
        self,
        size: Any,
        envs_idx: Any = None,
        *,
        keep: str = "density",
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Resize the shape about its centre, keeping its link's "density" or its "mass".

        The link's mass is carried along as its shapes change. That is exact where the inertia came
        from the shapes. An inertia that a file states is stretched as that of the shapes is, and
        so stays physical.
        """
        access = self._access(envs_idx, state, model)
        if keep not in ("density", "mass"):
            raise SceneError(f'keep must be "density" or "mass", but got {keep!r}.')
        sources, factors = self._convention()
        value = access.parameter_value(size, (int(sources.max()) + 1,), "size", sign="positive")
        row, link = self._row(access), access.row("links", self.desc.link)
        solids = [
            (access.row("geoms", geom.idx_local), geom.desc)
            for geom in self.link.geoms
            if geom.desc.density > 0
            and not geom.type.is_ground
            and geom.desc.variant == self.desc.variant
        ]

        def resized(
            old: Array,
            mass: Array,
            com: Array,
            inertia: Array,
            pos: Array,
            quat: Array,
            *rest: Array,
        ) -> tuple[Array, ...]:
            *present, size = rest
            new = old.at[row].set(size[sources] * factors.astype(size.dtype))
            if not solids:
                return (new,)
            felt = jnp.where(present[0][row] > 0, new, old) if present else new
            (m0, c0, root0), (m1, c1, root1) = (_solid(solids, s, pos, quat) for s in (old, felt))
            growth = m1 / m0 if keep == "density" else 1.0
            stretch = (root1 @ root0.inverse()).array()
            spread = matmul(matmul(stretch, spread_from_inertia(jnp, inertia[link])), stretch.T)
            return (
                new,
                mass.at[link].multiply(growth),
                com.at[link].add(c1 - c0),
                inertia.at[link].set(growth * inertia_from_spread(jnp, spread)),
            )

        paths = (
            "geoms.size",
            "links.mass",
            "links.com",
            "links.inertia",
            "geoms.pos",
            "geoms.quat",
        )
        has_variants = bool(self.entity.desc.body.variants)  # the others' masses are left alone
        return access.edit(paths + ("geoms.present",) * has_variants, resized, value, 1)

    def get_friction(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The Coulomb coefficient."""
        access = self._access(envs_idx, state, model)
        return access.parameter("geoms.friction", self._row(access))

    def set_friction(
        self,
        friction: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set the Coulomb coefficient. A contact uses the larger of its two."""
        access = self._access(envs_idx, state, model)
        return set_friction(access, self._row(access), friction)
