"""The kinematic solver's model and state: those of rigid bodies that nothing moves or touches."""

from collections.abc import Sequence

from ..description import EntityDescription, SceneDescription
from ..options import SceneOptions
from ..solvers.rigid.model import RigidModel
from ..solvers.rigid.state import RigidSolverState
from .rigid import assemble, row_counts

__all__ = ["build", "row_counts"]


def build(
    entities: Sequence[EntityDescription], scene: SceneDescription
) -> tuple[RigidModel, RigidSolverState, int]:
    """Its entities have no geoms and no masses, and no option of the scene bears on them."""
    return *assemble(entities, SceneOptions()), 1
