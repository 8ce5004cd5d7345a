"""One step of all solvers that touch each other, for one environment."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..continuum.march import Attached, March, Points
from ..core import safe
from ..core.arrays import materialize, most_in_batch, where
from ..core.checkpointing import repeat
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..geometry.shapes import Shapes
from ..rigid.model import RigidModel
from ..rigid.state import RigidSolverState
from . import lists
from .attachments import Attachments
from .clock import Clock
from .ends import Nodes, Tally
from .links import Frames, Links, Mobility
from .model import CouplingModel, CouplingState
from .solids import Solids, mobility_of


class Rigid(NamedTuple):
    model: RigidModel
    state: RigidSolverState
    substep: Callable[[RigidSolverState], tuple[RigidSolverState, Array]]


Observers = Mapping[str, Callable[[Vec3, Vec3], Array]]
"""For some solvers: from positions, and the acceleration that planes gave, something to average."""


class Outcome(NamedTuple):
    states: dict[str, Any]  # of the soft solvers, and of the rigid one if it yields
    coupling: CouplingState
    status: Array
    wrench: Array  # (links, 6) the mean of what soft material exerted
    observed: dict[str, Array]


class _Carry(NamedTuple):
    tick: Array
    solvers: dict[str, Any]  # a march's carry and what was observed; or state, frames and status
    saved: dict[str, Any]  # the loads that slower solvers have yet to feel
    lists: CouplingState
    anchors: tuple[Vec3, Shapes | None]  # where things were when the lists were made
    status: Array
    wrench: Array


def _joined(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *x: jnp.concatenate(x), *parts)


class _Step:
    """What stays the same through the ticks."""

    def __init__(
        self,
        model: CouplingModel,
        marches: Mapping[str, March],
        rigid: Rigid | None,
        attached: Attached | None,
        clocks: Mapping[str, Clock],
    ) -> None:
        self.model, self.marches, self.rigid, self.clocks = model, marches, rigid, clocks
        clock = next(iter(clocks.values()))
        self.dt = clock.dt / clock.ticks
        own = {name: march.points for name, march in marches.items()}
        self.lightness = {name: jnp.where(p.free, 1 / p.mass, 0.0) for name, p in own.items()}
        self.give = _joined([w * clocks[name].substep ** 2 for name, w in self.lightness.items()])
        self.points: Points = _joined(list(own.values()))
        self.loose = self.points.present if attached is None else attached.link < 0
        self.attachments, mobility = None, None
        if rigid is None:
            return
        self.frames = Frames.of(rigid.model, rigid.state)
        self.mobility = None
        if model.structure.rigid_yields:
            mobility = Mobility.of(rigid.model, rigid.state)
            mobility = jax.tree.map(lambda x: x * clocks["rigid"].substep ** 2, mobility)
            if model.obstacles is not None:
                self.mobility = mobility_of(model.obstacles, rigid.model, mobility)
        if attached is not None:
            self.attachments = Attachments.of(attached, self.points.present, mobility)

    def nodes(self, tick: Array, solvers: dict[str, Any]) -> Nodes:
        parts = []
        for name, march in self.marches.items():
            (pos, vel), clock = march.motion(solvers[name][0]), self.clocks[name]
            parts.append((pos + vel * clock.lag(tick) if clock.is_slow else pos, vel))
        pos, vel = lax.optimization_barrier(_joined(parts))
        return Nodes(pos, vel, self.give, self.points.friction, self.points.drag * self.points.mass)

    def rigid_now(self, tick: Array, solvers: dict[str, Any]) -> tuple[Links | None, Solids | None]:
        if self.rigid is None:
            return None, None
        model, frames = self.rigid.model, self.frames
        if "rigid" in solvers:
            frames, clock = solvers["rigid"][1], self.clocks["rigid"]
            frames = frames.later(clock.lag(tick)) if clock.is_slow else frames
        elif model.topology.n_dofs:
            frames = frames.later(tick.astype(self.dt.dtype) * self.dt)
        links, obstacles = Links.of(model, frames), self.model.obstacles
        return links, Solids.of(obstacles, model, links, self.mobility) if obstacles else None

    def listed(self, c: _Carry, nodes: Nodes, solids: Solids | None) -> _Carry:
        """With lists that hold every pair that can touch now."""
        model, present = self.model, self.points.present
        now = lax.stop_gradient((nodes.pos, solids and solids.shapes))
        moved = now[0] - c.anchors[0]
        most = safe.sqrt(jnp.max(jnp.where(present, moved.dot(moved), 0.0)))
        theirs = most if model.triangles or model.balls else 0 * most
        if solids is not None and c.anchors[1] is not None:
            theirs = jnp.maximum(theirs, solids.moved_since(c.anchors[1]))
        stale = (c.tick == 0) | (most + theirs > model.structure.skin)
        old = (c.lists, c.anchors, c.status)

        def renew() -> Any:
            new, status = lists.renewed(model, c.lists, nodes, solids, present, self.loose)
            return where(stale, (new, now, c.status | status), old)

        new = lax.cond(most_in_batch(stale.astype(jnp.int32)) > 0, renew, lambda: old)
        return c._replace(lists=new[0], anchors=new[1], status=new[2])

    def loads(self, c: _Carry) -> tuple[_Carry, Tally]:
        nodes, (links, solids) = self.nodes(c.tick, c.solvers), self.rigid_now(c.tick, c.solvers)
        colliders = lists.colliders_of(self.model, nodes, solids)
        c = self.listed(c, nodes, solids) if colliders else c
        parts, changes, status = [], {}, c.status
        for kind, own in colliders.items():
            pairs = getattr(c.lists, kind)
            acted = lists.act(own, links, pairs, self.dt)
            changes[kind] = pairs.replace(springs=acted.springs)
            parts.append(acted.loads)
            status |= flag(Status.PIERCED, acted.failed)
        if self.attachments is not None and links is not None:
            loads, changes["stretch"] = self.attachments.act(nodes, links, c.lists.stretch, self.dt)
            parts.append(loads)
        loads = jax.tree.map(lambda first, *rest: sum(rest, first), *parts)
        return c._replace(lists=c.lists.replace(**changes), status=status), loads

    def rigid_substep(self, carry: Any, wrench: Array) -> Any:
        assert self.rigid is not None, "only then has it a clock"
        loaded = carry[0].replace(links_wrench=self.rigid.state.links_wrench + wrench)
        state, status = self.rigid.substep(loaded)
        return state, Frames.of(self.rigid.model, state), carry[2] | status

    def soft_substep(self, name: str, observe: Any) -> Callable[[Any, Array], Any]:
        march = self.marches[name]

        def substep(carry: Any, force: Array) -> Any:
            push = materialize(Vec3.of(force) * self.lightness[name])
            moved, held = march.substep(carry[0], push)
            if observe is None:
                return moved, None
            seen = observe(march.motion(moved)[0], held)
            return moved, carry[1] + seen / self.clocks[name].substeps

        return substep


def step(
    model: CouplingModel,
    state: CouplingState,
    marches: Mapping[str, March],
    rigid: Rigid | None,
    attached: Attached | None,
    substeps: Mapping[str, int],
    dt: Array,
    observers: Observers,
) -> Outcome:
    """Advance by `dt`. A rigid solver that does not yield is left for the caller to step."""
    names = [*marches, *["rigid"] * model.structure.rigid_yields]
    ticks = max(substeps[name] for name in names)
    clocks = {name: Clock(ticks, substeps[name], dt) for name in names}
    s = _Step(model, marches, rigid, attached, clocks)
    substep = {name: s.soft_substep(name, observers.get(name)) for name in marches}
    substep["rigid"] = s.rigid_substep
    stops = np.cumsum([len(march.points.mass) for march in marches.values()])

    def shares(loads: Tally) -> dict[str, Array]:
        return dict(zip(marches, jnp.split(loads.nodes, stops[:-1]))) | {"rigid": loads.links}

    def tick(c: _Carry) -> _Carry:
        c, loads = s.loads(c)
        solvers, saved, felt = {}, {}, shares(loads)
        for name in names:
            own = substep[name], c.solvers[name], c.saved[name], felt[name]
            solvers[name], saved[name] = clocks[name].advance(c.tick, *own)
        wrench = c.wrench + loads.links / ticks
        return c._replace(tick=c.tick + 1, solvers=solvers, saved=saved, wrench=wrench)

    solvers: dict[str, Any] = {}
    for name, march in marches.items():
        pos, observe = march.motion(march.start)[0], observers.get(name)
        solvers[name] = march.start, observe and 0 * observe(pos, pos * 0.0)
    first, healthy = jnp.int32(0), state.rank[0] * 0
    if rigid is not None and "rigid" in names:
        solvers["rigid"] = rigid.state, s.frames, healthy
    nodes, (links, solids) = s.nodes(first, solvers), s.rigid_now(first, solvers)
    none = Tally.zeros(nodes, links, ((3,), (6,)))
    saved = {name: clocks[name].blank(shares(none)[name]) for name in names}
    anchors = lax.stop_gradient((nodes.pos, solids and solids.shapes))
    end = repeat(tick, _Carry(first, solvers, saved, state, anchors, healthy, none.links), ticks)

    states, status = {}, end.status
    for name in names:
        own = end.solvers[name]
        states[name], raised = own[::2] if name == "rigid" else marches[name].finish(own[0])
        status |= raised
    observed = {name: end.solvers[name][1] for name in marches}
    return Outcome(states, end.lists, status, end.wrench, observed)
