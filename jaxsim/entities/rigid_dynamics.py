"""The dynamics of a rigid entity: forces for motions, motions for forces, and energies."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from ..sim.contacts import rigid_accelerations
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.rigid import inverse_dynamics
from .entity import Entity
from .query import Query, bound


def _rows(query: Query) -> inverse_dynamics.Rows:
    return inverse_dynamics.Rows(*map(query.span, inverse_dynamics.Rows._fields))


def _solve(
    query: Query,
    fn: Callable[..., Array],
    known: Any,
    what: str,
    qpos: Any,
    qvel: Any,
    passive: bool,
) -> Array:
    shape = (len(query.span("dofs")),)
    values = (
        query.given(known, shape, what, scalar=True),
        None if qpos is None else query.given_qpos(qpos, "qpos"),
        None if qvel is None else query.given(qvel, shape, "qvel", scalar=True),
    )
    if not shape[0]:
        return jnp.zeros((*query.lead, 0), query.state.time.dtype)
    return query.answer(bound(fn, _rows(query), bool(passive)), *values)


class RigidDynamics(Entity):
    """All of these need the model."""

    def inverse_dynamics(
        self,
        qacc: Any,
        envs_idx: Any = None,
        *,
        qpos: Any = None,
        qvel: Any = None,
        passive: bool = False,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(dofs,): the joint forces M(q) a + c(q, v), with gravity and armature.

        Contacts, limits, joint friction, coupled joints, drives, force fields and external forces
        have no part. Values may have more leading axes than the state, as a trajectory has.

        Args:
            qacc: The accelerations a, in the order and the axes of `qvel`.
            envs_idx: The environments to ask about.
            qpos: In place of the state's.
            qvel: In place of the state's. With `qacc=0, qvel=0`, the result holds the weight.
            passive: Whether to add the forces that overcome springs and damping.
            state: The state to read, in place of the scene's.
            model: The model that goes with it.
        """
        query = Query(self, envs_idx, state, model)
        return _solve(query, inverse_dynamics.inverse, qacc, "qacc", qpos, qvel, passive)

    def forward_dynamics(
        self,
        force: Any,
        envs_idx: Any = None,
        *,
        qpos: Any = None,
        qvel: Any = None,
        passive: bool = False,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(dofs,): the accelerations for which `inverse_dynamics` gives `force`.

        For the accelerations that the simulation has, with contacts, see `get_dofs_acc`.
        """
        query = Query(self, envs_idx, state, model)
        return _solve(query, inverse_dynamics.forward, force, "force", qpos, qvel, passive)

    def get_dofs_acc(
        self,
        dofs_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(dofs,): the rate of `qvel` under all that acts now, contacts too. It costs a step."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("dofs", dofs_idx_local)
        return access.select(rigid_accelerations(access.model, access.state).dofs, rows)

    def get_links_acc(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 3): the rate of `get_links_vel`, as `get_dofs_acc` has it. At rest it is 0."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("links", links_idx_local)
        return access.select(rigid_accelerations(access.model, access.state).linear, rows)

    def get_links_acc_ang(
        self,
        links_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Array:
        """(links, 3): the rate of `get_links_ang`, as `get_dofs_acc` has it."""
        access = self._access(envs_idx, state, model)
        rows = access.rows("links", links_idx_local)
        return access.select(rigid_accelerations(access.model, access.state).angular, rows)

    def get_kinetic_energy(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """Of its links, and of its armature."""
        query = Query(self, envs_idx, state, model)
        return query.answer(bound(inverse_dynamics.kinetic_energy, _rows(query)))

    def get_potential_energy(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """Of its weight, which is 0 at the world's origin, and of its springs."""
        query = Query(self, envs_idx, state, model)
        return query.answer(bound(inverse_dynamics.potential_energy, _rows(query)))

    def get_total_energy(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Array:
        """The kinetic and the potential energy together."""
        kinetic = self.get_kinetic_energy(envs_idx, state=state, model=model)
        return kinetic + self.get_potential_energy(envs_idx, state=state, model=model)
