"""From joints to links: poses for any joint positions, and Jacobians."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import indices
from ..solvers.rigid import queries
from .entity import Entity, Part, find
from .query import Given, Query, bound


def link_row(entity: Any, query: Query, link: Any) -> int:
    """The solver's row for a link, given by its name in `entity`, or by its handle.

    A handle may be of an entity that is attached to this one.
    """
    if isinstance(link, str):
        link = find(entity.links, link, "link", f"entity {entity.name!r}")
    if not isinstance(link, Part) or link.kind != "links":
        raise SceneError(f"link must be a link's handle or name, but got {link!r}.")
    row, own = link._row(link._access(None, query.state, None)), np.asarray(query.span("links"))
    above = getattr(query.model, query.solver).topology.ancestors
    if link.entity.desc.solver != query.solver or not above[row, own].any():
        raise SceneError(
            f"Link {link.name!r} belongs to entity {link.entity.name!r}, which {entity.name!r} "
            "does not carry. Ask that entity."
        )
    return row


class ForwardKinematics(Entity):
    """Both calls need the model. Their values may have more leading axes than the state."""

    def forward_kinematics(
        self,
        qpos: Any,
        qs_idx_local: Any = None,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> tuple[Array, Array]:
        """(links, 3) and (links, 4): the poses that `set_qpos` would give. Nothing is changed."""
        query = Query(self, envs_idx, state, model)
        qs, links = query.span("qs"), query.span("links")
        if qs_idx_local is None:
            which, value = None, query.given_qpos(qpos, "qpos")
        else:
            own = indices(qs_idx_local, len(qs), "qs_idx_local")
            which, value = Given(jnp.asarray(own), 1), query.given(qpos, own.shape, "qpos")
        pos, quat = query.answer(bound(queries.link_poses_at, qs, links), value, which)
        if links_idx_local is None:
            return pos, quat
        chosen = indices(links_idx_local, len(links), "links_idx_local")
        return pos[..., chosen, :], quat[..., chosen, :]

    def get_jacobian(
        self,
        link: Any,
        local_point: Any = None,
        envs_idx: Any = None,
        *,
        qpos: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(6, dofs): from `qvel` to the velocity of a point, then the link's spin, in world axes.

        Args:
            link: A handle or a name.
            local_point: In the link's frame. By default, its origin.
            envs_idx: The environments to ask about.
            qpos: In place of the state's.
            state: The state to read, in place of the scene's.
            model: The model that goes with it.
        """
        query = Query(self, envs_idx, state, model)
        rows = (link_row(self, query, link), query.span("qs"), query.span("dofs"))
        point = query.given((0, 0, 0) if local_point is None else local_point, (3,), "local_point")
        pose = None if qpos is None else query.given_qpos(qpos, "qpos")
        return query.answer(bound(queries.jacobian, *rows), point, pose)
