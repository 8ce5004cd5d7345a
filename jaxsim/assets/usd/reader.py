"""From a stage to the description of one entity, or of one for each mechanism."""

import textwrap
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pxr import Tf, UsdUtils
from scipy.sparse.csgraph import connected_components

from ...description import Geom, Link, Remark, RigidBodies, VisualGeom, Weld
from ...errors import AssetError, JaxsimWarning, SceneError, listing
from ...materials import Rigid
from ...morphs import USD
from . import Part, filters, graph, loops, mimics, mujoco_schemas, poses, support
from .colliders import Colliders, Solid
from .contents import ancestry, survey
from .masses import Mass, weigh
from .options import read_options
from .stage import Note, Prim, Stage, names_of, path_of
from .tree import Node, Tree
from .visuals import Visuals


class _Shaped(NamedTuple):
    """A collider, weighed."""

    solid: Solid
    geoms: list[Geom]

    @property
    def holder(self) -> Prim:
        """Its body, or else itself."""
        return self.solid.collider.body or self.solid.collider.prim


class _Reader:
    """A *holder* is a body, a static collider, or the top of the stage for loose visual shapes."""

    def __init__(self, stage: Stage, density: float | None) -> None:
        self.stage, self.contents = stage, survey(stage)
        self.connections = graph.read_connections(stage, self.contents)
        self.joints = {own.prim: own for own in self.connections}
        self.masses: dict[Prim, Mass] = {}
        self.shaped: list[_Shaped] = []
        self.mimics: list[mimics.Mimic] = []
        self.actuators: dict[Prim, Prim] = {}  # and the joint of each
        self.options: dict[str, dict[str, Any]] = {}
        self.visuals = Visuals(stage)
        if stage.dynamics:
            self._read_dynamics(density)
        colliders = [own.solid.collider for own in self.shaped]
        self.apart = filters.kept_apart(stage, self.contents, colliders, self.connections)
        self._shapes_of: dict[Prim, list[int]] = {}  # rows of `shaped`, by holder
        for k, own in enumerate(self.shaped):
            self._shapes_of.setdefault(own.holder, []).append(k)
        self._looks_of: dict[Prim, list[Prim]] = {}
        for prim, body in self.contents.looks.items():
            holder = body or (prim if prim in self._shapes_of else stage.top)
            self._looks_of.setdefault(holder, []).append(prim)

    def _read_dynamics(self, density: float | None) -> None:
        stage, contents = self.stage, self.contents
        colliders, names = Colliders(stage), names_of([own.prim for own in contents.colliders])
        solids: dict[Prim | None, list[Solid]] = {body: [] for body in (None, *contents.bodies)}
        for own in contents.colliders:
            moves = contents.bodies.get(own.body, False)
            solids[own.body].append(
                colliders.read(own, names[own.prim], stage.pose(own.body), moves)
            )
        self.shaped = [_Shaped(own, own.geoms) for own in solids.pop(None)]
        by_default = False
        for body, own_solids in solids.items():
            weighed = weigh(stage, body, own_solids, density or Rigid().rho)
            self.masses[body], by_default = weighed.mass, by_default or weighed.by_default
            self.shaped += map(_Shaped, own_solids, weighed.geoms)
        if density and not by_default:
            raise SceneError(f"{stage.path} gives its own masses. Leave out rho, and use set_mass.")
        self.mimics = [own for prim in self.joints for own in mimics.mimics_of(stage, prim)]
        for prim in filter(lambda own: mujoco_schemas.is_affine(stage, own), contents.actuators):
            if (joint := stage.target(prim, "mjc:target")) in self.joints:
                self.actuators[prim] = joint
        self.options = read_options(stage, contents.scenes, list(contents.bodies))
        support.refuse_unsupported(stage, contents, self.physical)

    @property
    def physical(self) -> list[Prim]:
        """The prims whose attributes bear on what is read."""
        materials = [own.solid.material for own in self.shaped if own.solid.material]
        outside = [*self.joints, *self.actuators, *materials, *self.contents.scenes]
        inside = [prim for prim in self.contents.prims if prim.GetTypeName() != "Material"]
        return list(dict.fromkeys(inside + outside))

    def holders(self) -> list[Prim]:
        held = {*self.contents.bodies, *self._shapes_of}
        return [*(prim for prim in self.contents.prims if prim in held), self.stage.top]

    def mechanisms(self) -> list[list[Prim]]:
        """Holders that a joint or a filter relates stay together. So does the scenery."""
        bodies, ties = self.contents.bodies, [own.bodies for own in self.connections]
        ties = [pair for pair in ties if None not in pair]
        for own in (own for own in self.mimics if own.leader in self.joints):
            a, b = (self.joints[prim].bodies for prim in (own.follower, own.leader))
            ties.append((a[0] or a[1], b[0] or b[1]))
        rows = [k for k, own in enumerate(self.shaped) if own.geoms]
        holders = [self.shaped[k].holder for k in rows]
        moves = np.array([bodies.get(holder, False) for holder in holders], bool)
        related = self.apart[np.ix_(rows, rows)] & moves
        _, labels = connected_components(related, directed=False)
        first: dict[int, Prim] = {}
        ties += [(first.setdefault(k, holder), holder) for k, holder in zip(labels, holders)]
        islands = graph.islands(self.holders(), ties)
        scenery = [own[0] for own in islands if not any(prim in bodies for prim in own)]
        return [scenery, *(own for own in islands if any(prim in bodies for prim in own))]

    def _geoms(self, holders: list[Prim], row: dict[Prim | None, int]) -> dict[str, Any]:
        rows = [k for own in holders for k in self._shapes_of.get(own, []) if self.shaped[k].geoms]
        link = np.array([row[self.shaped[k].solid.collider.body] for k in rows], int)
        excludes, masks = filters.excludes_and_masks(self.apart[np.ix_(rows, rows)], link)
        geoms = [
            geom.replace(link=i, **mask)
            for k, i, mask in zip(rows, link, masks)
            for geom in self.shaped[k].geoms
        ]
        return {"geoms": sorted(geoms, key=lambda geom: geom.link), "excludes": excludes}

    def _looks(self, holders: list[Prim]) -> dict[Prim | None, list[VisualGeom]]:
        """By body."""
        looks, found = self.contents.looks, dict[Prim | None, list[VisualGeom]]()
        own = [prim for holder in holders for prim in self._looks_of.get(holder, [])]
        for prim, name in names_of(own).items() if self.stage.morph.visualization else ():
            if look := self.visuals.read(prim, name, self.stage.pose(looks[prim])):
                found.setdefault(looks[prim], []).append(look)
        return found

    def _joints(self, tree: Tree, nodes: list[Node]) -> dict[str, Any]:
        stage, axes = self.stage, [axis for node in nodes for axis in node.axes]
        joints = [j.replace(link=i) for i, node in enumerate(nodes) for j in tree.joints_of(node)]
        own = tree.joint_names
        couplings = [mimics.coupling(stage, m, axes) for m in self.mimics if m.follower in own]
        names = names_of([prim for prim, joint in self.actuators.items() if joint in own])
        actuators = [
            mujoco_schemas.actuator(
                stage, p, name, mimics.row_of(stage, axes, p, self.actuators[p])
            )
            for p, name in names.items()
        ]
        joints = mimics.in_step(stage, joints, axes, couplings)
        return {"joints": joints, "couplings": couplings, "actuators": actuators}

    def describe(self, holders: list[Prim]) -> RigidBodies | None:
        """None if they hold nothing."""
        stage, members = self.stage, set(holders)
        bodies = {p: self.contents.bodies[p] for p in holders if p in self.contents.bodies}
        connections = [own for own in self.connections if members.intersection(own.bodies)]
        needed = {*self.actuators.values(), *(prim for own in self.mimics for prim in own[:2])}
        forest = graph.forest(bodies, connections, needed)
        tree = Tree(stage, forest, bodies, self.masses)
        cut = forest.loops if stage.dynamics else []
        closures = [
            closure
            for chain in cut
            if not chain[0].span
            for closure in loops.close(tree, chain, needed=chain[0].prim in needed)
        ]
        looks = self._looks(holders)
        has_scenery = None in looks or bool(members - {stage.top, *bodies})
        nodes = [tree.new_node("world")] * has_scenery + tree.nodes
        if not nodes:
            return None
        index = {node: i for i, node in enumerate(nodes)}
        row = {body: index[node] for body in bodies if (node := tree.node(body))} | {None: 0}
        return RigidBodies(
            links=[_link(stage, node, index) for node in nodes],
            vgeoms=[look.replace(link=row[body]) for body in looks for look in looks[body]],
            welds=[Weld(first=index[a], second=index[b], **fields) for a, b, fields in closures],
            base=index[tree.base] if tree.base else 0,
            **loops.tethers(tree, [chain[0] for chain in cut if chain[0].span], index),
            **self._joints(tree, nodes),
            **self._geoms(holders, row),
        )

    def name(self, holders: list[Prim]) -> str:
        """That of the lowest prim that has all their bodies at or below it."""
        lines = [ancestry(prim)[:-1] for prim in holders if prim in self.contents.bodies]
        shared = [prim for prim in lines[0] if all(prim in line for line in lines)] if lines else []
        named = [prim for prim in shared if prim.GetTypeName() != "Scope"]
        return str(named[0].GetName()) if named else self.stage.path.stem

    def remarks(self, groups: list[list[Prim]]) -> list[list[Remark]]:
        """For each group of holders. What is about none of them goes to the first."""
        home = {prim: k for k, holders in enumerate(groups) for prim in holders}
        home |= {p: home[own.bodies[0] or own.bodies[1]] for p, own in self.joints.items()}
        found: list[dict[Note, list[Prim]]] = [{} for _ in groups]
        for note, prims in self.stage.notes.items():
            for prim in prims:
                k = next((home[own] for own in ancestry(prim)[:-1] if own in home), 0)
                found[k].setdefault(note, []).append(prim)
        return [[_remark(*item) for item in own.items()] for own in found]


def _link(stage: Stage, node: Node, index: dict[Node, int]) -> Link:
    gravcomp = 0.0
    if node.prim and stage.dynamics:
        weightless = stage.flag(node.prim, "physxRigidBody:disableGravity", False)
        gravcomp = 1.0 if weightless else stage.number(node.prim, "mjc:gravcomp")
    return Link(
        name=node.name,
        parent=index[node.parent] if node.parent else -1,
        gravcomp=gravcomp,
        **poses.fields(node.offset),
        **node.mass._asdict(),
    )


def _remark(note: Note, prims: list[Prim]) -> Remark:
    paths = [path for path in dict.fromkeys(map(path_of, prims)) if path != "/"]
    return Remark(kind=note.kind, text=note.text + f", at {listing(paths, most=4)}" * bool(paths))


def _bodies(reader: _Reader, apart: bool) -> list[tuple[list[Prim], RigidBodies]]:
    stage, groups = reader.stage, reader.mechanisms() if apart else [reader.holders()]
    found = [(own, body) for own in groups if (body := reader.describe(own))]
    physical = reader.contents.bodies or reader.contents.colliders
    if not found or (stage.dynamics and stage.morph.collision and not physical):
        raise stage.error(
            stage.root,
            "no prim here has a RigidBodyAPI or a CollisionAPI. Apply them, or give the material "
            "Kinematic() to shapes that are only to be seen.",
        )
    if stage.dynamics:
        support.note_unread(stage, reader.physical)
    return found


def read(path: Path, morph: USD, density: float | None, dynamics: bool, apart: bool) -> list[Part]:
    chatter = UsdUtils.CoalescingDiagnosticDelegate()  # or usd-core prints what we report
    try:
        stage = Stage(path, morph, dynamics=dynamics)
        chatter.TakeUncoalescedDiagnostics()  # are about composition, which `Stage` has judged
        reader = _Reader(stage, density)
        found = _bodies(reader, apart)
        for said in [own.commentary.strip() for own in chatter.TakeUncoalescedDiagnostics()]:
            stage.ignored(stage.top, f"usd-core says: {said}", warns=True)
    except (Tf.ErrorException, UnicodeDecodeError) as error:
        said = " ".join(getattr(own, "commentary", "") for own in error.args).strip()
        reason = textwrap.shorten(said or str(error), 600)  # it quotes a line, however long
        raise AssetError(
            f"{path} cannot be read as USD: {reason}. Mend it, or export it again."
        ) from None
    finally:
        del chatter
    if loud := [_remark(note, prims) for note, prims in stage.notes.items() if note.warns]:
        lines = "".join(f"\n  {own.kind}: {own.text}" for own in loud)
        warnings.warn(f"{path} is not loaded as written:{lines}", JaxsimWarning, stacklevel=2)
    remarks = reader.remarks([holders for holders, _ in found])
    return [
        Part(reader.name(holders), body.replace(remarks=own), reader.options)
        for (holders, body), own in zip(found, remarks)
    ]
