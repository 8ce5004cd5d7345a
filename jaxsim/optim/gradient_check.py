"""`js.check_gradient`: a gradient beside finite differences, and its size along a rollout."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import SceneError
from ..sim.trees import combine, partition
from ..sim.values import as_array, count, require
from ..sim.watching import watching
from ..solvers.core.pytree import Struct, with_leaves

_EXPLODED, _VANISHED = 1e4, 1e-6  # beside its size at the end, and beside its largest since


class Comparison(NamedTuple):
    """Derivatives along a random direction in one leaf."""

    name: str
    derivative: float
    difference: float  # the central difference that came nearest
    error: float  # relative, beyond what rounding explains
    is_resolved: bool  # whether the differences are well above rounding


@dataclasses.dataclass(frozen=True, repr=False)
class GradientReport:
    """Printed, it reads as text. It is true if the gradient matches.

    Attributes:
        ok: Whether every leaf is finite and matches within `rtol`, and not all are too faint.
        gradient: In the structure of `x`, with None for integers.
        leaves: A `Comparison` for each.
        steps: The counts of steps at which the function's states stood.
        sizes: At each, the largest entry of the gradient by positions, velocities and the like.
        explodes_at: Going backward, the first of `steps` where it is 10,000 times its size at the
            end, or is not finite. Otherwise None.
        vanishes_at: The same for a millionth of its largest size until then, for good.
    """

    ok: bool
    gradient: Any
    leaves: tuple[Comparison, ...]
    steps: np.ndarray
    sizes: np.ndarray
    explodes_at: int | None
    vanishes_at: int | None
    _rtol: float

    def __bool__(self) -> bool:
        return self.ok

    def _lines(self) -> Iterator[str]:
        wrong = any(own.error > self._rtol for own in self.leaves)
        verdict = "matches" if self.ok else "does not match" if wrong else "is too faint for"
        yield f"The gradient {verdict} finite differences."
        for own in self.leaves:
            note = "  MISMATCH" * (own.error > self._rtol)
            if np.isnan(own.difference) and not note:
                yield f"  {own.name}: not tried, since it is all zeros"
                continue
            note = note or "  (zero, or too small to measure)" * (not own.is_resolved)
            yield f"  {own.name}: {own.derivative:.6g} against {own.difference:.6g}{note}"
        if not self.ok:
            yield (
                "Differences are wrong across a jump or a kink, as at an impact, and rough in "
                'float32. Try js.init(precision="64"), a nearby x, or a shorter rollout.'
            )
        if self.explodes_at is not None:
            yield (
                f"Going backward, it explodes at step {self.explodes_at}, and reaches "
                f"{np.max(self.sizes):.3g}. Shorten the horizon, or truncate the gradient."
            )
        if self.vanishes_at is not None:
            yield (
                f"Going backward, it vanishes at step {self.vanishes_at}: nothing up to there "
                "matters. Look for rest, heavy damping, a reset or a failed environment."
            )
        if len(self.steps) and not self.sizes.any():
            yield "No state of the rollout matters to the result."
        elif len(self.steps) and self.explodes_at is None and self.vanishes_at is None:
            yield f"It neither explodes nor vanishes over {len(self.steps)} steps."

    def __repr__(self) -> str:
        return "\n".join(self._lines())


def _extremes(steps: np.ndarray, sizes: np.ndarray) -> tuple[int | None, int | None]:
    if not sizes.any():
        return None, None
    steps, sizes = (x[np.flatnonzero(sizes)[-1] :: -1] for x in (steps, sizes))
    grown = np.flatnonzero(~(sizes < _EXPLODED * sizes[0]))
    alive = np.flatnonzero(~(sizes < _VANISHED * np.maximum.accumulate(sizes)))[-1] + 1
    return (
        int(steps[grown[0]]) if len(grown) else None,
        int(steps[alive]) if alive < len(steps) else None,
    )


def _compare(name: str, along: Any, derivative: float, value: float, eps: float) -> Comparison:
    """Over a ladder of step sizes, since none suits every function."""
    ladder = [1, 0.1, 0.01, 1e-3] if eps < 1e-10 else [3, 1, 0.3, 0.1]
    sizes = eps ** (1 / 3) * np.array(ladder)
    found = np.array([(along(h) - along(-h)) / (2 * h) for h in sizes])
    if 0 < max(abs(derivative), *np.abs(found)) < 40 * eps * abs(value) / sizes[0]:  # it is faint
        sizes = np.append(sizes, longer := 30 * sizes[0])
        found = np.append(found, (along(longer) - along(-longer)) / (2 * longer))
    rounding = 4 * eps * abs(value) / sizes
    gaps = np.nan_to_num(np.abs(found - derivative), nan=np.inf)
    k = np.argmin(gaps + rounding)
    scale = max(abs(derivative), abs(found[k]), 1e-300)
    error = max(gaps[k] - rounding[k], 0) / scale if np.isfinite(gaps[k]) else np.inf
    return Comparison(
        name, derivative, float(found[k]), float(error), bool(scale > 10 * rounding[k])
    )


def check_gradient(
    fn: Callable[[Any], Any], x: Any, *, rtol: float | None = None, seed: int = 0
) -> GradientReport:
    """Compare `jax.grad(fn)(x)` with central differences, and follow it back through each step.

    Each leaf is tried along one random direction. In a `Model` or a `SimState` that leaves zeros
    alone, but for positions and velocities, since many of those are on a bound.

    Args:
        fn: A function to one number. It may be jitted, and need not simulate anything.
        x: Any pytree, such as controls, a model or a state. Its integers are held fixed.
        rtol: The most relative error. By default 1e-4 in float64, and 2e-2 in float32.
        seed: Of the directions.
    """
    floats, rest = partition(jax.tree.map(jnp.asarray, x))
    if not (leaves := jax.tree.leaves(floats)):
        raise SceneError("x has no floating-point numbers to differentiate by. Write 1.0, not 1.")
    if rtol is not None:
        require(as_array(rtol, float, "rtol"), "rtol", sign="positive")

    def of_floats(floats: Any) -> Any:
        if getattr(value := fn(combine(floats, rest)), "shape", None) != ():
            raise SceneError("fn must return one number. Sum what it returns.")
        return value

    with watching() as by_step:
        value, gradient = jax.block_until_ready(jax.jit(jax.value_and_grad(of_floats))(floats))
    plain, random = jax.jit(of_floats), np.random.default_rng(count(seed, "seed", 0))
    eps = max(float(jnp.finfo(own.dtype).eps) for own in (value, *leaves))
    found = []
    for i, (path, slope) in enumerate(jax.tree.leaves_with_path(gradient)):
        own = np.asarray(leaves[i])
        size = np.abs(np.nan_to_num(own, posinf=0, neginf=0))
        is_motion = getattr(path[-1] if path else None, "name", "") in (
            "qpos",
            "qvel",
            "pos",
            "vel",
        )
        if is_motion or not _is_simulated(x, path):
            size = np.full_like(size, size.max(initial=0) or 1)
        name = f"x{jax.tree_util.keystr(path)}"
        if not (way := size * random.normal(size=own.shape)).any():
            if own.size:
                error = 0.0 if np.isfinite(slope).all() else np.inf
                found.append(Comparison(name, float(np.vdot(way, slope)), np.nan, error, False))
            continue

        def along(h: float, i: int = i, own: Any = own, way: Any = way) -> float:
            moved = jnp.asarray(own + h * way, own.dtype)
            return float(plain(with_leaves(floats, [*leaves[:i], moved, *leaves[i + 1 :]])))

        found.append(_compare(name, along, float(np.vdot(way, slope)), float(value), eps))
    rtol = rtol or (1e-4 if eps < 1e-10 else 2e-2)
    steps, sizes = np.array(list(by_step), int), np.array(list(by_step.values()), float)
    is_flat = all(own.derivative == 0 and not abs(own.difference) > 0 for own in found)
    ok = all(own.error <= rtol for own in found) and (
        is_flat or any(own.is_resolved for own in found)
    )
    return GradientReport(ok, gradient, tuple(found), steps, sizes, *_extremes(steps, sizes), rtol)


def _is_simulated(x: Any, path: tuple[Any, ...]) -> bool:
    """Whether the leaf at `path` is within a model or a state."""
    nodes = jax.tree.leaves_with_path(x, is_leaf=lambda node: isinstance(node, Struct))
    return any(isinstance(node, Struct) and path[: len(own)] == own for own, node in nodes)
