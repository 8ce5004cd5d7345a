"""Planning the motion of a rigid entity among the others."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.layout import Layout
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import count, is_traced
from ..solvers.rigid import planning
from ..solvers.rigid.free_space import Movers
from ..solvers.rigid.planning import Outcome
from .entity import Entity
from .query import Query, bound
from .rigid_kinematics import link_row
from .rigid_search import freedom_of, seed_of, setting, warn_unless


def _geom_label(entity: Any, scene: Layout, row: int) -> str:
    layout = next(e for e in scene.entities if e.solver == "rigid" and row in e.rows("geoms"))
    index = row - layout.rows("geoms").start
    for owner in getattr(entity.scene, "entities", ()):
        if (owner.name, owner.desc.form) == (layout.name, layout.form):
            return f"link {owner.geoms[index].link.name!r} of {owner.name!r}"
    return f"geom {index} of {layout.name!r}"


def _failure(
    entity: Any, layout: Layout, request: planning.Request, valid: np.ndarray, *verdict: np.ndarray
) -> str:
    first = tuple(np.argwhere(~valid)[0].tolist())
    outcome, culprit, amount = (x[first] for x in verdict)
    if outcome == Outcome.GOAL_MOVES_HELD_JOINT:
        joint = entity.joints[request.movers.freedom.topology.dof_joint[culprit]].name
        cause = (
            f"the goal has joint {joint!r} {amount:.3g} away from where it must be, since it is "
            "held or follows another. Change the goal, or name the joint in dofs_idx_local"
        )
    elif outcome == Outcome.GOAL_BEYOND_LIMITS:
        cause = f"the goal is {amount:.3g} beyond a joint's limit. See get_dofs_limit()"
    elif outcome in (Outcome.START_COLLIDES, Outcome.GOAL_COLLIDES):
        a, b = (_geom_label(entity, layout, row) for row in request.movers.geoms[:, culprit])
        end = "start" if outcome == Outcome.START_COLLIDES else "goal"
        cause = (
            f"at the {end}, {a} and {b} overlap by {1e3 * amount:.3g} mm. Choose another {end}, "
            "or pass what is being carried as with_entity"
        )
    elif outcome == Outcome.NO_PATH:
        cause = (
            f"none was found with max_nodes={request.max_nodes}. If there is one, raise that, or "
            "lower margin="
        )
    else:
        cause = f"the one that was found has {culprit} corners. Raise num_waypoints to that"
    which = f" for {np.sum(~valid)} of {valid.size} goals, first at {first}" if valid.ndim else ""
    return f"No path{which}: {cause}. To handle this yourself, pass return_valid_mask=True."


def _load(entity: Any, query: Query, link: Any, load: Any) -> tuple[int, tuple[int, ...]]:
    """The link that holds `load`, and the links that go along with it."""
    if (link is None) != (load is None):
        raise SceneError("To carry something, give both with_entity and ee_link_name.")
    if load is None:
        return -1, ()
    if not isinstance(load, Entity) or load.desc.solver != "rigid" or load.uid == entity.uid:
        raise SceneError(f"with_entity takes another rigid entity's handle, but got {load!r}.")
    assert query.model.rigid is not None, "the entity is in the model"
    topology, rows = (
        query.model.rigid.topology,
        Query(load, None, query.state, query.model).span("links"),
    )
    if not any(row in topology.free_links for row in rows):
        raise SceneError(
            f"Entity {load.name!r} is not free, so it cannot be carried. Leave it out."
        )
    along = topology.ancestors[:, np.asarray(rows)].any(axis=1) & topology.moves.any(axis=1)
    return link_row(entity, query, link), tuple(np.flatnonzero(along).tolist())


class RigidPlanning(Entity):
    def plan_path(
        self,
        qpos_goal: Any,
        qpos_start: Any = None,
        *,
        num_waypoints: int = 300,
        max_nodes: int = 2000,
        margin: float = 0.005,
        smooth_path: bool = True,
        ignore_collision: bool = False,
        dofs_idx_local: Any = None,
        ee_link_name: Any = None,
        with_entity: Any = None,
        seed: Any = None,
        return_valid_mask: bool = False,
        envs_idx: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array | tuple[Array, Array]:
        """(waypoints, ..., qs): a way to a goal on which no rigid shapes meet. Needs the model.

        The straight lines between the waypoints are free too. All else stands as it does in the
        state, and nothing is changed. Values may have more leading axes than the state.

        Args:
            qpos_goal: All the entity's joint positions.
            qpos_start: By default, the state's.
            num_waypoints: How many to return, the two ends included.
            max_nodes: How large the search may grow before it gives up.
            margin: The distance to keep from other things, in metres. Two shapes that are nearer
                at the start or the goal keep that distance instead, less 0.5 mm.
            smooth_path: Whether to shorten the path that is found.
            ignore_collision: Whether to heed the joint limits alone.
            dofs_idx_local: Those that may move. By default all, but the fingers around a load.
            ee_link_name: The link that carries `with_entity`, by name or handle.
            with_entity: A free entity that keeps the pose in that link which it has in the state.
            seed: Of the search. None is 0.
            return_valid_mask: Whether to return as well, for each goal, if a path was found. One
                that was not stays at its start. Otherwise that is an error; under `jit`, a warning.
            envs_idx: The environments to ask about.
            state: The state to read, in place of the scene's.
            model: The model that goes with it.
        """
        query = Query(self, envs_idx, state, model)
        assert query.model.rigid is not None, "the entity is in the model"
        structure, dofs = query.model.rigid.structure, np.asarray(query.span("dofs"), int)
        holder, carried = _load(self, query, ee_link_name, with_entity)
        of_use = np.ones(len(dofs), bool)
        if carried and dofs_idx_local is None:
            links = structure.topology.dof_link[dofs]
            of_use = ~structure.topology.ancestors[links, holder] | (links == holder)
        freedom = freedom_of(self, query, dofs_idx_local, of_use)
        if not freedom.chosen:
            raise SceneError(f"Entity {self.name!r} has no joint that may move, so it has no path.")
        request = planning.Request(
            Movers(structure, freedom, holder, carried, not ignore_collision),
            count(num_waypoints, "num_waypoints", 2),
            count(max_nodes, "max_nodes", 3),
            bool(smooth_path),
        )
        path, verdict = query.answer(
            bound(planning.plan, request),
            query.given_qpos(qpos_goal, "qpos_goal"),
            None if qpos_start is None else query.given_qpos(qpos_start, "qpos_start"),
            setting(query, margin, "margin", "non-negative"),
            seed_of(seed),
        )
        path, valid = jnp.moveaxis(path, -2, 0), verdict.outcome == Outcome.FOUND.value
        if return_valid_mask:
            return path, valid
        failure = functools.partial(_failure, self, query.state.layout, request)
        if is_traced(valid):
            warn_unless(valid, failure, *verdict)
        elif not valid.all():
            raise SceneError(failure(np.asarray(valid), *map(np.asarray, verdict)))
        return path
