"""The <joint> elements of a URDF file: their motions, limits and mimics."""

import graphlib
import math

import numpy as np

from ..description import UNBOUNDED, Coupling, Joint, Range, Softness
from ..errors import listing, suggestion
from ..solvers.rigid.topology import JointType
from .urdf_remarks import Remarks
from .xml import LARGEST, Element

_SCALAR = {"revolute": JointType.HINGE, "continuous": JointType.HINGE, "prismatic": JointType.SLIDE}
_KINDS = ("fixed", *_SCALAR, "spherical", "planar", "floating")
_GEARED = Softness(solimp=(0.9999, 0.9999, 0.001, 0.5, 2.0))  # as hard as a constraint can be


def _axis(joint: Element, default: tuple[int, int, int]) -> np.ndarray:
    axis = joint.optional("axis").numbers("xyz", 3, default)
    if np.abs(axis).max() < 1 / LARGEST:
        raise joint.error(f"the axis of joint {joint.text('name')!r} is zero. Give it a direction.")
    return np.asarray(axis / np.linalg.norm(axis))


def _motions(joint: Element) -> list[tuple[str, JointType, np.ndarray]]:
    """The solver's joints that it takes, each with an ending for its name, and an axis."""
    kind, axes = joint.text("type"), np.eye(3)
    if kind in _SCALAR:
        return [("", _SCALAR[kind], _axis(joint, (1, 0, 0)))]
    if kind == "planar":
        normal = _axis(joint, (1, 0, 0))
        along = axes[(np.abs(normal).argmax() + 1) % 3]
        x = along - (along @ normal) * normal
        x /= np.linalg.norm(x)
        slides = [("_x", JointType.SLIDE, x), ("_y", JointType.SLIDE, np.cross(normal, x))]
        return [*slides, ("", JointType.HINGE, normal)]
    if kind in ("spherical", "floating"):
        slides = [(f"_{name}", JointType.SLIDE, axis) for name, axis in zip("xyz", axes)]
        return [*slides * (kind == "floating"), ("", JointType.BALL, axes[2])]
    if kind != "fixed":
        raise joint.error(
            f"joint {joint.text('name')!r} has type {kind!r}, which jaxsim does not support. "
            f"Use {listing(_KINDS)}."
        )
    return []


def _bound(limit: Element, key: str) -> float:
    """Converters write the largest double, or the like, for no bound."""
    value = limit.number(key, 0.0, largest=math.inf)
    return value if abs(value) < LARGEST else math.copysign(math.inf, value)


def _range(joint: Element, remarks: Remarks) -> Range:
    name, kind, limit = joint.text("name"), joint.text("type"), joint.optional("limit")
    if not (limit.has("lower") or limit.has("upper")):
        return UNBOUNDED
    lower, upper = _bound(limit, "lower"), _bound(limit, "upper")
    if kind not in ("revolute", "prismatic"):
        what = f"lower and upper of a {kind} joint"
        remarks.ignored(limit, what, is_physics=kind != "continuous" and lower < upper)
    elif lower > upper:
        remarks.repaired(limit, f"joint {name!r} has lower above upper, and so is given no limit")
    elif lower == upper and math.isinf(lower):
        raise limit.error("lower and upper are both infinite, on one side. Leave both out.")
    elif not any(_bound(limit, key) for key in ("lower", "upper", "effort", "velocity")):
        remarks.repaired(limit, f"joint {name!r} has a <limit> of zeros, and so is given none")
    else:
        return lower, upper
    return UNBOUNDED


def unused(name: str, taken: set[str]) -> str:
    """A name for a joint that the file does not have."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def read_joints(joint: Element, link: int, taken: set[str], remarks: Remarks) -> list[Joint]:
    """None for a fixed joint, and several for a planar or floating one. `taken` holds names."""
    if not (motions := _motions(joint)):
        return []
    name, limit, dynamics = joint.text("name"), joint.optional("limit"), joint.optional("dynamics")
    # Exporters write 0, or a negative number, for a rating that they do not know.
    effort, speed = (max(_bound(limit, key), 0.0) or math.inf for key in ("effort", "velocity"))
    shared = {
        "link": link,
        "damping": dynamics.amount("damping", 0.0),
        "frictionloss": dynamics.amount("friction", 0.0),
        "limit": _range(joint, remarks),
        "force_range": (-effort, effort),
        "rated_speed": speed,
    }
    return [
        Joint(name=unused(name + ending, taken) if ending else name, type=kind, axis=axis, **shared)
        for ending, kind, axis in motions
    ]


def _leader(follower: str, mimic: Element, kinds: dict[str, str], remarks: Remarks) -> str:
    """A macro that puts a prefix on its joints' names often forgets to in <mimic>."""
    if (leader := mimic.text("joint")) in kinds:
        return leader
    prefixes = [follower[: i + 1] for i, letter in enumerate(follower) if letter in "_/"]
    meant = [p + leader for p in prefixes if p + leader in kinds and p + leader != follower]
    if len(meant) != 1:
        others = (name for name in kinds if name != follower)
        raise mimic.error(f"there is no joint {leader!r} to mimic. {suggestion(leader, others)}")
    remarks.repaired(mimic, f"joint {follower!r} mimics {meant[0]!r}, as there is no {leader!r}")
    return meant[0]


def read_couplings(
    elements: list[Element], joints: list[Joint], remarks: Remarks
) -> list[Coupling]:
    """Each comes after that of its leader."""
    kinds = {joint.text("name"): joint.text("type") for joint in elements}
    rows = {joint.name: j for j, joint in enumerate(joints)}
    found: dict[str, tuple[str, Element]] = {}
    for name, mimic in ((j.text("name"), m) for j in elements for m in j.all("mimic")[:1]):
        if kinds[name] == "fixed":
            remarks.ignored(mimic, "<mimic> in a fixed joint", is_physics=False)
            continue
        leader = _leader(name, mimic, kinds, remarks)
        if kinds[name] not in _SCALAR or kinds[leader] not in (*_SCALAR, "fixed"):
            raise mimic.error(
                f"joint {name!r} cannot mimic {leader!r}. Make both revolute, continuous or "
                "prismatic."
            )
        found[name] = leader, mimic
    try:
        graph = {name: [leader] for name, (leader, _) in found.items()}
        order = [name for name in graphlib.TopologicalSorter(graph).static_order() if name in found]
    except graphlib.CycleError as error:
        cycle = error.args[1][1:]
        raise found[cycle[0]][1].error(
            f"the mimics of joints {listing(cycle)} form a cycle. Let one of them lead."
        ) from None
    return [
        Coupling(
            follower=rows[name],
            leader=rows.get(leader, -1),  # a fixed joint stays at 0
            coefficients=(mimic.number("offset", 0.0), mimic.number("multiplier", 1.0), 0, 0, 0),
            softness=_GEARED,
        )
        for name, (leader, mimic) in ((name, found[name]) for name in order)
    ]


def _nearest_zero(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    inset = (high - low if math.isfinite(high - low) else 1.0) / 100
    return low + inset if low > 0 else high - inset


def started(joints: list[Joint], couplings: list[Coupling]) -> list[Joint]:
    """Start at zero, or just inside a range that leaves zero out, with mimic joints in step."""
    ranges = [joint.limit for joint in joints]
    for c in reversed(couplings):
        offset, multiplier = c.coefficients[:2]
        if abs(multiplier) > 1 / LARGEST and c.leader >= 0:
            low, high = sorted((end - offset) / multiplier for end in ranges[c.follower])
            low, high = max(low, ranges[c.leader][0]), min(high, ranges[c.leader][1])
            ranges[c.leader] = (low, high) if low <= high else ranges[c.leader]
    start = [*(_nearest_zero(*span) for span in ranges), 0.0]  # the last is that of no leader
    for c in couplings:
        start[c.follower] = c.coefficients[0] + c.coefficients[1] * start[c.leader]
    return [joint.replace(start=q) if q else joint for joint, q in zip(joints, start)]
