"""A handle on a body of tetrahedra."""

from functools import cached_property
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..assets.tetrahedra import surface_of
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core.vector import Mat3, Vec3
from ..solvers.fem import queries
from .access import Access
from .continuum import Continuum
from .pins import Pinnable


class FEMEntity(Continuum, Pinnable):
    """Its "particles" are its vertices."""

    _POINTS, _CELLS = "vertices", "elements"
    _QUERIES: ClassVar[Any] = queries

    @property
    def n_vertices(self) -> int:
        return self.n_particles

    @property
    def n_elements(self) -> int:
        return len(self.elems)

    @property
    def elems(self) -> np.ndarray:
        """(n_elements, 4): the vertices of each tetrahedron."""
        return np.asarray(self.desc.body.tets)

    @cached_property
    def surface_triangles(self) -> np.ndarray:
        """(n, 3): the vertices of each outer face, anticlockwise from outside."""
        return surface_of(self.elems)

    def _rest_volumes(self, access: Access) -> Array:
        points = access.parameter("rest_pos", access.rows("vertices"))
        first, *others = (Vec3.of(points[..., corner, :]) for corner in self.elems.T)
        return jnp.abs(Mat3(*(other - first for other in others)).determinant()) / 6

    def set_vertex_constraints(
        self,
        verts_idx_local: Any = None,
        target_poss: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Make vertices reach targets by the end of each step. By default, hold them still."""
        return self._pin(self._access(envs_idx, state, model), verts_idx_local, target_poss)

    def update_constraint_targets(
        self,
        verts_idx_local: Any,
        target_poss: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Move the targets of vertices that are constrained."""
        access = self._access(envs_idx, state, model)
        return self._retarget(access, verts_idx_local, target_poss, "set_vertex_constraints")

    def remove_vertex_constraints(
        self,
        verts_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        return self._release(self._access(envs_idx, state, model), verts_idx_local)
