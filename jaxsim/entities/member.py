"""What the handles on a scene's force fields and sensors share."""

from typing import Any, Generic, TypeVar

import jax.numpy as jnp
import numpy as np

from ..description import FieldDescription, SensorDescription
from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import is_traced
from .access import Access
from .world import World

Description = TypeVar("Description", FieldDescription, SensorDescription)


def checked_seed(given: Any) -> Any:
    value = jnp.asarray(given) if is_traced(given) else np.asarray(given)
    if value.dtype.kind not in "iu" or (not is_traced(value) and np.any(value >= 2**31)):
        raise SceneError(f"seed must be an integer below 2**31, but got {given!r}.")
    return value.astype(np.int32)


class Member(Generic[Description]):
    def __init__(self, world: World, desc: Description) -> None:
        self._world = world
        self.desc: Description = desc

    @property
    def name(self) -> str:
        return self.desc.name

    @property
    def uid(self) -> str:
        return self.desc.uid

    def _access(self, envs_idx: Any, state: SimState | None, model: Model | None) -> Access:
        return Access(self._world, self.desc, envs_idx, state, model)
