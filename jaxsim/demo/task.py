"""A robot on a floor, and how the optimiser drives it."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np
from jax import Array

from .. import morphs
from ..errors import AssetError
from ..options import SimOptions
from ..scene.scene import Scene
from ..sim.model import Model
from ..sim.state import SimState
from .outline import surface_points

_URDF_DT = 0.005
_REACH = 0.6  # how far a position target may stray from the starting pose, in rad or m


@dataclasses.dataclass(frozen=True)
class Task:
    """Controls are the file's own actuator inputs, or else position targets for its joints."""

    scene: Scene
    robot: Any
    centre: np.ndarray
    half_range: np.ndarray
    servo_dofs: list[int] | None

    def apply(self, model: Model, state: SimState, control: Array) -> Any:
        if self.servo_dofs is None:
            return self.robot.control_actuators(control, state=state)
        return self.robot.control_dofs_position(control, self.servo_dofs, state=state)


def _is_urdf(path: Path) -> bool:
    if path.suffix.lower() == ".urdf":
        return True
    return path.is_file() and re.search(rb"<robot\s", path.read_bytes()) is not None


def _scene(path: Path) -> tuple[Scene, Any]:
    urdf = _is_urdf(path)
    scene = Scene(SimOptions(dt=_URDF_DT if urdf else None))
    robot = scene.add_entity((morphs.URDF if urdf else morphs.MJCF)(file=str(path)))
    has_floor = any(geom.type.is_ground for geom in robot.geoms)
    if not has_floor:
        scene.add_entity(morphs.Plane())
    scene.build()
    if not has_floor and (solids := [geom for geom in robot.geoms if geom.desc.collides]):
        lowest = min(
            surface_points(geom, scene.model, scene.get_state())[:, 2].min() for geom in solids
        )
        if urdf or lowest < 0:
            robot.set_pos(robot.get_pos() - np.array([0, 0, lowest - 0.005]))
    return scene, robot


def load(path: Path) -> Task:
    """Build one environment. A file with no floor gets one, and is stood on it."""
    scene, robot = _scene(path)
    if robot.n_actuators:
        lower, upper = map(np.asarray, robot.get_actuators_ctrl_range())
        lower, upper = (
            np.where(np.isfinite(lower), lower, -1),
            np.where(np.isfinite(upper), upper, 1),
        )
        return Task(scene, robot, (lower + upper) / 2, (upper - lower) / 2, None)
    joints = [joint for joint in robot.joints if joint.n_dofs == 1 and joint.link.parent]
    if not joints:
        raise AssetError(f"{path} has nothing to control. Give it actuators, hinges or slides.")
    dofs = [joint.dofs_idx_local[0] for joint in joints]
    start = np.asarray(robot.get_dofs_position(dofs))
    lower, upper = map(np.asarray, robot.get_dofs_limit(dofs))
    lower, upper = np.maximum(lower, start - _REACH), np.minimum(upper, start + _REACH)
    return Task(scene, robot, (lower + upper) / 2, (upper - lower) / 2, dofs)
