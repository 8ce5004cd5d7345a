"""The static structure of the kinematic trees, and the index tables that follow from it."""

import enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.blocks import Partition
from ..core.pytree import Static

DENSE_DOFS = 96
"""Up to this many degrees of freedom, one dense factorisation is faster than iterating."""


class JointType(enum.IntEnum):
    """A link with no joint is fixed to its parent."""

    FREE = 0
    BALL = 1
    SLIDE = 2
    HINGE = 3

    @property
    def n_qs(self) -> int:
        return (7, 4, 1, 1)[self]

    @property
    def n_dofs(self) -> int:
        return (6, 3, 1, 1)[self]


class Frames(NamedTuple):
    """The chain of transforms: the world, each mount, then each joint or jointless link."""

    parent: np.ndarray
    offset: np.ndarray  # row in (identity, mounts, link offsets)
    joint: np.ndarray  # -1 for none
    of_link: np.ndarray
    of_joint: np.ndarray


def _ints(values: object) -> np.ndarray:
    return np.asarray(values, dtype=np.int32)


class Topology(Static):
    """Links come after their parents, and joints in the order of their links."""

    link_parent: tuple[int, ...]  # -1 for the world
    joint_link: tuple[int, ...]
    joint_type: tuple[JointType, ...]

    @property
    def n_links(self) -> int:
        return len(self.link_parent)

    @property
    def n_qs(self) -> int:
        return int(self.q_start[-1])

    @property
    def n_dofs(self) -> int:
        return int(self.dof_start[-1])

    @cached_property
    def q_start(self) -> np.ndarray:
        """Where each joint starts in `qpos`, and then its length."""
        return _ints(np.cumsum([0] + [kind.n_qs for kind in self.joint_type]))

    @cached_property
    def dof_start(self) -> np.ndarray:
        """Where each joint starts in `qvel`, and then its length."""
        return _ints(np.cumsum([0] + [kind.n_dofs for kind in self.joint_type]))

    def joints_of_type(self, *kinds: JointType) -> np.ndarray:
        return _ints([j for j, kind in enumerate(self.joint_type) if kind in kinds])

    @cached_property
    def dof_joint(self) -> np.ndarray:
        return _ints(np.repeat(np.arange(len(self.joint_type)), np.diff(self.dof_start)))

    @cached_property
    def dof_link(self) -> np.ndarray:
        return _ints(self.joint_link)[self.dof_joint]

    @cached_property
    def dof_type(self) -> np.ndarray:
        return _ints(self.joint_type)[self.dof_joint]

    @cached_property
    def dof_place(self) -> np.ndarray:
        """The index of each degree of freedom within its joint."""
        return _ints(np.arange(self.n_dofs) - self.dof_start[self.dof_joint])

    @cached_property
    def dof_is_scalar(self) -> np.ndarray:
        return np.isin(self.dof_type, (JointType.SLIDE, JointType.HINGE))

    @cached_property
    def dof_is_world_axis(self) -> np.ndarray:
        """The translations of free joints."""
        return (self.dof_type == JointType.FREE) & (self.dof_place < 3)

    @cached_property
    def dof_is_rotation(self) -> np.ndarray:
        return ~self.dof_is_world_axis & (self.dof_type != JointType.SLIDE)

    @cached_property
    def quaternions(self) -> tuple[np.ndarray, np.ndarray]:
        """For ball and free joints: indices (n, 4) of quaternions, and (n, 3) of spins."""
        ends = self.joints_of_type(JointType.FREE, JointType.BALL)[:, None] + 1
        return self.q_start[ends] + _ints(range(-4, 0)), self.dof_start[ends] + _ints(range(-3, 0))

    @cached_property
    def straight(self) -> tuple[np.ndarray, np.ndarray]:
        """The entries of `qpos` and `qvel` for which one is the plain rate of the other."""
        quats, spins = self.quaternions
        return (
            _ints(np.setdiff1d(np.arange(self.n_qs), quats)),
            _ints(np.setdiff1d(np.arange(self.n_dofs), spins)),
        )

    @cached_property
    def ancestors(self) -> np.ndarray:
        """[a, b]: link b is link a or one of its ancestors."""
        mask = np.eye(self.n_links, dtype=bool)
        for link, parent in enumerate(self.link_parent):
            if parent >= 0:
                mask[link] |= mask[parent]
        return mask

    @cached_property
    def moves(self) -> np.ndarray:
        """[link, dof]: the degree of freedom moves the link."""
        return self.ancestors[:, self.dof_link]

    @cached_property
    def related(self) -> np.ndarray:
        """[a, b]: one of two degrees of freedom moves the other's link. M is zero elsewhere."""
        above = self.moves[self.dof_link]
        return above | above.T

    @cached_property
    def dof_is_loose(self) -> np.ndarray:
        """Of a free body with no joints below."""
        return np.asarray((self.dof_type == JointType.FREE) & (self.related.sum(axis=1) == 6))

    @cached_property
    def carries(self) -> np.ndarray:
        """[a, b]: degree of freedom b moves the axis of degree of freedom a."""
        earlier = self.dof_joint[None] <= self.dof_joint[:, None]
        return self.moves[self.dof_link] & earlier & ~self.dof_is_world_axis[:, None]

    @cached_property
    def link_tree(self) -> np.ndarray:
        """The first moving ancestor of each link; a link that never moves stands for itself."""
        moving = self.ancestors & self.moves.any(axis=1)
        return _ints(np.where(moving.any(axis=1), moving.argmax(axis=1), np.arange(self.n_links)))

    @cached_property
    def partition(self) -> Partition:
        """The blocks of the mass matrix: one for each tree, or one for all of a small scene."""
        trees = self.link_tree[self.dof_link]
        return Partition(tuple((trees * (self.n_dofs > DENSE_DOFS)).tolist()))

    @cached_property
    def free_links(self) -> frozenset[int]:
        return frozenset(self.joint_link[j] for j in self.joints_of_type(JointType.FREE))

    @cached_property
    def mounted_links(self) -> tuple[int, ...]:
        """Root links with no free joint. Each hangs on a mount, whose pose is state."""
        roots = (link for link, parent in enumerate(self.link_parent) if parent < 0)
        return tuple(link for link in roots if link not in self.free_links)

    @cached_property
    def frames(self) -> Frames:
        first_link = 1 + len(self.mounted_links)
        rows = [(0, i, -1) for i in range(first_link)]
        of_link: list[int] = []
        for link, parent in enumerate(self.link_parent):
            if link in self.free_links:
                above, offset = 0, 0
            else:
                above = of_link[parent] if parent >= 0 else 1 + self.mounted_links.index(link)
                offset = first_link + link
            for joint in [j for j, owner in enumerate(self.joint_link) if owner == link] or [-1]:
                rows.append((above, offset, joint))
                above, offset = len(rows) - 1, 0
            of_link.append(above)
        parents, offsets, joints = _ints(rows).T
        return Frames(parents, offsets, joints, _ints(of_link), _ints(np.flatnonzero(joints >= 0)))
