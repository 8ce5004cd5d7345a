"""The links of a forest of bodies, each with the joints that lead to it."""

from dataclasses import dataclass, field

import numpy as np

from ...description import Joint
from ...solvers.rigid.topology import JointType
from . import poses
from .graph import Chain, Forest, islands
from .joints import Axis
from .masses import Mass, ball, together
from .stage import Prim, Stage, names_of


@dataclass(eq=False)
class Node:
    """A link in the making."""

    name: str
    prim: Prim | None = None
    mass: Mass = field(default_factory=Mass)
    offset: np.ndarray = field(default_factory=poses.pose)
    axes: list[Axis] = field(default_factory=list)  # in its own frame
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    pose: np.ndarray = field(default_factory=poses.pose)  # in the world, at the start

    def family(self, *, rigid: bool = False) -> list["Node"]:
        """Itself and those below it, depth first. If `rigid`, only those that are fixed to it."""
        order, pending = [], [self]
        while pending:
            order.append(pending.pop())
            pending += [own for own in order[-1].children[::-1] if not (rigid and own.axes)]
        return order

    @property
    def load(self) -> Mass:
        """All that its joints move, in its own frame."""
        return together([n.mass.moved(poses.between(self.pose, n.pose)) for n in self.family()])


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _needs_ground(forest: Forest, bodies: dict[Prim, bool]) -> bool:
    """Whether the world holds one mechanism in several places. They must then move as one."""
    pairs = [chain[0].bodies for chain in (*forest.branches, *forest.loops)]
    held = [first or second for first, second in pairs if None in (first, second)]
    mechanisms = islands(bodies, [pair for pair in pairs if None not in pair])
    return any(None in chain[0].bodies for chain in forest.loops) or any(
        sum(body in own for body in held) > 1 for own in map(set, mechanisms)
    )


class Tree:
    def __init__(
        self, stage: Stage, forest: Forest, bodies: dict[Prim, bool], masses: dict[Prim, Mass]
    ) -> None:
        self.stage, self.moves = stage, bodies
        self.joint_names = names_of([c.prim for own in forest.branches + forest.loops for c in own])
        self._of = {b: Node(name, b, masses.get(b, Mass())) for b, name in names_of(bodies).items()}
        self._link_names = {node.name for node in self._of.values()}
        self._axis_names = set(self.joint_names.values())
        self._ground = self.new_node("ground") if _needs_ground(forest, bodies) else None
        self.roots = [self._ground] if self._ground else []
        for body in forest.roots:
            self._of[body].offset = self._of[body].pose = stage.pose(body)
            self.roots.append(self._of[body])
        for chain in forest.branches:
            self.hang(chain, self._of[chain[0].bodies[1]])
        place = {body: k for k, body in enumerate(bodies)}
        self.roots.sort(key=lambda root: place.get(root.prim, -1))
        self.base = max(self.roots, key=self._importance, default=None)
        for root in (self._of[body] for body in forest.roots if bodies[body]):
            if not (root is self.base and stage.morph.fixed):
                name = "root_joint" if root is self.base else f"{root.name}_root_joint"
                joint = Joint(name=_unused(name, self._axis_names), type=JointType.FREE, link=0)
                root.axes = [Axis(joint, root.prim)]
        for node in self.nodes if stage.dynamics else []:
            self._give_mass(node)

    @property
    def nodes(self) -> list[Node]:
        return [node for root in self.roots for node in root.family()]

    def node(self, body: Prim | None) -> Node | None:
        return self._of[body] if body else self._ground

    def new_node(self, name: str) -> Node:
        return Node(_unused(name, self._link_names))

    def _importance(self, root: Node) -> tuple[int, bool]:
        return len(root.family()), self.moves.get(root.prim, False)

    def _give_mass(self, node: Node) -> None:
        """A link may have no mass if it is a mere frame, fixed to one that has."""
        if node.axes and not any(own.mass.mass for own in node.family(rigid=True)):
            default = ball(self.stage.kilogram)
            inertia = node.mass.inertia if node.mass.inertia.any() else default.inertia
            node.mass = Mass(default.mass, node.mass.com, inertia)
            self.stage.repaired(
                node.prim, "a moving body with no mass or collider gets one unit of mass, as in USD"
            )

    def hang(self, chain: Chain, node: Node) -> None:
        """Put `node` below the first body of the chain, in the place of the second."""
        stage, (above, body) = self.stage, chain[0].bodies
        node.offset = chain[0].frames[0] @ poses.inverse(chain[0].frames[1])
        meant = any(axis.stated for own in chain for axis in own.axes)
        for own in chain:
            turn, anchor = own.frames[1][:3, :3], own.frames[1][:3, 3]
            for axis in own.axes:
                joint, name = axis.joint, self.joint_names[own.prim]
                if len(own.axes) > 1:
                    name = _unused(f"{name}_{joint.name}", self._axis_names)
                posed = joint.start if axis.stated or len(chain) == 1 else joint.reference
                start = float(np.clip(posed, *joint.limit))
                if abs(start - posed) > 1e-4:
                    stage.repaired(own.prim, "a joint that starts beyond a limit is moved to it")
                    meant = True
                joint = joint.replace(name=name, anchor=anchor, axis=turn @ joint.axis, start=start)
                node.axes.append(axis._replace(joint=joint))
        moved = node.offset @ poses.motion([axis.joint for axis in node.axes])
        if not (meant or poses.agree(stage.pose(above) @ moved, stage.pose(body))):
            stage.repaired(body, "a body that is not where its joint holds it is moved there")
        node.parent = self.node(above)
        node.pose = (node.parent.pose if node.parent else np.eye(4)) @ moved
        (node.parent.children if node.parent else self.roots).append(node)

    def joints_of(self, node: Node) -> list[Joint]:
        """With whatever depends on the mass that they move."""
        if not self.stage.dynamics:
            return [axis.joint.replace(drive=None) for axis in node.axes]
        return [self._by_force(node, own) if own.per_inertia else own.joint for own in node.axes]

    def _by_force(self, node: Node, axis: Axis) -> Joint:
        joint, drive, load = axis.joint, axis.joint.drive, node.load
        assert drive is not None
        turning = np.array(joint.axis) @ load.about(np.array(joint.anchor)) @ joint.axis
        inertia = joint.armature + (turning if joint.type == JointType.HINGE else load.mass)
        self.stage.repaired(
            axis.prim, "an acceleration drive becomes a force drive, by the inertia at the start"
        )
        drive = drive.replace(kp=drive.kp * inertia, kv=drive.kv * inertia)
        return joint.model_copy(update={"drive": drive})
