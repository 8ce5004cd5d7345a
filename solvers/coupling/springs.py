"""The force between two ends: a damped spring, as stiff as their masses and substeps allow.

Its compliance is the sum over both ends of substep^2 / mass, over `STIFFNESS`. Friction is a second
spring that slips at Coulomb's limit. The two ends get opposite forces, so momentum is kept exactly.

A spring is compressed only as fast as its ends approach, plus `PARTING_SPEED`. So an overlap that
no motion led to, as at the start or after a body is put somewhere, is undone gently.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import materialize, stack
from ..core.vector import Vec3
from .ends import Nodes, OnLinks, OnNodes, Tally
from .links import Links

STIFFNESS = 0.4
PARTING_SPEED = 0.1  # m/s

_REELING_SPEED = 1.0  # m/s, at which an attached point follows a link that was put elsewhere
_DEEP = 0.25  # in sizes: an overlap of more is not forced if it does not yield
_JAMMED = 5  # ticks of parting, after which it has not
_NOTICE = 0.1  # in sizes: a spring takes its share of the mass over this gap before it acts


class Touch(NamedTuple):
    """What a collider answers about some sites."""

    site: OnNodes
    other: OnNodes | OnLinks
    depth: Array  # negative across a gap
    normal: Vec3  # the way that the site is pushed
    side: Array  # for the collider to remember
    friction: Array
    drag: Array
    size: Array  # of the site's body
    deepest: Array  # beyond this depth the site may be lost to the other side


class Acted(NamedTuple):
    loads: Tally  # forces on nodes; forces and torques at the links' centres of mass
    springs: Array
    failed: Array


def _stiffness(
    nodes: Nodes, links: Links | None, ends: tuple[OnNodes, OnNodes | OnLinks], acting: Array
) -> Array:
    counts = Tally.zeros(nodes, links, ((), ()))
    counts = ends[1].count(ends[0].count(counts, acting), acting)
    give = ends[0].give(nodes, counts) + ends[1].give(nodes, counts)
    return materialize(safe.divide(STIFFNESS, jnp.where(acting < 1, 0.0, give)))


def _loads(
    nodes: Nodes, links: Links | None, ends: tuple[OnNodes, OnNodes | OnLinks], force: Vec3
) -> Tally:
    return ends[1].receive(ends[0].receive(Tally.zeros(nodes, links, ((3,), (6,))), force), -force)


def contact(
    nodes: Nodes, links: Links | None, touch: Touch, filled: Array, springs: Array, dt: Array
) -> Acted:
    ends, normal = (touch.site, touch.other), touch.normal
    vel = materialize(touch.site.velocity(nodes) - touch.other.velocity(nodes))
    closing = vel.dot(normal) * -dt
    jammed = (springs[0] > _JAMMED * PARTING_SPEED * dt) & (
        touch.depth > springs[0] + _DEEP * touch.size
    )
    allowed = springs[0] + closing + jnp.where(jammed, 0.0, PARTING_SPEED * dt)
    depth = jnp.where(touch.depth < allowed, touch.depth, allowed)
    acting = safe.clip(1 + (depth + closing) / (_NOTICE * touch.size), 0.0, 1.0)
    depth, pressed, acting = materialize(
        [jnp.where(filled & (x > 0), x, 0.0) for x in (depth, depth + closing, acting)]
    )
    stiffness = _stiffness(nodes, links, ends, acting)

    slip = materialize(vel.reject(normal) * dt)
    shear = materialize(Vec3(*springs[1:4]).reject(normal) + slip)
    limit, wet = touch.friction * pressed, safe.clip(pressed / (1e-3 * touch.size), 0.0, 1.0)
    held, kept, drag = materialize(
        (
            safe.share_within(limit, (shear + slip).norm()) * stiffness,
            safe.share_within(limit, shear.norm()),
            wet * safe.divide(touch.drag * stiffness, touch.drag + stiffness * dt),
        )
    )
    force = materialize(normal * (stiffness * pressed) - (shear + slip) * held - slip * drag)
    springs = stack((depth, shear * kept, jnp.where(filled, touch.side, 0.0)))
    return Acted(_loads(nodes, links, ends, force), springs, jnp.any(depth > touch.deepest))


def tie(
    nodes: Nodes, ends: tuple[OnNodes, OnLinks], filled: Array, stretch: Array, dt: Array
) -> tuple[Tally, Array]:
    """Nodes that are attached to points of links: the loads, and the new `stretch`."""
    node, link = ends
    gap, vel = node.mean(nodes.pos) - link.point, node.velocity(nodes) - link.velocity(nodes)
    length = gap.norm()
    allowed = stretch + (safe.divide(vel.dot(gap), length) + _REELING_SPEED) * dt
    slack = (length > allowed) & (length > _REELING_SPEED * dt)
    share = jnp.where(slack, safe.divide(jnp.maximum(allowed, 0), length), 1.0)
    stiffness = _stiffness(nodes, link.links, ends, filled.astype(length.dtype))
    force = materialize((gap * share + vel * dt) * -stiffness)
    return _loads(nodes, link.links, ends, force), length * share
