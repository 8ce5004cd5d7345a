"""URDF files: links and joints. Links on fixed joints are kept as links."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..description import UNBOUNDED, Coupling, Joint, Link, RigidBodies, Softness
from ..errors import listing, suggestion
from ..morphs import URDF
from ..solvers.rigid.topology import JointType
from .rotations import to_matrix
from .urdf_shapes import origin_of, read_collision, read_visuals
from .xml import Element

_JOINTS = {
    "fixed": None,
    "revolute": JointType.HINGE,
    "continuous": JointType.HINGE,
    "prismatic": JointType.SLIDE,
    "spherical": JointType.BALL,
}
_GEARED = Softness(solimp=(0.9999, 0.9999, 0.001, 0.5, 2.0))  # as hard as a constraint can be

# Extensions of other simulators that change the physics, as paths from <robot>.
_EXTENSIONS = {
    "constraint": "a <constraint> that closes a loop",
    "loop_joint": "a <loop_joint>",
    "deformable": "a <deformable> body",
    "{*}macro": "xacro; expand the file with xacro first",
    "{*}include": "xacro; expand the file with xacro first",
}


def read_urdf(path: Path, morph: URDF, *, dynamics: bool = True) -> RigidBodies:
    """Without `dynamics`, its masses are not read, and so need not be valid."""
    robot = Element.parse(path)
    if robot.tag != "robot":
        raise robot.error(
            f"the root is <{robot.tag}>, but a URDF has <robot>. Is this an MJCF file?"
        )
    for where, feature in _EXTENSIONS.items():
        if found := robot.all(where):
            raise found[0].error(f"jaxsim does not support {feature}.")
    tree = _depth_first(robot)
    index = {link.text("name"): i for i, (link, _) in enumerate(tree)}

    # A file may state its own floating base, as a joint to a root that stands for the world.
    floating = [i for i, (_, joint) in enumerate(tree) if _floats_on(joint, tree[0][0])]
    kinds = {joint.text("type") for _, joint in tree if joint is not None}
    decompose = morph.decomposes(kinds <= {"fixed", "floating"})

    links, joints, geoms, mimics = [], [], [], []
    for i, (link, joint) in enumerate(tree):
        name, placement = link.text("name"), {"parent": -1}
        if joint is None:
            if not (morph.fixed or floating or name == "world"):
                joints.append(Joint(name="root_joint", type=JointType.FREE, link=0))
        elif i in floating:
            placement |= origin_of(joint)
            if not (morph.fixed and i == floating[0]):
                joints.append(Joint(name=joint.text("name"), type=JointType.FREE, link=i))
        else:
            placement = {"parent": index[joint.required("parent").text("link")], **origin_of(joint)}
            if moving := _joint(joint, i):
                joints.append(moving)
                mimics += [(moving.name, mimic) for mimic in joint.all("mimic")]
        links.append(Link(name=name, **placement, **(_inertial(link) if dynamics else {})))
        for k, shape in enumerate(link.all("collision") if morph.collision else []):
            label = shape.node.get("name") or f"{name}_{k}"
            pieces = read_collision(shape, label, i, morph, decompose)
            geoms += [geom.replace(**_surface(link)) for geom in pieces]
    couplings = [_coupling(name, mimic, joints) for name, mimic in mimics]
    joints = _start_within_limits(joints, couplings)
    base = floating[0] if floating else 0
    vgeoms = read_visuals(robot, [link for link, _ in tree], morph) if morph.visualization else []
    return RigidBodies(
        links=links, joints=joints, geoms=geoms, vgeoms=vgeoms, couplings=couplings, base=base
    )


def _floats_on(joint: Element | None, root: Element) -> bool:
    if joint is None or joint.text("type") != "floating":
        return False
    return joint.required("parent").text("link") == root.text("name")


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements: dict[str, Element] = {}
    for element in robot.all(tag):
        if (name := element.text("name")) in elements:
            raise element.error(f"a second {tag} is named {name!r}. Rename one.")
        elements[name] = element
    return elements


def _depth_first(robot: Element) -> list[tuple[Element, Element | None]]:
    """Each link with the joint above it. Siblings keep the order of their joints in the file."""
    links = _by_name(robot, "link")
    if not links:
        raise robot.error("<robot> has no <link>. Load the file that describes the whole robot.")
    above: dict[str, Element] = {}
    below: dict[str, list[str]] = {name: [] for name in links}
    for joint in _by_name(robot, "joint").values():
        parent, child = (joint.required(end).text("link") for end in ("parent", "child"))
        for name in (parent, child):
            if name not in links:
                raise joint.error(f"there is no link {name!r}. {suggestion(name, links)}")
        if child in above:
            raise joint.error(f"link {child!r} has a second parent. A URDF must be a tree.")
        above[child] = joint
        below[parent].append(child)
    pending = [name for name in links if name not in above]
    if len(pending) != 1:
        raise robot.error(
            f"a robot needs one root link, with no parent, but has {listing(pending)}."
        )
    order = []
    while pending:
        order.append(pending.pop())
        pending += reversed(below[order[-1]])
    if stranded := sorted(set(links) - set(order)):
        raise robot.error(f"links {listing(stranded)} form a cycle. A URDF must be a tree.")
    return [(links[name], above.get(name)) for name in order]


def _inertial(link: Element) -> dict[str, Any]:
    if not link.all("inertial"):
        return {}
    inertial = link.required("inertial")
    mass, tensor = inertial.required("mass").amount("value"), inertial.required("inertia")
    xx, yy, zz = (tensor.number(f"i{axes}") for axes in ("xx", "yy", "zz"))
    xy, xz, yz = (tensor.number(f"i{axes}", 0.0) for axes in ("xy", "xz", "yz"))
    inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    moments = np.linalg.eigvalsh(inertia)
    if moments[0] < -1e-9 * moments[-1] - 1e-15:  # beyond what an exporter's rounding leaves
        raise tensor.error(
            f"the inertia of link {link.text('name')!r} has a negative principal moment, "
            f"{moments[0]:.3g}. Correct the tensor."
        )
    origin = origin_of(inertial)
    axes = to_matrix(origin["quat"])
    return {"mass": mass, "com": origin["pos"], "inertia": axes @ inertia @ axes.T}


def _joint(element: Element, link: int) -> Joint | None:
    name, kind = element.text("name"), element.text("type")
    if kind not in _JOINTS:
        raise element.error(
            f"joint {name!r} has type {kind!r}, which jaxsim does not support. "
            f"Use {listing(_JOINTS)}; 'floating' is for children of the root link."
        )
    if _JOINTS[kind] is None:
        return None
    axis = element.optional("axis").numbers("xyz", 3, (1, 0, 0))
    if not axis.any():
        raise element.error(f"the axis of joint {name!r} is zero. Give it a direction.")
    limit, dynamics = element.optional("limit"), element.optional("dynamics")
    span = UNBOUNDED
    if kind in ("revolute", "prismatic") and (limit.has("lower") or limit.has("upper")):
        span = (limit.number("lower", 0.0), limit.number("upper", 0.0))
        if span[0] > span[1]:
            raise limit.error(
                f"joint {name!r} has lower above upper. For no limit, leave both out."
            )
    # Exporters write 0, or a negative number, for a rating that they do not know.
    effort, speed = (max(limit.number(key, 0.0), 0.0) or math.inf for key in ("effort", "velocity"))
    return Joint(
        name=name,
        type=_JOINTS[kind],
        link=link,
        axis=axis / np.linalg.norm(axis),
        damping=dynamics.amount("damping", 0.0),
        frictionloss=dynamics.amount("friction", 0.0),
        limit=span,
        force_range=(-effort, effort),
        rated_speed=speed,
    )


def _coupling(follower: str, mimic: Element, joints: list[Joint]) -> Coupling:
    scalar = {joint.name: j for j, joint in enumerate(joints) if joint.type.n_qs == 1}
    leader = mimic.text("joint")
    if leader not in scalar or follower not in scalar or leader == follower:
        raise mimic.error(
            f"joint {follower!r} cannot mimic {leader!r}: they must be two revolute, continuous or "
            f"prismatic joints. {suggestion(leader, (name for name in scalar if name != follower))}"
        )
    line = (mimic.number("offset", 0.0), mimic.number("multiplier", 1.0), 0, 0, 0)
    return Coupling(
        follower=scalar[follower], leader=scalar[leader], coefficients=line, softness=_GEARED
    )


def _start_within_limits(joints: list[Joint], couplings: list[Coupling]) -> list[Joint]:
    """Start at zero, or just inside a range that leaves zero out, with mimic joints in step."""
    ranges = [joint.limit for joint in joints]
    for _ in couplings:  # one round for each step of the longest possible chain
        for c in couplings:
            offset, multiplier = c.coefficients[:2]
            if multiplier:
                low, high = sorted((end - offset) / multiplier for end in ranges[c.follower])
                low, high = max(low, ranges[c.leader][0]), min(high, ranges[c.leader][1])
                ranges[c.leader] = (low, high) if low <= high else ranges[c.leader]
    start = [
        0.0 if low <= 0 <= high else (low if low > 0 else high) + np.sign(low) * (high - low) / 100
        for low, high in ranges
    ]
    for _ in couplings:
        for c in couplings:
            start[c.follower] = c.coefficients[0] + c.coefficients[1] * start[c.leader]
    return [joint.replace(start=q) for joint, q in zip(joints, start)]


def _surface(link: Element) -> dict[str, float]:
    """PyBullet's <contact> extension, of which only the sliding friction has a counterpart."""
    fields = {}
    for element in link.all("contact/*"):
        if element.tag == "lateral_friction":
            fields["friction"] = element.amount("value")
        elif element.number("value", 1.0) != (element.tag == "inertia_scaling"):
            raise element.error(
                f"jaxsim does not support <{element.tag}> in <contact>. Remove it, or pass "
                "collision=False to the morph."
            )
    return fields
