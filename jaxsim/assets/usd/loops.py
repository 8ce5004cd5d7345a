"""The joints that close loops as welds, and distance joints as tendons."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...description import Site, Softness, Strand, Tendon
from ...solvers.rigid.topology import JointType
from . import mujoco_schemas, poses
from .graph import Chain, is_pin, reverse
from .joints import Connection
from .masses import Mass
from .tree import Node, Tree

HARD = Softness(solimp=(0.9999, 0.9999, 0.001, 0.5, 2.0))
# A whirling rod stretches by v^2 / length times the square of this time, or of two steps if longer.
_TAUT = HARD.replace(solref=(0.002, 1.0))
_STARTS_OPEN = "a loop that starts open is pulled shut in the first steps"


class Closure(NamedTuple):
    first: Node
    second: Node
    fields: dict[str, Any]  # the rest of a `Weld`


def _breadth(mass: Mass) -> float:
    """About half the length of a body, which is the lever that weighs angles against lengths."""
    return (
        math.sqrt(np.trace(mass.inertia) / mass.mass) if mass.mass and mass.inertia.any() else 0.1
    )


def close(tree: Tree, chain: Chain, *, needed: bool) -> list[Closure]:
    """A fixed joint is a weld, a bare ball is a point, and a bare hinge is two points.

    Any other joint, and one whose coordinate is `needed`, moves a twin of its second body, which is
    welded to that body. Each has half of the mass, so together they move as the body would.
    """

    def weight(k: int) -> float:
        node = tree.node(chain[0].bodies[k])
        return node.mass.mass if node and tree.moves.get(node.prim) else -1.0

    if weight(1) <= 0 and weight(0) > weight(1):
        chain = reverse(chain)
    stage, prim, frames = tree.stage, chain[0].prim, chain[0].frames
    first, second = (tree.node(body) for body in chain[0].bodies)
    assert first and second
    name, reach = tree.joint_names[prim], _breadth(second.mass)
    lever = stage.amount(prim, "mjc:torqueScale") * stage.metre or reach
    if needed or not is_pin(chain):
        first = tree.new_node(f"{name}_twin")
        first.prim = second.prim
        first.mass = second.mass = second.mass.times(0.5)
        tree.hang(chain, first)
        frames, pins = (np.eye(4), np.eye(4)), {name: second.mass.com}
    elif not chain[0].axes:
        pins = {name: np.zeros(3)}
    elif (joint := chain[0].axes[0].joint).type == JointType.BALL:
        pins, lever = {name: np.zeros(3)}, 0.0
    else:
        pins, lever = {f"{name}_{k}": (2 * k - 1) * reach * np.array(joint.axis) for k in (0, 1)}, 0

    closures, softness = [], mujoco_schemas.softness(stage, prim, default=HARD)
    for label, point in pins.items():
        own = [frame @ poses.pose(point) for frame in frames]
        here, there = first.pose @ own[0], second.pose @ own[1]
        if not poses.agree(here, there if lever else poses.pose(there[:3, 3], here[:3, :3])):
            stage.repaired(prim, _STARTS_OPEN)
        fields = poses.fields(own[0], "first_") | poses.fields(own[1], "second_")
        fields |= {"name": label, "torque_scale": lever, "softness": softness}
        closures.append(Closure(first, second, fields))
    return closures


def tethers(tree: Tree, joints: list[Connection], index: dict[Any, int]) -> dict[str, list[Any]]:
    """Each distance joint is a straight tendon between two sites, with limits on its length."""
    found: dict[str, list[Any]] = {"sites": [], "strands": [], "tendons": []}
    for t, own in enumerate(joints):
        name, points = tree.joint_names[own.prim], []
        for k, (body, frame) in enumerate(zip(own.bodies, own.frames)):
            node = tree.node(body)
            assert node and own.span
            found["sites"].append(Site(name=f"{name}_{k}", link=index[node], pos=frame[:3, 3]))
            points.append((node.pose @ frame)[:3, 3])
        found["strands"].append(Strand(tendon=t, first=2 * t, second=2 * t + 1))
        found["tendons"].append(Tendon(name=name, limit=own.span, limit_softness=_TAUT))
        length = math.dist(*points)
        if abs(length - np.clip(length, *found["tendons"][-1].limit)) > poses.NEAR:
            tree.stage.repaired(own.prim, _STARTS_OPEN)
    return found
