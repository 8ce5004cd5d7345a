"""The joints that close loops, as welds."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...description import Softness
from ...solvers.rigid.topology import JointType
from . import mujoco_schemas, poses
from .graph import Chain, is_pin, reverse
from .masses import Mass
from .tree import Node, Tree

HARD = Softness(solimp=(0.9999, 0.9999, 0.001, 0.5, 2.0))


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
            stage.repaired(prim, "a loop that starts open is pulled shut in the first steps")
        fields = poses.fields(own[0], "first_") | poses.fields(own[1], "second_")
        fields |= {"name": label, "torque_scale": lever, "softness": softness}
        closures.append(Closure(first, second, fields))
    return closures
