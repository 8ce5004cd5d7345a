"""Turning status bits into an error."""

import numpy as np

from ..errors import SceneError, SimulationError, listing
from ..solvers.core.status import Status
from .hosts import gather
from .state import SimState
from .values import is_traced

_EXPLANATIONS = {
    Status.UNSTABLE: (
        "A substep is too long: the material was made stiffer, lighter or more viscous, dt was "
        "raised, or a particle crossed a whole cell or kernel",
        "Make the scene with a higher SimOptions(stiffness_headroom=) or substeps=, or max_speed= "
        "in SPHOptions or PBDOptions; a build counts substeps from the materials as added",
    ),
    Status.BLOW_UP: (
        "The motion blew up, and is frozen at its last good state",
        "Look for a non-finite or huge control, or lower SimOptions(dt=), or raise substeps=. "
        'For a robot with high gains on a light link, use RigidOptions(integrator="implicitfast"). '
        "If three hinges with no mass between them can lock as a gimbal, use set_dofs_armature()",
    ),
    Status.CONTACT_OVERFLOW: (
        "The buffer of contacts, or that of the pairs near each other, was full, so some contacts "
        "were dropped",
        "Raise RigidOptions(max_contacts=), or max_collision_pairs=. A shape on terrain must be "
        "built at about its largest size",
    ),
    Status.NEIGHBOR_OVERFLOW: (
        "A particle had more neighbours than its list holds, so some were dropped",
        "Look for particles that were put or emitted into others. Otherwise raise max_neighbors= "
        "or max_speed= in SPHOptions or PBDOptions",
    ),
    Status.COUPLING_OVERFLOW: (
        "A list of the contacts between solvers was full, so some were dropped",
        "Raise CouplerOptions(max_pairs=)",
    ),
    Status.WELD_OVERFLOW: (
        "A weld was not made, because every slot held one",
        "Delete one first, or raise RigidOptions(max_dynamic_constraints=)",
    ),
    Status.PIERCED: (
        "Soft material was pressed so far into a wall or a surface that it may have gone through",
        "Raise SimOptions(substeps=), which stiffens contact with its square, or make the wall "
        "thicker or heavier. A Tool must leave room for what it presses",
    ),
    Status.OUT_OF_BOUNDS: (
        "A particle was put, or driven, beyond the walls of its domain",
        "Widen lower_bound= and upper_bound= in MPMOptions, SPHOptions or PBDOptions",
    ),
    Status.NOT_CONVERGED: (
        "A solve did not converge",
        'Look for crushed or tangled FEM elements. Otherwise use js.init(precision="64") or more '
        "substeps, or set tolerance= or iterations= in the solver's options",
    ),
}


def check(state: SimState) -> None:
    """Raise `SimulationError` if any environment has failed. A stack of states works too."""
    if is_traced(state.status):
        raise SceneError("js.check cannot run under jit or vmap. Return the state, then check it.")
    status = np.asarray(gather(state.status))
    if not status.any():
        return
    lines = []
    for bit, (cause, remedy) in _EXPLANATIONS.items():
        if (failed := (status & bit.value) != 0).any():
            where = ""
            if status.ndim:
                envs = np.flatnonzero(failed.reshape(-1, status.shape[-1]).any(axis=0))
                where = f" in environments {listing(envs.tolist())}"
            lines.append(f"{bit.name}{where}. {cause}. {remedy}.")
    raise SimulationError("\n".join([*lines, "The status stays set until the state is reset."]))
