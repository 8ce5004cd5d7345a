"""The physical parameters of a rigid entity.

A value with a leading axis of environments gives each its own, at the cost of one compilation.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import indices, is_traced
from .access import Access, Rows, assign, shape_of
from .entity import Entity


def scale_mass(access: Access, links: range, total: Any) -> Any:
    """Give `links` a new total mass, keeping their shares of it and their radii of gyration."""
    own = slice(links.start, links.stop)

    def scaled(mass: Array, inertia: Array, total: Array) -> tuple[Array, Array]:
        old = jnp.sum(mass[own])
        divisor = jnp.where(old > 0, old, 1.0)
        shares = jnp.where(old > 0, mass[own] / divisor, 1 / len(links))
        factor = jnp.where(old > 0, total / divisor, 1.0)
        return assign(mass, links, total * shares), assign(inertia, links, factor * inertia[own])

    value = access.parameter_value(total, (), "mass", sign="positive")
    return access.edit(("links.mass", "links.inertia"), scaled, value, 0)


def set_friction(access: Access, geoms: Rows, friction: Any) -> Any:
    value = access.parameter_value(friction, (), "friction", sign="non-negative")
    assert access.model.rigid is not None, "the geoms are in the model"
    own = access.model.rigid.structure
    pairs = [own.pairs[pair] if pair >= 0 else () for pair, _ in own.listed_pairs]
    listed = np.flatnonzero([np.isin(pair, geoms).any() for pair in pairs])
    if not len(listed):
        return access.set_parameter("geoms.friction", geoms, value, 0)

    def both(of_geoms: Array, of_pairs: Array, new: Array) -> tuple[Array, Array]:
        return assign(of_geoms, geoms, new), jnp.asarray(of_pairs).at[listed, :2].set(new)

    return access.edit(("geoms.friction", "contact_pairs.friction"), both, value, 0)


def _surface_accessors(field: str) -> tuple[Callable[..., Array], Callable[..., Any]]:
    def path(access: Access) -> str:
        assert access.model.rigid is not None, "the entity is in the model"
        if getattr(access.model.rigid.geoms, field) is None:
            law = ', under contact_model="coulomb"' if field == "restitution" else ""
            raise SceneError(
                f"The scene was built with no {field}. Add an entity with Rigid({field}=){law}; "
                "a value of 0 will do."
            )
        return f"geoms.{field}"

    def get(
        self: Entity,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        access = self._access(envs_idx, state, model)
        assert access.model.rigid is not None, "the entity is in the model"
        if getattr(access.model.rigid.geoms, field) is None:
            return 0 * access.parameter("geoms.friction", access.rows("geoms"))
        return access.parameter(path(access), access.rows("geoms"))

    def set_(
        self: Entity,
        value: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        name = path(access)
        condim = {"torsional_friction": 4, "rolling_friction": 6}.get(field, 0)
        if condim and any(g.condim < condim or not g.frictional for g in self.desc.body.geoms):
            raise SceneError(f"Entity {self.name!r} has no {field}. Give it Rigid({field}=).")
        checked = access.parameter_value(value, (), field, sign="non-negative")
        if field == "restitution" and not is_traced(checked) and np.any(checked > 1):
            raise SceneError(f"restitution must be at most 1, but got {np.max(checked):g}.")
        return access.set_parameter(name, access.rows("geoms"), checked, 0)

    words = field.replace("_", " ")
    get.__doc__, set_.__doc__ = f"(geoms,): the {words} of each.", f"Give all geoms one {words}."
    return get, set_


def _dof_accessors(field: str, meaning: str) -> tuple[Callable[..., Array], Callable[..., Any]]:
    def get(
        self: Entity,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        access = self._access(envs_idx, state, model)
        return access.parameter(f"dofs.{field}", access.rows("dofs", dofs_idx_local))

    def set_(
        self: Entity,
        value: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        rows = access.rows("dofs", dofs_idx_local)
        checked = access.parameter_value(value, shape_of(rows), field, sign="non-negative")
        return access.set_parameter(f"dofs.{field}", rows, checked, 1)

    get.__doc__, set_.__doc__ = f"{meaning.capitalize()}.", f"Set {meaning}."
    return get, set_


def _refuse_limits_on_rotations(entity: Entity, dofs_idx_local: Any, ends: list[Any]) -> None:
    """Only hinges, slides, and ball joints that their file limits have a limit that acts."""
    body = entity.desc.body
    if is_traced((ends, dofs_idx_local)):
        return
    joints = [body.joints[j] for j in body.topology.dof_joint]
    chosen = indices(slice(None) if dofs_idx_local is None else dofs_idx_local, len(joints), "dofs")
    for k, dof in enumerate(chosen.tolist()):
        inert = joints[dof].type.n_dofs > 1 and np.isinf(joints[dof].limit[1])
        if inert and any(np.isfinite(end[..., k]).any() for end in ends):
            raise SceneError(
                f"Joint {joints[dof].name!r} cannot be given a limit. Name hinges and slides with "
                "dofs_idx_local; a ball joint's range must be in its file."
            )


def _dof_range_accessors(
    field: str, meaning: str
) -> tuple[Callable[..., tuple[Array, Array]], Callable[..., Any]]:
    def get(
        self: Entity,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> tuple[Array, Array]:
        access = self._access(envs_idx, state, model)
        bounds = access.parameter(f"dofs.{field}", access.rows("dofs", dofs_idx_local))
        return bounds[..., 0], bounds[..., 1]

    def set_(
        self: Entity,
        lower: Any,
        upper: Any,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        rows = access.rows("dofs", dofs_idx_local)
        ends = [
            access.parameter_value(end, shape_of(rows), f"{name} {field}", unbounded=True)
            for name, end in (("lower", lower), ("upper", upper))
        ]
        if not is_traced(ends) and np.any(ends[0] > ends[1]):
            raise SceneError(f"The lower {field} is above the upper one. Swap them.")
        if field == "limit":
            _refuse_limits_on_rotations(self, dofs_idx_local, ends)
        bounds = jnp.stack(jnp.broadcast_arrays(*ends), axis=-1)
        return access.set_parameter(f"dofs.{field}", rows, bounds, 2)

    get.__doc__, set_.__doc__ = f"The lower and upper {meaning}.", f"Set the {meaning}."
    return get, set_


class RigidFriction(Entity):
    """The sliding friction of all geoms."""

    def get_friction(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """(geoms,): the friction of each geom."""
        access = self._access(envs_idx, state, model)
        return access.parameter("geoms.friction", access.rows("geoms"))

    def set_friction(
        self,
        friction: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Give all geoms one friction.

        A contact uses the larger of its two, or none if both geoms have `condim="1"` in a file.
        """
        access = self._access(envs_idx, state, model)
        return set_friction(access, access.rows("geoms"), friction)


class RigidParameters(RigidFriction):
    """Masses, frictions, and the properties of each degree of freedom."""

    def get_mass(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The mass of all links together."""
        access = self._access(envs_idx, state, model)
        return access.parameter("links.mass", access.rows("links")).sum(axis=-1)

    def set_mass(
        self,
        mass: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Scale the masses and inertias of all links to this total."""
        access = self._access(envs_idx, state, model)
        first = access.row("links", 0)
        return scale_mass(access, range(first, first + len(self.desc.body.links)), mass)

    get_restitution, set_restitution = _surface_accessors("restitution")
    get_torsional_friction, set_torsional_friction = _surface_accessors("torsional_friction")
    get_rolling_friction, set_rolling_friction = _surface_accessors("rolling_friction")
    get_dofs_kp, set_dofs_kp = _dof_accessors("kp", "the position gains of the controllers")
    get_dofs_kv, set_dofs_kv = _dof_accessors("kv", "the velocity gains of the controllers")
    get_dofs_armature, set_dofs_armature = _dof_accessors("armature", "the rotor inertias")
    get_dofs_damping, set_dofs_damping = _dof_accessors("damping", "the viscous damping")
    get_dofs_stiffness, set_dofs_stiffness = _dof_accessors("stiffness", "the spring constants")
    get_dofs_frictionloss, set_dofs_frictionloss = _dof_accessors(
        "frictionloss", "the dry friction"
    )
    get_dofs_limit, set_dofs_limit = _dof_range_accessors("limit", "limits of hinges and slides")
    get_dofs_force_range, set_dofs_force_range = _dof_range_accessors(
        "force_range", "bounds on the forces of the controllers"
    )
