"""Where the particles or vertices of a deformable entity are, and what can be read of it."""

import abc
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core import safe
from .access import Access, assign, shape_of
from .material import HasMaterial


def point_accessors(field: str, meaning: str, shape: tuple[int, ...], dtype: Any = None) -> Any:
    """A getter and a setter of a field of the state that has a row for each point."""

    def get(
        self: "DeformableMotion",
        envs_idx: Any = None,
        *,
        particles_idx_local: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        access = self._access(envs_idx, state, model)
        rows = access.rows(self._POINTS, particles_idx_local)
        values = access.select(getattr(access.part, field), rows)
        return values if dtype is None else values != 0

    def set_(
        self: "DeformableMotion",
        values: Any,
        particles_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        rows = access.rows(self._POINTS, particles_idx_local)
        value = access.value(values, shape_of(rows) + shape, field, scalar=not shape, dtype=dtype)
        value = value.astype(getattr(access.part, field).dtype)
        return access.commit(access.part.replace(**{field: access.assigned(field, rows, value)}))

    get.__doc__, set_.__doc__ = f"For each point, {meaning}.", f"Set, for each point, {meaning}."
    return get, set_


class DeformableMotion(HasMaterial):
    """Its points are particles or vertices, and its cells particles or elements."""

    _POINTS: ClassVar[str]
    _CELLS: ClassVar[str]
    _QUERIES: ClassVar[Any]

    @property
    def n_particles(self) -> int:
        return len(self.desc.body.points)

    get_particles_pos, set_particles_pos = point_accessors("pos", "its place in the world", (3,))
    get_particles_vel, set_particles_vel = point_accessors("vel", "its velocity", (3,))

    @abc.abstractmethod
    def _rest_volumes(self, access: Access) -> Array: ...

    def get_mass(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """In kg. It is a parameter, so it counts particles that are switched off."""
        access = self._access(envs_idx, state, model)
        rho, volumes = access.parameter("rho", access.rows(self._CELLS)), self._rest_volumes(access)
        return jnp.sum(jnp.multiply(*jnp.broadcast_arrays(rho, volumes)), axis=-1)

    def _own(self, access: Access, values: Array) -> Array:
        """The entity's points, in every environment."""
        rows = access.rows(self._POINTS)
        assert isinstance(rows, range), "no index was given"
        return values[(*[slice(None)] * access.state.status.ndim, slice(rows.start, rows.stop))]

    def _masses(self, access: Access) -> Array:
        return self._own(access, access.compute(self._QUERIES.masses))

    def _mean(self, access: Access, field: Array) -> Array:
        """By mass. It is taken about the heaviest point, so that float32 loses little."""
        masses, own = self._masses(access)[..., None], self._own(access, field)
        own = jnp.where(masses > 0, own, 0.0)
        pivot = jnp.take_along_axis(own, jnp.argmax(masses, axis=-2, keepdims=True), axis=-2)
        moment = jnp.sum(masses * (own - pivot), axis=-2)
        return pivot[..., 0, :] + safe.divide(moment, masses.sum(axis=-2))

    def get_particles_mass(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """For each point, in kg."""
        access = self._access(envs_idx, state, model)
        return access.select(self._masses(access))

    def find_closest_particle(
        self,
        pos: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """The index within the entity of the active point that is nearest to `pos`."""
        access = self._access(envs_idx, state, model)
        gaps = self._own(access, access.part.pos) - access.value(pos, (3,), "pos")[..., None, :]
        squares = jnp.sum(gaps**2, axis=-1)
        if hasattr(access.part, "active"):
            squares = jnp.where(self._own(access, access.part.active), squares, jnp.inf)
        return access.select(jnp.argmin(squares, axis=-1))

    def get_com(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The centre of mass."""
        access = self._access(envs_idx, state, model)
        return access.select(self._mean(access, access.part.pos))

    def get_vel(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The velocity of the centre of mass."""
        access = self._access(envs_idx, state, model)
        return access.select(self._mean(access, access.part.vel))

    def get_kinetic_energy(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """Of the points' own velocities, in J."""
        access = self._access(envs_idx, state, model)
        squares = jnp.sum(self._own(access, access.part.vel) ** 2, axis=-1)
        return access.select(jnp.sum(self._masses(access) * squares, axis=-1) / 2)

    def _with_own(self, access: Access, **fields: Array) -> Any:
        rows, axis = access.rows(self._POINTS), access.state.status.ndim
        part = access.part
        changed = {name: assign(getattr(part, name), rows, x, axis) for name, x in fields.items()}
        return access.commit(part.replace(**changed))

    def set_velocity(
        self,
        vel: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Give every point one velocity."""
        access = self._access(envs_idx, state, model)
        return self._with_own(access, vel=access.value(vel, (3,), "vel")[..., None, :])

    def set_position(
        self,
        pos: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Move the whole entity, so that its centre of mass is at `pos`. Pins move with it."""
        access = self._access(envs_idx, state, model)
        shift = access.value(pos, (3,), "pos") - self._mean(access, access.part.pos)
        places = [name for name in ("pos", "target") if hasattr(access.part, name)]
        return self._with_own(
            access,
            **{x: self._own(access, getattr(access.part, x)) + shift[..., None, :] for x in places},
        )
