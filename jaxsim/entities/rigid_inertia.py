"""The mass, centre of mass and inertia of each link of a rigid entity."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import is_traced
from .access import assign, shape_of
from .entity import Entity

_ROUNDING = 1e-5  # of an inertia, as a share of its trace


def _require_physical(inertia: np.ndarray) -> None:
    """A real inertia is tr(S) - S, for a second moment S with no negative eigenvalue."""
    inertia = np.asarray(inertia, float)
    slack = _ROUNDING * np.abs(np.trace(inertia, axis1=-2, axis2=-1))
    if (np.abs(inertia - np.swapaxes(inertia, -1, -2)) > slack[..., None, None]).any():
        raise SceneError("inertia must be symmetric. Give (3, 3) for each link, in its own axes.")
    moments = np.linalg.eigvalsh(inertia)
    if (bad := moments[..., 0] + moments[..., 1] < moments[..., 2] - slack).any():
        listed = ", ".join(f"{moment:g}" for moment in moments[bad][0])
        raise SceneError(
            f"No body has the principal moments of inertia {listed}. None may be negative, or "
            "above the sum of the other two."
        )


class LinkInertias(Entity):
    """A value with a leading axis of environments gives each its own."""

    def get_links_mass(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links,): the mass of each."""
        access = self._access(envs_idx, state, model)
        return access.parameter("links.mass", access.rows("links", links_idx_local))

    def set_links_mass(
        self,
        mass: Any,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set the mass of each link, and scale its inertia with it. A massless link may stay so."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("links", links_idx_local)
        value = access.parameter_value(mass, shape_of(rows), "mass", sign="non-negative")
        old = access.parameter("links.mass", rows)
        if not is_traced((value, old)) and np.any((value == 0) & (np.asarray(old) > 0)):
            raise SceneError("mass must be positive for a link that has some, but got 0.")

        def scaled(mass: Array, inertia: Array, new: Array) -> tuple[Array, Array]:
            index = jnp.asarray(rows, jnp.int32)
            had = mass[index] > 0
            factor = jnp.where(had, new / jnp.where(had, mass[index], 1.0), 1.0)[:, None, None]
            return assign(mass, rows, new), assign(inertia, rows, factor * inertia[index])

        return access.edit(("links.mass", "links.inertia"), scaled, value, 1)

    def get_links_COM(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 3): each centre of mass in its link's frame. `link.get_com` is in the world."""
        access = self._access(envs_idx, state, model)
        return access.parameter("links.com", access.rows("links", links_idx_local))

    def set_links_COM(
        self,
        com: Any,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Move each centre of mass within its link. The inertia about it stays."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("links", links_idx_local)
        value = access.parameter_value(com, (*shape_of(rows), 3), "com", scalar=False)
        return access.set_parameter("links.com", rows, value, 2)

    def get_links_inertia(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 3, 3): about each centre of mass, in the link's axes."""
        access = self._access(envs_idx, state, model)
        return access.parameter("links.inertia", access.rows("links", links_idx_local))

    def set_links_inertia(
        self,
        inertia: Any,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Set each inertia. One that no body can have is refused."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("links", links_idx_local)
        value = access.parameter_value(inertia, (*shape_of(rows), 3, 3), "inertia", scalar=False)
        if not is_traced(value):
            _require_physical(value)
        return access.set_parameter("links.inertia", rows, value, 3)
