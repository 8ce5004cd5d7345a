"""The rigid solver's tendons, actuators, welds and medium, from the rows that describe them."""

import dataclasses
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..description import Link, RigidBodies, Softness
from ..options import RigidOptions
from ..solvers.rigid import mechanisms
from ..solvers.rigid.state import DynamicWelds
from ..solvers.rigid.welds import FREE
from .rigid_geoms import column, if_any, softness, stacked

_GROUPS = {
    "sites": mechanisms.Sites,
    "tendons": mechanisms.Tendons,
    "strands": mechanisms.Strands,
    "activations": mechanisms.Activations,
    "muscles": mechanisms.Muscles,
    "motors": mechanisms.Motors,
    "tendon_couplings": mechanisms.Couplings,
    "welds": mechanisms.Welds,
    "foils": mechanisms.Foils,
}
_FIRM = Softness(solimp=(0.999, 0.999, 0.001, 0.5, 2.0))  # sags by 4 um under its weight


def _table(group: Any, rows: Sequence[Any]) -> Any:
    """Each field of the group is the column of the same name."""

    def field(own: dataclasses.Field[Any]) -> Any:
        if "rank" not in own.metadata:
            return softness(rows, own.name)
        return np.array([getattr(row, own.name) for row in rows], float)

    return group(*map(field, dataclasses.fields(group))) if rows else None


def structure(whole: RigidBodies) -> mechanisms.Mechanisms:
    def specs(kind: str, hint: Any) -> tuple[Any, ...]:
        spec = typing.get_args(hint)[0]
        return tuple(spec(*(getattr(r, k) for k in spec._fields)) for r in getattr(whole, kind))

    hints = typing.get_type_hints(mechanisms.Mechanisms)
    return mechanisms.Mechanisms(**{kind: specs(kind, hint) for kind, hint in hints.items()})


def _principal_axes(link: Link) -> Any:
    if link.principal_axes is not None:
        return link.principal_axes
    from scipy.spatial.transform import Rotation  # slow to import

    inertia = np.array(link.inertia)
    axes = np.linalg.eigh(inertia)[1] if np.triu(inertia, 1).any() else np.eye(3)
    return Rotation.from_matrix(axes * np.sign(np.linalg.det(axes))).as_quat(scalar_first=True)


def _medium(links: Sequence[Link], options: RigidOptions) -> mechanisms.Medium | None:
    if not (options.fluid_density or options.fluid_viscosity):
        return None
    axes = [_principal_axes(link) for link in links]
    values: Any = options.fluid_density, options.fluid_viscosity, options.wind, axes
    return mechanisms.Medium(*(typing.cast(Any, np.array(x, float)) for x in values))


def parameters(whole: RigidBodies, options: RigidOptions, mounts: Any) -> dict[str, Any]:
    """Fields of `RigidModel`."""
    actuators, couplings = whole.actuators, whole.couplings
    return {
        **{kind: _table(group, getattr(whole, kind)) for kind, group in _GROUPS.items()},
        "actuators": mechanisms.Actuators(
            gear=column(actuators, "gear", 6),
            gain=column(actuators, "gain", 3),
            bias=column(actuators, "bias", 3),
            ctrl_range=column(actuators, "ctrl_range", 2),
            force_range=column(actuators, "force_range", 2),
            rod=if_any(actuators, "rod"),
        ),
        "couplings": mechanisms.Couplings(
            column(couplings, "coefficients", 5), softness(couplings)
        ),
        "weld_softness": stacked([_FIRM]) if options.max_dynamic_constraints else None,
        "medium": _medium(whole.links, options),
        "mounts0": mounts if any(strand.joint < 0 for strand in whole.strands) else None,
    }


def start(whole: RigidBodies, options: RigidOptions) -> dict[str, Any]:
    """Fields of `RigidSolverState`."""
    slots = options.max_dynamic_constraints
    empty: Any = np.full((slots, 2), FREE, np.int32), np.eye(7)[[3] * slots]
    return {
        **{
            f"{kind}_active": column(rows, "active").astype(np.int32)
            for kind in ("couplings", "tendon_couplings", "welds")
            if (rows := getattr(whole, kind))
        },
        "ctrl": column(whole.actuators, "start"),
        "activation": np.zeros(len(whole.activations)) if whole.activations else None,
        "dynamic_welds": DynamicWelds(*empty) if slots else None,
    }
