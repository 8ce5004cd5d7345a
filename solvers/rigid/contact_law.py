"""What a contact law is given, and what it gives back."""

from typing import NamedTuple

from jax import Array

from ..geometry.shapes import Shapes
from .collision import Contacts
from .contact_jacobian import ContactJacobian
from .pair_parameters import PairParameters
from .penalties import ContactPenalty
from .state import ContactMemory, RigidSolverState


class Situation(NamedTuple):
    state: RigidSolverState
    dt: Array
    gravity: Array
    pairs: PairParameters
    contacts: Contacts
    jacobian: ContactJacobian
    shapes: Shapes


class Solution(NamedTuple):
    qacc: Array
    drift: Array  # the acceleration that positions follow, which differs only in a bounce
    unfinished: Array
    forces: Array | None  # (rows, slots) on the second geom of each contact
    memory: ContactMemory | None
    cones: ContactPenalty | None = None  # the term of the "mujoco" law
