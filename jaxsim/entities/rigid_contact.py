"""Reading the contacts of a rigid entity."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.contacts import rigid_contacts
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.rigid.contact_report import ContactReport
from .access import Access
from .entity import Entity


class ContactChanges(NamedTuple):
    """Each is (..., links of the entity, links of the scene or of `with_entity`), of bool."""

    began: Array
    ended: Array


def _owns(entity: Entity, access: Access, links: Array) -> Array:
    rows = access.state.layout.by_name[entity.name].rows("links")
    return (links >= rows.start) & (links < rows.stop)


def _other(entity: Any, access: Access) -> Entity:
    if not isinstance(entity, RigidContact):
        raise SceneError(f"with_entity takes a rigid entity's handle, but got {entity!r}.")
    entity._access(None, access.state, None)  # raises if it is not in this build
    return entity


class RigidContact(Entity):
    """Forces are those of the step that would follow the state, so reading them costs a step."""

    def _contacts(
        self,
        access: Access,
        with_entity: Any = None,
        exclude_self_contact: bool = False,
        report: ContactReport | None = None,
    ) -> dict[str, Array]:
        assert access.model.rigid is not None, "the entity is in the model"
        report = report or rigid_contacts(access.model, access.state)[0]
        found: ContactReport = jax.tree.map(access.select, report)
        links = jnp.asarray(
            np.append(access.model.rigid.structure.geom_links, np.int32(-1)), jnp.int32
        )
        ours = _owns(self, access, links[found.geoms])
        theirs = ~ours if exclude_self_contact else jnp.ones_like(ours)
        if with_entity is not None:
            theirs &= _owns(_other(with_entity, access), access, links[found.geoms])
        # A report's vectors are for its second geom, so that is side a wherever it can be.
        swap = ours[..., 1] & theirs[..., 0]
        valid = found.active & (swap | (ours[..., 0] & theirs[..., 1]))
        geoms = jnp.where(swap[..., None], found.geoms[..., ::-1], found.geoms)
        a, b = jnp.unstack(jnp.where(valid[..., None], geoms, -1), axis=-1)

        def for_a(vector: Array) -> Array:
            return jnp.where(valid[..., None], jnp.where(swap[..., None], vector, -vector), 0.0)

        return {
            "valid_mask": valid,
            "geom_a": a,
            "geom_b": b,
            "link_a": links[a],
            "link_b": links[b],
            "position": jnp.where(valid[..., None], found.point, 0.0),
            "normal": for_a(found.normal),
            "penetration": jnp.where(valid, found.depth, 0.0),
            "force_a": for_a(found.force),
            "force_b": -for_a(found.force),
            "torque_a": for_a(found.torque),
            "torque_b": -for_a(found.torque),
        }

    def get_contacts(
        self,
        with_entity: Any = None,
        exclude_self_contact: bool = False,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> dict[str, Array]:
        """The entity's contacts with rigid shapes, one for each slot of a buffer. Needs the model.

        Side a is the entity's own. Rows outside `valid_mask` hold 0, and -1 for indices.

        Returns:
            `valid_mask`; `geom_a`, `geom_b`, `link_a` and `link_b`, which count as `link.idx` does;
            and in the world, `position`, `normal` from b to a, `penetration`, `force_a` and
            `force_b`, and `torque_a` and `torque_b` of torsional and rolling friction.
        """
        access = self._access(envs_idx, state, model)
        return self._contacts(access, with_entity, exclude_self_contact)

    def _is_link(self, access: Access, links: Array, entity: Entity | None) -> Array:
        """Whether each of `links` is each link of an entity, or of the scene, along a last axis."""
        rows = range(access.part.links_pos.shape[-2])
        rows = rows if entity is None else access.state.layout.by_name[entity.name].rows("links")
        return links[..., None] == np.asarray(rows, np.int32)[(None,) * links.ndim]

    def get_links_net_contact_force(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The sum of the contact forces on each link, in the world. Needs the model.

        It includes soft material, whether that touches the link or is attached to it.
        """
        access = self._access(envs_idx, state, model)
        report, soft = rigid_contacts(access.model, access.state, with_soft=True)
        found, soft = (
            self._contacts(access, report=report),
            access.select(soft, access.rows("links")),
        )
        a, b = (self._is_link(access, found[f"link_{side}"], self)[..., None] for side in "ab")
        force = found["force_a"][..., None, :]
        return soft[..., :3] + jnp.sum(jnp.where(a, force, 0.0) - jnp.where(b, force, 0.0), axis=-3)

    def _touching(self, access: Access, with_entity: Any) -> Array:
        found = self._contacts(access, with_entity)

        def meets(own: str, other: str) -> Array:
            rows = self._is_link(access, found[own], self)
            columns = self._is_link(access, found[other], with_entity)
            return jnp.any(rows[..., None] & columns[..., None, :], axis=-3)

        return meets("link_a", "link_b") | meets("link_b", "link_a")

    def get_contact_changes(
        self,
        since: SimState,
        with_entity: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> ContactChanges:
        """The pairs of links that touch now and did not in the state `since`, and the reverse."""
        access = self._access(envs_idx, state, model)
        if not isinstance(since, SimState):
            raise SceneError(f"since takes an earlier SimState, not {type(since).__name__}.")
        before = self._touching(self._access(envs_idx, since, access.model), with_entity)
        now = self._touching(access, with_entity)
        return ContactChanges(now & ~before, before & ~now)
