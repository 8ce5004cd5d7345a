"""From links to joints: inverse kinematics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array

from ..description import IDENTITY, ZERO
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import count, is_traced
from ..solvers.rigid import inverse_kinematics as ik
from .query import Query, bound
from .rigid_kinematics import ForwardKinematics, link_row
from .rigid_search import freedom_of, seed_of, setting, warn_unless

_ALL = (True, True, True)


def _masks(mask: Any, n_links: int, what: str) -> np.ndarray:
    array = None if is_traced(mask) else np.asarray(mask)
    if array is None or array.shape not in ((3,), (n_links, 3)) or not np.isin(array, (0, 1)).all():
        raise SceneError(f"{what} must be three booleans, or three for each link; got {mask!r}.")
    return np.broadcast_to(array.astype(bool), (n_links, 3))


def _for_each(values: Any, n_links: int, what: str) -> list[Any]:
    if values is None:
        return [None] * n_links
    if not hasattr(values, "__len__") or len(values) != n_links:
        raise SceneError(f"{what} must have an entry, or None, for each of the {n_links} links.")
    return list(values)


def _target(query: Query, pos: Any, quat: Any, point: Any) -> ik.Targets:
    if pos is None and point is not None:
        raise SceneError("local_point has no effect without pos. Give both, or neither.")
    turn = query.given(IDENTITY if quat is None else quat, (4,), "quat")
    if not is_traced(turn) and not turn.array.any(axis=-1).all():
        raise SceneError("quat is all zeros. No rotation is (1, 0, 0, 0).")
    given: Any = (
        query.given(ZERO if pos is None else pos, (3,), "pos"),
        turn,
        query.given(ZERO if point is None else point, (3,), "local_point"),
    )
    return ik.Targets(*given)


def _missed(reached: np.ndarray, error: np.ndarray) -> str:
    way, turn = (np.linalg.norm(x[~reached], axis=-1).max() for x in np.split(error, 2, axis=-1))
    return (
        f"Inverse kinematics missed {np.sum(~reached)} of {reached.size} targets, by up to "
        f"{way:.3g} m and {turn:.3g} rad, and returns the nearest poses it found. If they are in "
        "reach, raise max_samples=. To handle misses yourself, pass return_error=True."
    )


class InverseKinematics(ForwardKinematics):
    """Both calls need the model. Their values may have more leading axes than the state."""

    def inverse_kinematics(
        self,
        link: Any,
        pos: Any = None,
        quat: Any = None,
        local_point: Any = None,
        init_qpos: Any = None,
        *,
        envs_idx: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
        **options: Any,
    ) -> Any:
        """`inverse_kinematics_multilink` for one link, with the same options. Its error is (6,)."""
        given = {"envs_idx": envs_idx, "state": state, "model": model, **options}
        found = self.inverse_kinematics_multilink(
            [link], [pos], [quat], [local_point], init_qpos, **given
        )
        return (found[0], found[1][..., 0, :]) if isinstance(found, tuple) else found

    def inverse_kinematics_multilink(
        self,
        links: Sequence[Any],
        poss: Any = None,
        quats: Any = None,
        local_points: Any = None,
        init_qpos: Any = None,
        *,
        respect_joint_limit: bool = True,
        max_samples: int = 50,
        max_solver_iters: int = 20,
        damping: float = 0.01,
        pos_tol: float = 5e-4,
        rot_tol: float = 5e-3,
        pos_mask: Any = _ALL,
        rot_mask: Any = _ALL,
        max_step_size: float = 0.5,
        seed: Any = None,
        dofs_idx_local: Any = None,
        return_error: bool = False,
        envs_idx: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array | tuple[Array, Array]:
        """The entity's `qpos` that brings links to their targets, or as near as was found.

        Nothing is changed, and collisions are not looked at. Coupled joints follow their leaders.

        Args:
            links: Handles or names.
            poss: For each link, a position in the world, or None.
            quats: For each link, an orientation in the world as wxyz, or None.
            local_points: For each link, the point in its frame to put at the position, or None.
            init_qpos: The first guess, and where the other joints stay. By default, the state's.
            respect_joint_limit: Whether to keep within the limits.
            max_samples: How many guesses to try at most. All but the first are random.
            max_solver_iters: How many steps to take from each.
            damping: The least damping of a step.
            pos_tol: The distance within which a position is met, in metres.
            rot_tol: The same for an orientation, in radians.
            pos_mask: Which of the world's x, y and z count, for all links or for each.
            rot_mask: Which of the link's axes must align with the target's. With one, the link
                may spin about it. Two imply the third.
            max_step_size: The most that a joint moves in a step.
            seed: Of the random guesses. None is 0.
            dofs_idx_local: Those that may move. By default all, a free base too.
            return_error: Whether to return (links, 6) as well: the way and the rotation vector
                from each link to its target, in the world. Otherwise a miss gives a warning.
            envs_idx: The environments to ask about.
            state: The state to read, in place of the scene's.
            model: The model that goes with it.
        """
        query = Query(self, envs_idx, state, model)
        if not isinstance(links, list | tuple) or not links:
            raise SceneError(f"links must be a list of handles or names, but got {links!r}.")
        rows, n = tuple(link_row(self, query, link) for link in links), len(links)
        poss, quats = _for_each(poss, n, "poss"), _for_each(quats, n, "quats")
        points = _for_each(local_points, n, "local_points")
        place = _masks(pos_mask, n, "pos_mask") & [[pos is not None] for pos in poss]
        axes = _masks(rot_mask, n, "rot_mask") & [[quat is not None] for quat in quats]
        wanted = np.hstack([place, axes | (axes.sum(axis=1, keepdims=True) == 2)])
        if not wanted.any(axis=1).all():
            raise SceneError("A link has no target. Give it pos or quat, and a mask that keeps it.")

        moves = getattr(query.model, query.solver).topology.moves[np.ix_(rows, query.span("dofs"))]
        freedom = freedom_of(self, query, dofs_idx_local, moves.any(axis=0), respect_joint_limit)
        if not freedom.chosen:
            raise SceneError(
                f"No joint of entity {self.name!r} that may move has any effect on these links. "
                "Name other links, or other dofs_idx_local."
            )
        task = ik.Task(
            freedom,
            rows,
            tuple(map(tuple, wanted.tolist())),
            count(max_samples, "max_samples", 1),
            count(max_solver_iters, "max_solver_iters", 1),
        )
        settings: Any = (
            setting(query, pos_tol, "pos_tol", "positive"),
            setting(query, rot_tol, "rot_tol", "positive"),
            setting(query, damping, "damping", "non-negative"),
            setting(query, max_step_size, "max_step_size", "positive"),
        )
        qpos, error, reached = query.answer(
            bound(ik.solve, task),
            [_target(query, *target) for target in zip(poss, quats, points)],
            None if init_qpos is None else query.given_qpos(init_qpos, "init_qpos"),
            ik.Settings(*settings),
            seed_of(seed),
        )
        if return_error:
            return qpos, error
        warn_unless(reached, _missed, error)
        return qpos
