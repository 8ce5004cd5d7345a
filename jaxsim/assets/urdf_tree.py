"""The tree of a URDF file: its links in order, or the reason that they form none."""

from typing import NamedTuple

from ..errors import listing, suggestion
from .xml import USE_XACRO, Element

MOST_LINKS = 4096
MOST_SHAPES = 16384  # <collision> and <visual> elements, of each

# Extensions of other simulators without which the robot would be another mechanism.
_REFUSED = {
    "constraint": "a <constraint> that closes a loop",
    "loop_joint": "a <loop_joint>",
    "drake:ball_constraint": "a <drake:ball_constraint> that closes a loop",
    "drake:joint": "a <drake:joint>",
    "deformable": "a <deformable> body",
}


class Node(NamedTuple):
    name: str
    link: Element
    parent: int  # -1 for the root
    joint: Element | None  # to its parent

    @property
    def kind(self) -> str | None:
        return self.joint.text("type") if self.joint else None


def _require_urdf(robot: Element) -> None:
    if robot.tag != "robot":
        hint = " Load it with morphs.MJCF." * (robot.tag == "mujoco")
        raise robot.error(f"the root is <{robot.tag}>, but a URDF has <robot>.{hint}")
    for element in robot.all(".//*"):
        if element.tag.startswith("xacro:"):
            raise element.error(f"<{element.tag}> is xacro. {USE_XACRO}")
    for element in robot.all("*"):
        if element.tag in _REFUSED:
            raise element.error(f"jaxsim does not support {_REFUSED[element.tag]}. Remove it.")
    limits = {"link": MOST_LINKS, "link/collision": MOST_SHAPES, "link/visual": MOST_SHAPES}
    for where, most in limits.items():
        if len(found := robot.all(where)) > most:
            raise found[most].error(
                f"this is past the limit of {most} <{found[0].tag}> elements. Divide the file."
            )


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements: dict[str, Element] = {}
    for element in robot.all(tag):
        if (name := element.text("name")) in elements:
            raise element.error(
                f"a second {tag} is named {name!r}, a duplicate of that on line "
                f"{elements[name].line}. Rename one."
            )
        elements[name] = element
    return elements


def _cycle_above(name: str, parents: dict[str, str]) -> list[str]:
    seen: dict[str, int] = {}
    while name not in seen:
        seen[name], name = len(seen), parents[name]
    return list(seen)[seen[name] :]


def read_tree(robot: Element) -> list[Node]:
    """Depth first. Siblings keep the order of their joints in the file."""
    _require_urdf(robot)
    links = _by_name(robot, "link")
    if not links:
        raise robot.error("<robot> has no <link>. Load the file that describes the whole robot.")
    joints: dict[str, Element] = {}
    parents: dict[str, str] = {}
    children: dict[str, list[str]] = {name: [] for name in links}
    for joint in _by_name(robot, "joint").values():
        parent, child = (joint.required(end).text("link") for end in ("parent", "child"))
        for name in (parent, child):
            if name not in links:
                raise joint.error(f"there is no link {name!r}. {suggestion(name, links)}")
        if child in joints:
            raise joint.error(
                f"link {child!r} has a second parent, which closes a cycle; the first is on line "
                f"{joints[child].line}. A URDF must be a tree."
            )
        joints[child], parents[child] = joint, parent
        children[parent].append(child)
    roots = [name for name in links if name not in joints]
    if len(roots) > 1:
        raise links[roots[1]].error(
            f"a robot needs one root link, with no parent, but has {listing(roots)}. Join them, or "
            "give each a file."
        )
    tree: list[Node] = []
    pending = [(name, -1) for name in roots]
    while pending:
        name, above = pending.pop()
        pending += [(child, len(tree)) for child in reversed(children[name])]
        tree.append(Node(name, links[name], above, joints.get(name)))
    if stranded := set(links) - {node.name for node in tree}:
        cycle = _cycle_above(min(stranded), parents)
        last = max((joints[name] for name in cycle), key=lambda joint: joint.line)
        raise last.error(f"links {listing(cycle)} form a cycle. A URDF must be a tree.")
    return tree
