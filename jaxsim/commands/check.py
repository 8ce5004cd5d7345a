"""`jaxsim check`: what a robot file loads as. It builds no scene, and so compiles nothing."""

import collections
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import morphs
from ..assets.load import describe
from ..assets.placing import existing
from ..assets.xml import read_xml
from ..description import Joint, RigidBodies
from ..errors import AssetError, JaxsimWarning, SceneError
from ..options import SceneOptions
from ..solvers.rigid.topology import JointType
from .text import counted, plain

_DEEPEST = 24  # levels of the tree that are indented


def kind_of(path: Path) -> Any:
    endings = [ending.lower() for ending in path.suffixes]
    if ".xacro" in endings or endings[-1:] == [".urdf"]:
        return morphs.URDF
    if endings[-1:] and endings[-1] in (".usd", ".usda", ".usdc", ".usdz"):
        return morphs.USD
    root = re.match(r"\s*<(\w+)", read_xml(path))
    if root and root[1] in ("robot", "mujoco"):
        return morphs.URDF if root[1] == "robot" else morphs.MJCF
    raise AssetError(f"{path} is not a robot file. Give one in URDF, xacro, MJCF or USD.")


def _joint(joint: Joint) -> str:
    unit = "m" if joint.type == JointType.SLIDE else "rad"
    limited = any(map(math.isfinite, joint.limit))
    span = f" {joint.limit[0]:.4g} to {joint.limit[1]:.4g} {unit}" * limited
    return f"{joint.name} ({joint.type.name.lower()}{span})"


def _tree(body: RigidBodies) -> Iterator[tuple[str, str, str, str]]:
    """A row for each link, below its parent."""
    children, joints = collections.defaultdict(list), collections.defaultdict(list)
    for i, link in enumerate(body.links):
        children[link.parent].append(i)
    leaders = {c.follower: body.joints[c.leader].name for c in body.couplings if c.leader >= 0}
    for j, joint in enumerate(body.joints):
        joints[joint.link].append(
            _joint(joint) + (f" follows {leaders[j]}" if j in leaders else "")
        )
    shapes = collections.Counter(geom.link for geom in body.geoms)
    pending = [(i, 0) for i in reversed(children[-1])]
    while pending:
        i, depth = pending.pop()
        pending += [(child, depth + 1) for child in reversed(children[i])]
        indent = "  " * min(depth, _DEEPEST) + f"[{depth}] " * (depth > _DEEPEST)
        link, motion = body.links[i], ", ".join(joints[i]) or "fixed"
        yield indent + plain(link.name), f"{link.mass:.4g}", str(shapes[i]), motion


def _report(path: Path, kind: str, body: RigidBodies) -> Iterator[str]:
    n_dofs = sum(joint.type.n_dofs for joint in body.joints)
    counts = counted(len(body.links), "link"), counted(len(body.joints), "joint")
    total = sum(link.mass for link in body.links)
    yield f"{path}: {kind}, {', '.join(counts)}, {counted(n_dofs, 'dof')}, {total:.6g} kg"
    yield ""
    rows = [("link", "mass, kg", "geoms", "joint"), *_tree(body)]
    width = max(len(row[0]) for row in rows)
    yield from (f"{name:<{width}}  {mass:>9}  {n:>5}  {motion}" for name, mass, n, motion in rows)
    for heading in ("repaired", "ignored"):
        texts = [remark.text for remark in body.remarks if remark.kind == heading]
        yield ""
        yield f"{heading}: {len(texts) or 'nothing'}"
        yield from (f"  {text}" for text in texts)


def run(path: Path, fixed: bool, packages: dict[str, str], xacro_args: dict[str, str]) -> int:
    kind = kind_of(existing(str(path)))
    given: dict[str, Any] = {"packages": packages, "xacro_args": xacro_args}
    given = {name: value for name, value in given.items() if value}
    if given and kind is not morphs.URDF:
        raise SceneError(f"--package and --arg are for URDF and xacro, but {path} is not either.")
    morph = kind(file=path, fixed=fixed, decompose=False, **given)
    with warnings.catch_warnings(record=True, action="always", category=JaxsimWarning) as caught:
        body = describe("robot", "robot", morph, None, SceneOptions()).body
    print("\n".join(map(plain, _report(path, kind.__name__, body))))
    for warning in caught:
        if "jaxsim check" not in str(warning.message):  # the report has told of those
            warnings.warn(warning.message, stacklevel=1)
    return 0
