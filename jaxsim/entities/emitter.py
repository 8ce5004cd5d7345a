"""A handle on a source of particles. Its calls follow the rule in `access.py`."""

import dataclasses
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.step import depth_in_planes
from ..sim.values import as_array, is_traced, require
from ..solvers.core.arrays import matmul
from ..solvers.particles import emission
from . import nozzles
from .access import Access, assign


@dataclasses.dataclass(frozen=True)
class _Emit:
    """One emission in one environment. Equal ones share a compilation."""

    kind: Any  # of the entity
    rows: range
    row: int  # among the emitters
    spacing: float
    is_stream: bool

    def __call__(self, _: Any, part: Any, local: Any, aim: Any, speed: Array, dt: Array) -> Any:
        (pos, direction, theta), n = aim, len(self.rows)
        turn = emission.nozzle_frame(direction, theta).array()
        sites, headings, disorder = (matmul(x, turn.T) for x in local)
        now = jax.tree.map(operator.itemgetter(self.row), part.emission)
        nozzle = emission.Nozzle.among(
            sites + pos[None], headings, part.pos, part.active, self.spacing
        )
        if self.is_stream:
            out = emission.stream(now, n, nozzle, speed, dt, self.spacing)
        else:
            out = emission.droplet(now, n, nozzle, speed)
        out = out._replace(pos=out.pos + disorder)
        advanced = jax.tree.map(lambda a, b: a.at[self.row].set(b), part.emission, out.emission)
        changes = {"emission": advanced}
        for name, new in {**self.kind.FRESH, "active": 1, "pos": out.pos, "vel": out.vel}.items():
            leaf = getattr(part, name)
            old = leaf[self.rows.start : self.rows.stop]
            new = jnp.broadcast_to(jnp.asarray(new, leaf.dtype), old.shape)
            chosen = out.chosen.reshape(n, *[1] * (old.ndim - 1))
            changes[name] = assign(leaf, self.rows, jnp.where(chosen, new, old))
        return part.replace(**changes), jnp.where(out.chosen[:, None], out.pos, pos[None])


@dataclasses.dataclass(frozen=True)
class Emitter:
    """Call it before each step for a steady stream. A pure call needs both `state=` and `model=`.

    Positions, directions, speeds and `theta` may be traced, or have a value for each environment.
    """

    entity: Any

    @property
    def max_particles(self) -> int:
        return int(self.entity.n_particles)

    @property
    def uid(self) -> str:
        return str(self.entity.uid)

    @property
    def _spacing(self) -> float:
        return float(self.entity.desc.body.spacing)

    def emit(
        self,
        pos: Any,
        direction: Any = (0.0, 0.0, -1.0),
        speed: Any = 1.0,
        droplet_shape: str = "circle",
        droplet_size: Any = None,
        envs_idx: Any = None,
        *,
        droplet_length: Any = None,
        theta: Any = 0.0,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Add the particles that leave a nozzle in one step.

        Args:
            pos: Of the nozzle's centre.
            direction: In which it points, of any length but 0.
            speed: In m/s. A stream of speed 0 gives nothing.
            droplet_shape: The "circle", "square" or "rectangle" of a stream; or a "sphere", which
                comes whole at each call.
            droplet_size: The width in metres, or for a rectangle both. None is four particles.
            droplet_length: If it is given, a droplet this long comes whole at each call.
            theta: A turn of the nozzle about its direction, in radians.
        """
        access = self.entity._access(envs_idx, state, model)
        size = 4 * self._spacing if droplet_size is None else droplet_size
        sites = nozzles.sites(
            droplet_shape, size, droplet_length, self._spacing, self.max_particles
        )
        given = as_array(direction, float, "direction")
        if not is_traced(given) and not np.atleast_1d(given).any(axis=-1).all():
            raise SceneError("direction must not be zero. For every direction, use emit_omni.")
        is_stream = droplet_shape != "sphere" and droplet_length is None
        local = sites, np.broadcast_to((0.0, 0.0, 1.0), sites.shape)
        return self._emit(access, local, (pos, direction, theta), speed, is_stream)

    def emit_omni(
        self,
        pos: Any,
        speed: Any = 1.0,
        source_radius: Any = None,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Add the particles that leave a ball in one step. Its radius defaults to 2 particles."""
        access = self.entity._access(envs_idx, state, model)
        given = 2 * self._spacing if source_radius is None else source_radius
        radius = float(nozzles.length(given, "source_radius"))
        headings = nozzles.all_round(radius, self._spacing, self.max_particles)
        return self._emit(access, (headings * radius, headings), (pos, (0, 0, 1), 0), speed, True)

    def _emit(self, access: Access, local: Any, aim: Any, speed: Any, is_stream: bool) -> Any:
        lead, dt = access.state.status.shape, access.model.dt
        require(
            as_array(speed, float, "speed"), "speed", sign="non-negative", unbounded=access.pure
        )
        shapes = {"pos": (3,), "direction": (3,), "theta": ()}
        aim = [access.value(x, shape, name) for x, (name, shape) in zip(aim, shapes.items())]
        local = (*local, self._spacing * self.entity.material._disorder(self.max_particles))
        local = [jnp.broadcast_to(np.asarray(x, dt.dtype), lead + x.shape) for x in local]
        rows, row = access.rows("particles"), access.row("emitters", 0)
        assert isinstance(rows, range), "no index was given"
        emit = _Emit(type(self.entity), rows, row, self._spacing, is_stream)
        arguments = local, aim, access.value(speed, (), "speed"), jnp.broadcast_to(dt, lead)
        part, places = access.compute(emit, *arguments)
        if not access.pure:
            self._require_inside(access, places)
        return access.commit(part)

    def _require_inside(self, access: Access, places: Array) -> None:
        if is_traced(places):
            return
        solver, slack = access.solver, self._spacing / 10
        options, points = (
            getattr(self.entity.scene.options, solver),
            np.asarray(access.select(places)),
        )
        depth = np.asarray(
            access.select(depth_in_planes(solver, access.model, access.state, places))
        )
        cause = "behind a plane. Move the nozzle."
        if options.bounds and depth.max() <= slack:
            beyond = np.maximum(options.lower_bound - points, points - options.upper_bound)
            depth = np.max(beyond * options._walled, axis=-1)
            cause = (
                f"outside the domain from {options.lower_bound} to {options.upper_bound}. Move the "
                f"nozzle, or widen {type(options).__name__}(lower_bound=, upper_bound=)."
            )
        if depth.max() > slack:
            worst = points.reshape(-1, 3)[depth.argmax()].astype(float).round(4)
            raise SceneError(f"A particle would be emitted at {tuple(worst.tolist())}, {cause}")
