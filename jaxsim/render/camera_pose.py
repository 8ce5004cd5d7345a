"""Where a camera is: its view, the link that it rides on, or the entity that it follows."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..assets.rotations import to_matrix
from ..data import Data
from ..description import CameraDescription, Following, Seat
from ..entities.access import Access
from ..entities.entity import Entity, Part
from ..entities.world import World
from ..errors import SceneError
from ..sim.mapping import refreshed
from ..sim.model import Model
from ..sim.posture import first_link, geom_table, point_rows
from ..sim.state import SimState, check_pair
from ..sim.values import as_array, indices, is_traced, require
from ..solvers.rays.figures import Posture
from . import moments


def plain_array(value: Any, shape: tuple[int, ...], what: str, lead: Any = ()) -> np.ndarray:
    """A user's value, on the host. It may have the axes `lead`, or with None any one axis."""
    array = as_array(value, float, what)
    if is_traced(array):
        raise SceneError(f"{what} cannot be traced here. To move a camera under jit, see render.")
    rows = array.shape[:1] if lead is None else lead
    if array.shape not in (shape, rows + shape):
        other = "" if lead == () else f", or {('n', *shape) if lead is None else lead + shape}"
        raise SceneError(f"{what} must have shape {shape}{other}, but has {array.shape}.")
    require(array, what)
    return np.array(array)


def rigid_transform(value: Any, what: str, lead: Any = ()) -> np.ndarray:
    array = plain_array(value, (4, 4), what, lead)
    turn = array[..., :3, :3]
    square = turn @ turn.swapaxes(-1, -2)
    if not np.allclose(square, np.eye(3), atol=1e-3) or (np.linalg.det(turn) < 0).any():
        raise SceneError(f"{what} must be a rotation and a translation, with no scale or mirror.")
    return array


class CameraPose:
    """The part of `Camera` that places it. Its getters follow the rule in `access.py`."""

    def __init__(self, world: World, desc: CameraDescription) -> None:
        self._world, self.desc = world, desc
        self._target: Any = None  # the smoothed place of what it follows

    def _describe(self, **changes: Any) -> None:
        self.desc = self.desc.replace(**changes)
        self._world.scene._recipe = None

    def _entity(self, name: str) -> Any:
        if name not in self._world.scene.entity_names:
            raise SceneError(
                f"The camera goes with entity {name!r}, which was removed. Call its detach() or "
                "unfollow_entity()."
            )
        return self._world.scene.get_entity(name)

    def _own(self, entity: Any) -> None:
        if entity not in self._world.scene.entities:
            raise SceneError(f"Entity {entity.name!r} is not in the camera's scene.")

    def _require_free(self) -> None:
        if self.desc.seat is not None:
            raise SceneError("The camera is attached to a link. Call detach() first.")

    # Placing it.

    def set_pose(
        self,
        transform: Any = None,
        pos: Any = None,
        lookat: Any = None,
        up: Any = None,
        envs_idx: Any = None,
    ) -> None:
        """Give a 4x4 `transform` from the camera to the world, or any of the other three.

        The camera looks along its -z axis, with y up. In a batch, each may differ by environment.
        """
        self._require_free()
        view, n_envs = np.array(self.desc.view), self._world.n_envs
        if envs_idx is not None and n_envs is None:
            raise SceneError("envs_idx needs a batch. Build with n_envs=, or leave envs_idx out.")
        envs = indices(slice(None) if envs_idx is None else envs_idx, n_envs or 0, "envs_idx")
        lead, rows = (len(envs),) if n_envs else (), [pos, lookat, up]
        if transform is not None:
            if any(row is not None for row in rows):
                raise SceneError("Give transform, or pos, lookat and up, but not both.")
            own = rigid_transform(transform, "transform", lead)[..., :3, :]
            distance = np.linalg.norm(view[..., 1, :] - view[..., 0, :], axis=-1).mean()
            rows = [own[..., 3], own[..., 3] - distance * own[..., 2], own[..., 1]]
        names = ("pos", "lookat", "up")
        given = {
            k: plain_array(x, (3,), names[k], lead) for k, x in enumerate(rows) if x is not None
        }
        by_env = envs_idx is not None or any(row.ndim > 1 for row in given.values())
        if len(given) == 3 and not by_env:
            view = np.zeros((3, 3))
        elif by_env or view.ndim > 2:
            view = np.array(np.broadcast_to(self._view(), (n_envs, 3, 3)))  # type: ignore[arg-type]
        for k, row in given.items():
            view[envs if view.ndim > 2 else ..., k, :] = row
        if (
            not (view[..., 0, :] != view[..., 1, :]).any(-1).all()
            or not view[..., 2, :].any(-1).all()
        ):
            raise SceneError("pos and lookat must be apart, and up must not be zero.")
        following = self.desc.following
        if following is not None and 0 in given:
            following = following.replace(start=self._now_at(self._entity(following.entity)))
        self._describe(view=Data(view), following=following)

    def attach(self, rigid_link: Any, offset_T: Any = None) -> None:
        """Ride on a link. `offset_T` is the 4x4 transform from the camera to the link."""
        if not isinstance(rigid_link, Part) or rigid_link.kind != "links":
            raise SceneError(f"attach takes a link, such as robot.base_link; got {rigid_link!r}.")
        self._own(rigid_link.entity)
        offset = np.eye(4) if offset_T is None else rigid_transform(offset_T, "offset_T")
        seat = Seat(entity=rigid_link.entity.name, link=rigid_link.idx_local, offset=Data(offset))
        self._describe(seat=seat, following=None)

    def detach(self) -> None:
        """Stop riding or following, and stay where it is."""
        held = self.desc.seat or self.desc.following
        stays = held and self._world.is_built and held.entity in self._world.scene.entity_names
        transform = np.asarray(self._transforms(self._world.state, None)[0]) if stays else None
        self._describe(seat=None, following=None)
        self._target = None
        if transform is not None:
            self.set_pose(transform)

    unfollow_entity = detach

    def _now_at(self, entity: Any) -> np.ndarray:
        """In the first environment."""
        if entity.uid not in self._world.uids:
            body = entity.desc.body
            if not hasattr(entity, "base_link"):
                return np.asarray(body.points.array.mean(axis=0), float)
            return np.asarray(body.pos + to_matrix(body.quat) @ entity.base_link.desc.pos)
        posture = moments.postures(self._world.state, geom_table(self._world.model))
        return np.reshape(moments.targets(*self._rows(entity), posture), (-1, 3))[0].astype(float)

    def follow_entity(
        self,
        entity: Any,
        fixed_axis: Any = (None, None, None),
        smoothing: float | None = None,
        fix_orientation: bool = False,
    ) -> None:
        """Move along with an entity's base, or the mean of its particles, and look at it.

        Args:
            entity: Any but smoke.
            fixed_axis: For x, y and z: a coordinate that the camera keeps, or None.
            smoothing: From 0 to 1, the share of its lag that it keeps in each `scene.step()`. A
                call with `state=` has no past, and so no lag.
            fix_orientation: Whether it keeps its direction, and does not turn to the entity.
        """
        self._require_free()
        if not isinstance(entity, Entity) or entity.desc.solver == "smoke":
            raise SceneError(f"follow_entity takes any entity but smoke; got {entity!r}.")
        self._own(entity)
        if not isinstance(fixed_axis, list | tuple) or len(fixed_axis) != 3:
            raise SceneError(
                f"fixed_axis needs a number or None for each axis; got {fixed_axis!r}."
            )
        fixed = [x if x is None else float(plain_array(x, (), "fixed_axis")) for x in fixed_axis]
        if smoothing is not None and not 0 <= plain_array(smoothing, (), "smoothing") < 1:
            raise SceneError(f"smoothing must be at least 0 and below 1, but got {smoothing!r}.")
        following = Following(
            entity=entity.name,
            start=self._now_at(entity),
            fixed_axis=fixed,
            smoothing=smoothing,
            fix_orientation=bool(fix_orientation),
        )
        self._describe(following=following)
        self._target = None

    def _stepped(self, before: SimState, after: SimState, steps: int = 1) -> None:
        """Lag behind what it follows, as if that moved evenly. A reset is followed at once."""
        following = self.desc.following
        if following and following.smoothing and following.entity in after.layout.by_name:
            rows, geoms = self._rows(self._entity(following.entity)), geom_table(self._world.model)
            old, new = (moments.targets(*rows, moments.postures(s, geoms)) for s in (before, after))
            goes_on = self._target is not None and np.array_equal(self._target[0], old)
            share, lag = following.smoothing, old - self._target[1] if goes_on else 0.0
            kept, stride = share**steps, (new - old) / steps
            self._target = new, new - kept * lag - stride * share * (1 - kept) / (1 - share)

    # Reading it.

    def _view(self) -> np.ndarray:
        view = self.desc.view.array
        if view.ndim > 2 and len(view) != self._world.n_envs:
            raise SceneError(
                f"The camera has poses for {len(view)} environments, which this build has not. "
                "Call set_pose with pos, lookat and up."
            )
        return view

    def _rows(self, entity: Any) -> tuple[int | None, range | None]:
        layout = self._world.state.layout
        if hasattr(entity, "base_link"):
            return first_link(layout, entity.name) + entity.base_link.idx_local, None
        return None, point_rows(layout, entity.name)

    def _rig(self, dtype: Any) -> moments.Rig:
        seat, following = self.desc.seat, self.desc.following
        rig = moments.Rig(None, None, False, self._view().astype(dtype), None, None, None)  # type: ignore[arg-type]
        if seat is not None:
            first = first_link(self._world.state.layout, self._entity(seat.entity).name)
            return rig.replace(link=first + seat.link, offset=seat.offset.array.astype(dtype))
        if following is None:
            return rig
        link, points = self._rows(self._entity(following.entity))
        start, fixed = (np.array(x, dtype) for x in (following.start, following.fixed_axis))
        keeps = following.fix_orientation
        return rig.replace(
            link=link, points=points, keeps_orientation=keeps, start=start, fixed=fixed
        )

    def _transforms(
        self, state: SimState, model: Model | None, *, free: bool = False
    ) -> tuple[Array, Posture]:
        """For all environments. With `free`, the caller wants only the postures."""
        world = self._world
        if state.layout != world.state.layout:
            cause = world.state.layout.difference(state.layout)
            raise SceneError(
                f"Beside the camera's scene, the state {cause}. Use one of this build."
            )
        if model is not None:
            check_pair(model, state)
            for name in ("rigid", "kinematic"):
                state = refreshed(model, state, name) if getattr(state, name) else state
        geoms, rig = geom_table(model or world.model), self._rig(state.time.dtype)
        rig = rig.replace(view=rig.view.reshape(-1, 3, 3)[0]) if free else rig
        for what, batch in (("shapes", geoms.shape[:-2]), ("camera's poses", rig.view.shape[:-2])):
            if batch not in ((), state.status.shape[-1:]):
                raise SceneError(
                    f"The {what} differ among {batch[0]} environments, and the state has not "
                    "those. Pass the whole batch, or one environment's model= and transform=."
                )
        posture, target = moments.postures(state, geoms), None
        if rig.start is not None:
            target = moments.targets(rig.link, rig.points, posture)
            if state is world.state and self._target and not is_traced(target):
                target = self._target[1] if np.array_equal(self._target[0], target) else target
        return moments.transforms(rig, posture, target), posture

    def _chosen(self, envs_idx: Any, state: SimState, tree: Any) -> Any:
        """What has the state's leading axes, in the environments that were asked for."""
        own, axis = self.desc.settings.env_idx, state.status.ndim - 1
        if envs_idx is not None and own is not None:
            raise SceneError(f"The camera sees environment {own} alone. Leave out envs_idx.")
        if state.n_envs is None and (envs_idx is not None or (own and not self._world.n_envs)):
            raise SceneError("envs_idx and env_idx need a batch. Build with n_envs=.")
        if self._world.n_envs is None and envs_idx is None:
            return tree
        if state.n_envs is None or (envs_idx is None and own is None):
            return tree
        rows = indices(own if envs_idx is None else envs_idx, state.n_envs, "env_idx")
        return jax.tree.map(lambda x: jnp.take(x, rows if own is None else rows[0], axis), tree)

    def _inputs(self, state: SimState | None, model: Model | None) -> SimState:
        return Access(self._world, "", None, state, model).state

    def get_transform(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """(4, 4) from the camera to the world. The camera looks along its -z axis, with y up."""
        state = self._inputs(state, model)
        return self._chosen(envs_idx, state, self._transforms(state, model)[0])

    def get_pos(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        return self.get_transform(envs_idx, state=state, model=model)[..., :3, 3]

    @property
    def transform(self) -> Array:
        return self.get_transform()

    @property
    def pos(self) -> Array:
        return self.get_pos()

    @property
    def lookat(self) -> Array:
        """A point on its axis, as far off as the `lookat` that it was given."""
        own = self.transform
        return own[..., :3, 3] - self._distance * own[..., :3, 2]

    @property
    def up(self) -> Array:
        return self.transform[..., :3, 1]

    @property
    def _distance(self) -> float:
        view = self.desc.view.array
        return float(np.linalg.norm(view[..., 1, :] - view[..., 0, :], axis=-1).mean())

    @property
    def extrinsics(self) -> np.ndarray:
        """(4, 4) from the world to the camera, in OpenCV's axes: x right, y down, z ahead."""
        return np.linalg.inv(np.asarray(self.transform, float) * (1, -1, -1, 1))
