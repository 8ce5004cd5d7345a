"""The parameters of the rigid solver: physical numbers are leaves, structure is static."""

from functools import cached_property

import numpy as np
from jax import Array

from ..core.pytree import Static, Struct, array, static
from ..geometry.shapes import Polytopes, ShapeType
from .mechanisms import (
    Activations,
    Actuators,
    Couplings,
    Foils,
    Mechanisms,
    Medium,
    Motors,
    Muscles,
    Sites,
    Strands,
    Tendons,
    Welds,
)
from .softness import Softness
from .topology import Topology


class Links(Struct):
    pos: Array = array(2)  # (links, 3) offset in the parent's frame, m
    quat: Array = array(2)  # (links, 4) wxyz, in the parent's frame
    mass: Array = array(1, nonnegative=True)  # kg
    com: Array = array(2)  # (links, 3) in the link's frame, m
    inertia: Array = array(3, semidefinite=True)  # (links, 3, 3) about `com`, in link axes, kg m^2
    gravcomp: Array | None = array(1, default=None)  # the share of its weight that is lifted


class Joints(Struct):
    anchor: Array = array(2)  # (joints, 3) in the link's frame, m
    axis: Array = array(2)  # (joints, 3) unit, in the link's frame
    qpos0: Array = array(1)  # (qs,) the positions at which links stand at their offsets
    qpos_spring: Array = array(1)  # (qs,) the positions at which springs rest


class Dofs(Struct):
    """One row for each degree of freedom. A force is a torque where it rotates."""

    armature: Array = array(1, nonnegative=True)
    damping: Array = array(1, nonnegative=True)
    stiffness: Array = array(1)
    frictionloss: Array = array(1, nonnegative=True)
    friction_softness: Softness
    limit: Array = array(2, unbounded=True)  # (dofs, 2); for a ball, [0, 1] is its largest angle
    limit_margin: Array = array(1)
    limit_softness: Softness
    kp: Array = array(1, nonnegative=True)
    kv: Array = array(1, nonnegative=True)
    force_range: Array = array(2, unbounded=True)  # (dofs, 2) of the controllers
    actuator_force_range: Array = array(2, unbounded=True)  # (dofs, 2) of all actuators together
    rated_speed: Array | None = array(1, unbounded=True, nonnegative=True, default=None)
    stiffness_powers: Array | None = array(2, default=None)  # (dofs, 2) of x^2 and x^3
    damping_powers: Array | None = array(2, default=None)  # (dofs, 2) of v |v| and v^3


class Geoms(Struct):
    """A parameter is None if no geom of the scene has it, and then costs nothing."""

    pos: Array = array(2)  # (geoms, 3) in the link's frame, m
    quat: Array = array(2)  # (geoms, 4) wxyz, in the link's frame
    size: Array = array(2, nonnegative=True)  # (geoms, 3) as `Shapes.size`, m
    friction: Array = array(1, nonnegative=True)
    margin: Array = array(1)  # the distance at which contact begins, m
    softness: Softness
    torsional_friction: Array | None = array(1, nonnegative=True)  # torque over normal force, m
    rolling_friction: Array | None = array(1, nonnegative=True)  # the same
    restitution: Array | None = array(1, nonnegative=True)
    gap: Array | None = array(1)  # beyond the margin, contacts are reported but exert no force, m
    present: Array | None = array(1, nonnegative=True)  # 0 for the shapes of other variants
    adhesion: Array | None = array(1, nonnegative=True, default=None)  # of each contact, N
    surface_velocity: Array | None = array(2, default=None)  # (geoms, 6) and spin, in its frame


class ContactPairs(Struct):
    """The parameters of pairs that a file lists, in place of those of their geoms."""

    friction: Array = array(2, nonnegative=True)  # (pairs, 5) sliding twice, torsion, rolling twice
    margin: Array = array(1)
    gap: Array = array(1)
    softness: Softness
    adhesion: Array | None = array(1, nonnegative=True, default=None)
    friction_solref: Array | None = array(2, default=None)  # zeros for that of `softness`


class GeomSpec(Static):
    type: ShapeType
    link: int
    row: int  # of a mesh in `RigidModel.polytopes`; where a height field starts in `heights`
    grid: tuple[int, ...]  # the shape of a height field's heights
    condim: int  # in how many directions its contacts push: 1, 3, 4 or 6
    priority: int  # in a pair, the higher one sets the contact parameters
    borrows_friction: bool  # a plane with no material


class PairGroup(Static):
    """A run of `RigidStructure.pairs` that share a collider."""

    collider: str
    start: int
    stop: int
    capacity: int  # how many of them, or of a height field's triangles, are looked at in a step
    windows: tuple[tuple[int, int], ...] = ()  # the cells of a height field to look at for each


class RigidStructure(Static):
    """Everything about a rigid model that shapes the compiled program."""

    topology: Topology
    geoms: tuple[GeomSpec, ...]
    pairs: tuple[tuple[int, int], ...]  # geoms that may collide
    groups: tuple[PairGroup, ...]
    listed_pairs: tuple[tuple[int, int], ...]  # for each `ContactPairs` row: its pair or -1; condim
    mechanisms: Mechanisms
    couplings: tuple[tuple[int, int], ...]  # follower and leader joints; leader -1 for none
    limited_balls: tuple[int, ...]
    point_masses: tuple[int, ...]  # links whose constraints scale with their mass alone
    enable_joint_limit: bool
    integrator: str
    contact_model: str
    cone: str
    friction_mixing: str
    softness_mixing: str
    max_contacts: int
    iterations: int | None
    tolerance: float | None
    friction_passes: int
    tools: tuple[int, ...] = ()  # free links that keep their velocity; see `tools.py`
    self_lifting: tuple[int, ...] = ()  # joints whose actuators supply their `gravcomp`
    safe_softness: bool = True  # no time constant of a constraint is below two steps
    noslip_iterations: int = 0

    @cached_property
    def pair_table(self) -> np.ndarray:
        return np.array(self.pairs, np.int32).reshape(-1, 2).T

    @cached_property
    def geom_links(self) -> np.ndarray:
        return np.array([geom.link for geom in self.geoms], np.int32)

    @cached_property
    def shape_rows(self) -> np.ndarray:
        """Of each geom in `RigidModel.polytopes`."""
        rows = [g.row if g.type == ShapeType.MESH else g.type for g in self.geoms]
        return np.array(rows, np.int32)

    @cached_property
    def pair_condim(self) -> np.ndarray:
        """That of the geom of higher priority, or else the larger."""
        priority, condim = np.array([(g.priority, g.condim) for g in self.geoms]).T
        own, ranks = condim[self.pair_table], priority[self.pair_table]
        result = np.max(np.where(ranks == ranks.max(axis=0), own, 0), axis=0)
        for pair, listed in self.listed_pairs:
            if pair >= 0:
                result[pair] = listed
        return np.asarray(result)

    @cached_property
    def contact_rows(self) -> int:
        return int(self.pair_condim.max(initial=3))

    @property
    def is_impulsive(self) -> bool:
        """Whether contact is solved for the velocity after a step, and not for an acceleration."""
        return self.contact_model == "coulomb" and bool(self.pairs)


class RigidModel(Struct):
    structure: RigidStructure = static()
    links: Links
    joints: Joints
    dofs: Dofs
    geoms: Geoms
    actuators: Actuators
    couplings: Couplings
    impratio: Array = array(0, nonnegative=True)  # friction's stiffness over the normal's
    gravity: Array | None = array(1)  # set only where it differs from the scene's
    contact_stiffness: Array | None = array(0, nonnegative=True)  # of the "coulomb" law
    gradient_reach: Array | None = array(0, nonnegative=True)  # m; see `before_touch.py`
    heights: Array | None = array(1, role="cache")  # of all height fields, from -1 to 1
    polytopes: Polytopes | None
    contact_pairs: ContactPairs | None
    sites: Sites | None = None
    tendons: Tendons | None = None
    strands: Strands | None = None
    activations: Activations | None = None
    muscles: Muscles | None = None
    motors: Motors | None = None
    tendon_couplings: Couplings | None = None
    welds: Welds | None = None
    weld_softness: Softness | None = None  # one row, for all that are made at run time
    medium: Medium | None = None
    foils: Foils | None = None
    mounts0: Array | None = array(2, default=None)  # with `qpos0`, where tendons are measured from

    @property
    def topology(self) -> Topology:
        return self.structure.topology

    def heights_of(self, geom: int) -> Array:
        """The grid of a geom that is a height field."""
        assert self.heights is not None, "a model with a height field has its heights"
        field = self.structure.geoms[geom]
        return self.heights[field.row :][: field.grid[0] * field.grid[1]].reshape(field.grid)
