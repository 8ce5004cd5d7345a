"""URDF and xacro files. Links on fixed joints are kept as links."""

from pathlib import Path
from typing import Any

import numpy as np

from ..description import Joint, Link, RigidBodies
from ..morphs import URDF
from ..solvers.rigid.topology import JointType
from .packages import Finder
from .rotations import multiply, to_matrix
from .urdf_inertia import read_inertial, repaired
from .urdf_joints import read_couplings, read_joints, started, unused
from .urdf_remarks import Remarks
from .urdf_shapes import Collisions, origin_of, read_visuals
from .urdf_tree import Node, read_tree
from .xml import Element, read_xml


def read_urdf(path: Path, morph: URDF, *, dynamics: bool = True) -> RigidBodies:
    """Without `dynamics`, its masses are left out, and so need no repair."""
    finder = Finder(path, morph.packages)
    robot, printed = _root(path, morph, finder)
    tree = read_tree(robot)
    remarks = Remarks(robot)
    for line in printed:
        remarks.ignored(robot, f"a message from xacro, {line!r}", is_physics=False)
    links, joints, base = _mechanism(tree, morph, dynamics, remarks)
    couplings = read_couplings([node.joint for node in tree if node.joint], joints, remarks)
    joints = started(joints, couplings)
    collisions = Collisions(tree, links, joints, morph, finder, remarks)
    geoms = [geom for i in range(len(tree)) for geom in collisions.of(i)] if morph.collision else []
    if dynamics:
        links = repaired(links, joints, collisions.solids_of, remarks)
    vgeoms = read_visuals(robot, tree, morph, finder, remarks) if morph.visualization else []
    remarks.warn()
    return RigidBodies(
        links=links,
        joints=joints,
        geoms=geoms,
        vgeoms=vgeoms,
        couplings=couplings,
        remarks=remarks.all(),
        base=base,
    )


def _root(path: Path, morph: URDF, finder: Finder) -> tuple[Element, list[str]]:
    """The <robot>, and what xacro printed. A file's content alone never has xacro run."""
    if morph.xacro_args is None and ".xacro" not in [end.lower() for end in path.suffixes]:
        return Element.parse(read_xml(path), str(path)), []
    from .urdf_xacro import expand

    text, printed = expand(path, morph.xacro_args or {}, finder)
    return Element.parse(text, f"{path}, once expanded"), printed


def _own_bases(tree: list[Node]) -> list[int]:
    """The links that the file itself floats, from a root that stands for the world."""
    ground = {0}
    for i, node in enumerate(tree):
        if node.kind == "fixed" and node.parent in ground:
            ground.add(i)
    floating = [
        i for i, node in enumerate(tree) if node.kind == "floating" and node.parent in ground
    ]
    if floating and tree[0].name != "world":
        return [] if any(read_inertial(tree[i].link)["mass"] for i in ground) else floating
    return floating


def _from_world(origin: dict[str, Any], parent: int, links: list[Link]) -> dict[str, Any]:
    pos, quat = np.array(origin["pos"]), origin["quat"]
    while parent > 0:
        above = links[parent]
        pos, quat = above.pos + to_matrix(above.quat) @ pos, multiply(above.quat, quat)
        parent = above.parent
    return {"parent": -1, "pos": pos, "quat": quat}


def _mechanism(
    tree: list[Node], morph: URDF, dynamics: bool, remarks: Remarks
) -> tuple[list[Link], list[Joint], int]:
    """The links, the joints, and the link that is the base."""
    bases, root = _own_bases(tree), tree[0]
    taken = {node.joint.text("name") for node in tree if node.joint}
    links: list[Link] = []
    joints: list[Joint] = []
    if not (morph.fixed or bases or root.name == "world"):
        if planes := root.link.all("collision/geometry/plane"):
            remarks.repaired(planes[0], f"link {root.name!r} is a plane, and so is fixed")
        else:
            joints.append(Joint(name=unused("root_joint", taken), type=JointType.FREE, link=0))
    for i, (name, link, parent, joint) in enumerate(tree):
        placement: dict[str, Any] = {"parent": parent, **(origin_of(joint) if joint else {})}
        if joint and i in bases:
            placement = _from_world(placement, parent, links)
            if not (morph.fixed and i == bases[0]):
                joints.append(Joint(name=joint.text("name"), type=JointType.FREE, link=i))
            for element in joint.all("dynamics") + joint.all("limit"):
                remarks.ignored(element, f"<{element.tag}> of a floating base", is_physics=False)
        elif joint:
            joints += read_joints(joint, i, taken, remarks)
        links.append(Link(name=name, **placement, **(read_inertial(link) if dynamics else {})))
    return links, joints, bases[0] if bases else 0
