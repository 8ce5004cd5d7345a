"""What a PhysicsScene asks of the scene's options."""

from typing import Any

import numpy as np

from . import mujoco_schemas
from .stage import Prim, Stage, schemas

_EARTH = 9.81
_MUJOCO_STEP = 0.002
_SWITCHES = ("newton:gravityEnabled", "mjc:flag:gravity")


def _gravity(stage: Stage, scene: Prim) -> dict[str, Any]:
    """With no direction it is down, and with a negative magnitude it is the Earth's."""
    direction = stage.numbers(scene, "physics:gravityDirection", (0, 0, 0))
    magnitude = stage.number(scene, "physics:gravityMagnitude", -1, finite=False)
    if magnitude == np.inf:
        raise stage.error(scene, "physics:gravityMagnitude is infinite. Give it a finite value.")
    if not all(stage.flag(scene, name, True) for name in _SWITCHES):
        magnitude = 0.0
    if magnitude < 0 and not direction.any():
        return {}
    down = stage.upright[:3, :3] @ direction if direction.any() else np.array([0, 0, -1.0])
    gravity = down / np.linalg.norm(down) * (_EARTH if magnitude < 0 else magnitude * stage.metre)
    # USD holds seven digits. Without the rest, 9.81 here agrees with 9.81 in another file.
    return {"gravity": tuple(float(f"{part:.7g}") + 0.0 for part in gravity)}


def _step(stage: Stage, scene: Prim) -> dict[str, Any]:
    usual = _MUJOCO_STEP * ("MjcSceneAPI" in schemas(scene))
    if dt := stage.amount(scene, "mjc:option:timestep", usual):
        return {"dt": dt}
    name = stage.first(scene, "physxScene:timeStepsPerSecond", "newton:timeStepsPerSecond")
    rate = stage.amount(scene, name)
    return {"dt": 1 / rate} if rate else {}


def read_options(stage: Stage, scenes: list[Prim], bodies: list[Prim]) -> dict[str, dict[str, Any]]:
    """Those of the scene that owns the bodies, which is the first unless they name another."""
    owners = {
        next(iter(stage.targets(body, "physics:simulationOwner", required=False) or scenes), None)
        for body in bodies
    }
    if len(owners) > 1:
        raise stage.error(
            stage.root,
            "its bodies belong to several PhysicsScene prims, and jaxsim has one world. Load the "
            "bodies of one with prim_path=.",
        )
    scene = next(iter(owners or scenes), None)
    if scene is None:
        return {}
    groups = {
        "sim": _gravity(stage, scene) | _step(stage, scene),
        "rigid": mujoco_schemas.rigid_options(stage, scene),
    }
    return {group: values for group, values in groups.items() if values}
