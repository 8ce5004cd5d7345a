"""The first message of a file: what it holds, and what is needed to replay it."""

from typing import Annotated, Any, Literal

import jax
from pydantic import Field

from ..description import Record
from ..errors import SerializationError
from ..sim.batching import choose_mesh
from ..sim.state import SimState
from ..version import __version__

_Index = Annotated[int, Field(ge=0)]


class Origin(Record):
    """Replay is bit for bit where all of these are the same."""

    jaxsim: str
    jax: str
    platform: str
    devices: Annotated[int, Field(ge=1, le=4096)]  # that the batch was spread over


class EntityRows(Record):
    name: str
    solver: str
    form: str
    rows: tuple[tuple[str, _Index, _Index], ...]


class Manifest(Record):
    kind: Literal["scene", "snapshot", "trajectory", "state"]
    precision: Literal["float32", "float64"] | None = None  # None if there is no state
    n_envs: _Index = 0
    layout: tuple[EntityRows, ...] = ()
    mode: Literal["exact", "minimal"] = "exact"
    source: Literal["steps", "rollout"] = "steps"
    hz: float | None = None
    envs_idx: tuple[_Index, ...] | None = None  # which were recorded, of a batch of `recorded_from`
    recorded_from: _Index | None = None
    origin: Origin | None = None

    def require_precision(self, name: str) -> None:
        if self.precision == "float64" and jax.dtypes.canonicalize_dtype("float64") != "float64":
            raise SerializationError(
                f"{name} holds float64 values, but 64-bit mode is off, and float32 would lose "
                'their bits. Call js.init(precision="64") first.'
            )


def origin_of(n_envs: int | None) -> Origin:
    mesh = choose_mesh(n_envs)
    return Origin(
        jaxsim=__version__,
        jax=jax.__version__,
        platform=jax.devices()[0].device_kind,
        devices=mesh.size if mesh else 1,
    )


def manifest_of(kind: str, state: SimState | None, **fields: Any) -> Manifest:
    if state is None:
        return Manifest(kind=kind)
    layout = [
        EntityRows(name=e.name, solver=e.solver, form=e.form, rows=e.spans)
        for e in state.layout.entities
    ]
    own = {"precision": state.time.dtype.name, "n_envs": state.n_envs or 0, "layout": layout}
    return Manifest(kind=kind, **own | fields)
