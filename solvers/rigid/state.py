"""The state of the rigid solver."""

import enum

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.pytree import Struct, array
from ..core.status import is_bounded


class ControlMode(enum.IntEnum):
    """What `dofs_target` means."""

    FORCE = 0
    VELOCITY = 1
    POSITION = 2


class ContactMemory(Struct):
    """What the contacts of the last step held, for the "coulomb" law to go on from."""

    keys: Array = array(1, role="cache")  # (slots,) as `Contacts.key`
    held: Array = array(2, role="cache")  # (4 or 7, slots) normal force, world friction and torque


class DynamicWelds(Struct):
    """Slots for the welds that are made at run time."""

    pairs: Array = array(2, role="control")  # (slots, 2) links; -1 is the world; see `welds.FREE`
    pose: Array = array(2, role="control")  # (slots, 7) of the first link, in the second's frame


class RigidSolverState(Struct):
    """All that the future of the rigid bodies depends on, and the link poses as outputs."""

    qpos: Array = array(1)  # a free joint has position, then quaternion
    qvel: Array = array(1)  # a free joint has world linear, then body angular velocity
    qacc: Array = array(1, role="cache")  # of the last solve, where the next one starts
    links_pos: Array = array(2, role="output")  # (links, 3) in the world
    links_quat: Array = array(2, role="output")  # (links, 4) wxyz, in the world
    mounts: Array = array(2)  # (mounts, 7) position and wxyz under each root with no free joint
    ctrl: Array = array(1, role="control")  # (actuators,)
    dofs_target: Array = array(1, role="control")
    dofs_mode: Array = array(1, role="control")  # `ControlMode` values
    links_wrench: Array = array(2)  # (links, 6) world force and torque at the centre of mass
    contacts: ContactMemory | None = None
    activation: Array | None = array(1, default=None)  # the states of actuators
    couplings_active: Array | None = array(1, role="control", default=None)  # 1 or 0
    tendon_couplings_active: Array | None = array(1, role="control", default=None)
    welds_active: Array | None = array(1, role="control", default=None)
    dynamic_welds: DynamicWelds | None = None


def is_sound(state: RigidSolverState) -> Array:
    sound = is_bounded(state.qpos, state.qvel)
    return sound if state.activation is None else sound & jnp.all(jnp.isfinite(state.activation))


def frozen(state: RigidSolverState) -> RigidSolverState:
    """The state to keep after a step from `state` failed: the same, less any non-finite input."""
    return state.replace(
        qvel=safe.finite_or(state.qvel, 0.0),  # which is the input of a tool
        ctrl=safe.finite_or(state.ctrl, 0.0),
        dofs_target=safe.finite_or(state.dofs_target, 0.0),
        links_wrench=jnp.zeros_like(state.links_wrench),
    )
