"""Nodes that are held to points of rigid links."""

import jax.numpy as jnp
from jax import Array

from ..continuum.march import Attached
from ..core.arrays import gathered, materialize
from ..core.compaction import select
from ..core.pytree import Struct
from ..core.vector import Vec3
from . import springs
from .ends import Nodes, OnLinks, OnNodes, Tally
from .links import Links, Mobility
from .lists import on_front


class Attachments(Struct):
    """The attached nodes first, and then slots that are not in use."""

    count: Array
    node: Array
    link: Array
    anchor: Vec3
    mobility: Array

    @staticmethod
    def of(attached: Attached, present: Array, mobility: Mobility | None) -> "Attachments":
        held = present & (attached.link >= 0)
        node = select(held, len(held)).items
        link, anchor = gathered((jnp.maximum(attached.link, 0), Vec3.of(attached.anchor)), node)
        own = jnp.zeros_like(anchor.x) if mobility is None else mobility.at(link, anchor)
        return Attachments(jnp.sum(held, dtype=jnp.int32), node, link, *materialize((anchor, own)))

    def act(self, nodes: Nodes, links: Links, stretch: Array, dt: Array) -> tuple[Tally, Array]:
        """The loads, and each node's new `stretch`."""

        def on_first(n: int) -> tuple[Tally, Array]:
            if not n:
                return Tally.zeros(nodes, links, ((3,), (6,))), stretch
            node, link, filled = (
                self.node[:n],
                self.link[:n],
                jnp.arange(n, dtype=jnp.int32) < self.count,
            )
            point = gathered(links.pose, link).apply(Vec3(*(x[:n] for x in self.anchor)))
            ends = (
                OnNodes((node,), None),
                OnLinks(links, link, materialize(point), self.mobility[:n]),
            )
            loads, now = springs.tie(nodes, ends, filled, gathered(stretch, node), dt)
            return loads, stretch.at[jnp.where(filled, node, len(stretch))].set(now, mode="drop")

        return on_front(on_first, self.count, len(self.node), least=0)
