"""One step of the rigid solver, for one environment."""

import jax.numpy as jnp
from jax import Array, lax

from ..fields.pull import Pull
from . import tools
from .before_touch import feel
from .forward import Derived
from .integrators import implicit_in_velocity, impulsive, runge_kutta
from .kinematics import with_link_poses
from .model import RigidModel
from .state import RigidSolverState


def step(
    model: RigidModel,
    derived: Derived,
    state: RigidSolverState,
    substeps: int = 1,
    pull: Pull | None = None,
) -> tuple[RigidSolverState, Array]:
    """Advance by `substeps` times `derived.dt`, and return the status bits that this raised."""
    derived = derived.replace(pull=pull)
    method = runge_kutta if model.structure.integrator == "rk4" else implicit_in_velocity
    method = impulsive if model.structure.is_impulsive else method

    def substep(state: RigidSolverState, _: None = None) -> tuple[RigidSolverState, Array]:
        after, status = state, jnp.int32(0)
        if not tools.dof_mask(model).all():  # tools alone need no solve
            after, status = method(model, derived, state)
            after = feel(model, derived, after)
        return tools.keep_course(model, derived.dt, state, after), status

    if not model.topology.n_dofs:
        status = jnp.int32(0)
    elif substeps == 1:
        state, status = substep(state)
    else:
        state, statuses = lax.scan(substep, state, length=substeps)
        status = jnp.bitwise_or.reduce(statuses)
    state = state.replace(links_wrench=jnp.zeros_like(state.links_wrench))
    return with_link_poses(model, state), status
