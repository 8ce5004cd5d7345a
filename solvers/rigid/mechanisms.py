"""The parameters of what acts beside the joints: tendons, actuators, welds and the medium.

A group that a scene lacks is None in its model, and costs nothing. In a spec, -1 names no row.
"""

from typing import NamedTuple

from jax import Array

from ..core.pytree import Static, Struct, array
from .softness import Softness


class Sites(Struct):
    pos: Array = array(2)  # (sites, 3) in the link's frame, m
    quat: Array = array(2)  # (sites, 4) wxyz, in the link's frame


class Tendons(Struct):
    stiffness: Array = array(2)  # (tendons, 3) of the stretch, its square and its cube
    damping: Array = array(2)  # (tendons, 3) of the rate v, of v |v| and of v^3
    slack: Array = array(2)  # (tendons, 2) the lengths between which the spring rests
    armature: Array = array(1, nonnegative=True)
    frictionloss: Array = array(1, nonnegative=True)
    friction_softness: Softness
    limit: Array = array(2, unbounded=True)  # (tendons, 2)
    limit_margin: Array = array(1)
    limit_softness: Softness
    actuator_force_range: Array = array(2, unbounded=True)  # (tendons, 2) of all on it together


class TendonSpec(NamedTuple):
    is_cable: bool  # it cannot push, even by its damper
    is_limited: bool
    has_friction: bool
    has_armature: bool


class Strands(Struct):
    """The terms whose sum is a tendon's length: a joint's position, or a path between two sites."""

    weight: Array = array(1)


class StrandSpec(NamedTuple):
    tendon: int
    joint: int
    first: int  # a site
    second: int
    geom: int  # a sphere or cylinder in the way
    side: int  # a site, on whose side of the geom the path stays
    through: bool  # the path goes through the geom, and not around it


class Actuators(Struct):
    """One row for each input: force = (gain . x) u + bias . x, where x = (1, length, velocity).

    u is the control, or the activation if there is one. A device of several inputs has a row for
    each, and exerts its force through the first.
    """

    gear: Array = array(2)  # (actuators, 6) over a joint's degrees of freedom, or force and torque
    gain: Array = array(2)  # (actuators, 3)
    bias: Array = array(2)  # (actuators, 3)
    ctrl_range: Array = array(2, unbounded=True)  # (actuators, 2)
    force_range: Array = array(2, unbounded=True)  # (actuators, 2)
    rod: Array | None = array(1, nonnegative=True, default=None)  # of a slider-crank, m


class ActuatorSpec(NamedTuple):
    transmission: str  # see `transmissions.py`
    joint: int
    tendon: int
    site: int
    reference: int  # a site
    link: int
    activation: int
    early: bool  # the force is that of the activation after the step
    wraps: bool  # a servo on a rotation takes the short way round


class Activations(Struct):
    times: Array = array(2, nonnegative=True)  # (n, 3) to rise and to fall, s; the width between
    range: Array = array(2, unbounded=True)  # (n, 2)


class ActivationSpec(NamedTuple):
    dynamics: str  # see `activations.py`
    actuator: int


class Muscles(Struct):
    """Hill-type force curves, which add to their actuator's gain and bias. See `muscles.py`."""

    tendon_length: Array = array(1)  # the part of the actuator's length that is not muscle
    optimal_length: Array = array(1, nonnegative=True)
    active_force: Array = array(1)  # at the optimal length and at rest
    passive_force: Array = array(1)  # at `longest`
    shortest: Array = array(1)  # this and the next two are in optimal lengths
    longest: Array = array(1)
    top_speed: Array = array(1, nonnegative=True)
    stretched_force: Array = array(1)  # in a fast stretch, over the force at rest


class MuscleSpec(NamedTuple):
    actuator: int


class Motors(Struct):
    """DC motors behind PID controllers. See `motors.py`."""

    kp: Array = array(1)
    ki: Array = array(1)
    kd: Array = array(1)
    slew_rate: Array = array(1, nonnegative=True)  # of the first input
    windup: Array = array(1, unbounded=True)  # the largest integral of the error
    voltage_limit: Array = array(1, unbounded=True)  # of the controller
    resistance: Array = array(1, nonnegative=True)  # at the reference temperature
    constant: Array = array(1, nonnegative=True)  # torque for a unit of current
    electrical_time: Array = array(1, nonnegative=True)  # inductance over resistance
    current_rate: Array = array(1, unbounded=True)  # the fastest change of current
    thermal_resistance: Array = array(1, nonnegative=True)
    heat_capacity: Array = array(1, nonnegative=True)
    temperature_coefficient: Array = array(1)
    ambient: Array = array(1)  # above the reference temperature
    cogging: Array = array(2)  # (motors, 3) amplitude, poles and phase
    bristles: Array = array(2)  # (motors, 2) stiffness and damping
    friction: Array = array(2)  # (motors, 3) sliding, static, and the speed between them


class MotorSpec(NamedTuple):
    actuator: int  # exerts the force
    inputs: tuple[int, ...]  # the actuators of position, velocity, feedforward and voltage
    states: tuple[int, ...]  # the activations of setpoint, integral, heat, bristles and current


class GimbalSpec(NamedTuple):
    """An orientation servo, whose torque is that of three actuators in a row."""

    actuator: int
    by_quaternion: bool  # it has a fourth input


class Couplings(Struct):
    """One joint, or tendon, follows a polynomial of another. Both are measured from `qpos0`."""

    coefficients: Array = array(2)  # (couplings, 5) lowest power first
    softness: Softness


class Welds(Struct):
    """A frame on each of two links, which are held together."""

    first_pos: Array = array(2)
    first_quat: Array = array(2)
    second_pos: Array = array(2)
    second_quat: Array = array(2)
    torque_scale: Array = array(1, nonnegative=True)  # m; 0 leaves rotation free
    softness: Softness


class WeldSpec(NamedTuple):
    first: int  # a link
    second: int


class Medium(Struct):
    """The fluid that all links move in. See `drag.py`."""

    density: Array = array(0, nonnegative=True)
    viscosity: Array = array(0, nonnegative=True)
    wind: Array = array(1)
    principal_axes: Array = array(2)  # (links, 4) wxyz of each link's box, in the link's frame


class Foils(Struct):
    """Ellipsoids that meet the medium in place of their link's box."""

    pos: Array = array(2)  # (foils, 3) in the link's frame
    quat: Array = array(2)
    radii: Array = array(2, nonnegative=True)
    drag: Array = array(2)  # (foils, 3) blunt, slender and angular
    lift: Array = array(2)  # (foils, 2) of Kutta and of Magnus
    added_mass: Array = array(2)  # (foils, 3) over the density, m^3
    added_inertia: Array = array(2)  # (foils, 3) over the density, m^5


class FoilSpec(NamedTuple):
    link: int


class SiteSpec(NamedTuple):
    link: int


class CouplingSpec(NamedTuple):
    follower: int
    leader: int


class Mechanisms(Static):
    """What the rows of each group are attached to."""

    sites: tuple[SiteSpec, ...] = ()
    tendons: tuple[TendonSpec, ...] = ()
    strands: tuple[StrandSpec, ...] = ()
    actuators: tuple[ActuatorSpec, ...] = ()
    activations: tuple[ActivationSpec, ...] = ()
    muscles: tuple[MuscleSpec, ...] = ()
    motors: tuple[MotorSpec, ...] = ()
    gimbals: tuple[GimbalSpec, ...] = ()
    tendon_couplings: tuple[CouplingSpec, ...] = ()
    welds: tuple[WeldSpec, ...] = ()
    foils: tuple[FoilSpec, ...] = ()
