"""A handle on a body of tetrahedra."""

from functools import cached_property
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..assets.tetrahedra import surface_of
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import as_array, is_traced
from ..solvers.core.vector import Mat3, Vec3
from ..solvers.fem import queries
from .access import Access, shape_of
from .deformable_material import DeformableMaterial
from .deformable_motion import point_accessors


class FEMEntity(DeformableMaterial):
    """Its "particles" are its vertices."""

    _POINTS, _CELLS = "vertices", "elements"
    _QUERIES: ClassVar[Any] = queries

    get_particles_pinned = point_accessors("pinned", "whether it is constrained", (), bool)[0]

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

    def _targets(self, access: Access, rows: Any, target_poss: Any) -> Array:
        if target_poss is None:
            value = jnp.take(access.part.pos, jnp.asarray(rows), axis=-2)
        else:
            if shape_of(rows) == (1,) and as_array(target_poss, float, "target_poss").ndim == 1:
                target_poss = [target_poss]
            value = access.value(target_poss, (*shape_of(rows), 3), "target_poss", finite=False)
        return access.assigned("target", rows, value)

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
        access = self._access(envs_idx, state, model)
        rows = access.rows("vertices", verts_idx_local)
        target = self._targets(access, rows, target_poss)
        pinned = access.assigned("pinned", rows, np.int32(1))
        return access.commit(access.part.replace(pinned=pinned, target=target))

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
        rows = access.rows("vertices", verts_idx_local)
        pinned = access.select(access.part.pinned, rows)
        if not is_traced(pinned) and not np.all(pinned):
            raise SceneError("Some of these vertices are free. Call set_vertex_constraints first.")
        return access.commit(access.part.replace(target=self._targets(access, rows, target_poss)))

    def remove_vertex_constraints(
        self,
        verts_idx_local: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        access = self._access(envs_idx, state, model)
        rows = access.rows("vertices", verts_idx_local)
        return access.commit(
            access.part.replace(pinned=access.assigned("pinned", rows, np.int32(0)))
        )
