"""The parameters of the rigid solver: physical numbers are leaves, structure is static."""

from jax import Array

from ..core.pytree import Static, Struct, array, static
from ..geometry.shapes import ShapeType
from .topology import Topology


class Links(Struct):
    pos: Array = array(2)  # (links, 3) offset in the parent's frame, m
    quat: Array = array(2)  # (links, 4) wxyz, in the parent's frame
    mass: Array = array(1, nonnegative=True)  # kg
    com: Array = array(2)  # (links, 3) in the link's frame, m
    inertia: Array = array(3, semidefinite=True)  # (links, 3, 3) about `com`, in link axes, kg m^2


class Joints(Struct):
    anchor: Array = array(2)  # (joints, 3) in the link's frame, m
    axis: Array = array(2)  # (joints, 3) unit, in the link's frame
    qpos0: Array = array(1)  # (qs,) the positions at which links stand at their offsets
    qpos_spring: Array = array(1)  # (qs,) the positions at which springs rest


class Softness(Struct):
    """How constraints yield, in MuJoCo's terms. See `softness.py`."""

    solref: Array = array(2)  # (n, 2) time constant and damping ratio, or -stiffness and -damping
    solimp: Array = array(2)  # (n, 5) impedance at 0 and at width; width, midpoint, power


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


class Geoms(Struct):
    pos: Array = array(2)  # (geoms, 3) in the link's frame, m
    quat: Array = array(2)  # (geoms, 4) wxyz, in the link's frame
    size: Array = array(2, nonnegative=True)  # (geoms, 3) as `Shapes.size`, m
    friction: Array = array(1, nonnegative=True)
    margin: Array = array(1)  # the distance at which contact begins, m
    softness: Softness
    hulls: Array = array(3, role="cache")  # (hulls, vertices, 3) from -1 to 1, padded with repeats


class Actuators(Struct):
    """force = (gain . x) ctrl + bias . x, where x = (1, length, velocity)."""

    gear: Array = array(2)  # (actuators, 6) over the degrees of freedom of the joint
    gain: Array = array(2)  # (actuators, 3)
    bias: Array = array(2)  # (actuators, 3)
    ctrl_range: Array = array(2, unbounded=True)  # (actuators, 2)
    force_range: Array = array(2, unbounded=True)  # (actuators, 2)


class Couplings(Struct):
    """One joint follows a polynomial of another, both measured from `qpos0`."""

    coefficients: Array = array(2)  # (couplings, 5) lowest power first
    softness: Softness


class GeomSpec(Static):
    type: ShapeType
    link: int
    hull: int  # row of `Geoms.hulls`, or -1
    frictional: bool  # condim 3 rather than 1
    priority: int  # in a pair, the higher one sets the contact parameters
    borrows_friction: bool  # a plane with no material


class RigidStructure(Static):
    """Everything about a rigid model that shapes the compiled program."""

    topology: Topology
    geoms: tuple[GeomSpec, ...]
    pairs: tuple[tuple[int, int], ...]  # geoms that may collide, sorted by their types
    watched_pairs: tuple[tuple[int, int], ...]  # those with no collider: reported if they meet
    actuator_joint: tuple[int, ...]
    actuator_wraps: tuple[bool, ...]  # a servo on a ball joint takes the short way round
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

    @property
    def topology(self) -> Topology:
        return self.structure.topology
