"""From joints between any two bodies to trees, and the joints that are left to close loops."""

from collections.abc import Iterable
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from ...description import UNBOUNDED
from ...solvers.rigid.topology import JointType
from .contents import Contents, ancestry, body_of
from .joints import Connection, read_connection
from .stage import Prim, Stage, path_of, schemas

Chain = list[Connection]  # joints that act one after another between two bodies


class Forest(NamedTuple):
    roots: list[Prim]  # the bodies that no joint leads to
    branches: list[Chain]  # each from a parent, or from the world, to its child
    loops: list[Chain]  # with all distance joints


def read_connections(stage: Stage, contents: Contents) -> list[Connection]:
    """The enabled joints that hold a body in scope."""
    found = []
    for prim in contents.joints:
        if not prim.GetPath().HasPrefix(stage.root.GetPath()):
            named = [
                path for k in "01" for path in prim.GetRelationship(f"physics:body{k}").GetTargets()
            ]
            if not any(path.HasPrefix(stage.root.GetPath()) for path in named):
                continue
        if not stage.flag(prim, "physics:jointEnabled", True):
            stage.ignored(prim, "a joint that is disabled")
            continue
        ends = [stage.target(prim, f"physics:body{k}") for k in "01"]
        bodies = [body for end in ends if end and (body := body_of(stage, end))]
        if len(bodies) == 2 and bodies[0] == bodies[1]:
            raise stage.error(prim, f"it joins {path_of(bodies[0])} to itself. Name two bodies.")
        if any(body not in contents.bodies for body in bodies):
            stage.ignored(prim, "a joint to a body outside prim_path", warns=True)
        elif not any(contents.bodies[body] for body in bodies):
            stage.ignored(prim, "a joint that holds no dynamic body", warns=not bodies)
        elif connection := read_connection(stage, prim):
            found.append(connection)
    return found


def is_pin(chain: Chain) -> bool:
    """Whether welds alone can stand for it: a fixed joint, or a bare ball or hinge."""
    joints = [axis.joint for own in chain for axis in own.axes]
    return len(joints) <= 1 and all(
        joint.type != JointType.SLIDE
        and joint.limit == joint.force_range == UNBOUNDED
        and not (joint.drive or joint.armature or joint.damping)
        and not (joint.stiffness or joint.frictionloss)
        for joint in joints
    )


def _chains(connections: list[Connection]) -> list[Chain]:
    """MuJoCo's joints between the same two bodies act in series. All others act side by side."""
    chains: dict[object, Chain] = {}
    for own in connections:
        serial = "MjcJointAPI" in schemas(own.prim) and not own.excluded
        chains.setdefault(own.bodies if serial else own.prim, []).append(own)
    return list(chains.values())


def reverse(chain: Chain) -> Chain:
    return [own.reversed() for own in chain[::-1]]


def islands(nodes: Iterable[Prim], ties: Iterable[tuple[Prim, Prim]]) -> list[list[Prim]]:
    """In the order of `nodes`."""
    nodes = list(nodes)
    sets, groups = DisjointSet(nodes), dict[Prim, list[Prim]]()
    for first, second in ties:
        sets.merge(first, second)
    for node in nodes:
        groups.setdefault(sets[node], []).append(node)
    return list(groups.values())


def forest(bodies: dict[Prim, bool], connections: list[Connection], needed: set[Prim]) -> Forest:
    """Kruskal's algorithm. A loop is cut at a joint that is excluded, or else at a bare one.

    The joints in `needed` have a coordinate that something refers to.
    """
    sets = DisjointSet([None, *bodies])
    for body in (body for body, moves in bodies.items() if not moves):
        sets.merge(None, body)

    def rank(chain: Chain) -> tuple[bool, ...]:
        own, driven = chain[0], any(axis.joint.drive for axis in chain[0].axes)
        bare = is_pin(chain) and own.prim not in needed
        return own.excluded, bool(own.axes) and bare, bool(own.axes) and not driven

    chains = _chains(connections)
    ranked = sorted((chain for chain in chains if not chain[0].span), key=rank)
    kept = {chain[0].prim for chain in ranked if sets.merge(*chain[0].bodies)}
    around: dict[Prim, list[Chain]] = {body: [] for body in (None, *bodies)}
    for chain in (chain for chain in chains if chain[0].prim in kept):
        around[chain[0].bodies[0]].append(chain)
        around[chain[0].bodies[1]].append(reverse(chain))

    # A floating tree starts at its articulation root, or else at a body that is no joint's second.
    seconds = {own.bodies[1] for own in connections if not own.excluded}
    order = sorted(bodies, key=lambda b: (bodies[b], not _is_root(b), b in seconds))
    roots = [body for body in order if not bodies[body]]
    branches, seen = [], {None, *roots}
    for start in (None, *order):
        if start not in seen:
            roots.append(start)
            seen.add(start)
        pending = [start]
        while pending:
            for chain in around[pending.pop()]:
                if (child := chain[0].bodies[1]) not in seen:
                    seen.add(child)
                    pending.append(child)
                    branches.append(chain)
    return Forest(roots, branches, [chain for chain in chains if chain[0].prim not in kept])


def _is_root(prim: Prim) -> bool:
    return "PhysicsArticulationRootAPI" in schemas(prim)


def articulations(
    bodies: Iterable[Prim], connections: list[Connection]
) -> list[tuple[Prim, list[Prim]]]:
    """Each prim with an ArticulationRootAPI, and bodies that joints tie to one at or below it."""
    inner = [own for own in connections if not own.excluded]
    found = []
    for island in islands(bodies, [own.bodies for own in inner if None not in own.bodies]):
        prims = [*island, *(own.prim for own in inner if set(own.bodies) & set(island))]
        marked = (above for prim in prims for above in ancestry(prim) if _is_root(above))
        if root := next(marked, None):
            found.append((root, island))
    return found
